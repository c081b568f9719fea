"""Synthetic nodes: Node objects with no machine behind them, for scheduling at scale."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from kubevet import limits
from kubevet.cluster import kinds
from kubevet.cluster.names import HOSTNAME, SYNTHETIC
from kubevet.cluster.objects import Json, Node
from kubevet.errors import KubevetError
from kubevet.planning.needs import Needs, NodeNeed, NodePlan
from kubevet.planning.requirements import require_opt_in, require_rights
from kubevet.scenario.admitted import merged
from kubevet.scenario.node_set import NodeSet
from kubevet.scenario.sandbox import Sandbox

THREADS = 16
Strategy = Callable[[int, Node], Json]
"""A strategy takes a node's index and the node, and returns a change to the node."""


def round_robin(key: str, values: Sequence[str]) -> Strategy:
    return lambda index, _: {"metadata": {"labels": {key: values[index % len(values)]}}}


def unique_label(key: str) -> Strategy:
    return lambda _, node: {"metadata": {"labels": {key: node.name}}}


def allocatable(resource: str, amount: str) -> Strategy:
    return lambda *_: {
        "status": {"capacity": {resource: amount}, "allocatable": {resource: amount}}
    }


class Fleet(NodeSet):
    """Pods are bound to these nodes, but never run."""

    box: Sandbox
    deadline = "reaction"

    def __init__(self, box: Sandbox) -> None:
        super().__init__(box)
        self.selector = f"{SYNTHETIC}={box.name}"
        self.tolerations = [{"operator": "Exists"}]  # with no kubelet they soon turn unreachable
        self.members: list[Node] = []
        self._plain: list[Node] = []

    def add(
        self,
        count: int,
        template: str = "synthetic-node",
        strategies: Sequence[tuple[int, Strategy]] = (),
        /,
        **values: Any,
    ) -> None:
        """The template is given `name`, `index` and `count`.

        Each strategy goes to so many of the new nodes in turn, in the request that makes them.
        """
        limits.check_count(count, limits.MACHINES - len(self.members), "The number of machines")
        _require_enough(sum(n for n, _ in strategies), count)
        box, namespace = self.box, self.box.namespace
        turns = [partial(strategy, index) for n, strategy in strategies for index in range(n)]

        def create(index: int) -> Node:
            name = f"{box.name}-{len(self.members) + index}"
            node, *others = box.render(template, name=name, index=index, count=count, **values)
            if others or node["kind"] != kinds.NODE.name:
                raise KubevetError(f"Template {template!r} must hold one Node, and nothing else.")
            if index < len(turns):
                node = merged(node, turns[index](kinds.NODE(node)))
            labels = node["metadata"].setdefault("labels", {})
            labels |= {HOSTNAME: node["metadata"]["name"], SYNTHETIC: box.name}
            taint = {"key": SYNTHETIC, "value": box.name, "effect": "NoSchedule"}
            node.setdefault("spec", {}).setdefault("taints", []).append(taint)
            return kinds.NODE(box.submit([node], namespace)[0].raw)

        with ThreadPoolExecutor(THREADS) as pool:
            made = list(pool.map(create, range(count)))
        self.members += made
        self._plain += made[len(turns) :]

    def prepare(self, count: int, strategy: Strategy) -> None:
        """Apply a strategy to the next `count` nodes that have had none."""
        _require_enough(count, len(self._plain))
        chosen, self._plain = self._plain[:count], self._plain[count:]

        def change(index: int, node: Node) -> None:
            patch = strategy(index, node)
            self.box.client.patch(node, patch, part="status" if "status" in patch else "")

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(change, range(count), chosen))

    def nodes(self) -> list[Node]:
        return self.box.informer(kinds.NODE, labels=self.selector, private=True)()

    def suspects(self) -> list[Node]:
        used = {pod.node for pod in self.box.all_pods()}
        return [node for node in self.nodes() if node.name in used]


def _require_enough(wanted: int, left: int) -> None:
    limits.check_count(wanted, limits.MACHINES, "The number of machines")
    if wanted > left:
        raise KubevetError(f"{wanted} machines are wanted, but only {left} are left.")


class SyntheticPlan(NodePlan):
    def __str__(self) -> str:
        return "synthetic nodes"

    def provide(self, box: Sandbox) -> Fleet:
        """A second step adds to the fleet of the first."""
        return box.node_set if isinstance(box.node_set, Fleet) else Fleet(box)


def plan(_: NodeNeed, needs: Needs) -> SyntheticPlan:
    require_opt_in(needs.settings, "synthetic-nodes")
    require_rights(needs.facts, "synthetic-nodes")
    return SyntheticPlan()
