"""Which values of a trigger are firings, and whether a Read is that of its firing. No I/O.

- A firing ends as one record, or in a gap.
- A Read gives what the PLC holds now, which is the last firing's. So only the latest firing is ever read.
- What was read is held back until the trigger is known not to have fired again by then. Its value in that same Read
  cannot show this alone: a pulse may have fallen and risen again, with both still in the server's queue.
- By the time of a late Read, as after an outage, the PLC may have begun the next part without firing. A node that has
  changed once since the firing shows that. One that keeps changing, or is stamped when it is read, shows nothing.
- While the trigger cannot be followed, any number of firings may pass unseen. That time is a gap. An older
  record may tell it before it has ended, so its start is kept until then, also across connections.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opcua2mqtt.config import When
from opcua2mqtt.model import Batch, Gap, Instant, TriggerState

# Not every server shows a part's values and its trigger at the same instant, so the values may come this much earlier.
LEAD_US = 50_000
MAX_WAITING = 16  # records that wait for room. With that many, nothing more is read.
MAX_READS = 8  # for one firing, to tell a node that has changed once from one that keeps changing

OVERTAKEN = "the trigger fired again before a record was read"
OVERWRITTEN = "a record's nodes had changed before it could be read"
NOT_GOOD = "the trigger's value was not Good"
_NOT_STORED = "reading stopped while records waited for room, or while the trigger could not be followed"


class Sample(NamedTuple):
    """One value of the trigger."""

    handle: int
    value: Any
    is_good: bool
    timestamp_us: int  # its own, which a record gets
    sampled: Instant  # by our clock, and never later than it really was


class Record(NamedTuple):
    """The answer to one Read."""

    batch: Batch
    trigger: Any  # the trigger's value in it, or None if that was not Good
    answered: Instant
    stamps: Sequence[tuple[int, int]] = ()  # of a late Read: the handle and source time of each node but the trigger


@dataclass(slots=True, eq=False)
class Firing:
    """A firing whose record is not stored yet."""

    timestamp_us: int
    earliest: Instant  # at which it can have happened
    record: Record | None = None
    reads: int = 0
    later_stamps: dict[int, set[int]] = field(default_factory=dict)  # by handle, from all of its Reads

    def note_stamps(self, record: Record) -> None:
        self.reads += 1
        for handle, stamp_us in record.stamps:
            if stamp_us > self.timestamp_us + LEAD_US:
                self.later_stamps.setdefault(handle, set()).add(stamp_us)

    @property
    def seems_overwritten(self) -> bool:
        return any(len(stamps) == 1 for stamps in self.later_stamps.values())


def fires(when: When, before: Any, after: Any) -> bool:
    if when == "rising":
        return bool(after) and not before
    if when == "falling":
        return bool(before) and not after
    return bool(before != after)


class Firings:
    """Follows one trigger, on one connection."""

    def __init__(self, when: When, declare: Callable[[Gap], None]) -> None:
        self.confirmed: deque[Firing] = deque()  # oldest first; each has its own record
        self._when = when
        self._declare = declare
        self._handle: int | None = None  # None until the first Good value
        self._value: Any = None
        self._latest: Firing | None = None  # until another follows it, or it is stored
        self._blind: Gap | None = None  # lasts until the next Good value
        self._blind_since: Instant | None = None  # the start of that

    @property
    def value(self) -> Any:
        """The trigger's last Good value."""
        return self._value

    @property
    def to_read(self) -> Firing | None:
        latest = self._latest
        return latest if latest and not latest.record and len(self.confirmed) < MAX_WAITING else None

    def take(self, sample: Sample, sampling_us: int) -> None:
        """The samples come in order. Each may be up to `sampling_us` later than the change that it shows."""
        earliest = sample.sampled.earlier(sampling_us + LEAD_US)
        if not sample.is_good:
            if self._handle is not None and self._blind is None:
                self._end_latest(earliest, NOT_GOOD)
                self.lose_sight(Gap.since(earliest, NOT_GOOD))
            return
        if self._blind and self._handle is not None:
            self._declare(self._blind._replace(to_us=Instant.now().wall_us))
        self._blind = None
        self._blind_since = None
        if sample.handle != self._handle:  # the first value, or that of another node at the same path
            self._end_latest(earliest, OVERTAKEN)
        elif fires(self._when, self._value, sample.value):
            self._end_latest(earliest if self._read_may_show_firing() else sample.sampled.earlier(LEAD_US), OVERTAKEN)
            self._latest = Firing(sample.timestamp_us, earliest)
        self._handle = sample.handle
        self._value = sample.value

    def lose_sight(self, gap: Gap) -> None:
        """Values of the trigger are missing after those that were taken."""
        self._blind = gap
        self._blind_since = self._blind_since or Instant.at(gap.from_us)
        self._declare(gap)
        self._end_latest(None, gap.cause)

    def note_read(self, firing: Firing, record: Record, value_before: Any) -> None:
        """`value_before` is what `value` was when the Read was sent. The firing may be left to be read again."""
        if firing is not self._latest:
            return  # it lies in a gap already
        firing.note_stamps(record)
        if record.trigger is not None and fires(self._when, value_before, record.trigger):
            self._end_latest(None, OVERTAKEN)
        elif not firing.seems_overwritten:
            firing.record = record
        elif firing.reads >= MAX_READS:
            self._end_latest(None, OVERWRITTEN)

    def note_complete(self, until: Instant) -> None:
        """Every change of the trigger until then has been taken."""
        latest = self._latest
        if latest and self._was_read_by(until.earlier(LEAD_US)) and latest not in self.confirmed:
            self.confirmed.append(latest)

    def note_stored(self) -> None:
        """The oldest of `confirmed` is."""
        if self.confirmed.popleft() is self._latest:
            self._latest = None

    def _read_may_show_firing(self) -> bool:
        """If not, a firing that was sampled after the Read also happened after it."""
        record = self._latest and self._latest.record
        return not record or record.trigger is None or fires(self._when, self._value, record.trigger)

    def _was_read_by(self, moment: Instant | None) -> bool:
        record = self._latest and self._latest.record
        return bool(record and moment and record.answered < moment)

    def _end_latest(self, valid_until: Instant | None, cause: str) -> None:
        """From then on the PLC may hold another firing's values. None stands for a time that is not known."""
        latest = self._latest
        if latest and latest not in self.confirmed:
            if self._was_read_by(valid_until):
                self.confirmed.append(latest)
            else:
                self._declare(Gap.since(latest.earliest, cause))
        self._latest = None

    def state(self, *, without: Firing | None = None) -> TriggerState | None:
        """What `restore` needs. `without` is a firing whose record is stored together with this."""
        if self._handle is None:
            return None
        latest = None if self._latest is without else self._latest
        lost_since = self._earliest(each for each in self.confirmed if each is not without and each is not latest)
        return TriggerState(
            self._handle,
            self._value,
            (latest.timestamp_us, latest.earliest.wall_us) if latest else None,
            lost_since.wall_us if lost_since else None,
        )

    def unstored_since(self, *, without: Firing | None = None) -> Instant | None:
        return self._earliest(each for each in (*self.confirmed, self._latest) if each and each is not without)

    def _earliest(self, firings: Iterable[Firing]) -> Instant | None:
        """Of these, and of any that are passing unseen."""
        moments = (self._blind_since, *(firing.earliest for firing in firings))
        return min((moment for moment in moments if moment), default=None)

    def restore(self, state: TriggerState) -> None:
        """For a subscription that goes on after the last value that was taken. The latest firing is read again."""
        self._handle = state.handle
        self._value = state.value
        if state.latest:
            timestamp_us, earliest_us = state.latest
            self._latest = Firing(timestamp_us, Instant.at(earliest_us))
        if state.unstored_since_us is not None:
            self._declare(Gap.since(Instant.at(state.unstored_since_us), _NOT_STORED))
