"""Brokers that refuse a message by hanging up, which is the only way that MQTT 3.1.1 has. No I/O.

- A link that breaks looks the same. So a message is blamed only if it was alone in flight, and there was cause to send
  it alone: two hang-ups at one message, or an earlier topic that was blamed.
- Each refusal costs every topic its connection. So all topics share one pace of trials, and once a source has a blamed
  topic, those of its topics that the broker has never accepted wait for a trial too.
- A trial that passes costs nothing, and the next follows at once.
"""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from os.path import commonprefix

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.model import Stored


class Suspects:
    """The messages that were in flight at repeated hang-ups. They go one at a time, to find the one that is refused."""

    def __init__(self) -> None:
        self._oldest_id: int | None = None  # in flight at the last hang-up
        self._ids: set[int] = set()

    def __contains__(self, message_id: int) -> bool:
        return message_id in self._ids

    def any_of(self, message_ids: Iterable[int]) -> bool:
        return not self._ids.isdisjoint(message_ids)

    def hung_up(self, in_flight: Collection[int]) -> None:
        """The ids are in the order of sending."""
        if self._oldest_id in in_flight:
            self._ids = set(in_flight)
        self._oldest_id = next(iter(in_flight))

    def clear(self) -> None:
        self._oldest_id = None
        self._ids.clear()


class _Pace:
    """A wait that doubles with each failed trial."""

    def __init__(self, least: float, most: float) -> None:
        self._backoff = Backoff(least, most)
        self._until = 0.0

    @property
    def over(self) -> bool:
        return time.monotonic() >= self._until

    def begin(self) -> None:
        self._until = time.monotonic() + self._backoff()

    def end(self) -> None:
        self._until = 0.0

    def reset(self) -> None:
        self.end()
        self._backoff.reset()


class Trials:
    """Chooses which topic to try next, and when, among those whose trial may cost the connection."""

    def __init__(self) -> None:
        self._accepted: defaultdict[str, set[str]] = defaultdict(set)  # topics, by source
        self._blamed: dict[str, str] = {}  # the source by topic, the longest untried first
        self._blamed_sources: set[str] = set()
        self._untried: dict[str, str] = {}  # the source by topic, the next to try last
        self._unordered = 0  # topics whose place among the untried is open
        self._smaller: str | None = None  # a blamed topic whose message is to be tried in smaller packets
        self._new_trials = _Pace(0.5, 10)
        self._repeated_trials = _Pace(1, 30)

    def __contains__(self, topic: str) -> bool:
        return topic in self._blamed or topic in self._untried

    def must_wait(self, message: Stored) -> bool:
        return message.source in self._blamed_sources and message.topic not in self._accepted[message.source]

    def must_go_alone(self, message: Stored) -> bool:
        """A source's first message waits for no trial, so that one source never holds up another."""
        return bool(self._blamed) and (message.topic in self or not self._accepted[message.source])

    def add_untried(self, message: Stored) -> None:
        self._untried[message.topic] = message.source
        self._unordered += 1

    def accepted(self, *messages: Stored) -> None:
        """They are of one source."""
        self._accepted[messages[0].source].update([message.topic for message in messages])

    def failed(self, message: Stored, *, try_smaller: bool) -> None:
        topic = message.topic
        if self._blamed and topic not in self._blamed and topic in self._accepted[message.source]:
            self._accepted.clear()  # rights are being withdrawn, so what passed before says nothing
        self._untried.pop(topic, None)
        self._blamed.pop(topic, None)
        self._blamed[topic] = message.source
        self._blamed_sources.add(message.source)
        self._unordered = len(self._untried)
        if try_smaller or self._smaller == topic:
            self._smaller = topic if try_smaller else None
        self._new_trials.begin()
        self._repeated_trials.begin()

    def remove(self, topic: str) -> list[str]:
        """The topic is no longer held. Returns the untried topics that need not wait any longer either."""
        self._untried.pop(topic, None)
        source = self._blamed.pop(topic, None)
        if source is None:
            return []
        if self._smaller == topic:
            self._smaller = None
        for pace in (self._new_trials, self._repeated_trials):
            if self._blamed:
                pace.end()
            else:
                pace.reset()
        if source in self._blamed.values():
            return []
        self._blamed_sources.remove(source)
        freed = [each for each, its_source in self._untried.items() if its_source == source]
        for each in freed:
            del self._untried[each]
        return freed

    def due(self) -> str | None:
        """The topic to try now. It stays due until `failed` or `remove` is called for it."""
        if not self._blamed or not self._new_trials.over:
            return None
        if self._smaller:
            return self._smaller
        if self._untried:
            self._order_untried()
            return next(reversed(self._untried))
        return next(iter(self._blamed)) if self._repeated_trials.over else None

    def _order_untried(self) -> None:
        """Access rules go by a topic's beginning, so the topic least like any that was blamed has the best chance."""
        if 10 * self._unordered <= len(self._untried):  # a long list is not sorted again for each newcomer
            return
        blamed = sorted(self._blamed)

        def likeness(topic: str) -> int:
            place = bisect_left(blamed, topic)
            neighbours = blamed[max(place - 1, 0) : place + 1]
            return max(len(commonprefix([topic, other])) for other in neighbours)  # noqa: RUF071 (they are no paths)

        self._untried = {topic: self._untried[topic] for topic in sorted(self._untried, key=likeness, reverse=True)}
        self._unordered = 0
