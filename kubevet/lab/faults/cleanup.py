"""Faults in removing nodes and volumes."""

import uuid
from dataclasses import replace
from decimal import Decimal
from typing import Any

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.lab.faults.fault import Fault, Wrapper, always
from kubevet.lab.faults.seeding import editing, is_pool, without
from kubevet.lab.standins import (
    autoscaler,
    cloud,
    consolidation,
    programs,
    scale_down,
    seed,
    termination,
    volumes,
)
from kubevet.lab.standins.cloud import Machine
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.node_groups import Group
from kubevet.lab.standins.provisioner import our_node_claims
from kubevet.lab.standins.world import Controller, World
from kubevet.settings import parse_duration

_MAY_NOT_TERMINATE = (
    "AccessDenied: User: arn:aws:sts::111122223333:assumed-role/cluster-autoscaler is not "
    "authorized to perform: autoscaling:TerminateInstanceInAutoScalingGroup"
)
_WRONG_DISK_TYPE = (
    "rpc error: code = InvalidArgument desc = Failed to Attach: (UNSUPPORTED_OPERATION): "
    "[pd-balanced, c4-standard-4] features are not compatible for creating instance."
)
_first_uid: dict[str, str] = {}


def _only_short_delays(real: Wrapper, pool: Obj, seconds: float) -> bool:
    return bool(
        real(pool, seconds) and parse_duration(pool.spec["disruption"]["consolidateAfter"]) <= 1
    )


def _left_on_old_version(real: Wrapper, machine: Machine) -> object:
    return real(replace(machine, kubelet="v1.29.4") if machine.image.os == "windows" else machine)


def _name_is_taken(_: Wrapper, volume_claim: Obj) -> str | None:
    again = _first_uid.setdefault(volume_claim.qualified, volume_claim.uid) != volume_claim.uid
    return "a volume of that name exists already" if again else None


