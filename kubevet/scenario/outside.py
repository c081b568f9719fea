"""Where a scenario wrote outside its namespaces, kept on the cluster so that a sweep finds it.

A sandbox's `kubevet.dev/outside` annotation is a stored format: later releases must read it.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.objects import Kind, Obj
from kubevet.errors import KubevetError

OUTSIDE = "kubevet.dev/outside"
Place = tuple[Kind[Obj], str | None]
USUAL = (kinds.NAMESPACE, kinds.NODE_POOL, kinds.NODE, kinds.PRIORITY_CLASS)
WITH_POWERFUL_ROLE = (kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING)


def is_node_class(kind: Kind[Obj]) -> bool:
    return kind.name.endswith("NodeClass")


def is_usual(kind: Kind[Obj]) -> bool:
    """Say whether sandboxes usually make that kind, so that every sweep looks for it."""
    return kind in (*USUAL, *WITH_POWERFUL_ROLE) or is_node_class(kind)


def store_places(client: Client, namespace: Obj, places: Iterable[Place]) -> None:
    entries = [
        {"apiVersion": kind.api_version, "kind": kind.name, "namespace": home}
        for kind, home in places
        if not is_usual(kind)
    ]
    client.patch(namespace, {"metadata": {"annotations": {OUTSIDE: json.dumps(entries)}}})


def stored_places(client: Client, namespace: Obj) -> Iterator[Place]:
    """An object whose entry cannot be read is still deleted with the namespace that owns it."""
    with suppress(ValueError, TypeError, AttributeError, KeyError):
        for entry in json.loads(namespace.annotations[OUTSIDE]):
            with suppress(KubevetError):
                yield client.kind_of(entry), entry["namespace"]
