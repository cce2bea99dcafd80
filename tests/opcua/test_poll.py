"""The poll schedule, on a clock that moves only when told."""

import asyncio
from types import SimpleNamespace

import pytest

from opcua2mqtt.errors import LinkError
from opcua2mqtt.model import Batch, Checkpoint, Instant, NodeId, NodeSpec, Tag, now_us
from opcua2mqtt.opcua import poll
from opcua2mqtt.opcua.tasks import cancel
from tests.opcua.sinks import ListSink


class World:
    """Stands in for the clock, the session, its channel, the catalog and the nodes."""

    clock_offset_us = 0
    group = None

    def __init__(self, count, slow_reads, stalls, edits):
        self.now = 0.0
        self.polls = []
        self.channel = self
        self.sink = ListSink()
        self._count = count
        self._slow_reads = slow_reads
        self._stalls = stalls
        self._edits = edits  # by the number of polls before: the tag's name, and the group

    @property
    def gaps(self):
        """The numbers of the polls that came after one."""
        return [place + 1 for place in self.sink.gap_places]

    async def follow(self, _session, _catalog, apply):
        self._apply = apply
        await self.look_up("a", None)
        await asyncio.Event().wait()

    async def look_up(self, name, group):
        self.group = group
        await self._apply([Tag(name, NodeId(1, 1), NodeSpec(name, NodeId(1, 1)))])

    async def wait_for(self, event, seconds):
        if edit := self._edits.get(len(self.polls)):
            await self.look_up(*edit)
        if event.is_set():
            return
        self.now += max(seconds, 0) + 0.002 + self._stalls.get(len(self.polls), 0)  # a timer is always a little late

    async def read_encoded(self, _value_ids):
        if len(self.polls) == self._count:
            raise LinkError("enough")
        self.polls.append(self.now)
        self.now += self._slow_reads.get(len(self.polls), 0.03)
        return Batch([0], [1], [0], [0])

    def report(self, _table, _refused):
        pass


async def run(monkeypatch, count, slow_reads=(), stalls=(), edits=(), checkpoint=None):
    world = World(count, dict(slow_reads), dict(stalls), dict(edits))
    world.sink.checkpoint = checkpoint
    monkeypatch.setattr(poll, "time", SimpleNamespace(monotonic=lambda: world.now))
    with pytest.raises(LinkError):
        await poll.Poller(world, world, world, world.sink).run(1.0, lambda: None)
    return world


async def test_no_drift(monkeypatch):
    world = await run(monkeypatch, 1000)
    assert world.polls == pytest.approx(list(range(1000)), abs=0.003)
    assert not world.gaps


@pytest.mark.parametrize("fault", ["slow_reads", "stalls"])
@pytest.mark.parametrize("seconds", [5.1, 5.45, 5.55, 5.9])
async def test_after_a_stall_there_is_a_gap_and_no_burst(monkeypatch, fault, seconds):
    world = await run(monkeypatch, 8, **{fault: {3: seconds}})
    steps = [later - earlier for earlier, later in zip(world.polls, world.polls[1:], strict=False)]
    assert min(steps) >= 0.5
    assert world.polls[-1] == pytest.approx(round(world.polls[-1]), abs=0.003)
    assert world.gaps == [4]


@pytest.mark.parametrize(
    ("edit", "polls"),
    [(("b", None), [0, 1, 1.03, 2]), (("a", "edited"), [0, 1, 1.03, 2]), (("a", None), [0, 1, 2, 3])],
    ids=["other tags", "other streams", "nothing new"],
)
async def test_an_edit_is_polled_at_once_and_the_schedule_stays(monkeypatch, edit, polls):
    world = await run(monkeypatch, 4, edits={2: edit})
    assert world.polls == pytest.approx(polls, abs=0.003)
    assert not world.gaps


async def test_the_poll_for_an_edit_declares_the_polls_that_were_missed_before_it(monkeypatch):
    world = await run(monkeypatch, 4, slow_reads={2: 2.7}, edits={2: ("b", None)})
    assert world.polls == pytest.approx([0, 1, 3.7, 4], abs=0.003)
    assert world.gaps == [3]


async def test_the_sink_hears_of_other_tags_before_they_are_read():
    world = World(1, {}, {}, {})
    noted = []
    world.sink.current = SimpleNamespace(note_tags=lambda tags, _refused: noted.append(tags.current_names()))
    group_read = poll.GroupRead(world, world, world, world.sink)
    following = asyncio.create_task(group_read.follow_nodes())
    await group_read.read()
    await world.look_up("b", None)
    await cancel(following)
    assert noted == [{"b"}]


@pytest.mark.parametrize(("seconds_ago", "gaps"), [(0.1, []), (60, [1]), (-60, [1])])
async def test_a_start_has_a_gap_unless_the_last_poll_was_just_before(monkeypatch, seconds_ago, gaps):
    world = await run(monkeypatch, 2, checkpoint=Checkpoint(Instant.at(now_us() - int(seconds_ago * 1e6))))
    assert world.gaps == gaps


async def test_each_poll_has_its_own_time_whatever_the_values_say(monkeypatch):
    before = now_us()
    batches = (await run(monkeypatch, 3)).sink.batches
    times = [batch.polled_us for batch in batches]
    assert before <= times[0] <= times[1] <= times[2] <= now_us()
    assert {batch.origin for batch in batches} == {"poll"}
