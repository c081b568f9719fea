"""Errors that reach people as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal

SkipKind = Literal["not offered", "not allowed", "inconclusive"]


class KubevetError(Exception):
    """Something is wrong with the input or the surroundings; the message names the cause."""


class Absent(Exception):
    """The scenario cannot run here. The message says why, and what would make it run."""

    kind: SkipKind = "not offered"

    def __init__(self, reason: str, capability: str = "") -> None:
        super().__init__(reason)
        self.capability = capability
        """This capability is missing underneath the one that was asked for."""
        self.has_capability = False
        """The cluster has the capability that was asked for, but it does not suit the scenario."""


class NotAllowed(Absent):
    """It needs an opt-in, a right or a setting, which the message names."""

    kind = "not allowed"


class Inconclusive(Absent):
    """It ran, and something outside the promise spoiled the evidence."""

    kind = "inconclusive"

    def __init__(self, cause: str) -> None:
        super().__init__(f"inconclusive, since {cause}")
        self.cause = cause


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or else lists them."""
    choices = sorted(known)
    if close := get_close_matches(word, choices, n=1):
        return f"Did you mean {close[0]!r}?"
    more = ", ..." if len(choices) > 15 else ""
    return f"Known: {', '.join(choices[:15]) or 'none'}{more}."
