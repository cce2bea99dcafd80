"""Brings a group's subscriptions and monitored items in line with what we ask."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping

import structlog

from opcua2mqtt.codes import is_bad, status_name
from opcua2mqtt.errors import ServiceError
from opcua2mqtt.opcua.nodes.refusals import REFUSALS
from opcua2mqtt.opcua.pacing import paced
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.subscription import sizing
from opcua2mqtt.opcua.subscription.calls import create_subscription, delete_subscriptions, modify_subscription
from opcua2mqtt.opcua.subscription.item_calls import NO_ROOM, Grant, create_items, delete_items, modify_items
from opcua2mqtt.opcua.subscription.monitored import Item, ItemRequest, Monitored, SubscriptionRequest, Terms
from opcua2mqtt.opcua.wire import encode

log = structlog.get_logger()

_MAX_SUBSCRIPTIONS = 1000


class Items:
    """Makes the calls that change what a server monitors for one group, and keeps `monitored` true to them."""

    def __init__(
        self, session: Session, monitored: Monitored, publishing_interval: float, resume_window: float
    ) -> None:
        self.made_again = False  # whether the last `reconcile` had to replace items, which costs what they had queued
        self.eager_keep_alive = False  # whether to ask for keep-alives as often as servers give them
        self._session = session
        self._monitored = monitored
        self._publishing_interval = publishing_interval
        self._resume_window = resume_window
        self._shared_terms: dict[Terms, Terms] = {}
        # These last for one `reconcile`, and are by handle.
        self._requests: Mapping[int, ItemRequest] = {}
        self._slowed_to: dict[int, float] = {}
        self._filter_refused: set[int] = set()
        self._refused: dict[int, int] = {}

    async def reconcile(self, requests: Mapping[int, ItemRequest], dead: set[int]) -> dict[int, int]:
        """Leaves alone the items that are as requested, except `dead` ones. Returns the refusals by handle."""
        monitored = self._monitored
        items = monitored.items
        self.made_again = False
        self._requests = requests
        self._slowed_to = {}
        self._filter_refused = set()
        self._refused = {}
        if not monitored.subscriptions:
            await self._add_subscription()
        await self._delete([handle async for handle in paced(items) if handle not in requests or handle in dead])
        await self._change([h async for h, item in paced(items.items()) if item.terms.requested != requests[h]])
        await self._create([handle for handle in requests if handle not in items and handle not in self._refused])
        self._note_terms()
        await self.tune_subscriptions()
        await self._slow_down_short_queues()
        self._requests = {}
        return self._refused

    async def tune_subscriptions(self) -> None:
        """Publishes fast enough for the queues that were granted, in responses that their values cannot burst."""
        subscriptions = self._monitored.subscriptions
        items = self._monitored.items
        request = self._subscription_request(items, lambda handle: items[handle].terms.queue_size)
        for number, current in list(subscriptions.items()):
            subscriptions[number] = await modify_subscription(
                self._session, number, current, request, self._resume_window
            )

    async def queues_are_too_large(self, requests: Mapping[int, ItemRequest], refused: Mapping[int, int]) -> bool:
        """Whether `auto` queues were refused for their size. No status says so for sure, so a few are tried smaller."""
        suspects = [
            handle
            for handle, status in refused.items()
            if status not in REFUSALS and requests[handle].auto and requests[handle].queue_size > sizing.MIN_QUEUE
        ]
        for handle in dict.fromkeys(suspects[:1] + suspects[-1:]):
            if await self._is_granted_smallest_queue(handle, requests[handle]):
                return True
        return False

    async def _is_granted_smallest_queue(self, handle: int, request: ItemRequest) -> bool:
        node = self._monitored.tags.tags[handle].node_id
        assert node is not None
        parameters = encode.monitoring_parameters(handle, request.sampling_interval, sizing.MIN_QUEUE, None)
        subscription_id = next(reversed(self._monitored.subscriptions))
        [grant] = await create_items(self._session, subscription_id, [encode.item_to_create(node, parameters)])
        if not is_bad(grant.status):
            await delete_items(self._session, subscription_id, [grant.id])
        return not is_bad(grant.status)

    def _subscription_request(self, handles: Container[int], queue_size: Callable[[int], int]) -> SubscriptionRequest:
        bulks = self._monitored.bulks
        large = [(bulk.size, queue_size(handle)) for handle, bulk in bulks.items() if bulk.size and handle in handles]
        max_values, self._monitored.response_bytes = sizing.response_size(large)
        request = sizing.subscription_request(self._publishing_interval, self._monitored.terms, max_values)
        return request._replace(keep_alive=0) if self.eager_keep_alive else request

    async def _add_subscription(self) -> int:
        request = self._subscription_request(self._requests, lambda handle: self._requests[handle].queue_size)
        number, subscription = await create_subscription(self._session, request, self._resume_window)
        self._monitored.subscriptions[number] = subscription
        return number

    async def _delete(self, handles: list[int]) -> None:
        monitored = self._monitored
        for subscription_id, part in self._by_subscription(handles).items():
            await delete_items(self._session, subscription_id, [monitored.items.pop(handle).id for handle in part])
        for handle in handles:
            monitored.tags.bands.pop(handle, None)

    async def _change(self, handles: list[int]) -> None:
        """In place, which keeps their queues. An item that the server will not change is made again."""
        items = self._monitored.items
        unchanged = []
        for subscription_id, part in self._by_subscription(handles).items():
            encoded = [
                encode.item_to_modify(items[handle].id, self._parameters(handle)) async for handle in paced(part)
            ]
            grants = await modify_items(self._session, subscription_id, encoded)
            async for handle, grant in paced(zip(part, grants, strict=True)):
                item = items[handle]
                if not is_bad(grant.status):
                    self._record(handle, subscription_id, grant._replace(id=item.id))
                elif self._is_good_enough(handle):
                    items[handle] = item._replace(
                        terms=self._shared(item.terms._replace(requested=self._requests[handle]))
                    )
                else:
                    unchanged.append(handle)
        self.made_again |= bool(unchanged)
        await self._delete(unchanged)
        await self._create(unchanged)

    def _is_good_enough(self, handle: int) -> bool:
        """Another size for an `auto` queue is not worth the values that the present one holds."""
        request = self._requests[handle]
        before = self._monitored.items[handle].terms.requested
        same_otherwise = before._replace(queue_size=request.queue_size, auto=True) == request
        return same_otherwise and handle not in self._slowed_to

    async def _create(self, handles: list[int]) -> None:
        """Fills the subscriptions that there are, and adds more only while that makes room."""
        subscriptions = self._monitored.subscriptions
        items = self._monitored.items
        for subscription_id in list(subscriptions):
            handles = await self._create_in(subscription_id, handles)
        while handles and len(subscriptions) < _MAX_SUBSCRIPTIONS:
            try:
                subscription_id = await self._add_subscription()
            except ServiceError as error:
                self._session.raise_if_fatal(error)
                break
            count = len(items)
            handles = await self._create_in(subscription_id, handles)
            if len(items) == count:
                del subscriptions[subscription_id]
                await delete_subscriptions(self._session, [subscription_id])
                break
        self._refused |= dict.fromkeys(handles, NO_ROOM)

    async def _create_in(self, subscription_id: int, handles: list[int]) -> list[int]:
        """Returns those for which there was no room."""
        tags = self._monitored.tags.tags
        no_room = []
        without_filter = []
        encoded = [
            encode.item_to_create(node, self._parameters(h)) async for h in paced(handles) if (node := tags[h].node_id)
        ]
        grants = await create_items(self._session, subscription_id, encoded)
        async for handle, grant in paced(zip(handles, grants, strict=True)):
            if not is_bad(grant.status):
                self._record(handle, subscription_id, grant)
            elif grant.status == NO_ROOM:
                no_room.append(handle)
            elif self._server_band(handle) is not None:
                # Servers refuse a filter with all sorts of statuses. The bridge then filters.
                log.debug("node.filter_refused", name=tags[handle].name, status=status_name(grant.status))
                self._filter_refused.add(handle)
                without_filter.append(handle)
            else:
                self._refused[handle] = grant.status
        if without_filter:
            no_room += await self._create_in(subscription_id, without_filter)
        return no_room

    async def _slow_down_short_queues(self) -> None:
        """For a server that grants neither the queue nor a faster cycle."""
        monitored = self._monitored
        interval = max(subscription.publishing_interval for subscription in monitored.subscriptions.values())
        short = {terms for terms in monitored.terms if not (terms.slowed_to or sizing.holds_a_cycle(terms, interval))}
        if short:
            self._slowed_to = {
                handle: sizing.slower_sampling(item.terms, interval)
                for handle, item in monitored.items.items()
                if item.terms in short
            }
            await self._change(list(self._slowed_to))
            self._note_terms()

    def _server_band(self, handle: int) -> float | None:
        band = self._requests[handle].band
        return band.amount if band and band.on_server and handle not in self._filter_refused else None

    def _parameters(self, handle: int) -> bytes:
        request = self._requests[handle]
        sampling_interval = self._slowed_to.get(handle, request.sampling_interval)
        return encode.monitoring_parameters(handle, sampling_interval, request.queue_size, self._server_band(handle))

    def _by_subscription(self, handles: Iterable[int]) -> dict[int, list[int]]:
        parts = defaultdict(list)
        for handle in handles:
            parts[self._monitored.items[handle].subscription_id].append(handle)
        return parts

    def _record(self, handle: int, subscription_id: int, grant: Grant) -> None:
        monitored = self._monitored
        request = self._requests[handle]
        terms = granted_terms(request, grant)._replace(slowed_to=self._slowed_to.get(handle, 0))
        monitored.items[handle] = Item(subscription_id, grant.id, self._shared(terms))
        if request.band:
            monitored.tags.bands[handle] = request.band._replace(on_server=self._server_band(handle) is not None)
        else:
            monitored.tags.bands.pop(handle, None)

    def _shared(self, terms: Terms) -> Terms:
        if terms not in self._shared_terms:
            self._shared_terms[terms] = terms
            self._monitored.terms.add(terms)
        return self._shared_terms[terms]

    def _note_terms(self) -> None:
        self._monitored.terms = {item.terms for item in self._monitored.items.values()}
        self._shared_terms = {terms: terms for terms in self._monitored.terms}


def granted_terms(request: ItemRequest, grant: Grant) -> Terms:
    sampling_interval = grant.sampling_ms / 1000 if 0 < grant.sampling_ms < 1e12 else 0
    return Terms(request, max(grant.queue_size, 1), sampling_interval)
