"""Reads the text files that users hand us, within the size limit."""

import codecs
import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from opcua2mqtt.config.values import parse_text

MAX_BYTES = 32 * 1024 * 1024
WESTERN = "cp1252"

_UNICODE = ("utf_8", "utf_32", "utf_16")


class NotText(ValueError):
    """No encoding that was tried fits the file."""


class TextFile(NamedTuple):
    """A file's text, and how its bytes were read."""

    text: str
    code_page: str | None  # None for Unicode; anything else is a guess

    @property
    def guess_warning(self) -> str:
        return f"is not UTF-8, and was read as {self.code_page}; if letters come out wrong, save it as UTF-8"


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """Raises ValueError with words that follow the file's name."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise ValueError(f"is larger than the limit of {limit // 2**20} MiB")
    return data


def read_text(path: Path, code_page: str = WESTERN) -> TextFile:
    """Unicode, or else this code page. Raises ValueError with words that follow the file's name."""
    data = read_bytes(path)
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return TextFile(data.decode().lstrip("\ufeff"), None)
    from charset_normalizer import from_bytes  # it takes 2 MiB, and most files are UTF-8

    # A few accented letters among node ids are too little to tell code pages apart by statistics, which take
    # "Temp °C" for Chinese. So there are few candidates, none is dropped for looking odd, and their order decides.
    candidates = [*_UNICODE, code_page]
    matches = from_bytes(data, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda each: candidates.index(each.encoding), default=None)
    if match is None or "\0" in str(match):
        raise NotText(f"is not text in UTF-8, UTF-16 or {code_page}; save it as UTF-8 (a spreadsheet as CSV UTF-8)")
    return TextFile(str(match).lstrip("\ufeff"), None if match.encoding in _UNICODE else match.encoding)


def parse_code_page(value: object) -> str:
    from charset_normalizer.utils import iana_name

    name = parse_text(value).strip()
    try:
        "".encode(name)  # refuses the codecs that are not for text, such as base64
        return iana_name(codecs.lookup(name).name)
    except (LookupError, ValueError):
        raise ValueError("must be the name of a code page, such as cp1250, cp1251, cp932 or gbk") from None
