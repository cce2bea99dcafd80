"""A transport on a real socket, with the common beat in the test's hand."""

import asyncio
import socket
import struct

import pytest
from asyncua.crypto.security_policies import SecurityPolicyNone

from opcua2mqtt.errors import LinkError
from opcua2mqtt.opcua.wire import beat
from opcua2mqtt.opcua.wire.beat import COMMON_BEAT
from opcua2mqtt.opcua.wire.transport import Transport
from tests.opcua.wire.test_transport import chunk, give_token
from tests.support.waiting import TIMEOUT


@pytest.fixture
async def link(monkeypatch):
    """A transport that is on the beat, and the server's end of its connection."""
    monkeypatch.setattr(beat, "BEAT", 3600)
    transport = Transport(SecurityPolicyNone())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        await asyncio.get_running_loop().create_connection(lambda: transport, *listener.getsockname())
        server, _ = listener.accept()
    give_token(transport.connection)
    transport.read_on_beat()
    with server:
        yield transport, server
    transport.fail(LinkError("the test is over"))
    assert not COMMON_BEAT._selector.get_map()
    assert COMMON_BEAT._timer is None


def strike():
    assert COMMON_BEAT._selector.select(TIMEOUT)
    COMMON_BEAT._timer.cancel()
    COMMON_BEAT._read_all()


async def test_a_response_waits_for_the_beat(link):
    transport, server = link
    reply = transport.send(b"?")
    server.sendall(chunk(1, 1, b"a"))
    assert COMMON_BEAT._selector.select(TIMEOUT)
    for _ in range(5):
        await asyncio.sleep(0)
    assert not reply.done()
    strike()
    assert reply.result().data == b"a"


async def test_the_rest_of_a_response_that_has_begun_does_not_wait(link):
    transport, server = link
    reply = transport.send(b"?")
    server.sendall(chunk(1, 1, b"a", b"C"))
    strike()
    transport.read_on_beat()
    server.sendall(chunk(2, 1, b"b"))
    assert (await asyncio.wait_for(reply, TIMEOUT)).data == b"ab"


async def test_what_has_waited_is_read_once_the_socket_is_off_the_beat(link):
    transport, server = link
    reply = transport.send(b"?")
    server.sendall(chunk(1, 1, b"a"))
    transport.read_at_once()
    assert (await asyncio.wait_for(reply, TIMEOUT)).data == b"a"


@pytest.mark.parametrize(("resets", "reason"), [(False, "closed the connection"), (True, "was reset")])
async def test_the_end_of_the_connection_shows_on_the_beat(link, resets, reason):
    transport, server = link
    server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
    server.close()
    strike()
    await asyncio.wait_for(transport.failed.wait(), TIMEOUT)
    assert reason in str(transport.failure)


async def test_a_write_that_fails_takes_the_socket_off_the_beat(link):
    transport, server = link
    server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    server.close()
    assert COMMON_BEAT._selector.select(TIMEOUT)
    with pytest.raises(LinkError, match="was reset"):
        await asyncio.wait_for(transport.send(b"?"), TIMEOUT)
    assert not COMMON_BEAT._selector.get_map()
