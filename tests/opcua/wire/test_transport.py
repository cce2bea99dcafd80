"""Frames in and out with no socket. Much of this pins what we rely on in asyncua's SecureConnection."""

import asyncio
import struct

import pytest
from asyncua import ua
from asyncua.common.connection import SecureConnection, TransportLimits
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256, SecurityPolicyNone

from opcua2mqtt import pki
from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import DecodeError, ServiceError
from opcua2mqtt.opcua.wire.transport import Transport
from tests.support.wire import frame, pack, response, text

ISSUE, RENEW = ua.SecurityTokenRequestType.Issue, ua.SecurityTokenRequestType.Renew


class Socket(asyncio.Transport):
    def __init__(self):
        self.written, self.aborted = b"", False

    def write(self, data):
        self.written += data

    def abort(self):
        self.aborted = True


def connected(policy=None, acknowledge=(65535, 65535, 0, 0)):
    transport, socket = Transport(policy or SecurityPolicyNone()), Socket()
    transport.connection_made(socket)
    transport.hello("opc.tcp://192.0.2.10:4840")
    transport.data_received(frame(b"ACKF", pack("5I", 0, *acknowledge)))
    socket.written = b""
    return transport, socket


def give_token(connection, token_id=1, kind=ISSUE, ours=b"c" * 32, theirs=b"s" * 32):
    token = ua.ChannelSecurityToken(ChannelId=7, TokenId=token_id, RevisedLifetime=60_000)
    connection.set_channel(ua.OpenSecureChannelResult(SecurityToken=token, ServerNonce=theirs), kind, ours)
    if kind == RENEW:
        connection.revolve_tokens()


def opened(**options):
    transport, socket = connected(**options)
    give_token(transport.connection)
    return transport, socket


def chunk(sequence, request_id, body, part=b"F", channel=7, token=1):
    return frame(b"MSG" + part, pack("4I", channel, token, sequence, request_id) + body)


async def test_chunks_are_joined_however_the_bytes_arrive():
    transport, _ = opened()
    first, second = transport.send(b"?"), transport.send(b"?")
    for byte in chunk(1, 2, b"ab", b"C") + chunk(2, 2, b"c") + chunk(3, 1, b"d"):
        transport.data_received(bytes([byte]))
    assert (first.result().data, second.result().data) == (b"d", b"abc")
    assert not transport.receiving
    assert not transport.connection._incoming_parts  # asyncua keeps no copy


