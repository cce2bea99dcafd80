"""`browse`: what a server offers, for reading or as a node list."""

import asyncio
import shutil
import sys
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from opcua2mqtt.cli.browse import endpoints, listing, views
from opcua2mqtt.cli.browse.explore import Findings, Query, explore
from opcua2mqtt.cli.browse.target import Target, parse_target
from opcua2mqtt.cli.choosing import SourceId
from opcua2mqtt.config import SourceConfig
from opcua2mqtt.config.node_ids import parse_path
from opcua2mqtt.config.problems import printable
from opcua2mqtt.errors import AuthFailed, BridgeError, ConfigError, LinkError
from opcua2mqtt.model import MAX_DEPTH
from opcua2mqtt.opcua.inspect.any_server import on_any_server
from opcua2mqtt.opcua.inspect.one_off import discover, in_session

_PIPED_WIDTH = 100


class Format(StrEnum):
    """The choices of --format."""

    tree = "tree"
    yaml = "yaml"
    csv = "csv"


def command(
    where: Annotated[
        str, typer.Argument(metavar="ENDPOINT-or-CONFIG", help="An IP address, opc.tcp://host:port, or a YAML file.")
    ],
    source: SourceId = None,
    path: Annotated[str, typer.Option("--path", metavar="PATH", help="Where to start.")] = "/Objects",
    depth: Annotated[int | None, typer.Option(min=1, max=MAX_DEPTH, help="How many levels to go down.")] = None,
    filters: Annotated[
        list[str] | None,
        typer.Option("--filter", metavar="TEXT", help="Only variables whose path holds this, or fits it as a glob."),
    ] = None,
    style: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="yaml: a whole configuration. csv: a tag sheet.")
    ] = Format.tree,
) -> None:
    """Show a server's endpoints and its variables, with their ids, types, values and units."""
    try:
        query = Query(parse_path(path), depth, tuple(filters or ()), with_values=style is not Format.yaml)
    except ValueError as error:
        raise ConfigError(f"--path: {error}") from None
    asyncio.run(_browse(parse_target(where, source), query, style))


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


async def _explore_server(target: Target, query: Query, style: Format, config: SourceConfig) -> Findings:
    try:
        offered = await discover(config)
    except LinkError as error:
        raise LinkError(printable(f"{error}. {endpoints.UNREACHABLE}")) from None
    print(endpoints.table(offered), file=sys.stdout if style is Format.tree else sys.stderr, flush=True)
    try:
        if target.file is None and not endpoints.open_to_all(offered):
            raise AuthFailed("the server takes no anonymous client without security")
        return await in_session(config, lambda session: explore(session, query))
    except AuthFailed as error:
        if target.file is not None:
            raise
        starter, steps = endpoints.first_steps(config, offered, str(error))
        print(starter, file=sys.stderr if style is Format.csv else sys.stdout, flush=True)
        raise BridgeError(steps) from None


async def _browse(target: Target, query: Query, style: Format) -> None:
    found = await on_any_server(target.source.config, partial(_explore_server, target, query, style), _tell)
    if style is Format.tree:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
        sys.stdout.writelines(f"{line}\n" for line in views.tree_lines(found, query, width))
        notes = [*views.shortcomings(found), *views.about_events(found), views.summary(found, query)]
    else:
        text, notes = (listing.as_yaml if style is Format.yaml else listing.as_csv)(found, target)
        notes += views.shortcomings(found)
        sys.stdout.buffer.write(text.encode())  # a file is UTF-8, whatever the terminal is
    sys.stdout.flush()
    print(*map(printable, notes), sep="\n", file=sys.stderr)
    if found.incomplete:
        raise BridgeError("The list is incomplete. Try again when the server is less busy.")
