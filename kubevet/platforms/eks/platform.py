"""EKS's answers to what the core asks of a platform."""

import re
from collections.abc import Sequence
from decimal import Decimal

from kubevet.cluster.objects import Json, Node, Obj, Pod
from kubevet.cluster.quantities import Amounts
from kubevet.diagnosis.links import Stage
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.permissions import READ, for_previews, rights
from kubevet.discovery.platform import AcceleratorPlatform, Default, NodeGroupPlatform
from kubevet.discovery.policy_kinds import policy_kind
from kubevet.discovery.provider import ClassChange, ClassRequest, KarpenterProvider
from kubevet.discovery.shapes import NodeShape
from kubevet.planning.needs import WithCapabilities
from kubevet.platforms.eks import (
    addresses,
    cni,
    controller,
    drift,
    instances,
    launches,
    network,
    node_classes,
)
from kubevet.platforms.eks.capabilities import CAPABILITIES, ENI_CONFIG_LIST, POLICY_EDITS
from kubevet.platforms.eks.names import (
    COMPUTE_TYPE,
    EC2_CLASS,
    GROUP_POLICY,
    HARDWARE_READY,
    INSTANCE,
    NODE_GROUP,
    POD_ENI,
    STORAGE_READY,
    WINDOWS_ADDRESS,
)
from kubevet.platforms.nvidia_runtime import gpus_visible_by_default

_RIGHTS = [
    *rights(f"{READ} create delete", EC2_CLASS.plural, EC2_CLASS.group),
    *rights("get list create", GROUP_POLICY.plural, GROUP_POLICY.group),
]
_CNI_RIGHTS = rights("patch", "daemonsets", "apps", namespace=cni.NAMESPACE, name=cni.NAME)
# How EKS and eksctl name a node group's Auto Scaling group, by the node group's label.
_SCALING_GROUPS = {
    NODE_GROUP: r"eks-(.+)-\w{8}(-\w{4}){3}-\w{12}",
    "alpha.eksctl.io/nodegroup-name": r"eksctl-.+-nodegroup-(.+)-NodeGroup-\w+",
}


