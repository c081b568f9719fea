"""Where a pod could run: on which of the team's nodes, and in which NodePools and node groups."""

import re
from dataclasses import dataclass, field

from kubevet.cluster.names import HOSTNAME, POOL
from kubevet.cluster.objects import Json, Node, Obj, Pod
from kubevet.cluster.selectors import node_terms, satisfies, untolerated, wants_node
from kubevet.cluster.taints import written
from kubevet.discovery import groups
from kubevet.discovery.accelerator import Accelerator
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.platform import NodeGroupPlatform, implementing
from kubevet.discovery.shapes import Device

_WELL_KNOWN = re.compile(r"([\w.]+\.)?(kubernetes\.io|k8s\.io)/|karpenter\.")
"""Karpenter gives a node such a label as a pod asks, even if the NodePool does not name it."""
_UNSELECTED = "does not match its node selector or affinity"


@dataclass
class Placement:
    """Sizes and free room play no part here."""

    nodes: list[Node] = field(default_factory=list)
    pools: list[Obj] = field(default_factory=list)
    uncertain: bool = False
    """A node group whose nodes cannot be seen may suit the pod."""
    objections: dict[str, str] = field(default_factory=dict)
    """Why it cannot run in each other NodePool or node group."""


def placement_of(facts: ClusterFacts, pod: Pod) -> Placement:
    found = Placement(uncertain=_may_suit_unseen_group(facts, pod))
    devices = [a for a in facts.accelerators if any(map(a.has_resource, pod.requests))]
    for node in facts.inventory.team_nodes():
        if not _objection_of_node(facts, node, pod, devices):
            found.nodes.append(node)
    for group in facts.groups:
        if group.pool:
            objection = _objection_of_pool(facts, group, group.pool, pod, devices)
            found.pools += [] if objection else [group.pool]
        else:
            objection = (
                _objection_of_node(facts, group.example, pod, devices) if group.example else ""
            )
        found.objections |= {str(group): objection} if objection else {}
    return found


def _objection_of_node(
    facts: ClusterFacts, node: Node, pod: Pod, devices: list[Accelerator]
) -> str:
    if pod.node not in ("", node.name) or not wants_node(pod.spec, node.labels, node.name):
        return _UNSELECTED
    if lacking := [each for each in devices if each.name not in facts.accelerators_on(node)]:
        return f"has no {lacking[0].resource}"
    return _taint_in_the_way(pod, groups.reserving(node.taints, facts.startup_taints))


def _objection_of_pool(
    facts: ClusterFacts, group: groups.Group, pool: Obj, pod: Pod, devices: list[Accelerator]
) -> str:
    if pod.node or not any(all(_may_meet(facts, pool, e) for e in term) for term in _terms(pod)):
        return _UNSELECTED
    provider = facts.provider_of(pool)
    for each in devices:
        may_launch = not provider or provider.may_launch(pool, Device.whole(each).shape)
        if not (each.name in group.accelerators or may_launch):
            return f"has no {each.resource}"
    return _taint_in_the_way(pod, groups.template(pool).get("taints", []))


def _taint_in_the_way(pod: Pod, taints: list[Json]) -> str:
    found = untolerated(pod.spec, taints)
    return f"has the taint {written(found[0])}, which it does not tolerate" if found else ""


def _terms(pod: Pod) -> list[list[Json]]:
    """List the alternatives that the pod has for a node that does not exist yet."""
    selector = (pod.spec.get("nodeSelector") or {}).items()
    always = [{"key": key, "operator": "In", "values": [value]} for key, value in selector]
    terms = (term for term in node_terms(pod.spec) or [{}] if not term.get("matchFields"))
    return [[*always, *(term.get("matchExpressions") or [])] for term in terms]


def _group_labels(facts: ClusterFacts) -> set[str]:
    platforms = implementing(NodeGroupPlatform, facts.platforms)
    return {label for each in platforms for label in each.group_labels}


def _may_meet(facts: ClusterFacts, pool: Obj, wanted: Json) -> bool:
    key, provider = wanted["key"], facts.provider_of(pool)
    if key == POOL:
        return satisfies({POOL: pool.name}, wanted)
    given = [each for each in groups.requirements(pool) if each["key"] == key]
    of_provider = provider.sets_label(key) if provider else "/" in key
    is_open = of_provider or _WELL_KNOWN.match(key)
    if not given and (not is_open or key in (HOSTNAME, *_group_labels(facts))):
        return satisfies({}, wanted)
    listed = [each["values"] for each in (wanted, *given) if each["operator"] == "In"]
    return not listed or any(
        satisfies({key: value}, wanted) and groups.admits(pool, key, value) for value in listed[0]
    )


def _may_suit_unseen_group(facts: ClusterFacts, pod: Pod) -> bool:
    """Only a pod that names other groups, or a NodePool, certainly does not suit one."""
    labels, platforms = _group_labels(facts), implementing(NodeGroupPlatform, facts.present)
    named = {entry.name for group in facts.groups for entry in group.scaled}
    nameless = any(each.room and each.name not in named for each in facts.scaled)
    # Without its status, cluster-autoscaler may have any group at all.
    hidden = bool(platforms) and not (facts.scaled or facts.pools)
    for term in [] if pod.node else _terms(pod):
        keys = {each["key"] for each in term if each["operator"] == "In"}
        if keys & {POOL, HOSTNAME}:
            continue
        on_groups = [each for each in term if each["key"] in labels]
        unseen = ({g.label: g.name} for g in facts.groups if g.unseen)
        if nameless or hidden or any(all(satisfies(g, e) for e in on_groups) for g in unseen):
            return True
        if not keys & labels and any(each.creates_groups for each in platforms):
            return True
    return False
