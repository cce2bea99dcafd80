"""The Publish requests that wait on the server, and their responses."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from opcua2mqtt.errors import LinkError
from opcua2mqtt.model import MAX_RESPONSE_BYTES
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.channel import Channel
from opcua2mqtt.opcua.wire.replies import Reply

_FIRST_REQUESTS = 3
_MAX_REQUESTS = 16
_MAX_BYTES = 2 * MAX_RESPONSE_BYTES


class Answer(NamedTuple):
    """The outcome of one Publish request."""

    reply: "asyncio.Future[Reply]"
    asked_for: frozenset[int]  # the subscriptions that there were when it was sent


class Inbox:
    """Keeps enough Publish requests on the server, and holds their answers until they are taken."""

    def __init__(self, channel: Channel) -> None:
        self.outstanding = 0  # sent, and not yet taken
        self._channel = channel
        self._answers: deque[Answer] = deque()
        self._bytes = 0
        self._wanted = _FIRST_REQUESTS
        self._most = _MAX_REQUESTS
        self._woken = asyncio.Event()

    def __bool__(self) -> bool:
        return bool(self._answers)

    def want_more(self, count: int = 1) -> None:
        self._wanted = min(self._wanted + count, _MAX_REQUESTS)

    def refused_as_too_many(self) -> None:
        self._most = max(self.outstanding, 1)

    def room(self, subscriptions: int, response_bytes: int) -> int:
        """How many requests to send now. All of their responses may be here at once."""
        fitting = max(_MAX_BYTES // 2 // max(response_bytes, 1), 1)
        return min(self._wanted + subscriptions - 1, self._most, fitting) - self.outstanding

    @property
    def is_running_low(self) -> bool:
        """Whether the server may soon have to wait for requests."""
        return 3 * self.outstanding <= _MAX_REQUESTS

    def send(self, count: int, acknowledgements: Sequence[tuple[int, int]], subscriptions: frozenset[int]) -> None:
        with self._channel.transport.one_write():
            for index in range(count):
                reply = self._channel.send(encode.publish(() if index else acknowledgements))
                reply.add_done_callback(partial(self._arrived, subscriptions))
                self.outstanding += 1

    def _arrived(self, asked_for: frozenset[int], reply: "asyncio.Future[Reply]") -> None:
        self._bytes += _size(reply)
        if self._bytes > _MAX_BYTES:
            limit = f"the limit of {_MAX_BYTES >> 20} MiB"
            self._channel.transport.fail(LinkError(f"the server's responses pile up past {limit}"))
        self._answers.append(Answer(reply, asked_for))
        self._woken.set()

    def take(self) -> Answer:
        answer = self._answers.popleft()
        self.outstanding -= 1
        self._bytes -= _size(answer.reply)
        return answer

    def wake(self) -> None:
        self._woken.set()

    async def wait(self, until: float) -> None:
        """For an answer, for `wake`, or for that time. It gives other tasks their turn even if an answer is here."""
        if self._answers or self._woken.is_set():
            await asyncio.sleep(0)
        elif until == float("inf"):
            await self._woken.wait()
        else:
            timer = asyncio.get_running_loop().call_later(until - time.monotonic(), self._woken.set)
            try:
                await self._woken.wait()
            finally:
                timer.cancel()
        self._woken.clear()


def _size(reply: "asyncio.Future[Reply]") -> int:
    return 0 if reply.cancelled() or reply.exception() else len(reply.result().data)
