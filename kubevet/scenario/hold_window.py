"""A time window in which a condition must stay true, in every state that a watch reports."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from kubevet.cluster.informer import Informer
from kubevet.errors import Inconclusive
from kubevet.settings import format_duration

PAUSE_SECONDS = 10
"""Checks are at most 5 s apart, unless this process was stopped or the server was unreachable."""


def gap_in(informer: Informer[Any]) -> Inconclusive:
    return Inconclusive(f"the watch of {informer.kind.plural} has a gap, which could hide a change")


class Window:
    def __init__(self, informers: Mapping[Any, Informer[Any]]) -> None:
        """`informers` may grow meanwhile."""
        self.read: dict[Informer[Any], set[int]] = {}
        """The informers that the check reads, each with the versions that have been judged."""
        self._informers = informers
        self._began = {each: (each.version, each.gaps) for each in informers.values()}
        self._looked, self._longest_pause = time.time(), 0.0

    def objection(self, judge: Callable[[], str | None]) -> str | None:
        """Return `judge`'s objection to the current state, or to any state since the last call."""
        now = time.time()
        self._looked, self._longest_pause = now, max(self._longest_pause, now - self._looked)
        reads = {each: each.reads for each in self._informers.values()}
        if (seen := judge()) is not None:
            return seen
        for informer in list(self._informers.values()):
            if informer.reads != reads.get(informer):
                self._began.setdefault(informer, (informer.version, 0))
                self.read.setdefault(informer, set())
        for informer, judged in self.read.items():
            since = self._began[informer][0]
            versions = {obj.version for obj, _ in informer.history() if obj.version > since}
            for version in sorted(versions - judged):
                judged.add(version)
                with informer.as_of(version):
                    if (seen := judge()) is not None:
                        return seen
        return None

    def require_no_gap(self) -> None:
        for informer in self.read:
            if informer.gaps > self._began[informer][1] or informer.in_outage:
                raise gap_in(informer)
        if self._longest_pause > PAUSE_SECONDS:
            pause = format_duration(self._longest_pause)
            raise Inconclusive(f"nothing was seen of the cluster for {pause} of the window")
