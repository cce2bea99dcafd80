"""Calls in an activated session, divided to fit the server."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from asyncua import ua

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.model import TOO_LARGE, Batch, NodeId, now_us
from opcua2mqtt.opcua.session.sizes import LIMIT_NODES, TOO_MUCH, CallSizes
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader, Structures, decoding
from opcua2mqtt.opcua.wire.channel import PROBE, Channel
from opcua2mqtt.opcua.wire.decode import read_results
from opcua2mqtt.opcua.wire.replies import result_count

T = TypeVar("T")
R = TypeVar("R")

SHORT_SESSION = 30.0  # seconds, for a session that nobody will resume

_FATAL = {
    StatusCodes.BadSessionIdInvalid,
    StatusCodes.BadSessionClosed,
    StatusCodes.BadSessionNotActivated,
    StatusCodes.BadSecureChannelIdInvalid,
    StatusCodes.BadSecureChannelClosed,
    StatusCodes.BadServerHalted,
    StatusCodes.BadShutdown,
    StatusCodes.BadTimeout,
}
_MAX_REREADS = 16

# Turns the body of a ReadResponse into values. It may have to ask the server how its structures are laid out.
ReadDecoder = Callable[[Reader], Awaitable[Batch]]


class Session:
    """An activated session on one channel, with what its server has told about itself."""

    def __init__(self, channel: Channel, sizes: CallSizes) -> None:
        self.channel = channel
        self.sizes = sizes
        self.timeout = 0.0  # seconds for which the server keeps it without a request
        self.server_started: str | None = None  # tells one run of the server from the next
        self._namespaces: dict[str, int] | None = None

    def raise_if_fatal(self, error: ServiceError) -> None:
        """Returns if the server has refused just that request, and the session can go on."""
        self.channel.raise_if_failed()
        if error.status in _FATAL:
            raise error

    async def raise_unless_alive(self, error: LinkError) -> None:
        """Returns if only that request was to blame. A gateway times out over one dead device, and serves the rest."""
        self.channel.raise_if_failed()
        if not isinstance(error, ServiceError) or error.status in _FATAL:
            await self.channel.call(PROBE)

    async def namespaces(self, *, afresh: bool = False) -> dict[str, int]:
        """Indexes by URI. A PLC that is still starting may add some later."""
        if self._namespaces is None or afresh:
            uris = (await self.read([NodeId(0, ua.ObjectIds.Server_NamespaceArray)])).values[0]
            if not isinstance(uris, list):
                return self._namespaces or {}
            listed = list(enumerate(uris[:0x10000]))
            self._namespaces = {uri: index for index, uri in reversed(listed) if isinstance(uri, str)}
        return self._namespaces

    async def learn_server(self) -> None:
        """Reads the server's start time and its OperationLimits."""
        nodes = [NodeId(0, number) for number in (ua.ObjectIds.Server_ServerStatus_StartTime, *LIMIT_NODES.values())]
        started, *limits = (await self.read(nodes)).values
        self.server_started = started if isinstance(started, str) else None
        self.sizes.advertised = {
            service: limit
            for service, limit in zip(LIMIT_NODES, limits, strict=True)
            if isinstance(limit, int) and limit > 0
        }

    async def in_parts(
        self,
        service: str,
        items: Sequence[T],
        call: Callable[[Sequence[T]], Awaitable[R]],
        too_large: Callable[[int], R] | None = None,
    ) -> list[R]:
        """One call after another, each as large as the server takes. `service` is a key of LIMIT_NODES.

        `too_large` makes the result for an item that the server refuses even alone, from the status.
        """
        sizes = self.sizes
        done = 0
        size_before = sizes.size(service)
        results: list[R] = []
        while done < len(items):
            part = items[done : done + sizes.size(service)]
            had_worked = sizes.has_worked(service, len(part))
            try:
                results.append(await call(part))
                sizes.succeeded(service, len(part))
            except LinkError as error:
                status = error.status if isinstance(error, ServiceError) else None
                if status is None or status == StatusCodes.BadTimeout or self.channel.transport.failure:
                    sizes.unanswered(service, len(part), had_worked=had_worked)
                    raise
                if status in TOO_MUCH and len(part) > 1:
                    sizes.refused(service, len(part))
                    continue
                if status not in TOO_MUCH or too_large is None:
                    raise
                sizes.learned[service] = size_before  # this item was to blame, and not their number
                results.append(too_large(status))
            done += len(part)
        return results

    async def read(self, nodes: Sequence[NodeId], attribute: int = encode.VALUE) -> Batch:
        """One result for each node, in order. Structures come out as null: `Catalog.read` decodes them."""
        value_ids = [encode.read_value_id(node, attribute) for node in nodes]
        return await self.read_encoded(value_ids, with_structures({}))

    async def read_encoded(self, value_ids: Sequence[bytes], decode: ReadDecoder) -> Batch:
        async def read_part(part: Sequence[bytes]) -> Batch:
            # What follows an undecodable value, or one that used up the response's elements, is asked for again.
            batches = []
            for _ in range(_MAX_REREADS):
                reader = await self.channel.call(encode.read(part))
                with decoding():
                    result_count(Reader(bytes(reader.data), reader.pos), len(part))
                batch = await decode(reader)
                batches.append(batch)
                if not (part := part[len(batch) :]):
                    return Batch.joined(batches)
            return Batch.joined([*batches, Batch.failed([StatusCodes.BadDecodingError] * len(part))])

        batch = Batch.joined(await self.in_parts("Read", value_ids, read_part, lambda status: Batch.failed([status])))
        batch.received_us = now_us()
        return batch

    async def keep_alive(self, period: float) -> None:
        """Asks something of the server whenever nothing else has for `period` seconds."""
        while True:
            idle = time.monotonic() - self.channel.transport.last_sent
            if idle < period:
                await asyncio.sleep(period - idle)
            else:
                await self.channel.call(PROBE)


def with_structures(structures: Structures) -> ReadDecoder:
    """Decodes these structures, and asks the server about no other."""

    async def decode(body: Reader) -> Batch:
        return settled_results(Reader(bytes(body.data), body.pos, structures))

    return decode


def settled_results(reader: Reader) -> Batch:
    """The first values of a ReadResponse, at least one: those that another Read would not make any better."""
    batch, damage = read_results(reader)
    # Unless it is the first, a value may be too large only because of those before it.
    if too_large := [i for i, word in batch.unsupported.items() if word == TOO_LARGE]:
        return batch.take(range(max(min(too_large), 1)))
    if damage and not (batch and reader.unsupported == TOO_LARGE):
        return Batch.joined([batch, Batch.failed([StatusCodes.BadDecodingError])])
    return batch
