"""Which stream retains on which topic, so that a topic is cleared once none does.

- A topic of a broker has one owner. Its record is stored before, or with, the first message on it.
- A topic that is given up stays in the record until its empty message has gone to the broker.
- That message goes in the owner's own queue, behind whatever the owner has left there.
- A topic that another stream takes over is not cleared, and nor is one that has become a status topic.
"""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import islice

from opcua2mqtt.config.broker_topics import BrokerTopics
from opcua2mqtt.model import Message, now_us
from opcua2mqtt.outbox import Entry, Offer
from opcua2mqtt.stream.destination import Destination
from opcua2mqtt.stream.retained.background_job import BackgroundJob, Spawn
from opcua2mqtt.stream.retained.packing import pack, unpack
from opcua2mqtt.stream.stream import StreamWriter

_PREFIX = "retained/"
_AT_A_TIME = 2000


@dataclass(slots=True, eq=False)
class _Owner:
    """One stream's topics. It lasts longer than the stream."""

    queue: int
    broker: str
    first_entry: str  # with its broker's address, as known when it was made
    source_id: str
    held: set[str] = field(default_factory=set)
    to_clear: set[str] = field(default_factory=set)
    being_cleared: set[str] = field(default_factory=set)  # their empty messages are in the outbox
    last_clear_id: int = 0
    is_staged: bool = True

    def drop(self, topic: str) -> None:
        self.held.discard(topic)
        self.to_clear.discard(topic)
        self.being_cleared.discard(topic)


