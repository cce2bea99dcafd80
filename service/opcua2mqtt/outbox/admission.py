"""Who gives way when the outbox is full. No I/O.

- Nothing is dropped while there is room. A stream waits for room before it loses a message that its broker would take.
- A stream loses stored messages to another only while it holds more than an equal share, and more than that other
  would then hold. The one that holds most loses first.
- Within a stream, messages that the broker denies give way to those that it would take.
- A keyframe holds nothing new, so it never costs its own stream a message.
"""

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from opcua2mqtt.model import Origin


class Holder(NamedTuple):
    """Another stream that has messages in the outbox."""

    queue: int
    share: float  # of the outbox, from 0 to 1
    stalled: bool  # whether waiting for its messages to leave has no prospect


class Claim(NamedTuple):
    """A stream whose new messages do not all fit."""

    share: float  # what it would hold with the first of them that does not
    origin: Origin
    some_fit: bool
    follows_others: bool  # whether other streams of the same commit have been promised room
    holds_any: bool
    some_denied: bool  # whether the broker denies the topics of some of them
    all_denied: bool
    broker_denies: bool  # any topic at all
    has_waited: bool  # long enough to ask a stream that still moves for room
    patient: bool  # whether it may wait longer


class Remedy(Enum):
    """What can be done about a claim, in the words of the log."""

    TAKE_FROM_OTHER = "another stream's messages are dropped"
    DROP_NEW_DENIED = "new messages on topics that the broker denies are dropped"
    DROP_STORED_DENIED = "stored messages on topics that the broker denies are dropped"
    STORE_PART = "a part is stored, and the rest is offered again"
    WAIT = "new messages wait for room"
    POSTPONE_KEYFRAME = "a keyframe waits for room"
    TAKE_IN_FLIGHT = "another stream's unanswered messages are dropped"
    DROP_STORED = "the oldest messages are dropped"
    DROP_NEW = "new messages are dropped"

    @property
    def evicts(self) -> bool:
        """Such a remedy comes to nothing where it finds no message to drop. Any other always applies."""
        return self in (Remedy.TAKE_FROM_OTHER, Remedy.DROP_STORED_DENIED, Remedy.TAKE_IN_FLIGHT, Remedy.DROP_STORED)


def remedies(claim: Claim, others: Sequence[Holder], *, drop_oldest: bool) -> Iterator[tuple[Remedy, int | None]]:
    """Best first, each with the other stream's queue if it names one. The last does not evict."""
    richer = _above_their_share(claim, others)
    for other in richer:
        if other.stalled or claim.has_waited or not claim.patient:
            yield Remedy.TAKE_FROM_OTHER, other.queue
    if claim.broker_denies and not claim.all_denied and claim.origin != "keyframe":
        if claim.some_denied and not drop_oldest:
            yield Remedy.DROP_NEW_DENIED, None
        yield Remedy.DROP_STORED_DENIED, None
    if _goes_in_parts(claim):
        yield Remedy.STORE_PART, None
    elif claim.patient:
        yield Remedy.WAIT, None
    elif claim.origin == "keyframe":
        yield Remedy.POSTPONE_KEYFRAME, None
    else:
        # A silent broker can have all of a small outbox in flight.
        for other in richer:
            yield Remedy.TAKE_IN_FLIGHT, other.queue
        if drop_oldest and claim.origin != "poll":
            yield Remedy.DROP_STORED, None
        yield Remedy.DROP_NEW, None


def _above_their_share(claim: Claim, others: Sequence[Holder]) -> list[Holder]:
    """The outbox is full, so an equal share is the mean of what the streams hold."""
    equal_share = (claim.share + sum(other.share for other in others)) / (len(others) + 1)
    richer = [other for other in others if other.share > max(claim.share, equal_share)]
    return sorted(richer, key=lambda other: other.share, reverse=True)


def _goes_in_parts(claim: Claim) -> bool:
    """Changes stay whole where waiting can achieve that, because after a kill the server sends all of them again."""
    if not claim.holds_any:  # nothing of its own can leave until something is stored
        return claim.some_fit or claim.follows_others
    return claim.some_fit and (claim.origin == "poll" or claim.broker_denies)


def has_spare_room(share: float, others: Sequence[float], in_use: float) -> bool:
    """Whether a stream that has lost readings is clear of the limit, so that a keyframe would not push it back.

    That is when half of the outbox is free, or the stream holds under half of an equal share.
    """
    return in_use < 0.5 or share <= 0.5 * (share + sum(others)) / (len(others) + 1)
