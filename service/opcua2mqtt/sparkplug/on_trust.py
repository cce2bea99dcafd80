"""The data that has left the outbox since its topic was last proven. No I/O of its own."""

from opcua2mqtt.model import Gap, Stored
from opcua2mqtt.sparkplug.lanes import Backlog

_DISCARDED = "the broker may have discarded Sparkplug data"


class OnTrust:
    """Knows the time that such data speaks for, to declare it if a denial shows. It is kept across connections."""

    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._spans: dict[str, dict[int, tuple[int, int]]] = {}  # by device, and then by queue

    def note(self, message: Stored) -> None:
        """Just before it is settled as delivered."""
        if span := self._backlog.span_of(message):
            spans = self._spans.setdefault(message.source, {})
            ends = (*spans.get(message.queue, ()), *span)
            spans[message.queue] = min(ends), max(ends)

    def proven(self, device_id: str) -> None:
        self._spans.pop(device_id, None)

    def denied(self, device_id: str) -> None:
        """An empty id stands for the node, and so for all devices."""
        for each in [device_id] if device_id else list(self._spans):
            for queue, (from_us, to_us) in self._spans.pop(each, {}).items():
                self._backlog.declare_lost(queue, Gap(from_us, to_us, _DISCARDED))
