"""Fills one group's gaps, a slice at a time.

- Nothing here ends the connection or declares a gap. What cannot be read is reported as unfilled.
- A slice that fails is tried again in smaller portions. That ends, also where each attempt costs the connection.
- A tag counts as filled only if its history was seen to reach back to the start of each slice, after that was read.
  No look can be saved, since a history of so many values forgets as fast as its tag changes.
- A gap is read by every setting that the server's clock has had in it. Where those are far apart, no tag is filled.
"""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from opcua2mqtt.codes import status_name
from opcua2mqtt.errors import LinkError
from opcua2mqtt.model import Batch, NodeId, TagTable, now_us
from opcua2mqtt.model.fill import Fill, Findings, Part
from opcua2mqtt.opcua.history.reader import HistoryReader, announced
from opcua2mqtt.opcua.history.slicing import MILLISECOND, SECOND, Portions, ServerClock, Slice, whole_ms
from opcua2mqtt.opcua.nodes.watch import Nodes
from opcua2mqtt.opcua.sink import HistorySink
from opcua2mqtt.opcua.subscription.monitored import Monitored
from opcua2mqtt.opcua.wire.channel import PROBE

_SETTLE = 1.0  # seconds that a server may take to put a value into its history
_SAME_CLOCK_US = 100_000
_MAX_CLOCK_MOVE_US = 60_000_000  # up to so much of what came live is repeated at a gap's edges
_MAX_ATTEMPTS = 9  # at one slice; the waits between them add up to two minutes
_INSISTENT_ATTEMPTS = 4  # after these, the other tags go on without one that is refused
_LONGEST_WAIT = 30.0


@dataclass(slots=True)
class _Effort:
    """The work on one gap. It lasts through reconnections."""

    span: tuple[int, int]
    portions: Portions = field(default_factory=Portions)
    attempts: int = 0  # at the present slice
    is_clock_lost: bool = False
    unfilled: set[str] = field(default_factory=set)


@dataclass(slots=True)
class _Survey:
    """What one server has shown about one gap."""

    span: tuple[int, int]
    clock: ServerClock
    uncertainty_us: int  # by how much a time of ours may be earlier on the server than `clock` makes it
    has_history: dict[NodeId, bool] = field(default_factory=dict)

    def margins_us(self, fill: Fill) -> tuple[int, int] | None:
        """How far before and after the gap its values may lie by `clock`. None if the clock was set too far."""
        present = self.clock.offset_us
        offsets = [each for each in (present, fill.clock_offset_us, *fill.offsets_us) if each is not None]
        if max(offsets) - min(offsets) > _MAX_CLOCK_MOVE_US:
            return None
        return max(offsets) - present, present - min(offsets)


