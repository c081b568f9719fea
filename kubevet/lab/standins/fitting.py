"""Whether a pod would fit on a node, present or planned, as autoscalers work it out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from kubevet.cluster import kinds, names
from kubevet.cluster.names import NOT_READY
from kubevet.cluster.objects import Json, Node, Pod, dig
from kubevet.cluster.quantities import Amounts, total
from kubevet.cluster.selectors import REQUIRED, node_terms, reaches, selects
from kubevet.lab.catalog import VOLUME_LIMIT, InstanceType
from kubevet.lab.standins import topology
from kubevet.lab.standins.cloud import hardware
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.world import World

_WHILE_STARTING = (NOT_READY, names.UNREGISTERED)


@decision
def expected_room(machine: InstanceType) -> Amounts:
    return machine.room


@decision
def meets_resource_claims(pod: Pod, node: str) -> bool:
    """By default an autoscaler does not look at a pod's resource claims."""
    return True


@decision
def has_attachments_for(pods: list[Pod]) -> bool:
    return len({(p.namespace, c) for p in pods for c in p.volume_claims}) <= VOLUME_LIMIT


@dataclass
class Bin:
    name: str
    labels: dict[str, str]
    taints: list[Json]
    room: Amounts
    pods: list[Pod] = field(default_factory=list)

    @classmethod
    def of(cls, node: Node, pods: list[Pod], startup_taints: Sequence[Json] = ()) -> "Bin":
        """The node as a bin.

        One that is still starting counts as it will be once its plugins run.
        """
        transient = [*_WHILE_STARTING, *(taint["key"] for taint in startup_taints)]
        taints = [taint for taint in node.taints if taint["key"] not in transient]
        if node.spec.get("unschedulable"):
            taints.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
        machine = None if names.INITIALIZED in node.labels else hardware(node)
        expected = expected_room(machine) if machine else {}
        return cls(node.name, node.labels, taints, expected | node.allocatable, list(pods))

    def suits(self, pod: Pod) -> bool:
        return reaches(pod.spec, self.labels, self.taints, self.name)

    def has_room(self, *more: Pod) -> bool:
        pods = [*self.pods, *more]
        taken = total([*(pod.requests for pod in pods), {"pods": Decimal(len(pods))}])
        is_enough = all(amount <= self.room.get(name, 0) for name, amount in taken.items())
        return is_enough and has_attachments_for(pods)

    def fits(self, pod: Pod) -> bool:
        return (
            self.suits(pod)
            and self.has_room(pod)
            and meets_resource_claims(pod, self.name)
            and not any(repels(pod, other) or repels(other, pod) for other in self.pods)
        )


def repels(pod: Pod, other: Pod) -> bool:
    return any(
        term["topologyKey"] == names.HOSTNAME
        and ("namespaceSelector" in term or pod.namespace == other.namespace)
        and selects(term.get("labelSelector"), other.labels)
        for term in dig(pod.spec, "affinity", "podAntiAffinity", REQUIRED, default=[])
    )


def place(pod: Pod, bins: list[Bin], *, preferences: bool = False) -> Bin | None:
    """Put the pod in the first bin that it fits, and that its rules on spreading allow."""
    roomy = (each for each in bins if each.fits(pod))
    chosen = next(
        (b for b in roomy if topology.allows(pod, b, bins, preferences=preferences)), None
    )
    if chosen:
        chosen.pods.append(pod)
    return chosen


def pinned(pod: Pod) -> bool:
    return any("matchFields" in term for term in node_terms(pod.spec))


def in_need(world: World, placed: dict[str, list[Pod]]) -> list[Pod]:
    """Pods that the scheduler has given up on, and that a new node could help."""
    waiting = [
        pod
        for pod in placed[""]
        if pod.unschedulable
        and not (
            pod.daemon or pod.terminating or pod.status.get("nominatedNodeName") or pinned(pod)
        )
    ]
    volume_claims = world.by_name(kinds.VOLUME_CLAIM) if waiting else {}
    return [
        pod
        for pod in waiting
        if all(f"{pod.namespace}/{c}" in volume_claims for c in pod.volume_claims)
    ]


def node_bins(world: World, placed: dict[str, list[Pod]]) -> list[Bin]:
    nodes = (n for n in world.all(kinds.NODE) if n.spec.get("providerID") and not n.terminating)
    declared = {
        each.status.get("providerID"): each.spec.get("startupTaints", [])
        for each in world.all(kinds.NODE_CLAIM)
        if not each.ready
    }
    return [Bin.of(n, placed[n.name], declared.get(n.spec["providerID"], ())) for n in nodes]
