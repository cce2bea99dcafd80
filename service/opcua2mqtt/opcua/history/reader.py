"""Asks one session's server for history, gently.

- After each request the server is left alone for as long as it took to answer.
- Every continuation point is followed or released.
- A node that the server cannot serve costs no other node anything.
"""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from asyncua import ua

from opcua2mqtt.codes import StatusCodes, is_bad, status_name
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.model import EPOCH_TICKS, MAX_NODES, MAX_RESPONSE_BYTES, Batch, NodeId
from opcua2mqtt.opcua.history import messages
from opcua2mqtt.opcua.history.messages import Query
from opcua2mqtt.opcua.history.slicing import MILLISECOND, SECOND, Entry, Portions, Slice, has_value_before, newest_entry
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.session.sizes import TOO_MUCH
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.opcua.wire.builtin import Reader, TooManyElements
from opcua2mqtt.opcua.wire.encode import Request
from opcua2mqtt.opcua.wire.replies import open_reply

_HISTORY_READ = 4  # the bit of AccessLevel
# Each node of a request may need a continuation point.
_NODE_LIMITS = (
    NodeId(0, ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerHistoryReadData),
    NodeId(0, ua.ObjectIds.Server_ServerCapabilities_MaxHistoryContinuationPoints),
)
_MAX_PAGES = 2000  # for one query
_MAX_VALUES = 500_000
_DAY = 86_400 * SECOND
_DECADE = 3650 * _DAY
_NO_DATA = (StatusCodes.BadNoData, StatusCodes.BadNoDataAvailable)
_NOT_OFFERED = (
    StatusCodes.BadServiceUnsupported,
    StatusCodes.BadNotImplemented,
    StatusCodes.BadNotSupported,
    StatusCodes.BadHistoryOperationUnsupported,
    StatusCodes.BadUserAccessDenied,
)
_MAY_PASS = (
    StatusCodes.BadTimeout,
    StatusCodes.BadServerTooBusy,
    StatusCodes.BadResourceUnavailable,
    StatusCodes.BadCommunicationError,
    StatusCodes.BadNoCommunication,
    StatusCodes.BadContinuationPointInvalid,
    StatusCodes.BadNoContinuationPoints,
)


@dataclass(slots=True)
class _Answer:
    """All pages of one node."""

    status: int = 0
    batches: list[Batch] = field(default_factory=list)
    values: int = 0


async def announced(session: Session, nodes: Sequence[NodeId]) -> list[bool]:
    """Whether the server says of each node that it has history."""
    levels = (await session.read(nodes, ua.AttributeIds.AccessLevel)).values
    return [isinstance(level, int) and bool(level & _HISTORY_READ) for level in levels]


