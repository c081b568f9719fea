"""Faults between a pending pod and a ready node."""

import time
from dataclasses import replace

from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Node
from kubevet.lab.faults.fault import NETWORK_NOT_READY, Fault, Wrapper, always
from kubevet.lab.faults.rules import rule
from kubevet.lab.standins import autoscaler, cloud, kubelet, node_claims, provisioner
from kubevet.lab.standins.cloud import Machine
from kubevet.lab.standins.node_groups import Group
from kubevet.lab.standins.world import Controller


def _without_startup_taint(real: Wrapper, machine: Machine) -> object:
    taints = [taint for taint in machine.taints if taint != node_claims.UNREGISTERED]
    return replace(real(machine), taints=taints)


def _network_never_ready(real: Wrapper, node: Node) -> object:
    return NETWORK_NOT_READY if POOL in node.labels else real(node)


def _cost_centre_policy() -> list[Json]:
    labelled = "'cost-centre' in object.metadata.?labels.orValue({})"
    return rule("cost-centre", "pods", labelled, "every pod needs a cost-centre label")


class DeadInstanceCollector(Controller):
    """Karpenter deletes a NodeClaim whose instance is gone, and launches another for its pods."""

    def reconcile(self) -> None:
        for node_claim in provisioner.our_node_claims(self.world):
            since = node_claim.condition("Launched").since
            if since and time.time() - since.timestamp() > 3 and not node_claim.terminating:
                self.world.client.delete(node_claim)


def _unknown_when_empty(real: Wrapper, group: Group, size: int) -> object:
    return real(group, size) if size else replace(real(group, size), room={})


def _never_joins(real: Wrapper, machine: Machine) -> object:
    return None if POOL in machine.labels or machine.group else real(machine)


FAULTS = [
    Fault(
        "pods-denied",
        "An admission policy refuses pods that lack a cost-centre label",
        manifests=_cost_centre_policy,
    ),
    Fault(
        "cloud-quota",
        "The cloud refuses every launch for lack of quota",
        {cloud.refusal: always("VcpuLimitExceeded: your vCPU limit is 0")},
    ),
    Fault(
        "cloud-no-capacity",
        "The cloud has no instances left",
        {cloud.refusal: always("InsufficientInstanceCapacity: none in this zone")},
    ),
    Fault(
        "subnet-full",
        "The subnets have no address left for a new node",
        {cloud.refusal: always("InsufficientFreeAddressesInSubnet: none is free")},
    ),
    Fault(
        "launch-denied",
        "A policy of the account forbids the launch",
        {
            node_claims.launch_problem: always(
                ("Unauthorized", "denied by a service control policy")
            )
        },
    ),
    Fault(
        "node-never-joins",
        "New instances start, but never join the cluster",
        {cloud.boot: _never_joins},
        "aws/karpenter-provider-aws#7889",
    ),
    Fault(
        "instances-die",
        "Instances die as they boot, and are replaced again and again",
        {cloud.boot: _never_joins},
        extra_controller=DeadInstanceCollector,
    ),
    Fault(
        "startup-taint-missing",
        "New nodes lack the taint that Karpenter needs to register them",
        {cloud.boot: _without_startup_taint},
        "aws/karpenter-provider-aws#6821",
    ),
    Fault(
        "node-never-ready",
        "Karpenter's nodes join, but never become Ready",
        {kubelet.readiness: _network_never_ready},
    ),
    Fault(
        "node-never-initialized",
        "Karpenter never finds a new node initialized",
        {
            node_claims.initialization: always(
                ("Initialized", "Unknown", "StartupTaintsExist", "a start-up taint still exists")
            )
        },
    ),
    Fault(
        "double-launch",
        "The autoscalers launch two nodes where one would do",
        {
            provisioner.launches: lambda real, *situation: real(*situation) * 2,
            autoscaler.nodes_to_add: lambda real, *situation: real(*situation) * 2,
        },
        "kubernetes/autoscaler#1949",
    ),
    Fault(
        "no-scale-from-zero",
        "cluster-autoscaler does not know what an empty group's nodes offer",
        {autoscaler.expected_node: _unknown_when_empty},
        "kubernetes/autoscaler#3869",
    ),
    Fault(
        "launches-in-vain",
        "Karpenter launches nodes that are too small for the pod",
        {provisioner.large_enough: always(True)},
    ),
    Fault(
        "limits-ignored",
        "Karpenter launches beyond a pool's limits",
        {provisioner.within_limits: always(True)},
    ),
    Fault(
        "scheduler-ignores-resources",
        "The scheduler places pods without regard to what they ask for",
        plugin_off="NodeResourcesFit",
    ),
]
