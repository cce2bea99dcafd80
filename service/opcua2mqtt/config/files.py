"""Reads the text files that users hand us, within the size limit."""

from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

MAX_BYTES = 32 * 1024 * 1024


class TextFile(NamedTuple):
    text: str
    code_page: str | None  # None for Unicode; anything else is a guess

    @property
    def doubt(self) -> str | None:
        if not self.code_page:
            return None
        return f"is not UTF-8 and was read as {self.code_page}; if letters come out wrong, save it as UTF-8"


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


def read_text(path: Path) -> TextFile:
    """Raises ValueError with words that follow the file's name."""
    match = from_bytes(read_bytes(path), cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False).best()
    if match is None:
        raise ValueError("is not a text file; save it as UTF-8")
    return TextFile(str(match), None if match.encoding.startswith("utf") else match.encoding)