class Eks(KarpenterProvider, NodeGroupPlatform, AcceleratorPlatform, WithCapabilities):
    name = "EKS"
    node_class = EC2_CLASS
    policy_kinds = (policy_kind("networking.k8s.aws/v1alpha1", "ClusterNetworkPolicy"),)
    cpu_label = f"{INSTANCE}cpu"
    repaired_condition = STORAGE_READY
    repaired_gpu_condition = HARDWARE_READY
    group_labels = tuple(_SCALING_GROUPS)
    unhashed = drift.UNHASHED
    small_types = instances.SMALL
    non_devices = (POD_ENI, WINDOWS_ADDRESS)
    capabilities = CAPABILITIES
    custom_kinds = (EC2_CLASS, GROUP_POLICY)
    sandbox_kinds = (GROUP_POLICY,)
    rights = _RIGHTS
    occasional_rights = [*POLICY_EDITS, *ENI_CONFIG_LIST, *for_previews(EC2_CLASS)]
    powerful_rights = {"cni": _CNI_RIGHTS}
    links = {
        Stage.ADMITTED: (network.interface_requested,),
        Stage.POOL: (launches.class_usable,),
        Stage.LAUNCH: (launches.launch_refused,),
        Stage.DEVICES_OFFERED: (network.trunk_attached,),
        Stage.NETWORK: (
            network.interface_attached,
            network.groups_assigned,
            network.interface_used,
        ),
        Stage.PROBES: (network.probe_answered,),
        Stage.TRAFFIC: (
            network.names_resolved,
            network.groups_enforced,
            network.way_in_closed,
            network.way_in_open,
        ),
    }

    def recognises(self, cluster: Inventory) -> bool:
        return (
            "-eks-" in cluster.version or cluster.serves(GROUP_POLICY) or cluster.serves(EC2_CLASS)
        )

    def accelerators_on(self, node: Node) -> list[str]:
        accelerator = instances.accelerator_of(node.instance_type)
        return [accelerator] if node.provider == "aws" and accelerator else []

    def accelerators_in(self, pool: Obj) -> set[str]:
        return instances.accelerators_in(pool)

    def devices_in(self, node: Node, accelerator: str) -> int | None:
        return instances.gpus_in(node.instance_type) if accelerator == "nvidia" else None

    def is_system_node(self, node: Node) -> bool:
        return node.labels.get(COMPUTE_TYPE) == "fargate"

    def group_scaled_as(self, id: str, nodes: Sequence[Node]) -> tuple[str, str] | None:
        found = ((label, re.fullmatch(pattern, id)) for label, pattern in _SCALING_GROUPS.items())
        return next(((label, match[1]) for label, match in found if match), None)

    def default_behind(self, link: str, node: Node) -> Default | None:
        if link == "device-visible" and node.system.startswith("Amazon Linux"):
            return gpus_visible_by_default("Amazon Linux")
        if link == "processes-limited" and self.is_system_node(node):
            return Default("Fargate runs one pod on each node, and sets no limit on its processes")
        if link == "processes-limited" and node.system.startswith("Amazon Linux"):
            return Default(
                "Amazon Linux sets no limit on a pod's processes",
                "Set podPidsLimit under kubelet.config, in a NodeConfig in the nodes' user data.",
            )
        if link == "addresses-suffice" and node.capacity.get(POD_ENI):
            return addresses.TRUNK_IS_NOT_COUNTED
        return None

    def runs_plugin_on(self, node: Node, accelerator: str) -> bool:
        return self.has_built_in_plugin(node.system, accelerator)

    def has_built_in_plugin(self, system: str, accelerator: str) -> bool:
        return accelerator == "nvidia" and "bottlerocket" in system.lower()

    def system(self, node_class: Obj) -> str:
        return node_classes.image_family(node_class)

    def architectures(self, node_class: Obj) -> list[str]:
        return node_classes.architectures(node_class)

    def fewest_cpus(self, pool: Obj) -> int:
        return instances.fewest_cpus(pool)

    def size_ceiling(self, pool: Obj) -> Amounts:
        ceiling = super().size_ceiling(pool)
        if cpus := instances.most_cpus(pool):
            ceiling["cpu"] = min(Decimal(cpus), ceiling.get("cpu", Decimal(cpus)))
        return ceiling

    def max_pods(self, node_class: Obj) -> int | None:
        found: int | None = node_class.get("spec", "kubelet", "maxPods")
        return found

    def why_disks_stay(self, node_class: Obj) -> str:
        disks = (each.get("ebs") or {} for each in node_class.spec.get("blockDeviceMappings") or [])
        stays = any(each.get("deleteOnTermination") is False for each in disks)
        return "has deleteOnTermination: false" if stays else ""

    def labels_of_type(self, instance_type: str) -> dict[str, str]:
        return instances.labels_of_type(instance_type)

    def why_too_old(self, version: Sequence[int], minor: int) -> str:
        return controller.why_too_old(version, minor)

    def why_interruptions_unhandled(self, controller_pod: Pod, other_images: Sequence[str]) -> str:
        return controller.why_interruptions_unhandled(controller_pod, other_images)

    def small(self) -> list[Json]:
        return instances.small()

    def image_of(self, node: Node) -> str:
        return node.labels.get("eks.amazonaws.com/nodegroup-image", "")

    def refuse(self, shape: NodeShape) -> None:
        instances.require_known(shape)

    def may_launch(self, pool: Obj, shape: NodeShape) -> bool:
        return instances.may_launch(pool, shape)

    def requirements(self, shape: NodeShape) -> list[Json]:
        return instances.requirements(shape)

    def requirements_like(self, pools: Sequence[Obj], shape: NodeShape) -> list[Json]:
        return instances.requirements_like(pools, shape)

    def describe(self, shape: NodeShape) -> str:
        return instances.describe(shape)

    def class_for(self, request: ClassRequest, pool: str) -> ClassChange:
        return node_classes.class_for(request, pool)

    def with_image(self, base: Obj, image: str) -> ClassChange:
        return node_classes.with_image(base, image)

    def outdated_by(
        self, node_claim: Node, before: Obj, after: Obj, fields: Sequence[str], subnet: str
    ) -> dict[str, bool]:
        by_network = drift.by_network(node_claim, before, after, subnet)
        return drift.by_instance(node_claim, before, after) | by_network
