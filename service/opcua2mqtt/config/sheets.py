"""Tag sheets."""

from pathlib import Path
from typing import Any


def read_sheet(path: Path) -> Any:
    raise ValueError("cannot be read yet")
