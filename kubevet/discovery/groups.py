"""The team's machines as discovery sees them, and what their specs and taints mean."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from kubevet.cluster.autoscaler import ScaledGroup
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.cluster.selectors import satisfies
from kubevet.cluster.taints import is_condition, is_startup
from kubevet.settings import parse_duration

UNGROUPED = "ungrouped"
_ROLES = re.compile(r"node-role\.kubernetes\.io/(control-?plane|master|etcd|infra|arbiter)")


class PoolName(str):
    """A NodePool of the team's, as a step names it."""


class GroupName(str):
    """A node group of the team's, as a step names it."""


@dataclass
class Group:
    """A NodePool, a node group, or the nodes that are in neither."""

    name: str
    label: str = ""
    """The node label that has its name; empty for ungrouped nodes."""
    pool: Obj | None = None
    size: int = 0
    accelerators: set[str] = field(default_factory=set)
    accelerated: dict[str, list[Node]] = field(default_factory=dict)
    """By accelerator, its nodes that have one."""
    example: Node | None = None
    """One of its nodes, a parked one if it has no other."""
    scaled: list[ScaledGroup] = field(default_factory=list)
    """What cluster-autoscaler knows it as: one entry, or one for each zone."""

    @property
    def room(self) -> int:
        return sum(each.room for each in self.scaled)

    @property
    def unseen(self) -> bool:
        """Whether all that is known of it is what its name suggests."""
        return not (self.example or self.pool)

    def __str__(self) -> str:
        kind = "NodePool" if self.pool else "node group"
        return f"{kind} {self.name}" if self.label else "nodes in no group"


def template(pool: Obj) -> Json:
    return dict(pool.get("spec", "template", "spec", default={}))


def template_labels(pool: Obj) -> dict[str, str]:
    return dict(pool.get("spec", "template", "metadata", "labels", default={}))


def requirements(pool: Obj) -> list[Json]:
    """With its labels, which Karpenter treats as requirements too."""
    labels = template_labels(pool).items()
    fixed = [{"key": key, "operator": "In", "values": [value]} for key, value in labels]
    return [*template(pool).get("requirements", []), *fixed]


def admits(pool: Obj, key: str, value: str) -> bool:
    return all(satisfies({key: value}, each) for each in requirements(pool) if each["key"] == key)


def fewest(pool: Obj, least_with: Callable[[str, str], int]) -> int:
    """The least of some measure that its requirements leave, given the least with each label."""
    found = 0
    for each in requirements(pool):
        values = each.get("values", [])
        if each["operator"] == "Gt":
            values = [str(int(values[0]) + 1)]
        if each["operator"] in ("In", "Gt", "Gte") and values:
            found = max(found, min(least_with(each["key"], value) for value in values))
    return found


def consolidate_after(pool: Obj) -> float:
    after = pool.get("spec", "disruption", "consolidateAfter", default="0s")
    return float("inf") if after == "Never" else parse_duration(after)


def zero_budgets(pool: Obj, reason: str = "Empty") -> list[Json]:
    """Its budgets that let no node go for that reason, for as long as they are active."""
    return [
        budget
        for budget in pool.get("spec", "disruption", "budgets", default=[])
        if budget.get("nodes") in ("0", "0%") and reason in (budget.get("reasons") or [reason])
    ]


def keeps_machines(pool: Obj) -> str:
    """Why the pool never gives an empty machine back; empty if it does."""
    if "replicas" in pool.spec:
        return "has a fixed number of replicas"
    if consolidate_after(pool) == float("inf"):
        return "has consolidateAfter: Never"
    always = any("schedule" not in budget for budget in zero_budgets(pool))
    return "has a budget of 0 nodes" if always else ""


def reserving(taints: Iterable[Json], startup_keys: Collection[str] = ()) -> list[Json]:
    """The taints that keep a node for certain pods, as opposed to those that report its state."""
    return [
        taint
        for taint in taints
        if not (is_condition(taint) or is_startup(taint) or taint["key"] in startup_keys)
    ]


def is_system_key(key: str) -> bool:
    """Of a label or a taint."""
    return key == "CriticalAddonsOnly" or bool(_ROLES.fullmatch(key))


def has_system_role(node: Node) -> bool:
    keys = [*node.labels, *(taint["key"] for taint in node.taints)]
    virtual = node.labels.get("type") == "virtual-kubelet"
    return virtual or any(map(is_system_key, keys))
