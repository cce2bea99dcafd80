"""From a stored message to DDATA."""

import math
import time
from collections.abc import Sequence

import structlog

from opcua2mqtt.model import Stored
from opcua2mqtt.sparkplug.births import DROPPED_HEAD, GAP_HEAD, Birth
from opcua2mqtt.sparkplug.datatypes import INT64, STRING
from opcua2mqtt.sparkplug.metrics import (
    HISTORICAL,
    framed,
    heads_and_bodies,
    name_of,
    now_field,
    null_body,
    runs,
    timestamp_field,
)
from opcua2mqtt.sparkplug.record import NodeRecord

log = structlog.get_logger()

METRIC_OVERHEAD = 20  # the most bytes that a metric has beside its stored head and body
_MAX_NAMES_LOGGED = 1000
_SMALLER_FOR = 3600.0  # seconds


class Data:
    """Makes the metrics of DDATA messages. It is kept across reconnections, with what it has learnt and logged."""

    def __init__(self, record: NodeRecord, *, aliases: bool) -> None:
        self._record = record
        self._aliases = aliases
        self._smaller = 0  # the size to split at, for a broker that does not say what its limit is
        self._smaller_until = -math.inf
        self._named: set[tuple[str, str]] = set()  # the values that are in the log as too large

    def split_smaller(self, most_bytes: int) -> None:
        """The broker may have hung up over a message's size. That is only a guess, so no value is left out for it."""
        self._smaller = most_bytes
        self._smaller_until = time.monotonic() + _SMALLER_FOR

    def _split_at(self, most_bytes: int) -> int:
        return min(self._smaller, most_bytes) if time.monotonic() < self._smaller_until else most_bytes

    def live(self, message: Stored, birth: Birth, most_bytes: int) -> tuple[list[bytes], int]:
        """The metrics of each message to send, and how many values were too large for any."""
        if self._aliases or len(message.payload) > self._split_at(most_bytes):
            return self.pieces(message, heads_and_bodies(message.payload), birth, most_bytes, historical=False)
        return [*self._gap(message, birth), message.payload], 0

    def pieces(
        self,
        message: Stored,
        metrics: Sequence[tuple[bytes, bytes]],
        birth: Birth,
        most_bytes: int,
        *,
        historical: bool,
    ) -> tuple[list[bytes], int]:
        """The same for these of its metrics, all of which the birth allows."""
        heads = birth.heads
        mark = HISTORICAL if historical else b""
        encoded = framed([heads[head] + mark + body for head, body in metrics])
        split_at = self._split_at(most_bytes)
        if sum(map(len, encoded)) <= split_at:
            return [*self._gap(message, birth), *([b"".join(encoded)] if encoded else [])], 0
        too_large = [index for index, each in enumerate(encoded) if len(each) > most_bytes]
        for index in too_large:
            head, body = metrics[index]
            encoded[index] = framed([heads[head] + mark + null_body(body)])[0]
            self._log_too_large(message.source, name_of(head))
        return [*self._gap(message, birth), *map(b"".join, runs(encoded, split_at))], len(too_large)

    def dropped(self, birth: Birth) -> list[bytes]:
        return framed([birth.heads[DROPPED_HEAD] + now_field() + INT64.write(birth.dropped)])

    def _gap(self, message: Stored, birth: Birth) -> list[bytes]:
        """It goes by itself, since its timestamp is by our clock. The newest is current, even from the backlog."""
        span = message.own_attributes.get("opcua.gap")
        if span is None:
            return []
        is_newest = self._record.note_gap(message.source, span)
        start = now_field() if is_newest else HISTORICAL + timestamp_field(message.received_us // 1000)
        return framed([birth.heads[GAP_HEAD] + start + STRING.write(span)])

    def _log_too_large(self, source: str, name: str) -> None:
        if (source, name) not in self._named and len(self._named) < _MAX_NAMES_LOGGED:
            self._named.add((source, name))
            log.error(
                "value.too_large", broker="sparkplug", source=source, name=name, effect="the broker's limit drops it"
            )
