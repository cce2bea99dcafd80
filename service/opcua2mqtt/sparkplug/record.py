"""What the edge node keeps through a restart, among the outbox's records."""

from collections.abc import Mapping
from typing import Protocol

import orjson

_KEY = "sparkplug"


class Records(Protocol):
    """What this needs of the outbox."""

    @property
    def records(self) -> Mapping[str, bytes]: ...
    def stage(self, key: str, value: bytes) -> None: ...
    def commit(self, entries: tuple[()], records: Mapping[str, bytes]) -> bool: ...


class NodeRecord:
    """The last `bdSeq`, and each device's last gap."""

    def __init__(self, outbox: Records) -> None:
        stored = orjson.loads(outbox.records.get(_KEY, b"{}"))
        self.bd_seq: int = stored.get("bd_seq", 255)  # of the last CONNECT
        self.gaps: dict[str, str] = stored.get("gaps", {})
        self._outbox = outbox

    def move_bd_seq(self, step: int) -> None:
        """Stores it at once, so that no kill can make two sessions share a number."""
        self.bd_seq = (self.bd_seq + step) % 256
        self._stage()
        self._outbox.commit((), {})

    def note_gap(self, device_id: str, span: str) -> bool:
        """Returns whether it ends later than any before it."""
        known = self.gaps.get(device_id)
        if known and _end_of(span) <= _end_of(known):
            return False
        self.gaps[device_id] = span
        self._stage()
        return True

    def _stage(self) -> None:
        self._outbox.stage(_KEY, orjson.dumps({"bd_seq": self.bd_seq, "gaps": self.gaps}))


def _end_of(span: str) -> int:
    return int(span.rpartition("-")[2])
