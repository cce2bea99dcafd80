"""A group's streams, and how they carry on through a restart or an edit of `publish`."""

from collections.abc import Callable, Sequence

from opcua2mqtt.config import Group, Source, Stream
from opcua2mqtt.status import GroupStatus, StreamStatus
from opcua2mqtt.stream.cursor import Cursor
from opcua2mqtt.stream.destination import Destination
from opcua2mqtt.stream.stream import StreamWriter


class GroupStreams:
    """Gives each configured stream of one group its cursor and its queue."""

    def __init__(
        self, stored: list[Cursor], destination: Destination, new_queue: Callable[[], int], status: GroupStatus
    ) -> None:
        self.streams: list[StreamWriter] = []
        self._stored = stored
        self._destination = destination
        self._new_queue = new_queue
        self._status = status

    def configure(self, source: Source, group: Group) -> None:
        running = {stream.cursor.queue: stream for stream in self.streams}
        cursors = [stream.cursor for stream in self.streams] or self._stored
        polled = group.is_read_whole
        # All subscriptions of a session are read by one Publish loop.
        read_together = [group] if polled else [each for each in source.groups if not each.is_read_whole]
        shares_reader = sum(len(each.streams) for each in read_together) > 1
        self.streams = []
        for config, matched in zip(group.streams, match_cursors(group.streams, cursors), strict=True):
            # A stream that is added has missed each tag's first value, and the server will not send it again.
            cursor = matched or Cursor(self._new_queue(), config.broker, keyframe_owed=bool(cursors))
            stream = running.pop(cursor.queue, None)
            if stream is None:
                status = StreamStatus(config.broker, config.format, config.topic, changed=self._status.changed)
                stream = StreamWriter(config, cursor, status)
            stream.configure(config)
            self._destination.attach(
                cursor.queue, config.broker, stream.status, polled=polled, shares_reader=shares_reader
            )
            self.streams.append(stream)
        self._status.streams = [stream.status for stream in self.streams]
        for queue in running:
            self._destination.detach(queue)

    def close(self) -> None:
        for stream in self.streams:
            self._destination.detach(stream.cursor.queue)


def match_cursors(streams: Sequence[Stream], cursors: Sequence[Cursor]) -> list[Cursor | None]:
    """The cursor that each configured stream goes on with, if any.

    A stream is known by its broker, format and topic, so the list may be reordered. One whose format or topic was
    edited takes the first cursor of its broker that is left over.
    """
    matched: list[Cursor | None] = [None] * len(streams)
    left = list(cursors)
    for keys in (("broker", "format", "topic"), ("broker", "topic"), ("broker", "format"), ("broker",)):
        for index, stream in enumerate(streams):
            fitting = (each for each in left if all(getattr(each, key) == getattr(stream, key) for key in keys))
            if matched[index] is None and (cursor := next(fitting, None)):
                matched[index] = cursor
                left.remove(cursor)
    return matched
