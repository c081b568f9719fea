"""EKS's answers to what the core asks of a platform."""

import re
from collections.abc import Callable, Sequence

from kubevet.cluster.client import Client
from kubevet.cluster.objects import Json, Kind, Node, Obj
from kubevet.diagnosis.links import Stage
from kubevet.discovery.permissions import READ, rights
from kubevet.discovery.platform import ClassChange, Default, Glance, KarpenterPlatform
from kubevet.discovery.shapes import NodeShape
from kubevet.platforms.eks import (
    capabilities,  # noqa: F401 (registers them)
    cni,
    instances,
    launches,
    network,
    node_classes,
)
from kubevet.platforms.eks.names import (
    COMPUTE_TYPE,
    EC2_CLASS,
    GROUP_POLICY,
    INSTANCE,
    NODE_GROUP,
    POD_ENI,
    STORAGE_READY,
    WINDOWS_ADDRESS,
)
from kubevet.platforms.eks.policies import groups_named
from kubevet.platforms.nvidia_runtime import gpus_visible_by_default
from kubevet.settings import Settings

_RIGHTS = [
    *rights(f"{READ} create delete", EC2_CLASS.plural, EC2_CLASS.group),
    *rights("get list create", GROUP_POLICY.plural, GROUP_POLICY.group),
]
_CNI_RIGHTS = rights("patch", "daemonsets", "apps", namespace=cni.NAMESPACE, name=cni.NAME)
# By a group's label, how EKS and eksctl name its Auto Scaling group.
_SCALING_GROUPS = {
    NODE_GROUP: r"eks-(.+)-\w{8}(-\w{4}){3}-\w{12}",
    "alpha.eksctl.io/nodegroup-name": r"eksctl-.+-nodegroup-(.+)-NodeGroup-\w+",
}


class Eks(KarpenterPlatform):
    name = "EKS"
    node_class = EC2_CLASS
    cpu_label = f"{INSTANCE}cpu"
    repaired_condition = STORAGE_READY
    group_labels = tuple(_SCALING_GROUPS)
    not_large = instances.NOT_LARGE
    non_devices = (POD_ENI, WINDOWS_ADDRESS)
    sandbox_kinds = (GROUP_POLICY,)
    rights = _RIGHTS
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
        Stage.TRAFFIC: (network.names_resolved, network.groups_enforced, network.way_in_closed),
    }

    def recognises(self, glance: Glance) -> bool:
        return "-eks-" in glance.version or glance.serves(GROUP_POLICY) or glance.serves(EC2_CLASS)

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

    def security_groups(self, teams: Callable[[Kind[Obj]], list[Obj]]) -> list[str]:
        return next(filter(None, map(groups_named, teams(GROUP_POLICY))), [])

    def default_behind(self, link: str, node: Node) -> Default | None:
        if link == "device-visible" and node.system.startswith("Amazon Linux"):
            return gpus_visible_by_default("Amazon Linux")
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

    def small(self) -> list[Json]:
        return instances.small()

    def may_launch(self, pool: Obj, wish: NodeShape) -> bool:
        return instances.may_launch(pool, wish)

    def requirements(self, wish: NodeShape) -> list[Json]:
        return instances.requirements(wish)

    def describe(self, wish: NodeShape) -> str:
        return instances.describe(wish)

    def class_for(
        self,
        base: Obj,
        wish: NodeShape,
        pool: str,
        has_drivers: bool,
        settings: Settings,
        client: Client,
    ) -> ClassChange:
        return node_classes.class_for(base, wish, pool, has_drivers, settings, client)

    def with_image(self, base: Obj, image: str) -> ClassChange:
        return node_classes.with_image(base, image)
