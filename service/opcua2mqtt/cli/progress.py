"""Progress of long work, on stderr, so that stdout holds only the result."""

import sys
import time


class Progress:
    """Silent for work that is over within a second. On a terminal it is one line, which is wiped at the end."""

    def __init__(self, what: str, total: int | None = None) -> None:
        self._what = what
        self._total = total
        self._terminal = sys.stderr.isatty()
        self._next = time.monotonic() + 1
        self._width = 0

    def __enter__(self) -> "Progress":
        return self

    def __call__(self, count: int) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + (0.2 if self._terminal else 5)
            line = f"{self._what}: {count:,}" + (f" of {self._total:,}" if self._total else "")
            self._width = len(line)
            print(line, end="\r" if self._terminal else "\n", file=sys.stderr, flush=True)

    def __exit__(self, *_: object) -> None:
        if self._terminal and self._width:
            print(" " * self._width, end="\r", file=sys.stderr, flush=True)
