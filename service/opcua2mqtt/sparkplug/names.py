"""Metric names that Ignition takes, and that stay apart. No I/O.

- A name is a path of folders. Each level begins with a letter, a digit or `_`, and goes on with those, spaces and
  `' - : ( )`. Anything else becomes `_`.
- No two names differ only by case, and no metric is also a folder.
- The names depend only on the set of paths, not on their order, so they are the same after a restart.
"""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

GAP = "Bridge/Gap"
DROPPED = "Bridge/Dropped"
REBIRTH = "Node Control/Rebirth"
BD_SEQ = "bdSeq"

_NO_FOLDERS = (f"{GAP.lower()}/", f"{DROPPED.lower()}/")  # our own metrics keep their names
_UNSAFE = re.compile(r"^\W|[^\w '\-:()]|\s\Z")


class Path(NamedTuple):
    """What a metric is of."""

    group: str
    tag: str
    fields: tuple[str, ...] = ()  # inside a structure

    @property
    def levels(self) -> list[str]:
        return [*([self.group] if self.group else []), *self.tag.split("/"), *self.fields]


def _safe(level: str) -> str:
    return _UNSAFE.sub("_", level) or "_"


def safe_name(path: Path) -> str:
    """The name that the path has unless another is in its way."""
    name = "/".join(map(_safe, path.levels))
    return name.replace("/", "_/", 1) if name.lower().startswith(_NO_FOLDERS) else name


def unique_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Of those that want the same name, one that needed no change keeps it. The others get a checksum added."""
    wanted = {path: safe_name(path) for path in paths}
    taken = {GAP.lower(), DROPPED.lower()}
    folders = {"bridge"}
    for name in wanted.values():
        folder = name.lower()
        while (folder := folder.rpartition("/")[0]) and folder not in folders:
            folders.add(folder)
    names = {}
    for path in sorted(wanted, key=lambda path: (wanted[path] != "/".join(path.levels), not path.group, path)):
        name = wanted[path]
        while name.lower() in taken or name.lower() in folders:
            name = f"{name}_{zlib.crc32(ascii(tuple(path)).encode()) & 0xFFFF:04x}"
        taken.add(name.lower())
        names[path] = name
    return names
