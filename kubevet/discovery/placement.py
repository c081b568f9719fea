"""Where a pod could run: on which of the team's nodes, and in which NodePools and node groups."""

import math
from dataclasses import dataclass, field
from itertools import product

from kubevet.cluster.names import ARCH, CAPACITY_TYPE, HOSTNAME, OS, POOL
from kubevet.cluster.objects import Json, Node, Obj, Pod
from kubevet.cluster.selectors import (
    as_requirements,
    node_terms,
    satisfies,
    satisfies_all,
    untolerated,
    wants_node,
)
from kubevet.cluster.taints import written
from kubevet.discovery import groups
from kubevet.discovery.accelerator import Accelerator
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.platform import NodeGroupPlatform, implementing
from kubevet.discovery.pool_labels import group_labels, normalised, unmet
from kubevet.discovery.shapes import Device

UNSELECTED = "does not match its node selector or affinity"


@dataclass
class Placement:
    """Free room plays no part here."""

    nodes: list[Node] = field(default_factory=list)
    pools: list[Obj] = field(default_factory=list)
    likely_pools: list[Obj] = field(default_factory=list)
    """These suit the pod if the cloud has what it selects, such as a zone or an instance type."""
    in_unseen_group: bool = False
    """A node group whose nodes cannot be seen may suit the pod."""
    in_growing_group: bool = False
    """One of those nodes is in a group that an autoscaler may scale up."""
    objections: dict[str, str] = field(default_factory=dict)
    """Why it cannot run in each other NodePool or node group."""

    def domains(self, pod: Pod, key: str) -> float:
        """Return at most how many values of that label the pod's nodes could have."""
        values = {node.labels.get(key) for node in self.nodes}
        new = [groups.requirements(pool) for pool in self.pools]
        if self.in_growing_group and not pod.node:
            new.append([])
        for of_pool, term in product(new, requirements_of(pod)):
            rules = (r for r in (*of_pool, *term) if normalised(r["key"]) == normalised(key))
            if not (lists := [set(r["values"]) for r in rules if r["operator"] == "In"]):
                return math.inf
            values |= set.intersection(*lists)
        return len(values)

    def capacity(self, pod: Pod) -> float:
        """Return how many such pods would fit if those nodes were empty, unless more can come."""
        if self.pools or (self.in_growing_group and not pod.node):
            return math.inf
        asked = {name: amount for name, amount in pod.requests.items() if amount}
        fitting: float = 0
        for room in (node.allocatable for node in self.nodes):
            each = (int(room[name] // amount) for name, amount in asked.items() if room.get(name))
            fitting += min(each, default=math.inf)
        return fitting


def placement_of(facts: ClusterFacts, pod: Pod) -> Placement:
    found = Placement(in_unseen_group=may_suit_unseen_group(facts, pod, facts.groups))
    devices = facts.accelerators_requested_by(pod)
    for node in facts.inventory.team_nodes():
        if not _objection_of_node(facts, node, pod, devices):
            found.nodes.append(node)
    for group in facts.groups:
        objection = ""
        if group.pool:
            objection = _objection_of_pool(facts, group, group.pool, pod, devices)
        elif group.example:
            objection = _objection_of_node(facts, group.example, pod, devices)
        if objection:
            found.objections[str(group)] = objection
        elif group.pool:
            suited = found.pools if _is_shown(facts, group.pool, pod) else found.likely_pools
            suited.append(group.pool)
        elif group.example:
            found.in_growing_group |= may_be_autoscaled(facts, group)
    return found


def may_be_autoscaled(facts: ClusterFacts, group: groups.Group) -> bool:
    """Without its status, cluster-autoscaler may be at work on any node group."""
    return bool(group.room or (group.label and not (facts.scaled or facts.pools)))


def _objection_of_node(
    facts: ClusterFacts, node: Node, pod: Pod, devices: list[Accelerator]
) -> str:
    if pod.node not in ("", node.name) or not wants_node(pod.spec, node.labels, node.name):
        return UNSELECTED
    if lacking := [each for each in devices if each.name not in facts.accelerators_on(node)]:
        return f"has no {lacking[0].resource}"
    for name in ("cpu", "memory"):
        if name in node.allocatable and pod.requests.get(name, 0) > node.allocatable[name]:
            return f"has nodes with too little {name}"
    return taint_in_the_way(pod, groups.reserving(node.taints, facts.startup_taints))


def _objection_of_pool(
    facts: ClusterFacts, group: groups.Group, pool: Obj, pod: Pod, devices: list[Accelerator]
) -> str:
    if pod.node or all(unmet(facts, pool, term) for term in requirements_of(pod)):
        return UNSELECTED
    provider = facts.provider_of(pool)
    for each in devices:
        may_launch = not provider or provider.may_launch(pool, Device.whole(each).shape)
        if not (each.name in group.accelerators or may_launch):
            return f"has no {each.resource}"
    return taint_in_the_way(pod, groups.template(pool).get("taints", []))


def _is_shown(facts: ClusterFacts, pool: Obj, pod: Pod) -> bool:
    """Say whether the NodePool's spec, or some node, shows each label that the pod selects."""
    provider, nodes = facts.provider_of(pool), facts.inventory.team_nodes()
    listed = {each["key"] for each in groups.requirements(pool) if each["operator"] == "In"}

    def shown(wanted: Json) -> bool:
        key = wanted["key"]
        if key in (POOL, OS, ARCH, CAPACITY_TYPE, *listed) or satisfies({}, wanted):
            return True
        of_any_pool = provider and not provider.chooses_instances(key)
        alike = (node for node in nodes if of_any_pool or node.labels.get(POOL) == pool.name)
        return any(satisfies(node.labels, wanted) for node in alike)

    return any(all(map(shown, term)) for term in requirements_of(pod))


def taint_in_the_way(pod: Pod, taints: list[Json]) -> str:
    found = untolerated(pod.spec, taints)
    return f"has the taint {written(found[0])}, which it does not tolerate" if found else ""


def requirements_of(pod: Pod) -> list[list[Json]]:
    """List the alternatives that the pod has for a node that does not exist yet."""
    always = as_requirements(pod.spec.get("nodeSelector") or {})
    terms = (term for term in node_terms(pod.spec) or [{}] if not term.get("matchFields"))
    return [[*always, *(term.get("matchExpressions") or [])] for term in terms]


def may_suit_unseen_group(facts: ClusterFacts, pod: Pod, among: list[groups.Group]) -> bool:
    """Only a pod that names other groups, or a NodePool, certainly does not suit one."""
    labels, platforms = group_labels(facts), implementing(NodeGroupPlatform, facts.present)
    named = {entry.name for group in facts.groups for entry in group.scaled}
    nameless = any(each.room and each.name not in named for each in facts.scaled)
    # Without its status, cluster-autoscaler may have any group at all.
    hidden = bool(platforms) and not (facts.scaled or facts.pools)
    if pod.node:
        return False
    for term in requirements_of(pod):
        keys = {each["key"] for each in term if each["operator"] == "In"}
        if keys & {POOL, HOSTNAME}:
            continue
        on_groups = [each for each in term if each["key"] in labels]
        unseen = ({g.label: g.name} for g in among if g.unseen)
        if nameless or hidden or any(satisfies_all(each, on_groups) for each in unseen):
            return True
        if not keys & labels and any(each.creates_groups for each in platforms):
            return True
    return False
