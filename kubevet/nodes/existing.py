"""Nodes that were there when the run began. Nothing is launched for a pod that asks for them."""

from dataclasses import dataclass
from itertools import islice

from kubevet.cluster import kinds
from kubevet.cluster.names import OS, ZONE
from kubevet.cluster.objects import Json, Node
from kubevet.cluster.taints import is_startup
from kubevet.diagnosis.cleanup import leaving
from kubevet.diagnosis.eviction import threshold
from kubevet.discovery.facts import ClusterFacts, matching
from kubevet.discovery.groups import by_name
from kubevet.errors import Absent, Inconclusive
from kubevet.nodes.node_group import Selected, refuse_system_node
from kubevet.nodes.scaling import Scaled, is_reserved
from kubevet.planning.defaults import SAMPLE, linux_nodes
from kubevet.planning.needs import WHOLE_CLUSTER, NodePlan
from kubevet.planning.requirements import require_opt_in
from kubevet.scenario import memory
from kubevet.scenario.leases import borrow_node, take_lease
from kubevet.scenario.node_set import NodeSet, tolerations_for
from kubevet.scenario.sandbox import Sandbox
from kubevet.settings import Settings


class AnyNodePlan(NodePlan):
    def __str__(self) -> str:
        return "any Linux node"

    def provide(self, box: Sandbox) -> NodeSet:
        return box.node_set


@dataclass(frozen=True, kw_only=True, eq=False)
class ExistingPlan(NodePlan):
    """The scenario's pods run on these nodes, and do not disturb them."""

    nodes: list[Node]
    usual_taints: tuple[str, ...] = ()
    by_resource_claim: bool = False

    def __str__(self) -> str:
        return f"{len(self.nodes[:SAMPLE])} existing node(s), such as {self.nodes[0].name}"

    def provide(self, box: Sandbox) -> "Existing":
        for lock in self.locks:
            take_lease(box, lock)
        existing = Existing(box, Scaled(by_name(self.nodes[:SAMPLE]), []), self.usual_taints)
        existing.by_resource_claim = self.by_resource_claim
        if all(map(leaving, existing.before)):
            raise Inconclusive(f"the cluster has removed node {self.nodes[0].name}; run it again")
        return existing


@dataclass(frozen=True, kw_only=True, eq=False)
class WorkersPlan(NodePlan):
    """The scenario disturbs `count` of these workers, which needs `allow=disruptive`."""

    candidates: list[Node]
    count: int = 1

    def __str__(self) -> str:
        return (
            f"{self.count} existing node(s), which it disturbs, such as {self.candidates[0].name}"
        )

    def provide(self, box: Sandbox) -> NodeSet:
        nodes = self._still_spare(box, self.count)
        box.note(f"It disturbed existing nodes: {', '.join(node.name for node in nodes)}.")
        return Workers(box, Scaled(by_name(nodes), [])) if nodes[1:] else OneNode(box, nodes[0])

    def _still_spare(self, box: Sandbox, most: int) -> list[Node]:
        """The plan is as old as the run, so each node is read again."""
        latest = filter(None, (box.client.find(kinds.NODE, node.name) for node in self.candidates))
        nodes = list(islice((n for n in latest if _is_spare(box.facts, box.settings, n)), most))
        if len(nodes) < self.count:
            raise Inconclusive("the workers that it may disturb are out of service; run it again")
        return nodes


class WorkerToFillPlan(WorkersPlan):
    """The scenario fills the memory of the first worker that has a hard threshold for it."""

    def provide(self, box: Sandbox) -> NodeSet:
        os = self.candidates[0].os
        take_lease(box, f"memory-{os}")
        for node in self._still_spare(box, SAMPLE):
            if threshold(kubelet := memory.kubelet_of(box, node), "Hard", memory.SIGNAL):
                box.note(f"It filled the memory of the existing node {node.name}.")
                return OneNode(box, node)
        raise memory.no_threshold(box.facts, f"no ready {os} worker has a", kubelet)


def plan_workers(facts: ClusterFacts, settings: Settings, os: str, count: int) -> WorkersPlan:
    workers = spare_workers(facts, settings, os)
    if count > 1:
        workers = _in_one_zone(workers, count)
    why = f"it disturbs an existing node, such as {workers[0].name}"
    require_opt_in(settings, "disruptive", why)
    lock = WHOLE_CLUSTER if os == "linux" else f"memory-{os}"
    return WorkersPlan(candidates=workers, count=count, locks=frozenset([lock]))


def spare_workers(facts: ClusterFacts, settings: Settings, os: str) -> list[Node]:
    """List the workers that a scenario may disturb, the smallest first."""
    selector = linux_nodes(settings) if os == "linux" else f"{OS}={os}"
    nodes = matching(facts.inventory.team_nodes(), selector)
    if found := list(islice((n for n in nodes if _is_spare(facts, settings, n)), SAMPLE)):
        return sorted(found, key=lambda node: node.capacity.get("memory", 0))
    hint = ", or choose a tainted one with machines.selector" if os == "linux" else ""
    raise Absent(
        f"the cluster has no {os.title()} node that may be disturbed, and cannot launch one; "
        f"add a worker with no taint and no control-plane or system role{hint}",
        f"spare-{os}",
    )


def _is_spare(facts: ClusterFacts, settings: Settings, node: Node) -> bool:
    if node.name == facts.runners_node:
        return False
    starting = any(is_startup(t) or t["key"] in facts.startup_taints for t in node.taints)
    in_service = node.ready and not (starting or node.spec.get("unschedulable"))
    selected = node.os == "linux" and bool(settings.machines.selector)
    return (
        in_service and (selected or not is_reserved(facts, node)) and not facts.is_system_node(node)
    )


def _in_one_zone(workers: list[Node], count: int) -> list[Node]:
    """A volume can follow its pod only within a zone."""
    for zone in dict.fromkeys(node.labels.get(ZONE) for node in workers):
        if len(near := [node for node in workers if node.labels.get(ZONE) == zone]) >= count:
            return near
    raise Absent(f"it needs {count} workers in one zone, and the cluster cannot launch them")


class Existing(Selected):
    deadline = "provisioning"


class Workers(Selected):
    deadline = "start"
    is_opted_in = True

    def gave(self, node: Node) -> bool:
        return node.uid in (each.uid for each in self.before)

    def close(self, node: Node) -> None:
        borrow_node(self.box, node)


class OneNode(NodeSet):
    box: Sandbox
    deadline = "start"
    is_opted_in = True

    def __init__(self, box: Sandbox, node: Node) -> None:
        super().__init__(box)
        refuse_system_node(box, node)
        self.tolerations = tolerations_for(node.taints, box.facts.startup_taints)
        self._name = node.name

    def place(self, node: str | None = None) -> Json:
        return super().place(self._name)

    def nodes(self) -> list[Node]:
        return self.box.named(kinds.NODE, self._name)()

    def gave(self, node: Node) -> bool:
        return node.name == self._name

    def close(self, node: Node) -> None:
        borrow_node(self.box, node)
