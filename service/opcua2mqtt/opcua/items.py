"""Creates, changes and deletes subscriptions and monitored items until the server has what we want."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import structlog
from asyncua import ua

from opcua2mqtt.codes import StatusCodes, is_bad, status_name
from opcua2mqtt.config import SourceConfig
from opcua2mqtt.errors import DecodeError, ServiceError
from opcua2mqtt.opcua import encode
from opcua2mqtt.opcua.deadband import Band, find_bands
from opcua2mqtt.opcua.monitored import Item, Monitored, Timing, Wish
from opcua2mqtt.opcua.reader import decoding
from opcua2mqtt.opcua.replies import parse, result_count
from opcua2mqtt.opcua.session import Session

log = structlog.get_logger()

_KEEP_ALIVE = 2.0  # seconds; short enough that silence is noticed within ten
_MIN_LIFETIME = 30.0
_VALUES_PER_RESPONSE = 10_000  # about 10 ms of decoding, so that a busy source does not hold up the others
_MAX_SUBSCRIPTIONS = 1000
_MAX_REVISIONS = 20
_CREATED, _MODIFIED = struct.Struct("<IIdI"), struct.Struct("<IdI")


class _Result(NamedTuple):
    status: int
    id: int = 0
    sampling_ms: float = 0
    queue_size: int = 0


_NO_ROOM = _Result(StatusCodes.BadTooManyMonitoredItems)


class Items:
    def __init__(self, session: Session, monitored: Monitored, config: SourceConfig, source_id: str) -> None:
        self._session, self._monitored, self._config, self._source_id = session, monitored, config, source_id
        self._bands: dict[int, Band] = {}

    async def add_subscription(self) -> int:
        asked = self._config.subscribe.publishing_interval
        request = encode.from_asyncua("CreateSubscription", self._timed(ua.CreateSubscriptionParameters(), asked))
        result = parse(await self._session.channel.call(request), ua.CreateSubscriptionResult)
        subscription_id, granted = int(result.SubscriptionId), result.RevisedPublishingInterval / 1000
        if not 0 <= granted < 1e9:
            raise DecodeError(f"the server granted a publishing interval of {granted}s")
        granted, count = granted or asked, result.RevisedMaxKeepAliveCount
        if not math.isclose(granted, asked, rel_tol=0.01):
            self._revised(f"publishing_interval is {granted:g}s in place of {asked:g}s")
            # The counts were meant for the interval that we asked for.
            again = self._timed(ua.ModifySubscriptionParameters(SubscriptionId=subscription_id), granted)
            try:
                reader = await self._session.channel.call(encode.from_asyncua("ModifySubscription", again))
                count = parse(reader, ua.ModifySubscriptionResult).RevisedMaxKeepAliveCount
            except ServiceError:
                self._session.channel.raise_if_failed()
        elif (kept := result.RevisedLifetimeCount * granted) < self._config.reconnect.resume_window - granted:
            self._revised(f"the subscription outlives a lost link by {kept:g}s, less than resume_window")
        self._monitored.subscriptions[subscription_id] = Timing(granted, granted * max(count, 1))
        return subscription_id

    def _timed(
        self, parameters: "ua.CreateSubscriptionParameters | ua.ModifySubscriptionParameters", interval: float
    ) -> object:
        keep_alive = max(1, int(_KEEP_ALIVE / interval))
        lifetime = math.ceil((self._config.reconnect.resume_window or _MIN_LIFETIME) / interval)
        parameters.RequestedPublishingInterval = interval * 1000
        parameters.RequestedMaxKeepAliveCount = keep_alive
        parameters.RequestedLifetimeCount = min(max(lifetime, 3 * keep_alive, 10), 0xFFFF_FFFF)
        parameters.MaxNotificationsPerPublish = _VALUES_PER_RESPONSE
        return parameters

    def wishes(self) -> dict[int, Wish]:
        """By handle, for each tag that was found."""
        defaults, table = self._config.subscribe, self._monitored.tags
        shared: dict[Wish, Wish] = {}
        wishes = {}
        for handle in table.handles():
            _, node, spec, _ = table.tags[handle]
            if node is not None:
                sampling = defaults.sampling_interval if spec.sampling_interval is None else spec.sampling_interval
                wish = Wish(sampling, spec.queue_size or defaults.queue_size, spec.deadband)
                wishes[handle] = shared.setdefault(wish, wish)
        return wishes

    async def reconcile(self, wishes: dict[int, Wish], dead: set[int]) -> dict[int, int]:
        """Leaves alone the items that are as wished, except `dead` ones. Returns the refusals by handle."""
        items = self._monitored.items
        await self._delete([handle for handle in items if handle not in wishes or handle in dead])
        wanted = {handle: wish for handle, wish in wishes.items() if handle not in items or items[handle].wish != wish}
        await self._find_bands(wanted)
        await self._delete(await self._modify([handle for handle in wanted if handle in items], wanted))
        return await self._create([handle for handle in wanted if handle not in items], wanted)

    async def _find_bands(self, wanted: dict[int, Wish]) -> None:
        handles = [handle for handle, wish in wanted.items() if wish.deadband]
        tags = [self._monitored.tags.tags[handle] for handle in handles]
        bands = await find_bands(self._session, self._source_id, tags)
        self._bands = {handle: band for handle, band in zip(handles, bands, strict=True) if band}
        for handle in wanted.keys() & self._monitored.bands:
            del self._monitored.bands[handle]
        self._monitored.bands.update((handle, band.amount) for handle, band in self._bands.items())

    def _parameters(self, handle: int, wish: Wish) -> bytes:
        band = self._bands.get(handle)
        amount = band.amount if band and band.on_server else None
        return encode.monitoring_parameters(handle, wish.sampling_interval, wish.queue_size, amount)

    def _by_subscription(self, handles: Iterable[int]) -> dict[int, list[int]]:
        groups = defaultdict(list)
        for handle in handles:
            groups[self._monitored.items[handle].subscription_id].append(handle)
        return groups

    async def _delete(self, handles: list[int]) -> None:
        for subscription_id, group in self._by_subscription(handles).items():

            async def delete(part: Sequence[int], subscription_id: int = subscription_id) -> None:
                await self._session.channel.call(encode.delete_monitored_items(subscription_id, part))

            item_ids = [self._monitored.items.pop(handle).id for handle in group]
            await self._session.in_parts("MonitoredItems", item_ids, delete)

    async def _modify(self, handles: list[int], wishes: dict[int, Wish]) -> list[int]:
        """Changes items in place, which keeps their queues. Returns those that the server would not change."""
        items, failed = self._monitored.items, []
        for subscription_id, group in self._by_subscription(handles).items():
            encoded = [encode.item_to_modify(items[h].id, self._parameters(h, wishes[h])) for h in group]
            for handle, result in zip(group, await self._call("Modify", subscription_id, encoded), strict=True):
                if is_bad(result.status):
                    failed.append(handle)
                else:
                    self._granted(handle, subscription_id, result._replace(id=items[handle].id), wishes[handle])
        return failed

    async def _create(self, handles: list[int], wishes: dict[int, Wish]) -> dict[int, int]:
        """Fills the subscriptions that there are, and adds more only while that makes room."""
        refused: dict[int, int] = {}
        subscriptions = self._monitored.subscriptions
        for subscription_id in list(subscriptions):
            handles = await self._create_in(subscription_id, handles, wishes, refused)
        while handles and len(subscriptions) < _MAX_SUBSCRIPTIONS:
            try:
                subscription_id = await self.add_subscription()
            except ServiceError:
                self._session.channel.raise_if_failed()
                break
            before = len(self._monitored.items)
            handles = await self._create_in(subscription_id, handles, wishes, refused)
            if len(self._monitored.items) == before:
                del subscriptions[subscription_id]
                request = encode.Request("DeleteSubscriptions", encode.uint32_array([subscription_id]))
                await self._session.channel.call(request)
                break
        return refused | dict.fromkeys(handles, _NO_ROOM.status)

    async def _create_in(
        self, subscription_id: int, handles: list[int], wishes: dict[int, Wish], refused: dict[int, int]
    ) -> list[int]:
        """Returns those for which there was no room."""
        tags, no_room, unfiltered = self._monitored.tags.tags, [], []
        encoded = [
            encode.item_to_create(node, self._parameters(handle, wishes[handle]))
            for handle in handles
            if (node := tags[handle].node_id)
        ]
        for handle, result in zip(handles, await self._call("Create", subscription_id, encoded), strict=True):
            if not is_bad(result.status):
                self._granted(handle, subscription_id, result, wishes[handle])
            elif result.status == _NO_ROOM.status:
                no_room.append(handle)
            elif handle in self._bands and self._bands[handle].on_server:
                log.debug("node.filter_refused", name=tags[handle].name, status=status_name(result.status))
                del self._bands[handle]  # the bridge filters in any case
                unfiltered.append(handle)
            else:
                refused[handle] = result.status
        return no_room + (await self._create_in(subscription_id, unfiltered, wishes, refused) if unfiltered else [])

    async def _call(self, verb: str, subscription_id: int, encoded: list[bytes]) -> list[_Result]:
        full = False

        async def call(part: Sequence[bytes]) -> list[_Result]:
            nonlocal full
            if full:
                return [_NO_ROOM] * len(part)
            try:
                request = encode.monitored_items(f"{verb}MonitoredItems", subscription_id, part)
                reader = await self._session.channel.call(request)
            except ServiceError as error:
                self._session.channel.raise_if_failed()
                if error.status == _NO_ROOM.status and len(part) > 1:
                    # A server that refuses the whole call may have room for some of it.
                    return await call(part[: len(part) // 2]) + await call(part[len(part) // 2 :])
                if error.status not in (_NO_ROOM.status, StatusCodes.BadServiceUnsupported):
                    raise
                full = error.status == _NO_ROOM.status
                return [_Result(error.status)] * len(part)
            results = []
            with decoding():
                for _ in range(result_count(reader, len(part))):
                    fields = reader.unpack(_CREATED if verb == "Create" else _MODIFIED)
                    results.append(_Result(*fields) if verb == "Create" else _Result(fields[0], 0, *fields[1:]))
                    reader.pos = reader.extension_header()[2]
            full = results[-1].status == _NO_ROOM.status
            return results

        parts = await self._session.in_parts("MonitoredItems", encoded, call, lambda status: [_Result(status)])
        return [result for part in parts for result in part]

    def _granted(self, handle: int, subscription_id: int, result: _Result, wish: Wish) -> None:
        queue_size = max(result.queue_size, 1)
        self._monitored.items[handle] = Item(subscription_id, result.id, queue_size, wish)
        asked, granted = wish.sampling_interval, result.sampling_ms / 1000
        if asked and granted > asked * 1.01:
            self._revised(f"sampling_interval is {granted:g}s in place of {asked:g}s")
        if queue_size < wish.queue_size:
            self._revised(f"queue_size is {queue_size} in place of {wish.queue_size}")

    def _revised(self, sentence: str) -> None:
        revised = self._monitored.revised
        if len(revised) < _MAX_REVISIONS and sentence not in revised:
            revised.append(sentence)
