"""A group's last values, kept for the next run.

- The record goes no later than the first newer message is stored, so that a crash never brings an old value back.
- It takes only spare room. Without it, a start knows the group's names but not their values.
"""

from collections.abc import Iterator
from typing import NamedTuple

from opcua2mqtt.config.node_ids import parse_node_id
from opcua2mqtt.model import BrowsePath, TagInfo
from opcua2mqtt.stream.destination import Destination
from opcua2mqtt.stream.retained.latest_values import LatestValues, Value
from opcua2mqtt.stream.retained.packing import pack, unpack

SAVED_PREFIX = "last/"
_BROWSED = repr(BrowsePath(()))  # the target of every name that browsing has found


class _Kept(NamedTuple):
    """One tag in the record: its value, and what a message says beside that."""

    name: str
    target: str  # as configured; the value goes with its node, whatever that is named by then
    value: Value
    node_id: str | None
    type_name: str
    server_unit: str
    range: tuple[float, float] | None
    description: str
    text: str | None


class SavedValues:
    """Keeps one group's `LatestValues` for the next run."""

    def __init__(self, group_key: str, destination: Destination) -> None:
        self._key = SAVED_PREFIX + group_key
        self._destination = destination
        self._unrecalled = destination.records.get(self._key)

    def keep(self, latest: LatestValues, endpoint: str) -> None:
        """The record goes with the next transaction."""
        destination = self._destination
        self.outdated()
        record = pack([endpoint, list(_to_keep(latest))])
        of_others = sum(len(each) for key, each in destination.records.items() if key.startswith(SAVED_PREFIX))
        if destination.can_spare(len(record) + of_others):
            destination.stage(self._key, record)

    def outdated(self) -> None:
        """Before a message with something newer is stored."""
        if self._destination.records.get(self._key):
            self._destination.stage(self._key, b"")

    def forget(self) -> None:
        """The group's values are no longer followed."""
        self._unrecalled = None
        self.outdated()

    def recall(self, latest: LatestValues, endpoint: str) -> bool:
        """Once, for the tags of which this run has had no value. Returns whether the last run has left any."""
        if not self._unrecalled:
            return False
        kept_endpoint, rows = unpack(self._unrecalled)
        self._unrecalled = None
        by_name = {kept.name: kept for kept in map(_Kept._make, rows)}
        by_target = {kept.target: kept for kept in by_name.values() if kept.target != _BROWSED}
        for name in latest.names if kept_endpoint == endpoint else ():
            target = _target(latest, name)
            kept = by_name.get(name)
            if kept is None or kept.target != target:
                kept = by_target.get(target)
            if kept:
                value = Value(*kept.value)
                node_id = parse_node_id(kept.node_id) if kept.node_id else None
                latest.recall(name, value, node_id, _info(kept, value))
        return True


def _target(latest: LatestValues, name: str) -> str:
    return repr(latest.spec(name).target)


def _to_keep(latest: LatestValues) -> Iterator[tuple[object, ...]]:
    for name in latest.names:
        if value := latest.value(name, with_quality=False):
            tag, info = latest.description(name)
            kept = _Kept(
                name,
                _target(latest, name),
                value,
                str(tag.node_id) if tag.node_id else None,
                info.type_name,
                info.server_unit,
                info.range,
                info.description,
                info.text_of(value.value),
            )
            yield tuple(kept)


def _info(kept: _Kept, value: Value) -> TagInfo:
    return TagInfo(
        type_name=kept.type_name,
        server_unit=kept.server_unit,
        range=kept.range and (kept.range[0], kept.range[1]),
        description=kept.description,
        texts={int(value.value): kept.text} if kept.text else {},
    )
