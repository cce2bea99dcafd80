"""The `watch` command."""

import asyncio
import contextlib
import sys
from typing import Annotated

import typer
from rich.live import Live

from opcua2mqtt.cli.arguments import ConfigPath
from opcua2mqtt.cli.running import Duration, run_until_signal
from opcua2mqtt.cli.watch.listener import Listener
from opcua2mqtt.cli.watch.tally import Tally
from opcua2mqtt.cli.watch.views import Board, Lines, summary
from opcua2mqtt.config import load_config

_REDRAW_SECONDS = 0.5


def command(
    path: ConfigPath = None,
    duration: Duration = None,
    lines: Annotated[bool, typer.Option("--lines", help="A line for each message, as when piped.")] = False,
) -> None:
    """Subscribe to the bridge's topics. Show live values, bad statuses, gaps, and holes in the numbering."""
    config = load_config(path)
    tallies = {source.id: Tally() for source in config.sources}
    if lines or not sys.stdout.isatty():
        work = Listener(config, tallies, Lines()).run()
    else:
        board = Board(tallies)
        work = _draw(board, Listener(config, tallies, board))
    run_until_signal(work, duration)
    print(summary(tallies))


async def _draw(board: Board, listener: Listener) -> None:
    listening = asyncio.create_task(listener.run())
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
