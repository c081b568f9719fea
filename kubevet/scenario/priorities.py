"""The priorities of a team's manifests keep their order, below those of everyone else's pods."""

from collections.abc import Iterable
from dataclasses import dataclass

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json
from kubevet.cluster.pod_templates import pod_parts
from kubevet.discovery.facts import ClusterFacts

EXPENDABLE = -10
"""By default cluster-autoscaler launches nothing for a pod whose priority is below this."""


def lowest_of_the_team(facts: ClusterFacts) -> int:
    classes = facts.inventory.team_objects(kinds.PRIORITY_CLASS)
    return min([0, *(int(each.raw["value"]) for each in classes)])


@dataclass(frozen=True)
class Rank:
    value: int
    preempts: bool


class Priorities:
    """`objects` are those of all the scenario's manifests, as they are written."""

    def __init__(self, facts: ClusterFacts, objects: Iterable[Json], made: Iterable[Json]) -> None:
        kind = kinds.PRIORITY_CLASS
        stored = (each.raw for each in facts.inventory.team_objects(kind))
        written = (each for each in objects if each["kind"] == kind.name)
        self._classes = {each["metadata"]["name"]: each for each in (*stored, *written)}
        pods = (pod["spec"] for each in made for pod in pod_parts(each))
        self._values = sorted({self._class_of(spec).get("value", 0) for spec in pods})
        self._top = lowest_of_the_team(facts) - 1
        self.fit = not facts.scaled or self._top - len(self._values) + 1 >= EXPENDABLE
        """There is room for them below the team's. Otherwise they preempt nobody."""

    @property
    def differ(self) -> bool:
        return len(self._values) > 1

    def rank_of(self, pod_spec: Json) -> Rank:
        found = self._class_of(pod_spec)
        higher = sum(value > found.get("value", 0) for value in self._values)
        if not self.fit:
            return Rank(max(EXPENDABLE, -1 - higher), preempts=False)
        return Rank(self._top - higher, found.get("preemptionPolicy") != "Never")

    def _class_of(self, pod_spec: Json) -> Json:
        default = (each for each in self._classes.values() if each.get("globalDefault"))
        return self._classes.get(pod_spec.get("priorityClassName")) or next(default, {})
