"""What one process makes of the session that another has left, against a scripted server."""

import pytest
from asyncua import ua

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.model import ItemRecord
from opcua2mqtt.opcua.resume.memory import GroupMemory, Memory
from opcua2mqtt.opcua.subscription.monitored import Monitored
from tests.opcua.reading import reading, until
from tests.support import wire
from tests.support.fake_server import endpoints
from tests.support.wire import NULL, array, pack

START_TIME = 2257


def set_start_time(fake, ticks):
    fake.space.set(START_TIME, pack("Bq", 13, ticks))


def keep_alive(peer):
    peer.server.closing.wait(0.02)
    peer.answer(pack("I", 1) + NULL + b"\0" + wire.data_changes(2, {}) + NULL + NULL)


@pytest.fixture
async def left(fake):
    """What a stopped process has stored."""
    set_start_time(fake, 10**17)
    async with reading(fake) as read:
        await until(lambda: read.sink.values)
    fake.calls.clear()
    return {"store": read.store, "sink": read.sink}


def refuse_the_old_session(fake):
    def refuse(peer):
        del fake.script["ActivateSession"]
        peer.answer(b"", StatusCodes.BadSessionIdInvalid)

    fake.script["ActivateSession"] = refuse
    fake.script["TransferSubscriptions"] = lambda peer: peer.answer(array([pack("I", 0) + NULL]) + NULL)


async def run(fake, **settings):
    async with reading(fake, **settings) as read:
        await until(lambda: read.status.reading and fake.calls["Publish"] > 3)
    calls = [
        name
        for name in ("CloseSession", "CreateSession", "TransferSubscriptions", "CreateSubscription")
        if fake.calls[name]
    ]
    return calls, [gap.cause for gap in read.sink.gaps[:1]]


ANEW = ["CloseSession", "CreateSession", "CreateSubscription"], ["the subscription could not be resumed"]


async def test_the_old_session_is_activated(fake, left):
    fake.script["Publish"] = keep_alive
    assert await run(fake, **left) == ([], [])


async def test_the_subscription_is_moved_to_a_new_session(fake, left):
    fake.script["Publish"] = keep_alive
    refuse_the_old_session(fake)
    assert await run(fake, **left) == (["CreateSession", "TransferSubscriptions"], [])


async def test_nothing_is_moved_on_a_server_that_has_restarted(fake, left):
    refuse_the_old_session(fake)
    set_start_time(fake, 2 * 10**17)
    assert await run(fake, **left) == (["CreateSession", "CreateSubscription"], ANEW[1])


async def test_items_that_the_outbox_does_not_confirm_are_not_trusted(fake, left):
    left["sink"].items = ItemRecord()
    assert await run(fake, **left) == ANEW


async def test_other_nodes_need_a_new_subscription(fake, left):
    assert await run(fake, nodes=[{"node_id": "ns=1;s=a", "name": "b"}], **left) == ANEW


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"format": 3}', b'{"format": 2, "ticket": 5}'])
async def test_a_damaged_file_costs_only_the_resuming(fake, left, damage):
    left["store"].session = damage
    assert await run(fake, **left) == (["CreateSession", "CreateSubscription"], ANEW[1])


async def test_the_file_goes_if_a_full_disk_cannot_note_that_items_are_about_to_change(fake, left):
    memory = Memory(left["store"], 60)
    left["sink"].note_items = lambda items: False
    await GroupMemory(memory, left["sink"], Monitored("")).begin_change()
    assert left["store"].session is None


async def test_a_password_that_the_old_session_refuses_is_not_sent_again_at_once(fake):
    login = {"auth": {"kind": "username", "username": "u", "password": "p", "allow_plaintext_password": True}}
    policy = ua.UserTokenPolicy("user", ua.UserTokenType.UserName)
    fake.script["GetEndpoints"] = lambda peer: peer.answer(endpoints(fake.endpoint, [policy]))
    async with reading(fake, **login) as first:
        await until(lambda: first.sink.values)
    fake.calls.clear()
    fake.script["ActivateSession"] = lambda peer: peer.answer(b"", StatusCodes.BadUserAccessDenied)
    async with reading(fake, store=first.store, sink=first.sink, **login) as second:
        await until(lambda: second.status.reason)
        assert (second.status.state, fake.calls["ActivateSession"], second.store.session) == ("connecting", 1, None)
