"""A subscription's numbering: which messages are missing, and which to acknowledge. No I/O.

- Messages are taken in the order of their numbers, each once.
- A message is acknowledged only after it is stored, and at most once. Some servers hang up on the acknowledgement of
  one that they no longer hold, so none is sent for a number that the server has since left off its list.
- A transfer may use up one number for a notice to the old session. That is no loss.
"""

from collections.abc import Collection, Iterator

from opcua2mqtt.model import Position

_LAST = 0xFFFF_FFFF  # numbers run from 1 to this, and then start at 1 again


def following(sequence: int) -> int:
    return sequence % _LAST + 1


def distance(expected: int, sequence: int) -> int:
    """How many messages lie from `expected` up to `sequence`. Negative for one that is already behind us."""
    if sequence == 0:  # not allowed, but taking it for a repeat would lose it
        return 0
    ahead = (sequence - expected) % _LAST
    return ahead if ahead <= _LAST // 2 else ahead - _LAST


class Sequence:
    """One subscription's numbers on one connection."""

    def __init__(self, position: Position, *, transferred: bool = False) -> None:
        self.position = position  # of the last message that was taken; its number is 0 before the first
        self._resumed_after = position.sequence  # until the server's first list has shown what it has left of those
        self._notice_possible = transferred
        self._unstored: list[int] = []
        self._unacknowledged: list[int] = []

    @property
    def expected(self) -> int:
        return following(self.position.sequence)

    def missing_before(self, sequence: int) -> int:
        return distance(self.expected, sequence)

    def is_repeat(self, sequence: int, publish_ticks: int) -> bool:
        """A number that is behind us but with a later time shows a server that has started to count anew."""
        return self.missing_before(sequence) < 0 and 0 < publish_ticks <= self.position.publish_ticks

    def listed(self, available: Collection[int], sequence: int) -> None:
        """Takes the AvailableSequenceNumbers that came with the message of this number."""
        if available and not self.position.retransmits:
            self.position = self.position._replace(retransmits=True)
        if self._resumed_after:
            self._unacknowledged += [each for each in available if distance(self._resumed_after, each) <= 0 < each]
            self._resumed_after = 0
        if self.position.retransmits:
            held = {*available, sequence}
            self._unstored = [each for each in self._unstored if each in held]
            self._unacknowledged = [each for each in self._unacknowledged if each in held]

    def is_notice(self, next_published: int) -> bool:
        """Whether the expected message, which cannot be had, was the notice of a transfer.

        That is the last number before the new session's first. A server that keeps messages gives up the oldest first,
        so it would still have that one if it held values.
        """
        return self._notice_possible and self.position.retransmits and following(self.expected) == next_published

    def caught_up(self) -> None:
        """Every number before a Publish response's is dealt with."""
        self._notice_possible = False

    def skip_to(self, sequence: int) -> None:
        self.position = self.position._replace(sequence=sequence - 1 or _LAST)

    def take(self, sequence: int, publish_ticks: int) -> None:
        subscription_id, last, _, retransmits = self.position
        self.position = Position(subscription_id, sequence or last, publish_ticks, retransmits)
        self._unstored.append(sequence)

    def stored(self) -> None:
        self._unacknowledged += self._unstored
        self._unstored = []

    def acknowledgements(self) -> Iterator[tuple[int, int]]:
        """Those that are due. Each is given out once."""
        due = self._unacknowledged
        self._unacknowledged = []
        return ((self.position.subscription_id, sequence) for sequence in due)
