"""Fills one group's gaps, a slice at a time.

- Nothing here ends the connection or declares a gap. What cannot be read is reported as unfilled.
- A slice that fails is tried again in smaller portions. That ends, also where each attempt costs the connection.
- A tag counts as filled only if its history was seen to reach back to the start of each slice, after that was read.
  No look can be saved, since a history of so many values forgets as fast as its tag changes.
- A gap is read by every setting that the server's clock has had in it. Where those are far apart, no tag is filled.
- Likewise by the clock of each device that stamps its own values. Where that is far off, its tags are not filled.
- No slice is read before the history has the gap's values. A tag for which that is not seen in time is not filled.
"""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from opcua2mqtt.codes import status_name
from opcua2mqtt.errors import LinkError
from opcua2mqtt.model import Batch, NodeId, TagTable, now_us
from opcua2mqtt.model.fill import Fill, Findings, Part
from opcua2mqtt.opcua.history.arrival import Arrival, Deadlines
from opcua2mqtt.opcua.history.margins import Margins, for_device_clocks, for_server_clock
from opcua2mqtt.opcua.history.reader import HistoryReader, announced
from opcua2mqtt.opcua.history.slicing import MILLISECOND, SECOND, Portions, ServerClock, Slice, whole_ms
from opcua2mqtt.opcua.nodes.watch import Nodes
from opcua2mqtt.opcua.sink import HistorySink
from opcua2mqtt.opcua.subscription.monitored import Monitored
from opcua2mqtt.opcua.wire.channel import PROBE

_SETTLE = 1.0  # seconds in which most servers put a value into their history, and live values show their clocks
_SAME_CLOCK_US = 100_000
_MAX_ATTEMPTS = 9  # at one slice; the waits between them add up to two minutes
_INSISTENT_ATTEMPTS = 4  # after these, the other tags go on without one that is refused
_LONGEST_WAIT = 30.0


@dataclass(slots=True)
class _Effort:
    """The work on one gap. It lasts through reconnections."""

    span: tuple[int, int]
    deadlines: Deadlines
    device_margins: Margins | None = None  # as of the first slice, since the start is not read again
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
    arrival: Arrival | None = None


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
                self._effort = _Effort(fill.span, Deadlines(fill.to_us))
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
                if findings:
                    self._sink.take(fill, monitored.tags, findings)
                else:
                    await asyncio.sleep(effort.deadlines.pause())

    async def _attempt(
        self, reader: HistoryReader, monitored: Monitored, fill: Fill, effort: _Effort
    ) -> Findings | None:
        """Returns None while the history lags behind the gap."""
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
        skews = self._sink.skews_since(fill.from_us)
        device_margins = effort.device_margins or for_device_clocks(skew_us for _, skew_us in skews)
        early_us, late_us = self._server_margins(fill, clock, effort).plus(device_margins)
        same_clock = fill.clock_offset_us == clock.offset_us
        start = max(
            whole_ms(clock.ticks(fill.done_us - (0 if same_clock else survey.uncertainty_us + early_us))), MILLISECOND
        )
        end = max(whole_ms(clock.ticks(fill.to_us + late_us)), start) + MILLISECOND
        survey.arrival = survey.arrival or Arrival(nodes, start, end, effort.deadlines)
        if not await self._has_arrived(reader, monitored, survey.arrival, effort):
            return None
        effort.device_margins = device_margins
        piece = effort.portions.next_slice(start, end) if nodes else Slice(start, end)
        complete = await self._read(reader, piece, nodes, effort, survey) - survey.arrival.missing
        self._note_far_clocks({name for name, skew_us in skews if not device_margins.cover(skew_us)}, tags, effort)
        effort.unfilled.update(tags.names[handle] for handle in tags.handles() if handle not in complete)
        if effort.is_clock_lost:
            effort.unfilled.update(tags.current_names())
        return Findings(self._parts(piece, clock, monitored), clock.offset_us, frozenset(effort.unfilled), late_us)

    def _server_margins(self, fill: Fill, clock: ServerClock, effort: _Effort) -> Margins:
        margins = for_server_clock(fill, clock.offset_us)
        if margins is None and not effort.is_clock_lost:
            effort.is_clock_lost = True
            self._nodes.log.warning("backfill.clock_set", from_us=fill.from_us, effect="the gap is partly filled")
        return margins or Margins()

    def _note_far_clocks(self, names: set[str], tags: TagTable, effort: _Effort) -> None:
        if new := (names - effort.unfilled) & tags.current_names():
            effort.unfilled |= new
            self._nodes.log.warning("backfill.other_clock", nodes=len(new), effect="the gap is partly filled")

    async def _has_arrived(
        self, reader: HistoryReader, monitored: Monitored, arrival: Arrival, effort: _Effort
    ) -> bool:
        """Takes one look. Returns whether nothing more is waited for."""
        if not arrival.awaited:
            return True
        tags = monitored.tags
        arrival.note_live(tags)
        if effort.attempts > _INSISTENT_ATTEMPTS:  # a server that fails at this may still give the values
            arrival.give_up()
        nodes = {handle: node for handle in sorted(arrival.awaited) if (node := tags.tags[handle].node_id)}
        newest = await reader.furthest(nodes, arrival.end, Portions(nodes=effort.portions.nodes))
        arrival.note_newest(newest, monitored.items)
        if arrival.missing and not arrival.awaited:
            self._nodes.log.warning("backfill.behind", nodes=len(arrival.missing), effect="the gap is partly filled")
        return not arrival.awaited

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
