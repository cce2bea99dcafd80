"""What `format: tag` and `format: state` leave retained, with a real outbox and a dict for the broker."""

import asyncio
import json
import os
from dataclasses import replace

import pytest

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.config import config_from_data
from opcua2mqtt.config.broker_topics import BrokerTopics
from opcua2mqtt.config.publish import DEFAULT_FIELDS
from opcua2mqtt.model import Batch, Gap, NodeId, NodeSpec, Subtree, Tag, TagInfo, TagTable
from opcua2mqtt.stream import Writers
from opcua2mqtt.stream.presence import AWAY_AFTER
from opcua2mqtt.stream.retained import background_job
from tests.formats.batches import ticks
from tests.outbox.box import PLC, Box, attribute, group, source, stream, until

AWAY = "UncertainNoCommunicationLastUsableValue"
WAITING = (None, "BadWaitingForInitialData")
TAG = stream("t/{name}", format="tag", retain=True, fields=DEFAULT_FIELDS)
STATE = stream("t/state", format="state", retain=True, fields=DEFAULT_FIELDS)
TREE = NodeSpec("/Objects", Subtree(("Objects",)))


def spec(name, **keys):
    return NodeSpec(name, NodeId(2, name), **keys)


def plc(*streams, nodes="xy", mode="subscribe"):
    specs = tuple(spec(each) if isinstance(each, str) else each for each in nodes)
    one = group(*streams, mode=mode)
    quick = one.subscribe.model_copy(update={"publishing_interval": 0.001})
    return source("a", replace(one, nodes=specs, subscribe=quick))


class Plant(Box):
    """One group, whose reader and broker the test plays."""

    def open(self):
        super().open()
        self.writers.clear_unused_topics()
        self.writers.broker_connected("mqtt")
        self.writer = self.groups.get("a")
        self.table = TagTable()

    def read(self, names):
        self.table.adopt([Tag(name, NodeId(2, name), spec(name)) for name in names])
        self.writer.current.note_tags(self.table, {})

    async def change(self, statuses=None, **values):
        if not self.table.tags:
            self.read(values)
        handles = [self.table.names.index(name) for name in values]
        count = len(handles)
        batch = Batch(handles, list(values.values()), [ticks(5000)] * count, [0] * count, statuses or {})
        await self.commit("a", self.table, batch)

    async def keyframe(self):
        await self.writer.send_keyframes(lambda: [self.table.keyframe(self.table.handles())], self.table)

    async def go_away(self):
        self.writer.reading_ended(AWAY_AFTER)
        await until(lambda: self.writer.presence.state == "away")

    def edit(self, edited):
        self.sources = [edited]
        self.writer.configure(edited, edited.groups[0])
        self.writers.clear_unused_topics()

    def end(self):
        for writer in self.groups.values():
            writer.close()
        self.writers.stop()

    async def restart(self, *sources, clean=True):
        if clean:
            await self.writer.stop()
        self.end()
        self.sources = list(sources) or self.sources
        self.reopen()

    def crash(self):
        self.end()
        self.kill()
        self.open()

    def deliver(self):
        for message in self.take():
            self.sent.append(message)
            if message.retain and message.payload:
                self.retained[message.topic] = json.loads(message.payload)
            elif message.retain:
                self.retained.pop(message.topic, None)

    def shown(self):
        """Value and quality by name, as each of the two formats has them."""
        self.deliver()
        topics = {topic[2:]: payload for topic, payload in self.retained.items() if "tags" not in payload}
        state = next((payload["tags"] for payload in self.retained.values() if "tags" in payload), None)
        return [
            tags and {name: (tag["value"], tag.get("quality")) for name, tag in tags.items()}
            for tags in (topics, state)
        ]

    async def shows(self, **expected):
        await until(lambda: self.shown() == [expected, expected])


@pytest.fixture
async def start(tmp_path, monkeypatch):
    monkeypatch.setattr(background_job, "_TRY_AGAIN", 0.01)
    started = []

    def start(*sources, **buffer):
        plant = Plant(tmp_path, list(sources) or [plc(TAG, STATE)], **buffer)
        plant.retained = {}
        plant.sent = []
        started.append(plant)
        return plant

    yield start
    for plant in started:
        plant.end()
        plant.outbox.close()


async def settle():
    """Lets every background job that has been asked for make its attempt."""
    for _ in range(10):
        await asyncio.sleep(0)


