"""The largest packet that a broker takes, where it does not say so in its CONNACK and only refuses."""

import math
import time

from opcua2mqtt.model import Stored
from opcua2mqtt.mqtt.packets import MAX_PACKET, Packet, Terms, packets_for

_SMALLEST = 512  # a broker that hangs up on less than this has another reason
_TRUSTED_FOR = 600.0  # seconds for which values are left out untried; the limit may be raised
_HANG_UPS_TRUSTED_FOR = 3600.0  # a bad link may have been taken for a limit


class SizeLimit:
    """Messages are split on a guess, but a value is left out only after it was refused alone."""

    def __init__(self) -> None:
        self._guess = self._known = MAX_PACKET
        self._known_until, self._guess_until = 0.0, math.inf
        self._in_vain_until = 0.0

    def packets(self, message: Stored, terms: Terms) -> tuple[list[Packet], list[str]]:
        if self._guess < MAX_PACKET and time.monotonic() > self._guess_until:
            self._guess = self._known = MAX_PACKET
        packets, too_large = packets_for(message, terms, min(self._guess, terms.max_packet))
        if not too_large or self._guess >= terms.max_packet:
            return packets, too_large
        if time.monotonic() > self._known_until:
            self._known = MAX_PACKET
        # What is too large for the guess goes whole, or by the last refusal. A message is never lost to either.
        packets, too_large = packets_for(message, terms, min(self._known, terms.max_packet))
        return (packets, too_large) if packets else packets_for(message, terms, terms.max_packet)

    def refused(self, size: int, *, for_its_size: bool) -> bool:
        """Returns whether it is worth trying again at once, with smaller packets."""
        now, smallest = time.monotonic(), 0 if for_its_size else _SMALLEST
        if now < self._in_vain_until and not for_its_size:
            return False
        if size <= smallest or size > self._known:  # then size was never the trouble
            self._guess = self._known = MAX_PACKET
            self._in_vain_until = now + _TRUSTED_FOR
            return False
        if size > self._guess:
            self._known, self._known_until = size - 1, now + _TRUSTED_FOR
        else:
            self._guess = max(size // 2, smallest)
        self._guess_until = math.inf if for_its_size else now + _HANG_UPS_TRUSTED_FOR
        return True
