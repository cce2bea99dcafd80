"""Brings a session's subscriptions and monitored items in line with what we want."""

from collections import defaultdict
from collections.abc import Iterable

import structlog

from opcua2mqtt.codes import is_bad, status_name
from opcua2mqtt.config import SourceConfig, SubscribeConfig
from opcua2mqtt.errors import ServiceError
from opcua2mqtt.model import NodeSpec
from opcua2mqtt.opcua.item_calls import NO_ROOM, Grant, create_items, delete_items, modify_items
from opcua2mqtt.opcua.monitored import Item, Monitored, Wish
from opcua2mqtt.opcua.nodes.deadband import find_bands
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.subscriptions import create_subscription, delete_subscription
from opcua2mqtt.opcua.wire import encode

log = structlog.get_logger()

_MAX_SUBSCRIPTIONS = 1000
_MAX_REVISIONS = 20


def wish_for(spec: NodeSpec, defaults: SubscribeConfig) -> Wish:
    sampling = defaults.sampling_interval if spec.sampling_interval is None else spec.sampling_interval
    return Wish(sampling, spec.queue_size or defaults.queue_size, spec.deadband)


class Items:
    def __init__(self, session: Session, monitored: Monitored, config: SourceConfig, source_id: str) -> None:
        self._session, self._monitored, self._config, self._source_id = session, monitored, config, source_id
        # By handle, for the length of one reconcile().
        self._wanted: dict[int, Wish] = {}
        self._server_bands: dict[int, float] = {}
        self._refused: dict[int, int] = {}

    async def add_subscription(self) -> int:
        subscription = await create_subscription(self._session, self._config)
        self._monitored.subscriptions[subscription.id] = subscription.timing
        self._note_revised(subscription.revised)
        return subscription.id

    def wishes(self) -> dict[int, Wish]:
        """By handle, for each tag that was found. Equal wishes are one object, as there may be 200,000."""
        table = self._monitored.tags
        shared: dict[Wish, Wish] = {}
        wishes = {}
        for handle in table.handles():
            if (tag := table.tags[handle]).node_id is not None:
                wish = wish_for(tag.spec, self._config.subscribe)
                wishes[handle] = shared.setdefault(wish, wish)
        return wishes

    async def reconcile(self, wishes: dict[int, Wish], dead: set[int]) -> dict[int, int]:
        """Leaves alone the items that are as wished, except `dead` ones. Returns the refusals by handle."""
        items = self._monitored.items
        await self._delete([handle for handle in items if handle not in wishes or handle in dead])
        self._wanted = {h: wish for h, wish in wishes.items() if h not in items or items[h].wish != wish}
        self._refused = {}
        await self._find_bands()
        unchanged = await self._modify([handle for handle in self._wanted if handle in items])
        await self._delete(unchanged)
        await self._create([handle for handle in self._wanted if handle not in items])
        self._wanted, self._server_bands = {}, {}
        return self._refused

    async def _find_bands(self) -> None:
        monitored = self._monitored
        tags = {handle: monitored.tags.tags[handle] for handle, wish in self._wanted.items() if wish.deadband}
        bands = await find_bands(self._session, list(tags.values()))
        for handle in self._wanted.keys() & monitored.bands:
            del monitored.bands[handle]
        for (handle, tag), band in zip(tags.items(), bands, strict=True):
            if band.amount is not None:
                monitored.bands[handle] = band.amount
                if band.on_server:
                    self._server_bands[handle] = band.amount
            elif band.readable:
                effect = "its percent deadband does not filter"
                log.warning("node.no_range", source=self._source_id, name=tag.name, effect=effect)

    async def _delete(self, handles: list[int]) -> None:
        for subscription_id, group in self._by_subscription(handles).items():
            await delete_items(self._session, subscription_id, [self._monitored.items.pop(h).id for h in group])

    async def _modify(self, handles: list[int]) -> list[int]:
        """Changes items in place, which keeps their queues. Returns those that the server would not change."""
        items, unchanged = self._monitored.items, []
        for subscription_id, group in self._by_subscription(handles).items():
            encoded = [encode.item_to_modify(items[handle].id, self._parameters(handle)) for handle in group]
            for handle, grant in zip(group, await modify_items(self._session, subscription_id, encoded), strict=True):
                if is_bad(grant.status):
                    unchanged.append(handle)
                else:
                    self._record(handle, subscription_id, grant._replace(id=items[handle].id))
        return unchanged

    async def _create(self, handles: list[int]) -> None:
        """Fills the subscriptions that there are, and adds more only while that makes room."""
        subscriptions, items = self._monitored.subscriptions, self._monitored.items
        for subscription_id in list(subscriptions):
            handles = await self._create_in(subscription_id, handles)
        while handles and len(subscriptions) < _MAX_SUBSCRIPTIONS:
            try:
                subscription_id = await self.add_subscription()
            except ServiceError as error:
                self._session.raise_if_fatal(error)
                break
            count = len(items)
            handles = await self._create_in(subscription_id, handles)
            if len(items) == count:
                del subscriptions[subscription_id]
                await delete_subscription(self._session, subscription_id)
                break
        self._refused |= dict.fromkeys(handles, NO_ROOM)

    async def _create_in(self, subscription_id: int, handles: list[int]) -> list[int]:
        """Returns those for which there was no room."""
        tags, no_room, without_filter = self._monitored.tags.tags, [], []
        encoded = [encode.item_to_create(node, self._parameters(h)) for h in handles if (node := tags[h].node_id)]
        for handle, grant in zip(handles, await create_items(self._session, subscription_id, encoded), strict=True):
            if not is_bad(grant.status):
                self._record(handle, subscription_id, grant)
            elif grant.status == NO_ROOM:
                no_room.append(handle)
            elif self._server_bands.pop(handle, None) is not None:
                # Servers refuse a filter with all sorts of statuses. The bridge filters in any case.
                log.debug("node.filter_refused", name=tags[handle].name, status=status_name(grant.status))
                without_filter.append(handle)
            else:
                self._refused[handle] = grant.status
        if without_filter:
            no_room += await self._create_in(subscription_id, without_filter)
        return no_room

    def _parameters(self, handle: int) -> bytes:
        sampling_interval, queue_size, _ = self._wanted[handle]
        return encode.monitoring_parameters(handle, sampling_interval, queue_size, self._server_bands.get(handle))

    def _by_subscription(self, handles: Iterable[int]) -> dict[int, list[int]]:
        groups = defaultdict(list)
        for handle in handles:
            groups[self._monitored.items[handle].subscription_id].append(handle)
        return groups

    def _record(self, handle: int, subscription_id: int, grant: Grant) -> None:
        wish = self._wanted[handle]
        self._monitored.items[handle] = Item(subscription_id, grant.id, max(grant.queue_size, 1), wish)
        self._note_revised(grant.short_of(wish))

    def _note_revised(self, sentences: list[str]) -> None:
        revised = self._monitored.revised
        for sentence in sentences:
            if len(revised) < _MAX_REVISIONS and sentence not in revised:
                revised.append(sentence)