async def test_an_outage_is_told_and_a_bad_value_stays_bad(start):
    plant = start()
    await plant.change({1: StatusCodes.BadSensorFailure}, x=1, y=2)
    await plant.shows(x=(1, "Good"), y=(None, "BadSensorFailure"))
    plant.sent.clear()
    plant.writer.declare(Gap(1, 2, "a test", until_next_message=True))
    await plant.go_away()
    await plant.shows(x=(1, AWAY), y=(None, "BadSensorFailure"))
    assert plant.retained["t/x"]["timestamp_ms"] == 5
    assert set(attribute(plant.sent, "keyframe")) == {"true"}
    assert sorted(attribute(plant.sent, "seq"), key=str) == ["3", "4", None]
    assert not any(attribute(plant.sent, "gap"))  # it goes on until something is read

    await plant.change(x=3, y=4)
    await plant.shows(x=(3, "Good"), y=(4, "Good"))
    assert any(attribute(plant.sent, "gap"))


async def test_a_resumed_subscription_confirms_the_tags_that_did_not_change(start):
    plant = start()
    await plant.change(x=1, y=2)
    await plant.go_away()
    plant.writer.resume(plant.table)
    await plant.change(x=3)
    await plant.shows(x=(3, "Good"), y=(2, AWAY))
    await plant.keyframe()
    await plant.shows(x=(3, "Good"), y=(2, "Good"))


async def test_a_record_holds_again_once_the_plc_is_back(start):
    plant = start(plc(TAG, STATE, mode="trigger"))
    await plant.change(x=1, y=2)
    for _ in range(2):
        await plant.go_away()
        await plant.shows(x=(1, AWAY), y=(2, AWAY))
        plant.writer.reading_began()
        await plant.shows(x=(1, "Good"), y=(2, "Good"))


async def test_without_a_quality_nothing_is_said_of_an_outage_until_an_edit_adds_it(start):
    plant = start(plc(*(replace(each, fields=("value",)) for each in (TAG, STATE))))
    await plant.change(x=1, y=2)
    await plant.go_away()
    await plant.shows(x=(1, None), y=(2, None))
    plant.retained.clear()
    plant.writers.broker_connected("mqtt")
    await plant.shows(x=(1, None), y=(2, None))
    plant.edit(plc(TAG, STATE))
    await plant.shows(x=(1, AWAY), y=(2, AWAY))


@pytest.mark.parametrize(("clean", "left"), [(True, (1, AWAY)), (False, (None, "BadNoCommunication"))])
async def test_nothing_stays_good_after_a_restart_without_the_plc(start, clean, left):
    plant = start(plc(TAG, STATE, nodes=["x", TREE]))
    await plant.change(x=1, browsed=1)
    await plant.shows(x=(1, "Good"), browsed=(1, "Good"))
    await plant.restart(clean=clean)
    await plant.go_away()
    await settle()
    await plant.shows(x=left, browsed=left)


@pytest.mark.parametrize(("clean", "left"), [(True, (1, AWAY)), (False, (None, "BadNoCommunication"))])
async def test_a_restart_without_the_plc_serves_a_broker_that_forgets_and_drops_a_removed_tag(start, clean, left):
    plant = start()
    await plant.change(x=1, y=2)
    await plant.go_away()
    await plant.shows(x=(1, AWAY), y=(2, AWAY))
    await plant.restart(plc(TAG, STATE, nodes="xz"), clean=clean)
    await plant.go_away()
    await plant.shows(x=left, z=(None, "BadNoCommunication"))
    plant.retained.clear()
    plant.writers.broker_connected("mqtt")
    await plant.shows(x=left, z=(None, "BadNoCommunication"))


async def test_a_group_that_has_never_been_read_says_nothing(start):
    plant = start()
    await plant.go_away()
    await settle()
    assert not len(plant.outbox)


async def test_a_value_keeps_its_description_through_stops_with_nothing_read(start):
    everything = (*DEFAULT_FIELDS, "node_id", "type", "range", "description")
    plant = start(plc(replace(TAG, fields=everything), nodes=[TREE]))
    plant.read("x")
    plant.table.describe({0: TagInfo(6, -1, "Speed", "m", "m", (0.0, 2.0), "Of the belt", {0: "Off", 1: "Slow"})})
    await plant.change(x=1)
    plant.deliver()
    good = plant.retained["t/x"]
    assert good.keys() == set(everything)
    await plant.restart()
    await plant.restart()
    plant.deliver()
    plant.retained.clear()
    await plant.go_away()
    await until(lambda: plant.shown()[0])
    assert plant.retained["t/x"] == good | {"quality": AWAY}


