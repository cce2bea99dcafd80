"""A group with several streams, and edits of them."""

import json
import time
from dataclasses import replace

import pytest

from opcua2mqtt.config import ShardConfig
from opcua2mqtt.model import Band, Instant, ItemRecord
from opcua2mqtt.outbox.schema import DiskError
from opcua2mqtt.outbox.store import Store
from opcua2mqtt.status import SourceStatus
from opcua2mqtt.stream import Printer, Writers
from tests.formats.batches import make_batch, make_source, make_table
from tests.outbox.box import PLC, attribute, group, payloads, source, stream


@pytest.fixture
def tags():
    return make_table(make_source())


def edit(box, *streams):
    edited = source("a", group(*streams))
    box.sources = [edited]
    box.groups["a"].configure(edited, edited.groups[0])


async def test_each_stream_has_its_own_format_broker_and_numbers(make_box, tags):
    box = make_box([source("a", group(stream("all"), stream("{name}", "cloud", "record"), id="fast"))])
    await box.commit("a/fast", tags, make_batch(("a", 1, 5), ("b", 2, 5)))
    assert box.outbox.waiting() == {"mqtt": 1, "cloud": 2}
    (grouped,) = box.take()
    records = box.take(broker="cloud")
    assert grouped.payload == b'{"a":1,"b":2,"ts_us":5}'
    assert grouped.attributes == {
        "opcua.endpoint": PLC["endpoint"],
        "opcua.source": "a",
        "opcua.group": "fast",
        "opcua.subscription_id": "7",
        "opcua.stream": box.cursor("a/fast").stream,
        "opcua.seq": "1",
    }
    assert attribute(records, "seq") == ["1", "2"]
    assert grouped.attributes["opcua.stream"] not in attribute(records, "stream")
    assert (box.status.sources["a"].values, box.status.sources["a"].messages) == (2, 3)


async def test_the_parts_of_one_cycle_are_grouped_as_a_whole(make_box, tags):
    box = make_box()
    first = make_batch(("a", 1, 10), ("a", 2, 20), cycle_goes_on=True)
    await box.commit("a", tags, first, make_batch(("b", 3, 10), ("b", 4, 20)))
    assert payloads(box.take()) == [b'{"a":1,"b":3,"ts_us":10}', b'{"a":2,"b":4,"ts_us":20}']


@pytest.mark.parametrize("restart", [False, True])
async def test_streams_go_on_through_an_edit_and_a_new_one_gets_a_keyframe(make_box, tags, restart):
    box = make_box([source("a", group(stream("x"), stream("y"), stream("gone", "cloud")))])
    await box.commit("a", tags, make_batch(("a", 1, 5)))
    before = {message.topic: message.attributes["opcua.stream"] for message in box.take()}
    edit(box, stream("new", "other"), stream("renamed"), stream("x"))
    if restart:
        box.reopen()
    await box.groups["a"].send_keyframes(lambda: [tags.keyframe(tags.handles())], tags)
    await box.commit("a", tags, make_batch(("a", 2, 6)))
    after = {
        message.topic: (message.attributes["opcua.stream"], message.attributes["opcua.seq"]) for message in box.take()
    }
    assert after == {"x": (before["x"], "2"), "renamed": (before["y"], "2")}
    assert attribute(box.take(broker="other"), "keyframe") == ["true", None]
    assert [message.topic for message in box.take(broker="cloud")] == ["gone"]


async def test_a_keyframe_that_is_due_goes_to_every_stream_once(make_box, tags):
    box = make_box([source("a", group(stream("x"), stream("y")))])
    writer = box.groups["a"]
    edited = box.sources[0].groups[0]
    hourly = edited.subscribe.model_copy(update={"keyframe_interval": 3600.0})
    writer.configure(box.sources[0], replace(edited, subscribe=hourly))
    tags.remember(make_batch(("a", 1, 5)))
    writer.keyframe_due_at -= 3.5 * 3600
    for _ in range(2):
        await writer.send_keyframes(lambda: [tags.keyframe(tags.handles())], tags)
    assert sorted(message.topic for message in box.take()) == ["x", "y"]
    assert writer.keyframe_due_at == pytest.approx(time.monotonic() + 1800, abs=60)


async def test_what_a_deadband_holds_back_still_moves_the_checkpoint(make_box, tags):
    box = make_box()
    tags.bands[0] = Band(1, on_server=False)
    for value in (5, 5.5):
        last = await box.commit("a", tags, make_batch(("a", value, 5)))
    box.kill()
    box.open()
    assert (len(box.take()), box.position(), tags.reading(0).value) == (1, last, 5)


async def test_items_that_the_disk_refuses_are_reported_and_go_with_a_later_commit(make_box, monkeypatch):
    def refuse(*_):
        raise DiskError("full")

    box = make_box()
    with monkeypatch.context() as full_disk:
        full_disk.setattr(Store, "write", refuse)
        assert not box.groups["a"].note_items(ItemRecord("0011"))
    assert box.status.outbox.disk_error
    await box.outbox.tidy()
    assert not box.status.outbox.disk_error
    box.kill()
    box.open()
    assert box.groups["a"].items.confirmed_id == "0011"


async def test_the_printer_writes_numbered_lines(capfd, tags):
    only = source("a")
    status = SourceStatus("a", "")
    writers = Writers(Printer(), [only], ShardConfig(count=2))
    writer = writers.open(only, only.groups[0], status, status.add_group("", "subscribe"))
    await writer.commit(tags, [make_batch(("a", 1, 5), ("a", 2, 6))], Instant.now(), None)
    lines = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert [(line["payload"]["a"], line["attributes"]["opcua.seq"]) for line in lines] == [(1, "1"), (2, "2")]
    assert not any("opcua.gap" in line["attributes"] for line in lines)
