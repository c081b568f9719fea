"""Errors that reach people as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal

SkipKind = Literal["not offered", "not allowed", "inconclusive"]
SkipCause = Literal["", "setting", "kubevet", "moment", "default"]


class KubevetError(Exception):
    """Something is wrong with the input or the surroundings; the message names the cause."""


class BadUsage(KubevetError):
    """The command line could not be read."""


class Absent(Exception):
    """The scenario cannot run here. The message says why, and what would make it run."""

    kind: SkipKind = "not offered"
    due_to: SkipCause = ""

    def __init__(self, reason: str, capability: str = "") -> None:
        super().__init__(reason)
        self.capability = capability
        """This capability is missing underneath the one that was asked for."""
        self.has_capability = False
        """The cluster has the capability that was asked for, but it does not suit the scenario."""


class BeyondKubevet(Absent):
    """The cluster may well keep the promise, but kubevet cannot check it there."""

    due_to = "kubevet"


class NotNow(Absent):
    """There is nothing to check at the moment, as when a pool has scaled to zero."""

    due_to = "moment"


class Unprotected(Absent):
    """The nodes lack the protection that the scenario would check."""

    due_to = "default"


class NotAllowed(Absent):
    """A right or a rule is in the way. The message names it."""

    kind = "not allowed"


class NeedsSetting(NotAllowed):
    """It needs an opt-in or a setting, and is out of scope until the team gives that."""

    due_to = "setting"


class Inconclusive(Absent):
    """It ran, and something outside the promise spoiled the evidence."""

    kind = "inconclusive"

    def __init__(self, cause: str) -> None:
        super().__init__(f"inconclusive, since {cause}")
        self.cause = cause


class GaveWay(Inconclusive):
    """Its pods were running, and the team needed what they held."""

    WORDS = "it gave way"

    def __init__(self, to_what: str) -> None:
        super().__init__(f"{self.WORDS} {to_what}")


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or else lists them."""
    choices = sorted(known)
    if close := get_close_matches(word, choices, n=1):
        return f"Did you mean {close[0]!r}?"
    more = ", ..." if len(choices) > 15 else ""
    return f"Known: {', '.join(choices[:15]) or 'none'}{more}."
