"""What the team means to roll out. While there is one, kubevet's own nodes are launched from it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from kubevet.cluster.objects import Obj
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.groups import class_name
from kubevet.notes import Note


@dataclass(frozen=True)
class NextClass:
    words: str
    node_class: Obj
    """It has no uid if the cluster does not have it. A scenario then makes a copy."""
    note: Note | None = None


@dataclass(frozen=True)
class Candidate:
    setting: str
    """This setting names it."""
    facts: ClusterFacts
    """These have the NodePools and the classes of the proposed files, if there are any."""
    classes: Mapping[str, NextClass] = field(default_factory=dict)
    """What takes the place of each class, by that class's name."""
    pools: Collection[str] = ()
    """The proposed files add these NodePools, or change their templates."""
    doubts: Mapping[str, str] = field(default_factory=dict)
    """Why it is not tried on a class for which it may be meant, by that class's name."""
    refusal: str = ""
    """Why it cannot be tried at all."""

    @property
    def promises_another_image(self) -> bool:
        return self.setting.startswith("upgrade.")

    def may_change(self, pool: Obj) -> bool:
        name = class_name(pool)
        return pool.name in self.pools or name in self.classes or name in self.doubts
