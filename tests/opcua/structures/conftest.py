import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
import structlog

from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.session.connect import connect
from opcua2mqtt.opcua.session.sizes import CallSizes
from opcua2mqtt.opcua.structures import catalog
from tests.support import wire
from tests.support.fake_server import FakeServer


class Plc:
    """A fake server, and a real session with it."""

    def __init__(self, server, session, logs):
        self.server, self.space, self.session, self._logs = server, server.space, session, logs
        self.catalog = catalog.Catalog(session)

    async def read(self, *variants):
        nodes = [wire.as_node(f"v{i}") for i in range(len(variants))]
        for node, variant in zip(nodes, variants, strict=True):
            self.space.set(node, variant)
        self.batch = await self.catalog.read(nodes)
        return self.batch.values

    async def decode(self, type_name, body):
        """A value of that type. Whatever becomes of it, its neighbour must be unharmed."""
        value, neighbour = await self.read(wire.structure(f"{type_name}.bin", body), b"\x86" + wire.pack("ii", 1, 7))
        assert neighbour == [7]
        return value

    async def refusal(self, type_name, body=b""):
        """The reason that is logged."""
        assert await self.decode(type_name, body) is None
        assert self.batch.unsupported == {0: "ExtensionObject"}
        (reason,) = self.reasons
        return reason

    @property
    def reasons(self):
        return [log["reason"] for log in self._logs if log["event"] == "structure.undecodable"]

    @property
    def requests(self):
        return self.server.calls["Read"] + self.server.calls["Browse"]


@pytest.fixture
def open_plc(monkeypatch):
    capture = structlog.testing.LogCapture()
    monkeypatch.setattr(catalog, "log", structlog.wrap_logger(None, [capture], structlog.BoundLogger))

    @asynccontextmanager
    async def open_plc():
        server = FakeServer().start()
        try:
            async with connect(server.config(request_timeout="30s")) as link:
                await link.open_session(30)
                yield Plc(server, Session(link.channel, CallSizes("plc")), capture.entries)
        finally:
            await asyncio.to_thread(server.close)

    return open_plc


@pytest.fixture
async def plc(open_plc):
    async with open_plc() as plc:
        yield plc


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The catalog's time, which stands still unless a test adds to `now`."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(catalog, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock
