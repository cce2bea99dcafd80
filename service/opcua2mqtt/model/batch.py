"""Values on their way from a response to a format."""

from array import array
from collections.abc import Callable, MutableSequence, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

NOT_GOOD = 0xC000_0000  # the severity bits of a status code
TOO_LARGE = "TooLarge"  # marks a value that was left out for its size

# live: changes from a subscription. poll: every tag, on a schedule. keyframe: current values, repeated.
# history: what a gap has missed, from the server's history. These are never current values.
Origin = Literal["live", "poll", "keyframe", "history"]

# A value with its kind: the id of its built-in type, plus ARRAY for an array or a matrix. The value is as for JSON,
# except that floating-point numbers are exact, NaN included, and that a structure's fields are Natives in turn.
Native = tuple[int, Any]
ARRAY = 0x80
NO_NATIVE: Native = (0, None)


@dataclass(slots=True)
class Batch:
    """The values of one response, in columns, so that most work on them is done by one C call for all.

    Columns of integers may be arrays, which are never equal to a list. A cycle's batches are held until it ends, and
    with an object for each integer they would no longer fit the processor's cache.
    """

    handles: Sequence[int]  # each value's place in the group's TagTable
    values: list[Any]  # ready for JSON
    source_ticks: MutableSequence[int]  # 0 where the server gave none
    server_ticks: MutableSequence[int]
    statuses: dict[int, int] = field(default_factory=dict)  # by position; only those that are not 0
    unsupported: dict[int, str] = field(default_factory=dict)  # by position: the type that JSON cannot hold
    received_us: int = 0
    subscription_id: int | None = None
    origin: Origin = "live"
    polled_us: int | None = None  # when a poll was asked for
    triggered_us: int | None = None  # for a triggered record: the trigger's timestamp
    backfill: tuple[int, int] | None = None  # for history: the span of the gap that it fills
    cycle_goes_on: bool = False  # whether the server has more values of the same publishing cycle
    sizes: dict[int, int] = field(default_factory=dict)  # by position: the bytes on the wire of each large value
    natives: list[Native] | None = None  # only where a stream of the source keeps types
    decode_again: Callable[[], "Batch"] | None = None  # where keeping the response is cheaper than keeping the values

    def __len__(self) -> int:
        return len(self.values)

    @staticmethod
    def failed(statuses: Sequence[int]) -> "Batch":
        """Stands in for values that the server did not give."""
        count = len(statuses)
        return Batch([0] * count, [None] * count, [0] * count, [0] * count, dict(enumerate(statuses)))

    @staticmethod
    def joined(batches: Sequence["Batch"]) -> "Batch":
        """The values of several responses as those of one. What holds for a whole batch comes from the last."""
        if len(batches) <= 1:
            return batches[0] if batches else Batch.failed([])
        handles = array("I")
        whole = replace(batches[-1].take(()), handles=handles, source_ticks=array("q"), server_ticks=array("q"))
        for batch in batches:
            offset = len(whole)
            if batch.statuses or batch.unsupported or batch.sizes:
                whole.statuses.update((offset + i, status) for i, status in batch.statuses.items())
                whole.unsupported.update((offset + i, name) for i, name in batch.unsupported.items())
                whole.sizes.update((offset + i, size) for i, size in batch.sizes.items())
            handles.extend(batch.handles)
            whole.values += batch.values
            whole.source_ticks.extend(batch.source_ticks)
            whole.server_ticks.extend(batch.server_ticks)
        if any(batch.natives for batch in batches):
            whole.natives = [each for batch in batches for each in batch.natives or [NO_NATIVE] * len(batch)]
        return whole

    def take(self, positions: Sequence[int]) -> "Batch":
        """A batch of the values at these positions."""

        def dense(column: Sequence[Any]) -> list[Any]:
            return [column[i] for i in positions]

        def sparse(column: dict[int, Any]) -> dict[int, Any]:
            return {new: column[old] for new, old in enumerate(positions) if old in column} if column else {}

        return replace(
            self,
            handles=dense(self.handles),
            values=dense(self.values),
            source_ticks=dense(self.source_ticks),
            server_ticks=dense(self.server_ticks),
            statuses=sparse(self.statuses),
            unsupported=sparse(self.unsupported),
            natives=dense(self.natives) if self.natives else None,
            sizes=sparse(self.sizes),
            decode_again=None,
        )
