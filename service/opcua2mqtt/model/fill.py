"""What the reader of a server's history is asked for, and what it hands back. Times are by the bridge's clock."""

from typing import NamedTuple

from opcua2mqtt.model.batch import Batch


class Fill(NamedTuple):
    """A gap whose values are wanted from `done_us` on."""

    from_us: int
    to_us: int
    done_us: int
    clock_offset_us: int | None  # by which it has been read so far: our clock less the server's
    offsets_us: tuple[int, ...] = ()  # the least and the greatest that this was during the gap, if known

    @property
    def span(self) -> tuple[int, int]:
        return self.from_us, self.to_us


class Part(NamedTuple):
    """Some of a gap's values, oldest first. Once they are stored, nothing before `done_us` is wanted any more."""

    batch: Batch
    done_us: int


class Findings(NamedTuple):
    """What one slice of the server's history has brought."""

    parts: list[Part]  # at least one, though it may have no values
    clock_offset_us: int
    unfilled: frozenset[str]  # the tags for which some of the gap cannot be had
    late_us: int = 0  # how far past its end the gap is to be read, for the sake of a clock that differs
