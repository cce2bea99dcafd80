"""Keeps what a group retains in `format: tag` and `format: state` true.

- The group's names are those of its configuration, and those that browsing found last. They are stored, so that a start
  without the PLC knows its topics. Values are stored at a clean stop.
- Once the PLC is away, each tag has been sent by this run, since nobody knows what the broker has kept of the last.
  A group that has never been read says nothing, so that a slow first start does not open with Bad values.
- While the PLC is away and after a stop, no message that has a quality passes for current.
- A real quality returns only with a value from the server: one of a new subscription, a poll, or the keyframe that a
  resumed subscription is asked for.
- A triggered group's record cannot be read again. So it is stored with its messages, its values follow their nodes
  through an edit, and a tag that is not part of it waits for the next.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from opcua2mqtt.config import Group, Source, Stream
from opcua2mqtt.formats.topics import fill_topic
from opcua2mqtt.model import Batch, Subtree, TagTable
from opcua2mqtt.stream.presence import PresenceState
from opcua2mqtt.stream.retained.context import GroupContext
from opcua2mqtt.stream.retained.latest_values import LatestValues
from opcua2mqtt.stream.retained.packing import pack, unpack
from opcua2mqtt.stream.retained.repeats import StateRepeats, TagRepeats
from opcua2mqtt.stream.retained.saved_values import SavedValues
from opcua2mqtt.stream.retained.snapshots import Snapshots
from opcua2mqtt.stream.stream import StreamWriter

BROWSED_PREFIX = "browsed/"


class CurrentState:
    """One group's latest values, and the streams that retain them. Without such a stream it does nothing."""

    def __init__(
        self, group_key: str, context: GroupContext, snapshots: Snapshots, was_read: Callable[[], bool]
    ) -> None:
        """`was_read` says whether this or an earlier run has reached the server."""
        self.is_resumed = False  # whether its subscription goes on, so that no first values will come
        self._key = BROWSED_PREFIX + group_key
        self._context = context
        self._snapshots = snapshots
        self._was_read = was_read
        self._latest = LatestValues()
        self._repeats: dict[StreamWriter, TagRepeats | StateRepeats] = {}
        self._configs: dict[StreamWriter, Stream] = {}  # as of the last edit
        self._retaining_by_name: list[Stream] = []  # in any format
        self._saved_values = SavedValues(group_key, context.destination)
        self._source_id = ""
        self._endpoint = ""
        self._configured: list[str] = []
        stored = context.destination.records.get(self._key)
        self._browsed: list[str] = unpack(stored) if stored else []
        self._browses = False
        self._holds_records = False
        self._table_version = 0
        context.presence.subscribe(self._presence_changed)
        context.presence.subscribe_to_brokers(self._broker_came_back)

    def configure(self, source: Source, group: Group, streams: Sequence[StreamWriter]) -> None:
        """Takes all streams of the group."""
        was_idle = not self._repeats
        self._retaining_by_name = [each for each in group.streams if each.retains_by_name]
        self._table_version = 0
        edited = self._follow_streams(
            [each for each in streams if each.config.owns_topics and each.config.fields], group
        )
        if not self._repeats:
            self._latest = LatestValues()
            self._saved_values.forget()
            self._set_browsed([])
            return
        named = [spec for spec in group.nodes if not isinstance(spec.target, Subtree)]
        self._source_id = source.id
        self._endpoint = source.config.endpoint
        self._configured = [spec.name for spec in named]
        self._browses = len(named) < len(group.nodes)
        self._holds_records = group.mode == "trigger"
        if not self._browses:
            self._set_browsed([])
        if was_idle and self._context.presence.state == "present":
            self._ask_for_keyframe()
        moved = self._latest.follow_nodes(named) if self._holds_records else set()
        self._repeat(self._latest.configure(named))
        self._settle_names()
        self._repeat(moved)
        for stream in edited:
            self._repeats[stream].repeat(self._latest.names if self._latest else ())
        self._keep_record()

    def claim_name(self, name: str) -> bool:
        """For a variable that browsing has found. Returns False if it would retain on a topic that is taken."""
        brokers = self._context.retained.brokers
        if any(brokers.is_status(each.broker, fill_topic(each, None, name)) for each in self._retaining_by_name):
            return False
        if not self._is_free(name):
            return False
        for stream in self._tag_streams():
            self._context.retained.reserve(stream, self._source_id, fill_topic(stream.config, None, name))
        return True

    def note_tags(self, tags: TagTable, refused: Mapping[int, int]) -> None:
        """The group's tags as the server has them now, with the status of each handle that gives no values."""
        if self._repeats:
            self._follow_table(tags)
            statuses = {tags.names[handle]: status for handle, status in refused.items() if handle not in tags.retired}
            if names := self._latest.refuse({name: statuses[name] for name in statuses if name in self._latest.names}):
                self._saved_values.outdated()
                self._repeat(names)
            self._keep_record()

    def note_values(self, tags: TagTable, batches: Sequence[Batch]) -> None:
        """Before their messages are encoded."""
        if not self._repeats:
            return
        self._follow_table(tags)
        self._saved_values.outdated()
        latest = self._latest
        names = [name for batch in batches for name in latest.take(batch, tags)]
        self._repeat(latest.describe_arrived(tags, batches))
        if removed := set(names).difference(latest.names):  # they were on their way when their tags were removed
            latest.keep_only(latest.names)
            for stream in self._tag_streams():
                self._context.retained.clear_again(stream, self._source_id, _topics(stream, removed))
        for stream, repeats in self._repeats.items() if names else ():
            stream.cursor.retains_current = True
            repeats.values_came(names, is_repeat=batches[-1].origin == "keyframe")
        if self._holds_records:  # one that was read before an edit must not be filled up with another part's values
            read = {tags.names[handle] for batch in batches for handle in batch.handles if handle not in tags.retired}
            self._repeat(latest.wait_for(latest.names.keys() - read))
        self._keep_record()

    def lost(self, stream: StreamWriter) -> None:
        """The outbox has given up some of its messages. The keyframe which that owes needs the PLC."""
        if stream in self._tag_streams() and self._context.presence.state != "present":
            stream.cursor.retains_current = True
            self._repeats[stream].send_all_again()

    async def finish(self) -> None:
        for repeats in list(self._repeats.values()):
            await repeats.finish()
        if self._repeats and self._latest:
            self._saved_values.keep(self._latest, self._endpoint)
            self._context.destination.commit([], {})

    def close(self) -> None:
        for repeats in self._repeats.values():
            repeats.close()
        self._repeats = {}

    def _follow_streams(self, streams: Sequence[StreamWriter], group: Group) -> list[StreamWriter]:
        """Returns those that are new, or whose settings have changed."""
        earlier = self._repeats
        edited = [stream for stream in streams if self._configs.get(stream) != stream.config]
        self._configs = {stream: stream.config for stream in streams}
        self._repeats = {}
        for stream in streams:
            if stream not in edited:
                repeats = earlier.pop(stream)
            elif stream.config.is_snapshot:
                repeats = StateRepeats(stream, self._latest, self._context, self._snapshots)
            else:
                repeats = TagRepeats(stream, self._latest, self._context)
            if isinstance(repeats, StateRepeats):
                repeats.cycle = group.subscribe.publishing_interval if group.mode == "subscribe" else 0
            self._repeats[stream] = repeats
        for repeats in earlier.values():
            repeats.close()
        return edited

    def _keep_record(self) -> None:
        """Not while the group starts, since that of the last run has yet to be recalled."""
        if self._holds_records and self._latest and self._context.presence.state != "starting":
            self._saved_values.keep(self._latest, self._endpoint)

    def _tag_streams(self) -> list[StreamWriter]:
        return [stream for stream in self._repeats if not stream.config.is_snapshot]

    def _is_free(self, name: str) -> bool:
        retained = self._context.retained
        return all(retained.is_free(stream, fill_topic(stream.config, None, name)) for stream in self._tag_streams())

    def _follow_table(self, tags: TagTable) -> None:
        if tags.version == self._table_version:
            return
        self._table_version = tags.version
        if self._browses:
            configured = set(self._configured)
            self._set_browsed([name for handle in tags.handles() if (name := tags.names[handle]) not in configured])
            self._settle_names()
        self._repeat(self._latest.describe(tags))

    def _set_browsed(self, names: list[str]) -> None:
        if names != self._browsed:
            self._browsed = names
            self._context.destination.stage(self._key, pack(names) if names else b"")

    def _settle_names(self) -> None:
        latest = self._latest
        before = latest.names
        has_record = self._holds_records and bool(latest)
        latest.keep_only([*self._configured, *filter(self._is_free, self._browsed)])
        for stream in self._tag_streams():
            # What another stream has left on a topic may pass for current too.
            topics = _topics(stream, latest.names)
            stream.cursor.retains_current |= self._context.retained.hold(stream, self._source_id, topics)
        if has_record and self._context.presence.state == "present":
            self._repeat(latest.wait_for(latest.unknown))
        self._repeat(before.keys() - latest.names.keys())
        if self._context.presence.state == "away":
            self._mark_unconfirmed()

    def _streams_with_quality(self) -> list[StreamWriter]:
        """Those that can say that the PLC is away."""
        return [stream for stream in self._repeats if "quality" in stream.config.fields]

    def _presence_changed(self, state: PresenceState) -> None:
        latest = self._latest
        if state != "present":
            self._mark_unconfirmed()
        elif self._holds_records:  # the last record stays what it is, and the server will not give it again
            if self._saved_values.recall(latest, self._endpoint):
                self._repeat(latest.wait_for(latest.unknown))
            for stream in self._repeats if latest else ():
                stream.cursor.retains_current = True
            self._repeat(latest.confirm_all())
        elif self.is_resumed:
            self._ask_for_keyframe()
        self._keep_record()

    def _mark_unconfirmed(self) -> None:
        latest = self._latest
        unsent = latest.unknown if self._context.presence.state == "away" and self._was_read() else set()
        streams = [stream for stream in self._streams_with_quality() if stream.cursor.retains_current]
        if streams or unsent or latest:
            self._saved_values.recall(latest, self._endpoint)
            latest.unconfirm_all()
        self._repeat([name for name in latest.names if name in unsent])
        for stream in streams:
            self._repeats[stream].repeat(latest.names)

    def _ask_for_keyframe(self) -> None:
        for stream in self._repeats:
            stream.cursor.owe_keyframe()

    def _broker_came_back(self, broker: str) -> None:
        for stream, repeats in self._repeats.items():
            if stream.config.broker == broker:
                repeats.send_all_again()

    def _repeat(self, names: Collection[str]) -> None:
        for repeats in self._repeats.values() if names else ():
            repeats.repeat(names)


def _topics(stream: StreamWriter, names: Iterable[str]) -> set[str]:
    return {fill_topic(stream.config, None, name) for name in names}
