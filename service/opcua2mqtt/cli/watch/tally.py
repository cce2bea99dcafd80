"""What has arrived from each stream, and what is amiss in it."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from opcua2mqtt.cli.watch.delivery import Delivery
from opcua2mqtt.cli.watch.numbering import Finding, Numbering

_MAX_STREAMS = 16  # values of `opcua.stream`. Several at a time mean that several bridges use one source id.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass
class Tally:
    """One configured stream's counts."""

    messages: int = 0
    values: int = 0
    bad: int = 0
    gaps: int = 0
    dropped: int = 0
    missing: int = 0
    repeats: int = 0
    _streams: dict[str, Numbering] = field(default_factory=dict)

    def add(self, delivery: Delivery) -> list[Finding]:
        findings = self._number(delivery)
        self.messages += 1
        if any(finding.kind == "repeat" for finding in findings):
            self.repeats += 1
            return findings
        return findings + self.add_content(delivery)

    def add_content(self, delivery: Delivery) -> list[Finding]:
        """Counts what a message holds, whatever its number."""
        findings = []
        self.values += len(delivery.readings)
        self.bad += sum(1 for reading in delivery.readings if reading.fault)
        if gap := delivery.attributes.get("opcua.gap"):
            self.gaps += 1
            findings.append(Finding("gap", f"changes may have been missed {_period(gap)}"))
        if delivery.dropped > self.dropped:
            self.dropped = delivery.dropped
            findings.append(Finding("dropped", f"the bridge has dropped {self.dropped} message(s) so far"))
        if names := delivery.attributes.get("opcua.overflow"):
            findings.append(Finding("overflow", f"the server's queue overflowed for {names}"))
        return findings

    def forget_numbering(self) -> None:
        """What passes while we are away from the broker is no hole in the bridge's numbering."""
        self._streams.clear()

    def _number(self, delivery: Delivery) -> list[Finding]:
        findings: list[Finding] = []
        if delivery.seq is None:
            return findings
        numbering = self._streams.pop(delivery.stream, None)
        if numbering is None:
            numbering = Numbering()
            if self._streams:
                self.dropped = 0
                findings.append(Finding("stream", f"the numbering starts anew, as stream {delivery.stream}"))
        self._streams[delivery.stream] = numbering  # last, as the most recent
        if len(self._streams) > _MAX_STREAMS:
            del self._streams[next(iter(self._streams))]
        before = numbering.missing
        findings += numbering.see(delivery.seq, delivery.part, delivery.parts)
        self.missing += numbering.missing - before
        return findings


def _period(gap: str) -> str:
    if not (match := re.fullmatch("([0-9]{1,17})-([0-9]{1,17})", gap)):
        return f"in {gap}"
    start, end = (_EPOCH + timedelta(microseconds=int(us)) for us in match.groups())
    return f"for {(end - start).total_seconds():.1f} s from {start.astimezone():%Y-%m-%d %H:%M:%S}"
