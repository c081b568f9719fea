"""What a scenario owns: its namespaces, and each object that is made, changed or removed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

from kubevet import interrupts
from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError, is_rule
from kubevet.cluster.names import SANDBOX
from kubevet.cluster.objects import Json, Kind, Obj, Pod, timestamp
from kubevet.cluster.pod_templates import pod_parts
from kubevet.errors import KubevetError, NotAllowed
from kubevet.scenario import allowed, deletable, fence, pool_expiry, priorities, queues
from kubevet.scenario.admission import Admission, under_rules
from kubevet.scenario.admitted import INERT, Gate
from kubevet.scenario.budget import forbid_overlap
from kubevet.scenario.door import GUARDED, Door
from kubevet.scenario.foreign_volumes import VolumeWatch
from kubevet.scenario.giving_way import GivingWay
from kubevet.scenario.node_set import NodeSet
from kubevet.scenario.outside import Place, is_usual, store_places
from kubevet.scenario.ownership import create_own, expire_volumes_with, run_labels, stamp
from kubevet.scenario.read_back import require_armed_expiry
from kubevet.scenario.rejections import require_no_flood
from kubevet.scenario.runaway import Runaway
from kubevet.scenario.scrubbing import SENT_SECRETS
from kubevet.scenario.session import Session
from kubevet.scenario.templates import restricted
from kubevet.scenario.waits import Unmet, Waiter

V = TypeVar("V", bound=Obj)


class Owner(Waiter):
    """All that it sends is labelled and expires. It reaches a node only through the door."""

    def __init__(self, session: Session, number: int) -> None:
        super().__init__(session.client, session.settings, session.facts)
        self.session = session
        self.name = session.sandbox_name(number)
        self.priority_class = f"{self.name}-pods"
        """Its pods get this PriorityClass, unless they name one."""
        self.labels = run_labels(session.id) | {SANDBOX: self.name}
        self.expires = self.client.now() + timedelta(seconds=self.settings.lifetime)
        self.node_set = NodeSet(self)
        self.pool_owner: Owner = self
        """The sandbox that owns the first NodePool: this one, unless scenarios share the pool."""
        self.inherits_pool = False
        """An earlier scenario has made that NodePool, and has left a node in it."""
        self.outside: set[Place] = set()
        """The scenario may have made objects in these places, outside its namespaces."""
        self.made: dict[tuple[str, str], Obj] = {}
        """The keys are kind and name. A namesake in another namespace is `NAMESPACE/NAME`."""
        self.door = Door(self, session.id)
        self.admission = Admission()
        self._holds = queues.Holds(self)
        self.gate = Gate(session, self.admission)
        self._volumes = VolumeWatch(self)
        self._probes = deletable.ClaimProbes(self, self._unwatched_namespace)
        self._runaway = Runaway(self)
        self.node_limit = 1
        """The scenario may launch so many nodes."""
        self._pool_timer: Json | None = None
        self._gives_way = False
        self.upkeep += [
            self._volumes.keep_watch,
            self._watch_bounds,
            lambda: self.node_set.keep_up(),
            self.door.keep_watch,
            self._holds.keep_watch,
            GivingWay(self, session, lambda: self.node_set).keep_watch,
        ]
        self._owners: dict[str | None, Json] = {}
        self._unchecked: dict[str, tuple[Obj, int]] = {}
        """The expiry Job and its seconds, of each namespace where nothing costs money yet."""
        self.removed: set[str] = set()
        """The uids of the objects that its steps have deleted."""

    def _watch_bounds(self) -> None:
        """Controllers may make pods, claims and nodes that no dry run has shown.

        The workloads then go at once, even from a sandbox that is kept. A shared NodePool's device
        plugin was judged by the sandbox that owns it.
        """
        own = [pod for pod in self.all_pods() if pod.labels.get(SANDBOX) == self.name]
        try:
            self.gate.preemption.keep_watch(own)
            require_no_flood(self, own)
            disks = [each.raw for each in self._volumes.volume_claims()]
            allowed.require_small_disks(disks, self.settings, "the scenario")
            if not self.node_set.exclusive:
                self._runaway.keep_watch(self.node_limit)
        except (NotAllowed, Unmet):
            self.delete_workloads()
            raise

    def delete_workloads(self) -> None:
        self._volumes.require_own()
        for each in self.made.values():
            if any(pod_parts(each.raw)):
                self.client.delete(each)

    def expire_sooner(self, seconds: float) -> None:
        """Call this before anything is made."""
        self.expires -= timedelta(seconds=seconds)
        self._ends -= seconds

    @property
    def seconds_left(self) -> int:
        return max(1, round((self.expires - self.client.now()).total_seconds()))

    def owns(self, obj: Obj) -> bool:
        by_label = obj.labels.get(SANDBOX) in (self.name, self.pool_owner.name)
        return by_label or obj.namespace in self.namespaces

    @property
    def namespace(self) -> str:
        return self.extra_namespace("")

    def extra_namespace(
        self, suffix: str, *, privileged: bool = False, labels: Json | None = None
    ) -> str:
        """Return a further namespace of this scenario's. Each is made on first use."""
        name = f"{self.name}-{suffix}" if suffix else self.name
        if name not in self.namespaces:
            if suffix:
                self.extra_namespace("")
            self.namespaces.append(name)  # first, so that a lost reply is still cleaned up
            with under_rules():
                (made,) = self._send([self._render_namespace(name, labels, privileged)], None)
                self._owners.setdefault(None, made.reference)
                self._prepare_namespace(name)
        return name

    def _unwatched_namespace(self, suffix: str, labels: Json) -> Obj:
        manifest = self._render_namespace(f"{self.name}-{suffix}", labels, privileged=False)
        self._prepare(manifest, None)
        with under_rules():
            return create_own(self.client, manifest, self.labels)

    def _render_namespace(self, name: str, labels: Json | None, privileged: bool) -> Json:
        manifest = self._render_one("namespace", name=name, privileged=privileged)
        manifest["metadata"].setdefault("labels", {}).update(labels or {})
        return manifest

    def _prepare_namespace(self, namespace: str) -> None:
        # Pods are refused until the account exists, and its controller may lag.
        with suppress(ApiError):
            account = {"name": "default", "namespace": namespace, "labels": self.labels}
            self.client.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})
        for reference in self.settings.workloads.pull_secrets:
            home, _, name = reference.rpartition("/")
            if not home:
                continue
            if not (secret := self.client.find(kinds.SECRET, name, home)):
                raise KubevetError(f"workloads.pull_secrets: there is no secret {reference}.")
            copy = {key: secret.raw[key] for key in ("apiVersion", "kind", "type", "data")}
            self._send([copy | {"metadata": {"name": name}}], namespace)
        seconds = self.seconds_left
        manifest = self._render_one("expiry", seconds=seconds)
        self._join_queue([manifest], namespace)
        self._prepare(manifest, namespace)
        job = create_own(self.client, manifest, self.labels)  # No template may apply over it.
        self._owners[namespace], self._unchecked[namespace] = job.reference, (job, seconds)

    def _join_queue(self, workloads: list[Json], namespace: str) -> None:
        if cluster_queue := self.settings.workloads.cluster_queue:
            for queue in queues.enqueue(self.client, cluster_queue, workloads):
                self._prepare(queue, namespace)
                create_own(self.client, queue, self.labels)

    def _go_outside(self, kind: Kind[Obj], home: str | None) -> None:
        """Record a place before writing there, so that a sweep finds it even if we are killed."""
        self.outside.add((kind, home))
        if is_usual(kind):
            return
        if home and home not in self._owners:
            job = self._render_one("expiry", seconds=self.seconds_left)
            job["metadata"]["name"] = f"{self.name}-expiry"
            self._prepare(job, home)
            with suppress(ApiError):  # `notes_on_outside` then says that nothing there expires
                stored = create_own(self.client, job, self.labels)
                self.outside.add((kinds.JOB, home))
                if not stored.spec.get("suspend"):
                    self._owners[home] = stored.reference
        store_places(self.client, self.made[kinds.NAMESPACE.name, self.name], self.outside)

    def notes_on_outside(self) -> Iterator[str]:
        for obj in self.made.values():
            if obj.namespace not in self.namespaces and not is_usual(obj.kind):
                expires = obj.namespace and obj.namespace in self._owners
                unless = "" if expires else " If a run is killed, that stays until a sweep."
                yield f"It made {obj}, outside its own namespaces.{unless}"

    def submit(self, manifests: list[Json], namespace: str | None = None) -> list[Obj]:
        own = self.namespace  # made in any case, as it owns what goes elsewhere
        namespace = namespace or own
        if any(any(pod_parts(each)) for each in manifests) and namespace in self.namespaces:
            # Watch first: a pod may come and go before anything waits for it.
            self.informer(kinds.POD, namespace)
            self.informer(kinds.EVENT, namespace)
            self._join_queue(manifests, namespace)
        if namespace in self._unchecked and any(map(allowed.costs_money, manifests)):
            require_armed_expiry(self, *self._unchecked[namespace])
            del self._unchecked[namespace]
        return self._send(self._set_priority(manifests), namespace)

    def _set_priority(self, manifests: list[Json]) -> list[Json]:
        """By default a pod would preempt anyone's pod of lower priority. Ours wait instead.

        On nodes that are scarce, they also give way to any pod that needs their room.
        """
        for spec in (pod["spec"] for each in manifests for pod in pod_parts(each)):
            name = spec["priorityClassName"] = spec.get("priorityClassName") or self.priority_class
            if name == self.priority_class and (kinds.PRIORITY_CLASS.name, name) not in self.made:
                self._gives_way = self.node_set.is_scarce
                value = priorities.giving_way(self.session) if self._gives_way else 0
                made = self.render("priority-class", name=name, value=value, preempts=False)
                self._send(made, None)
        return manifests

    def _require_evidence(self) -> None:
        super()._require_evidence()
        if self._gives_way:
            priorities.require_none_gave_way(self.all_pods(ever=True), self.priority_class)

    def dry_run(self, manifests: list[Json]) -> list[Obj]:
        self.prepare_for_dry_run(manifests)
        return [self.client.create(manifest, dry_run=True) for manifest in manifests]

    def prepare_for_dry_run(self, manifests: list[Json]) -> None:
        for manifest in self._set_priority(manifests):
            self._prepare(manifest, self.namespace)

    def patch(self, obj: Obj, change: Json) -> Obj:
        """Make a change that one of kubevet's own steps has written."""
        self._may_touch(obj)
        if "spec" in change and any(pod_parts({"kind": "", "spec": obj.spec})):
            # Its controller may now make further pods and claims.
            old, new = (self.client.patch(obj, each, dry_run=True) for each in ({}, change))
            self.gate.judge_change(old, change, new)
        return self.client.patch(obj, self.door.judge_change(obj, change))

    def rewrite(self, obj: V, change: Callable[[V], Json], *, part: str = "") -> None:
        """Make a change that depends on the object, such as to a list that others also write."""
        self._may_touch(obj)
        self.client.rewrite(obj, lambda now: self.door.judge_change(now, change(now)), part=part)

    def remove(self, obj: Obj) -> None:
        self._require_own(obj)  # Even a node that may be disturbed may not be deleted.
        self._may_touch(obj)
        self.removed.add(obj.uid)
        self.client.delete(obj)
        self.refresh(obj.kind)  # The next step must not find it as it was.

    def evict(self, pod: Pod) -> ApiError | None:
        """Return a PodDisruptionBudget's refusal, if there is one."""
        if not (refusal := self.client.evict(pod)):
            self.refresh(kinds.POD)
        return refusal

    def _may_touch(self, obj: Obj) -> None:
        if obj.kind is kinds.NODE and not self.owns(obj):
            interrupts.check()
            self.door.enter(kinds.NODE(obj.raw))
            return
        self._require_own(obj)
        is_fence = obj.kind is kinds.NETWORK_POLICY and obj.name.startswith(fence.POLICY)
        is_expiry = obj.kind is kinds.JOB and obj.reference in self._owners.values()
        is_timer = obj.kind is kinds.SERVICE and obj.name == pool_expiry.SERVICE
        if is_fence or is_expiry or is_timer:
            raise KubevetError(f"{obj} is one of kubevet's guards, so it is left alone.")
        if self.admission.teams_own:
            self.gate.require_nothing_held_back(f"changing or deleting {obj}", str(obj))
        self._volumes.require_own()  # Many a change ends in the deletion of a claim.
        if obj.kind is kinds.NAMESPACE and obj.name == self.name:  # It owns the NodePools.
            for pool in filter(self.owns, self.node_set.pools):
                self.door.enter_through(pool)
        if obj.kind in GUARDED:
            self.door.enter_through(obj)

    def _require_own(self, obj: Obj) -> None:
        interrupts.check()
        if not self.owns(obj):
            raise KubevetError(f"{obj} is not this scenario's, so it is left alone.")

    def render(self, template: str, /, **values: Any) -> list[Json]:
        common = {
            "images": self.settings.images.resolved(),
            "place": self.node_set.place(),
            "restricted": restricted(any(each.assigns_users for each in self.facts.present)),
            "sandbox": self.name,
        }
        return self.session.templates.render(template, common | values)

    def _render_one(self, template: str, /, **values: Any) -> Json:
        manifests = self.render(template, **values)
        if len(manifests) != 1:
            raise KubevetError(
                f"Your template {template!r} replaces kubevet's own, which has one object. "
                "Give yours another name."
            )
        return manifests[0]

    def _home(self, manifest: Json, default: str | None) -> str | None:
        namespaced = self.client.kind_of(manifest).namespaced
        return (manifest["metadata"].get("namespace") or default) if namespaced else None

    def _prepare(self, manifest: Json, namespace: str | None) -> None:
        metadata = manifest["metadata"]
        home = self._home(manifest, namespace)
        if home:
            metadata["namespace"] = home
        stamp(manifest, self.labels, timestamp(self.expires), self.settings.workloads)
        self.admission.sent(manifest)
        SENT_SECRETS.learn(manifest)
        forbid_overlap(manifest)
        inside = home in self.namespaces
        owner = self._owners.get(home, None if inside else self._owners.get(None))
        if manifest["kind"] == kinds.NODE_POOL.name:
            owner = self._pool_timer or owner
        # A NetworkPolicy costs nothing, and must fence pods in until they have stopped.
        if owner and not (inside and manifest["kind"] == kinds.NETWORK_POLICY.name):
            metadata["ownerReferences"] = [*metadata.get("ownerReferences", []), owner]
            expire_volumes_with(manifest, owner)

    def _send(self, manifests: list[Json], namespace: str | None) -> list[Obj]:
        """Workloads go last, so that their pods are judged with all that they refer to."""
        sent = {}
        for number, manifest in sorted(enumerate(manifests), key=lambda e: any(pod_parts(e[1]))):
            interrupts.check()
            kind, name = self.client.kind_of(manifest), manifest["metadata"]["name"]
            if self.admission.teams_own and not (kind in INERT or any(pod_parts(manifest))):
                self.gate.require_nothing_held_back(f"making the {kind.name} {name}")
            home = self._home(manifest, namespace)
            inside = home in self.namespaces or kind is kinds.NAMESPACE
            if not inside and (kind, home) not in self.outside:
                self._go_outside(kind, home)
            if kind is kinds.NODE_POOL and not self._pool_timer:
                service = pool_expiry.service()
                self._prepare(service, self.name)
                self._pool_timer = pool_expiry.start(self.client, service, self.labels)
            self._prepare(manifest, namespace)
            if home in self.namespaces and any(allowed.volume_claims(manifest)):
                self._volumes.watch(home)
            key = self._key(kind, home, name)
            # Outside, someone else may have taken the name since we used it.
            if key in self.made and (found := self.client.find(kind, name, home)):
                self.made[key] = self._apply_over(found, manifest)
            else:
                self.gate.require_harmless(manifest, exists=False)
                self.made[key] = self._create_deletable(manifest, kind)
            sent[number] = self.made[key]
            if self.admission.teams_own and any(pod_parts(manifest)):
                deletable.require_deletable(self.client, sent[number])
            self._holds.read_back(manifest, sent[number])
        return [sent[number] for number in sorted(sent)]

    def _apply_over(self, found: Obj, manifest: Json) -> Obj:
        self._require_own(found)
        self._may_touch(found)
        try:
            self.gate.require_harmless(manifest, exists=True)
            return self.client.apply(manifest)
        except ApiError as error:
            if error.status != 422 or is_rule(error.message) or error.shows_a_fault:
                raise
            earlier = f"An earlier step has made {found}, and this one cannot change it"
            raise KubevetError(f"{earlier}: {error.message}") from None

    def _create_deletable(self, manifest: Json, kind: Kind[Obj]) -> Obj:
        self._probes.require_deletable(manifest)
        if kind not in deletable.HOLDERS:
            return create_own(self.client, manifest, self.labels)
        deletable.require_none_kept(self.client, kind)
        made = create_own(self.client, manifest, self.labels)
        deletable.require_not_kept(self.client, made)
        return made

    def _key(self, kind: Kind[Obj], home: str | None, name: str) -> tuple[str, str]:
        """Return a key for `made`. The bare name is for the scenario's own namespace."""
        namesake = self.made.get((kind.name, name))
        if namesake and namesake.namespace != home:
            if home != self.name:
                return kind.name, f"{home}/{name}"
            self.made[kind.name, namesake.qualified] = self.made.pop((kind.name, name))
        return kind.name, name
