"""Subscriptions that do not overlap. A broker may send a copy for each that matches, which would look like a repeat."""

from collections.abc import Iterable
from itertools import zip_longest


def without_overlap(filters: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for candidate in filters:
        while other := next((other for other in kept if _union(candidate, other)), None):
            kept.remove(other)
            candidate = _union(candidate, other)
        kept.append(candidate)
    return kept


def _union(first: str, second: str) -> str:
    """A filter that covers both, or "" if no topic matches both."""
    levels: list[str] = []
    for ours, theirs in zip_longest(first.split("/"), second.split("/")):
        if "#" in (ours, theirs):
            return "/".join([*levels, "#"])
        if ours is None or theirs is None or (ours != theirs and "+" not in (ours, theirs)):
            return ""
        levels.append(ours if ours == theirs else "+")
    return "/".join(levels)
