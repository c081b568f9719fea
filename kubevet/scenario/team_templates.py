"""A team's template is made as it is written, or not at all if it could hurt someone else."""

from collections.abc import Collection, Iterator, Mapping

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Obj, dig
from kubevet.cluster.pod_templates import pod_parts
from kubevet.cluster.selectors import REQUIRED
from kubevet.errors import NeedsSetting
from kubevet.planning.affordable import require_small_claim
from kubevet.planning.defaults import is_marked_default
from kubevet.scenario import allowed
from kubevet.scenario.add_on_marks import marked_parts
from kubevet.scenario.fence import EGRESS, leads_outside
from kubevet.scenario.node_set import NodeSet
from kubevet.scenario.preemption import PREEMPTION
from kubevet.scenario.priorities import outranks_the_team
from kubevet.scenario.session import Session

ANTI_AFFINITY = "podAntiAffinity"
_USED_BY_NAME = ("Namespace", "PriorityClass", "StorageClass", "RuntimeClass")
_ALSO_INSIDE = (kinds.POD, kinds.REPLICA_SET, kinds.REPLICATION_CONTROLLER, kinds.CRON_JOB)
"""A template may have these kinds beyond a manifest's, since the budget can count their pods."""


def require_harmless(
    session: Session, manifests: list[Json], made: Mapping[tuple[str, str], Obj], what: str
) -> None:
    own = {key: obj.raw for key, obj in made.items()}
    own |= {(each["kind"], each["metadata"]["name"]): each for each in manifests}
    uids = {obj.uid for obj in made.values()}
    for manifest in manifests:
        # Another owner would keep the object after its expiry.
        owners = manifest["metadata"].get("ownerReferences") or []
        owners[:] = (each for each in owners if str(dig(each, "uid")) in uids)
        require_small_claim(session.settings, manifest, what)
        for spec in allowed.volume_claim_specs(manifest):
            if (kinds.VOLUME.name, spec.get("volumeName")) in own:
                continue
            allowed.refuse_existing_volume(spec, what[0].upper() + what[1:])
            its_class = own.get((kinds.STORAGE_CLASS.name, spec.get("storageClassName", "")))
            allowed.require_safe_class(spec, session.facts, what, its_class)
        for template in pod_parts(manifest):
            is_daemon = manifest["kind"] == kinds.DAEMON_SET.name
            if not (is_daemon and session.confines(kinds.POD(template))):  # such as a plugin
                _require_no_preemption(session, template, own, what)
    # A workload that waits for its PriorityClass gets it only now.
    classes = [e["metadata"]["name"] for e in manifests if e["kind"] == kinds.PRIORITY_CLASS.name]
    for template in (pod for obj in made.values() for pod in pod_parts(obj.raw)):
        if template["spec"].get("priorityClassName") in classes:
            _require_no_preemption(session, template, own, f"with {what}, the scenario")
    # So does a claim that waits for its StorageClass.
    claims = [spec for obj in made.values() for spec in allowed.volume_claim_specs(obj.raw)]
    for each in (each for each in manifests if each["kind"] == kinds.STORAGE_CLASS.name):
        for spec in (s for s in claims if s.get("storageClassName") == each["metadata"]["name"]):
            allowed.require_safe_class(spec, session.facts, f"with {what}, the scenario", each)
    allowed.require_small_disks(manifests, session.settings, what)


def require_inside(
    session: Session, manifests: list[Json], namespaces: Collection[str], what: str
) -> None:
    """Raise NotAllowed unless each object is known to act only inside the scenario."""
    own, opt_ins = {None, *namespaces}, session.settings.workloads.allow
    for manifest in manifests:
        kind, metadata = session.client.kind_of(manifest), manifest["metadata"]
        has = f"{what} has the {kind.name} {metadata['name']}"
        is_inside = (
            metadata.get("namespace") in own if kind.namespaced else _is_inert(session, manifest)
        )
        if not (is_inside or kind.name in opt_ins):
            where = f"the namespace {metadata['namespace']}" if kind.namespaced else "no namespace"
            is_unique = session.sandbox_prefix in metadata["name"]
            cure = "do not make it the default" if is_unique else "put `sandbox` in its name"
            cure = f"{cure}, or " if kind.name in _USED_BY_NAME else ""
            raise NeedsSetting(
                f"{has} in {where}, where it could affect other teams; "
                f"{cure}set workloads.allow={kind.name}"
            )
        if kind is kinds.NAMESPACE:  # If it exists already, nothing after it is sent.
            own.add(metadata["name"])
        if names := sorted({*needed_opt_ins(session, manifest)}.difference(opt_ins)):
            raise NeedsSetting(
                f"{has}, which is not known to act only inside the scenario; "
                f"to make it all the same, set workloads.allow={','.join(names)}"
            )


