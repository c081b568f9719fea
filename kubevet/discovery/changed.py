"""The inventory of a cluster as it would be, once some of its objects have been changed."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from kubevet.cluster.objects import Json, Kind, Node, Obj
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.permissions import Denial, Right

V = TypeVar("V", bound=Obj)


def facts_after(facts: ClusterFacts, gone: Collection[Obj], new: Sequence[Obj]) -> ClusterFacts:
    """Each of `new` takes the place of its namesake, if there is one. The nodes stay."""
    return ClusterFacts(_Changed(facts.inventory, gone, new), facts.extensions)


class _Changed(Inventory):
    def __init__(self, live: Inventory, gone: Collection[Obj], new: Sequence[Obj]) -> None:
        self.version, self.server, self.authority = live.version, live.server, live.authority
        self._live, self._new = live, new
        self._hidden = {(each.kind, each.qualified) for each in (*gone, *new)}

    def team_objects(self, kind: Kind[Obj]) -> list[Obj]:
        live = self._live.team_objects(kind)
        kept = [each for each in live if (kind, each.qualified) not in self._hidden]
        return [*kept, *(each for each in self._new if each.kind == kind)]

    def serves(self, kind: Kind[Obj]) -> bool:
        return self._live.serves(kind)

    def kind_of(self, manifest: Json) -> Kind[Obj]:
        return self._live.kind_of(manifest)

    def team_nodes(self) -> list[Node]:
        return self._live.team_nodes()

    def first_node(self, selector: str | None = None) -> Node | None:
        return self._live.first_node(selector)

    def find(self, kind: Kind[V], name: str, namespace: str | None = None) -> V | None:
        return self._live.find(kind, name, namespace)

    def autoscaler_status(self) -> Obj | None:
        return self._live.autoscaler_status()

    def denied(self, rights: Sequence[Right]) -> dict[Right, Denial]:
        return self._live.denied(rights)
