"""A source's reader in the test's own process, against a FakeServer."""

import asyncio
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

from opcua2mqtt.config import config_from_data
from opcua2mqtt.opcua.source import SourceReader
from opcua2mqtt.status import SourceStatus
from tests.opcua.sinks import DictStore, ListSink
from tests.support.bridge import source
from tests.support.waiting import TIMEOUT


@asynccontextmanager
async def reading(server, nodes=("ns=1;s=a",), store=None, sink=None, **config):
    data = {"sources": [source("plc", server.endpoint, nodes, **config)]}
    (configured,) = config_from_data(data, Path(), {}).sources
    found = SimpleNamespace(
        status=SourceStatus("plc", server.endpoint), sink=sink or ListSink(), store=store or DictStore()
    )
    found.group = found.status.add_group("", "subscribe")
    found.reader = SourceReader(configured, lambda _: found.sink, found.store, found.status)
    found.task = asyncio.create_task(found.reader.run())
    try:
        yield found
    finally:
        found.task.cancel()
        with suppress(asyncio.CancelledError):
            await found.task


async def until(condition):
    async with asyncio.timeout(TIMEOUT):
        while not condition():
            await asyncio.sleep(0.01)
