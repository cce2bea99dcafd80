"""Events and the list of alarms on their way through a real outbox, and to a broker that takes only small packets."""

import asyncio
import json
from dataclasses import replace

from opcua2mqtt.config import EventsConfig
from opcua2mqtt.formats import events
from opcua2mqtt.formats.split import Piece
from opcua2mqtt.model import AlarmList, Checkpoint, EventBatch, Instant, now_us
from tests.events.making import alarm
from tests.outbox.box import Box, group, source, stream
from tests.support.waiting import TIMEOUT


def open_group(folder, **config):
    streams = stream("e", format="event"), stream("l", format="alarms", retain=True)
    box = Box(folder, [source("a", replace(group(*streams, id="g", mode="events"), events=EventsConfig()))], **config)
    writer = box.groups["a/g"]
    writer.reading_began()
    writer.alarms.begin_refresh()
    writer.alarms.end_refresh()
    return box, writer


async def commit(writer, alarms):
    for each in alarms:
        writer.alarms.update(each)
    await writer.commit_events([EventBatch(alarms, now_us(), 1)], Instant.now(), Checkpoint(Instant.now()))
    await asyncio.sleep(0)


async def test_a_flood_writes_the_list_seldom_and_says_that_it_is_cut(tmp_path):
    box, writer = open_group(tmp_path)
    began = Instant.now()
    for first in range(0, 10_000, 100):
        await commit(writer, [alarm(str(number)) for number in range(first, first + 100)])
    seconds = Instant.now().seconds_since(began)
    await asyncio.wait_for(writer.snapshots.finish(), TIMEOUT)
    assert writer.streams[1].status.messages <= seconds + 3
    taken = box.take()
    assert [int(each.attributes["opcua.seq"]) for each in taken if each.topic == "e"] == list(range(1, 10_001))
    [listed] = [json.loads(each.payload) for each in taken if each.topic == "l"]
    assert (len(listed["alarms"]), listed["omitted"], listed["current"]) == (1000, 9000, True)


async def test_dropped_events_are_a_gap_and_owe_a_refresh_once_there_is_room(tmp_path):
    box, writer = open_group(tmp_path, capacity=10)
    for number in range(20):
        await commit(writer, [alarm(str(number))])
    assert (len(writer.alarms), writer.wants_refresh) == (20, False)
    box.take()
    assert writer.wants_refresh
    writer.refresh_asked()
    await commit(writer, [alarm("next")])
    [message] = [each for each in box.take() if each.topic == "e"]
    assert {"opcua.gap", "opcua.dropped"} <= message.attributes.keys()
    assert not writer.wants_refresh


def test_an_event_that_is_too_large_loses_its_largest_field():
    event = replace(alarm("a"), fields={"Small": 1, "Image": "x" * 1000})
    [message] = events.encode(stream("e", format="event"), EventBatch([event], 0), {})
    piece, left_out = events.shorten_event(Piece(message.payload, {}), lambda each: len(each.payload) < 600)
    assert json.loads(piece.payload) == json.loads(message.payload) | {"fields": {"Small": 1, "Image": None}}
    assert (piece.attributes, left_out) == ({"opcua.unsupported": "Image=TooLarge"}, ["Image"])


def test_a_list_that_is_too_large_keeps_the_most_urgent():
    listed = AlarmList()
    for severity in range(100):
        listed.update(alarm(str(severity), severity))
    payload = events.encode_list(listed, current=True)
    assert payload.startswith(events.LIST_START)
    body = json.loads(events.shorten_list(payload, lambda each: len(each) < 2000))
    assert (body["alarms"][0]["severity"], len(body["alarms"]) + body["omitted"]) == (99, 100)
