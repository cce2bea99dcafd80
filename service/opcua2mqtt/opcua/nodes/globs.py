"""The `include` and `exclude` patterns of a subtree."""

import fnmatch
import re
from collections.abc import Sequence


class Globs:
    """A filter of names. A pattern matches a whole name, such as Line/Motor/Speed, and `*` also matches slashes."""

    def __init__(self, include: Sequence[str] = (), exclude: Sequence[str] = (), *, any_case: bool = False) -> None:
        self._fold = str.lower if any_case else str
        include = [self._fold(glob) for glob in include or ["*"]]
        exclude = [self._fold(glob) for glob in exclude]
        self._include = _compile(include)
        self._exclude = _compile(exclude)
        self._exclude_all_below = _compile([glob for glob in exclude if glob.endswith("*")])
        self._starts = [re.split(r"[*?[]", glob)[0] for glob in include]

    def wants(self, name: str) -> bool:
        name = self._fold(name)
        return bool(self._include.match(name)) and not self._exclude.match(name)

    def may_want_below(self, name: str) -> bool:
        """False only if no name below this one can pass, which spares the PLC that branch."""
        below = f"{self._fold(name)}/"
        possible = any(below.startswith(start) or start.startswith(below) for start in self._starts)
        return possible and not self._exclude_all_below.match(below)


def _compile(globs: Sequence[str]) -> re.Pattern[str]:
    # PLC names are full of brackets, so Motor[2] matches itself as well as Motor2.
    forms = {form for glob in globs for form in (glob, glob.replace("[", "[[]"))}
    return re.compile("|".join(map(fnmatch.translate, forms)) or "(?!)")
