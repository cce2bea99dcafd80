"""A rig that does not do what it says would make other tests pass for nothing."""

import socket
import time
from types import SimpleNamespace

import pytest

from tests.support.ports import is_listening
from tests.support.rig import Rig
from tests.support.waiting import wait_until


@pytest.fixture
def link(rig):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        relay = rig.relay(SimpleNamespace(port=listener.getsockname()[1]), record=True)
        with socket.create_connection(("127.0.0.1", relay.port), 30) as client, listener.accept()[0] as server:
            server.settimeout(30)
            yield relay, client, server


def test_the_relay_delays_and_records(link):
    relay, client, server = link
    relay.delay = 0.1
    start = time.monotonic()
    client.sendall(b"ping")
    assert server.recv(4) == b"ping"
    server.sendall(b"pong")
    assert client.recv(4) == b"pong"
    assert time.monotonic() - start >= 0.2
    assert (relay.to_server, relay.to_client) == (b"ping", b"pong")


def test_the_relay_refuses_until_restored(link):
    relay, client, server = link
    relay.refuse()
    assert client.recv(1) == server.recv(1) == b""
    assert not is_listening(relay.port)
    relay.restore()
    assert is_listening(relay.port)


def test_a_silent_relay_hides_bytes_and_the_end(link):
    relay, client, server = link
    relay.silence()
    client.sendall(b"lost")
    client.close()
    wait_until(lambda: relay.to_server == b"lost")
    server.settimeout(0.2)
    with pytest.raises(TimeoutError):
        server.recv(1)
    relay.restore()
    server.settimeout(30)
    assert server.recv(4) == b""


def test_the_subscriber_outlasts_a_restart_of_the_broker(rig):
    broker = rig.broker(users={"tester": "word"}, acl="user tester\ntopic readwrite a/#\n", persistent=True)
    subscriber = rig.subscriber(broker, "a/#", username="tester", password="word")
    broker.restart()
    wait_until(lambda: subscriber.subscriptions == 2)
    subscriber.publish("a/b", '{"x": 1}', [("list", "1"), ("list", "2")], retain=True)
    (message,) = subscriber.wait_for("a/+")
    assert (message.payload, message.properties, message.retain) == ({"x": 1}, {"list": "1,2"}, True)


def test_a_failure_leaves_nothing_running(tmp_path):
    with pytest.raises(ZeroDivisionError), Rig(tmp_path) as rig:
        broker = rig.broker()
        raise ZeroDivisionError
    assert not broker.running
