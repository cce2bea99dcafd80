"""The retained topics that say whether the bridge and each source are running."""

import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import aiomqtt
import orjson
import structlog

from opcua2mqtt.mqtt.connection import PACKET_TOO_LARGE, refusal_name
from opcua2mqtt.mqtt.packets import Terms, packet
from opcua2mqtt.mqtt.window import Window
from opcua2mqtt.status import SourceStatus, Status

log = structlog.get_logger()

_MAX_NAMES = 1000
# Some brokers hang up on a status that is too large or not allowed, and that must not keep the readings from them.
_BRIEF_AFTER, _SILENT_AFTER = 2, 4  # failed greetings
_FORGIVEN_AFTER = 300.0  # seconds
_OFFLINE = b'{"state":"offline"}'


class StatusTopics:
    """They bypass the outbox, since only the newest state matters."""

    def __init__(self, status: Status, wake: Callable[[], None]) -> None:
        self._status, self._wake = status, wake
        self._prefix = f"opcua2mqtt/{status.broker.client_id}"
        self._changed: dict[str, SourceStatus] = {}
        self._denial_logged = False
        self._failures, self._failed_at = 0, 0.0

    def will(self, terms: Terms) -> aiomqtt.Will:
        return aiomqtt.Will(f"{self._prefix}/status", _OFFLINE, qos=min(terms.max_qos, 1), retain=terms.retain)

    def greeting_failed(self) -> None:
        self._failures, self._failed_at = self._failures + 1, time.monotonic()
        if self._failures == _SILENT_AFTER:
            self._log_denial("the broker hangs up on it")

    def greeting_passed(self) -> None:
        """Failures count only in a row, so that those of a bad link do not add up."""
        self._failures -= self._failures % _BRIEF_AFTER

    def watch(self, source: SourceStatus) -> None:
        source.changed = partial(self._note, source)
        self._note(source)

    def _note(self, source: SourceStatus) -> None:
        self._changed[source.id] = source
        self._wake()

    def send_online(self, window: Window, terms: Terms) -> None:
        """The sources go first, so that what an earlier run left is not taken for current."""
        if time.monotonic() - self._failed_at > _FORGIVEN_AFTER:
            self._failures = 0
        self._changed.update(self._status.sources)
        self.send_changes(window, terms)
        self._send(window, terms, "status", b'{"state":"online"}')

    def send_offline(self, window: Window, terms: Terms) -> None:
        self.send_changes(window, terms)
        self._send(window, terms, "status", _OFFLINE)

    def send_changes(self, window: Window, terms: Terms) -> None:
        changed, self._changed = self._changed, {}
        for source in changed.values():
            for most in (_MAX_NAMES, 10, 0) if self._failures < _BRIEF_AFTER else (0,):
                if self._send(window, terms, f"sources/{source.id}", orjson.dumps(_report(source, most))):
                    break

    def _send(self, window: Window, terms: Terms, suffix: str, payload: bytes) -> bool:
        message = packet(terms, f"{self._prefix}/{suffix}", payload, {}, qos=1, retain=True)
        if message.size <= terms.max_packet and self._failures < _SILENT_AFTER:
            window.add([message], self._answered)
        return message.size <= terms.max_packet

    def _answered(self, refusal: int) -> None:
        if refusal == PACKET_TOO_LARGE and self._failures < _BRIEF_AFTER:
            self._failures, self._failed_at = _BRIEF_AFTER, time.monotonic()
            self._changed.update(self._status.sources)
        elif refusal:
            self._log_denial(refusal_name(refusal))

    def _log_denial(self, reason: str) -> None:
        if not self._denial_logged:
            self._denial_logged = True
            log.warning("broker.status_denied", topic=f"{self._prefix}/#", reason=reason)


def _report(source: SourceStatus, most: int) -> dict[str, Any]:
    return {
        "state": source.state,
        "reason": source.reason if most else source.reason and source.reason[:100],
        "since_us": source.since_us,
        "refused": dict(islice(source.refused.items(), most)),
        "refused_count": len(source.refused),
        "appeared": source.appeared[:most],
        "vanished": source.vanished[:most],
        "revised": source.revised[:most],
    }
