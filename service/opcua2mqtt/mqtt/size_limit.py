"""The largest packet that a broker takes, where it does not say so in its CONNACK and only refuses."""

from opcua2mqtt.model import Stored
from opcua2mqtt.mqtt.packets import MAX_PACKET, Packet, Terms, packets_for

_SMALLEST = 512


class SizeLimit:
    """Messages are split on a guess, but a value is left out only after it was refused alone."""

    def __init__(self) -> None:
        self._guess = self._known = MAX_PACKET

    def packets(self, message: Stored, terms: Terms) -> tuple[list[Packet], list[str]]:
        known = min(self._known, terms.max_packet)
        packets, too_large = packets_for(message, terms, min(self._guess, known))
        return packets_for(message, terms, known) if too_large and self._guess < known else (packets, too_large)

    def refused(self, size: int) -> None:
        if size <= _SMALLEST:  # then size was never the trouble
            self._guess = self._known = MAX_PACKET
        elif size > self._guess:
            self._known = size - 1
        else:
            self._guess = max(size // 2, _SMALLEST)