@pytest.mark.parametrize("reason", ["newer value", "power cut", "other node", "removed", "no room"])
async def test_a_last_value_that_may_be_wrong_or_is_too_large_does_not_come_back(start, reason):
    plant = start(plc(STATE, nodes="x"), max_size="256KiB")
    await plant.change(x=os.urandom(25_000).hex() if reason == "no room" else 1)
    await plant.restart(source("b") if reason == "removed" else plant.sources[0])
    if reason == "newer value":
        await plant.change(x=2)
    elif reason == "power cut":
        plant.end()
        plant.outbox.close()
        (plant.folder / "outbox.witness").unlink()
        plant.open()
    node = NodeSpec("x", NodeId(2, "other")) if reason == "other node" else "x"
    await plant.restart(plc(STATE, nodes=[node]), clean=False)
    await plant.go_away()
    await until(lambda: plant.shown()[1] == {"x": (None, "BadNoCommunication")})


async def test_a_record_holds_again_after_a_restart_and_a_tag_without_one_waits(start):
    plant = start(plc(TAG, STATE, mode="trigger"))
    await plant.change(x=1, y=2)
    await plant.restart(plc(TAG, STATE, nodes="xz", mode="trigger"))
    plant.writer.reading_began()
    await plant.shows(x=(1, "Good"), z=WAITING)
    await plant.go_away()
    await plant.shows(x=(1, AWAY), z=WAITING)
    plant.writer.reading_began()
    await plant.shows(x=(1, "Good"), z=WAITING)


@pytest.mark.parametrize("streams", [(TAG, STATE), (STATE,)])
async def test_a_record_survives_kills(start, streams):
    plant = start(plc(*streams, mode="trigger"))

    async def shows(quality):
        record = {"x": (3, quality), "y": (4, quality)}
        await until(lambda: plant.shown() == [record if TAG in streams else {}, record])

    await plant.change(x=1, y=2)
    await plant.change(x=3, y=4)
    for _ in range(2):
        plant.crash()
        plant.writer.reading_began()
        await shows("Good")
        plant.retained.clear()
        plant.writers.broker_connected("mqtt")
        await shows("Good")
        await plant.go_away()
        await shows(AWAY)
    plant.crash()
    plant.retained.clear()
    await plant.go_away()
    await shows(AWAY)


@pytest.mark.parametrize("reading", [True, False])
async def test_a_kill_keeps_a_refusal_and_the_rest_of_the_record(start, reading):
    plant = start(plc(TAG, STATE, mode="trigger"))
    await plant.change(x=1, y=2)
    plant.crash()
    if reading:
        plant.writer.reading_began()
    plant.read("xy")
    plant.writer.current.note_tags(plant.table, {1: StatusCodes.BadNodeIdUnknown})
    plant.writer.reading_began()
    await plant.shows(x=(1, "Good"), y=(None, "BadNodeIdUnknown"))
    plant.crash()
    await plant.go_away()
    await plant.shows(x=(1, AWAY), y=(None, "BadNodeIdUnknown"))


async def test_a_record_that_is_too_large_to_keep_does_not_leave_the_one_before_it(start):
    plant = start(plc(STATE, nodes="x", mode="trigger"), max_size="256KiB")
    await plant.change(x=1)
    await plant.change(x=os.urandom(25_000).hex())
    plant.crash()
    await plant.go_away()
    await until(lambda: plant.shown()[1] == {"x": (None, "BadNoCommunication")})


def named(**nodes):
    return [NodeSpec(name, NodeId(2, node)) for name, node in nodes.items()]


@pytest.mark.parametrize("when", ["running", "away", "stopped"])
@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (named(new="x"), {"new": (1, "Good")}),
        (named(x="y", y="x"), {"x": (2, "Good"), "y": (1, "Good")}),
        (named(x="x", new="z"), {"x": (1, "Good"), "new": WAITING}),
        (named(new="z"), {"new": WAITING}),
        (named(x="z"), {"x": WAITING}),
    ],
    ids=["renamed", "swapped", "added", "replaced", "other node"],
)
async def test_a_record_follows_an_edit_of_its_nodes(start, when, nodes, expected):
    plant = start(plc(TAG, STATE, mode="trigger"))
    await plant.change(x=1, y=2)
    await plant.shows(x=(1, "Good"), y=(2, "Good"))
    edited = plc(TAG, STATE, nodes=nodes, mode="trigger")
    if when == "away":
        await plant.go_away()
    if when == "stopped":
        await plant.restart(edited)
    else:
        plant.edit(edited)
    plant.writer.reading_began()
    await plant.shows(**expected)


