"""Which pods belong to a pool, and whether another node would help one that waits."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from kubevet.cluster.autoscaler import TO_BE_DELETED
from kubevet.cluster.names import HOSTNAME, NOT_READY, UNREGISTERED
from kubevet.cluster.objects import Json, Node, Pod, dig
from kubevet.cluster.quantities import Amounts, total
from kubevet.cluster.selectors import PREFERRED, node_terms, satisfies_all, untolerated, wants_node

# A node has these taints while it joins or leaves, so the pool's next node will not keep them.
TRANSIENT_TAINTS = {
    NOT_READY,
    "node.kubernetes.io/unreachable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    UNREGISTERED,
    "karpenter.sh/disrupted",
    TO_BE_DELETED,
}
# The scheduler rejects a pod with such a message before it looks at any node.
_CLAIM_TROUBLE = re.compile(r"persistentvolumeclaim|resourceclaim", re.IGNORECASE)


def belongs(pod_spec: Json, label: str, pool: str) -> bool:
    """Whether the pod names the pool, by selector or by affinity, and may run there."""
    if label in (selector := pod_spec.get("nodeSelector") or {}):
        return bool(selector[label] == pool)

    def on_label(term: Json) -> list[Json]:
        return [each for each in term.get("matchExpressions") or [] if each["key"] == label]

    def allows(term: Json) -> bool:
        return satisfies_all({label: pool}, on_label(term))

    required = node_terms(pod_spec)
    preferred = dig(pod_spec, "affinity", "nodeAffinity", PREFERRED, default=[])
    return any(map(allows, required or [{}])) and any(
        allows(term) and any(each["operator"] == "In" for each in on_label(term))
        for term in [*required, *(each.get("preference", {}) for each in preferred)]
    )


def demand(pod: Pod) -> Amounts:
    """What the pod takes from a node, its place among the node's pods included."""
    return {name: amount for name, amount in pod.requests.items() if amount} | {"pods": Decimal(1)}


def obstacle(pod: Pod) -> str:
    """What keeps an unbound pod waiting however large the pool is; empty if nothing does."""
    verdict = pod.condition("PodScheduled")
    if pod.gates:
        return f"held by the scheduling gate {', '.join(pod.gates)}"
    if not pod.unschedulable:
        return verdict.message or f"{pod.spec.get('schedulerName')} has given no verdict yet"
    if _CLAIM_TROUBLE.search(verdict.message):
        return verdict.message
    if pod.daemon or _pinned(pod.spec):
        return f"tied to particular nodes: {verdict.message}"
    return ""


def waits_for_node(pod: Pod) -> bool:
    """Whether an unbound pod may yet run on a node that is there, once that has started up."""
    lacks_a_claim = _CLAIM_TROUBLE.search(pod.condition("PodScheduled").message)
    return not (pod.gates or lacks_a_claim or pod.daemon)


def _pinned(pod_spec: Json) -> bool:
    def by_name(term: Json) -> bool:
        rules = [*term.get("matchExpressions", []), *term.get("matchFields", [])]
        return any(r["key"] in (HOSTNAME, "metadata.name") and r["operator"] == "In" for r in rules)

    terms = node_terms(pod_spec)
    return HOSTNAME in pod_spec.get("nodeSelector", {}) or (
        bool(terms) and all(map(by_name, terms))
    )


@dataclass(frozen=True)
class Shape:
    """All that decides where a pod fits. Replicas share a shape, which is judged only once."""

    placement: str
    demand: tuple[tuple[str, Decimal], ...]

    @classmethod
    def of(cls, pod: Pod) -> "Shape":
        placement = {key: pod.spec.get(key) for key in ("nodeSelector", "affinity", "tolerations")}
        return cls(json.dumps(placement), tuple(sorted(demand(pod).items())))


@dataclass
class PoolNode:
    """One of the pool's nodes, and what its pods have taken."""

    name: str
    labels: dict[str, str]
    taints: list[Json]
    allocatable: Amounts
    leaving: bool
    created: datetime
    taken: Amounts = field(default_factory=dict)
    daemons: Amounts = field(default_factory=dict)

    @classmethod
    def of(cls, node: Node) -> "PoolNode":
        return cls(
            node.name, node.labels, node.taints, node.allocatable, node.terminating, node.created
        )

    def host(self, pod: Pod) -> None:
        self.taken = total([self.taken, demand(pod)])
        if pod.daemon:
            self.daemons = total([self.daemons, demand(pod)])

    def lacks(self, shape: Shape, beside: Amounts) -> set[str]:
        return {
            name
            for name, amount in shape.demand
            if amount + beside.get(name, 0) > self.allocatable.get(name, 0)
        }


def judge(shape: Shape, nodes: list[PoolNode]) -> tuple[bool, str]:
    """Whether one more node like these would let the pod run, and why the pod is Pending.

    The reason is empty if a node has room, since then only the scheduler knows it.
    """
    if not nodes:
        return True, "the pool has no nodes"
    spec = json.loads(shape.placement)
    matching = [each for each in nodes if wants_node(spec, each.labels, each.name)]
    if not matching:
        return False, "no node of the pool matches its node selector and affinity"
    barred = {each.name: {t["key"] for t in untolerated(spec, each.taints)} for each in matching}
    allowed = [each for each in matching if barred[each.name] <= TRANSIENT_TAINTS]
    if not allowed:
        taints = _listed(keys - TRANSIENT_TAINTS for keys in barred.values())
        return False, f"it does not tolerate the taint {taints}"
    large = [each for each in allowed if not each.lacks(shape, each.daemons)]
    if not large:
        lacking = _listed(each.lacks(shape, each.daemons) for each in allowed)
        return False, f"it would not fit even an empty node of the pool: too little {lacking}"
    shortages = [each.lacks(shape, each.taken) for each in large if not barred[each.name]]
    if not shortages:
        return True, f"no node is ready for it: {_listed(barred[each.name] for each in large)}"
    return (True, f"insufficient {_listed(shortages)}") if all(shortages) else (False, "")


def _listed(groups: Iterable[set[str]]) -> str:
    return ", ".join(sorted(set[str]().union(*groups)))
