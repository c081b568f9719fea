"""Finding and removing what runs left behind."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.names import RUN, SANDBOX
from kubevet.cluster.objects import Obj
from kubevet.discovery.extension import Extension, custom_kinds
from kubevet.discovery.permissions import LEASE_NAMESPACE
from kubevet.scenario import doorkeeper
from kubevet.scenario.leases import release_lease
from kubevet.scenario.outside import USUAL, WITH_POWERFUL_ROLE, is_node_class, stored_places
from kubevet.scenario.ownership import OURS, is_a_copy
from kubevet.scenario.session import Session
from kubevet.scenario.teardown import Freed, Teardown


def leftovers(
    client: Client, extensions: Iterable[Extension], label: str = RUN
) -> dict[str, list[Obj]]:
    """Find our objects and NodeClaims, by run. A namespace stands for its contents."""
    ours = f"{OURS},{RUN},{label}"
    everywhere = (*USUAL, kinds.DAEMON_SET, *filter(is_node_class, custom_kinds(extensions)))
    found = [
        obj for kind in filter(client.serves, everywhere) for obj in client.each(kind, labels=ours)
    ]
    found += client.each(kinds.LEASE, LEASE_NAMESPACE, labels=ours)
    found += client.each(kinds.NODE_CLAIM, labels=f"{RUN},{label}")
    namespaces = [obj for obj in found if obj.kind is kinds.NAMESPACE]
    places = [place for each in namespaces for place in stored_places(client, each)]
    for kind, home in dict.fromkeys([*places, *((kind, None) for kind in WITH_POWERFUL_ROLE)]):
        try:
            found += client.each(kind, home, labels=ours)
        except ApiError as error:
            if error.status != 403:  # what we may not list goes with the namespace that owns it
                raise
    runs = defaultdict(list)
    for obj in {obj.uid: obj for obj in found}.values():
        if not is_a_copy(obj):
            runs[obj.labels[RUN]].append(obj)
    return runs


def sweep(
    client: Client, label: str, objects: list[Obj], seconds: float, freed: Freed = None
) -> list[str]:
    """Remove the objects, which all have that label, and release their Leases. Return problems."""
    keepers = [o for o in objects if o.kind is kinds.DAEMON_SET and o.name == doorkeeper.NAME]
    if keepers and any(obj.kind in (kinds.NODE_POOL, kinds.NODE_CLAIM) for obj in objects):
        home = keepers[0].namespace
        last = [obj for obj in objects if obj.labels.get(SANDBOX) == home]
        first = [obj for obj in objects if obj.labels.get(SANDBOX) != home]
        problems = _sweep(client, f"{label},{SANDBOX}!={home}", first, seconds, freed)
        return [*problems, *_sweep(client, f"{SANDBOX}={home}", last, seconds, None)]
    return _sweep(client, label, objects, seconds, freed)


def _sweep(
    client: Client, label: str, objects: list[Obj], seconds: float, freed: Freed
) -> list[str]:
    teardown = Teardown(client, label, seconds)
    places = {
        (kinds.NODE_POOL if obj.kind is kinds.NODE_CLAIM else obj.kind, obj.namespace)
        for obj in objects
        if obj.kind not in (kinds.NAMESPACE, kinds.LEASE)
    }

    def remove() -> None:
        for lease in (obj for obj in objects if obj.kind is kinds.LEASE):
            teardown.attempt(partial(release_lease, teardown.client, lease))
        teardown.remove(places, freed=freed)

    return teardown.persist(remove)


def sweep_sandbox(session: Session, number: int, freed: Freed = None) -> list[str]:
    """Remove a sandbox that this process did not make, or made only a part of."""
    label, client = f"{SANDBOX}={session.sandbox_name(number)}", session.client
    seconds = session.settings.timeouts.seconds("teardown")
    search, objects = Teardown(client, label, seconds), list[Obj]()

    def find() -> None:
        objects.extend(leftovers(search.client, session.facts.extensions, label)[session.id])

    return search.persist(find) or sweep(client, label, objects, seconds, freed)


def release_all(client: Client, run: str, seconds: float) -> list[str]:
    """Release the run's Leases, and return the problems in restoring what they recorded."""
    teardown = Teardown(client, f"{RUN}={run}", seconds)

    def release_each() -> None:
        for lease in teardown.client.each(kinds.LEASE, LEASE_NAMESPACE, labels=teardown.ours):
            teardown.attempt(partial(release_lease, teardown.client, lease))

    return teardown.persist(release_each)