@pytest.mark.parametrize(("name", "node"), [("new", "y"), ("y", "z")])
async def test_a_record_that_was_read_before_an_edit_gives_no_tag_a_wrong_value(start, name, node):
    plant = start(plc(TAG, STATE, mode="trigger"))
    await plant.change(x=1, y=1)
    nodes = named(x="x", **{name: node})
    plant.edit(plc(TAG, STATE, nodes=nodes, mode="trigger"))
    plant.table.adopt([Tag(each.name, each.target, each) for each in nodes])
    await plant.change(x=2, y=2)
    await plant.shows(x=(2, "Good"), **{name: WAITING})


async def test_a_group_without_a_record_says_nothing_of_an_edit(start):
    plant = start(plc(TAG, STATE, mode="trigger"))
    plant.writer.reading_began()
    plant.edit(plc(TAG, STATE, nodes=named(x="y", new="x"), mode="trigger"))
    await settle()
    assert plant.shown() == [{}, None]


async def test_a_broker_that_flaps_does_not_grow_the_outbox(start):
    plant = start()
    await plant.change(x=1, y=2)
    await plant.shows(x=(1, "Good"), y=(2, "Good"))
    for _ in range(20):
        plant.writers.broker_connected("mqtt")
        await settle()
    assert len(plant.outbox) == 3
    await plant.change(x=3)
    plant.take(2)  # which the broker forgets once more
    plant.retained.clear()
    plant.writers.broker_connected("mqtt")
    await plant.shows(x=(3, "Good"), y=(2, "Good"))


async def test_a_repeat_that_waited_for_room_is_not_stored_behind_a_newer_value(start):
    plant = start(plc(TAG, nodes="x"), capacity=2, offer_timeout="30s")
    await plant.change(x=1)
    await plant.change(x=2)
    await plant.go_away()
    await settle()
    newer = asyncio.create_task(plant.change(x=3))
    await settle()
    plant.deliver()
    await newer
    await plant.writer.current.finish()
    plant.deliver()
    assert [json.loads(message.payload)["value"] for message in plant.sent] == [1, 2, 3]


async def test_an_outage_is_told_once_a_full_outbox_has_room(start):
    plant = start(capacity=3)
    await plant.change(x=1, y=2)
    await plant.change(x=3, y=4)
    await plant.go_away()
    await until(lambda: plant.status.outbox.full)
    await plant.shows(x=(3, AWAY), y=(4, AWAY))


async def test_only_the_newest_state_waits_for_the_broker(start):
    plant = start(plc(STATE))
    for value in range(30):
        await plant.change(x=value, y=0)
        await plant.writer.snapshots.finish()
    (only,) = plant.take()
    assert json.loads(only.payload)["tags"]["x"]["value"] == 29
    assert plant.status.sources["a"].dropped_messages == 0


async def test_a_state_waits_for_every_tag_and_for_its_cycle(start):
    slow = plc(STATE)
    hourly = slow.groups[0].subscribe.model_copy(update={"publishing_interval": 3600})
    plant = start(replace(slow, groups=(replace(slow.groups[0], subscribe=hourly),)))
    plant.read("xy")
    await plant.change(x=1)
    await settle()
    assert not len(plant.outbox)
    await plant.change(y=2)
    await until(lambda: plant.shown()[1] == {"x": (1, "Good"), "y": (2, "Good")})
    await plant.change(y=3)
    await settle()
    assert not len(plant.outbox)


async def test_a_state_that_the_outbox_cannot_hold_clears_its_topic(start):
    plant = start(plc(STATE, nodes="x"), max_size="256KiB")
    await plant.change(x="short")
    await until(lambda: plant.shown()[1])
    await plant.change(x="long" * 100_000)
    await until(lambda: plant.shown()[1] is None)


async def test_a_tag_that_the_server_refuses_does_not_stay_good(start):
    plant = start()
    await plant.change(x=1, y=2)
    plant.writer.current.note_tags(plant.table, {1: StatusCodes.BadNodeIdUnknown})
    await plant.shows(x=(1, "Good"), y=(None, "BadNodeIdUnknown"))


