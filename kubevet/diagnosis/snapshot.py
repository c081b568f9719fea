"""The objects that bear on one scenario, now and as they were."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import TypeVar

from kubevet.cluster import kinds
from kubevet.cluster.names import FATE
from kubevet.cluster.objects import Event, Kind, Node, Obj, Pod, events_about

T = TypeVar("T", bound=Obj)


class Snapshot:
    def __init__(
        self,
        namespaces: Collection[str],
        objects: Iterable[Obj],
        history: Iterable[tuple[Obj, bool]] = (),
    ) -> None:
        """`history` has every version that a watch saw, with whether it marks a removal."""
        self.namespaces = namespaces
        self.objects = _latest(objects)
        self.history = sorted(history, key=lambda entry: _order(entry[0]))
        self.last_logs: dict[tuple[str, str], str] = {}
        """The log of each container's last terminated run, by pod uid and container name."""

    def of(self, kind: Kind[T]) -> list[T]:
        return _only(kind, self.objects)

    def ever(self, kind: Kind[T]) -> list[T]:
        """Like `of`, but with the last version of each deleted object too."""
        return _latest(_only(kind, [*(obj for obj, _ in self.history), *self.objects]))

    def versions(self, obj: T) -> list[T]:
        seen = [old for old, _ in self.history if isinstance(old, type(obj)) and old.uid == obj.uid]
        return [*seen, obj]

    def without(self, excluded: Collection[Obj]) -> "Snapshot":
        uids = {each.uid for each in excluded}
        objects = (obj for obj in self.objects if obj.uid not in uids)
        rest = Snapshot(self.namespaces, objects, (e for e in self.history if e[0].uid not in uids))
        rest.last_logs = self.last_logs
        return rest

    def own(self, pod: Pod) -> bool:
        return pod.namespace in self.namespaces and not pod.daemon

    @cached_property
    def pods(self) -> list[Pod]:
        """The scenario's own pods, except those that are terminating or meant to wait."""
        return [
            pod
            for pod in self.of(kinds.POD)
            if self.own(pod) and not pod.terminating and pod.labels.get(FATE) != "waits"
        ]

    @cached_property
    def pending(self) -> list[Pod]:
        return [pod for pod in self.pods if not pod.node]

    def pods_with_fate(self, fate: str) -> list[Pod]:
        return [pod for pod in self.ever(kinds.POD) if pod.labels.get(FATE) == fate]

    def on(self, node: Node) -> list[Pod]:
        return [pod for pod in self.of(kinds.POD) if pod.node == node.name]

    def node_claim_of(self, node: Node) -> Node | None:
        node_claims = self.of(kinds.NODE_CLAIM)
        return next((c for c in node_claims if c.status.get("nodeName") == node.name), None)

    def gone(self, obj: Obj) -> bool:
        return all(each.uid != obj.uid for each in self.objects)

    @cached_property
    def _events(self) -> list[Event]:
        return self.of(kinds.EVENT)

    def events(self, obj: Obj, *reasons: str) -> list[Event]:
        return events_about(self._events, obj, *reasons)

    def warnings(self, obj: Obj) -> list[Event]:
        return [event for event in self.events(obj) if event.warning][-3:]


def _only(kind: Kind[T], objects: Iterable[Obj]) -> list[T]:
    alike = (obj for obj in objects if obj.kind.name == kind.name)
    return [obj for obj in alike if isinstance(obj, kind.view) and obj.kind.group == kind.group]


def _order(obj: Obj) -> tuple[str, str, int]:
    """Sort by kind first, since the resourceVersions of two kinds may not be comparable."""
    return obj.kind.group, obj.kind.name, obj.version


def _latest(objects: Iterable[T]) -> list[T]:
    ordered = sorted(objects, key=_order)
    return list({(obj.kind.name, obj.uid): obj for obj in ordered}.values())
