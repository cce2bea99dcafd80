"""What is kept of each of a source's groups while connections come and go."""

from collections import Counter
from itertools import repeat
from operator import attrgetter

from opcua2mqtt.config import Group, ReconnectConfig
from opcua2mqtt.model import Subtree, Tag, from_columns
from opcua2mqtt.opcua.history.filler import Filler
from opcua2mqtt.opcua.nodes.watch import Nodes
from opcua2mqtt.opcua.sink import GroupSink
from opcua2mqtt.opcua.subscription.monitored import ItemRequest
from opcua2mqtt.opcua.subscription.sizing import QueueBudget, item_request
from opcua2mqtt.status import GroupStatus


class GroupReader:
    """What is kept of one group across connections."""

    def __init__(self, source_id: str, group: Group, sink: GroupSink, status: GroupStatus) -> None:
        self.nodes = Nodes(source_id, group, status, sink.current)
        self.filler = Filler(self.nodes, sink.history)
        self.sink = sink
        sink.reading_ended()
        self.status = status
        # So that they are shown while the server is away.
        specs = [spec for spec in group.nodes if not isinstance(spec.target, Subtree)]
        status.tags.extend(from_columns(Tag, [spec.name for spec in specs], repeat(None), specs, repeat(0)))

    @property
    def group(self) -> Group:
        return self.nodes.group

    @property
    def schedule(self) -> tuple[object, ...]:
        """The settings that cannot be changed while it runs."""
        group = self.group
        return (
            group.mode,
            group.interval,
            group.subscribe.publishing_interval,
            group.trigger,
            group.events and group.events.requested,
        )

    def claim_queues(self, budget: QueueBudget, reconnect: ReconnectConfig) -> None:
        """A first estimate, so that the group that is ready first does not take the queues of all."""
        group = self.group.subscribed
        specs = group.nodes if group.mode == "subscribe" else ()
        queue_settings = attrgetter("sampling_interval", "queue_size")
        alike = dict(zip(map(queue_settings, specs), specs, strict=True))
        counts = Counter(map(queue_settings, specs))
        requests: Counter[ItemRequest] = Counter()
        for key, count in counts.items():
            requests[item_request(alike[key], group.subscribe, reconnect, fixed=True)] += count
        budget.claim(group.id, requests)
