"""The retained topics that say whether the bridge and each source are running."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import aiomqtt
import orjson
import structlog

from opcua2mqtt.mqtt.connection import refusal_name
from opcua2mqtt.mqtt.packets import Terms, packet
from opcua2mqtt.mqtt.window import Window
from opcua2mqtt.status import SourceStatus, Status

log = structlog.get_logger()

_MAX_NAMES = 1000
_OFFLINE = b'{"state":"offline"}'


class StatusTopics:
    """They bypass the outbox, since only the newest state matters."""

    def __init__(self, status: Status, wake: Callable[[], None]) -> None:
        self._status, self._wake = status, wake
        self._prefix = f"opcua2mqtt/{status.broker.client_id}"
        self._changed: dict[str, SourceStatus] = {}
        self._denial_logged = False

    def will(self, *, plain: bool) -> aiomqtt.Will:
        return aiomqtt.Will(f"{self._prefix}/status", _OFFLINE, qos=0 if plain else 1, retain=not plain)

    def watch(self, source: SourceStatus) -> None:
        source.changed = partial(self._note, source)
        self._note(source)

    def _note(self, source: SourceStatus) -> None:
        self._changed[source.id] = source
        self._wake()

    def send_online(self, window: Window, terms: Terms) -> None:
        """The sources go first, so that what an earlier run left is not taken for current."""
        self._changed.update(self._status.sources)
        self.send_changes(window, terms)
        self._send(window, terms, "status", b'{"state":"online"}')

    def send_offline(self, window: Window, terms: Terms) -> None:
        self.send_changes(window, terms)
        self._send(window, terms, "status", _OFFLINE)

    def send_changes(self, window: Window, terms: Terms) -> None:
        changed, self._changed = self._changed, {}
        for source in changed.values():
            for most in (_MAX_NAMES, 10, 0):
                if self._send(window, terms, f"sources/{source.id}", orjson.dumps(_report(source, most))):
                    break

    def _send(self, window: Window, terms: Terms, suffix: str, payload: bytes) -> bool:
        message = packet(terms, f"{self._prefix}/{suffix}", payload, {}, qos=1, retain=True)
        if message.size <= terms.max_packet:
            window.add([message], self._answered)
        return message.size <= terms.max_packet

    def _answered(self, refusal: int) -> None:
        if refusal and not self._denial_logged:
            self._denial_logged = True
            log.warning("broker.status_denied", topic=f"{self._prefix}/#", reason=refusal_name(refusal))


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
