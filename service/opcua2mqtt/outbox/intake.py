"""Finds room in the outbox for new messages: does what admission.py decides, by the measures of room.py.

The offers of one commit are looked at in passes, with no `await` inside one. A pass that has to wait, or has evicted
something, is abandoned, and the next starts afresh. So the room that the last pass found is still there for the commit.
"""

import asyncio
import math
import time
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from opcua2mqtt.config import BufferConfig
from opcua2mqtt.model import Message
from opcua2mqtt.outbox.admission import Claim, Holder, Remedy, remedies
from opcua2mqtt.outbox.eviction import evict
from opcua2mqtt.outbox.ledger import Ledger
from opcua2mqtt.outbox.offer import Admission, Offer
from opcua2mqtt.outbox.patience import Patience
from opcua2mqtt.outbox.queue import Queue
from opcua2mqtt.outbox.room import Amount, Costs, Room
from opcua2mqtt.outbox.rows import sizes_of
from opcua2mqtt.outbox.shortages import Shortages
from opcua2mqtt.outbox.spare import spare_count
from opcua2mqtt.status import OutboxStatus

_NOTHING = Amount(0, 0)


class _Shortfall(NamedTuple):
    """An offer whose messages do not all fit."""

    queue: Queue
    offer: Offer
    admission: Admission  # as it stands
    costs: Costs  # of what that admits
    fitting: int
    promised: Amount  # to the earlier offers of this pass
    waited: float  # seconds since the first pass


class _Retry(NamedTuple):
    """The end of a pass that did not get through."""

    queue: Queue
    wait: float = 0  # the most seconds to wait for room before the next


