import asyncio
import threading

import pytest

from opcua2mqtt.opcua.pacing import aside, paced


@pytest.mark.parametrize(("count", "nodes_in", "gives_way"), [(100, None, False), (5000, None, True), (100, int, True)])
async def test_other_tasks_get_turns_only_during_long_work(count, nodes_in, gives_way):
    other = asyncio.Event()
    asyncio.get_running_loop().call_soon(other.set)
    assert [item async for item in paced(range(count), nodes_in)] == list(range(count))
    assert other.is_set() == gives_way


async def test_only_long_work_goes_to_a_thread():
    assert await aside(100, threading.get_ident) == threading.get_ident()
    assert await aside(5000, threading.get_ident) != threading.get_ident()
