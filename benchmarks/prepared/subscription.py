"""One client's subscription: its monitored items, its Publish requests and the responses that are due."""

import asyncio
import itertools
import struct
import time
from collections import deque

from asyncua import ua
from asyncua.ua.ua_binary import struct_from_binary

from benchmarks.prepared import events
from benchmarks.prepared.responses import STEPS, notifications, now_ticks

# An item to create, after its string identifier: attribute, no index range, no encoding, mode, handle,
# sampling interval, no filter, queue size, discard oldest.
_ITEM_REST = struct.Struct("<18x4sd3xIx")
_STRING_ID = struct.Struct("<3xi")
_CREATED = struct.Struct("<IIdI3x")


class Subscription:
    def __init__(self, plant, send):
        self._plant, self._work, self._send = plant, plant.work, send
        self._id = next(plant.subscription_ids)
        self._handles = []  # in the order of the tags, which all clients keep
        self._requests = deque()
        self._responses = iter(())
        self._per_cycle = self._due = self._quiet_cycles = 0
        self._sequence = 1

    @property
    def item_count(self):
        return len(self._handles)

    def create(self, body):
        asked = struct_from_binary(ua.CreateSubscriptionParameters, body)
        self._keep_alive = asked.RequestedMaxKeepAliveCount
        self._clock = asyncio.create_task(self._keep_time())
        self._plant.subscriptions.add(self)
        return struct.pack(
            "<IdII", self._id, self._work.interval * 1000, asked.RequestedLifetimeCount, self._keep_alive
        )

    def close(self):
        self._clock.cancel()
        self._plant.subscriptions.discard(self)

    def create_items(self, data):
        """Parsed by hand, or this server would take more of the start-up time than the client does."""
        if self._work.format == "event":
            response, responses = events.create_item(self._work, data)
            self._begin(responses)
            return response
        (count,) = struct.unpack_from("<8xi", data)
        position, results = 12, []
        for _ in range(count):
            position += _STRING_ID.size + _STRING_ID.unpack_from(data, position)[0]
            handle, sampling_ms, queue_size = _ITEM_REST.unpack_from(data, position)
            position += _ITEM_REST.size
            self._handles.append(handle)
            results.append(_CREATED.pack(0, len(self._handles), sampling_ms, queue_size))
        if len(self._handles) == self._work.tags:
            self._begin(notifications(self._work, self._plant.steps, self._handles))
        return b"".join([struct.pack("<i", count), *results, struct.pack("<i", 0)])

    def _begin(self, responses):
        self._responses = itertools.cycle(responses)
        self._per_cycle = len(responses) // STEPS
        asyncio.get_running_loop().call_soon(self.add_cycles, 1)  # the first values, after this reply

    def publish(self, request, data):
        self._requests.append((request, *struct.unpack_from("<i", data)))
        self._answer()

    def add_cycles(self, count):
        self._due += count * self._per_cycle
        self._plant.owed += count * self._work.tags * self._work.depth
        self._answer()

    async def _keep_time(self):
        # Separate PLCs do not publish in step, so the sources are spread over the interval.
        interval, sources = self._work.interval, self._work.sources
        phase = interval * (self._id % sources) / sources
        while True:
            await asyncio.sleep(interval - (time.monotonic() - phase) % interval)
            self._quiet_cycles += 1
            if self._plant.flowing:
                self.add_cycles(1)
            elif self._requests and self._quiet_cycles >= self._keep_alive:
                self._respond([])

    def _answer(self):
        while self._requests and self._due:
            count, notification = next(self._responses)
            self._due -= 1
            self._plant.sent.append((time.monotonic(), count))
            self._respond([notification])
            self._sequence += 1
        if self._requests and self._work.saturate and self._plant.flowing:
            self.add_cycles(len(self._requests))

    def _respond(self, notification):
        """With no notification, this is a keep-alive."""
        request, acknowledged = self._requests.popleft()
        more = bool(notification) and self._due % self._per_cycle > 0  # of this cycle
        head = struct.pack("<Ii?Iqi", self._id, 0, more, self._sequence, now_ticks(), len(notification))
        results = struct.pack("<i", acknowledged) + bytes(4 * max(acknowledged, 0)) + struct.pack("<i", 0)
        self._send(request, "Publish", head, *notification, results)
        self._quiet_cycles = 0
