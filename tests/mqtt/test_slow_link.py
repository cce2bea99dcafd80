"""Large values on slow links. The keep-alive is 1 s in place of 15 s, and the value takes as many keep-alives."""

import pytest

from opcua2mqtt.mqtt import liveness
from opcua2mqtt.mqtt.liveness import KeepAlive, Liveness
from tests.mqtt.scripted import ScriptedBroker

LARGE = "x" * 75_000
BANDWIDTH = 25_000


@pytest.mark.parametrize(("protocol", "qos"), [("5", 1), ("3.1.1", 0)])
async def test_a_value_that_takes_three_keep_alives_arrives_whole(rig, broker, uplink, protocol, qos):
    subscriber = rig.subscriber(broker, "a")
    uplink.connect(rig.relay(broker, bandwidth=BANDWIDTH).url, keepalive=1, protocol=protocol)
    await uplink.send({"large": LARGE}, qos=qos)
    await uplink.drained()
    assert await uplink.until(lambda: subscriber.values("a", "large")) == [LARGE]
    assert uplink.broker.reconnects == 0


@pytest.mark.parametrize("gives_up", ["bridge", "broker"])
async def test_a_time_out_teaches_a_longer_keep_alive_and_no_limit(rig, uplink, monkeypatch, gives_up):
    if gives_up == "bridge":
        monkeypatch.setattr(liveness, "_SLOW_LINK", 10**9)
    async with ScriptedBroker(strict=gives_up == "broker") as broker:
        uplink.connect(rig.relay(broker, bandwidth=BANDWIDTH).url, keepalive=1)
        await uplink.send({"large": LARGE[:65_000]})
        await uplink.drained()
        assert all(one.size > 65_000 for one in broker.on("a"))
        assert broker.connects[-1].keepalive > 1
        assert uplink.cursor("a").dropped == 0


def seconds_until_dead(advance, size, unsent):
    """For one packet, of which `unsent(second)` bytes have not left this machine. None if it lives for an hour."""
    link = Liveness(15, 15)
    link.wrote(size)
    for second in range(1, 3600):
        advance(1)
        if link.is_dead(link.awaited_bytes(size), unsent(second) + link.written - size):
            return second
        if link.ping_due(answer_owed=True):
            link.wrote(2)
            link.pinged()
    return None


def test_a_link_is_alive_while_bytes_move(advance):
    assert seconds_until_dead(advance, 1_000_000, lambda second: 1_000_000 - 200 * second) is None


@pytest.mark.parametrize(("size", "seconds"), [(200, 31), (1_000_000, 131)])
@pytest.mark.parametrize("swallowed", [True, False])
def test_a_silent_link_is_dead_after_two_keep_alives_and_the_packets_time(advance, size, seconds, swallowed):
    assert seconds_until_dead(advance, size, lambda _: 0 if swallowed else size) == seconds


def test_the_keep_alive_grows_only_as_far_as_the_packet_needs_and_not_for_good(advance):
    keepalive = KeepAlive(15)
    keepalive.timed_out(Liveness(15, 15), 200)
    assert keepalive.seconds == 15
    for _ in range(20):
        keepalive.timed_out(Liveness(15, 15), 50_000)
    assert keepalive.seconds == 120
    advance(3601)
    assert keepalive.seconds == 15


def test_an_outage_of_an_old_connection_leaves_the_keep_alive_alone(advance):
    keepalive = KeepAlive(15)
    link = Liveness(15, 15)
    advance(600)
    link.answered(1)
    keepalive.timed_out(link, 1_000_000)
    assert keepalive.seconds == 15
