"""Removing the objects that have our labels, in order, and reporting those that remain."""

import copy
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError, NoCredentials, Unreachable, is_rule
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import POOL, PROBE, RUN, SANDBOX
from kubevet.cluster.objects import Kind, Obj
from kubevet.errors import KubevetError
from kubevet.scenario.crowding import is_foreign, live_pods_on
from kubevet.scenario.deletable import why_probe_stays
from kubevet.scenario.foreign_volumes import keep_claims, why_kept, why_retained
from kubevet.scenario.last_pods import delete_namespace
from kubevet.scenario.leases import find_lease, release_lease
from kubevet.scenario.outside import Place, is_node_class
from kubevet.scenario.ownership import OURS, is_a_copy
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.waits import Progress

REQUEST_SECONDS = 5
Freed = Callable[[int], None] | None
"""It is given the number of nodes that were left to other teams' pods."""
_WINDING_DOWN = {
    "limits": {"cpu": 0},
    "disruption": {
        "consolidationPolicy": "WhenEmpty",
        "consolidateAfter": "1s",
        "budgets": [{"nodes": "0", "reasons": ["Drifted"]}, {"nodes": "100%"}],
    },
}


class ServerAway(str):
    """The API server is unreachable, so a teardown's further requests would fail too."""


class Spared(str):
    """A NodePool that the team uses, or a probe, was left. That is reported, but fails nothing."""


