"""The Publish loop and the upkeep of items, against a server that a script makes misbehave."""

import struct

import pytest

from opcua2mqtt.codes import SEMANTICS_CHANGED, STRUCTURE_CHANGED, StatusCodes
from tests.opcua.reading import reading, until
from tests.support import wire
from tests.support.fake_server import Peer
from tests.support.wire import NULL, array, pack

HAS_PROPERTY = 46
AUTO = {"queue_size": "auto", "sampling_interval": "250ms", "publishing_interval": "1s"}


def publish_response(message, subscription_id=1):
    return pack("I", subscription_id) + NULL + b"\0" + message + NULL + NULL


def send_next(fake, variant, status):
    """The next Publish gives the first item this value and status."""

    def once(peer):
        del fake.script["Publish"]
        peer.published += 1
        change = array([pack("IB", 0, 3) + variant + pack("I", status)]) + NULL
        peer.answer(publish_response(pack("Iq", peer.published, 0) + array([wire.extension(811, change)])))

    fake.script["Publish"] = once


async def test_a_subscription_that_no_group_knows_is_deleted(fake):
    deleted = []

    def stranger(peer):
        del fake.script["Publish"]
        peer.answer(publish_response(wire.data_changes(1, {0: wire.int32(99)}), subscription_id=77))

    def delete(peer):
        deleted.append(struct.unpack("<iI", peer.body.take(8))[1])
        peer.answer(NULL * 2)

    fake.script |= {"Publish": stranger, "DeleteSubscriptions": delete}
    async with reading(fake) as read:
        await until(lambda: read.sink.values)
        assert (read.sink.values, deleted) == ([1], [77])


async def test_a_keep_alive_count_of_one_is_never_asked_for(fake):
    asked = []

    def note(peer):
        asked.append(struct.unpack_from("<dII", peer.body.data, peer.body.pos))
        Peer.behave(peer)

    fake.script["CreateSubscription"] = note
    async with reading(fake, subscribe={"publishing_interval": "5s"}):
        await until(lambda: asked)
    assert asked[0][::2] == (5000, 2)


@pytest.mark.parametrize("status", ["BadOutOfMemory", "BadResourceUnavailable", "BadInternalError"])
async def test_a_server_that_lacks_the_memory_for_auto_queues_is_asked_for_ten(fake, status):
    sizes = []

    def create(peer):
        (size,) = struct.unpack("<I", peer.body.data[-5:-1])
        sizes.append(size)
        if size > 10:
            return peer.answer(array([pack("IIdI", getattr(StatusCodes, status), 0, 0, 0) + b"\0\0\0"]) + NULL)
        return Peer.behave(peer)

    fake.script |= {"CreateMonitoredItems": create, "DeleteMonitoredItems": lambda peer: peer.answer(NULL * 2)}
    async with reading(fake, subscribe=AUTO) as read:
        await until(lambda: read.sink.values and read.status.reading)
        assert (sizes[0], sizes[-1]) == (243, 10)
        assert (read.group.refused, read.group.revised) == ({}, [])


async def test_a_server_that_grants_neither_a_queue_nor_a_faster_cycle_is_sampled_more_slowly(fake):
    def create(peer):
        _, sampling_ms = struct.unpack("<Id", peer.body.data[-20:-8])
        peer.answer(array([pack("IIdI", 0, 1, sampling_ms, 1) + b"\0\0\0"]) + NULL)

    fake.script |= {"CreateMonitoredItems": create, "DeleteMonitoredItems": lambda peer: peer.answer(NULL * 2)}
    async with reading(fake, subscribe=AUTO) as read:
        await until(lambda: read.status.reading)
        assert "sampling_interval is 2s in place of 0.25s, so that the queue holds a cycle" in read.group.revised


async def test_a_new_range_changes_a_percent_deadband(fake):
    def set_range(high):
        fake.space.set("EURange", wire.structure(886, pack("dd", 0, high)))

    set_range(100)
    fake.space.link("a", HAS_PROPERTY, "EURange")
    fake.script["ModifyMonitoredItems"] = lambda peer: peer.answer(array([pack("IdI", 0, 0, 1000) + b"\0\0\0"]) + NULL)
    async with reading(fake, [{"node_id": "ns=1;s=a", "deadband": "10%"}]) as read:
        await until(lambda: read.sink.values)
        assert read.group.tags.bands[0].amount == 10
        set_range(20)
        send_next(fake, wire.int32(1), SEMANTICS_CHANGED)
        await until(lambda: read.group.tags.bands[0].amount == 2)


@pytest.mark.parametrize("kind", ["a type of the server's", "a subtype of one", "a standard type", "texts"])
async def test_an_enumeration_has_no_deadband(fake, kind):
    fake.space.subtype("State", 29)
    fake.space.subtype("PressState", "State")
    fake.space.subtype("Millimetres", wire.INT32)
    types = {"a type of the server's": "State", "a subtype of one": "PressState", "a standard type": 852}
    fake.space.variable("a", wire.int32(2), types.get(kind, wire.UINT32))
    fake.space.variable("b", wire.int32(2), "Millimetres")
    if kind == "texts":
        fake.space.link("a", HAS_PROPERTY, "EnumStrings")
    async with reading(fake, [{"node_id": f"ns=1;s={name}", "deadband": 1} for name in "ab"]) as read:
        await until(lambda: read.status.reading)
        assert read.group.tags.bands.keys() == {1}


async def test_a_layout_is_fetched_again_when_the_server_says_that_it_has_changed(fake):
    body = wire.structure("T.bin", pack("ii", 1, 2))
    fake.space.define("T", ("x", wire.INT32), ("y", wire.INT32))
    fake.space.variable("a", body, "T")
    async with reading(fake) as read:
        await until(lambda: read.sink.values)
        fake.space.define("T", ("y", wire.INT32), ("x", wire.INT32))  # the same size, so the old layout would fit
        send_next(fake, body, STRUCTURE_CHANGED)
        await until(lambda: len(read.sink.values) > 1)
        assert read.sink.values == [{"x": 1, "y": 2}, {"y": 1, "x": 2}]


async def test_a_session_timeout_below_the_window_is_reported(fake):
    async with reading(fake, reconnect={"resume_window": "5m"}) as read:
        await until(lambda: read.status.reading)
        assert read.status.revised == ["the session outlives a lost link by 60s, less than resume_window"]


async def test_a_node_that_is_refused_at_any_size_costs_the_others_no_queue(fake):
    sizes = []

    def create(peer):
        count = struct.unpack_from("<i", peer.body.data, peer.body.pos + 8)[0]
        granted = [pack("IIdI", 0, 1, 250, 243) + b"\0\0\0"] * (count - 1)
        sizes.append((count, struct.unpack("<I", peer.body.data[-5:-1])[0]))
        peer.answer(array([*granted, pack("IIdI", StatusCodes.BadResourceUnavailable, 0, 0, 0) + b"\0\0\0"]) + NULL)

    fake.space.variable("b", wire.int32(1), wire.INT32)
    fake.script["CreateMonitoredItems"] = create
    async with reading(fake, ["ns=1;s=a", "ns=1;s=b"], subscribe=AUTO) as read:
        await until(lambda: read.status.reading)
        assert (sizes[:2], fake.calls["ModifyMonitoredItems"]) == ([(2, 243), (1, 10)], 0)
        assert read.group.refused == {"b": "BadResourceUnavailable"}
