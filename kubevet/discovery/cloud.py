"""What the core asks of a cloud, by reading only. The answers are in `kubevet.platforms`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.settings import Settings

Sort = Literal["instance", "interface", "disk"]


@dataclass(frozen=True)
class Resource:
    sort: Sort
    id: str
    state: str
    instance: str = ""
    """The instance that it is attached to."""
    groups: frozenset[str] = frozenset()
    addresses: frozenset[str] = frozenset()
    collector: str = ""
    """This controller may still remove it after it has been left behind."""
    subnet: str = ""
    tags: Mapping[str, str] = field(default_factory=dict, compare=False)
    labels: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The true value of each label that an instance's Node may have; empty if none applies."""

    def __str__(self) -> str:
        return f"{self.sort} {self.id} ({self.state})"


@dataclass
class Orphans:
    found: list[Resource] = field(default_factory=list)
    undated: list[Resource] = field(default_factory=list)
    """These are orphans if they are old enough, but the cloud does not tell their age."""
    blind_spot: str = ""
    """What the search could not have found."""


@dataclass(frozen=True)
class SimulatedCloud:
    """The local port on which a lab answers in its cloud's place, and the key that it asks for."""

    port: int
    key: str


class Cloud(ABC):
    """A call that is denied, throttled or unanswered raises Inconclusive, which names its right."""

    name: str
    """Reports show this name, which includes the region."""

    @abstractmethod
    def id_of(self, obj: Obj) -> str:
        """Return the cloud id behind a Node, NodeClaim, PersistentVolume or pod, if it has one."""

    @abstractmethod
    def denied(self) -> list[str]:
        """List the rights that these checks need and the credentials lack."""

    @abstractmethod
    def knows(self, ids: Collection[str]) -> bool:
        """Say whether the account lists any of those instances, even as terminated."""

    @abstractmethod
    def find(self, ids: Collection[str]) -> list[Resource]:
        """Return the resources with those ids that still exist."""

    @abstractmethod
    def parts_of(self, instance: str) -> list[Resource]:
        """Return the interfaces and disks that should be deleted with the instance."""

    @abstractmethod
    def interface_of(self, pod: Pod, node: Node) -> list[Resource]:
        """Return the pod's own network interface, if the cloud lists one."""

    @abstractmethod
    def shared_interfaces(self, instances: Collection[str]) -> list[Resource]:
        """Return the interfaces that were added to those instances to carry their pods' traffic."""

    @abstractmethod
    def tagged_for(self, ids: Collection[str], sandboxes: str = "") -> list[Resource]:
        """Return what was made for those instances, or for sandboxes with that name prefix."""

    @abstractmethod
    def orphans(self, known: Collection[str]) -> Orphans:
        """Find resources with the cluster's tags that are unknown and should be gone by now."""

    def known_to(self, client: Client) -> set[str]:
        """Return the cloud ids of the cluster's nodes and volumes."""
        sorts = (kinds.NODE_CLAIM, kinds.NODE, kinds.VOLUME)
        return {self.id_of(obj) for kind in sorts for obj in client.each(kind)} - {""}

    def not_the_clusters(self, what: str) -> str:
        return (
            f"{self.name} does not list {what}; "
            "check that the credentials are for the cluster's account, and cloud.region"
        )


def pause(settings: Settings) -> float:
    """Return the seconds between two polls of the cloud."""
    return settings.hold.quiet / 2


class Remains:
    """A cloud's answers lag, so a resource counts as deleted once two polls in a row miss it."""

    def __init__(self, look: Callable[[], list[Resource]], seen: list[Resource]) -> None:
        self._poll = look
        self.latest = seen

    def __call__(self) -> list[Resource]:
        now = {each.id: each for each in self._poll()}
        missed_once = [each for each in self.latest if each.id not in now]
        self.latest = list(now.values())
        return [*self.latest, *missed_once]
