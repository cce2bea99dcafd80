"""Finds holes and repeats in one stream's `opcua.seq` and `opcua.part`."""

from bisect import bisect_right
from typing import NamedTuple

# Past this the oldest are forgotten: they stay counted as missing, and would pass for repeats if they came after all.
MAX_REMEMBERED = 1000


class Finding(NamedTuple):
    """Something to tell the user, such as a hole."""

    kind: str
    text: str


class Numbering:
    """Counts from the first message that it sees."""

    def __init__(self) -> None:
        self.missing = 0  # messages, whole or in part, that were skipped and have not come since
        self._first = 0
        self._highest: int | None = None
        self._holes: list[range] = []  # in order
        self._parts_seen: dict[int, set[int]] = {}  # of split messages that are not complete yet
        self._incomplete: set[int] = set()  # those of them that are counted as missing

    def see(self, seq: int, part: int = 1, parts: int = 1) -> list[Finding]:
        if self._highest is None:
            self._first = self._highest = seq
            # Earlier parts went out before we listened.
            self._open(seq, set(range(1, part + 1)), parts)
            return []
        if seq > self._highest:
            findings = self._pass(self._highest, seq)
            self._highest = seq
            self._open(seq, {part}, parts)
            return findings
        label = f"message {seq}" if parts == 1 else f"part {part}/{parts} of message {seq}"
        late = [Finding("late", f"{label} came after all")]
        if self._fill_hole(seq):
            self._open(seq, {part}, parts)
            if seq in self._parts_seen:
                self._incomplete.add(seq)
            else:
                self.missing -= 1
            return late
        if seq in self._parts_seen and part not in self._parts_seen[seq]:
            was_missed = seq in self._incomplete
            self._add_part(seq, part, parts)
            return late if was_missed else []
        if seq < self._first:
            return [Finding("late", f"{label} is older than the first one seen")]
        return [Finding("repeat", f"{label} came again")]

    def _pass(self, highest: int, seq: int) -> list[Finding]:
        findings = []
        if highest in self._parts_seen:
            self._incomplete.add(highest)
            self.missing += 1
            findings.append(Finding("hole", f"message {highest} lacks some of its parts"))
        if skipped := seq - highest - 1:
            self._holes.append(range(highest + 1, seq))
            del self._holes[:-MAX_REMEMBERED]
            self.missing += skipped
            text = f"message {seq - 1} is" if skipped == 1 else f"messages {highest + 1} to {seq - 1} are"
            findings.append(Finding("hole", f"{text} missing"))
        return findings

    def _fill_hole(self, seq: int) -> bool:
        index = bisect_right(self._holes, seq, key=lambda hole: hole.start) - 1
        if index < 0 or seq not in (hole := self._holes[index]):
            return False
        self._holes[index : index + 1] = filter(None, (range(hole.start, seq), range(seq + 1, hole.stop)))
        del self._holes[:-MAX_REMEMBERED]
        return True

    def _open(self, seq: int, seen: set[int], parts: int) -> None:
        if len(seen) < parts:
            self._parts_seen[seq] = seen
        if len(self._parts_seen) > MAX_REMEMBERED:
            oldest = next(iter(self._parts_seen))
            del self._parts_seen[oldest]
            self._incomplete.discard(oldest)

    def _add_part(self, seq: int, part: int, parts: int) -> None:
        self._parts_seen[seq].add(part)
        if len(self._parts_seen[seq]) >= parts:
            del self._parts_seen[seq]
            if seq in self._incomplete:
                self._incomplete.remove(seq)
                self.missing -= 1
