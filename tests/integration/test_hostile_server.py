"""One bridge, a sound server, and many that each misbehave in their own way."""

import re
from pathlib import Path

import pytest

from opcua2mqtt.codes import StatusCodes
from tests.support import wire
from tests.support.bridge import source
from tests.support.fake_server import CHUNK_BODY, FakeServer, silent
from tests.support.wire import NULL, pack, text

HUGE = 2**31 - 1
ABORT = pack("I", StatusCodes.BadResponseTooLarge) + text("too much")


def sends(data):
    return lambda peer: peer.send(data)


def answers(body):
    return lambda peer: peer.answer(body)


def chunks_without_end(size):
    def script(peer):
        while True:
            peer.chunk(bytes(size), b"C")

    return script


def aborts(peer):
    peer.chunk(b"the first half", b"C")
    peer.chunk(ABORT, b"A")


def trickles(peer):
    peer.send(b"MSGF" + pack("I", 60_000))
    while not peer.server.closing.wait(0.05):
        peer.send(b"\0")


def goes_silent(peer):
    peer.server.script["Read"] = peer.server.script["Publish"] = silent


def piles_up(peer):
    """Answers five Publish requests with 30 MiB each, while it keeps the bridge waiting for a layout."""
    peer.server.script["Browse"] = silent

    def publish_with_more(value):
        peer.published += 1
        peer.answer(pack("I", 1) + NULL + b"\1" + wire.data_changes(peer.published, {0: value}))

    if peer.published < 3:  # each makes the bridge keep one more request here, beyond its first three
        return publish_with_more(wire.int32(1))
    peer.held.append(peer.request_id)
    if len(peer.held) == 6:
        peer.request_id = peer.held[0]
        publish_with_more(wire.structure("Unknown", b""))
        for request_id in peer.held[1:]:
            peer.request_id = request_id
            peer.answer(bytes(30 << 20))
    return None


# An endpoint whose list of addresses has 2 billion strings, each of which steps back over its own length.
BACKWARDS = pack("i", 1) + NULL * 3 + b"\0" + pack("i", 0) + NULL * 2 + pack("ii", HUGE, -4)

# By source: the server's script, and what the reason for giving up on it says.
LINKS = {
    "oversized-frame": ({"Hello": sends(b"ACKF" + pack("I", HUGE))}, "the limit is 65535"),
    "oversized-publish": ({"Publish": sends(b"MSGF" + pack("I", HUGE))}, "the limit is 65535"),
    "endless-chunks": ({"GetEndpoints": chunks_without_end(CHUNK_BODY)}, "limit of 64 MiB"),
    "endless-empty-chunks": ({"Read": chunks_without_end(0)}, "in 16384 chunks"),
    "huge-endpoint-list": ({"GetEndpoints": answers(pack("i", HUGE))}, "limit of 4194304 elements"),
    "backward-strings": ({"GetEndpoints": answers(BACKWARDS)}, "EndpointDescription cannot be decoded"),
    "abort": ({"CreateSession": aborts}, "aborted its response: BadResponseTooLarge"),
    "web-server": ({"Hello": sends(b"HTTP/1.1 400 Bad Request\r\n\r\n")}, "does not speak OPC UA"),
    "garbage-frame": ({"ActivateSession": sends(wire.frame(b"MSGF", b"\xa5" * 99))}, "fails the channel's checks"),
    "garbage-body": ({"CreateSession": answers(b"\xa5" * 99)}, "node id of unknown form"),
    "silent-hello": ({"Hello": silent}, "did not answer Hello"),
    "silent-open": ({"OpenSecureChannel": silent}, "did not answer OpenSecureChannel"),
    "silent-discovery": ({"GetEndpoints": silent}, "did not answer GetEndpoints"),
    "silent-create": ({"CreateSession": silent}, "did not answer CreateSession"),
    "silent-activate": ({"ActivateSession": silent, "CloseSession": silent}, "did not answer ActivateSession"),
    "silent-items": ({"CreateMonitoredItems": silent}, "did not answer CreateMonitoredItems"),
    "silent-streaming": ({"Publish": goes_silent}, "did not answer"),
}
# By source: a value that must not cost the link, and the limit that is named for it.
VALUES = {
    "huge-array": (pack("Bi", 0x80 | wire.STRING, HUGE), "limit of 4194304 elements"),
    "huge-numbers": (pack("Bi", 0x80 | wire.DOUBLE, HUGE), "sends fewer"),
    "deep-variant": (bytes([wire.VARIANT]) * 100_000, "limit of 64 levels"),
    "deep-diagnostics": (b"\x19" + b"\x40" * 100_000, "limit of 64 levels"),
}
ONCE = {"min_backoff": "1h", "max_backoff": "1h"}


