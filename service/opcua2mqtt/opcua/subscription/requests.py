"""What to ask the server for each of a group's tags."""

from collections import Counter
from collections.abc import Collection

from opcua2mqtt.config import ReconnectConfig
from opcua2mqtt.model import Tag
from opcua2mqtt.opcua.nodes.deadband import find_bands
from opcua2mqtt.opcua.nodes.survey import FIXED, survey
from opcua2mqtt.opcua.nodes.watch import Nodes
from opcua2mqtt.opcua.pacing import paced
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.subscription.monitored import ItemRequest, Monitored
from opcua2mqtt.opcua.subscription.sizing import QueueBudget, item_request


class Requests:
    """Works out one group's ItemRequests from its configuration and from what the server says of its variables."""

    def __init__(
        self, session: Session, nodes: Nodes, monitored: Monitored, reconnect: ReconnectConfig, budget: QueueBudget
    ) -> None:
        self._session = session
        self._nodes = nodes
        self._monitored = monitored
        self._reconnect = reconnect
        self._budget = budget
        self._without_range: set[int] = set()  # handles that are in the log for that

    async def look_at(self, handles: Collection[int]) -> None:
        """Asks about the variables that have no item yet, or whose deadband or range has changed."""
        monitored = self._monitored
        tags = monitored.tags.tags
        new = {
            h: node
            async for h in paced(handles)
            if not (h in monitored.bulks and h in monitored.items) and (node := tags[h].node_id)
        }
        monitored.bulks.update(zip(new, await survey(self._session, list(new.values())), strict=True))
        banded = {
            h: tags[h] async for h in paced(handles) if tags[h].spec.deadband and (h in new or not self._knows_band(h))
        }
        for (handle, tag), found in zip(
            banded.items(), await find_bands(self._session, list(banded.values())), strict=True
        ):
            monitored.found_bands[handle] = tag.spec.deadband, found
            if found.lacks_range and handle not in self._without_range:
                self._without_range.add(handle)
                self._nodes.log.warning("node.no_range", name=tag.name, effect="its percent deadband does not filter")

    def _knows_band(self, handle: int) -> bool:
        known = self._monitored.found_bands.get(handle)
        return known is not None and known[0] == self._monitored.tags.tags[handle].spec.deadband

    async def of(self, handles: Collection[int]) -> dict[int, ItemRequest]:
        """By handle, within the source's budget. Equal requests are one object, as there may be 200,000."""
        monitored = self._monitored
        block = self._nodes.group.subscribe
        shared: dict[tuple[object, ...], ItemRequest] = {}
        requests = {}
        async for handle in paced(handles):
            tag: Tag = monitored.tags.tags[handle]
            fixed = monitored.bulks.get(handle, FIXED).fixed
            known = monitored.found_bands.get(handle) if tag.spec.deadband else None
            band = known[1].band if known else None
            key = tag.spec.sampling_interval, tag.spec.queue_size, fixed, band
            if key not in shared:
                request = item_request(tag.spec, block, self._reconnect, fixed=fixed)
                if band and request.queue_size == 1:
                    # Values that a filtering server then discards would look like a filter that is ignored.
                    band = band._replace(on_server=False)
                shared[key] = request._replace(band=band)
            requests[handle] = shared[key]
        self._budget.claim(self._nodes.group.id, Counter(requests.values()))
        cut = {request: self._budget.cut(request) for request in shared.values()}
        return {handle: cut[request] async for handle, request in paced(requests.items())}
