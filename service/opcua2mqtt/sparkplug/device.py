"""Each source as a Sparkplug device: its metrics, their names, and whether it is there. No I/O."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from opcua2mqtt.sparkplug.feed import Feed, GroupView
from opcua2mqtt.sparkplug.metrics import birth_body
from opcua2mqtt.sparkplug.names import Path, safe_name, unique_names
from opcua2mqtt.sparkplug.tags import Metric

# forming: it is too early to say what it has, or whether it is there.
DeviceState = Literal["forming", "alive", "away"]

_order = itertools.count(1)  # of all that happens to any device in this process


class Device:
    """The Sparkplug streams of one source."""

    def __init__(self) -> None:
        self.feeds: dict[str, Feed] = {}  # by group id
        self.version = next(_order)  # changes whenever the last birth is no longer right
        self._names: dict[Path, str] = {}
        self._named_version = 0

    @property
    def state(self) -> DeviceState:
        """As of the last `refresh`. One group that is read keeps it alive."""
        feeds = self.feeds.values()
        if not any(feed.view.presence == "present" for feed in feeds):
            return "forming" if any(feed.view.presence == "starting" for feed in feeds) else "away"
        starting = any(feed.awaits_values for feed in feeds if feed.view.presence in ("starting", "present"))
        return "forming" if starting else "alive"

    @property
    def dropped(self) -> int:
        return sum(feed.view.dropped for feed in self.feeds.values())

    def add_feed(self, group_id: str, look: Callable[[], GroupView]) -> Feed:
        self.feeds[group_id] = Feed(group_id, self, look)
        return self.feeds[group_id]

    def remove_feed(self, group_id: str) -> None:
        del self.feeds[group_id]
        self.metrics_changed()

    def refresh(self) -> None:
        before = self._present()
        for feed in self.feeds.values():
            feed.refresh()
        # With no group left it dies instead, and its last values are still live until then.
        if (present := self._present()) and present != before:
            self.metrics_changed()

    def _present(self) -> list[str]:
        return [group_id for group_id, feed in self.feeds.items() if feed.view.presence == "present"]

    def metrics_changed(self) -> None:
        self.version = next(_order)

    def next_order(self) -> int:
        """A number that tells what was encoded before a birth from what was encoded after it."""
        return next(_order)

    def give_names(self, metrics: Sequence[Metric]) -> None:
        """To all current metrics, and to these, which may be past ones."""
        if self._named_version != self.version:
            self._named_version = self.version
            current = [
                each for feed in self.feeds.values() for tag in feed.tags.values() for each in tag.metrics.values()
            ]
            if self._names.keys() != {metric.path for metric in current}:
                self._names = unique_names(metric.path for metric in current)
            for metric in current:
                metric.rename(self._names[metric.path])
        for metric in metrics:
            if not metric.name:
                metric.rename(self._names.get(metric.path) or safe_name(metric.path))

    def current(self) -> Iterator[tuple[str, bytes, bytes]]:
        """The name, head and body of each metric for a birth. Those of a group that is not being read are stale."""
        self.give_names(())
        for feed in self.feeds.values():
            stale = feed.view.presence != "present"
            for tag in feed.tags.values():
                for metric in tag.metrics.values():
                    yield metric.name, metric.head, birth_body(metric.body, tag.properties, stale=stale)
