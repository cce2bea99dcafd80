"""Keeps what a group's `alarms` streams retain in step with its list of alarms."""

from collections.abc import Callable, Sequence

from opcua2mqtt.formats.events import encode_list
from opcua2mqtt.model import AlarmList
from opcua2mqtt.stream.presence import Presence
from opcua2mqtt.stream.retained.snapshots import Snapshot, Snapshots
from opcua2mqtt.stream.stream import StreamWriter

_CYCLE = 1.0  # seconds; the list is written at most this often, however many alarms change


class AlarmStreams:
    """Owns one group's list of alarms, which its reader fills, and publishes it after each change."""

    def __init__(self, snapshots: Snapshots, presence: Presence, was_read: Callable[[], bool]) -> None:
        """`was_read` says whether this or an earlier run has reached the server."""
        self.alarms = AlarmList(self._alarms_changed)
        self._snapshots = snapshots
        self._presence = presence
        self._was_read = was_read
        self._streams: list[StreamWriter] = []
        self._waiting_as: bool | None = None  # while all streams wait to encode the list: whether as current
        presence.subscribe(lambda _state: self._publish(self._streams))

    def configure(self, streams: Sequence[StreamWriter]) -> None:
        """Takes all streams of the group."""
        earlier = self._streams
        self._streams = [stream for stream in streams if stream.config.format == "alarms"]
        self._publish([stream for stream in self._streams if stream not in earlier])

    @property
    def _is_current(self) -> bool:
        return self.alarms.complete and self._presence.state == "present"

    def _alarms_changed(self) -> None:
        """A reader may go on for a moment after its group was removed."""
        if self._waiting_as != self._is_current and self._presence.state != "stopped":
            self._publish(self._streams)

    def _publish(self, streams: list[StreamWriter]) -> None:
        current = self._is_current
        snapshot = Snapshot(lambda: self._encode(current), is_current=current)
        for stream in streams:
            if self.alarms.settled or self._must_say_away(stream):
                self._snapshots.put(stream, snapshot, cycle=_CYCLE)
        self._waiting_as = current if self.alarms.settled and streams is self._streams else None

    def _must_say_away(self, stream: StreamWriter) -> bool:
        """Before the first refresh we know no alarms. The last run's list is better, unless it claims to be current."""
        is_away = self._presence.state in ("away", "stopped")
        return is_away and (stream.cursor.retains_current or not self._was_read())

    def _encode(self, current: bool) -> bytes:
        self._waiting_as = None
        return encode_list(self.alarms, current=current)
