"""Small pods that together take all of a node: each pod slot, its CPUs and its memory."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from kubevet.cluster.objects import Node, Pod
from kubevet.cluster.quantities import MI, Amounts, total
from kubevet.errors import Inconclusive
from kubevet.scenario.crowding import live_pods_on
from kubevet.scenario.sandbox import Sandbox

MARGIN = Decimal("0.02")
"""Instances of one type differ a little in memory."""
MOST_PODS = 110
"""More pods take more of a subnet's addresses than a run may without `allow=expensive`."""


@dataclass(frozen=True)
class Fillers:
    count: int
    millicores: int
    mebibytes: int

    @property
    def resources(self) -> dict[str, Any]:
        """Policies demand limits. A pod would start slowly under one as small as its request."""
        cpu, memory = self.millicores, self.mebibytes
        return {
            "requests": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"},
            "limits": {"cpu": f"{max(cpu, 200)}m", "memory": f"{max(memory, 128)}Mi"},
        }


LEAST = Fillers(1, 5, 16)


def fillers_for(reckoned: Amounts, there: list[Pod], least: Pod) -> Fillers | None:
    """`least` is a pod of LEAST, with whatever admission adds to it. A full node gives None."""
    taken = total(pod.requests for pod in there)
    free = {name: reckoned[name] * (1 - MARGIN) - taken.get(name, 0) for name in ("cpu", "memory")}
    by_size = (int(amount // least.requests[name]) for name, amount in free.items())
    if (count := min(int(reckoned["pods"]) - len(there), *by_size)) < 1:
        return None
    cpu, memory = (amount / count - least.requests[name] for name, amount in free.items())
    return Fillers(count, LEAST.millicores + int(cpu * 1000), LEAST.mebibytes + int(memory / MI))


def require_ours_to_fill(box: Sandbox, node: Node) -> list[Pod]:
    """Return the node's pods, if it is a new node that has no other team's workload."""
    if node.hostname in box.facts.hosts:
        raise Inconclusive(
            f"node {node.name} was there before the run, and so is not filled; it runs on a new "
            'one, after the step "only a machine that is launched for the workload will do"'
        )
    there = live_pods_on(box.client, node)
    if theirs := next((pod for pod in there if not (pod.daemon or box.owns(pod))), None):
        raise Inconclusive(f"{theirs} is on node {node.name}, which would be filled; run it again")
    return there
