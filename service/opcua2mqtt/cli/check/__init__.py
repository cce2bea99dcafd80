"""`check`: the online check of each PLC, its nodes and each broker."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from typing import Annotated

import typer

from opcua2mqtt.cli.arguments import ConfigPath
from opcua2mqtt.cli.check import report
from opcua2mqtt.cli.check.broker import check_broker
from opcua2mqtt.cli.check.findings import Finding
from opcua2mqtt.cli.check.server import check_source
from opcua2mqtt.cli.check.sessions import check_sessions
from opcua2mqtt.cli.choosing import SourceId, choose_source
from opcua2mqtt.config import Config, Source, load_config
from opcua2mqtt.config.retained import BrowsedNames
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.logs import configure_logs
from opcua2mqtt.pki import check_files

_SERVERS_AT_ONCE = 8


def command(
    path: ConfigPath = None,
    source: SourceId = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every finding as JSON.")] = False,
) -> None:
    """Check each PLC, each node and each broker. Publishes nothing, and is safe beside a running bridge."""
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
    findings: dict[str, dict[str, list[Finding]]] = {}  # by source id and endpoint
    redundant = {source.id for source in sources if source.config.backup_endpoints}
    slots = asyncio.Semaphore(_SERVERS_AT_ONCE)
    names = BrowsedNames(config)
    by_server = defaultdict(list)
    for source in sources:
        findings[source.id] = {server.endpoint: [] for server in source.config.servers}
        for server in source.config.servers:
            by_server[server.host, server.port].append(replace(source, config=server))

    def findings_of(source: Source) -> list[Finding]:
        return findings[source.id][source.config.endpoint]

    async def check_server(sharing: list[Source]) -> None:
        """They take turns, since a PLC has few sessions to give."""
        async with slots:
            for source in sharing:
                findings_of(source).extend(await check_source(source, names, is_redundant=source.id in redundant))
            logged_in = [source for source in sharing if _has_logged_in(findings_of(source))]
            if len(logged_in) > 1:
                findings_of(logged_in[-1]).append(await check_sessions(logged_in))

    checks = [check_broker(config, name) for name in config.all_brokers]
    if config.sparkplug:
        from opcua2mqtt.cli.check.edge_node import check_edge_node

        checks.append(check_edge_node(config))
    brokers = asyncio.gather(*checks)
    await asyncio.gather(brokers, *map(check_server, by_server.values()))
    of_sources: report.Findings = {source_id: _joined(by_endpoint) for source_id, by_endpoint in findings.items()}
    return of_sources | {None: [finding for of_broker in await brokers for finding in of_broker]}


def _joined(by_endpoint: dict[str, list[Finding]]) -> list[Finding]:
    """Where there are several servers, each finding names its own."""
    return [
        finding._replace(endpoint=endpoint) if len(by_endpoint) > 1 else finding
        for endpoint, findings in by_endpoint.items()
        for finding in findings
    ]


def _has_logged_in(findings: list[Finding]) -> bool:
    return any(each.check == "login" and each.result in ("passed", "warning") for each in findings)
