"""Where a gap goes, and how it is counted."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from opcua2mqtt.model import TOO_LARGE, Gap, Instant
from tests.formats.batches import make_batch, make_source, make_table
from tests.outbox.box import attribute, group, source, spans, stream

RECORD = stream("{name}", format="record")
STALE = Gap(10, 20, "a cause", stale=True)


def changes(names, **fields):
    return make_batch(*[(name, 1, place + 1) for place, name in enumerate(names)], **fields)


def gaps_by_topic(messages):
    return [(message.topic, message.attributes.get("opcua.gap")) for message in messages]


@pytest.fixture
def tags():
    return make_table(make_source())


async def send_keyframes(box, tags):
    await box.groups["a"].send_keyframes(lambda: [tags.keyframe(tags.handles())], tags)


async def test_in_record_format_it_is_on_each_topics_first_message_of_the_cycle_and_on_the_keyframe(make_box, tags):
    box = make_box([source("a", group(RECORD))])
    await box.commit("a", tags, changes("abcd"))
    box.take()
    box.groups["a"].declare(STALE)
    await box.commit("a", tags, changes("aab", cycle_goes_on=True))
    await box.commit("a", tags, changes("bc"))
    assert gaps_by_topic(box.take()) == [("a", "10-20"), ("a", None), ("b", "10-20"), ("b", None), ("c", "10-20")]
    await box.commit("a", tags, changes("ad"))
    assert spans(box.take()) == []

    box.reopen()
    await send_keyframes(box, tags)
    keyframe = box.take()
    assert sorted(gaps_by_topic(keyframe)) == [(name, "10-20") for name in "abcd"]
    assert set(attribute(keyframe, "keyframe")) == {"true"}
    await send_keyframes(box, tags)
    await box.commit("a", tags, changes("d"))
    assert gaps_by_topic(box.take()) == [("d", None)]


async def test_in_grouped_format_it_is_on_one_message(make_box, tags):
    box = make_box()
    box.groups["a"].declare(STALE)
    await box.commit("a", tags, changes("aa"))
    await send_keyframes(box, tags)
    messages = box.take()
    assert attribute(messages, "gap") == ["10-20", None, None]
    assert attribute(messages, "keyframe") == [None, None, "true"]


async def test_it_goes_on_every_stream_of_its_group_and_counts_once(make_box, tags):
    box = make_box([source("a", group(stream("x"), stream("y")), group(stream("z"), id="slow"))])
    with capture_logs() as logs:
        for _ in range(3):
            box.groups["a"].declare(STALE)
            box.groups["a"].declare(STALE)
            for name in ("a", "a/slow"):
                await box.commit(name, tags, changes("a"))
    assert set(gaps_by_topic(box.take())) == {("x", "10-20"), ("y", "10-20"), ("z", None)}
    status = box.status.sources["a"]
    assert (status.gaps, status.groups[""].gaps, status.groups["slow"].gaps) == (3, 3, 0)
    assert [each.gaps for each in status.groups[""].streams] == [3, 3]
    assert [(log["event"], log["reason"]) for log in logs] == [("source.gap", "a cause")]


async def test_a_value_that_the_decoder_left_out_is_counted_and_declared(make_box, tags):
    box = make_box()
    await box.commit("a", tags, changes("ab", unsupported={1: TOO_LARGE}))
    message = box.take()
    assert (attribute(message, "dropped"), len(spans(message))) == (["1"], 1)
    assert box.status.sources["a"].dropped_values == 1


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 10**10), st.integers(-(10**12), 10**12))
def test_it_covers_an_outage_by_both_settings_of_the_clock(outage_us, step_us):
    start = Instant(5, 10**15)
    now = Instant(start.steady_us + outage_us, start.wall_us + outage_us + step_us)
    gap = Gap.since(start, "a cause", now=now)
    noise_us = 1000 if -1000 < step_us < 0 else 0
    assert gap.from_us - noise_us <= min(start.wall_us, now.wall_us - outage_us)
    assert gap.to_us + noise_us >= max(now.wall_us, start.wall_us + outage_us)
    assert gap.to_us - gap.from_us <= outage_us + abs(step_us)


async def test_a_clock_that_is_set_back_while_the_bridge_is_stopped(make_box, monkeypatch):
    box = make_box()
    await box.put(b"before")
    stopped_us = box.groups["a"].checkpoint.complete.wall_us
    wall_clock = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: wall_clock() - 3600 * 10**9)
    box.reopen()
    gap = Gap.since(box.groups["a"].checkpoint.complete, "a cause")
    assert gap.from_us == pytest.approx(stopped_us - 3600 * 10**6, abs=10**6)
    assert stopped_us < gap.to_us < stopped_us + 60 * 10**6
