"""`check`: the online check of each PLC, its nodes and the broker."""

import asyncio
from typing import Annotated

import typer

from opcua2mqtt.cli.arguments import ConfigPath
from opcua2mqtt.cli.check import report
from opcua2mqtt.cli.check.broker import check_broker
from opcua2mqtt.cli.check.findings import Finding
from opcua2mqtt.cli.check.server import check_source
from opcua2mqtt.cli.choosing import SourceId, choose_source
from opcua2mqtt.config import Config, Source, load_config
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.logs import configure_logs
from opcua2mqtt.pki import check_files

_SERVERS_AT_ONCE = 8


def command(
    path: ConfigPath = None,
    source: SourceId = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every finding as JSON.")] = False,
) -> None:
    """Check each PLC, each node and the broker. Publishes nothing, and is safe beside a running bridge."""
    configure_logs("error")  # what would be logged is in the findings
    config = load_config(path, name_missing_files=True)
    errors, warnings = check_files(config)
    if errors:
        raise ConfigError(errors)
    sources = config.own_sources() if source is None else [choose_source(config, source)]
    findings = asyncio.run(_check(config, sources))
    findings[None] += [Finding("configuration", "warning", text) for text in (*config.warnings, *warnings)]
    print(report.as_json(findings) if as_json else report.as_text(findings))
    raise typer.Exit(0 if report.all_passed(findings) else 1)


async def _check(config: Config, sources: list[Source]) -> report.Findings:
    """Sources that share a server take turns, since a PLC has few sessions to give."""
    slots = asyncio.Semaphore(_SERVERS_AT_ONCE)
    turns = {(source.config.host, source.config.port): asyncio.Lock() for source in sources}

    async def check(source: Source) -> list[Finding]:
        async with turns[source.config.host, source.config.port], slots:
            return await check_source(source)

    results = await asyncio.gather(*map(check, sources), check_broker(config.mqtt, "mqtt", config))
    return dict(zip([*(source.id for source in sources), None], results, strict=True))
