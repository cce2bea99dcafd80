"""Keeps a group's tags in step with its configuration and with the server."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from opcua2mqtt.config import Group
from opcua2mqtt.model import NodeSpec, Subtree, Tag, TagTable
from opcua2mqtt.opcua.nodes.refusals import MISSING
from opcua2mqtt.opcua.nodes.report import NodeReport
from opcua2mqtt.opcua.nodes.resolve import Resolver
from opcua2mqtt.opcua.session.browsing import TOO_MANY
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import TagSink
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.status import GroupStatus

# Seconds until refused nodes are tried again.
_FIRST_RETRY = 1.0
LONGEST_RETRY = 20.0
# A PLC that has just started, or whose subtree has just changed, may still be adding variables.
_FIRST_BROWSE_AGAIN = 5.0
_LONGEST_BROWSE_AGAIN = 600.0


class _BrowseSchedule:
    """When to browse the subtrees again: ever more rarely while they stay the same."""

    def __init__(self) -> None:
        self.at = 0.0
        self._pause = 0.0

    def browsed(self, seconds: float, *, changed: bool) -> None:
        self._pause = _FIRST_BROWSE_AGAIN if changed or not self._pause else min(self._pause * 3, _LONGEST_BROWSE_AGAIN)
        self.at = time.monotonic() + max(self._pause, 10 * seconds)  # a large tree must not keep the PLC busy


class Nodes:
    """One group's current configuration, and the loop that turns it into tags. It is kept across sessions."""

    def __init__(self, source_id: str, group: Group, status: GroupStatus, sink: TagSink | None = None) -> None:
        self._sink = sink
        self.source_id = source_id
        self.group = group
        self.log = structlog.get_logger(source=source_id, **({"group": group.id} if group.id else {}))
        self._status = status
        self._report = NodeReport(status, self.log)
        self._wake = asyncio.Event()
        self._asked = False
        self._refusing = False
        self._lost: set[NodeSpec] = set()  # to be looked up again

    def edit(self, group: Group) -> None:
        self.group = group
        self.apply_again()

    def apply_again(self) -> None:
        self._asked = True
        self._wake.set()

    async def follow(self, session: Session, catalog: Catalog, apply: Callable[[list[Tag]], Awaitable[None]]) -> None:
        """Gives `apply` the tags now, and again after an edit or when there is reason to look once more."""
        resolver = Resolver(session, self._sink.claim_name) if self._sink else Resolver(session)
        schedule = _BrowseSchedule()
        retry = _FIRST_RETRY
        while True:
            self._asked = False
            group = self.group
            again = set(self._lost)
            subtrees = [spec for spec in group.nodes if isinstance(spec.target, Subtree)]
            started = time.monotonic()
            if due := started >= schedule.at:
                again.update(subtrees)
            tags = await resolver.resolve(group.nodes, in_topic=group.names_in_topic, again=again)
            if due or resolver.changed:
                schedule.browsed(time.monotonic() - started, changed=resolver.changed)
            self._report.note_look_up(resolver.reasons, resolver.closed)
            catalog.variables[group.id] = [tag.node_id for tag in tags if tag.node_id]
            await apply(tags)
            del tags
            refusing = self._refusing
            await self._wait(time.monotonic() + retry, schedule.at if subtrees else math.inf)
            retry = min(retry * 2, LONGEST_RETRY) if refusing else _FIRST_RETRY

    async def wait_for_edit(self, seconds: float) -> None:
        """For a group that has no tags to follow. It returns after that time at the latest."""
        await self._wait(math.inf, time.monotonic() + seconds)
        self._asked = False

    async def _wait(self, retry_at: float, browse_at: float) -> None:
        while not self._asked:
            seconds = min(retry_at if self._refusing else math.inf, browse_at) - time.monotonic()
            if seconds <= 0:
                return
            self._wake.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds if seconds < math.inf else None):
                    await self._wake.wait()

    def report_revised(self, sentences: list[str]) -> None:
        """Takes what the server has granted in place of what was asked."""
        status = self._status
        for sentence in sentences:
            if sentence not in status.revised:
                self.log.warning("source.revised", granted=sentence)
        if status.revised != sentences:
            status.revised = sentences
            status.changed()

    def report(self, table: TagTable, refused: dict[int, int]) -> None:
        """Takes the status of each handle that gives no values."""
        # A subtree that is too large waits for the next regular browse, which spares the PLC.
        self._lost = {
            table.tags[handle].spec
            for handle, code in refused.items()
            if code in MISSING or (table.tags[handle].node_id is None and code != TOO_MANY)
        }
        self._refusing = bool(refused)
        self._status.tags = table
        if self._sink:
            self._sink.note_tags(table, refused)
        self._report.note_tags(table, refused, self.group.nodes)
        self._wake.set()
