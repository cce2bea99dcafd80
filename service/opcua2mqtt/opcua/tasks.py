"""Running endless pieces of work side by side."""

import asyncio
from collections.abc import Awaitable


async def until_first_ends(*works: Awaitable[None]) -> None:
    """Raises what the first to end has raised, once the others are cancelled. A TaskGroup would wrap it."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        next(task for task in tasks if task in done).result()
    finally:
        await cancel(*tasks)


async def cancel(*tasks: "asyncio.Future[None]") -> None:
    """Returns when they have ended."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
