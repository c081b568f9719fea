"""How many addresses the VPC CNI can give a node's pods.

The sum is that of aws/amazon-vpc-cni-k8s b521883, in pkg/ipamd/ipamd.go. interfaces.csv has EC2's
figures for the first network card, as aws/amazon-vpc-resource-controller-k8s b8d4251 lists them.
"""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Node
from kubevet.cluster.selectors import wants_node
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.platform import Default
from kubevet.platforms.eks import cni
from kubevet.platforms.eks.names import CUSTOM_NETWORKING, POD_ENI

_PER_PREFIX = 16
_OWN_PODS = 2
"""The CNI and kube-proxy use the node's own address."""
CURE = (
    "Lower maxPods, which RESERVED_ENIS does for Karpenter, or switch the CNI's "
    "ENABLE_PREFIX_DELEGATION on. Then replace the nodes"
)
TRUNK_IS_NOT_COUNTED = Default(
    "neither Karpenter nor a node group counts the trunk interface when it sets maxPods", f"{CURE}."
)


@dataclass(frozen=True)
class Interfaces:
    count: int
    addresses: int
    """Each interface has so many. The first is the interface's own."""
    takes_prefixes: bool


@cache
def _by_type() -> dict[str, Interfaces]:
    with Path(__file__).with_name("interfaces.csv").open(newline="") as table:
        return {
            f"{family}.{row['size']}": Interfaces(
                int(row["interfaces"]), int(row["addresses"]), row["takes_prefixes"] == "yes"
            )
            for row in csv.DictReader(table)
            for family in row["families"].split()
        }


class Addresses:
    def __init__(self, facts: ClusterFacts) -> None:
        cluster = facts.inventory
        self._cni = pod_template(cni.daemon_set(cluster))
        self._by_ipv6 = cni.is_on(cluster, "ENABLE_IPv6")
        self._by_prefix = cni.is_on(cluster, "ENABLE_PREFIX_DELEGATION")
        self._has_own_subnets = cni.is_on(cluster, CUSTOM_NETWORKING)
        most = cni.value_of(cluster, "MAX_ENI")
        self._most_interfaces = int(most) if most.isdecimal() else 0
        daemons = map(pod_template, facts.daemon_sets)
        self._on_host = [each for each in daemons if each.spec.get("hostNetwork")]

    def serves(self, node: Node) -> bool:
        return node.provider == "aws" and wants_node(self._cni.spec, node.labels, node.name)

    def can_count(self, node: Node) -> bool:
        return self._by_ipv6 or node.instance_type in _by_type()

    def shortage(self, node: Node) -> str:
        """Say how the node falls short, as the rest of a sentence. It is empty if it does not."""
        if self._by_ipv6:
            return ""
        has, losses = _by_type()[node.instance_type], []
        usable = min(has.count, self._most_interfaces or has.count)
        if usable < has.count:
            losses.append(f"MAX_ENI is {usable}")
        if node.capacity.get(POD_ENI):
            usable -= 1
            losses.append("the trunk takes one")
        if self._has_own_subnets:
            usable -= 1
            losses.append("custom networking takes one")
        per_slot = _PER_PREFIX if self._by_prefix and has.takes_prefixes else 1
        addresses = max(usable, 0) * (has.addresses - 1) * per_slot
        on_host = sum(wants_node(each.spec, node.labels, node.name) for each in self._on_host)
        admitted, own = int(node.allocatable.get("pods", 0)), max(on_host, _OWN_PODS)
        if admitted - own <= addresses:
            return ""
        return (
            f"admits {admitted} pods, of which {own} need no address, and has {addresses} "
            f"addresses: the type {node.instance_type} has {has.count} interfaces"
            + "".join(f", and {each}" for each in losses)
        )
