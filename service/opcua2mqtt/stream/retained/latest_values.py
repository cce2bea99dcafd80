"""The last that is known of each of a group's tags, by name. No I/O.

A TagTable belongs to one session. This lasts through them all, because the broker's retained messages do.
"""

from collections.abc import Collection, Iterable, Mapping
from itertools import repeat
from typing import Any, NamedTuple

from opcua2mqtt.codes import StatusCodes, is_bad
from opcua2mqtt.formats.tag import times_ms
from opcua2mqtt.model import NO_INFO, Batch, BrowsePath, NodeId, NodeSpec, Tag, TagInfo, TagTable, now_us

_WAITING = StatusCodes.BadWaitingForInitialData


class Value(NamedTuple):
    """What a message says of a tag."""

    value: Any
    timestamp_ms: int
    status: int
    unsupported: str | None = None


class LatestValues:
    """Last values, what the server has said about their tags, and which of them are not known to be current."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}  # of the group's tags, in order
        self.unconfirmed: set[str] = set()  # names that have had no value since the PLC went away
        self._values: dict[str, tuple[Any, int, int, str | None]] = {}  # plain tuples, which are made much faster
        self._described: dict[str, tuple[Tag, TagInfo]] = {}
        self._refused: dict[str, object] = {}  # those of the last report, each with its value at that time
        self._specs: dict[str, NodeSpec] = {}
        self._away_ms = 0
        self._table: TagTable | None = None
        # Names whose value is from an earlier table. It keeps its description, as this table may be another server's.
        self._inherited: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._values or self.unconfirmed)

    def take(self, batch: Batch, tags: TagTable) -> list[str]:
        """Returns the name of each value."""
        names = list(map(tags.names.__getitem__, batch.handles))
        positions = range(len(batch))
        statuses: Iterable[int] = map(batch.statuses.get, positions, repeat(0)) if batch.statuses else repeat(0)
        unsupported = map(batch.unsupported.get, positions) if batch.unsupported else repeat(None)
        values = zip(batch.values, times_ms(batch, tags), statuses, unsupported, strict=False)
        self._values.update(zip(names, values, strict=True))
        if self.unconfirmed:
            self.unconfirmed.difference_update(names)
        return names

    def describe(self, tags: TagTable) -> set[str]:
        """Returns the names about which something else is now to be said."""
        if tags is not self._table:
            self._table = tags
            self._inherited = self._values.keys() & self._described.keys()
        return self._describe(tags, tags.handles())

    def describe_arrived(self, tags: TagTable, batches: Iterable[Batch]) -> set[str]:
        """As `describe`, for the tags whose inherited value these batches replace."""
        if not self._inherited:
            return set()
        handles = [handle for batch in batches for handle in batch.handles if tags.names[handle] in self._inherited]
        self._inherited.difference_update(tags.names[handle] for handle in handles)
        return self._describe(tags, handles)

    def _describe(self, tags: TagTable, handles: Iterable[int]) -> set[str]:
        changed = set()
        for handle in handles:
            tag = tags.tags[handle]
            if tag.name not in self.names or tag.name in self._inherited:
                continue
            before, info_before = self._described.get(tag.name, (None, None))
            info = tags.infos.get(handle, info_before or NO_INFO)
            if before is None or before.node_id != tag.node_id or info != info_before:
                changed.add(tag.name)
            self._described[tag.name] = tag, info
        return changed

    def follow_nodes(self, specs: Iterable[NodeSpec]) -> set[str]:
        """Before `configure`: a value goes with its node, and not with its name. Returns the names that change."""
        values = self._values.copy()
        described = self._described.copy()
        old_names = {self.spec(name).target: name for name in values}
        changed = set()
        for spec in specs:
            if spec.target == self.spec(spec.name).target:
                continue
            self._described.pop(spec.name, None)
            self._inherited.discard(spec.name)
            old_name = old_names.get(spec.target)
            if old_name in values:
                self._values[spec.name] = values[old_name]
                changed.add(spec.name)
            elif spec.name in values:
                changed.update(self.wait_for([spec.name]))
            if old_name in described:
                tag, info = described[old_name]
                self._described[spec.name] = Tag(spec.name, tag.node_id, spec), info
        return changed

    def configure(self, specs: Iterable[NodeSpec]) -> set[str]:
        """Takes the nodes that have a name. Returns the names whose unit changes, even while the server is away."""
        self._specs = {spec.name: spec for spec in specs}
        changed = set()
        for name, (tag, info) in self._described.items():
            unit = (spec.unit if (spec := self._specs.get(name)) else None) or info.server_unit
            if unit != info.unit:
                self._described[name] = tag, info._replace(unit=unit)
                changed.add(name)
        return changed

    def refuse(self, statuses: Mapping[str, int]) -> set[str]:
        """These tags give no values. Returns the names that were not Bad until now.

        A report may be a little older than a value. So one that repeats itself counts only if no value came between.
        """
        changed = set()
        for name, status in statuses.items():
            last = self._values.get(name)
            says_why = last is not None and is_bad(last[2]) and (last[2] != _WAITING or status == _WAITING)
            if self._refused.get(name, last) is last and not says_why:
                self._values[name] = None, now_us() // 1000, status, None
                self.unconfirmed.discard(name)
                changed.add(name)
        self._refused = {name: self._values.get(name) for name in statuses}
        return changed

    @property
    def unknown(self) -> set[str]:
        """The names of which there has been nothing to say so far."""
        return self.names.keys() - self._values.keys() - self.unconfirmed

    def recall(self, name: str, value: Value, node_id: NodeId | None, info: TagInfo) -> None:
        """From the run before this one. What this one has learned goes first."""
        if name not in self._values:
            spec = self.spec(name)
            self._values[name] = value
            self.unconfirmed.add(name)
            self._described.setdefault(
                name, (Tag(name, node_id, spec), info._replace(unit=spec.unit or info.server_unit))
            )

    def wait_for(self, names: Collection[str]) -> Collection[str]:
        """These tags have no value until the server gives one. Returns them."""
        for name in names:
            self._values[name] = None, now_us() // 1000, _WAITING, None
        return names

    def unconfirm_all(self) -> None:
        """The PLC is away."""
        if not self.unconfirmed.issuperset(self.names):
            self._away_ms = now_us() // 1000
            self.unconfirmed.update(self.names)

    def confirm_all(self) -> set[str]:
        """The last values hold again, and a tag without one waits for its first. Returns the names that change."""
        names = self.unconfirmed
        self.unconfirmed = set()
        self.wait_for(names - self._values.keys())
        return names

    def keep_only(self, names: Iterable[str]) -> None:
        """These are the group's tags from now on."""
        self.names = dict.fromkeys(names)
        for known in (self._values, self._described):
            for name in known.keys() - self.names.keys():
                del known[name]
        self.unconfirmed.intersection_update(self.names)
        self._inherited.intersection_update(self.names)

    @property
    def is_complete(self) -> bool:
        """Whether there is something to say of every tag."""
        values = self._values
        return len(values) == len(self.names) or all(name in values or name in self.unconfirmed for name in self.names)

    def spec(self, name: str) -> NodeSpec:
        """That of a browsed name says nothing."""
        return self._specs.get(name) or NodeSpec(name, BrowsePath(()))

    def description(self, name: str) -> tuple[Tag, TagInfo]:
        """Before the server has been reached, that is what the configuration says."""
        if name in self._described:
            return self._described[name]
        spec = self.spec(name)
        return Tag(name, None, spec), TagInfo(unit=spec.unit or "")

    def value(self, name: str, *, with_quality: bool) -> Value | None:
        """A message without its quality cannot say that the PLC is away, and stays as it was."""
        last = self._values.get(name)
        if not (with_quality and name in self.unconfirmed):
            return last and Value(*last)
        if last is None:
            return Value(None, self._away_ms, StatusCodes.BadNoCommunication)
        value = Value(*last)
        if is_bad(value.status):  # there is no usable value to speak of
            return value
        return value._replace(status=StatusCodes.UncertainNoCommunicationLastUsableValue)
