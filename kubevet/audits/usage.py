"""What runs on each of the team's nodes, kept small enough for a large cluster."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import SAFE_TO_EVICT
from kubevet.cluster.client import Client
from kubevet.cluster.names import DO_NOT_DISRUPT
from kubevet.cluster.objects import Node, Pod
from kubevet.discovery.inventory import UNFINISHED

_BASICS = ("cpu", "memory")


@dataclass(slots=True)
class Usage:
    workload_pods: int = 0
    """How many of its pods are neither a DaemonSet's nor static."""
    requested: dict[str, Decimal] = field(default_factory=dict)
    undisruptable: str = ""
    """This names a pod that is marked do-not-disrupt, if the node has one."""
    unmovable: str = ""
    """This names a pod that cluster-autoscaler does not move by default, and says why."""

    def share_of(self, node: Node) -> Decimal:
        """Return the largest share that is requested of its CPUs, its memory or a device."""
        offered = {k: v for k, v in node.allocatable.items() if v and (k in _BASICS or "/" in k)}
        shares = (self.requested.get(name, 0) / amount for name, amount in offered.items())
        return max(shares, default=Decimal(1))

    def add(self, pod: Pod) -> None:
        for name, amount in pod.requests.items():
            self.requested[name] = self.requested.get(name, 0) + amount
        if pod.annotations.get(DO_NOT_DISRUPT) == "true":
            self.undisruptable = f"pod {pod.qualified} is marked {DO_NOT_DISRUPT}"
        elif pod.annotations.get(SAFE_TO_EVICT) == "false":
            self.unmovable = f"pod {pod.qualified} is marked not safe to evict"
        if not pod.daemon:
            self.workload_pods += 1
            self.unmovable = self.unmovable or _why_unmovable(pod)


def _why_unmovable(pod: Pod) -> str:
    if pod.annotations.get(SAFE_TO_EVICT) == "true":
        return ""
    if not pod.controller:
        return f"pod {pod.qualified} has no controller"
    on_disk = any(
        "hostPath" in each or each.get("emptyDir", {"medium": "Memory"}).get("medium") != "Memory"
        for each in pod.spec.get("volumes") or []
    )
    return f"pod {pod.qualified} has local storage" if on_disk else ""


def usage_by_node(client: Client) -> defaultdict[str, Usage]:
    found = defaultdict[str, Usage](Usage)
    for pod in client.each(kinds.POD, fields=UNFINISHED):
        if pod.node:
            found[pod.node].add(pod)
    return found
