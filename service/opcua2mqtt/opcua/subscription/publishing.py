"""A session's one Publish loop. A Publish request names no subscription, so all groups share it.

- It alone calls the recorders, one at a time, and it is never cancelled by a failure: what it has taken, it stores.
- It works in rounds. A round takes the responses that are here, waits for the rest of their cycles, and commits once
  for each group, since most of the cost of a response is the same for several.
- What costs one group its subscriptions costs the others nothing.
"""

import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.subscription.calls import SubscriptionLost, delete_subscriptions, raise_if_fatal
from opcua2mqtt.opcua.subscription.gathering import GATHERING
from opcua2mqtt.opcua.subscription.inbox import Answer, Inbox
from opcua2mqtt.opcua.subscription.monitored import Subscription
from opcua2mqtt.opcua.subscription.recorder import Recorder
from opcua2mqtt.opcua.subscription.silence import Silence
from opcua2mqtt.opcua.wire.channel import PROBE
from opcua2mqtt.opcua.wire.notifications import publish_header
from opcua2mqtt.opcua.wire.replies import open_reply

_ROUND_BYTES = 300_000  # about 10,000 values, after which the other tasks get their turn
# A server divides a cycle among responses by node, so only the whole of it has the values of a scan together.
_CYCLE_BYTES = 1_000_000
_CYCLE_WAIT = 1.0  # seconds
_USELESS_ANSWER_PAUSE = 0.1


@dataclass(slots=True)
class _Member:
    """One group in the loop."""

    on_lost: Callable[[SubscriptionLost], None]
    ready: bool = False  # whether requests are to be sent for it


