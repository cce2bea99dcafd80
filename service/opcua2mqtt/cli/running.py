"""For commands that go on until they are stopped."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Annotated, Any

import typer

from opcua2mqtt.config.values import parse_positive_duration


def duration(text: str) -> float:
    try:
        return parse_positive_duration(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


Duration = Annotated[
    float | None, typer.Option(parser=duration, metavar="DURATION", help="Stop after this time, such as 30s.")
]


def run_until_signal(work: Coroutine[Any, Any, None], seconds: float | None = None) -> None:
    """Ctrl-C, SIGTERM, a closed terminal or the end of the time cancels the work, which is no failure."""

    async def main() -> None:
        task = asyncio.create_task(work)

        def stop() -> None:
            if not task.cancelling():  # a second signal must not interrupt the cleaning up
                task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        await asyncio.wait([task], timeout=seconds)
        stop()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    asyncio.run(main())
