"""What a birth says, and what it thereby allows in data. No I/O."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from opcua2mqtt.sparkplug.datatypes import BOOLEAN, INT64, STRING, DataType
from opcua2mqtt.sparkplug.device import Device
from opcua2mqtt.sparkplug.metrics import (
    NULL,
    STALE,
    alias_field,
    framed,
    head_by_alias,
    head_of,
    now_field,
    null_body,
    timestamp_of,
)
from opcua2mqtt.sparkplug.names import BD_SEQ, DROPPED, GAP, REBIRTH

GAP_HEAD = head_of(GAP, DataType.String)
DROPPED_HEAD = head_of(DROPPED, DataType.Int64)

_BD_SEQ_HEAD = head_of(BD_SEQ, DataType.Int64)
_BD_SEQ_ALIAS = 1


def node_death(bd_seq: int) -> bytes:
    return b"".join(framed([_BD_SEQ_HEAD + now_field() + INT64.write(bd_seq)]))


def node_birth(bd_seq: int, *, aliases: bool) -> bytes:
    """The metric for rebirth never has an alias, since a host must be able to ask without knowing the birth."""
    now = now_field()
    alias = alias_field(_BD_SEQ_ALIAS) if aliases else b""
    rebirth = head_of(REBIRTH, DataType.Boolean) + now + BOOLEAN.write(False)
    return b"".join(framed([_BD_SEQ_HEAD + alias + now + INT64.write(bd_seq), rebirth]))


@dataclass(slots=True)
class Birth:
    """A device as the hosts know it."""

    version: int  # of the device
    order: int  # what was encoded before this is in the birth, or older than it
    alive: bool  # if not, it was born only to take its backlog
    heads: dict[bytes, bytes]  # for each stored head that it allows, the head to send
    former: dict[str, bytes]  # by name: the heads that it has only for the backlog's sake
    displaces: bool  # whether one of those has the name of a current metric
    dropped: int
    confirmed: bool = False  # whether the broker has it


class Births:
    """Makes the births of one connection's devices. A name keeps its alias for as long as it is in each birth."""

    def __init__(self, *, aliases: bool) -> None:
        self._uses_aliases = aliases
        self._aliases: dict[str, dict[str, int]] = {}  # by device and name
        self._numbers = itertools.count(_BD_SEQ_ALIAS + 1)

    def make(
        self, device_id: str, device: Device, former: Mapping[str, bytes], gap: str | None, most_bytes: int
    ) -> tuple[Birth, bytes]:
        """With its metrics. One that is above `most_bytes` by itself is left without its value."""
        now = now_field()
        metrics = {name: (head, body) for name, head, body in device.current()}
        former = {name: head for name, head in former.items() if name not in metrics or metrics[name][0] != head}
        displaces = not metrics.keys().isdisjoint(former)
        metrics |= {name: (head, now + STALE + NULL) for name, head in former.items()}
        metrics[GAP] = GAP_HEAD, now + (STRING.write(gap) if gap else NULL)
        metrics[DROPPED] = DROPPED_HEAD, now + (INT64.write(device.dropped) if device.feeds else NULL)
        aliases = self._aliases_for(device_id, metrics)
        heads = {}
        encoded = []
        for name, (head, body) in sorted(metrics.items(), key=lambda item: timestamp_of(item[1][1])):
            heads[head] = head_by_alias(head, aliases[name]) if aliases else head
            start = head + alias_field(aliases[name]) if aliases else head
            encoded.append(start + (body if len(start) + len(body) <= most_bytes else null_body(body)))
        alive = device.state == "alive"
        birth = Birth(device.version, device.next_order(), alive, heads, former, displaces, device.dropped)
        return birth, b"".join(framed(encoded))

    def _aliases_for(self, device_id: str, names: Iterable[str]) -> dict[str, int]:
        if not self._uses_aliases:
            return {}
        known = self._aliases.get(device_id, {})
        self._aliases[device_id] = {name: known.get(name) or next(self._numbers) for name in names}
        return self._aliases[device_id]
