"""The priorities of a scenario's pods keep their order, below those of everyone else's."""

from collections.abc import Iterable
from dataclasses import dataclass

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.manifests import pod_template, reaching
from kubevet.cluster.names import RUN
from kubevet.cluster.objects import Json, Node, Pod
from kubevet.cluster.pod_templates import pod_parts
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.inventory import UNFINISHED
from kubevet.errors import GaveWay
from kubevet.scenario.crowding import live_pods_on
from kubevet.scenario.session import Session

EXPENDABLE = -10
"""By default cluster-autoscaler launches nothing for a pod whose priority is below this."""
LOWEST = -(2**31)


def giving_way(session: Session) -> int:
    """Return the lowest priority for which the cluster would still launch a node."""
    facts = session.facts
    has_groups = facts.scaled or any(group.label and not group.pool for group in facts.groups)
    return EXPENDABLE if has_groups else LOWEST


def require_none_gave_way(pods: Iterable[Pod], priority_class: str) -> None:
    for pod in pods:
        is_preempted = pod.condition("DisruptionTarget").reason == "PreemptionByScheduler"
        if is_preempted and pod.spec.get("priorityClassName") == priority_class:
            why = f"to a pod that needed its room on node {pod.node}, which preempted {pod.name}"
            raise GaveWay(f"{why}; run it when there is room")


def lowest_of_the_team(client: Client) -> int:
    """Return the lowest priority of the team's classes and pods, or 0 if none is negative.

    Pods are read too, since each keeps its priority after its class has been deleted or replaced.
    """
    classes = client.each(kinds.PRIORITY_CLASS, labels=f"!{RUN}")
    pods = client.each(kinds.POD, labels=f"!{RUN}", fields=UNFINISHED)
    values = [*(c.raw["value"] for c in classes), *(p.spec.get("priority", 0) for p in pods)]
    return int(min([0, *values]))


def outranks_the_team(client: Client, priority: int) -> bool:
    """Say whether some pod of the team's could be lower. A positive priority needs no listing."""
    return priority > 0 or priority > lowest_of_the_team(client)


def lowest_on(client: Client, facts: ClusterFacts, node: Node) -> int:
    """Return the lowest priority of the other teams' pods that the node has, or is due to get."""
    classes = {each.name: each.raw["value"] for each in client.each(kinds.PRIORITY_CLASS)}
    due = (pod_template(each).spec for each in reaching(node, facts.daemon_sets))
    names = (spec.get("priorityClassName", "") for spec in due)
    there = (p.spec.get("priority", 0) for p in live_pods_on(client, node) if RUN not in p.labels)
    return int(min([0, *(classes.get(name, 0) for name in names), *there]))


@dataclass(frozen=True)
class Rank:
    value: int
    preempts: bool


class Priorities:
    """`objects` are those of all the scenario's manifests, as they are written."""

    def __init__(self, session: Session, objects: Iterable[Json], made: Iterable[Json]) -> None:
        facts, kind = session.facts, kinds.PRIORITY_CLASS
        stored = (each.raw for each in facts.inventory.team_objects(kind))
        written = (each for each in objects if each["kind"] == kind.name)
        self._classes = {each["metadata"]["name"]: each for each in (*stored, *written)}
        pods = (pod["spec"] for each in made for pod in pod_parts(each))
        self._values = sorted({self._class_of(spec).get("value", 0) for spec in pods})
        self._top = lowest_of_the_team(session.client) - 1 if self.differ else -1
        self.fit = not facts.scaled or self._top - len(self._values) + 1 >= EXPENDABLE
        """Whether our priorities all fit below the team's. If not, our pods preempt nobody."""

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