class HistoryReader:
    """All groups of a session share it, and each holds `turn` while it reads."""

    def __init__(self, session: Session, catalog: Catalog) -> None:
        self.session = session
        self.turn = asyncio.Lock()
        self._catalog = catalog
        self._node_limit: int | None = None

    async def fill(
        self, piece: Slice, nodes: Mapping[int, NodeId], portions: Portions, *, insist: bool
    ) -> dict[int, int]:
        """Returns the status of each handle that the server refuses. With `insist`, one that may pass is raised."""
        refused = {}
        left = list(nodes)
        while left and piece.end > piece.start:
            # Only values with one timestamp fill the shortest slice, and they cannot be had in any other way.
            query = Query(piece.start, piece.end, 0 if piece.is_shortest else portions.count)
            for handle, answer in (await self._ask_next(left, nodes, query, portions)).items():
                if insist and answer.status in _MAY_PASS:
                    raise ServiceError(answer.status, f"the server refused HistoryRead: {status_name(answer.status)}")
                if is_bad(answer.status):
                    refused[handle] = answer.status
                else:
                    piece.add(handle, Batch.joined(answer.batches), cut_off=0 < query.count <= answer.values)
        return refused

    async def reaching_back(self, nodes: Mapping[int, NodeId], ticks: int, portions: Portions) -> set[int]:
        """The handles whose oldest value in the history is no later than that."""
        query = Query(_long_before(ticks), ticks + MILLISECOND, 1)
        reaching = set()
        left = list(nodes)
        while left:
            for handle, answer in (await self._ask_next(left, nodes, query, portions)).items():
                if has_value_before(Batch.joined(answer.batches), query.end):
                    reaching.add(handle)
        return reaching

    async def furthest(self, nodes: Mapping[int, NodeId], ticks: int, portions: Portions) -> dict[int, Entry | None]:
        """For each handle, an entry of its history from that time on, or else the last one before it.

        It is None where a later look may show more: the server refuses only for now, or only to read backwards.
        """
        found: dict[int, Entry | None] = {}
        readable = set()
        for query in (Query(ticks, ticks + _DECADE, 1), Query(ticks, _long_before(ticks), 1)):
            left = [handle for handle in nodes if handle not in found]
            while left:
                for handle, answer in (await self._ask_next(left, nodes, query, portions)).items():
                    if entry := newest_entry(Batch.joined(answer.batches)):
                        found[handle] = entry
                    elif not is_bad(answer.status):
                        readable.add(handle)
                    elif handle in readable or answer.status in _MAY_PASS:
                        found[handle] = None
        return found

    async def _ask_next(
        self, left: list[int], nodes: Mapping[int, NodeId], query: Query, portions: Portions
    ) -> dict[int, _Answer]:
        """Asks for the first few of these handles, and takes those out that need not be asked for again."""
        if self._node_limit is None:
            limits = (await self.session.read(_NODE_LIMITS)).values
            self._node_limit = min((each for each in limits if isinstance(each, int) and each > 0), default=MAX_NODES)
        handles = left[: min(portions.nodes, self._node_limit)]
        try:
            answers = await self._ask([nodes[handle] for handle in handles], query)
        except TooManyElements:
            answers = [_Answer(StatusCodes.BadEncodingLimitsExceeded) for _ in handles]
        except ServiceError as error:
            self.session.channel.raise_if_failed()
            if error.status not in TOO_MUCH and error.status not in _NOT_OFFERED:
                raise
            answers = [_Answer(error.status) for _ in handles]
        again = _make_smaller(portions, answers)
        left[: len(handles)] = [handles[i] for i in sorted(again)]
        return {handle: answers[i] for i, handle in enumerate(handles) if i not in again}

    async def _ask(self, nodes: Sequence[NodeId], query: Query) -> list[_Answer]:
        """Follows each node's pages until it has `query.count` values, or there are no more."""
        answers = [_Answer() for _ in nodes]
        points: dict[int, bytes | None] = dict.fromkeys(range(len(nodes)))
        size = 0
        try:
            for _ in range(_MAX_PAGES):
                wanted = [i for i in points if not 0 < query.count <= answers[i].values]
                if not wanted:
                    return answers
                if size > MAX_RESPONSE_BYTES or sum(answer.values for answer in answers) > _MAX_VALUES:
                    break
                body = await self._call(messages.request(query, [(nodes[i], points.pop(i)) for i in wanted]))
                size += len(body.data)
                pages = await self._catalog.decode(body, partial(messages.pages, expected=len(wanted)))
                for i, page in zip(wanted, pages, strict=True):
                    answers[i].status = 0 if page.status in _NO_DATA else page.status
                    answers[i].batches.append(page.batch)
                    answers[i].values += len(page.batch)
                    if page.point and not is_bad(page.status):
                        points[i] = page.point
            raise TooManyElements("the server's history has more pages than the limit")
        finally:
            await self._release(query, [(nodes[i], point) for i, point in points.items()])

    async def _release(self, query: Query, points: Sequence[tuple[NodeId, bytes | None]]) -> None:
        task = asyncio.current_task()
        if points and not (task and task.cancelling()):  # a stop does not wait for the server
            with suppress(LinkError):
                await self._call(messages.request(query, points, release=True))

    async def _call(self, request: Request) -> Reader:
        """Not `Channel.call`, which would take the time that the server needs for a difference of the clocks."""
        channel = self.session.channel
        started = time.monotonic()
        reply = await channel.wait(channel.send(request, channel.timeout), request.service, channel.timeout)
        await channel.sleep(time.monotonic() - started)
        return open_reply(reply, request.service)[0]


def _long_before(ticks: int) -> int:
    return max(min(EPOCH_TICKS, ticks - _DAY), MILLISECOND)


def _make_smaller(portions: Portions, answers: Sequence[_Answer]) -> set[int]:
    """Returns the places of the nodes that a smaller request may get an answer for."""
    too_many = (StatusCodes.BadNoContinuationPoints, StatusCodes.BadTooManyOperations)
    crowded_out = {i for i, answer in enumerate(answers) if answer.status in too_many}
    if crowded_out and len(answers) > 1:
        portions.nodes = len(answers) - len(crowded_out) or len(answers) // 2
        return crowded_out
    too_large = {i for i, answer in enumerate(answers) if answer.status in TOO_MUCH}
    return too_large if too_large and portions.shrink(len(answers)) else set()
