"""Where a scenario gets machines that it may disturb, or see given back."""

from contextlib import suppress
from dataclasses import dataclass, field

from kubevet.cluster.objects import Node
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import Absent
from kubevet.planning import choices
from kubevet.planning.node_groups import Scaled, launching_group

ZONE = "topology.kubernetes.io/zone"


@dataclass(frozen=True)
class Source:
    """With neither of these, a NodePool of its own."""

    group: Scaled | None = None
    workers: list[Node] = field(default_factory=list)


def at_once(machines: int) -> int:
    """Of a scenario's `@machines.N`. A third is only for Karpenter to put in place of two."""
    return min(max(machines, 1), 2)


def new_machines(facts: ClusterFacts, os: str = "linux", count: int = 1) -> Source:
    """Machines that are launched for the scenario."""
    if facts.classes_for(os):
        return Source()
    if os == "linux" and "karpenter" in facts.settings.expect:
        facts.node_class()
    try:
        return Source(launching_group(facts, os, count))
    except Absent:
        if os == "linux" and facts.pools:
            facts.node_class()  # why Karpenter will not do says more
        if facts.scaled:
            raise
    raise Absent(
        "the cluster has no Karpenter v1, and shows no group under cluster-autoscaler; "
        "if it has such a group, set cleanup.selector",
        "karpenter",
    )


def spare_machines(facts: ClusterFacts, os: str = "linux", count: int = 1) -> Source:
    """Those, or else workers that are there, with the opt-in. Named ones come before a group's."""
    settings = facts.settings
    lent = os == "linux" and settings.machines.selector and "disruptive" in settings.allow
    if lent and not facts.classes_for(os) and "karpenter" not in settings.expect:
        with suppress(Absent):
            return _workers(facts, os, count)
    try:
        return new_machines(facts, os, count)
    except Absent as absent:
        temporary = absent.kind == "inconclusive" and "disruptive" not in settings.allow
        if temporary or (os == "linux" and absent.capability in settings.expect):
            raise
    return _workers(facts, os, count)


def _workers(facts: ClusterFacts, os: str, count: int) -> Source:
    workers = choices.spare_nodes(facts, os)
    if count > 1:
        workers = _in_one_zone(workers, count)
    facts.require("disruptive", f"it disturbs an existing node, such as {workers[0].name}")
    return Source(workers=workers)


def _in_one_zone(workers: list[Node], count: int) -> list[Node]:
    """A disk can follow its pod only there."""
    for zone in dict.fromkeys(node.labels.get(ZONE) for node in workers):
        if len(near := [node for node in workers if node.labels.get(ZONE) == zone]) >= count:
            return near[:count]
    raise Absent(f"it needs {count} workers in one zone, and the cluster cannot launch them")
