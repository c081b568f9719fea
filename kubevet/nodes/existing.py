"""Machines that a scenario may disturb: launched for it, or else lent by an opt-in."""

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Node
from kubevet.cluster.selectors import selects
from kubevet.discovery.facts import by_name
from kubevet.discovery.shapes import GENERAL, WINDOWS
from kubevet.errors import Absent
from kubevet.nodes.node_group import Selected
from kubevet.nodes.own_pool import PATIENT, own_pool
from kubevet.planning import choices, node_groups
from kubevet.planning.sources import Source, at_once
from kubevet.scenario.leases import borrow_node, take_lease
from kubevet.scenario.node_set import NodeSet, tolerations_for
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.workloads import apart_from_others


def refuse_system_node(box: Sandbox, node: Node) -> None:
    if choices.is_system_node(box.facts, node):
        raise Absent(
            f"node {node.name} has a control-plane or system role, and is never disturbed; "
            "choose a worker with machines.selector, or a group with cleanup.selector"
        )


class Launched(Selected):
    """Nodes that a group has launched since the run began, and that nobody else's pod is on.

    One that an earlier scenario has left empty is used again, since it would stay for minutes.
    """

    def __init__(self, box: Sandbox, selector: str, usual_taints: tuple[str, ...] = ()) -> None:
        super().__init__(box, selector, usual_taints)
        wanted = {"matchExpressions": self.expressions()}
        older = {host for host, labels in box.facts.hosts.items() if selects(wanted, labels)}
        # A group at its minimum would give back none of those that it has.
        needed = {node.hostname for node in self.before} if self.at_minimum() else set()
        self.avoided = sorted(older | needed)
        self.affinity = apart_from_others(box, but_own=True)

    def place(self, node: str | None = None) -> Json:
        place = super().place(node)
        if node:  # The pod that is there keeps others off. A DaemonSet's would do so everywhere.
            place["affinity"].pop("podAntiAffinity")
        return place

    def borrow(self, node: Node) -> None:
        refuse_system_node(self.box, node)
        borrow_node(self.box, node)


class Workers(Selected):
    """Existing nodes, which the scenario may disturb."""

    deadline = "start"

    def __init__(self, box: Sandbox, nodes: list[Node]) -> None:
        super().__init__(box, by_name(nodes))

    def borrow(self, node: Node) -> None:
        borrow_node(self.box, node)


class OneNode(NodeSet):
    """An existing node, which the scenario may disturb."""

    box: Sandbox
    deadline = "start"

    def __init__(self, box: Sandbox, node: Node) -> None:
        super().__init__(box)
        refuse_system_node(box, node)
        self.tolerations = tolerations_for(node.taints, box.facts.startup_taints)
        self._name = node.name

    def place(self, node: str | None = None) -> Json:
        return super().place(self._name)

    def nodes(self) -> list[Node]:
        return self.box.named(kinds.NODE, self._name)()

    def borrow(self, node: Node) -> None:
        borrow_node(self.box, node)


def use(box: Sandbox, source: Source, os: str = "linux", disruption: Json = PATIENT) -> None:
    """Confine the scenario's pods to those machines. `disruption` is for a pool of its own."""
    if source.group:
        take_lease(box, node_groups.LEASE)
        box.node_set = box.remember(Launched(box, source.group.selector))
        box.note(f"Its machines come from the group {source.group.selector}.")
    elif source.workers:
        nodes = source.workers[: at_once(box.node_limit)]
        box.node_set = Workers(box, nodes) if nodes[1:] else OneNode(box, nodes[0])
        box.note(f"It disturbed existing nodes: {', '.join(node.name for node in nodes)}.")
    else:
        own_pool(box, WINDOWS if os == "windows" else GENERAL, disruption=disruption)
