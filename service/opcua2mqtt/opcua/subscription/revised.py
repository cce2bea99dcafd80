"""Sentences on what the server has granted in place of what was configured, where that matters. No I/O."""

import math
from collections.abc import Iterable, Iterator

from opcua2mqtt.opcua.subscription.monitored import Subscription, Terms
from opcua2mqtt.opcua.subscription.sizing import MIN_QUEUE

_MAX_SENTENCES = 20


def revised(
    subscriptions: Iterable[Subscription], terms: Iterable[Terms], publishing_interval: float, resume_window: float
) -> list[str]:
    sentences = [text for each in subscriptions for text in of_subscription(each, publishing_interval, resume_window)]
    sentences += [text for each in sorted(terms, key=repr) for text in of_item(each)]
    return list(dict.fromkeys(sentences))[:_MAX_SENTENCES]


def of_session(timeout: float, resume_window: float) -> list[str]:
    if timeout >= resume_window * 0.99:
        return []
    return [f"the session outlives a lost link by {timeout:g}s, less than resume_window"]


def of_subscription(subscription: Subscription, publishing_interval: float, resume_window: float) -> Iterator[str]:
    interval = subscription.publishing_interval
    if not math.isclose(interval, publishing_interval, rel_tol=0.01):
        hastened = max(interval, subscription.requested.publishing_interval) < publishing_interval
        reason = ", so that the queues hold a cycle" if hastened else ""
        yield f"publishing_interval is {interval:g}s in place of {publishing_interval:g}s{reason}"
    if subscription.lifetime < resume_window - interval:
        yield f"the subscription outlives a lost link by {subscription.lifetime:g}s, less than resume_window"


def of_item(terms: Terms) -> Iterator[str]:
    request = terms.requested
    asked = request.sampling_interval
    if terms.slowed_to:
        granted = max(terms.sampling_interval, terms.slowed_to)
        yield f"sampling_interval is {granted:g}s in place of {asked:g}s, so that the queue holds a cycle"
    elif asked and terms.sampling_interval > asked * 1.01:
        yield f"sampling_interval is {terms.sampling_interval:g}s in place of {asked:g}s"
    if terms.queue_size < (MIN_QUEUE if request.auto else request.queue_size):
        yield f"queue_size is {terms.queue_size} in place of {request.queue_size}"
