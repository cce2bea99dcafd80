"""What a server says about a variable, beside its value."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

SCALAR = -1  # value ranks (Part 3, 5.6.2); from 1 on, a rank is the number of dimensions
ANY_RANK = -2


class TagInfo(NamedTuple):
    """Each default stands for something that the server does not say."""

    builtin_type: int = 0  # Part 6, 5.1.2. An enumeration is 6, a structure 22, and a type that allows several 24.
    value_rank: int = ANY_RANK
    type_name: str = ""  # of the declared type, such as Double, Duration or MachineState
    unit: str = ""  # the configured one, or else `server_unit`
    server_unit: str = ""
    range: tuple[float, float] | None = None  # low and high
    description: str = ""
    texts: Mapping[int, str] = MappingProxyType({})  # by value; False and True are 0 and 1

    def text_of(self, value: object) -> str | None:
        return self.texts[int(value)] if isinstance(value, int | float) and value in self.texts else None


NO_INFO = TagInfo()
