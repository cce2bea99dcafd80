"""What a source without backups makes of the way that its attempts end."""

import pytest

from opcua2mqtt.opcua.retry import Retry
from tests.opcua.reading import reading, until
from tests.support import wire
from tests.support.fake_server import FakeServer, Peer


@pytest.fixture
def plc(rig):
    server = rig.add(FakeServer())
    server.space.variable("a", wire.int32(1), wire.INT32)
    return server


@pytest.fixture
def waits(monkeypatch):
    """The wait after each failure."""
    found = []
    after = Retry.after

    def noting(*arguments):
        found.append(after(*arguments))
        return found[-1]

    monkeypatch.setattr(Retry, "after", noting)
    return found


async def test_the_backoff_grows_through_logins_and_is_reset_by_steady_streaming(plc, waits):
    plc.script["CreateSubscription"] = Peer.hang_up
    async with reading(plc, reconnect={"min_backoff": "10ms", "max_backoff": "160ms"}) as read:
        await until(lambda: len(waits) >= 5)
        assert waits[4] >= 0.08
        del plc.script["CreateSubscription"]
        await until(lambda: read.status.reading)
        published = plc.calls["Publish"]
        await until(lambda: plc.calls["Publish"] > published + 6)  # each takes 50 ms
        failures = len(waits)
        plc.script["Publish"] = Peer.hang_up
        await until(lambda: len(waits) > failures)
    assert waits[failures] <= 0.01


async def test_what_the_status_says_does_not_pass_for_streaming(plc):
    plc.script["CreateSubscription"] = lambda peer: None
    async with reading(plc) as read:
        read.group.reason = "written by someone else"
        await until(lambda: plc.calls["CreateSubscription"])
        assert read.status.state == "connecting"
