"""The `watch` command."""

import asyncio
import contextlib
import sys
from collections.abc import Coroutine
from typing import Annotated, Any

import typer
from rich.live import Live

from opcua2mqtt.cli.arguments import ConfigPath
from opcua2mqtt.cli.running import Duration, run_until_signal
from opcua2mqtt.cli.watch.ask import ask_servers
from opcua2mqtt.cli.watch.listener import listen
from opcua2mqtt.cli.watch.streams import WatchedStream, watched_streams
from opcua2mqtt.cli.watch.views import Board, Lines, View, summary
from opcua2mqtt.config import Config, load_config
from opcua2mqtt.config.problems import printable
from opcua2mqtt.errors import ConfigError

_REDRAW_SECONDS = 0.5


def command(
    path: ConfigPath = None,
    duration: Duration = None,
    lines: Annotated[bool, typer.Option("--lines", help="A line for each message, as when piped.")] = False,
    broker: Annotated[str | None, typer.Option(metavar="NAME", help="Only mqtt, or only this one of brokers.")] = None,
    ask_server: Annotated[
        bool, typer.Option("--ask-server", help="First ask each PLC for the units of its tags, in a short session.")
    ] = False,
) -> None:
    """Subscribe to the bridge's topics. Show live values, bad statuses, gaps, and holes in the numbering."""
    config = load_config(path)
    streams = _of_broker(config, watched_streams(config), broker)
    tallies = {each.label: each.tally for each in streams}

    async def follow(view: View) -> None:
        if ask_server:
            await ask_servers(config, streams, view)
        await listen(config, streams, view)

    if lines or not sys.stdout.isatty():
        work = follow(Lines())
    else:
        board = Board(tallies)
        work = _draw(board, follow(board))
    run_until_signal(work, duration)
    print(summary(tallies))


def _of_broker(config: Config, streams: list[WatchedStream], broker: str | None) -> list[WatchedStream]:
    chosen = [
        each for each in streams if broker in (None, each.stream.broker, config.broker_behind(each.stream.broker))
    ]
    if not chosen:
        names = ", ".join(dict.fromkeys(each.stream.broker for each in streams))
        raise ConfigError(printable(f"--broker: no stream goes to a broker named {broker!r}; choose from {names}"))
    return chosen


async def _draw(board: Board, work: Coroutine[Any, Any, None]) -> None:
    listening = asyncio.create_task(work)
    try:
        # Redrawn from here, as rich's own thread would read the board while it changes.
        with Live(board, auto_refresh=False) as live:
            while not listening.done():
                await asyncio.wait([listening], timeout=_REDRAW_SECONDS)
                live.refresh()
    finally:
        listening.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await listening
