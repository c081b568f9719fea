"""Node auto-provisioning, in the labels of Azure/karpenter-provider-azure 352646f, pkg/apis/."""

from collections.abc import Sequence

from kubevet.cluster.names import INSTANCE_TYPE
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.diagnosis.links import Stage
from kubevet.discovery import groups
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.permissions import READ, for_previews, rights
from kubevet.discovery.platform import AcceleratorPlatform
from kubevet.discovery.provider import (
    ClassChange,
    ClassRequest,
    KarpenterProvider,
    architectures_of,
)
from kubevet.discovery.shapes import LARGE_CPUS, NodeShape
from kubevet.errors import Absent, BeyondKubevet
from kubevet.platforms.aks import launches, sizes
from kubevet.platforms.aks.names import AKS_CLASS, SKU

_NAMES = (INSTANCE_TYPE, f"{SKU}name")
_LARGE_GPUS = ("a100", "h100", "h200")


def _requirement(label: str, operator: str, *values: object) -> Json:
    return {"key": SKU + label, "operator": operator, "values": [*map(str, values)]}


def _with_gpu(requirement: Json) -> list[bool]:
    """Say of each choice that the requirement leaves whether it has a GPU, if that shows."""
    key, operator = requirement["key"], requirement["operator"]
    values = requirement.get("values", [])
    if key.startswith(f"{SKU}gpu-"):
        return [] if operator in ("NotIn", "Lt", "Lte") else [operator != "DoesNotExist"]
    if operator == "In" and key in _NAMES:
        return [sizes.is_gpu_series(value) for value in values]
    if operator == "In" and key in (f"{SKU}family", f"{SKU}series"):
        return [value.startswith("N") for value in values]
    return []


def _fewest_with(key: str, value: str) -> int:
    if key in _NAMES or key.endswith("/sku-cpu"):
        return sizes.cpus_in(value)
    several = key == f"{SKU}gpu-count" and sizes.cpus_in(value) > 1
    large = key in (f"{SKU}gpu-name", f"{SKU}series") and any(
        g in value.lower() for g in _LARGE_GPUS
    )
    return LARGE_CPUS if several or large else 0


class AutoProvisioning(KarpenterProvider, AcceleratorPlatform):
    name = "AKS node auto-provisioning"
    node_class = AKS_CLASS
    custom_kinds = (AKS_CLASS,)
    cpu_label = f"{SKU}cpu"
    rights = rights(READ, AKS_CLASS.plural, AKS_CLASS.group)
    occasional_rights = for_previews(AKS_CLASS)
    unhashed = ("tags",)
    links = {Stage.POOL: (launches.sizes_available,), Stage.LAUNCH: (launches.vm_allocated,)}
    failed_after_launch = launches.NOT_ALLOCATED
    hides_types = launches.HIDDEN_SIZES

    def recognises(self, cluster: Inventory) -> bool:
        return cluster.serves(AKS_CLASS)

    def accelerators_in(self, pool: Obj) -> list[str]:
        if groups.template(pool).get("nodeClassRef", {}).get("kind") != AKS_CLASS.name:
            return []
        if not any(any(_with_gpu(each)) for each in groups.requirements(pool)):
            return []
        return ["nvidia" if groups.admits(pool, f"{SKU}gpu-manufacturer", "nvidia") else "amd"]

    def system(self, node_class: Obj) -> str:
        return str(node_class.spec.get("imageFamily", "Ubuntu")).lower()

    def architectures(self, node_class: Obj) -> list[str]:
        return architectures_of(node_class.status.get("images", []))

    def chooses_instances(self, label: str) -> bool:
        return label == INSTANCE_TYPE or ".azure.com/sku-" in label

    def fewest_cpus(self, pool: Obj) -> int:
        return groups.fewest(pool, _fewest_with)

    def max_pods(self, node_class: Obj) -> int | None:
        return node_class.spec.get("maxPods")

    def may_launch(self, pool: Obj, shape: NodeShape) -> bool:
        choices = filter(None, map(_with_gpu, groups.requirements(pool)))
        on_arm = bool(shape.accelerator_name) and shape.architecture == "arm64"
        return all(bool(shape.accelerator_name) in each for each in choices) and not on_arm

    def requirements(self, shape: NodeShape) -> list[Json]:
        """A subscription's quota is by family, and the stock pools use D."""
        gpu = [_requirement("gpu-manufacturer", "In", "nvidia")]
        if not shape.expensive:  # Some sizes with 12 vCPUs have two GPUs.
            gpu.append(_requirement("gpu-count", "Lt", 2))
        plain = [_requirement("family", "In", "D"), _requirement("cpu", "Gt", 1)]
        return [
            *(gpu if shape.accelerator_name else plain),
            _requirement("cpu", "Lt", shape.cpus + 1),
        ]

    def describe(self, shape: NodeShape) -> str:
        return "any with an NVIDIA GPU" if shape.accelerator_name else "family D"

    def refuse(self, shape: NodeShape) -> None:
        if shape.accelerator_name not in ("", "nvidia") or shape.image or shape.families:
            raise BeyondKubevet(
                "on AKS, a pool of kubevet's has ordinary nodes or NVIDIA GPUs only"
            )

    def class_for(self, request: ClassRequest, pool: str) -> ClassChange:
        base, lacks_drivers = request.base, request.shape.device and not request.has_drivers
        if lacks_drivers and base.get("spec", "gpu", "mode") == "None":
            raise Absent(f"{base} installs no GPU driver; name one that does in gpu.node_class")
        return ClassChange(base.spec)

    def outdated_by(
        self, node_claim: Node, before: Obj, after: Obj, fields: Sequence[str], subnet: str
    ) -> dict[str, bool]:
        """Tags change in place, and all that selects an image is hashed."""
        return {}
