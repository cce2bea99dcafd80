"""How large to make queues and responses, and how often to publish. No I/O.

- An `auto` queue holds the samples of `resume_window` and of the longest wait to reconnect. All of a source's together
  stay within a budget, where the largest give way first, but none goes below ten.
- Unless the user has chosen its size, a queue must hold more than the samples of one publishing cycle.
- A response stays far below the limit of its size, even if all queues of large values are full.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from opcua2mqtt.config import AUTO_QUEUE, ReconnectConfig, SubscribeConfig
from opcua2mqtt.model import MAX_RESPONSE_BYTES, NodeSpec
from opcua2mqtt.opcua.subscription.monitored import ItemRequest, SubscriptionRequest, Terms

MIN_QUEUE = 10
QUEUE_BUDGET = 50_000  # values, for a source
MAX_VALUES = 10_000  # in a response: about 10 ms of decoding, so that a busy source does not hold up the others
RESPONSE_BUDGET = MAX_RESPONSE_BYTES // 4

_FASTEST_SAMPLING = 0.01  # what a sampling interval of 0 is taken for
_FASTEST_PUBLISHING = 0.05
_KEEP_ALIVE = 2.0


def item_request(spec: NodeSpec, block: SubscribeConfig, reconnect: ReconnectConfig, *, fixed: bool) -> ItemRequest:
    """Before the budget and the deadband. `fixed` is False for text, arrays and structures."""
    sampling = block.sampling_interval if spec.sampling_interval is None else spec.sampling_interval
    size = block.queue_size if spec.queue_size is None else spec.queue_size
    if size is not None and size != AUTO_QUEUE:
        return ItemRequest(sampling, size)
    outage = reconnect.resume_window and reconnect.resume_window + reconnect.max_backoff
    samples = max(outage, 2 * block.publishing_interval) / (sampling or _FASTEST_SAMPLING)
    size = min(max(math.ceil(round(samples, 6)) + 1, MIN_QUEUE), QUEUE_BUDGET) if fixed else MIN_QUEUE
    return ItemRequest(sampling, size, auto=True)


def largest_queue(demand: Mapping[int, int]) -> int:
    """The size to which `auto` queues are cut. `demand` has the number of items for each size that is wanted."""
    values_left = QUEUE_BUDGET
    items_left = sum(demand.values())
    for size, count in sorted(demand.items()):
        if size * items_left > values_left:
            return max(values_left // items_left, MIN_QUEUE)
        values_left -= size * count
        items_left -= count
    return QUEUE_BUDGET


class QueueBudget:
    """Shares one source's `auto` queues among its groups."""

    def __init__(self, changed: Callable[[], None]) -> None:
        """`changed` is called when the requests of other groups may have changed."""
        self.largest = QUEUE_BUDGET
        self._changed = changed
        self._demands: dict[str, Counter[int]] = {}
        self._refused = False

    def claim(self, group_id: str, requests: Mapping[ItemRequest, int]) -> None:
        """With the number of items for each request. It replaces the group's earlier claim."""
        self._demands[group_id] = Counter()
        for request, count in requests.items():
            if request.auto:
                self._demands[group_id][request.queue_size] += count
        self._share()

    def refused(self) -> None:
        """The server lacks the memory for more than the least."""
        self._refused = True
        self._share()

    def forget_refusal(self) -> None:
        """Another server may have more."""
        self._refused = False
        self._share()

    def cut(self, request: ItemRequest) -> ItemRequest:
        return request._replace(queue_size=min(request.queue_size, self.largest)) if request.auto else request

    def _share(self) -> None:
        largest = MIN_QUEUE if self._refused else largest_queue(sum(self._demands.values(), Counter()))
        if largest != self.largest:
            self.largest = largest
            self._changed()


def holds_a_cycle(terms: Terms, publishing_interval: float) -> bool:
    """A queue that the user has sized is their business. With no pace to go by, ten will do."""
    if terms.is_users_queue or (not terms.pace and terms.queue_size >= MIN_QUEUE):
        return True
    return terms.span > publishing_interval * 1.001


def subscription_request(configured: float, terms: Iterable[Terms], max_values: int) -> SubscriptionRequest:
    """`configured` is the publishing interval that the user has asked for.

    A keep-alive comes before the shortest queue can overflow, so that a long pause between messages means a stall.
    """
    interval = configured
    keep_alive = _KEEP_ALIVE
    for each in terms:
        if not holds_a_cycle(each._replace(slowed_to=0, sampling_interval=_unslowed(each)), configured):
            span = each.queue_size * _unslowed(each)
            interval = min(interval, max(span / 2, _FASTEST_PUBLISHING))
        if each.queue_size == 1 and not each.last_value_only:
            keep_alive = min(keep_alive, each.span)
    return SubscriptionRequest(interval, keep_alive, max_values)


def _unslowed(terms: Terms) -> float:
    return terms.requested.sampling_interval if terms.slowed_to else terms.pace


def slower_sampling(terms: Terms, publishing_interval: float) -> float:
    """The sampling interval at which the queue holds two cycles."""
    return 2 * publishing_interval / terms.queue_size


def response_size(large: Iterable[tuple[int, int]]) -> tuple[int, int]:
    """The most values for a response, and the bytes that large ones can then take.

    `large` has the size of a value, and of the queue, for each item with large values.
    """
    count = 0
    total = 0
    for size, queue_size in sorted(large, reverse=True):
        fitting = min(queue_size, (RESPONSE_BUDGET - total) // size, MAX_VALUES - count)
        count += fitting
        total += fitting * size
        if fitting < queue_size:
            return max(count, 1), total or size
    return MAX_VALUES, total
