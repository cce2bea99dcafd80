"""The gaps of nodes that went on changing while they had no monitored item. No I/O."""

from opcua2mqtt.config import SubscribeConfig
from opcua2mqtt.model import Checkpoint, Gap, Instant, Tag
from opcua2mqtt.opcua.nodes.resolve import is_in_doubt
from opcua2mqtt.opcua.nodes.watch import LONGEST_RETRY
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.subscription.monitored import Monitored

_NOT_RESUMED = "the subscription could not be resumed"


class Unread:
    """Follows the changes to one group's items on one connection, and declares what they show to have been missed."""

    def __init__(self, sink: Sink, config: SubscribeConfig, clock_offset_us: int, *, resumed: bool) -> None:
        self._sink = sink
        self._least_lag_us = int((config.sampling_interval + config.publishing_interval) * 1e6)
        self._clock_offset_us = clock_offset_us
        self._left_off = self._changes_since(sink.checkpoint)
        # The last connection had tried its refused nodes at most one retry before it left off.
        self._last_tried = self._left_off.earlier(int(LONGEST_RETRY * 1e6))
        self._is_first_change = True
        self._change_began = Instant.now()
        self._items_before: set[int] = set()
        self._refused_before: list[Tag] = []
        self.not_resumed_since = self._left_off if sink.checkpoint and not resumed else None
        if self.not_resumed_since:
            sink.declare(Gap.since(self._left_off, _NOT_RESUMED))

    def _changes_since(self, checkpoint: Checkpoint | None) -> Instant:
        if checkpoint is None:
            return Instant.now().earlier(self._least_lag_us)
        return checkpoint.complete_by(self._clock_offset_us).earlier(max(checkpoint.lag_us, self._least_lag_us))

    def before_change(self, monitored: Monitored, tags: list[Tag]) -> None:
        """Nodes that we cannot look up may well go on changing. The note of that outlives this process."""
        table = monitored.tags
        sink = self._sink
        self._change_began = Instant.now()
        self._items_before = set(monitored.items)
        self._refused_before = [table.tags[handle] for handle in table.handles() if handle not in monitored.items]
        if sink.items.unread_since is None and any(map(is_in_doubt, tags)):
            since = self._left_off if self._is_first_change else self._changes_since(sink.checkpoint)
            sink.note_items(sink.items._replace(unread_since=since))
            found = {tag.node_id for tag in tags}
            if any(table.tags[handle].node_id not in found for handle in monitored.items):
                sink.declare(Gap.since(since, "nodes that were being read could not be looked up"))

    def after_change(self, monitored: Monitored, tags: list[Tag]) -> None:
        sink = self._sink
        added = [monitored.tags.tags[handle] for handle in monitored.items.keys() - self._items_before]
        came_back = _share_an_entry(added, self._refused_before)
        if self.not_resumed_since:  # the first message may have left before the last item was made
            sink.declare(Gap.since(self.not_resumed_since, _NOT_RESUMED))
        if unread_since := sink.items.unread_since:
            if came_back or (added and self._is_first_change):
                sink.declare(Gap.since(unread_since, "nodes were not read while they could not be looked up"))
            if not any(map(is_in_doubt, tags)):
                sink.note_items(sink.items._replace(unread_since=None))
        if came_back:
            sink.declare(Gap.since(self._last_tried, "nodes have appeared since they were last tried"))
        self.not_resumed_since = None
        self._last_tried = self._change_began
        self._is_first_change = False
        self._items_before = set()
        self._refused_before = []


def _share_an_entry(some: list[Tag], others: list[Tag]) -> bool:
    """A refused subtree has not its variables' names, and a tag from a stored session has nothing but its name."""
    names = {tag.name for tag in others}
    specs = {tag.spec for tag in others}
    return bool(others) and any(tag.name in names or tag.spec in specs for tag in some)
