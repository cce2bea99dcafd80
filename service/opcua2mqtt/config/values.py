"""Single values: durations, sizes, numbers and choices. Each parser raises ValueError without showing the value."""

import math
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache, partial
from typing import TypeVar

from opcua2mqtt.config.problems import nearest
from opcua2mqtt.model import Deadband

T = TypeVar("T")

MAX_UINT32 = 0xFFFF_FFFF

# OPC UA sends some times as 32 bits of milliseconds, which last for 49 days.
_MAX_SECONDS = 30 * 86400
_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{1,20})?|\.[0-9]{1,20})"
_DURATION_PART = re.compile(rf"({_NUMBER}) ?(ms|s|m|h|d) ?")
_SIZE = re.compile(rf"({_NUMBER}) ?(?:b|([kmgt])(b|ib?))")
_DEADBAND = re.compile(rf"({_NUMBER}(?:e[+-]?[0-9]{{1,3}})?) ?(%?)")
_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def parse_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        raise ValueError("must be a single value; if it begins with { or [ or holds ': ', put it in single quotes")
    raise ValueError("must be text")


def parse_duration(value: object) -> float:
    """Seconds. A number from Python code may have a fraction; text needs a unit for that."""
    seconds = float(value) if isinstance(value, int | float) else _parse_duration_text(_word(value))
    if not 0 <= seconds <= _MAX_SECONDS:
        raise ValueError("must be between 0 and 30 days")
    return seconds


@lru_cache(maxsize=64)  # a sheet repeats a few intervals many times
def _parse_duration_text(text: str) -> float:
    if re.fullmatch("[0-9]{1,20}", text):
        return float(text)
    if text.startswith("-"):
        raise ValueError("may not be negative")
    if not 0 < len(text) < 100 or _DURATION_PART.sub("", text):
        raise ValueError("must be whole seconds (30) or have a unit (500ms, 10s, 5m, 1h)")
    return float(sum(Fraction(number) * _MILLISECONDS[unit] for number, unit in _DURATION_PART.findall(text)) / 1000)


def parse_positive_duration(value: object) -> float:
    seconds = parse_duration(value)
    if not seconds:
        raise ValueError("must be above 0")
    return seconds


def format_duration(seconds: float) -> str:
    return f"{seconds:.0f}s" if seconds == int(seconds) else f"{seconds * 1000:.6f}".rstrip("0").rstrip(".") + "ms"


def parse_size(value: object) -> int:
    if isinstance(value, int):
        return value
    match = _SIZE.fullmatch(_word(value))
    if not match:
        raise ValueError("must be a size with a unit, such as 512MiB (B, KiB, MiB, GiB, TiB, kB, MB, GB or TB)")
    number, prefix, unit = match.groups()
    return int(Fraction(number) * ((1000 if unit == "b" else 1024) ** ("kmgt".index(prefix) + 1) if prefix else 1))


def parse_whole(value: object, lowest: int, highest: int = MAX_UINT32) -> int:
    text = _word(value)
    if not re.fullmatch("[0-9]{1,20}", text) or not lowest <= int(text) <= highest:
        raise ValueError(f"must be a whole number from {lowest} to {highest}")
    return int(text)


def parse_flag(value: object) -> bool:
    flag = _FLAGS.get(_word(value))
    if flag is None:
        raise ValueError("must be true or false")
    return flag


def parse_deadband(value: object) -> Deadband:
    return _parse_deadband_text(_word(value))


@lru_cache(maxsize=64)
def _parse_deadband_text(text: str) -> Deadband:
    match = _DEADBAND.fullmatch(text)
    if not match or math.isinf(float(match[1])):
        raise ValueError("must be a number that is not negative (0.5), or a share of the node's range (2%)")
    if match[2] and float(match[1]) > 100:
        raise ValueError("may not be above 100%")
    return Deadband(float(match[1]), percent=bool(match[2]))


def parse_choice(value: object, choices: Iterable[str]) -> str:
    """Case and underscores do not count, so OPC UA's own SignAndEncrypt is sign_and_encrypt."""
    word = _word(value)
    for choice in choices:
        if choice.replace("_", "") == word.replace("_", ""):
            return choice
    close = nearest(word, choices)
    raise ValueError(f"must be one of {', '.join(choices)}" + (f"; did you mean {close}?" if close else ""))


def is_off(value: object) -> bool:
    """A tool that reads YAML 1.1 and writes it again, as Helm and Ansible do, turns `off` into `false`."""
    return _word(value) in ("off", "false")


def unless(word: str, parse: Callable[[object], T]) -> Callable[[object], T | None]:
    """A parser that also takes a word, such as `off`, for no value."""

    def parse_or_none(value: object) -> T | None:
        if value is None or (is_off(value) if word == "off" else _word(value) == word):
            return None
        try:
            return parse(value)
        except ValueError as error:
            raise ValueError(f"{error}, or be {word}") from None

    return parse_or_none


parse_queue_size = unless("auto", partial(parse_whole, lowest=1))


def _word(value: object) -> str:
    return (str(value) if isinstance(value, int | float) else parse_text(value)).strip().lower()
