"""The topics that say whether the bridge and each source are running.

- They bypass the outbox, since only the newest state matters. A state that the broker could not take just then is
  repeated until it does.
- They are retained only if the will is. Otherwise `online` would outlast a crash.
- They never keep the readings from a broker. If it keeps hanging up on them, they are cut short, and then left out.
"""

import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice
from typing import Any

import orjson
import structlog

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.mqtt import reasons
from opcua2mqtt.mqtt.packets import Packet, packet
from opcua2mqtt.mqtt.window import Window
from opcua2mqtt.status import BrokerStatus, GroupStatus, SourceStatus

log = structlog.get_logger()

OFFLINE = b'{"state":"offline"}'
_ONLINE = b'{"state":"online"}'
_MAX_NAMES = 1000
_BRIEF_AFTER = 2  # failed greetings
_SILENT_AFTER = 4
_FAILURES_COUNT_FOR = 300.0  # seconds
_NOT_WORTH_REPEATING = (
    reasons.NOT_AUTHORIZED,
    reasons.TOPIC_NAME_INVALID,
    reasons.PACKET_TOO_LARGE,
    reasons.PAYLOAD_FORMAT_INVALID,
)


class _Watchers(dict["StatusTopics", Callable[[], None]]):
    """A source's `changed`, which tells the status topics of every broker."""

    def __call__(self) -> None:
        for tell in self.values():
            tell()


class StatusTopics:
    """The status topics on one broker. With no prefix there are none."""

    def __init__(
        self, prefix: str | None, broker: BrokerStatus, sources: Mapping[str, SourceStatus], wake: Callable[[], None]
    ) -> None:
        self.will_topic = prefix and f"{prefix}/status"
        self.owes_offline = False  # whether the broker may have `online` from us, and has not accepted `offline`
        self._prefix = prefix
        self._broker = broker
        self._sources = sources
        self._wake = wake
        self._retain = True
        self._changed: dict[str, SourceStatus] = {}
        self._sources_to_repeat: dict[str, SourceStatus] = {}
        self._online_to_repeat = False
        self._repeat_at = math.inf
        self._backoff = Backoff(1, 30)
        self._failures = 0
        self._failed_at = 0.0
        self._denial_logged = False

    def watch(self, source: SourceStatus) -> None:
        if not isinstance(source.changed, _Watchers):
            source.changed = _Watchers()
        source.changed[self] = partial(self._note, source)
        self._note(source)

    def _note(self, source: SourceStatus) -> None:
        self._changed[source.id] = source
        self._wake()

    def greeting_failed(self) -> None:
        self._failures += 1
        self._failed_at = time.monotonic()
        if self._failures == _SILENT_AFTER:
            self._log_denial("the broker hangs up on it")

    def greeting_passed(self) -> None:
        """Failures count only in a row, so that those of a bad link do not add up."""
        self._failures -= self._failures % _BRIEF_AFTER

    def send_online(self, window: Window, *, retain: bool) -> None:
        """The sources go first, so that what an earlier run left is not taken for current."""
        if time.monotonic() - self._failed_at > _FAILURES_COUNT_FOR:
            self._failures = 0
        self._retain = retain
        self._changed.update(self._sources)
        self._online_to_repeat = True
        self._repeat_at = 0
        self.send_changes(window)

    def send_offline(self, window: Window) -> None:
        self._online_to_repeat = False
        self._repeat_at = 0
        self.send_changes(window)
        self._send(window, self._packet(window, "status", OFFLINE), self._offline_answered)

    def send_changes(self, window: Window) -> int:
        """Sends the sources that have changed, and the repeats that are due. Returns for how many sources."""
        repeating = time.monotonic() >= self._repeat_at
        changed = self._changed
        self._changed = {}
        if repeating:
            changed = self._sources_to_repeat | changed
            self._sources_to_repeat = {}
            self._repeat_at = math.inf
        for source in changed.values():
            self._sources_to_repeat.pop(source.id, None)
            self._send_source(window, source)
        if repeating and self._online_to_repeat:
            self._online_to_repeat = False
            self.owes_offline |= self._send(window, self._packet(window, "status", _ONLINE), self._online_answered)
        return len(changed)

    def _send_source(self, window: Window, source: SourceStatus) -> None:
        for most in (_MAX_NAMES, 10, 0) if self._failures < _BRIEF_AFTER else (0,):
            message = self._packet(window, f"sources/{source.id}", orjson.dumps(_report(source, most)))
            if self._send(window, message, partial(self._source_answered, source)):
                return

    def _packet(self, window: Window, suffix: str, payload: bytes) -> Packet:
        return packet(window.terms, f"{self._prefix}/{suffix}", payload, {}, qos=1, retain=self._retain)

    def _send(self, window: Window, message: Packet, done: Callable[[int], None]) -> bool:
        if self._prefix is None or self._failures >= _SILENT_AFTER or message.size > window.terms.max_packet:
            return False
        window.add([message], done)
        return True

    def _source_answered(self, source: SourceStatus, refusal: int) -> None:
        if refusal == reasons.PACKET_TOO_LARGE and self._failures < _BRIEF_AFTER:
            self._failures = _BRIEF_AFTER
            self._failed_at = time.monotonic()
            self._changed.update(self._sources)
        elif self._plan_repeat(refusal):
            self._sources_to_repeat[source.id] = self._sources.get(source.id, source)

    def _online_answered(self, refusal: int) -> None:
        self._online_to_repeat = self._plan_repeat(refusal)

    def _offline_answered(self, refusal: int) -> None:
        if not refusal:
            self.owes_offline = False

    def _plan_repeat(self, refusal: int) -> bool:
        """Returns whether the message is to be repeated."""
        if not refusal:
            if self._repeat_at == math.inf:
                self._backoff.reset()
            return False
        self._log_denial(reasons.reason_name(refusal))
        if refusal in _NOT_WORTH_REPEATING:
            return False
        if self._repeat_at == math.inf:
            self._repeat_at = time.monotonic() + self._backoff()
        return True

    def _log_denial(self, reason: str) -> None:
        if not self._denial_logged:
            self._denial_logged = True
            log.warning("broker.status_denied", broker=self._broker.key, topic=f"{self._prefix}/#", reason=reason)


def _report(source: SourceStatus, most: int) -> dict[str, Any]:
    return {
        "state": source.state,
        "reason": source.reason if most else source.reason and source.reason[:100],
        "since_us": source.since_us,
        "refused": dict(islice(source.refused, most)),
        "refused_count": source.refused_count,
        "appeared": source.appeared[:most],
        "vanished": source.vanished[:most],
        "revised": source.revised[:most],
        "gaps": _gap_reports(source, most),
        "groups": [_group_report(source, group) for group in islice(source.groups.values(), most)],
        "group_count": len(source.groups),
        **(source.redundancy if most else {}),
    }


def _gap_reports(source: SourceStatus, most: int) -> list[dict[str, Any]]:
    return [
        {"group": gap.group, "from_us": gap.from_us, "to_us": gap.to_us, "cause": gap.cause, "state": gap.state}
        | ({"unfilled": gap.unfilled[:most], "unfilled_count": gap.unfilled_count} if gap.unfilled_count else {})
        for gap in (source.last_gaps[-most:] if most else ())
    ]


def _group_report(source: SourceStatus, group: GroupStatus) -> dict[str, Any]:
    return {
        "id": group.id,
        "mode": group.mode,
        "streaming": source.is_streaming(group),
        "reason": group.reason,
        "streams": [
            {"broker": stream.broker, "format": stream.format, "topic": stream.topic, "dropping": stream.dropping}
            for stream in group.streams
        ],
    }