async def test_a_new_unit_reaches_a_tag_that_never_changes(start):
    plant = start()
    await plant.change(x=1, y=2)
    plant.table.describe({0: TagInfo(unit="K", server_unit="K")})
    plant.read("xy")
    await until(lambda: plant.shown() and plant.retained["t/x"].get("unit") == "K")
    await plant.go_away()
    plant.edit(plc(TAG, STATE, nodes=[spec("x", unit="°C"), "y"]))
    await until(lambda: plant.shown() and plant.retained["t/state"]["tags"]["x"]["unit"] == "°C")
    await until(lambda: plant.shown() and plant.retained["t/x"]["unit"] == "°C")


async def test_a_removed_tag_is_cleared_also_if_a_value_was_still_on_its_way(start):
    plant = start()
    await plant.change(x=1, y=2)
    plant.edit(plc(TAG, STATE, nodes="x"))
    await plant.shows(x=(1, "Good"))
    await plant.change(y=3)
    await plant.shows(x=(1, "Good"))


async def test_a_variable_that_browsing_no_longer_finds_is_cleared_after_a_restart(start):
    plant = start(plc(TAG, STATE, nodes=[TREE]))
    await plant.change(x=1, y=2)
    await plant.restart()
    await plant.shows(x=(1, AWAY), y=(2, AWAY))
    await plant.change(x=3)
    await plant.shows(x=(3, "Good"))


async def test_edited_topics_take_their_values_along(start):
    plant = start()
    await plant.change(x=1, y=2)
    await plant.shows(x=(1, "Good"), y=(2, "Good"))
    plant.edit(plc(replace(TAG, topic="u/{name}"), replace(STATE, topic="u/state")))
    await until(lambda: plant.shown() and plant.retained.keys() == {"u/x", "u/y", "u/state"})


async def test_a_removed_source_is_cleared_behind_its_backlog_however_many_starts_it_takes(start):
    plant = start()
    await plant.change(x=1, y=2)
    await plant.restart(source("b"))
    plant.end()
    plant.reopen()
    await until(lambda: plant.shown() and plant.sent and not plant.retained)
    await until(lambda: not any(value for key, value in plant.outbox.records.items() if key.startswith("retained/")))


async def test_the_topics_of_a_source_that_moved_to_another_shard_are_left_to_it(start):
    plant = start()
    await plant.change(x=1, y=2)
    await plant.shows(x=(1, "Good"), y=(2, "Good"))
    plant.end()
    writers = Writers(plant.outbox, [], plant.shard, of_other_shards={"a"})
    writers.clear_unused_topics()
    writers.broker_connected("mqtt")
    await settle()
    assert not len(plant.outbox)


async def test_a_topic_that_another_stream_takes_over_is_kept_true_by_that_one(start):
    plant = start(plc(TAG))
    await plant.change(x=1, y=2)
    await plant.restart(replace(plc(TAG, nodes="x"), id="b"), clean=False)
    plant.writer = plant.groups["b"]
    await plant.go_away()
    await until(lambda: plant.shown()[0] == {"x": (None, "BadNoCommunication")})


async def test_a_topic_that_has_become_a_status_topic_is_neither_repeated_nor_cleared(start, tmp_path):
    plant = start(plc(TAG, nodes=[TREE]))
    await plant.change(status=1, x=2)
    await until(lambda: plant.shown()[0] == {"status": (1, "Good"), "x": (2, "Good")})
    plant.sent.clear()
    data = {"mqtt": {"status_prefix": "t"}, "sources": [{"id": "a", "config": PLC | {"nodes": ["i=1"]}}]}
    plant.brokers = BrokerTopics(config_from_data(data, tmp_path, {}))
    await plant.restart(clean=False)
    await plant.go_away()
    await until(lambda: plant.shown()[0]["x"] == (None, "BadNoCommunication"))
    assert {message.topic for message in plant.sent} == {"t/x"}


async def test_a_browsed_name_keeps_off_the_topics_of_others(start):
    plant = start(plc(TAG, STATE, nodes=[TREE]), replace(plc(TAG, nodes=["x", TREE]), id="b"))
    ours = plant.writer.current
    assert [ours.claim_name(name) for name in ("state", "x", "y", "y")] == [False, False, True, True]
    assert not plant.groups["b"].current.claim_name("y")
