"""Shows that the broker passes the node's messages on, by subscribing to them. No I/O of its own.

A broker may discard a denied QoS 0 message without a word, as Mosquitto does, and still answer the ping after it.

- The node subscribes to its topics of births and data. A message that comes back proves its topic from there on. It
  says nothing of earlier ones, since the rules may just have changed.
- A message is delivered once it is answered, and its topic and those of its births are proven. Without that it soon
  counts as refused.
- Rules can change during a connection, so every birth has to come back. For data that would double the traffic, so a
  proof lasts for a while. What has left meanwhile is declared as a gap if the next proof's first message stays away.
- A topic to which the broker openly refuses a subscription cannot be proven, and is trusted.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

import structlog

from opcua2mqtt.config.sparkplug import EdgeNode
from opcua2mqtt.mqtt.packets import Packet
from opcua2mqtt.mqtt.reasons import NO_ANSWER
from opcua2mqtt.sparkplug.on_trust import OnTrust
from opcua2mqtt.sparkplug.sequencer import Done, Outgoing
from opcua2mqtt.status import BrokerStatus

log = structlog.get_logger()

PATIENCE = 5.0  # seconds for a SUBACK, and for a message to come back once the broker has it
PROOF_LASTS = 5.0  # seconds
_MAX_EXPECTED = 1000  # messages of one topic
_NOT_BACK = (
    "the message did not come back, so the broker may have discarded it. Allow the user to publish and to subscribe on "
    "this topic. If it may only publish, set sparkplug.read_back to false"
)


class Subscriptions(Protocol):
    """What this needs of the connection."""

    def start_subscription(self, topic: str, on_answer: Callable[[bool], None]) -> None: ...
    def end_subscription(self, topic: str) -> None: ...


@dataclass(slots=True)
class _Proof:
    """One attempt to prove a topic."""

    topic: str
    device_id: str
    is_for_data: bool
    first: float = math.inf  # the number of the first message that was to come back
    since: float = math.inf  # the number of the first message that is known to have passed, or 0 on trust
    expected: dict[int, int] = field(default_factory=dict)  # the messages' numbers, by the hashes of their payloads


class _Unproven(NamedTuple):
    """A message that the broker has answered."""

    number: int
    proofs: list[_Proof]
    done: Done
    until: float


class ReadBack:
    """Stands between one connection's sequencer and its window."""

    def __init__(
        self,
        node: EdgeNode,
        subscriptions: Subscriptions,
        add: Callable[[list[Packet], Done], None],
        on_trust: OnTrust,
        status: BrokerStatus,
        wake: Callable[[], None],
    ) -> None:
        """`add` is that of the window, and `wake` asks for a `review`."""
        self._node = node
        self._subscriptions = subscriptions
        self._add = add
        self._on_trust = on_trust
        self._status = status
        self._wake = wake
        self._count = 0
        self._proofs: dict[str, _Proof] = {}
        self._subscribing: set[str] = set()
        self._subscribing_until = 0.0
        self._held: list[tuple[list[Packet], Done]] = []
        self._unproven: deque[_Unproven] = deque()
        self._lapsing: deque[tuple[float, _Proof]] = deque()  # each with its time
        self._missed: set[str] = set()  # topics on which a message has failed to come back
        self._has_news = False
        self._has_warned = False

    @property
    def is_holding(self) -> bool:
        """Whether messages wait for a subscription. A broker that works in parallel would let them overtake it."""
        return bool(self._held)

    @property
    def awaited_topic(self) -> str | None:
        """One on which messages have been sent, and none has come back."""
        return next((proof.topic for proof in self._proofs.values() if proof.expected), None)

    @property
    def hears_nothing(self) -> bool:
        """Whether not even NBIRTH has come back, as with a user who may publish but not read."""
        return self._node.topic("NBIRTH") in self._missed

    def has_proven(self, topic: str) -> bool:
        return topic in self._proofs and self._proofs[topic].since < math.inf

    def add(self, message: Outgoing, done: Done) -> None:
        self._count += 1
        proofs = self._proofs_for(message) if self._node.read_back else []
        if any(proof.since > self._count for proof in proofs):
            done = partial(self._answered, self._count, proofs, done)
            own = proofs[-1]
            if own.since == math.inf:
                own.first = min(own.first, self._count)
                own.expected[hash(message.first_payload)] = self._count
                if len(own.expected) > _MAX_EXPECTED:
                    del own.expected[next(iter(own.expected))]
        self._held.append((message.packets, done))
        if not self._subscribing or message.kind == "NDEATH":
            self._release()

    def hear(self, topic: str, content: bytes) -> bool:
        """Returns whether the topic is one of the node's own."""
        proof = self._proofs.get(topic)
        if proof and (number := proof.expected.get(hash(content))):
            self._prove(proof, number)
            if number > proof.first:
                self._on_trust.denied(proof.device_id)
            if proof.is_for_data:
                self._subscriptions.end_subscription(topic)
                self._lapsing.append((time.monotonic() + PROOF_LASTS, proof))
        return proof is not None

    def review(self) -> None:
        """Reports the messages whose fate is known by now."""
        now = time.monotonic()
        if now >= self._subscribing_until:
            self._subscribing.clear()
        if not self._subscribing:
            self._release()
        while self._lapsing and self._lapsing[0][0] <= now:
            _, proof = self._lapsing.popleft()
            self._subscriptions.start_subscription(proof.topic, partial(self._subscribed_again, proof))
        if self._has_news:
            self._has_news = False
            waiting = self._unproven
            self._unproven = deque()
            for message in waiting:
                self._deliver_if_proven(message)
        while self._unproven and self._unproven[0].until <= now:
            message = self._unproven.popleft()
            if missing := next((proof for proof in message.proofs if proof.since == math.inf), None):
                self._missed.add(missing.topic)
                self._note_denial(missing.topic)
                self._on_trust.denied(missing.device_id)
            message.done(NO_ANSWER)

    def _proofs_for(self, message: Outgoing) -> list[_Proof]:
        """Its own topic's is the last."""
        if message.kind not in ("NBIRTH", "DBIRTH", "DDATA") or not message.packets:
            return []
        if message.kind != "DDATA":
            self._begin_anew(self._proof(message.kind, message.device_id))
        proofs = [self._proof("NBIRTH", "")]
        if message.device_id:
            proofs.append(self._proof("DBIRTH", message.device_id))
            of_data = self._proof("DDATA", message.device_id)  # already with the birth, so that no data has to wait
            if message.kind == "DDATA":
                proofs.append(of_data)
        return proofs

    def _proof(self, kind: str, device_id: str) -> _Proof:
        topic = self._node.topic(kind, device_id)
        if topic not in self._proofs:
            self._proofs[topic] = _Proof(topic, device_id, is_for_data=kind == "DDATA")
            self._subscribing.add(topic)
            self._subscribing_until = time.monotonic() + PATIENCE
            self._subscriptions.start_subscription(topic, partial(self._subscribed, topic))
        return self._proofs[topic]

    def _subscribed(self, topic: str, granted: bool) -> None:
        self._subscribing.discard(topic)
        self._wake()
        if granted:
            return
        self._prove(self._proofs[topic], 0)
        self._warn_of_refusal(topic)

    def _begin_anew(self, proof: _Proof) -> None:
        """If it has come to an end. Messages that are under way keep the old one."""
        if 0 < proof.since < math.inf:
            self._proofs[proof.topic] = _Proof(proof.topic, proof.device_id, proof.is_for_data)

    def _subscribed_again(self, proof: _Proof, granted: bool) -> None:
        """No message has waited for this, so that a renewal delays nothing."""
        if granted:
            self._begin_anew(proof)
        else:
            self._warn_of_refusal(proof.topic)

    def _warn_of_refusal(self, topic: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            reason = "the broker refuses a subscription to it"
            log.warning("sparkplug.not_read_back", topic=topic, reason=reason, effect="a denial may go unnoticed")

    def _release(self) -> None:
        held = self._held
        self._held = []
        for packets, done in held:
            self._add(packets, done)

    def _prove(self, proof: _Proof, number: int) -> None:
        proof.since = number
        proof.expected.clear()
        self._has_news = True
        self._wake()
        self._status.denied.pop(proof.topic, None)

    def _answered(self, number: int, proofs: list[_Proof], done: Done, refusal: int) -> None:
        if refusal:
            done(refusal)
        else:
            self._deliver_if_proven(_Unproven(number, proofs, done, time.monotonic() + PATIENCE))

    def _deliver_if_proven(self, message: _Unproven) -> None:
        if all(proof.since <= message.number for proof in message.proofs):
            message.done(0)
            if (own := message.proofs[-1]).is_for_data and own.since == message.number:
                self._on_trust.proven(own.device_id)
        else:
            self._unproven.append(message)

    def _note_denial(self, topic: str) -> None:
        status = self._status
        if topic not in status.denied:
            effect = "the data stays in the outbox"
            log.error("broker.denied", broker="sparkplug", topic=topic, reason=_NOT_BACK, effect=effect)
        status.denied[topic] = _NOT_BACK
        status.last_error = f"{topic}: {_NOT_BACK}"
