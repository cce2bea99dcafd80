"""The poll schedule, on a clock that moves only when told."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from opcua2mqtt.errors import LinkError
from opcua2mqtt.model import Batch, NodeId, NodeSpec, Tag
from opcua2mqtt.opcua import poll
from opcua2mqtt.tags import TagTable


class World:
    """Stands in for the clock, the session, its channel, the nodes and the sink."""

    def __init__(self, count, slow_reads, stalls):
        self.now, self.polls, self.gaps, self.marks, self.channel = 0.0, [], [], {}, self
        self._count, self._slow_reads, self._stalls = count, slow_reads, stalls

    def alongside(self, work):
        self._work = work
        return nullcontext()

    async def wait_for(self, _event):
        await self._work()

    async def follow(self, _session, _catalog, apply):
        await apply([Tag("a", NodeId(1, 1), NodeSpec("a", NodeId(1, 1)))])

    async def sleep(self, seconds):
        self.now += max(seconds, 0) + 0.002 + self._stalls.get(len(self.polls), 0)  # a timer is always a little late

    async def read_encoded(self, _value_ids):
        if len(self.polls) == self._count:
            raise LinkError("enough")
        self.polls.append(self.now)
        self.now += self._slow_reads.get(len(self.polls), 0.03)
        return Batch([0], [1], [0], [0])

    def gap(self, *_, **__):
        self.gaps.append(len(self.polls))

    def report(self, _refused):
        pass

    def messages(self, *_):
        return []

    async def put(self, *_):
        pass


async def run(monkeypatch, count, slow_reads=(), stalls=(), marks=()):
    world = World(count, dict(slow_reads), dict(stalls))
    world.marks.update(marks)
    monkeypatch.setattr(poll, "time", SimpleNamespace(monotonic=lambda: world.now))
    monkeypatch.setattr(poll, "Catalog", lambda _session: world)
    with pytest.raises(LinkError):
        await poll.Poller(world, world, TagTable(), world).run(1.0, lambda: None)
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


@pytest.mark.parametrize(("seconds_ago", "gaps"), [(0.5, []), (60, [1]), (-60, [1])])
async def test_a_start_has_a_gap_unless_the_last_poll_was_just_before(monkeypatch, seconds_ago, gaps):
    monkeypatch.setattr(poll, "now_us", lambda: 10**15)
    world = await run(monkeypatch, 2, marks={"complete_us": 10**15 - seconds_ago * 10**6})
    assert world.gaps == gaps
