"""Nodes that the team's autoscalers launched for earlier scenarios, and have yet to remove."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass

from kubevet.cluster import kinds
from kubevet.cluster.names import CORDONED, SANDBOX
from kubevet.cluster.objects import Node
from kubevet.cluster.selectors import untolerated
from kubevet.diagnosis.cleanup import leaving
from kubevet.discovery.facts import matching
from kubevet.discovery.groups import reserving
from kubevet.errors import KubevetError
from kubevet.run.cases import Case
from kubevet.scenario import outliving
from kubevet.scenario.crowding import is_foreign, live_pods_on
from kubevet.scenario.session import Session
from kubevet.scenario.waits import Progress

LOOK_SECONDS = 2


@dataclass(frozen=True)
class _Seen:
    node: Node
    is_in_use: bool
    """A scenario that shares the node group holds it, and has reserved it."""
    takes_pods: bool


class Lingering:
    """Each counts against `max_nodes` until it is gone, or another team's pod runs on it.

    `reused` selects a node group whose idle nodes do not count against a scenario, because its
    pods go to those nodes before any further one is launched.
    """

    def __init__(self, session: Session, cases: list[Case]) -> None:
        self._session, self._cases = session, cases
        self._settled: set[tuple[int, str]] = set()
        """Each is a case's number and a name, since a parked node comes back under its name."""
        self._seen: dict[str, _Seen] = {}
        self._looked_at = -math.inf
        self._wait: Progress | None = None

    def _unsettled(self) -> set[tuple[int, str]]:
        launched = {(case.number, name) for case in self._cases for name in case.result.launched}
        return launched - self._settled

    def _counted(self, reused: str = "") -> set[str]:
        seen = self._seen.items()
        spared = {name for name, each in seen if each.is_in_use}
        if reused:
            spared |= {n for n, each in seen if each.takes_pods and matching([each.node], reused)}
        return {name for _, name in self._unsettled()} - spared

    def forget(self) -> None:
        """A scenario has left its nodes, so the last look is out of date."""
        self._seen, self._looked_at = {}, -math.inf

    def exceed(self, room: int, reused: str = "") -> bool:
        """The cluster is asked only if the answer depends on it."""
        if len({name for _, name in self._unsettled()}) > room:
            self._look()
        if len(self._counted(reused)) <= room:
            self._wait = None
        return len(self._counted(reused)) > room

    def count_in(self, group: str, reused: str) -> int:
        self._look()
        seen = (self._seen[name].node for name in self._counted(reused) if name in self._seen)
        return len(matching(seen, group))

    def give_up(self, reused: str = "") -> int:
        """Call this while only they hold the run up. Return how many have outstayed the wait."""
        seconds = self._session.settings.timeouts.seconds("group_scale_down")
        self._wait, names = self._wait or Progress("max_nodes, ", seconds), self._counted(reused)
        self._wait.report(f"waiting for the autoscaler to remove {', '.join(sorted(names))}")
        if self._wait.elapsed < seconds:
            return 0
        self._settle(names)
        return len(names)

    def _settle(self, names: set[str]) -> None:
        self._settled |= {each for each in self._unsettled() if each[1] in names}

    def _look(self) -> None:
        if time.monotonic() < self._looked_at + LOOK_SECONDS:
            return
        self._seen, names = {}, {name for _, name in self._unsettled()}
        with suppress(KubevetError):  # They count until they are known to be gone.
            self._seen = {name: seen for name in names if (seen := self._read(name))}
            self._settle(names - self._seen.keys())
        self._looked_at = time.monotonic()

    def _read(self, name: str) -> _Seen | None:
        """Return None if the node is no longer the run's."""
        client, run = self._session.client, self._session.id
        if not (found := outliving.find(client, name)) or found.parked:
            return None
        node = found.name if found.kind is kinds.NODE else found.status.get("nodeName")
        pods = live_pods_on(client, kinds.NODE({"metadata": {"name": node}})) if node else []
        if any(is_foreign(pod, run) for pod in pods):
            return None
        taints = untolerated({}, found.taints)
        is_open = reserving(taints, self._session.facts.startup_taints) == taints
        is_fit = found.kind is kinds.NODE and found.ready and not leaving(found)
        holders = {found.annotations.get(CORDONED), *(pod.labels.get(SANDBOX) for pod in pods)}
        sharing = (case for case in self._cases if case.plan.share and not case.ended)
        is_in_use = any(self._session.sandbox_name(case.number) in holders for case in sharing)
        return _Seen(found, is_in_use, is_open and is_fit)
