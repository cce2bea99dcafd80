"""A mapping from another tool's file that remembers what was taken from it, so that nothing is dropped unsaid."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from opcua2mqtt.config.values import parse_flag

T = TypeVar("T")


class Table:
    """Keys are found in any case. Messages name keys and never values, which may be secrets."""

    __slots__ = ("_children", "_left", "_notes", "_path", "_values")

    def __init__(self, values: dict[str, Any], path: str = "") -> None:
        self._values = {key.strip().lower(): value for key, value in values.items()}
        self._left = {key.strip().lower(): key for key, value in values.items() if value not in (None, "", [], {})}
        self._path = path
        self._notes: list[str] = []
        self._children: list[Table] = []

    def has(self, key: str) -> bool:
        return self._values.get(key.lower()) not in (None, "", [], {})

    def take(self, key: str, parse: Callable[[Any], T]) -> T | None:
        """None if the value is missing or empty, or if `parse` gives a reason not to carry it over."""
        if not self.has(key):
            return None
        self._left.pop(key.lower(), None)
        try:
            return parse(self._values[key.lower()])
        except ValueError as error:
            self._notes.append(f"{self._name(key)}: {error}")
            return None

    def text(self, key: str) -> str | None:
        return self.take(key, as_text)

    def flag(self, key: str) -> bool | None:
        return self.take(key, parse_flag)

    def table(self, key: str) -> "Table":
        child = Table(self.take(key, _as_mapping) or {}, self._name(key))
        self._children.append(child)
        return child

    def tables(self, key: str, *, numbered: bool = True) -> list["Table"]:
        """A list of mappings. Without numbers, what is left over in thousands of them comes to one line."""
        items = self.take(key, lambda value: value if isinstance(value, list) else [value]) or []
        children = []
        for index, item in enumerate(items):
            if isinstance(item, dict):
                children.append(Table(item, f"{self._name(key)}[{index if numbered else '*'}]"))
            else:
                self._notes.append(f"{self._name(key)}[{index}]: is not a mapping of settings")
        self._children += children
        return children

    def drop(self, key: str, reason: str) -> None:
        if self._left.pop(key.lower(), None):
            self._notes.append(f"{self._name(key)}: {reason}")

    def skip_if(self, key: str, *same_as_ours: object) -> None:
        """Counts a setting as carried over if it asks for what we do anyway."""
        if str(self._values.get(key.lower())).lower() in [str(each).lower() for each in same_as_ours]:
            self._left.pop(key.lower(), None)

    def note(self, text: str) -> None:
        self._notes.append(f"{self._path}: {text}")

    def drop_all(self, reason: str) -> None:
        self._left.clear()
        self._children.clear()
        self.note(reason)

    def left_over(self) -> Iterator[str]:
        yield from self._notes
        yield from map(self._name, self._left.values())
        for child in self._children:
            yield from child.left_over()

    def _name(self, key: str) -> str:
        return f"{self._path}.{key[:80]}" if self._path else key[:80]


def as_text(value: object) -> str:
    if isinstance(value, dict | list):
        raise ValueError("is not a single value")
    return str(value).lower() if isinstance(value, bool) else str(value)


def milliseconds(value: object) -> float:
    """As seconds."""
    return number(value) / 1000


def number(value: object) -> float:
    try:
        amount = float(as_text(value))
    except ValueError:
        raise ValueError("is not a number") from None
    if not 0 <= amount < 2**53:
        raise ValueError("is negative or out of range")
    return amount


def count(value: object) -> int:
    amount = number(value)
    if amount < 1 or not amount.is_integer():
        raise ValueError("is not a whole number above 0")
    return int(amount)


def _as_mapping(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("is not a mapping of settings")
    return value
