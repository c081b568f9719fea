"""Synthetic nodes: Node objects with no machine behind them, for scheduling at scale."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kubevet.cluster import kinds
from kubevet.cluster.names import HOSTNAME, SYNTHETIC
from kubevet.cluster.objects import Json, Node
from kubevet.errors import KubevetError
from kubevet.scenario.machines import Machines
from kubevet.scenario.sandbox import Sandbox

THREADS = 16
Strategy = Callable[[int, Node], Json]
"""From a node and its place among the chosen ones, to a change of its metadata or status."""


def round_robin(key: str, values: Sequence[str]) -> Strategy:
    return lambda index, _: {"metadata": {"labels": {key: values[index % len(values)]}}}


def unique_label(key: str) -> Strategy:
    return lambda _, node: {"metadata": {"labels": {key: node.name}}}


def allocatable(resource: str, amount: str) -> Strategy:
    return lambda *_: {
        "status": {"capacity": {resource: amount}, "allocatable": {resource: amount}}
    }


class Fleet(Machines):
    """Pods are bound to these nodes, but never run."""

    deadline = "reaction"

    def __init__(self, box: Sandbox) -> None:
        super().__init__(box)
        self.selector = f"{SYNTHETIC}={box.name}"
        self.tolerations = [{"operator": "Exists"}]  # with no kubelet they soon turn unreachable
        self.members: list[Node] = []
        self._prepared = 0

    def add(self, count: int, template: str = "synthetic-node", /, **values: Any) -> None:
        """The template is given `name`, `index` and `count`."""
        box, namespace = self.box, self.box.namespace

        def create(index: int) -> Node:
            name = f"{box.name}-{len(self.members) + index}"
            (node,) = box.render(template, name=name, index=index, count=count, **values)
            labels = node["metadata"].setdefault("labels", {})
            labels |= {HOSTNAME: node["metadata"]["name"], SYNTHETIC: box.name}
            taint = {"key": SYNTHETIC, "value": box.name, "effect": "NoSchedule"}
            node.setdefault("spec", {}).setdefault("taints", []).append(taint)
            return kinds.NODE(box.submit([node], namespace)[0].raw)

        with ThreadPoolExecutor(THREADS) as pool:
            self.members += list(pool.map(create, range(count)))

    def prepare(self, count: int, strategy: Strategy) -> None:
        """Apply a strategy to the next `count` nodes that have had none."""
        chosen = self.members[self._prepared : self._prepared + count]
        if len(chosen) < count:
            raise KubevetError(f"{count} machines are wanted, but only {len(chosen)} are left.")
        self._prepared += count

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


def of(box: Sandbox) -> Fleet:
    """The scenario's fleet, which its pods are then confined to."""
    if not isinstance(box.machines, Fleet):
        box.session.survey.require("synthetic-nodes")
        box.machines = Fleet(box)
    return box.remember(box.machines)
