"""The team's pods whose scheduling depends on other pods and nodes, and so on ours.

Pods show the rules of any controller's workloads, but are too many to list for each scenario.
"""

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.objects import Pod
from kubevet.cluster.selectors import anti_affinity_by_namespace
from kubevet.discovery.inventory import NOT_OURS, UNFINISHED
from kubevet.planning.sizing import SPREAD


def constrained_pods(client: Client) -> list[Pod]:
    """List one pod of each workload that has a spread constraint or a wide anti-affinity."""
    pods = client.each(kinds.POD, labels=NOT_OURS, fields=UNFINISHED)
    found = (p for p in pods if p.spec.get(SPREAD) or any(anti_affinity_by_namespace(p.spec)))
    return list({(p.namespace, p.controller.get("uid", p.uid)): p for p in found}.values())
