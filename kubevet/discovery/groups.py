"""The team's NodePools and node groups, and what their specs and taints mean."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from decimal import Decimal

from kubevet.cluster.autoscaler import ScaledGroup
from kubevet.cluster.names import DO_NOT_DISRUPT, HOSTNAME
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.cluster.quantities import Amounts, total
from kubevet.cluster.selectors import as_requirements, satisfies
from kubevet.cluster.taints import is_condition, is_startup
from kubevet.settings import parse_duration

UNGROUPED = "ungrouped"
OVERLAID = "karpenter.sh/capacity-overlay-applied"
"""A NodeClaim has this annotation if a NodeOverlay has changed what its instance types offer."""
_ROLES = re.compile(r"node-role\.kubernetes\.io/(control-?plane|master|etcd|infra|arbiter)")


@dataclass
class Group:
    """A NodePool, a node group, or the nodes that are in neither."""

    name: str
    label: str = ""
    """The value of this node label is the group's name. Ungrouped nodes have none."""
    pool: Obj | None = None
    size: int = 0
    accelerators: set[str] = field(default_factory=set)
    accelerated: dict[str, list[Node]] = field(default_factory=dict)
    """Its nodes that have an accelerator, by the accelerator's name."""
    example: Node | None = None
    """One of its nodes. It is a parked one only if the group has no other."""
    scaled: list[ScaledGroup] = field(default_factory=list)
    """Its entries in cluster-autoscaler's status: one, or one for each zone."""

    def add(self, node: Node, accelerators: set[str]) -> None:
        self.accelerators |= accelerators
        if not (self.example and self.example.ready):
            self.example = node
        if not node.parked:
            self.size += 1
            for accelerator in accelerators:
                self.accelerated.setdefault(accelerator, []).append(node)

    def selector(self, *accelerators: str) -> str:
        """Select its nodes. Ungrouped nodes are selected by name, if they have an accelerator."""
        if self.label:
            return f"{self.label}={self.name}"
        return by_name(node for each in accelerators for node in self.accelerated[each])

    @property
    def room(self) -> int:
        return sum(each.room for each in self.scaled)

    @property
    def unseen(self) -> bool:
        """Nothing but its name is known, because it has neither a node nor a NodePool."""
        return not (self.example or self.pool)

    def __str__(self) -> str:
        kind = "NodePool" if self.pool else "node group"
        return f"{kind} {self.name}" if self.label else "nodes in no group"


def by_name(nodes: Iterable[Node]) -> str:
    """Select just those nodes. No autoscaler launches another for such a selector."""
    return f"{HOSTNAME} in ({','.join(sorted({node.hostname for node in nodes}))})"


def template(pool: Obj) -> Json:
    return dict(pool.get("spec", "template", "spec", default={}))


def class_name(pool: Obj) -> str:
    return str(template(pool).get("nodeClassRef", {}).get("name", ""))


def template_labels(pool: Obj) -> dict[str, str]:
    return dict(pool.get("spec", "template", "metadata", "labels", default={}))


def requirements(pool: Obj) -> list[Json]:
    """The NodePool's labels are included, since Karpenter treats them as requirements too."""
    return [*template(pool).get("requirements", []), *as_requirements(template_labels(pool))]


def admits(pool: Obj, key: str, value: str) -> bool:
    return all(satisfies({key: value}, each) for each in requirements(pool) if each["key"] == key)


def contradicts_itself(pool: Obj) -> bool:
    """Say whether the NodePool's requirements rule out every value that one of them names."""
    lists = (each for each in requirements(pool) if each["operator"] == "In")
    return any(not any(admits(pool, r["key"], v) for v in r.get("values", [])) for r in lists)


def fewest(pool: Obj, least_with: Callable[[str, str], int]) -> int:
    """Return the least of some measure, such as CPUs, that the NodePool's requirements allow.

    `least_with` gives that least for instances with one label and value.
    """
    found = 0
    for each in requirements(pool):
        values = each.get("values", [])
        if each["operator"] == "Gt":
            values = [str(int(values[0]) + 1)]
        if each["operator"] in ("In", "Gt", "Gte") and values:
            found = max(found, min(least_with(each["key"], value) for value in values))
    return found


def most(pool: Obj, key: str) -> int | None:
    """Return the highest value that the NodePool allows a numeric label, if it sets a bound."""
    bounds = [
        max(map(int, values)) - (each["operator"] == "Lt")
        for each in requirements(pool)
        if each["key"] == key and each["operator"] in ("In", "Lt", "Lte")
        if (values := each.get("values")) and all(value.isdecimal() for value in values)
    ]
    return min(bounds, default=None)


def counted_against_limits(nodes: Iterable[Node]) -> Amounts:
    """Return how much of a NodePool's limits those nodes use."""
    return total(node.capacity | {"nodes": Decimal(1)} for node in nodes)


def consolidate_after(pool: Obj) -> float:
    after = pool.get("spec", "disruption", "consolidateAfter", default="0s")
    return float("inf") if after == "Never" else parse_duration(after)


def zero_budgets(pool: Obj, reason: str = "Empty") -> list[Json]:
    """List the NodePool's budgets that, while active, let no node go for that reason."""
    return [
        budget
        for budget in pool.get("spec", "disruption", "budgets", default=[])
        if budget.get("nodes") in ("0", "0%") and reason in (budget.get("reasons") or [reason])
    ]


def marks_its_nodes(pool: Obj) -> bool:
    """Say whether each of its nodes gets the annotation that stops consolidation and drift."""
    return bool(pool.get("spec", "template", "metadata", "annotations", DO_NOT_DISRUPT) == "true")


def why_nodes_stay(pool: Obj) -> str:
    """Say why the NodePool never removes an empty node. The text is empty if it does."""
    if "replicas" in pool.spec:
        return "has a fixed number of replicas"
    if marks_its_nodes(pool):
        return f"marks its nodes {DO_NOT_DISRUPT}"
    if consolidate_after(pool) == float("inf"):
        return "has consolidateAfter: Never"
    always = any("schedule" not in budget for budget in zero_budgets(pool))
    return "has a budget of 0 nodes" if always else ""


def reserving(taints: Iterable[Json], startup_keys: Collection[str] = ()) -> list[Json]:
    """Pick the taints that keep a node for certain pods, and not those that report its state."""
    return [
        taint
        for taint in taints
        if not (is_condition(taint) or is_startup(taint) or taint["key"] in startup_keys)
    ]


def is_system_key(key: str) -> bool:
    """The key may be a label's or a taint's."""
    return key == "CriticalAddonsOnly" or bool(_ROLES.fullmatch(key))


def has_system_role(node: Node) -> bool:
    keys = [*node.labels, *(taint["key"] for taint in node.taints)]
    virtual = node.labels.get("type") == "virtual-kubelet"
    return virtual or any(map(is_system_key, keys))
