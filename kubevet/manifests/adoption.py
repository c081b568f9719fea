"""Starting a team's manifest: it is judged as written, and then run as a safe copy."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import compress

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError, is_rule
from kubevet.cluster.names import OS, WORKLOAD_NAME
from kubevet.cluster.objects import Json, dig
from kubevet.cluster.pod_templates import pod_parts, pods_of
from kubevet.cluster.selectors import selects
from kubevet.errors import KubevetError, NeedsSetting, NotAllowed, nearest
from kubevet.manifests import as_written, dependencies, network_policies, originals, safe_copy
from kubevet.manifests.manifest import (
    Manifest,
    can_be_made,
    read_manifest,
    refuse_existing,
    require_affordable,
    titled,
    titled_in,
)
from kubevet.manifests.network_policies import Homes
from kubevet.notes import NoteKind
from kubevet.planning.needs import Needs
from kubevet.scenario import fence
from kubevet.scenario.allowed import require_allowed_fields
from kubevet.scenario.budget import MALFORMED
from kubevet.scenario.fence import HOME
from kubevet.scenario.priorities import Priorities
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.templates import container_security
from kubevet.scenario.workloads import find_workloads, replicas_of


def start_manifest(box: Sandbox, path: str, name: str, part: str = "") -> list[str]:
    """`name` stands for the workload `part`, or else for all. Return the names to wait for."""
    allow = box.settings.workloads.allow
    manifest = read_manifest(box.session.folder, path, allow)
    names = _names(box, manifest, name, part)
    refuse_existing(box.client, manifest)
    # A team's step may start a manifest through `execute_steps`, which the plan has not seen.
    needs = Needs(box.facts, box.settings, node_needs=list(box.plan.nodes))
    can_be_made(manifest, needs)
    others = [read_manifest(box.session.folder, p, allow) for p in box.plan.manifests if p != path]
    try:
        originals.follow(box, as_written.require_deployable(box, manifest))
        require_affordable(manifest, needs)
        for each in manifest.objects:
            require_allowed_fields(each, allow, titled_in(manifest, each))
        if not box.node_set.exclusive:
            box.budget.add_manifest(manifest.objects, path)
        manifest.changes = [*manifest.changes, *dependencies.complete(box, manifest, others)]
        _Adoption(box, [manifest, *others]).adopt(manifest, names)
    except MALFORMED as error:
        raise KubevetError(f"The manifest {path!r} has a malformed field: {error}") from None
    # An earlier manifest may have brought the same copy from the real namespace.
    manifest.objects = [each for each in manifest.objects if not _is_made(box, each)]
    _require_copy_admitted(box, manifest)
    if box.is_fenced:
        pods = (kinds.POD(pod) for each in manifest.workloads for pod in pod_parts(each))
        box.fence_gaps.require_none(list(pods))
    box.admission.teams_own = True
    for each in manifest.workloads:  # A Job may end and be deleted before any step looks.
        box.named(box.client.kind_of(each), each["metadata"]["name"], box.namespace)
    workloads = box.submit(manifest.objects)[-len(names) :]
    for label, workload in zip(names, workloads, strict=True):
        box.workloads[label] = [workload]
        box.workloads.setdefault(workload.name, [workload])
    if part:
        awaited = (bool(replicas_of(each)) and not each.spec.get("suspend") for each in workloads)
        return list(compress(names, awaited))
    box.workloads[name] = workloads
    return [name]


def _is_made(box: Sandbox, obj: Json) -> bool:
    return (obj["kind"], obj["metadata"]["name"]) in box.made


def _names(box: Sandbox, manifest: Manifest, name: str, part: str) -> list[str]:
    """Name each workload for the label on its pods, and refuse what the scenario has already."""
    own = [each["metadata"]["name"] for each in manifest.workloads]
    if part and part not in own:
        hint = nearest(part, own)
        raise KubevetError(f"The manifest {manifest.path!r} has no workload {part!r}. {hint}")
    names = [name if each == part or len(own) == 1 else each[:63].rstrip("-.") for each in own]
    for each in dict.fromkeys([name, *names]):
        if find_workloads(box, each) or names.count(each) > 1:
            raise KubevetError(f"This scenario would have two workloads named {each!r}.")
    for obj in manifest.objects:
        if _is_made(box, obj):
            raise KubevetError(
                f"The manifest {manifest.path!r} has the {titled(obj)}, as an earlier step did."
            )
    return names


def _require_copy_admitted(box: Sandbox, manifest: Manifest) -> None:
    """The original was admitted, so a rule that refuses its copy says nothing against it."""
    admitted = []
    for obj in deepcopy(manifest.objects):
        box.prepare_for_dry_run([obj])
        for each, count in ((obj, 0), *pods_of(obj)):
            try:
                stored = as_written.dry_run(box, each)
                if count:
                    admitted.append((kinds.POD(stored), count))
            except ApiError as error:
                if is_rule(error.message):
                    raise NotAllowed(
                        f"{manifest.path} can be deployed, but a rule refuses kubevet's copy of "
                        f"the {titled(obj)}: {error.message}"
                    ) from None
    box.budget.check_admitted(admitted, manifest.path)


class _Adoption:
    """The changes that depend on all of a scenario's manifests."""

    def __init__(self, box: Sandbox, manifests: list[Manifest]) -> None:
        self.box = box
        written = [each for manifest in manifests for each in manifest.written]
        made = [each for manifest in manifests for each in manifest.objects]
        self.priorities = Priorities(box.session, written, made)
        named = {str(dig(each, "metadata", "namespace", default="")) for each in made} - {""}
        self.usual_home = min(named) if len(named) == 1 else ""
        homes = {self._home_of(each) for each in made}
        self.homes = Homes({n: self._labels_of(n, written) for n in homes}, box.namespace)
        self.fenced = fence.EGRESS not in box.settings.workloads.allow
        self.own_egress = [
            (self._home_of(each), deepcopy(dig(each, "spec", "podSelector", default={})))
            for each in made
            if network_policies.is_policy(each) and network_policies.limits_egress(each)
        ]

    def _home_of(self, obj: Json) -> str:
        """`helm template` often writes no namespace."""
        return str(obj["metadata"].get("namespace") or self.usual_home)

    def _labels_of(self, namespace: str, written: list[Json]) -> dict[str, str]:
        stored = self.box.client.find(kinds.NAMESPACE, namespace) if namespace else None
        labels = {**(stored.labels if stored else {}), network_policies.NAME: namespace}
        for each in written:
            if (each["kind"], each["metadata"]["name"]) == (kinds.NAMESPACE.name, namespace):
                labels |= each["metadata"].get("labels") or {}
        return labels

    def adopt(self, manifest: Manifest, names: list[str]) -> None:
        box, path = self.box, manifest.path
        changes = [*manifest.changes]
        for obj in manifest.objects:
            home = self._home_of(obj)
            for pod in pod_parts(obj):
                pod["metadata"] = pod.get("metadata") or {}
                changes += self._rank(pod["spec"])
                self._move_in(pod, home)
            changes += safe_copy.make_safe(box, obj, manifest)
            self.homes.select_at_home(obj, home)
            if obj["kind"] == kinds.SERVICE.name:
                obj["metadata"].setdefault("labels", {})[HOME] = home
            if network_policies.is_policy(obj):
                self._note_unknown_homes(obj)
                if self.fenced and network_policies.allows_addresses(obj):
                    box.altered_policy = titled(obj)
                self.homes.move_in(obj, home, fenced=self.fenced)
        for name, workload in zip(names, manifest.workloads, strict=True):
            for pod in pod_parts(workload):
                pod["metadata"]["labels"][WORKLOAD_NAME] = name
        if self.fenced and not box.is_fenced:
            box.apply("fence", label=fence.LABEL, dns_ports=fence.DNS_PORTS)
            box.is_fenced = True
            box.note(f"Its pods could reach only one another and DNS; {fence.CURE}.")
        if changes:
            box.note(f"In {path}, {'; '.join(dict.fromkeys(changes))}.")
        if manifest.opt_ins:
            box.note(
                f"it ran without parts of {path} that it may depend on. "
                f"To make them, set workloads.allow={','.join(manifest.opt_ins)}.",
                NoteKind.WEAKER,
            )

    def _rank(self, spec: Json) -> Iterator[str]:
        box, rank = self.box, self.priorities.rank_of(spec)
        had_class = spec.pop("priorityClassName", None)
        for key in ("priority", "preemptionPolicy"):
            spec.pop(key, None)
        if not self.priorities.differ:
            if had_class:
                yield "the priority class was taken off"
            return
        name = spec["priorityClassName"] = f"{box.name}-rank{rank.value}-{rank.preempts}".lower()
        if (kinds.PRIORITY_CLASS.name, name) not in box.made:
            box.apply("priority-class", name=name, value=rank.value, preempts=rank.preempts)
        yield "the priorities were lowered in their order, so that they displace nobody else"
        if not self.priorities.fit:
            box.note(
                "its pods could not preempt one another, since a priority below the team's lowest "
                "would get no node from cluster-autoscaler.",
                NoteKind.WEAKER,
            )

    def _move_in(self, pod: Json, home: str) -> None:
        box, labels = self.box, pod["metadata"].setdefault("labels", {})
        has_policy = any(home == there and selects(s, labels) for there, s in self.own_egress)
        labels[HOME] = home
        if not self.fenced:
            return
        spec = pod["spec"]
        systems = dig(spec, "os", "name"), dig(spec, "nodeSelector", OS)
        if spec.get("hostNetwork") or "windows" in systems:
            raise NeedsSetting(
                f"a pod on Windows or on the host's network cannot be fenced in; {fence.CURE}"
            )
        labels[fence.LABEL] = "own" if has_policy else "open"
        image, security = box.settings.images.resolved()["busybox"], container_security(box.facts)
        fence.add_proof(spec, image, box.script("fenced"), security)

    def _note_unknown_homes(self, policy: Json) -> None:
        if "" in self.homes.labels and network_policies.selects_namespaces(policy):
            self.box.note(
                f"the {titled(policy)} selects namespaces, and a manifest names none for its pods. "
                "Give its objects their metadata.namespace.",
                NoteKind.WEAKER,
            )
