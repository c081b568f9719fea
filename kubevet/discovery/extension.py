"""What a platform or an accelerator may add to kubevet's kinds, rights and diagnosis."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from kubevet.cluster.client import Client
from kubevet.cluster.objects import Kind, Node, Obj, Pod
from kubevet.diagnosis.links import Link, Stage
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.discovery.permissions import BASIC, POWERFUL, Right
from kubevet.discovery.policy_kinds import WIDER_POLICIES


class Extension:
    custom_kinds: ClassVar[Sequence[Kind[Obj]]] = ()
    """Steps may name these kinds without their group, and `sweep` looks for the node classes."""
    rights: ClassVar[Sequence[Right]] = ()
    occasional_rights: ClassVar[Sequence[Right]] = ()
    """These are in the basic role too, but only the scenarios that need them check for them."""
    powerful_rights: ClassVar[Mapping[str, Sequence[Right]]] = {}
    links: ClassVar[Mapping[Stage, Sequence[Link]]] = {}
    sandbox_kinds: ClassVar[Sequence[Kind[Obj]]] = ()
    """A diagnosis reads the objects of these kinds in the scenario's namespaces."""
    policy_kinds: ClassVar[Sequence[Kind[Obj]]] = ()
    """A policy of one of these kinds may allow a connection that NetworkPolicies do not."""

    def evidence(self, client: Client, snapshot: Snapshot) -> Iterable[Obj]:
        """Return further objects that bear on a failure."""
        return ()

    def is_component(self, pod: Pod) -> bool:
        """Say whether the pod is part of what is judged, so that its log is evidence."""
        return False

    def held_by_others(self, client: Client, pod: Pod, nodes: Sequence[Node]) -> str:
        """Say who holds a device that the pod waits for, where its requests do not show that."""
        return ""


def custom_kinds(extensions: Iterable[Extension]) -> list[Kind[Obj]]:
    return [kind for each in extensions for kind in each.custom_kinds]


def policy_kinds(extensions: Iterable[Extension]) -> list[Kind[Obj]]:
    return [*WIDER_POLICIES, *(kind for each in extensions for kind in each.policy_kinds)]


def basic_rights(extensions: Iterable[Extension]) -> list[Right]:
    return [*BASIC, *(right for each in extensions for right in each.rights)]


def powerful_rights(extensions: Iterable[Extension]) -> dict[str, Sequence[Right]]:
    """The keys are the names under which guards ask for the rights."""
    return {**POWERFUL, **{k: v for each in extensions for k, v in each.powerful_rights.items()}}
