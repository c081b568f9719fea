"""Nodes that are smaller than their DaemonSets, or their autoscaler, need them to be."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.names import MANAGED_BY
from kubevet.cluster.objects import Node
from kubevet.cluster.quantities import Amounts
from kubevet.diagnosis.cleanup import leaving
from kubevet.discovery.facts import ClusterFacts, group_words
from kubevet.discovery.inventory import NOT_OURS, TEAMS_NODES
from kubevet.scenario.crowding import pinned_to
from kubevet.upgrades.blockers import Blocker, some

_NO_ROOM = re.compile(r"Insufficient [\w./-]*\w|Too many pods|didn't have free ports")
_MARGINS = {
    "cpu": Decimal("0.02"),
    "memory": Decimal("0.02"),
    "pods": Decimal(0),
    "ephemeral-storage": Decimal("0.1"),
}
"""Instances of one type differ a little in memory, and a file system keeps part of its disk."""


def crowded_out(client: Client) -> Iterator[Blocker]:
    """A node that kubevet uses is left out, since some scenarios fill theirs."""
    pending = client.each(kinds.POD, labels=NOT_OURS, fields="spec.nodeName=")
    waiting = [pod for pod in pending if pod.daemon and pod.unschedulable]
    if not waiting:
        return
    ours = {pod.node for pod in client.each(kinds.POD, labels=f"{MANAGED_BY}=kubevet")}
    nodes = client.each(kinds.NODE, labels=TEAMS_NODES)
    in_service = {node.name for node in nodes if node.ready and not leaving(node)} - ours
    places = defaultdict[str, list[str]](list)
    for pod in waiting:
        lacks = _NO_ROOM.findall(pod.condition("PodScheduled").message)
        node = next(iter(pinned_to(pod)), "")  # The DaemonSet controller names just one.
        if lacks and node in in_service:
            places[pod.workload_words].append(f"{node} ({', '.join(dict.fromkeys(lacks))})")
    for daemon_set, where in places.items():
        yield Blocker(
            daemon_set,
            f"finds no room on {some(where)}",
            "Lower what it asks for. If only workloads are in its way, give it a higher priority",
        )


def reckoned_by_node(client: Client) -> dict[str, Amounts]:
    return {
        each.status.get("nodeName", ""): each.allocatable
        for each in client.each(kinds.NODE_CLAIM, labels=TEAMS_NODES)
        if each.condition("Initialized").true
    }


def smaller_than_reckoned(
    client: Client, facts: ClusterFacts, reckoned: dict[str, Amounts]
) -> Iterator[Blocker]:
    if not reckoned:
        return
    reported = set()
    for node in client.each(kinds.NODE, labels=TEAMS_NODES):
        source = group_words(node, facts.platforms)
        short = _shortfalls(node, reckoned.get(node.name, {}))
        if short and (source, node.instance_type) not in reported:
            reported.add((source, node.instance_type))
            yield Blocker(
                node,
                f"({node.instance_type}, of {source}) offers {'; '.join(short)}",
                "Karpenter may launch such nodes for pods that do not fit. Put the kubelet's "
                "settings in the node class and not in its user data, or raise "
                "VM_MEMORY_OVERHEAD_PERCENT",
                (source,),
            )


def _shortfalls(node: Node, reckoned: Amounts) -> list[str]:
    found = []
    for name, margin in _MARGINS.items():
        wanted, offered = reckoned.get(name), node.allocatable.get(name)
        if wanted and offered and offered < wanted * (1 - margin):
            written, gap = node.status["allocatable"][name], 1 - offered / wanted
            found.append(f"{written} {name}, {gap:.0%} less than Karpenter reckoned with")
    return found
