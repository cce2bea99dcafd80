"""The Publish loop: keeps enough requests waiting on the server, and notices when the answers stop."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.config import SubscribeConfig
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.model import EPOCH_TICKS, MAX_RESPONSE_BYTES
from opcua2mqtt.opcua.keyframes import Keyframes
from opcua2mqtt.opcua.monitored import Monitored, Timing
from opcua2mqtt.opcua.recorder import Recorder, SubscriptionLost, raise_if_fatal
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.channel import PROBE
from opcua2mqtt.opcua.wire.decode import notification, publish_header
from opcua2mqtt.opcua.wire.replies import Reply, open_reply

_MAX_REQUESTS = 16
_MAX_INBOX_BYTES = 2 * MAX_RESPONSE_BYTES
# Most of the cost of a response is the same for a group of them: a commit, and a write to each socket.
_GROUP_BYTES = 300_000  # about 10,000 values, after which the other tasks get their turn
_GROUP_WAIT = 0.1  # seconds for the responses that the server says are on their way
_NOTICE_WITHIN = 9.5  # seconds, or three publishing intervals if that is longer


@dataclass(slots=True)
class _Pulse:
    """One subscription's signs of life."""

    timing: Timing
    due: float = 0  # when silence becomes suspect
    doubted: bool = False

    @property
    def patience(self) -> float:
        return max(5.0, self.timing.keep_alive + max(self.timing.publishing / 2, 1.5))

    def heard(self) -> "_Pulse":
        self.due, self.doubted = time.monotonic() + self.patience, False
        return self


class Publishing:
    def __init__(
        self,
        session: Session,
        catalog: Catalog,
        monitored: Monitored,
        config: SubscribeConfig,
        sink: Sink,
        on_unknown_nodes: Callable[[set[int]], None],
    ) -> None:
        self._session, self._channel, self._monitored, self._config = session, session.channel, monitored, config
        self._catalog = catalog
        self._recorder = Recorder(session, catalog, monitored, config, sink, on_unknown_nodes)
        self._keyframes = Keyframes(session, catalog, monitored, config.keyframe_interval, sink)
        self._pulses: dict[int, _Pulse] = {}
        self._inbox: asyncio.Queue[asyncio.Future[Reply]] = asyncio.Queue()  # holds no more than is outstanding
        self._inbox_bytes = self._group_bytes = 0
        self._outstanding = 0
        self._most = _MAX_REQUESTS
        self._wanted = 3

    async def catch_up(self) -> None:
        await self._recorder.catch_up()

    async def run(self) -> None:
        asked = time.monotonic()
        await self._channel.call(PROBE)
        round_trip = time.monotonic() - asked
        self._wanted += int(round_trip / self._config.publishing_interval)
        subscriptions = self._monitored.subscriptions
        try:
            while True:
                if self._pulses.keys() != subscriptions.keys():
                    self._pulses = {id: self._pulses.get(id) or _Pulse(t).heard() for id, t in subscriptions.items()}
                self._send_requests()
                await self._take_group()
                await self._keyframes.send_if_due(values_current=not self._recorder.values_missing)
        finally:
            self._recorder.finish()

    def _send_requests(self) -> None:
        with self._channel.transport.one_write():
            while self._outstanding < min(self._wanted + len(self._pulses) - 1, self._most):
                request = encode.publish(self._recorder.to_acknowledge)
                self._channel.send(request).add_done_callback(self._arrived)
                self._recorder.to_acknowledge = []
                self._outstanding += 1

    def _arrived(self, future: "asyncio.Future[Reply]") -> None:
        if not future.cancelled() and future.exception() is None:
            self._inbox_bytes += len(future.result().data)
            if self._inbox_bytes > _MAX_INBOX_BYTES:
                limit = f"the limit of {_MAX_INBOX_BYTES >> 20} MiB"
                self._channel.transport.fail(LinkError(f"the server's responses pile up past {limit}"))
        self._inbox.put_nowait(future)

    async def _take_group(self) -> None:
        if not self._inbox.empty():
            await asyncio.sleep(0)  # a backlog must not starve the other tasks
        future = await self._next_response(min(self._keyframes.due_at, *(pulse.due for pulse in self._pulses.values())))
        if future is None:
            return await self._doubt_silence()
        started, self._group_bytes = time.monotonic(), 0
        try:
            while future is not None:
                more = await self._handle(future)
                if self._group_bytes >= _GROUP_BYTES or (self._inbox.empty() and not (more and self._outstanding)):
                    break
                future = await self._next_response(started + _GROUP_WAIT)
        except LinkError:
            await self._recorder.flush()  # it may not be possible to fetch these again
            raise
        await self._recorder.flush()
        await self._complete_values(caught_up=not more and self._inbox.empty())
        if self._group_bytes:
            for pulse in self._pulses.values():
                pulse.due += time.monotonic() - started  # the server cannot be blamed for the time that we took
        return None

    async def _next_response(self, until: float) -> "asyncio.Future[Reply] | None":
        if self._inbox.empty():
            with suppress(TimeoutError):
                async with asyncio.timeout(until - time.monotonic()):
                    return await self._inbox.get()
        return None if self._inbox.empty() else self._inbox.get_nowait()

    async def _doubt_silence(self) -> None:
        """Tells a dead link, after which we resume, from a dead subscription, after which we start anew."""
        pulse = min(self._pulses.values(), key=lambda pulse: pulse.due)
        if time.monotonic() < pulse.due:
            return
        if pulse.doubted:
            raise SubscriptionLost("the server answers, but has stopped publishing")
        left = max(_NOTICE_WITHIN, 3 * pulse.timing.publishing) - pulse.patience
        await self._channel.call(PROBE, min(max(left, 1), self._channel.timeout))
        pulse.doubted, pulse.due = True, time.monotonic() + max(1, min(left, pulse.timing.publishing) / 2)

    async def _handle(self, future: "asyncio.Future[Reply]") -> bool:
        """Returns whether the server has more waiting."""
        self._outstanding -= 1
        try:
            reply = future.result()
            self._inbox_bytes -= len(reply.data)
            reader, sent_us = open_reply(reply, "Publish")
        except ServiceError as error:
            raise_if_fatal(self._session, error)
            if error.status == StatusCodes.BadTooManyPublishRequests and self._outstanding:
                self._most = self._outstanding
                return False
            return await self._useless_answer()
        subscription_id, more = publish_header(reader)
        if subscription_id not in self._monitored.subscriptions:
            return await self._useless_answer()
        if more:
            self._wanted = min(self._wanted + 1, _MAX_REQUESTS)
        message = await self._catalog.decode(reader, notification)
        if not message.publish_ticks and sent_us:  # node-opcua leaves it out
            message.publish_ticks = sent_us * 10 + EPOCH_TICKS
        await self._recorder.take(subscription_id, message, reply.received_us, more)
        self._group_bytes += len(reply.data)
        if subscription_id in self._pulses:
            self._pulses[subscription_id].heard()
        return more

    async def _complete_values(self, *, caught_up: bool) -> None:
        if await self._catalog.retry():
            # Structures that went out as null can be decoded now, and the server will not send them again.
            self._monitored.tags.forget()
            self._recorder.values_missing = self._keyframes.owed = True
        if self._recorder.values_missing and caught_up:
            await self._keyframes.read_missing_values()
            self._recorder.values_missing = False

    async def _useless_answer(self) -> bool:
        """If a message went with it, the next one shows the hole. If all are like this, that counts as silence."""
        await self._recorder.flush()
        await self._channel.sleep(0.1)
        await self._doubt_silence()
        return False
