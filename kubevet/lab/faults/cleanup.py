"""Faults in removing nodes and volumes."""

import uuid
from dataclasses import replace

from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Obj
from kubevet.lab.faults.fault import Fault, Wrapper, always
from kubevet.lab.standins import cloud, consolidation, programs, scale_down, termination, volumes
from kubevet.lab.standins.cloud import Machine
from kubevet.lab.standins.provisioner import our_node_claims
from kubevet.lab.standins.world import Controller
from kubevet.settings import parse_duration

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


FAULTS = [
    Fault(
        "empty-nodes-stay",
        "The autoscalers never remove an empty or underused node",
        {consolidation.dispensable: always(False), scale_down.unneeded: always(False)},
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