class Teardown:
    """Remove everything with our label and `label`. Go on past errors, and strip no finalizer."""

    def __init__(self, client: Client, label: str, seconds: float) -> None:
        self.client = copy.copy(client)
        """This client's requests give up soon, so that the deadline decides how long we try."""
        self.label, self.ours = label, f"{OURS},{label}"
        self.deadline = time.monotonic() + seconds
        self.volumes: set[str] = set()
        self._progress = Progress("teardown, ", seconds)
        self._problems: list[str] = []
        self._spared: dict[str, str] = {}
        self._spared_classes: set[str] = set()
        self._spared_nodes: set[str] = set()
        self._kept: set[tuple[str, str]] = set()
        """The kinds and names of the namespaces and volumes that will not go."""
        self._earlier_problems: set[str] = set()
        self._retryable_error = ""

    @property
    def _seconds_left(self) -> float:
        return max(0, self.deadline - time.monotonic())

    @property
    def _starts_over(self) -> bool:
        return bool(self._retryable_error and self._seconds_left)

    def persist(self, work: Callable[[], object]) -> list[str]:
        """Repeat the work while its errors are retryable. Return the last round's problems."""
        while True:
            self._problems, self._retryable_error = [], ""
            try:
                self.attempt(work)
            except Unreachable as error:
                self._retryable_error = str(error)
                gave_up = f"The API server did not come back within timeouts.teardown. {error}"
                self._problems.append(ServerAway(gave_up))
            self._earlier_problems.update(self._problems)
            if not self._starts_over:
                return [*dict.fromkeys(self._problems), *self._spared.values()]
            self._progress.report(f"trying again: {self._retryable_error}")
            time.sleep(min(1, self._seconds_left))

    def attempt(self, action: Callable[[], object]) -> None:
        """Run one action within `persist`. An unreachable server ends the round."""
        self.client.patience = max(1, min(REQUEST_SECONDS, self._seconds_left))
        try:
            action()
        except Unreachable:
            raise
        except KubevetError as error:
            self._problems.append(str(error))
            # Even a refusal is tried twice: a server that has just come back refuses everyone.
            if str(error) not in self._earlier_problems or _is_transient(error):
                self._retryable_error = str(error)

    def remove(
        self,
        places: Collection[Place],
        emptied: Callable[[], None] | None = None,
        freed: Freed = None,
    ) -> None:
        """Remove workloads, NodePools, nodes and node classes, in that order.

        `emptied` is called once the pods are gone, and `freed` once the nodes are too.
        """
        classes = [place for place in places if is_node_class(place[0])]
        earlier = len(self._problems)
        has_pools = (kinds.NODE_POOL, None) in places
        if has_pools:
            for pool in self._find(kinds.NODE_POOL, None):
                self.attempt(partial(self._spare_if_used, pool, classes))
        if self._starts_over or self._problems[earlier:]:
            # A namespace takes its NodePools with it.
            self._problems.append(
                f"Nothing with the label {self.label} was removed, since another team's pod may "
                "be on its nodes. Its pods and nodes end by themselves after `lifetime`."
            )
            return
        namespaces = self._find(kinds.NAMESPACE, None)
        for namespace in namespaces:
            self.attempt(partial(self._empty, namespace))
        self._delete(place for place in places if place not in classes)
        if emptied or freed:
            for namespace in namespaces:
                self._await(kinds.POD, namespace.name, report=False)
        if emptied and not self._starts_over:
            self.attempt(emptied)
        if has_pools:
            # A NodePool can vanish while its instances still run.
            self._await(kinds.NODE_CLAIM, None, labels=self.label)
            self._await(kinds.NODE, None, labels=self.label)
        if freed and not self._starts_over:
            freed(len(self._spared_nodes))
        if not self._starts_over:
            self._delete(classes)
        for kind, home in [*places, (kinds.NAMESPACE, None)]:
            self._await(kind, home, labels=self.ours)
        for name in sorted(self.volumes):
            self._await(kinds.VOLUME, None, fields=f"metadata.name={name}")

    def _find(self, kind: Kind[Obj], namespace: str | None) -> list[Obj]:
        found: list[Obj] = []
        self.attempt(lambda: found.extend(self.client.each(kind, namespace, labels=self.ours)))
        return self._unspared(found)

    def _spare_if_used(self, pool: Obj, classes: list[Place]) -> None:
        """If another team's pod is on a node of the NodePool, remove only the other nodes."""
        nodes = self.client.each(kinds.NODE, labels=f"{POOL}={pool.name}")
        pods = (pod for node in nodes for pod in live_pods_on(self.client, node))
        foreign = [each for each in pods if is_foreign(each, pool.labels[RUN])]
        if pool.terminating or not foreign:
            return
        pod = foreign[0]
        self._spared_nodes.update(each.node for each in foreign)
        its_own = f"{OURS},{SANDBOX}={pool.labels.get(SANDBOX)}"
        kept = [obj for kind, _ in classes for obj in self.client.each(kind, labels=its_own)]
        for each in kept:
            self.client.patch(each, {"metadata": {"ownerReferences": None}})
        self.client.patch(pool, {"metadata": {"ownerReferences": None}, "spec": _WINDING_DOWN})
        for node_claim in self.client.each(kinds.NODE_CLAIM, labels=f"{POOL}={pool.name}"):
            if node_claim.status.get("nodeName") not in self._spared_nodes:
                self.client.delete(node_claim)
        self._spared_classes.update(each.uid for each in kept)
        self._spared[pool.name] = Spared(
            f"{pool}, since {pod} runs on its node {pod.node}. Move that pod: the node goes "
            f"once it is empty or expires, and `kubevet sweep --run {pool.labels[RUN]}` then "
            "removes the NodePool"
        )

    def _unspared(self, objects: list[Obj]) -> list[Obj]:
        def is_spared(obj: Obj) -> bool:
            if (obj.kind.name, obj.qualified) in self._kept:
                return True
            if obj.kind is kinds.NODE_POOL:
                return obj.name in self._spared
            node = obj.name if obj.kind is kinds.NODE else obj.status.get("nodeName")
            return node in self._spared_nodes or obj.uid in self._spared_classes

        return [each for each in objects if not (is_spared(each) or is_a_copy(each))]

    def _empty(self, namespace: Obj) -> None:
        """If the look at its claims fails, the namespace stays."""
        if why := why_probe_stays(namespace):
            self._kept.add((namespace.kind.name, namespace.qualified))
            self._spared[namespace.name] = Spared(
                f"{namespace}, with a claim that has no volume, until a rule lets it go: {why}"
            )
            return
        volume_claims = list(self.client.each(kinds.VOLUME_CLAIM, namespace.name))
        self.volumes.update(filter(None, (each.spec.get("volumeName") for each in volume_claims)))
        for volume_claim, volume in keep_claims(self.client, volume_claims):
            self._kept |= {(each.kind.name, each.qualified) for each in (namespace, volume)}
            self._problems.append(why_kept(volume_claim, volume))
        with self._unless_protected(namespace):
            delete_namespace(self.client, namespace, self._seconds_left)

    @contextmanager
    def _unless_protected(self, obj: Obj) -> Iterator[None]:
        """What a rule keeps is named and not waited for. Such a NodePool gives its nodes back."""
        try:
            yield
        except ApiError as error:
            if not is_rule(error.message):
                raise
            if obj.kind is kinds.NODE_POOL:
                self.client.patch(obj, {"spec": _WINDING_DOWN})
            self._kept.add((obj.kind.name, obj.qualified))
            stays = f"{obj}, until a rule lets it go: {error.message.rstrip('.')}"
            # The scenario that found this out has skipped, and has said why.
            self._spared[str(obj)] = Spared(stays) if PROBE in obj.labels else stays

    def _delete(self, places: Iterable[Place]) -> None:
        found = [obj for kind, home in places for obj in self._find(kind, home)]
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(self.attempt, [partial(self._delete_one, obj) for obj in found]))

    def _delete_one(self, obj: Obj) -> None:
        try:
            with self._unless_protected(obj):
                self.client.delete(obj)
        except ApiError as error:
            # A Job that we may not delete goes at its deadline.
            if not (error.status == 403 and obj.kind is kinds.JOB):
                raise

    def _await(
        self,
        kind: Kind[Obj],
        namespace: str | None,
        *,
        labels: str | None = None,
        fields: str | None = None,
        report: bool = True,
    ) -> None:
        def wait() -> None:
            changed = threading.Event()
            left = Informer(
                self.client, kind, namespace, labels=labels, fields=fields, changed=changed.set
            )
            try:
                while (objects := self._unspared(left())) and self._seconds_left:
                    self._progress.report(f"waiting for {objects[0]} to go")
                    changed.wait(min(self._seconds_left, 5))
                    changed.clear()
                if objects and report:
                    left.refresh()
                    objects = self._unspared(left())
                    self._problems += [line for obj in objects for line in self._explain(obj)]
            finally:
                left.stop()

        if not self._starts_over:
            self.attempt(wait)

    def _explain(self, obj: Obj) -> list[str]:
        if obj.kind is kinds.VOLUME and (retained := why_retained(obj)):
            return [retained]
        held = f", held by the finalizer {', '.join(obj.finalizers)}" if obj.finalizers else ""
        why = [c.message for c in obj.conditions.values() if c.true and "Namespace" in c.type]
        lines = [" ".join([f"{obj} is still there{held}.", *why])]
        if obj.kind is kinds.NAMESPACE:
            for kind in _remaining_kinds(self.client, why):
                lines += [
                    t for each in self.client.each(kind, obj.name) for t in self._explain(each)
                ]
        return lines


