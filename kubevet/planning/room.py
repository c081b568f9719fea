"""How much of a pod's kind fits on a node that an autoscaler of this cluster may launch for it."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from kubevet.cluster.manifests import pod_template, reaching
from kubevet.cluster.objects import Obj, Pod
from kubevet.cluster.quantities import total
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.groups import Group
from kubevet.discovery.placement import may_be_autoscaled, placement_of
from kubevet.planning.sizing import ROOM, Room

_FEWEST_CPUS = 2
_SMALL_NODE = {
    "cpu": Fraction(19, 10),
    "memory": ROOM["memory"],
    "ephemeral-storage": ROOM["ephemeral-storage"],
}
"""A node of 2 vCPUs offers this to all its pods, those of DaemonSets included."""
_ALLOCATABLE_PART = {"cpu": Fraction(9, 10), "memory": Fraction(2, 3)}
"""The system keeps the rest of a small instance for itself."""


def room_for(facts: ClusterFacts, pod: Pod) -> Room:
    """Return the least that a new node which suits the pod has free beside its DaemonSets."""
    unsuited = placement_of(facts, pod).objections
    growing = (group for group in facts.groups if group.pool or may_be_autoscaled(facts, group))
    rooms = [
        _less(offered, _daemon_sets_of(facts, group))
        for group in growing
        if str(group) not in unsuited
        for offered in _offers(facts, group)
    ] or [_less(_SMALL_NODE, _in_use(facts))]
    return {name: min(most, *(r.get(name, most) for r in rooms)) for name, most in ROOM.items()}


def _offers(facts: ClusterFacts, group: Group) -> Iterator[Room]:
    """Yield each bound that is known on what a new node of the group offers."""
    pool, node = group.pool, group.example
    provider = facts.provider_of(pool) if pool else None
    ceiling = provider.size_ceiling(pool) if pool and provider else {}
    if pool or not node:
        yield _SMALL_NODE
    # Karpenter could launch a larger instance than it has so far, unless the NodePool forbids it.
    if node and (not pool or ceiling.get("cpu", _FEWEST_CPUS + 1) <= _FEWEST_CPUS):
        yield {name: Fraction(amount) for name, amount in node.allocatable.items()}
    yield {name: Fraction(amount) * _ALLOCATABLE_PART[name] for name, amount in ceiling.items()}
    node_class = facts.named_class(pool) if pool else None
    if provider and node_class and (pods := provider.max_pods(node_class)):
        yield {"pods": Fraction(pods)}


def _daemon_sets_of(facts: ClusterFacts, group: Group) -> Sequence[Obj]:
    return reaching(group.example, facts.daemon_sets) if group.example else _in_use(facts)


def _in_use(facts: ClusterFacts) -> list[Obj]:
    return [each for each in facts.daemon_sets if each.status.get("desiredNumberScheduled")]


def _less(offered: Room, daemon_sets: Sequence[Obj]) -> Room:
    taken = total(pod_template(each).requests for each in daemon_sets) | {"pods": len(daemon_sets)}
    return {name: amount - Fraction(taken.get(name, 0)) for name, amount in offered.items()}
