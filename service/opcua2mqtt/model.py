"""The plain data that the layers hand to each other."""

import base64
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple
from uuid import UUID

MAX_NODES = 200_000
MAX_RESPONSE_BYTES = 64 * 1024 * 1024
MAX_DEPTH = 64

# OPC UA counts time in ticks of 100 ns from 1601. Part 6, 5.2.2.5 makes both ends of the range mean "no time".
EPOCH_TICKS = 116_444_736_000_000_000
MAX_TICKS = 2_650_467_743_990_000_000  # 9999-12-31T23:59:59Z

NOT_GOOD = 0xC000_0000  # the severity bits of a status code


def now_us() -> int:
    return time.time_ns() // 1000


def ticks_to_us(ticks: int) -> int | None:
    """Microseconds since 1970, or None where the ticks stand for no timestamp."""
    return (ticks - EPOCH_TICKS) // 10 if 0 < ticks < MAX_TICKS else None


class NodeId(NamedTuple):
    """A node's address. The namespace is an index, or a URI that each session has to look up."""

    namespace: int | str
    identifier: int | str | UUID | bytes  # a string keeps bytes that are not UTF-8 as surrogate escapes

    @property
    def identifier_text(self) -> str:
        if isinstance(self.identifier, bytes):
            return base64.b64encode(self.identifier).decode()
        return _RAW_BYTE.sub("\ufffd", str(self.identifier))

    def __str__(self) -> str:
        text = f"{_IDENTIFIER_LETTERS[type(self.identifier)]}={self.identifier_text}"
        if isinstance(self.identifier, str) and _RAW_BYTE.search(self.identifier):  # this form reads back unchanged
            text = "s%=" + _RAW_BYTE.sub(lambda raw: f"%{ord(raw[0]) & 0xFF:02X}", self.identifier.replace("%", "%25"))
        if isinstance(self.namespace, str):
            return f"nsu={self.namespace.replace('%', '%25').replace(';', '%3B')};{text}"
        return f"ns={self.namespace};{text}" if self.namespace else text


_IDENTIFIER_LETTERS = {int: "i", str: "s", UUID: "g", bytes: "b"}
_RAW_BYTE = re.compile("[\udc80-\udcff]")


class Deadband(NamedTuple):
    amount: float
    percent: bool = False  # of the node's EURange


def format_path(parts: Iterable[str]) -> str:
    return "".join("/" + part.replace("\\", "\\\\").replace("/", "\\/") for part in parts)


class BrowsePath(NamedTuple):
    """One node, by browse names from the root: ("Objects", "Press", "Temp")."""

    parts: tuple[str, ...]


class Subtree(NamedTuple):
    """Every variable below a path whose name passes the globs."""

    parts: tuple[str, ...]
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class NodeSpec(NamedTuple):
    """One entry of a source's `nodes`. A setting that is None is taken from the `subscribe` block."""

    name: str  # for a subtree, its path, which serves only to report on it
    target: NodeId | BrowsePath | Subtree
    sampling_interval: float | None = None
    queue_size: int | None = None
    deadband: Deadband | None = None


class Tag(NamedTuple):
    """A variable as one session knows it."""

    name: str
    node_id: NodeId | None  # always with a namespace index; None if it was not found
    spec: NodeSpec
    status: int = 0  # why it was not found

    @property
    def address(self) -> str:
        target = self.node_id or self.spec.target
        return str(target) if isinstance(target, NodeId) else format_path(target.parts)


@dataclass(slots=True)
class Batch:
    """The values of one response, in columns, so that most work on them is done by one C call for all."""

    handles: Sequence[int]  # each value's place in the source's TagTable
    values: list[Any]  # ready for JSON
    source_ticks: list[int]  # 0 where the server gave none
    server_ticks: list[int]
    statuses: dict[int, int] = field(default_factory=dict)  # by position; only those that are not 0
    unsupported: dict[int, str] = field(default_factory=dict)  # by position: the type that JSON cannot hold
    received_us: int = 0
    subscription_id: int | None = None  # None for a poll
    keyframe: bool = False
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
        """The results of several Reads as those of one. The caller gives the handles."""
        if len(batches) == 1:
            return batches[0]
        whole = Batch((), [], [], [], received_us=max((batch.received_us for batch in batches), default=0))
        for batch in batches:
            whole.statuses.update((len(whole) + i, status) for i, status in batch.statuses.items())
            whole.unsupported.update((len(whole) + i, name) for i, name in batch.unsupported.items())
            whole.values += batch.values
            whole.source_ticks += batch.source_ticks
            whole.server_ticks += batch.server_ticks
        whole.handles = range(len(whole))
        return whole

    def take(self, positions: Sequence[int]) -> "Batch":
        """A batch of the values at these positions."""

        def sparse(column: dict[int, Any]) -> dict[int, Any]:
            return {new: column[old] for new, old in enumerate(positions) if old in column} if column else {}

        handles, values, source, server = self.handles, self.values, self.source_ticks, self.server_ticks
        return Batch(
            [handles[i] for i in positions],
            [values[i] for i in positions],
            [source[i] for i in positions],
            [server[i] for i in positions],
            sparse(self.statuses),
            sparse(self.unsupported),
            self.received_us,
            self.subscription_id,
            self.keyframe,
        )


Kind = Literal["changes", "poll", "keyframe"]  # each has its own rule for a full outbox


class Message(NamedTuple):
    """What is to be published, in a form that suits every MQTT version."""

    topic: str
    payload: bytes
    attributes: dict[str, str]
    values: int
    record_name: str | None = None  # in the record format, the tag that it is about


class Stored(NamedTuple):
    """A message in the outbox."""

    id: int
    source: str
    qos: int
    retain: bool
    embed: bool  # whether its attributes go in the payload
    droppable: bool
    values: int
    since_us: int  # the start of the time that it speaks for, with any gap that it declares
    received_us: int
    record_name: str | None
    topic: str
    attributes: bytes  # a JSON object
    payload: bytes