class Publishing:
    """Asks the server for the messages of all subscriptions, and hands each to its group's recorder."""

    def __init__(self, session: Session, catalog: Catalog) -> None:
        self._session = session
        self._channel = session.channel
        self._catalog = catalog
        self._members: dict[Recorder, _Member] = {}
        self._inbox = Inbox(session.channel)
        self._silence = Silence()
        self._unfinished: dict[int, float] = {}  # by subscription: when the server said that it has more waiting
        self._knows_round_trip = False
        self._failure: BaseException | None = None

    def add(self, recorder: Recorder, on_lost: Callable[[SubscriptionLost], None]) -> None:
        self._members[recorder] = _Member(on_lost)

    def begin(self, recorder: Recorder) -> None:
        """Also to be called when its subscriptions have changed."""
        if member := self._members.get(recorder):
            member.ready = True
            self._inbox.wake()

    def remove(self, recorder: Recorder) -> None:
        if self._members.pop(recorder, None):
            recorder.finish()

    def stop(self, failure: BaseException) -> None:
        """`run` raises this, once it has stored what it holds."""
        self._failure = self._failure or failure
        self._inbox.wake()

    async def run(self) -> None:
        try:
            await self._run()
        finally:
            GATHERING.note(self._inbox, None)

    async def _run(self) -> None:
        while True:
            keyframes_at = (recorder.keyframe_due_at or math.inf for recorder in self._ready())
            self._channel.read_on_beat(GATHERING.may_wait(self._inbox) and not self._unfinished)
            await self._inbox.wait(min(self._silence.next_deadline, *keyframes_at, math.inf))
            if self._inbox:
                await self._round()
            elif self._failure is None:
                await self._probe_after_silence()
            if self._failure and not self._inbox:
                raise self._failure
            await self._prepare()
            self._send_requests()
            await self._send_keyframes()

    def _ready(self) -> list[Recorder]:
        return [recorder for recorder, member in self._members.items() if member.ready]

    def _subscriptions(self) -> dict[int, Subscription]:
        return {number: each for recorder in self._ready() for number, each in recorder.monitored.subscriptions.items()}

    def _owner(self, subscription_id: int) -> Recorder | None:
        return next((each for each in self._members if subscription_id in each.monitored.subscriptions), None)

    async def _prepare(self) -> None:
        for recorder in [each for each in self._members if each.must_catch_up]:
            await self._for_group(recorder, recorder.catch_up())
        if not self._knows_round_trip and (subscriptions := self._subscriptions()):
            self._knows_round_trip = True
            asked = time.monotonic()
            await self._channel.call(PROBE)
            shortest = min(each.publishing_interval for each in subscriptions.values())
            self._inbox.want_more(int((time.monotonic() - asked) / shortest))

    def _send_requests(self) -> None:
        subscriptions = self._subscriptions()
        self._silence.watch(subscriptions, time.monotonic())
        GATHERING.note(self._inbox, min((each.publishing_interval for each in subscriptions.values()), default=None))
        if self._unfinished:
            self._unfinished = {number: at for number, at in self._unfinished.items() if number in subscriptions}
        if not subscriptions or self._failure or self._channel.transport.failure:
            return
        response_bytes = max(recorder.monitored.response_bytes for recorder in self._members)
        if (count := self._inbox.room(len(subscriptions), response_bytes)) > 0:
            acknowledgements = [each for recorder in self._members for each in recorder.acknowledgements()]
            self._inbox.send(count, acknowledgements, frozenset(subscriptions))

    async def _round(self) -> None:
        started = time.monotonic()
        size = 0
        waited = 0.0
        useless = False
        try:
            while self._inbox:
                taken = await self._take(self._inbox.take())
                size += taken
                useless = not taken
                if useless or size >= (_CYCLE_BYTES if self._unfinished else _ROUND_BYTES):
                    break
                if self._unfinished and not self._inbox and time.monotonic() < started + _CYCLE_WAIT:
                    if self._inbox.is_running_low:  # several requests in one write cost little more than one
                        self._send_requests()
                    waited += await self._wait_for_rest_of_cycle(started + _CYCLE_WAIT)
        except LinkError:
            await self._flush()  # it may not be possible to fetch these again
            raise
        await self._flush()
        if size:
            self._silence.postpone(time.monotonic() - started - waited)
        if useless:
            await self._channel.sleep(_USELESS_ANSWER_PAUSE)
        if useless or not (self._inbox or self._unfinished):
            await self._probe_after_silence()

    async def _wait_for_rest_of_cycle(self, until: float) -> float:
        """Returns the seconds that it took. A subscription that keeps us waiting in vain is not waited for again."""
        started = time.monotonic()
        self._channel.read_on_beat(False)
        while not self._inbox and not self._failure and time.monotonic() < until:
            await self._inbox.wait(until)
        now = time.monotonic()
        self._unfinished = {number: at for number, at in self._unfinished.items() if now < at + _CYCLE_WAIT * 2}
        return now - started

    async def _flush(self) -> None:
        for recorder in list(self._members):
            await recorder.flush()

    async def _take(self, answer: Answer) -> int:
        """Returns its size, or 0 if it was of no use. If a message went with it, the next one shows the hole."""
        try:
            reply = answer.reply.result()
            body, sent_us = open_reply(reply, "Publish")
        except ServiceError as error:
            await self._note_refusal(error, answer.asked_for)
            return 0
        response = publish_header(body)
        number = response.subscription_id
        recorder = self._owner(number) or await self._deal_with_stranger(number)
        if recorder is None:
            return 0
        if response.more:
            self._unfinished[number] = time.monotonic()
            self._inbox.want_more()
        else:
            self._unfinished.pop(number, None)
        await self._for_group(recorder, recorder.take(response, body, sent_us, reply.received_us))
        self._silence.heard(number, time.monotonic())
        return len(reply.data)

    async def _note_refusal(self, error: ServiceError, asked_for: frozenset[int]) -> None:
        try:
            raise_if_fatal(self._session, error)
        except SubscriptionLost as loss:
            # It says nothing about a subscription that was made after the request.
            for recorder in {self._owner(number) for number in asked_for}:
                await self._give_up(recorder, loss)
        if error.status == StatusCodes.BadTooManyPublishRequests:
            self._inbox.refused_as_too_many()

    async def _deal_with_stranger(self, subscription_id: int) -> Recorder | None:
        """A cut can leave the session with a subscription whose id we never heard. It would use up our requests."""
        await self._channel.call(PROBE)  # if it has only just been made, its group knows of it after this
        if (owner := self._owner(subscription_id)) is None:
            await delete_subscriptions(self._session, [subscription_id])
        return owner

    async def _probe_after_silence(self) -> None:
        """Tells a dead link, after which we resume, from a dead subscription, after which its group starts anew."""
        if self._silence.next_deadline > time.monotonic():
            return
        self._silence.watch(self._subscriptions(), time.monotonic())
        overdue = self._silence.overdue(time.monotonic())
        unprobed = [number for number in overdue if not self._silence.was_probed(number)]
        if unprobed:
            await self._channel.call(PROBE)
        for number in overdue:
            if number in unprobed:
                self._silence.probed(number, time.monotonic())
            else:
                loss = SubscriptionLost("the server answers, but has stopped publishing")
                await self._give_up(self._owner(number), loss)

    async def _send_keyframes(self) -> None:
        if self._members and await self._catalog.retry():
            for recorder in self._members:
                recorder.structures_learned()
        for recorder in self._ready():
            waiting = bool(self._inbox) or not self._unfinished.keys().isdisjoint(recorder.monitored.subscriptions)
            await recorder.send_keyframes(caught_up=recorder.caught_up.is_set() and not waiting)

    async def _for_group(self, recorder: Recorder, work: Awaitable[None]) -> None:
        try:
            await work
        except SubscriptionLost as loss:
            await self._give_up(recorder, loss)

    async def _give_up(self, recorder: Recorder | None, loss: SubscriptionLost) -> None:
        if recorder is not None and (member := self._members.get(recorder)):
            await recorder.flush()
            self.remove(recorder)
            member.on_lost(loss)
