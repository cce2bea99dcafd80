import asyncio
import math
import time

import pytest

from opcua2mqtt.opcua.subscription import inbox as inbox_module
from opcua2mqtt.opcua.subscription.gathering import BEAT, Gathering
from opcua2mqtt.opcua.subscription.inbox import Inbox
from tests.support.waiting import TIMEOUT


def of(count, interval=1.0):
    gathering = Gathering()
    for session in range(count):
        gathering.note(session, interval)
    return gathering


def test_responses_of_many_sources_are_taken_on_the_same_beat():
    gathering = of(100)
    times = {gathering.take_at(session, 100.001 + session * BEAT / 10, 99) for session in range(9)}
    assert list(times) == [pytest.approx(100 + BEAT)]


def test_nothing_waits_once_the_sources_are_few_again():
    gathering = of(100)
    for session in range(10, 100):
        gathering.note(session, None)
    assert gathering.take_at(0, 100.001, 99) is None


def test_a_source_that_is_quick_or_catching_up_does_not_wait():
    gathering = of(100)
    gathering.note(0, 0.1)
    assert gathering.take_at(0, 100.001, 99) is None
    assert gathering.take_at(1, 100.001, 100) is None


async def test_an_inbox_that_holds_an_answer_back_wakes_on_the_beat(monkeypatch):
    monkeypatch.setattr(inbox_module, "GATHERING", gathering := of(100))
    inbox = Inbox(channel=None)
    gathering.note(inbox, 1.0)
    loop = asyncio.get_running_loop()
    reply = loop.create_future()
    reply.cancel()
    beat = math.ceil(time.monotonic() / BEAT) * BEAT
    loop.call_soon(inbox._arrived, frozenset(), reply)
    async with asyncio.timeout(TIMEOUT):
        await inbox.wait(math.inf)
    assert inbox
    assert time.monotonic() > beat - 0.001