def serve(rig, value=None, **script):
    server = rig.add(FakeServer(**script))
    server.space.set("Before", wire.int32(1))
    server.space.set("Tag", value or wire.int32(2))
    return server


def reading(name, server, **config):
    return source(name, server.endpoint, ["ns=1;s=Before", "ns=1;s=Tag"], **{"reconnect": ONCE} | config)


@pytest.fixture(scope="module")
def sound(module_rig):
    return serve(module_rig, CloseSession=silent)


@pytest.fixture(scope="module")
def bridge(module_rig, sound):
    sources = [reading("sound", sound, request_timeout="1m")]
    for name, (script, _) in LINKS.items():
        # No other refusal can be a time-out. A silent one is tried again, in case an earlier step was just slow.
        timing = {"request_timeout": "2s", "reconnect": {}} if name.startswith("silent") else {"request_timeout": "1m"}
        sources.append(reading(name, serve(module_rig, **script), **timing))
    for name, (value, _) in VALUES.items():
        sources.append(reading(name, serve(module_rig, value), request_timeout="1m"))
    sources.append(reading("polled", serve(module_rig, VALUES["huge-array"][0]), mode="poll", request_timeout="1m"))
    return module_rig.bridge({"sources": sources}, "--print")


def messages(bridge, name):
    return [each for each in bridge.printed if each["attributes"]["opcua.source"] == name]


@pytest.mark.parametrize("name", LINKS)
def test_the_link_is_given_up_with_the_reason(bridge, name):
    def reasons():
        return [event["reason"] for event in bridge.events("source.disconnected", source=name)]

    assert bridge.wait_for(lambda: any(LINKS[name][1] in reason for reason in reasons()), LINKS[name][1])


@pytest.mark.parametrize("name", VALUES)
def test_a_value_past_a_limit_is_a_gap_that_names_it(bridge, name):
    assert VALUES[name][1] in bridge.wait_for_event("source.gap", source=name)["reason"]
    first, *_ = bridge.wait_for(lambda: messages(bridge, name), "a message")
    assert first["payload"]["Before"] == 1
    assert not bridge.events("source.disconnected", source=name)


def test_a_polled_value_past_a_limit_is_bad_alone(bridge):
    first, *_ = bridge.wait_for(lambda: messages(bridge, "polled"), "a poll")
    assert (first["payload"]["Before"], first["attributes"]["opcua.bad_status"]) == (1, "Tag=BadDecodingError")


def peak_mib(process):
    status = Path(f"/proc/{process.pid}/status")
    if not status.exists():
        pytest.skip("only Linux tells a process's peak memory")
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) // 1024


def test_the_sound_source_goes_on_and_memory_stays_low(bridge, sound):
    for name in LINKS:
        bridge.wait_for_event("source.disconnected", source=name)
    sound.space.set("Tag", wire.int32(3))
    bridge.wait_for(lambda: any(each["payload"].get("Tag") == 3 for each in messages(bridge, "sound")), "the change")
    assert not bridge.events("source.disconnected", source="sound")
    assert peak_mib(bridge) < 256


def test_a_server_that_swallows_the_close_does_not_hold_up_the_stop(bridge, sound):
    bridge.wait_for_event("source.streaming", source="sound")
    assert bridge.stop() == 0
    assert sound.calls["CloseSession"] == 1
    assert not [line for line in bridge.stderr if "Traceback" in line]


def test_responses_that_pile_up_or_trickle(rig):
    sources = [
        reading("pile", serve(rig, Publish=piles_up), request_timeout="1m"),
        reading("trickle", serve(rig, GetEndpoints=trickles), request_timeout="300ms"),
    ]
    bridge = rig.bridge({"sources": sources}, "--print")
    assert "limit of 128 MiB" in bridge.wait_for_event("source.disconnected", source="pile")["reason"]
    assert "did not answer" in bridge.wait_for_event("source.disconnected", source="trickle")["reason"]
    assert peak_mib(bridge) < 400
