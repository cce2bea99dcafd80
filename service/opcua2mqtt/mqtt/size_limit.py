"""The largest packet that a broker takes, where it does not say so in its CONNACK and only refuses.

- Only the broker's refusal or hang-up teaches a limit, never a time-out.
- Messages are split on a guess, but a value is left out only after it was refused in a packet that could not be split.
- A hang-up may as well be over the topic. What it teaches holds for that topic alone, until smaller packets pass.
"""

import math
import time
from copy import copy

from opcua2mqtt.model import Stored
from opcua2mqtt.mqtt.packets import MAX_PACKET, Packet, Terms, packets_for

_SMALLEST = 512  # a broker that hangs up on less than this has another reason
_TRUSTED_FOR = 600.0  # seconds for which values are left out untried; the limit may be raised
_HANG_UPS_TRUSTED_FOR = 3600.0  # a bad link may have been taken for a limit


class _Estimate:
    """A guess at the limit, and the size from which packets are known to be refused."""

    def __init__(self) -> None:
        self._guess = MAX_PACKET
        self._guess_until = math.inf
        self._known = MAX_PACKET
        self._known_until = 0.0

    def guess(self) -> int:
        if self._guess < MAX_PACKET and time.monotonic() > self._guess_until:
            self._forget()
        return self._guess

    def packets(self, message: Stored, terms: Terms) -> tuple[list[Packet], list[str]]:
        guess = self.guess()
        if self._known < MAX_PACKET and time.monotonic() > self._known_until:
            self._known = MAX_PACKET
        most = terms.max_packet
        # A value that is too large for the guess goes alone, so that a refusal of its packet says something about it.
        packets, too_large = packets_for(message, terms, min(guess, most), min(self._known, most))
        # A message is never lost to what we have only concluded.
        return (packets, too_large) if packets else packets_for(message, terms, most, most)

    def lower(self, refused_size: int, smallest: int, trusted_for: float) -> bool:
        """Returns False if packets cannot be made smaller, so that size was never the trouble."""
        if refused_size <= smallest or refused_size > self._known:
            self._forget()
            return False
        now = time.monotonic()
        if refused_size > self._guess:
            self._known = refused_size - 1
            self._known_until = now + _TRUSTED_FOR
        else:
            self._guess = max(refused_size // 2, smallest)
        self._guess_until = now + trusted_for
        return True

    def _forget(self) -> None:
        self._guess = MAX_PACKET
        self._known = MAX_PACKET


class SizeLimit:
    """Cuts messages to the size that one broker takes, and learns that size from its refusals."""

    def __init__(self) -> None:
        self._estimate = _Estimate()
        self._on_trial: dict[str, _Estimate] = {}  # by topic
        self._in_vain_until: dict[str, float] = {}  # by source: smaller packets did not help

    def packets(self, message: Stored, terms: Terms) -> tuple[list[Packet], list[str]]:
        """The packets, and the names of values that had to be left out."""
        return self._on_trial.get(message.topic, self._estimate).packets(message, terms)

    def takes_whole(self, size: int, terms: Terms) -> bool:
        """Whether a packet of this size need not be cut, whatever its topic."""
        return not self._on_trial and size <= min(self._estimate.guess(), terms.max_packet)

    def refused(self, size: int) -> bool:
        """The broker called a packet too large. Returns whether smaller ones are worth a try."""
        self._on_trial.clear()
        return self._estimate.lower(size, 0, math.inf)

    def hung_up(self, message: Stored, size: int) -> bool:
        """The broker hung up on a message with a packet of this size. Returns whether smaller ones are worth a try."""
        now = time.monotonic()
        on_trial = self._on_trial.pop(message.topic, None)
        if now < self._in_vain_until.get(message.source, 0):
            return False
        estimate = on_trial or copy(self._estimate)
        if estimate.lower(size, _SMALLEST, _HANG_UPS_TRUSTED_FOR):
            self._on_trial[message.topic] = estimate
            return True
        if on_trial:
            self._in_vain_until[message.source] = now + _TRUSTED_FOR
        return False

    def trial_ended(self, topic: str, *, accepted: bool) -> None:
        estimate = self._on_trial.pop(topic, None)
        if estimate and accepted:
            self._estimate = estimate
