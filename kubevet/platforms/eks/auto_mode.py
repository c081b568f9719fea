"""EKS Auto Mode, by the EKS User Guide. AWS runs its Karpenter, and no part of it has a pod."""

from collections.abc import Sequence

from kubevet.cluster import kinds
from kubevet.cluster.names import OS
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.diagnosis.links import Stage
from kubevet.discovery import groups
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.permissions import READ, for_previews, rights
from kubevet.discovery.platform import AcceleratorPlatform
from kubevet.discovery.provider import KarpenterProvider
from kubevet.discovery.shapes import NodeShape
from kubevet.errors import Absent, BeyondKubevet
from kubevet.platforms.eks import auto_groups, drift, instances
from kubevet.platforms.eks.names import (
    AUTO_CLASS,
    AUTO_INSTANCE,
    AUTO_POLICY,
    COMPUTE_TYPE,
    HARDWARE_READY,
    INSTANCE,
    STORAGE_READY,
)

SYSTEM = "bottlerocket"
_BUILT_IN = ("nvidia", "neuron")


def _renamed(requirements: list[Json], old: str, new: str) -> list[Json]:
    return [each | {"key": each["key"].replace(old, new)} for each in requirements]


def _in_karpenters_words(pool: Obj) -> Obj:
    """Auto Mode's labels are those of Karpenter's AWS provider, under another prefix."""
    requirements = _renamed(groups.requirements(pool), AUTO_INSTANCE, INSTANCE)
    return kinds.NODE_POOL({"spec": {"template": {"spec": {"requirements": requirements}}}})


class AutoMode(KarpenterProvider, AcceleratorPlatform):
    name = "EKS Auto Mode"
    node_class = AUTO_CLASS
    cpu_label = f"{AUTO_INSTANCE}cpu"
    repaired_condition = STORAGE_READY
    repaired_gpu_condition = HARDWARE_READY
    unsupported_labels = (OS,)
    rights = rights(READ, AUTO_CLASS.plural, AUTO_CLASS.group)
    occasional_rights = [*auto_groups.RIGHTS, *for_previews(AUTO_CLASS)]
    unhashed = (drift.SUBNETS, drift.GROUPS)
    custom_kinds = (AUTO_CLASS,)
    sandbox_kinds = (AUTO_POLICY,)
    links = {Stage.NETWORK: (auto_groups.interface_created,)}
    instead_of_logs = (
        "AWS runs that part, and it has no pod. Read the conditions and events of the NodePool, "
        "its NodeClass and the NodeClaim; then a NodeDiagnostic, and CloudTrail."
    )

    def recognises(self, cluster: Inventory) -> bool:
        return cluster.serves(AUTO_CLASS)

    def accelerators_in(self, pool: Obj) -> set[str]:
        return instances.accelerators_in(_in_karpenters_words(pool))

    def runs_plugin_on(self, node: Node, accelerator: str) -> bool:
        return accelerator in _BUILT_IN and node.labels.get(COMPUTE_TYPE) == "auto"

    def has_built_in_plugin(self, system: str, accelerator: str) -> bool:
        return accelerator in _BUILT_IN

    def system(self, node_class: Obj) -> str:
        return SYSTEM

    def fewest_cpus(self, pool: Obj) -> int:
        return instances.fewest_cpus(_in_karpenters_words(pool))

    def small(self) -> list[Json]:
        return _renamed(instances.small(), INSTANCE, AUTO_INSTANCE)

    def may_launch(self, pool: Obj, shape: NodeShape) -> bool:
        return instances.may_launch(_in_karpenters_words(pool), shape)

    def requirements(self, shape: NodeShape) -> list[Json]:
        return _renamed(instances.requirements(shape), INSTANCE, AUTO_INSTANCE)

    def requirements_like(self, pools: Sequence[Obj], shape: NodeShape) -> list[Json]:
        found = instances.requirements_like([*map(_in_karpenters_words, pools)], shape)
        return _renamed(found, INSTANCE, AUTO_INSTANCE)

    def describe(self, shape: NodeShape) -> str:
        return instances.describe(shape)

    def refuse(self, shape: NodeShape) -> None:
        if shape.image not in ("", SYSTEM) or shape.needs_custom_image:
            raise Absent("EKS Auto Mode runs Bottlerocket, and no other image")
        if shape.accelerator_name not in ("", *_BUILT_IN):
            raise BeyondKubevet(f"kubevet cannot judge {shape.accelerator_name} on EKS Auto Mode")

    def outdated_by(
        self, node_claim: Node, before: Obj, after: Obj, fields: Sequence[str], subnet: str
    ) -> dict[str, bool]:
        """AWS does not say which changes replace a node, so only those to its network are known."""
        has_status = all(each.status.get("subnets") for each in (before, after))
        known = [f"spec.{each}" for each in self.unhashed] if has_status else []
        unknown = {path: False for path in fields if path not in known}
        return unknown | (drift.by_network(node_claim, before, after, subnet) if known else {})
