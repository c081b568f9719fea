"""What the core asks of a cloud, by reading only. The answers are in `kubevet.platforms`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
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
    """The one that it is attached to."""
    groups: frozenset[str] = frozenset()
    addresses: frozenset[str] = frozenset()
    collector: str = ""
    """What may yet remove it, once it has been left behind."""

    def __str__(self) -> str:
        return f"{self.sort} {self.id} ({self.state})"


@dataclass
class Orphans:
    found: list[Resource] = field(default_factory=list)
    undated: list[Resource] = field(default_factory=list)
    """They would be orphans if they were old enough, which the cloud does not tell."""
    blind_spot: str = ""
    """What the search could not have found."""


@dataclass(frozen=True)
class SimulatedCloud:
    """Where on this machine a lab answers in its cloud's place, and the key that it asks for."""

    port: int
    key: str


class Cloud(ABC):
    """A call that is denied, throttled or unanswered raises Inconclusive, which names its right."""

    name: str
    """For people, with the region."""

    @abstractmethod
    def id_of(self, obj: Obj) -> str:
        """Behind a Node, NodeClaim, PersistentVolume or pod; empty if it names nothing here."""

    @abstractmethod
    def denied(self) -> list[str]:
        """The rights that these checks need, and the credentials lack."""

    @abstractmethod
    def knows(self, ids: Collection[str]) -> bool:
        """Whether it lists one of those instances, even as ended: the account is the cluster's."""

    @abstractmethod
    def find(self, ids: Collection[str]) -> list[Resource]:
        """Those that are not gone."""

    @abstractmethod
    def parts_of(self, instance: str) -> list[Resource]:
        """The interfaces and disks that should go with it."""

    @abstractmethod
    def interface_of(self, pod: Pod, node: Node) -> list[Resource]:
        """The pod's own; empty if none is listed."""

    @abstractmethod
    def tagged_for(self, ids: Collection[str], sandboxes: str = "") -> list[Resource]:
        """What was made for those instances, or for the sandboxes whose names start so."""

    @abstractmethod
    def orphans(self, known: Collection[str]) -> Orphans:
        """What has the cluster's tags, is none of those, and has outlived its collector."""

    def known_to(self, client: Client) -> set[str]:
        """The ids of the cluster's machines and volumes."""
        sorts = (kinds.NODE_CLAIM, kinds.NODE, kinds.VOLUME)
        return {self.id_of(obj) for kind in sorts for obj in client.each(kind)} - {""}

    def not_the_clusters(self, what: str) -> str:
        return (
            f"{self.name} does not list {what}; "
            "check that the credentials are for the cluster's account, and cloud.region"
        )


def pause(settings: Settings) -> float:
    """Between two looks at the cloud."""
    return settings.hold.quiet / 2


class Remains:
    """A cloud's answers lag and may be stale, so a thing is gone once two looks running miss it."""

    def __init__(self, look: Callable[[], list[Resource]], seen: list[Resource]) -> None:
        self._look = look
        self.latest = seen

    def __call__(self) -> list[Resource]:
        now = {each.id: each for each in self._look()}
        missed_once = [each for each in self.latest if each.id not in now]
        self.latest = list(now.values())
        return [*self.latest, *missed_once]
