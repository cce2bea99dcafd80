"""Work on each of up to 200,000 nodes, done so that the other sources do not wait for its end.

Work on a few nodes is done in one go, with no turn for another task.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

_IN_ONE_GO = 2000  # nodes, which take up to 10 ms


async def paced(items: Iterable[T], nodes_in: Callable[[T], int] | None = None) -> AsyncIterator[T]:
    """The items, with turns for other tasks in between. None of those may change the collection."""
    done = 0
    for item in items:
        yield item
        done += nodes_in(item) if nodes_in else 1
        if done >= _IN_ONE_GO:
            done = 0
            await asyncio.sleep(0)


async def aside(nodes: int, work: Callable[[], T]) -> T:
    """In a thread, if the nodes are many. The work must change nothing, and no other task what it iterates over."""
    return work() if nodes < _IN_ONE_GO else await asyncio.to_thread(work)
