"""A mapping from another tool's file that remembers what was taken from it, so that nothing is dropped unsaid."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from opcua2mqtt.config.values import parse_flag
from opcua2mqtt.config.yaml_writer import Expanding

T = TypeVar("T")

_EMPTY: tuple[object, ...] = (None, "", [], {})


def _as_mapping(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("is not a mapping of settings")
    return value


class Table:
    """One mapping, and those that were opened from it.

    Keys are found in any case. Messages name keys and never values, which may be secrets.
    """

    __slots__ = ("_children", "_keys", "_left", "_notes", "_path", "_values")

    def __init__(self, values: dict[str, Any], path: str = "") -> None:
        self._keys = [key for key, value in values.items() if value not in _EMPTY]
        self._values = {key.strip().lower(): values[key] for key in self._keys}
        self._left = {key.strip().lower(): key for key in self._keys}
        self._path = path
        self._notes: dict[str, None] = {}
        self._children: list[Table] = []

    def given_keys(self) -> list[str]:
        """Those with a value, as they were typed."""
        return self._keys

    def has(self, key: str) -> bool:
        return key.strip().lower() in self._values

    def peek(self, key: str) -> object:
        """The value as it was typed. It does not count as carried over."""
        return self._values.get(key.strip().lower())

    def take(self, key: str, parse: Callable[[Any], T]) -> T | None:
        """None if the value is missing or empty, or if `parse` gives a reason not to carry it over."""
        if not self.has(key):
            return None
        self._left.pop(key.strip().lower(), None)
        value = self._prepare(key, self.peek(key))
        try:
            return parse(value)
        except ValueError as error:
            self._refuse(key, value, str(error))
            return None

    def text(self, key: str) -> str | None:
        return self.take(key, as_text)

    def flag(self, key: str) -> bool | None:
        return self.take(key, parse_flag)

    def table(self, key: str, parse: Callable[[Any], dict[str, Any]] = _as_mapping) -> "Table":
        child = self._child(self.take(key, parse) or {}, self._name(key))
        self._children.append(child)
        return child

    def tables(self, key: str, *, numbered: bool = True) -> list["Table"]:
        """A list of mappings. Without numbers, what is left over in thousands of them comes to one line."""
        children = []
        for index, item in enumerate(self.take(key, _as_list) or []):
            if isinstance(item, dict):
                children.append(self._child(item, f"{self._name(key)}[{index if numbered else '*'}]"))
            else:
                self._refuse(f"{key}[{index}]", item, "is not a mapping of settings")
        self._children += children
        return children

    def drop(self, key: str, reason: str) -> None:
        """Gives the reason why a setting is not carried over, unless it was."""
        if self._left.pop(key.lower(), None):
            self.refuse(key, reason)

    def refuse(self, key: str, reason: str) -> None:
        """Lists a setting as not carried over, also if it was taken."""
        self._notes[f"{self._name(key)}: {reason}"] = None

    def skip_if(self, key: str, *same_as_ours: object) -> None:
        """Counts a setting as carried over if it asks for what we do anyway."""
        if str(self.peek(key)).lower() in [str(each).lower() for each in same_as_ours]:
            self._left.pop(key.lower(), None)

    def note(self, text: str) -> None:
        self._notes[f"{self._path}: {text}"] = None

    def drop_all(self, reason: str) -> None:
        self._left.clear()
        self._children.clear()
        self.note(reason)

    def left_over(self) -> Iterator[str]:
        yield from self._notes
        yield from map(self._name, self._left.values())
        for child in self._children:
            yield from child.left_over()

    def _child(self, values: dict[str, Any], path: str) -> "Table":
        return Table(values, path)

    def _prepare(self, key: str, value: object) -> object:
        """Where a format with variables replaces them."""
        return value

    def _refuse(self, key: str, value: object, reason: str) -> None:
        self.refuse(key, reason)

    def _name(self, key: str) -> str:
        return f"{self._path}.{key[:80]}" if self._path else key[:80]


def as_text(value: object) -> str:
    if isinstance(value, dict | list):
        raise ValueError("is not a single value")
    if isinstance(value, str):
        return value
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_texts(value: object) -> list[str]:
    return [as_text(item) for item in _as_list(value)]


def as_fixed_text(value: object) -> str:
    """For a setting that decides which other keys the result has."""
    if isinstance(value, Expanding):
        raise ValueError("is a variable")
    return as_text(value)


def or_reference(parse: Callable[[Any], T]) -> Callable[[Any], T | Expanding]:
    """For a setting whose values we spell as they do, so that a variable can stay one."""
    return lambda value: value if isinstance(value, Expanding) else parse(value)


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


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
