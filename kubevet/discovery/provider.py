"""The optional interface of a platform on which a scenario can have a NodePool of its own."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import ClassVar

from kubevet.cluster.names import ARCH, INSTANCE_TYPE
from kubevet.cluster.objects import Json, Kind, Node, Obj, Pod
from kubevet.cluster.quantities import MI, Amounts
from kubevet.discovery import groups
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.platform import Platform
from kubevet.discovery.shapes import MOST_CPUS, NodeShape
from kubevet.errors import BeyondKubevet, NeedsSetting
from kubevet.notes import Note
from kubevet.settings import Settings


@dataclass(frozen=True)
class ClassRequest:
    """A request for a node class that launches a shape."""

    base: Obj
    shape: NodeShape
    has_drivers: bool
    """The team runs this accelerator on the base class, says so, or installs drivers later."""
    settings: Settings
    cluster: Inventory


@dataclass(frozen=True)
class ClassChange:
    """The spec that a node class needs. If it differs from the team's, the class is copied."""

    spec: Json
    note: Note | None = None


class KarpenterProvider(Platform):
    node_class: ClassVar[Kind[Obj]]
    cpu_label: ClassVar[str]
    """This node label has an instance's number of CPUs."""
    simulated: ClassVar[str] = ""
    """The reports name this as simulated, if the provider only pretends to launch."""
    unsupported_labels: ClassVar[Sequence[str]] = ()
    """A NodePool may not require these labels."""
    instead_of_logs: ClassVar[str] = ""
    """This advice says where to look if its controllers and plugins have no pods."""
    repaired_condition: ClassVar[str] = ""
    """Node repair acts when this node condition is False, and no kubelet writes it."""
    repaired_gpu_condition: ClassVar[str] = ""
    """Node repair also acts when this node condition is False. A GPU's monitor writes it."""
    failed_after_launch: ClassVar[str] = ""
    """An event with this reason says that a NodeClaim got no instance, despite its provider id."""
    hides_types: ClassVar[str] = ""
    """This sentence says when it leaves instance types out with no event that tells why."""
    unhashed: ClassVar[Sequence[str]] = ()
    """Karpenter's hash of a node class leaves these fields of its spec out."""

    @abstractmethod
    def requirements(self, shape: NodeShape) -> list[Json]:
        """Return a NodePool's requirements, apart from OS, architecture and capacity type."""

    @abstractmethod
    def describe(self, shape: NodeShape) -> str:
        """Say in words which instance types those requirements admit."""

    def requirements_like(self, pools: Sequence[Obj], shape: NodeShape) -> list[Json]:
        """Return those requirements for an ordinary node of a family that the NodePools launch."""
        return self.requirements(shape)

    def refuse(self, shape: NodeShape) -> None:
        """Raise Absent if no node class of this provider could launch the shape."""

    def may_launch(self, pool: Obj, shape: NodeShape) -> bool:
        """Return False if the NodePool's requirements plainly exclude the shape, at any size."""
        return True

    def chooses_instances(self, label: str) -> bool:
        """Say whether a requirement on that label narrows the instance types."""
        return label == INSTANCE_TYPE or label.startswith(self.cpu_label.removesuffix("cpu"))

    def sets_label(self, label: str) -> bool:
        """Say whether the label is in the same domain as the provider's own labels."""
        return _domain(label) == _domain(self.cpu_label)

    def fewest_cpus(self, pool: Obj) -> int:
        """Return the CPUs of the smallest instance that the NodePool admits, or 0 if unknown."""
        return 0

    def size_ceiling(self, pool: Obj) -> Amounts:
        """Return the CPUs and the memory that no instance of the NodePool exceeds, if known."""
        memory_label = f"{self.cpu_label.removesuffix('cpu')}memory"
        bounds = {
            "cpu": groups.most(pool, self.cpu_label),
            "memory": groups.most(pool, memory_label),
        }
        units = {"cpu": 1, "memory": MI}
        return {name: Decimal(n * units[name]) for name, n in bounds.items() if n is not None}

    def max_pods(self, node_class: Obj) -> int | None:
        """Return how many pods the class lets a node have, if it sets that."""
        return None

    def why_disks_stay(self, node_class: Obj) -> str:
        """Say what in the class keeps a node's disk once the node is gone, if anything does."""
        return ""

    def labels_of_type(self, instance_type: str) -> dict[str, str]:
        """Return the labels that follow from the name of an instance type."""
        return {}

    def zones(self, node_class: Obj) -> list[str]:
        """List the zones of the class's subnets, if its status says."""
        subnets = node_class.status.get("subnets") or []
        return sorted({each["zone"] for each in subnets if each.get("zone")})

    def why_too_old(self, version: Sequence[int], minor: int) -> str:
        """Say why that release does not support Kubernetes 1.`minor`; nothing if it does."""
        raise BeyondKubevet(f"kubevet does not know which Karpenter {self.name} needs")

    def why_interruptions_unhandled(self, controller_pod: Pod, other_images: Sequence[str]) -> str:
        """Say why nothing drains a spot node before the cloud takes it; nothing if all is well.

        The arguments are Karpenter's pod template, and the images of the other workloads.
        """
        raise BeyondKubevet(f"kubevet does not know what handles interruptions on {self.name}")

    def small(self) -> list[Json]:
        """Return the requirements for an instance that needs no `allow=expensive`."""
        return [{"key": self.cpu_label, "operator": "Lt", "values": [str(MOST_CPUS + 1)]}]

    def system(self, node_class: Obj) -> str:
        """Name the family of the class's image. A Windows family starts with `windows`."""
        return ""

    def architectures(self, node_class: Obj) -> list[str]:
        """List the architectures that the class has an image for, if its status says."""
        return []

    def has_built_in_plugin(self, system: str, accelerator: str) -> bool:
        """Say whether images of that family run the device plugin, so that it has no pod."""
        return False

    def class_for(self, request: ClassRequest, pool: str) -> ClassChange:
        """Raise Absent if no change would let the class launch the shape."""
        return ClassChange(request.base.spec)

    def outdated_by(
        self, node_claim: Node, before: Obj, after: Obj, fields: Sequence[str], subnet: str
    ) -> dict[str, bool]:
        """Name the fields of a class that drift the NodeClaim, other than through the hash.

        Each comes with whether that is certain. `fields` are those that differ, and both classes
        have their status. `subnet` is that of the instance, or empty if it is not known.
        """
        return dict.fromkeys(fields, False)

    def with_image(self, base: Obj, image: str) -> ClassChange:
        """Return the class as it would be after an upgrade to `upgrade.image`."""
        raise NeedsSetting(
            f"a node class of {self.name} names no image, and there is no class {image!r}; "
            "name a class of yours as the candidate"
        )


def _domain(label: str) -> list[str]:
    return label.rpartition("/")[0].split(".")[-2:]


def architectures_of(images: list[Json]) -> list[str]:
    """List the architectures of the images in a node class's status."""
    required = (each for image in images for each in image.get("requirements", []))
    return sorted({value for each in required if each["key"] == ARCH for value in each["values"]})