class Filler:
    """Takes one group's gaps from its sink, and hands it their values. It is kept across connections."""

    def __init__(self, nodes: Nodes, sink: HistorySink) -> None:
        self._nodes = nodes
        self._sink = sink
        self._effort: _Effort | None = None
        self._survey: _Survey | None = None

    async def run(self, reader: HistoryReader, monitored: Monitored, streaming: asyncio.Event) -> None:
        """For one connection. It begins once the group streams, since its nodes are known by then."""
        self._survey = None
        await streaming.wait()
        while True:
            fill = await self._sink.next_fill()
            if self._effort is None or self._effort.span != fill.span:
                self._effort = _Effort(fill.span)
                await asyncio.sleep(min((fill.to_us - now_us()) / 1e6 + _SETTLE, _SETTLE))
            effort = self._effort
            try:
                async with reader.turn:
                    findings = await self._attempt(reader, monitored, fill, effort)
            except LinkError as error:
                reader.session.channel.raise_if_failed()
                wait = min(2.0 ** (effort.attempts - 1), _LONGEST_WAIT)
                self._nodes.log.warning("backfill.failed", reason=str(error), retry_in=wait)
                await asyncio.sleep(wait)
            else:
                effort.attempts = 0
                self._sink.take(fill, monitored.tags, findings)

    async def _attempt(self, reader: HistoryReader, monitored: Monitored, fill: Fill, effort: _Effort) -> Findings:
        tags = monitored.tags
        effort.attempts += 1
        if effort.attempts > _MAX_ATTEMPTS:
            return Findings([Part(Batch.failed([]), fill.to_us)], fill.clock_offset_us or 0, tags.current_names())
        if effort.attempts > 1:
            effort.portions.shrink(min(effort.portions.nodes, len(tags)))
        if self._survey is None or self._survey.span != fill.span:
            self._survey = await _begin_survey(reader, fill)
        survey = self._survey
        clock = survey.clock
        nodes = await _with_history(reader, tags, survey)
        margins_us = survey.margins_us(fill)
        if margins_us is None and not effort.is_clock_lost:
            effort.is_clock_lost = True
            self._nodes.log.warning("backfill.clock_set", from_us=fill.from_us, effect="the gap is partly filled")
        early_us, late_us = margins_us or (0, 0)
        same_clock = fill.clock_offset_us == clock.offset_us
        start = max(
            whole_ms(clock.ticks(fill.done_us - (0 if same_clock else survey.uncertainty_us + early_us))), MILLISECOND
        )
        end = max(whole_ms(clock.ticks(fill.to_us + late_us)), start) + MILLISECOND
        piece = effort.portions.next_slice(start, end) if nodes else Slice(start, end)
        complete = await self._read(reader, piece, nodes, effort, survey)
        effort.unfilled.update(tags.names[handle] for handle in tags.handles() if handle not in complete)
        if effort.is_clock_lost:
            effort.unfilled.update(tags.current_names())
        return Findings(self._parts(piece, clock, monitored), clock.offset_us, frozenset(effort.unfilled), late_us)

    async def _read(
        self, reader: HistoryReader, piece: Slice, nodes: Mapping[int, NodeId], effort: _Effort, survey: _Survey
    ) -> set[int]:
        """Returns the handles of which the slice has every value."""
        portions = effort.portions
        refused = await reader.fill(piece, nodes, portions, insist=effort.attempts <= _INSISTENT_ATTEMPTS)
        portions.learn(piece)
        if refused:
            statuses = sorted({status_name(status) for status in refused.values()})
            self._nodes.log.warning("backfill.refused", nodes=len(refused), reason=", ".join(statuses[:5]))
            survey.has_history.update((nodes[handle], False) for handle in refused)
            effort.portions = Portions(portions.length)  # it may have been for their sake that they were made small
        read = {handle: node for handle, node in nodes.items() if handle not in refused and handle not in piece.holed}
        return await reader.reaching_back(read, piece.start, Portions(nodes=portions.nodes))

    def _parts(self, piece: Slice, clock: ServerClock, monitored: Monitored) -> list[Part]:
        parts = []
        for batch, done in piece.cycles(int(self._nodes.group.subscribe.publishing_interval * SECOND)):
            batch.subscription_id = next(iter(monitored.subscriptions), None)  # a topic may have it
            parts.append(Part(batch, clock.our_us(done)))
        return parts


async def _begin_survey(reader: HistoryReader, fill: Fill) -> _Survey:
    """A gap goes on by the clock that it began with, unless that was another, so that its slices meet exactly."""
    channel = reader.session.channel
    started = time.monotonic()
    await channel.call(PROBE)
    uncertainty_us = int((time.monotonic() - started) * 1e6)
    offset_us = channel.clock_offset_us
    if fill.clock_offset_us is not None and abs(fill.clock_offset_us - offset_us) <= uncertainty_us + _SAME_CLOCK_US:
        offset_us = fill.clock_offset_us
    return _Survey(fill.span, ServerClock(offset_us), uncertainty_us)


async def _with_history(reader: HistoryReader, tags: TagTable, survey: _Survey) -> dict[int, NodeId]:
    nodes = {handle: node for handle in tags.handles() if (node := tags.tags[handle].node_id)}
    unknown = [node for node in nodes.values() if node not in survey.has_history]
    survey.has_history.update(zip(unknown, await announced(reader.session, unknown), strict=True))
    return {handle: node for handle, node in nodes.items() if survey.has_history[node]}
