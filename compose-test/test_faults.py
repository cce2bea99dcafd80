"""The PLC's counter rises by one at each change, so a lost change shows."""

import time

import pytest
from stack import NETWORK, docker, get

from tests.support.waiting import wait_until

CHANGES, POLLS = "opcua/plc/changes", "opcua/plc/polls"


def catch_up(subscriber, topic=CHANGES):
    now_us = time.time_ns() // 1000
    subscriber.wait_for(topic, where=lambda message: message.payload["ts_us"] > now_us, timeout=90)


def without_repeats(subscriber):
    """Delivery is at least once. Checks on the way that the numbering is one stream with no hole."""
    messages = subscriber.on(CHANGES)
    assert len({message.properties["opcua.stream"] for message in messages}) == 1
    by_number = {int(message.properties["opcua.seq"]): message for message in messages}
    assert list(by_number) == list(range(min(by_number), max(by_number) + 1))
    return list(by_number.values())


def assert_nothing_lost(subscriber):
    catch_up(subscriber)
    messages = without_repeats(subscriber)
    counts = [message.payload["Counter"] for message in messages]
    assert counts == list(range(counts[0], counts[-1] + 1))
    assert not any("opcua.gap" in message.properties for message in messages)


@pytest.fixture(autouse=True)
def flowing(subscriber):
    catch_up(subscriber)


def stop_broker_until_there_is_a_backlog(stack):
    docker("stop", stack.container("broker"))
    wait_until(lambda: stack.metric("opcua_outbox_messages") >= 20, "a backlog")


def test_a_restart_of_the_plc_is_declared_as_a_gap(stack, subscriber):
    docker("restart", stack.container("plc"))
    catch_up(subscriber)
    catch_up(subscriber, POLLS)
    assert any("opcua.gap" in message.properties for message in without_repeats(subscriber))
    assert stack.metric('opcua_reconnects_total{source="changes"}') >= 1


def test_a_restart_of_the_broker_loses_nothing(stack, subscriber):
    stop_broker_until_there_is_a_backlog(stack)
    assert [get(stack.ports["READER"], path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
    docker("start", stack.container("broker"))
    assert_nothing_lost(subscriber)
    assert get(stack.ports["READER"], "/readyz")[0] == 200


def test_a_bridge_recreated_on_its_volume_delivers_its_backlog(stack, subscriber):
    old = stack.container("reader")
    stop_broker_until_there_is_a_backlog(stack)
    stack.compose("up", "-d", "--force-recreate", "reader")
    assert stack.container("reader") != old
    docker("start", stack.container("broker"))
    assert_nothing_lost(subscriber)


def test_a_network_disconnect_loses_nothing(stack, subscriber):
    def times_noticed():
        return sum("source.disconnected" in line and "changes" in line for line in stack.log("reader").splitlines())

    reader, before = stack.container("reader"), times_noticed()
    docker("network", "disconnect", NETWORK, reader)
    try:
        wait_until(lambda: times_noticed() > before, "the bridge to notice")
    finally:
        docker("network", "connect", NETWORK, reader)
    assert_nothing_lost(subscriber)
    catch_up(subscriber, POLLS)