def _is_transient(error: KubevetError) -> bool:
    """A credential plugin or an identity provider may be down for a while, just as a server."""
    if isinstance(error, ApiError):
        return error.retryable or error.status == 401
    return isinstance(error, NoCredentials)


def _remaining_kinds(client: Client, messages: list[str]) -> list[Kind[Obj]]:
    """List the kinds in `Some resources are remaining: pods. has 1 resource instances, ...`."""
    words = " ".join(messages).split()
    found = []
    for name, following in pairwise(words):
        plural, dot, group = name.partition(".")
        if dot and following == "has":
            version = client.request("GET", f"/apis/{group}")["preferredVersion"] if group else {}
            api_version = version.get("groupVersion", "v1")
            found += [
                client.kind_of({"apiVersion": api_version, "kind": each["kind"]})
                for each in client.served(api_version)
                if each["name"] == plural
            ]
    return found


def tear_down(box: Sandbox, *, keep: bool = False, freed: Freed = None) -> list[str]:
    """Tear a sandbox down, and return the problems. With `keep`, only release its Leases."""

    def release_leases() -> None:
        for lease in filter(None, (find_lease(teardown.client, thing) for thing in box.leases)):
            if lease.spec.get("holderIdentity") == box.name:
                release_lease(teardown.client, lease)

    label = f"{SANDBOX}={box.name}"
    teardown = Teardown(box.client, label, box.settings.timeouts.seconds("teardown"))
    if keep or not box.namespaces:
        return teardown.persist(release_leases)
    teardown.volumes.update(
        volume.name
        for volume in box.ever(kinds.VOLUME)
        if volume.get("spec", "claimRef", "namespace") in box.namespaces
    )
    emptied = release_leases if box.leases else None
    return teardown.persist(partial(teardown.remove, box.outside, emptied, freed))
