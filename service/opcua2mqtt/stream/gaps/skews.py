"""How each tag's source timestamps stand to its server's, as live values show it. No I/O.

History is selected by source time, and a device behind the server may stamp by a clock of its own. Only a change shows
by how much that is behind: a first or a repeated value may simply be old.
"""

from typing import NamedTuple

from opcua2mqtt.model import MAX_TICKS, Batch, TagTable

_ALIKE_US = 100_000
_JUMP_US = 1_000_000  # more than the way from a device to its server varies


class _Former(NamedTuple):
    """A tag's skew before its last jump."""

    skew_us: int
    until_us: int


class Skews:
    """One group's. A skew is the source timestamp less the server's."""

    def __init__(self) -> None:
        self._tags: TagTable | None = None
        self._stamps: dict[int, int] = {}  # by handle: the last source timestamp
        self._present_us: dict[str, int] = {}  # by name, where the two are not alike
        self._former: dict[str, _Former] = {}

    def note(self, tags: TagTable, batch: Batch) -> None:
        """Before the table remembers the batch."""
        if tags is not self._tags:
            self._tags = tags
            self._stamps = {}
            names = tags.current_names()
            self._present_us = {name: skew for name, skew in self._present_us.items() if name in names}
            self._former = {name: former for name, former in self._former.items() if name in names}
        if self._present_us or batch.source_ticks != batch.server_ticks:
            for handle, source, server in zip(batch.handles, batch.source_ticks, batch.server_ticks, strict=True):
                if not (0 < source < MAX_TICKS and 0 < server < MAX_TICKS):
                    continue
                skew_us = (source - server) // 10
                is_change = self._stamps.get(handle, source) != source and tags.has_value(handle)
                if is_change or skew_us > _ALIKE_US:
                    self._note(tags.names[handle], skew_us, batch.received_us)
        self._stamps.update(zip(batch.handles, batch.source_ticks, strict=True))

    def _note(self, name: str, skew_us: int, now_us: int) -> None:
        before_us = self._present_us.pop(name, 0)
        if abs(skew_us) > _ALIKE_US:
            self._present_us[name] = skew_us
        if before_us and abs(skew_us - before_us) > _JUMP_US:
            self._former[name] = _Former(before_us, now_us)

    def since(self, from_us: int) -> list[tuple[str, int]]:
        """Each skew that a tag is known to have had from then on, with the tag's name."""
        former = [(name, each.skew_us) for name, each in self._former.items() if each.until_us >= from_us]
        return [*self._present_us.items(), *former]