class SystemPodPlacer(Controller):
    """Puts a kube-system pod with no PodDisruptionBudget on each node of an autoscaled group."""

    def reconcile(self) -> None:
        pods = self.world.by_name(kinds.POD)
        for node in self.world.all(kinds.NODE):
            metadata = {"name": f"metrics-server-{node.name}", "namespace": "kube-system"}
            grouped = node.annotations.get(cloud.GROUP)
            if grouped and f"kube-system/{metadata['name']}" not in pods:
                spec = {"nodeName": node.name, "containers": [{"name": "main", "image": "metrics"}]}
                self.world.create(
                    {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
                )


class NodeClaimDeleter(Controller):
    """Deletes every NodeClaim as soon as any NodeClaim has lost its NodePool."""

    watches = (kinds.NODE_POOL,)

    def reconcile(self) -> None:
        node_claims, pools = our_node_claims(self.world), self.world.by_name(kinds.NODE_POOL)
        if any(node_claim.labels[names.POOL] not in pools for node_claim in node_claims):
            for node_claim in node_claims:
                self.world.client.delete(node_claim)


class EmptyNodeDies(Controller):
    """The first time that a node loses its last pod, an instance dies."""

    watches = (kinds.POD,)

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._used: set[str] = set()
        self._struck = False

    def victim(self, emptied: Node, nodes: list[Node]) -> Node:
        return emptied

    def reconcile(self) -> None:
        nodes, placed = self.world.all(kinds.NODE), self.world.pods_by_node()
        busy = {node.name for node in nodes if consolidation.tenants(placed[node.name])}
        emptied = [node for node in nodes if node.name in self._used - busy]
        self._used |= busy
        if emptied and not self._struck:
            self.world.client.delete(self.victim(emptied[0], nodes))
            self._struck = True


class OlderNodeDies(EmptyNodeDies):
    def victim(self, emptied: Node, nodes: list[Node]) -> Node:
        group = emptied.annotations.get(cloud.GROUP)
        peers = (node for node in nodes if node.annotations.get(cloud.GROUP) == group)
        return min(peers, key=lambda node: node.created)


def _keep_empty_nodes_longer(pool: Json) -> None:
    pool["spec"]["disruption"] = pool["spec"]["disruption"] | {"consolidateAfter": "9s"}


def _endless_gpus(real: Wrapper, group: Group, size: int) -> object:
    node = real(group, size)
    more = {NVIDIA_GPU: Decimal(10**6)} if NVIDIA_GPU in node.room else {}
    return replace(node, room=node.room | more)


def _keeps_gpu_nodes(real: Wrapper, node: Node, *situation: object) -> bool:
    return NVIDIA_GPU not in node.allocatable and bool(real(node, *situation))


_NO_SCALE_DOWN: dict["decision[..., Any]", Wrapper] = {
    consolidation.dispensable: always(False),
    scale_down.unneeded: always(False),
}

FAULTS = [
    Fault(
        "empty-nodes-stay",
        "The autoscalers never remove an empty or underused node",
        _NO_SCALE_DOWN,
    ),
    Fault(
        "older-node-dies",
        "Scale-down is broken, and an older node of the group dies while a new one is empty",
        # A Deployment's pods would move from the dead node to the empty one, and rightly keep it.
        {**_NO_SCALE_DOWN, seed.objects: without(lambda each: each["kind"] == "Deployment")},
        extra_controller=OlderNodeDies,
    ),
    Fault(
        "empty-node-dies",
        "Scale-down is broken, and a node dies once it is empty",
        _NO_SCALE_DOWN,
        extra_controller=EmptyNodeDies,
    ),
    Fault(
        "threshold-is-zero",
        "cluster-autoscaler's utilisation threshold is 0, and no node is below that",
        {scale_down.unneeded: always(False)},
        "kubernetes/autoscaler#8707",
    ),
    Fault(
        "idle-gpu-nodes-stay",
        "cluster-autoscaler never removes a GPU node",
        {scale_down.unneeded: _keeps_gpu_nodes},
    ),
    Fault(
        "group-overstates-gpus",
        "cluster-autoscaler's template of a group has more GPUs than its nodes",
        {autoscaler.expected_node: _endless_gpus},
    ),
    Fault(
        "group-template-untainted",
        "cluster-autoscaler's template of an empty group lacks the group's taints",
        {autoscaler.expected_node: lambda real, *group: replace(real(*group), taints=[])},
    ),
    Fault(
        "patient-pools",
        "The team's NodePools keep an empty node for longer than timeouts.scale_down",
        {seed.objects: editing(is_pool, _keep_empty_nodes_longer)},
        settings={"timeouts": {"scale_down": "8s"}},
    ),
    Fault(
        "services-keep-nodes",
        "DaemonSet pods count as a reason to keep a node",
        {consolidation.tenants: lambda _, pods: pods},
    ),
    Fault(
        "long-delay-ignored",
        "Empty nodes stay for ever unless consolidateAfter is very short",
        {consolidation.quiet_long_enough: _only_short_delays},
        "kubernetes-sigs/karpenter#1647",
    ),
    Fault(
        "system-pod-holds-node",
        "A kube-system pod lands on autoscaled nodes and keeps them",
        seen_in="Azure/AKS#706, kubernetes/autoscaler#1577",
        extra_controller=SystemPodPlacer,
    ),
    Fault(
        "protection-ignored",
        "The autoscalers disrupt nodes despite annotations and PodDisruptionBudgets",
        {consolidation.obstacle: always(None), scale_down.is_protected: always(False)},
        "kubernetes-sigs/karpenter#3185",
    ),
    Fault(
        "claims-linger",
        "A node goes, but its instance is never terminated",
        {termination.instance_terminated: always(False)},
    ),
    Fault(
        "termination-denied",
        "cluster-autoscaler chooses an empty node, and may not terminate its instance",
        {scale_down.termination_error: always(_MAY_NOT_TERMINATE)},
        "kubernetes/autoscaler#6445",
    ),
    Fault(
        "pool-deletion-spreads",
        "Deleting one pool removes the nodes of all",
        extra_controller=NodeClaimDeleter,
    ),
    Fault(
        "old-nodes-stay",
        "An upgrade leaves a node on its old version",
        {cloud.boot: _left_on_old_version},
        "aws/karpenter-provider-aws#6888",
    ),
    Fault(
        "no-node-upgraded",
        "The control plane was upgraded, and no node was",
        {cloud.boot: lambda real, machine: real(replace(machine, kubelet="v1.30.9"))},
    ),
    Fault(
        "volumes-not-deleted",
        "The storage driver may not delete volumes",
        {volumes.deletion_error: always("UnauthorizedOperation: ec2:DeleteVolume")},
        "kubernetes-sigs/aws-ebs-csi-driver#1507",
    ),
    Fault(
        "volume-stays-attached",
        "Nodes are terminated with their volumes still attached",
        {volumes.detaches: always(False), termination.awaits_detach: always(False)},
        "kubernetes-sigs/aws-ebs-csi-driver#1955",
    ),
    Fault(
        "disk-type-unsupported",
        "The default storage class makes disks that the nodes' machine type cannot attach",
        {volumes.attach_error: always(_WRONG_DISK_TYPE)},
        "astronomer/astronomer#2463",
    ),
    Fault(
        "volume-not-remade",
        "A recreated PersistentVolumeClaim gets no volume",
        {volumes.provisioning_error: _name_is_taken},
    ),
    Fault(
        "data-lost",
        "A volume is empty each time it is mounted",
        {programs.mark_on_volume: lambda *_: str(uuid.uuid4())},
    ),
]
