"""Text from a cluster, made printable and bounded before any format sees it."""

import re
from collections.abc import Sequence
from typing import Any

from kubevet.report.record import Run

LONG_FIELDS = {"message", "error", "doc", "description", "mismatch", "closing"}
LONG, SHORT = 16_000, 2_000

_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_LINE_ENDS = re.compile(r"\r\n?|[\x85\u2028\u2029]")
# Controls, marks that reverse the reading order, and what UTF-8 or XML cannot carry.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", _LINE_ENDS.sub("\n", _TERMINAL_CODES.sub("", text)))


def bounded(text: str, limit: int) -> str:
    """Cut out the middle, since a message starts with the promise and ends with the advice."""
    if len(text) <= limit:
        return text
    end = (limit - 40) // 2
    return f"{text[:end]} [{len(text) - 2 * end:,} characters left out] {text[-end:]}"


def one_line(text: str, limit: int = 400) -> str:
    return bounded(" ".join(text.split()), limit)


def first_line(text: str) -> str:
    return one_line(text.strip().partition("\n")[0])


def few(items: Sequence[str], limit: int = 30) -> list[str]:
    return [*items[:limit], f"and {len(items) - limit} more"] if len(items) > limit else [*items]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lay the rows out as a table for a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def tidied(run: Run) -> Run:
    """A copy in which every string is printable and bounded."""
    return Run.model_validate(_tidied(run.model_dump(), SHORT))


def _tidied(value: Any, limit: int) -> Any:
    if isinstance(value, str):
        return bounded(printable(value), limit)
    if isinstance(value, list | tuple):
        return [_tidied(item, limit) for item in value]
    if isinstance(value, dict):
        return {
            _tidied(key, SHORT): _tidied(item, LONG if key in LONG_FIELDS else SHORT)
            for key, item in value.items()
        }
    return value