class RetainedTopics:
    """The topics of all streams that keep what they retain true, also of those that ran before this start."""

    def __init__(
        self, destination: Destination, spawn: Spawn, of_other_shards: Container[str], brokers: BrokerTopics
    ) -> None:
        """The topics of a source that is now in `of_other_shards` are that shard's to keep."""
        self.brokers = brokers
        self._destination = destination
        self._owners: dict[int, _Owner] = {}  # by queue
        self._by_topic: dict[tuple[str, str], _Owner] = {}  # by BrokerTopics.key
        self._reached: set[str] = set()  # brokers; one that is no longer configured would never take the messages
        self._clearing = BackgroundJob(spawn, self._clear)
        for key, record in list(destination.records.items()):
            if key.startswith(_PREFIX) and record:
                broker, source_id, topics = unpack(record)
                owner = _Owner(int(key.removeprefix(_PREFIX)), broker, brokers.first_entry(broker), source_id)
                self._owners[owner.queue] = owner
                if source_id in of_other_shards:
                    self._stage(owner)
                else:
                    self._take(owner, topics)

    @property
    def highest_queue(self) -> int:
        return max(self._owners, default=0)

    def count_by_broker(self) -> Counter[str]:
        return Counter(owner.broker for owner in self._by_topic.values())

    def hold(self, stream: StreamWriter, source_id: str, topics: set[str]) -> bool:
        """From now on it retains on these, and its others are cleared. Returns whether any was another stream's."""
        owner = self._owner(stream, source_id)
        self._give_up(owner, owner.held - topics)
        new = topics - owner.held
        former_owners = self._take(owner, new)
        if new or not owner.is_staged:
            for each in (owner, *former_owners):
                self._stage(each)
        return bool(former_owners)

    def reserve(self, stream: StreamWriter, source_id: str, topic: str) -> None:
        """Keeps a free topic for it, until its next `hold`."""
        owner = self._owner(stream, source_id)
        if topic not in owner.held:
            self._take(owner, [topic])
            owner.is_staged = False

    def is_free(self, stream: StreamWriter, topic: str) -> bool:
        """Whether no other stream retains on it, and it is no status topic."""
        key = self.brokers.key(stream.config.broker, topic)
        if key in self.brokers.status:
            return False
        owner = self._by_topic.get(key)
        return owner is None or owner.queue == stream.cursor.queue or topic not in owner.held

    def clear_again(self, stream: StreamWriter, source_id: str, topics: Iterable[str]) -> None:
        """It is about to publish on these, although it has given them up."""
        owner = self._owner(stream, source_id)
        free = {topic for topic in topics if self.is_free(stream, topic)}
        for each in (owner, *self._take(owner, free)):
            self._stage(each)
        self._give_up(owner, free)

    def keep_only(self, queues: Container[int]) -> None:
        """The other streams have gone, or retain no longer."""
        for owner in self._owners.values():
            if owner.queue not in queues:
                self._give_up(owner, set(owner.held))

    def broker_reached(self, broker: str) -> None:
        self._reached.add(broker)
        if any(owner.to_clear for owner in self._owners.values()):
            self._clearing.request()

    def lost(self, queue: int | None) -> None:
        """The outbox has given up messages of this queue, or of all."""
        for owner in self._owners.values():
            if queue in (None, owner.queue) and owner.being_cleared:
                owner.to_clear |= owner.being_cleared
                owner.being_cleared = set()

    def close(self) -> None:
        """What is left is cleared after the next start."""
        self._clearing.cancel()

    def _owner(self, stream: StreamWriter, source_id: str) -> _Owner:
        queue = stream.cursor.queue
        if queue not in self._owners:
            broker = stream.config.broker
            self._owners[queue] = _Owner(queue, broker, self.brokers.first_entry(broker), source_id)
        return self._owners[queue]

    def _take(self, owner: _Owner, topics: Iterable[str]) -> set[_Owner]:
        """Returns the others that had any of them."""
        former_owners = set()
        for topic in topics:
            if former := self._by_topic.get((owner.first_entry, topic)):
                former.drop(topic)
                former_owners.add(former)
            self._by_topic[owner.first_entry, topic] = owner
            owner.held.add(topic)
        return former_owners - {owner}

    def _give_up(self, owner: _Owner, topics: set[str]) -> None:
        if status := {topic for topic in topics if self.brokers.is_status(owner.broker, topic)}:
            for topic in status:
                owner.drop(topic)
                del self._by_topic[owner.first_entry, topic]
            self._stage(owner)
        if topics := topics - status:
            owner.held -= topics
            owner.to_clear |= topics
            self._clearing.request()

    async def _clear(self) -> bool:
        done = True
        for owner in list(self._owners.values()):
            if owner.broker not in self._reached and self._destination.durable:
                continue
            while owner.to_clear and await self._store_clears(owner):
                pass
            if owner.being_cleared and self._destination.has_sent(owner.queue, owner.last_clear_id):
                for topic in owner.being_cleared:
                    del self._by_topic[owner.first_entry, topic]
                owner.being_cleared = set()
                self._stage(owner)
            done = done and not (owner.to_clear or owner.being_cleared)
        return done

    async def _store_clears(self, owner: _Owner) -> bool:
        """Returns whether there was room for any."""
        destination = self._destination
        attributes = {"opcua.source": owner.source_id}
        messages = [Message(topic, b"", attributes, {}, 0) for topic in islice(owner.to_clear, _AT_A_TIME)]
        destination.open_queue(owner.queue, owner.broker)
        [admission] = await destination.admit([Offer(owner.queue, messages, "keyframe")])
        # A topic may have been taken up again during a wait for room.
        messages = [message for message in admission.admitted if message.topic in owner.to_clear]
        entry = Entry(owner.queue, 1, True, False, now_us(), now_us(), messages)
        if not (messages and destination.commit([entry], {})):
            return False
        topics = [message.topic for message in messages]
        owner.to_clear.difference_update(topics)
        owner.being_cleared.update(topics)
        owner.last_clear_id = destination.newest_id(owner.queue)
        return True

    def _stage(self, owner: _Owner) -> None:
        owner.is_staged = True
        topics = sorted(owner.held | owner.to_clear | owner.being_cleared)
        record = pack([owner.broker, owner.source_id, topics]) if topics else b""
        self._destination.stage(f"{_PREFIX}{owner.queue}", record)
