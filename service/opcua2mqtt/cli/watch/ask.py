"""`watch --ask-server`: names and units from the servers themselves, in one short session with each."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

from opcua2mqtt.cli.watch.labels import Labels
from opcua2mqtt.cli.watch.numbering import Finding
from opcua2mqtt.cli.watch.streams import WatchedStream
from opcua2mqtt.cli.watch.views import View
from opcua2mqtt.config import Config, Source, SourceConfig
from opcua2mqtt.config.retained import BrowsedNames
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.opcua.inspect.any_server import on_any_server
from opcua2mqtt.opcua.inspect.one_off import in_session
from opcua2mqtt.opcua.nodes.metadata import read_infos
from opcua2mqtt.opcua.nodes.resolve import Resolver
from opcua2mqtt.opcua.session.calls import Session

_AT_A_TIME = 16


async def ask_servers(config: Config, streams: Sequence[WatchedStream], view: View) -> None:
    """A server that cannot be asked is reported, and its tags are shown with what is known without it."""
    labels = {(each.source, each.group): each.labels for each in streams if each.labels}
    names = BrowsedNames(config)
    turns = asyncio.Semaphore(_AT_A_TIME)

    async def ask(source: Source) -> None:
        passed_over: list[str] = []

        async def ask_one(server: SourceConfig) -> None:
            await in_session(server, partial(_learn, source, labels, names))

        try:
            async with turns:
                await on_any_server(source.config, ask_one, passed_over.append)
        except BridgeError as error:
            reasons = "; ".join([*passed_over, str(error)])
            view.report(source.id, Finding("unasked", f"the server gave no names and units: {reasons}"))

    watched = {source_id for source_id, _ in labels}
    await asyncio.gather(*(ask(source) for source in config.sources if source.id in watched))


async def _learn(
    source: Source, labels: Mapping[tuple[str, str], Labels], names: BrowsedNames, session: Session
) -> None:
    for group in source.groups:
        if known := labels.get((source.id, group.id)):
            resolver = Resolver(session, partial(names.claim, source.id, group))
            tags = await resolver.resolve(group.nodes, in_topic=group.names_in_topic)
            found = {tag.name: tag.node_id for tag in tags if tag.node_id}
            infos = await read_infos(session, list(found.values()))
            for (name, node_id), info in zip(found.items(), infos, strict=True):
                known.learn(node_id, name, info.unit)
