"""What the core asks of a platform. The answers are in `kubevet.platforms`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.names import ARCH, INSTANCE_TYPE
from kubevet.cluster.objects import Json, Kind, Node, Obj, Pod
from kubevet.diagnosis.links import Link, Stage
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.discovery.permissions import BASIC, POWERFUL, Right
from kubevet.discovery.shapes import MOST_CPUS, NodeShape
from kubevet.errors import NotAllowed
from kubevet.notes import Note
from kubevet.settings import Settings


class Extension:
    """What a platform, or the accelerators, add to discovery, permissions and diagnosis."""

    rights: ClassVar[Sequence[Right]] = ()
    occasional_rights: ClassVar[Sequence[Right]] = ()
    """In the basic role, but missed only by the guards of the scenarios that need them."""
    powerful_rights: ClassVar[Mapping[str, Sequence[Right]]] = {}
    links: ClassVar[Mapping[Stage, Sequence[Link]]] = {}
    sandbox_kinds: ClassVar[Sequence[Kind[Obj]]] = ()
    """Its namespaced kinds that a diagnosis reads."""

    def accelerators_on(self, node: Node) -> Iterable[str]:
        """Those that the node has, whether or not it offers them."""
        return ()

    def accelerators_published(
        self, teams: Callable[[Kind[Obj]], list[Obj]]
    ) -> Mapping[str, Iterable[str]]:
        """By a node's name, those of which only other objects tell."""
        return {}

    def held_by_others(self, client: Client, pod: Pod, nodes: Sequence[Node]) -> str:
        """Who holds a device that the pod waits for, if its requests do not show that."""
        return ""

    def accelerators_in(self, pool: Obj) -> Iterable[str]:
        """Those that the NodePool is meant for, though it may have no node."""
        return ()

    def accelerators_named(self, group: str) -> Iterable[str]:
        """Those that the name of a node group suggests."""
        return ()

    def installs_drivers(self, teams: Callable[[Kind[Obj]], list[Obj]], accelerator: str) -> bool:
        """Whether an operator does. `teams` lists the cluster's objects of a kind."""
        return False

    def evidence(self, client: Client, snapshot: Snapshot) -> Iterable[Obj]:
        """Further objects that bear on a failure."""
        return ()

    def is_component(self, pod: Pod) -> bool:
        """Whether the pod is part of what is judged, so that its log is evidence."""
        return False


@dataclass(frozen=True)
class Default:
    """What a platform does as it is shipped, where that breaks a promise."""

    what: str
    cure: str = ""
    """Empty if a cluster's owner cannot change it."""

    def __str__(self) -> str:
        return f"{self.what}. {self.cure}" if self.cure else f"{self.what}, and that cannot be set"


class Glance:
    """What a platform is recognised by. Several ask for the same node, which is read once."""

    def __init__(self, client: Client) -> None:
        self.version = client.version
        self.serves = client.serves
        self.node = cache(lambda labels=None: client.first(kinds.NODE, labels=labels))


class Platform(Extension, ABC):
    name: ClassVar[str]
    group_labels: ClassVar[Sequence[str]] = ()
    """Node labels whose value names a node group."""
    usual_taints: ClassVar[Sequence[str]] = ()
    """Keys of the taints that its GPU groups have by convention. An empty group shows none."""
    not_large: ClassVar[str] = ""
    """A selector that keeps a pod off its large accelerator machines."""
    share_labels: ClassVar[Sequence[str]] = ()
    """Node labels whose value is how many pods may share one GPU."""
    partition_labels: ClassVar[Sequence[str]] = ()
    """Node labels that say that its GPUs are cut into slices."""
    non_devices: ClassVar[Sequence[str]] = ()
    """Its extended resources that are no device."""
    editions: ClassVar[Mapping[str, str]] = {}
    """By name, a pattern for the refusals of an edition whose rules its owner cannot lift."""
    assigns_users: ClassVar[bool] = False
    """Its admission gives each pod a user, and refuses any other."""
    may_protect_pods: ClassVar[bool] = True
    """Whether a pod may ask cluster-autoscaler to spare it, with no further effect."""
    gpus_need_runtime_class: ClassVar[bool] = False
    """Its default container runtime hands over no GPU."""

    @abstractmethod
    def recognises(self, glance: Glance) -> bool:
        """Whether the cluster, or some of its nodes, is this platform's."""

    def group_scaled_as(self, id: str, nodes: Sequence[Node]) -> tuple[str, str] | None:
        """The label and name of the group that cluster-autoscaler knows by that id.

        `nodes` has one of each group that is not empty.
        """
        return None

    def devices_in(self, node: Node, accelerator: str) -> int | None:
        """How many a node of that instance type has, where the platform knows."""
        return None

    def is_system_node(self, node: Node) -> bool:
        """Whether the platform keeps it for its own pods, or it has no machine of its own."""
        return False

    def runs_plugin_on(self, node: Node, accelerator: str) -> bool:
        """Whether the node offers the device by itself, with no pod."""
        return False

    def default_behind(self, link: str, node: Node) -> Default | None:
        """The default that breaks that link on that node, if one does."""
        return None

    def security_groups(self, teams: Callable[[Kind[Obj]], list[Obj]]) -> list[str]:
        """Those that the team gives to some pods of its own."""
        return []