class Intake:
    """The door of the outbox."""

    def __init__(
        self, ledger: Ledger, config: BufferConfig, status: OutboxStatus, denied: Callable[[str], set[str]]
    ) -> None:
        """`denied` gives the topics that a broker denies now."""
        self._ledger = ledger
        self._denied = denied
        self._drop_oldest = config.on_full == "drop_oldest"
        self._room = Room(ledger, config)
        self.patience = Patience(config.offer_timeout)
        self.shortages = Shortages(ledger, self._room, status)

    async def admit(self, offers: Sequence[Offer]) -> list[Admission]:
        """The room is there for a commit that follows with no `await` in between."""
        started = time.monotonic()
        while isinstance(outcome := self._pass(offers, time.monotonic() - started), _Retry):
            await (self.patience.wait(outcome.queue, outcome.wait) if outcome.wait else asyncio.sleep(0))
        return outcome

    def admit_history(self, queue: Queue, messages: Sequence[Message]) -> Admission:
        """What finds no spare room is left for later. Nothing waits here, and nothing is dropped for it."""
        admission = Admission(messages)
        costs = self._leave_out_too_large(admission)
        count = spare_count(queue, costs, self._ledger.queues.values(), self._room)
        admission.later = admission.admitted[count:]
        admission.admitted = admission.admitted[:count]
        if admission.later and not count and self._room.is_all_free and not self._room.fitting(costs, _NOTHING):
            admission.too_large = [*admission.too_large, admission.later[0]]
            admission.later = admission.later[1:]
        return admission

    def message_left(self, queue: Queue) -> None:
        self._ledger.refusing = False
        self.patience.message_left(queue)
        if queue.lacking is not None and not queue.messages:
            self.shortages.review(queue)

    def look_again(self) -> None:
        """The disk may have room again, or a broker may have allowed a topic."""
        self._ledger.refusing = False
        self.patience.wake()
        for queue in list(self._ledger.queues.values()):
            self.shortages.review(queue)

    def _pass(self, offers: Sequence[Offer], waited: float) -> list[Admission] | _Retry:
        room = self._room
        queues = self._ledger.queues
        admissions = [Admission(offer.messages) for offer in offers]
        pairs = list(zip(offers, admissions, strict=True))
        if len(pairs) > 1:  # the smallest go first, so that what is promised to a large stream cannot crowd them out
            pairs.sort(key=lambda pair: room.share_of(queues[pair[0].queue]))
        promised = _NOTHING
        for offer, admission in pairs:
            costs = self._leave_out_too_large(admission)
            while (fitting := room.fitting(costs, promised)) < len(costs):
                if room.reclaim():
                    continue
                shortfall = _Shortfall(queues[offer.queue], offer, admission, costs, fitting, promised, waited)
                if retry := self._remedy(shortfall):
                    return retry
                costs = room.costs(admission.admitted)
            if costs:
                promised = Amount(promised.messages + len(costs), promised.size + costs.total)
        return admissions

    def _leave_out_too_large(self, admission: Admission) -> Costs:
        """Returns the costs of the rest."""
        room = self._room
        costs = room.costs(admission.admitted)
        if not (costs and room.is_too_large(costs.total)):
            return costs
        judged = [(message, room.is_too_large(room.costs([message])[0])) for message in admission.admitted]
        admission.too_large = [message for message, too_large in judged if too_large]
        admission.admitted = [message for message, too_large in judged if not too_large]
        return room.costs(admission.admitted)

    def _remedy(self, short: _Shortfall) -> _Retry | None:
        """Either shortens the admission, or asks for another pass."""
        admission = short.admission
        if not (short.fitting or short.promised.messages) and self._room.is_all_free:
            admission.too_large = [*admission.too_large, admission.admitted[0]]
            admission.admitted = admission.admitted[1:]
            return None
        patience = self.patience.left(short.queue, short.offer.origin, short.waited)
        claim = self._claim(short, patient=patience > 0)
        for remedy, other in remedies(claim, self._holders(short.queue), drop_oldest=self._drop_oldest):
            if remedy is Remedy.WAIT:
                if not claim.has_waited:
                    return _Retry(short.queue, min(patience, self.patience.short_wait))
                if patience == math.inf:
                    self.shortages.begin(short.queue, short.costs[0], "polls wait for room")
                return _Retry(short.queue, patience)
            if not remedy.evicts:
                self._shorten(short, remedy)
                return None
            if self._evict(short, remedy, short.queue if other is None else self._ledger.queues[other]):
                return _Retry(short.queue)
        raise AssertionError("the last remedy always applies")

    def _claim(self, short: _Shortfall, *, patient: bool) -> Claim:
        queue = short.queue
        denied = self._denied(queue.broker)
        messages = short.admission.admitted
        denied_count = sum(message.topic in denied for message in messages) if denied else 0
        size = queue.size + sum(sizes_of(messages[: short.fitting + 1]))
        return Claim(
            share=self._room.share(queue.messages + short.fitting + 1, size),
            origin=short.offer.origin,
            some_fit=short.fitting > 0,
            follows_others=short.promised.messages > 0,
            holds_any=queue.messages > 0,
            some_denied=denied_count > 0,
            all_denied=denied_count == len(messages),
            broker_denies=bool(denied),
            has_waited=short.waited >= self.patience.short_wait,
            patient=patient,
        )

    def _holders(self, claimant: Queue) -> list[Holder]:
        return [
            Holder(queue.number, self._room.share_of(queue), self.patience.is_stalled(queue))
            for queue in self._ledger.queues.values()
            if queue.messages and queue is not claimant and not queue.history
        ]

    def _shorten(self, short: _Shortfall, remedy: Remedy) -> None:
        admission = short.admission
        messages = admission.admitted
        admission.admitted = messages[: short.fitting]
        rest = messages[short.fitting :]
        if remedy is Remedy.STORE_PART:
            admission.later = [*rest, *admission.later]
            return
        if remedy is Remedy.DROP_NEW_DENIED:
            denied = self._denied(short.queue.broker)
            admission.admitted = [message for message in messages if message.topic not in denied]
            rest = [message for message in messages if message.topic in denied]
        elif remedy is Remedy.POSTPONE_KEYFRAME:
            admission.admitted = ()
            rest = messages
        admission.dropped = [*admission.dropped, *rest]
        self.shortages.begin(short.queue, self._room.costs(rest[:1])[0], remedy.value)

    def _evict(self, short: _Shortfall, remedy: Remedy, victim: Queue) -> bool:
        """Returns whether any room was made."""
        if self._ledger.refusing:  # room would not help
            return False
        lacking = self._room.lacking(short.costs, short.promised)
        # Without its newest messages, a poll is where it would be had it waited.
        oldest = self._drop_oldest and not victim.polled

        def take(topics: Container[str] | None = None) -> bool:
            in_flight = remedy is Remedy.TAKE_IN_FLIGHT
            return evict(self._ledger, victim, lacking, oldest=oldest, topics=topics, in_flight=in_flight)

        if remedy is Remedy.DROP_STORED_DENIED:
            taken = take(self._denied(victim.broker))
        elif remedy is Remedy.TAKE_FROM_OTHER and (denied := self._denied(victim.broker)):
            taken = take(denied) or take()
        else:
            taken = take()
        if taken:
            self.shortages.begin(victim, 0, f"the {'oldest' if oldest else 'newest'} messages are dropped")
        return taken
