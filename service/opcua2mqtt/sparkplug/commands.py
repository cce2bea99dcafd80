"""What others tell the node: commands, and the state of its primary host. No I/O."""

import orjson
import structlog

from opcua2mqtt.sparkplug.decode import decode
from opcua2mqtt.sparkplug.names import REBIRTH
from opcua2mqtt.sparkplug.protobuf import Malformed

log = structlog.get_logger()

_MAX_BYTES = 64 * 1024
_MAX_LOGGED = 100  # different complaints, in the life of the process


class Commands:
    """Judges each message to the node. It is kept across reconnections, so that nothing is logged twice."""

    def __init__(self, *, has_primary_host: bool) -> None:
        self.host_online = not has_primary_host
        self._has_primary_host = has_primary_host
        self._online_at = 0.0  # the timestamp of the host's newest birth
        self._logged: set[tuple[str, str]] = set()

    def connection_ended(self) -> None:
        self.host_online = not self._has_primary_host

    def asks_for_rebirth(self, topic: str, payload: bytes, *, to_node: bool) -> bool:
        try:
            if len(payload) > _MAX_BYTES:
                raise Malformed(f"it is larger than {_MAX_BYTES} bytes")
            metrics = decode(payload).metrics
        except Malformed as error:
            self._log_once("sparkplug.malformed", topic, "", reason=str(error))
            return False
        asked = False
        for metric in metrics:
            if to_node and metric.name == REBIRTH:
                asked |= metric.value is True
            else:
                name = (metric.name or f"alias {metric.alias}")[:200]
                self._log_once("sparkplug.command_ignored", topic, name, metric=name, reason="the bridge never writes")
        return asked

    def take_state(self, topic: str, payload: bytes) -> bool:
        """Returns whether the host has begun a new session, in which it knows no birth."""
        try:
            state = orjson.loads(payload[:_MAX_BYTES])
        except orjson.JSONDecodeError:
            state = None
        match state:
            case {"online": bool(online), "timestamp": int(timestamp) | float(timestamp)}:
                # A will bears the timestamp of its session's birth, and may come after the next session has begun.
                if timestamp < self._online_at:
                    return False
                is_new = online and timestamp > self._online_at
                self.host_online = online
                if online:
                    self._online_at = timestamp
                return is_new
        self._log_once("sparkplug.malformed", topic, "", reason="it is not JSON with online and timestamp")
        return False

    def _log_once(self, event: str, topic: str, subject: str, **details: str) -> None:
        topic = topic[:500]
        if (topic, subject) not in self._logged and len(self._logged) < _MAX_LOGGED:
            self._logged.add((topic, subject))
            log.warning(event, topic=topic, **details, effect="it is ignored")