@dataclass(frozen=True)
class ClassChange:
    """How a node class must differ from the cluster's own to serve a wish."""

    spec: Json
    note: Note | None = None


class KarpenterPlatform(Platform):
    """A platform with a Karpenter provider, on which a scenario can have a pool of its own."""

    node_class: ClassVar[Kind[Obj]]
    cpu_label: ClassVar[str]
    """The node label with an instance's number of CPUs."""
    simulated: ClassVar[str] = ""
    """What its provider only pretends to make."""
    unsupported_labels: ClassVar[Sequence[str]] = ()
    """Those that a NodePool may not require."""
    instead_of_logs: ClassVar[str] = ""
    """Where to look, if its controllers and plugins have no pods."""
    repaired_condition: ClassVar[str] = ""
    """A node condition that node repair acts on when False, and that no kubelet writes."""

    def has_built_in_plugin(self, system: str, accelerator: str) -> bool:
        """Whether a class of that system offers the device with no pod."""
        return False

    def system(self, node_class: Obj) -> str:
        """The family of the class's image. One for Windows starts with `windows`."""
        return ""

    def architectures(self, node_class: Obj) -> list[str]:
        """Those for which the class has an image; empty if it does not say."""
        return []

    def chooses_instances(self, label: str) -> bool:
        """Whether a requirement on that label narrows the instance types."""
        return label == INSTANCE_TYPE or label.startswith(self.cpu_label.removesuffix("cpu"))

    def fewest_cpus(self, pool: Obj) -> int:
        """Of the smallest instance that the pool admits, as far as reading can tell."""
        return 0

    def small(self) -> list[Json]:
        """The requirements for an instance that needs no `allow=expensive`."""
        return [{"key": self.cpu_label, "operator": "Lt", "values": [str(MOST_CPUS + 1)]}]

    def may_launch(self, pool: Obj, wish: NodeShape) -> bool:
        """False if its requirements plainly exclude the wish, whatever the size."""
        return True

    @abstractmethod
    def requirements(self, wish: NodeShape) -> list[Json]:
        """For a NodePool, beyond system, architecture and capacity type."""

    @abstractmethod
    def describe(self, wish: NodeShape) -> str:
        """For people: which instances that may be."""

    def refuse(self, wish: NodeShape) -> None:
        """Raises Absent for a wish that no class of this provider's could serve."""

    def class_for(
        self,
        base: Obj,
        wish: NodeShape,
        pool: str,
        has_drivers: bool,
        settings: Settings,
        client: Client,
    ) -> ClassChange:
        """Raises Absent if no change would make the class serve."""
        return ClassChange(base.spec)

    def with_image(self, base: Obj, image: str) -> ClassChange:
        """The class as it would be after an upgrade to `upgrade.image`."""
        raise NotAllowed(
            f"a node class of {self.name} names no image, so upgrade.image cannot be rehearsed; "
            "unset it, or name a class in upgrade.node_class"
        )


def edition_behind(platforms: Iterable[Platform], refusal: str) -> str:
    """The edition whose words those are; empty if they are none's."""
    editions = (pair for each in platforms for pair in each.editions.items())
    return next((name for name, words in editions if re.search(words, refusal)), "")


def basic_rights(extensions: Iterable[Extension]) -> list[Right]:
    return [*BASIC, *(right for each in extensions for right in each.rights)]


def powerful_rights(extensions: Iterable[Extension]) -> dict[str, Sequence[Right]]:
    """By the name under which a guard asks for them."""
    return {**POWERFUL, **{k: v for each in extensions for k, v in each.powerful_rights.items()}}


def architectures_of(images: list[Json]) -> list[str]:
    """Of the images that a node class's status lists."""
    required = (each for image in images for each in image.get("requirements", []))
    return sorted({value for each in required if each["key"] == ARCH for value in each["values"]})
