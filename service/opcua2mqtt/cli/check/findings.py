"""The outcome of one check."""

from typing import Literal, NamedTuple

Result = Literal["passed", "warning", "failed", "skipped"]


class Finding(NamedTuple):
    """One line of the report, with what to do about it."""

    check: str  # such as "login"
    result: Result
    detail: str
    fix: str | None = None
    name: str | None = None  # of the node, the group or the broker
    facts: dict[str, object] | None = None  # parts of the detail, for programs
    endpoint: str | None = None  # which server of a redundant set it is about


def passed(check: str, detail: str) -> Finding:
    return Finding(check, "passed", detail)


def failed(check: str, error: object, fix: str) -> Finding:
    """Errors give their cause, and often go on to say what to do, which is more exact than `fix`."""
    detail, _, advice = str(error).partition(". ")
    return Finding(check, "failed", detail, advice or fix)
