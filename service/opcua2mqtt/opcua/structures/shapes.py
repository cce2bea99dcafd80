"""What a structure looks like on the wire, in terms that suit every kind of definition."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

# Built-in type ids.
BYTE = 3
INT32 = 6
UINT32 = 7
EXTENSION_OBJECT = 22
VARIANT = 24

MAX_FIELDS = 10_000  # in one structure
MAX_TYPES = 2000  # that one structure is made of
MAX_NAME = 512  # Part 3, 8.3 allows a name no more
MAX_FIELDS_IN_ALL = 500_000  # in one session, and so in any one look-up

# A built-in type id, or whatever the source of the definition knows a structure by.
TypeKey = Hashable
# The mask of optional fields, or a union's selector. No field of a server's has this name.
CONTROL = ""


class Unusable(Exception):
    """Why a type cannot be decoded."""


class Switch(NamedTuple):
    """The condition of a field, which is present if `test(value of the earlier field, operand)`."""

    field: str
    test: Callable[[int, int], object]
    operand: int


class Field(NamedTuple):
    """One field of a structure, as it is encoded."""

    name: str
    type: TypeKey
    rank: int = 0  # 1 for an array that begins with its length, more for one that begins with its dimensions
    switch: Switch | None = None
    hidden: bool = False  # serves the encoding, and is no part of the value
    dimensions: tuple[int, ...] = ()  # the largest that a matrix may have
    # Only a type dictionary has these two.
    length: int | str | None = None  # of an array: fixed, or the name of the earlier field that holds it
    bits: int = 0  # the width of a field that shares its bytes with its neighbours


class Structure(NamedTuple):
    """The shape of a structure: its fields in the order of the wire."""

    fields: tuple[Field, ...]
    union: bool = False  # its first field selects one of the others, or with 0 none


def generations_needed(lists: Sequence[Sequence[tuple[object, ...]]]) -> int:
    """Takes the fields, name first, of a type and of each ancestor. Returns how many of these lists make the whole.

    A subtype should list its inherited fields too, but on many servers does not.
    """
    eldest = next((fields[0][0] for fields in reversed(lists) if fields), None)
    total = 0
    for generations, fields in enumerate(lists, start=1):
        check_field_count(total := total + len(fields))
        if any(field[0] == eldest for field in fields):
            return generations
    return 0


def check_field_count(count: int) -> None:
    if count > MAX_FIELDS:
        raise Unusable(f"it has more than the limit of {MAX_FIELDS} fields")


def check_name(name: str | None) -> str:
    if not name:
        raise Unusable("one of its fields has no name")
    if len(name) > MAX_NAME:
        raise Unusable(f"a field's name is longer than the limit of {MAX_NAME} characters")
    return name