async def test_an_abort_chunk_fails_its_request_and_no_other():
    transport, socket = opened()
    first, second = transport.send(b"?"), transport.send(b"?")
    abort = pack("I", StatusCodes.BadResponseTooLarge) + text("why")
    transport.data_received(chunk(1, 1, b"half", b"C") + chunk(2, 1, abort, b"A") + chunk(3, 2, b"whole"))
    assert first.exception().status == StatusCodes.BadResponseTooLarge
    assert second.result().data == b"whole"
    assert not socket.aborted


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (chunk(5, 9, b"") + chunk(5, 1, b""), "channel's checks"),
        (chunk(5, 9, b"") + chunk(7, 1, b""), "channel's checks"),
        (chunk(1, 1, b"", channel=8), "channel's checks"),
        (chunk(1, 1, b"", token=2), "channel's checks"),
        (frame(b"MSGF", b"\7"), "channel's checks"),
        (chunk(1, 1, b"a", b"C") + chunk(2, 2, b"b"), "mixed the chunks"),
        (chunk(1, 1, b"", b"X"), "does not speak OPC UA"),
        (b"MSGF" + pack("I", 0), "frame of 0 bytes"),
        (b"MSGF" + pack("I", 65536), "the limit is 65535"),
        (frame(b"ACKF", pack("5I", 0, 65535, 65535, 0, 0)), "makes no sense"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_frames_that_end_the_link(data, reason):
    transport, socket = opened()
    waiting = transport.send(b"?")
    transport.data_received(data)
    assert isinstance(waiting.exception(), DecodeError)
    assert reason in str(transport.failure)
    assert socket.aborted


async def test_sequence_numbers_may_wrap():
    transport, _ = opened()
    waiting = transport.send(b"?")
    transport.data_received(chunk(2**32 - 1000, 1, b"a", b"C") + chunk(1, 1, b"b"))
    assert waiting.result().data == b"ab"


@pytest.mark.parametrize(
    "refusal",
    [
        frame(b"ERRF", pack("I", StatusCodes.BadSecurityChecksFailed) + text("\x1b[2J\n")),
        chunk(1, 1, response("OpenSecureChannel", b"", StatusCodes.BadSecurityChecksFailed)),
    ],
    ids=["error frame", "fault in the clear"],
)
async def test_a_refusal_keeps_its_status(refusal):
    transport, _ = connected()
    transport.data_received(refusal)
    assert transport.failure.status == StatusCodes.BadSecurityChecksFailed
    assert str(transport.failure).isprintable()


async def test_requests_are_cut_to_the_buffer_in_the_acknowledge():
    transport, socket = opened(acknowledge=(8192, 65535, 0, 0))
    transport.send(bytes(20_000))
    frames, start = [], 0
    while start < len(socket.written):
        frames.append(struct.unpack_from("<4sI", socket.written, start))
        start += frames[-1][1]
    assert [kind for kind, _ in frames] == [b"MSGC", b"MSGC", b"MSGF"]
    assert max(size for _, size in frames) <= 8192


@pytest.mark.parametrize("limits", [(10_000, 0), (0, 1)], ids=["bytes", "chunks"])
async def test_the_server_s_limits_hold_for_requests_alone(limits):
    transport, socket = opened(acknowledge=(8192, 65535, *limits))
    with pytest.raises(ServiceError, match="takes no request above"):
        transport.send(bytes(10_001))
    assert not socket.written
    waiting = transport.send(b"?")
    transport.data_received(chunk(1, 1, bytes(60_000), b"C") + chunk(2, 1, bytes(60_000)))
    assert len(waiting.result().data) == 120_000


@pytest.fixture(scope="module")
def pairs():
    return [pki.make_key_pair(name, f"urn:{name}", ["localhost"]) for name in ("client", "server")]


@pytest.fixture(params=[ua.MessageSecurityMode.Sign, ua.MessageSecurityMode.SignAndEncrypt], ids=["sign", "encrypt"])
async def secured(request, pairs):
    """Our transport, and the other end of its channel."""
    client, server = pairs
    transport, _ = opened(
        policy=SecurityPolicyBasic256Sha256(server.certificate, client.certificate, client.key, request.param)
    )
    policy = SecurityPolicyBasic256Sha256(client.certificate, server.certificate, server.key, request.param)
    peer = SecureConnection(policy, TransportLimits())
    give_token(peer, ours=b"s" * 32, theirs=b"c" * 32)
    return transport, peer


async def test_a_secured_chunk_that_was_altered_ends_the_link(secured):
    transport, peer = secured
    first, second = transport.send(b"?"), transport.send(b"?")
    transport.data_received(peer.message_to_binary(b"sound", request_id=1))
    altered = bytearray(peer.message_to_binary(b"sound", request_id=2))
    altered[26] ^= 1
    transport.data_received(bytes(altered))
    assert first.result().data == b"sound"
    assert "InvalidSignature" in str(second.exception())


async def test_a_chunk_in_the_clear_on_a_secured_channel_ends_the_link(secured):
    transport, _ = secured
    waiting = transport.send(b"?")
    transport.data_received(chunk(1, 1, bytes(56)))
    assert isinstance(waiting.exception(), DecodeError)


async def test_after_a_renewal_both_the_old_keys_and_the_new_are_taken(secured):
    transport, peer = secured
    first, second = transport.send(b"?"), transport.send(b"?")
    give_token(transport.connection, 2, RENEW, b"C" * 32, b"S" * 32)
    transport.data_received(peer.message_to_binary(b"old", request_id=1))
    give_token(peer, 2, RENEW, b"S" * 32, b"C" * 32)
    transport.data_received(peer.message_to_binary(b"new", request_id=2))
    assert (first.result().data, second.result().data) == (b"old", b"new")