def needed_opt_ins(session: Session, manifest: Json) -> Iterator[str]:
    """A pod on nodes of the run's own may use its node, but not a volume that is elsewhere."""
    kind, pods = session.client.kind_of(manifest), map(kinds.POD, pod_parts(manifest))
    on_own_nodes = any(pod_parts(manifest)) and all(map(session.confines, pods))
    of_extensions = (each for it in session.facts.extensions for each in it.sandbox_kinds)
    known = (*_ALSO_INSIDE, *of_extensions, *([kinds.DAEMON_SET] if on_own_nodes else []))
    if kind.namespaced and not (kind in known or allowed.is_allowed_kind(manifest, ())):
        yield kind.name
    if kind is kinds.SERVICE:
        yield from allowed.ways_in(manifest)
    if not all(_is_own_account(session, each) for each in manifest.get("subjects") or []):
        yield "subjects"
    if _is_held_by_a_finalizer(manifest):
        yield "finalizers"
    yield from marked_parts(manifest, session.settings.workloads.annotations)
    volume_types = allowed.unlisted_volume_types(manifest)
    if on_own_nodes:
        yield from volume_types - {"hostPath"}
    else:
        yield from volume_types | allowed.unlisted_fields(manifest)


def _is_own_account(session: Session, subject: Json) -> bool:
    home = subject.get("namespace")
    return subject["kind"] == kinds.SERVICE_ACCOUNT.name and (not home or session.owns(home))


def _is_held_by_a_finalizer(manifest: Json) -> bool:
    """The object would then outlive its expiry and every sweep, and a pod would keep its disks."""
    holders = [manifest, *allowed.volume_claims(manifest), *pod_parts(manifest)]
    names = [name for each in holders for name in dig(each, "metadata", "finalizers", default=[])]
    if manifest["kind"] == kinds.NAMESPACE.name:
        names += dig(manifest, "spec", "finalizers", default=[])
    return any(name.partition("/")[0] not in ("kubernetes.io", "kubernetes") for name in names)


def cut_grace_periods(session: Session, manifests: list[Json]) -> bool:
    """Say whether one was cut. A NodePool of the run's own cuts those of its pods itself."""
    pods = (pod for each in manifests for pod in pod_parts(each))
    cut = [allowed.cut_grace(pod["spec"]) for pod in pods if not session.confines(kinds.POD(pod))]
    return any(cut)


def _is_inert(session: Session, manifest: Json) -> bool:
    """Such an object affects only what names it, and nobody else would use the sandbox's name."""
    is_default = is_marked_default(manifest) or manifest.get("globalDefault")
    is_unique = session.sandbox_prefix in manifest["metadata"]["name"]
    return manifest["kind"] in _USED_BY_NAME and is_unique and not is_default


def require_nobody_repelled(
    session: Session, manifests: list[Json], node_set: NodeSet, what: str
) -> None:
    """A required anti-affinity also keeps the pods that it selects away from ours."""
    for pod in (pod for each in manifests for pod in pod_parts(each)):
        for term in dig(pod["spec"], "affinity", ANTI_AFFINITY, REQUIRED, default=[]):
            named = term.get("namespaces") or []
            is_inside = term.get("namespaceSelector") is None and all(map(session.owns, named))
            is_opted_in = ANTI_AFFINITY in session.settings.workloads.allow
            if not (is_inside or is_opted_in or term in (*node_set.repelled, *node_set.apart)):
                raise NeedsSetting(
                    f"{what} has an anti-affinity for pods of other namespaces, which could leave "
                    f"them no node; to make it all the same, set workloads.allow={ANTI_AFFINITY}"
                )


def require_fence_stays_shut(manifests: list[Json], what: str) -> None:
    """NetworkPolicies add to one another, so one for other pods may let a manifest's pods out."""
    for policy in (each for each in manifests if each["kind"] == kinds.NETWORK_POLICY.name):
        if leads_outside(policy):
            raise NeedsSetting(
                f"{what} has a NetworkPolicy that would open the fence around a manifest's "
                f"pods; move it into the manifest, or set workloads.allow={EGRESS}"
            )


def _require_no_preemption(
    session: Session, template: Json, own: Mapping[tuple[str, str], Json], what: str
) -> None:
    pod, kind = kinds.POD(template), kinds.PRIORITY_CLASS
    name = pod.spec.get("priorityClassName")
    if not name or PREEMPTION in session.settings.workloads.allow:
        return
    classes = {each.name: each.raw for each in session.facts.inventory.team_objects(kind)}
    # A class that is missing is for the scenario to find.
    if not (found := own.get((kind.name, name)) or classes.get(name)):
        return
    preempts = found.get("preemptionPolicy") != "Never"
    if preempts and outranks_the_team(session.client, found.get("value", 0)):
        raise NeedsSetting(
            f"{what} has a pod of the PriorityClass {name}, which could preempt other teams' pods; "
            f"to make it all the same, set workloads.allow={PREEMPTION}"
        )
