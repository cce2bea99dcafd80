import asyncio

import pytest

from opcua2mqtt.stream.presence import AWAY_AFTER, Presence


@pytest.fixture
def presence():
    presence = Presence()
    presence.heard = asyncio.Queue()
    presence.subscribe(presence.heard.put_nowait)
    return presence


async def next_state(presence):
    return await asyncio.wait_for(presence.heard.get(), 2)


async def test_a_group_that_was_never_read_is_away_too(presence):
    presence.reading_ended(AWAY_AFTER)
    assert await next_state(presence) == "away"
    presence.reading_began()
    assert await next_state(presence) == "present"


async def test_a_short_break_is_not_told(presence):
    presence.reading_began()
    presence.reading_ended(AWAY_AFTER)
    presence.reading_began()
    await asyncio.sleep(0.01)  # the timer is overdue, had it been kept
    presence.stop()
    assert [await next_state(presence), await next_state(presence)] == ["present", "stopped"]


async def test_failed_attempts_do_not_put_off_the_news(presence):
    presence.reading_ended(AWAY_AFTER - 0.01)
    presence.reading_ended(0)
    assert await next_state(presence) == "away"


async def test_nothing_follows_a_stop(presence):
    presence.stop()
    presence.reading_began()
    assert presence.state == "stopped"
    assert presence.heard.qsize() == 1
