"""Whether a team's manifest could be deployed as it is written. Nothing is stored."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError, UnknownKind
from kubevet.cluster.names import HOSTNAME
from kubevet.cluster.objects import Json, Pod, dig
from kubevet.cluster.pod_templates import pods_of
from kubevet.cluster.selectors import REQUIRED, selects
from kubevet.discovery.placement import UNSELECTED, Placement, placement_of
from kubevet.manifests.manifest import Manifest, hooks_of, raise_to_minimum, titled
from kubevet.manifests.originals import Original, Undeployable
from kubevet.manifests.quotas import Charge, Quotas, charge_for
from kubevet.notes import NoteKind
from kubevet.scenario import allowed
from kubevet.scenario.budget import MALFORMED
from kubevet.scenario.sandbox import Sandbox

_NO_ACCOUNT = re.compile(r"serviceaccount .* not found")


def require_deployable(box: Sandbox, manifest: Manifest) -> list[Original]:
    defined = {dig(each, "spec", "names", "kind") for each in manifest.written}
    namespaces: dict[str | None, str] = {}
    quotas, taken, originals = Quotas(box.client), list[Charge](), []
    for obj in deepcopy(manifest.written):
        try:
            kind = box.client.kind_of(obj)
        except UnknownKind as error:
            if obj["kind"] in defined:
                continue
            raise Undeployable(manifest.path, f"the {titled(obj)} has no API", str(error)) from None
        if (home := obj["metadata"].pop("namespace", None)) not in namespaces:
            namespaces[home] = _namespace_for(box, manifest, home, len(namespaces))
        if kind.namespaced:
            obj["metadata"]["namespace"] = namespaces[home]
        is_new = _admitted(box, manifest, obj, titled(obj))
        with suppress(*MALFORMED):
            raise_to_minimum(obj, manifest.written)
        original = _with_pods(box, manifest, obj)
        charges = [*(quotas.charges(obj, original.pods) if is_new else quotas.growth(obj))]
        # A Job, such as a hook, may have ended before the others start.
        if kind not in (kinds.JOB, kinds.CRON_JOB):
            taken += charges
        elif why := quotas.excess(charges):
            raise Undeployable(manifest.path, f"the {titled(obj)} does not fit its quota", why)
        if kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET):
            originals.append(original)
    if why := quotas.excess(taken):
        raise Undeployable(manifest.path, "it does not fit its quota", why)
    for each in originals:
        more = [charge_for(pod, each.workload["metadata"]["namespace"]) for pod, _ in each.pods]
        each.why_full = each.why_full or quotas.excess([*taken, *more])
    _require_distinct_node_ports(manifest)
    return originals


def _with_pods(box: Sandbox, manifest: Manifest, obj: Json) -> Original:
    original = Original(manifest.path, obj, [])
    for pod, count in pods_of(obj):
        _forget_own_classes(pod["spec"], manifest)
        admitted = _admitted(box, manifest, pod, f"pod of the {titled(obj)}")
        original.pods.append((kinds.POD(admitted or pod), count))
        if admitted and obj["metadata"].get("namespace") != box.namespace:
            _note_defaults(box, kinds.POD(admitted), titled(obj))
        if count and obj["kind"] != kinds.DAEMON_SET.name:
            _require_a_place(box, original, admitted, count)
    if original.pods:
        _require_volume_claims(box, manifest, obj)
    return original


def _require_volume_claims(box: Sandbox, manifest: Manifest, workload: Json) -> None:
    """A dry run of the workload does not show whether its controller's claims are admitted."""
    head = {"apiVersion": kinds.VOLUME_CLAIM.api_version, "kind": kinds.VOLUME_CLAIM.name}
    metadata = {"generateName": "claim-", "namespace": workload["metadata"].get("namespace")}
    for template in allowed.volume_claims(workload):
        volume_claim = head | {"metadata": metadata, "spec": template["spec"]}
        _admitted(box, manifest, volume_claim, f"volume claim of the {titled(workload)}")


def _note_defaults(box: Sandbox, admitted: Pod, what: str) -> None:
    """The copy runs in another namespace, where no LimitRange gives it those amounts."""
    if added := admitted.annotations.get("kubernetes.io/limit-ranger"):
        text = f"the {what} ran without the defaults of its namespace ({added})."
        box.note(f"{text} Write them into the manifest.", NoteKind.WEAKER)


def _namespace_for(box: Sandbox, manifest: Manifest, home: str | None, number: int) -> str:
    """Admission rules go by a namespace's labels, so one with the manifest's labels may be made."""
    if not home:
        return box.namespace
    stored = box.client.find(kinds.NAMESPACE, home)
    written = next((each for each in manifest.written if titled(each) == f"Namespace {home}"), None)
    if not (stored or written):
        wanted = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home}}
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", home):
            _admitted(box, manifest, wanted, titled(wanted))
        box.note(f"The namespace {home} of {manifest.path} does not exist yet.")
    labels = dig(written, "metadata", "labels", default={})
    if stored and labels.items() <= stored.labels.items():
        return home
    if not labels:
        return box.namespace
    labels = (stored.labels if stored else {}) | labels
    return box.extra_namespace(f"as-written-{len(box.workloads)}-{number}", labels=labels)


def _require_distinct_node_ports(manifest: Manifest) -> None:
    """A dry run allocates nothing, so the server does not see that two Services collide."""
    services = (each for each in manifest.written if each["kind"] == kinds.SERVICE.name)
    ports = ({p.get("nodePort") for p in dig(s, "spec", "ports", default=[])} for s in services)
    for port, count in Counter(port for each in ports for port in each if port).items():
        if count > 1:
            raise Undeployable(manifest.path, f"{count} of its Services have the node port {port}")


def dry_run(box: Sandbox, obj: Json) -> Json:
    """A pod's ServiceAccount may be one that the manifest has yet to make."""
    try:
        return box.client.create(obj, dry_run=True).raw
    except ApiError as error:
        if not _NO_ACCOUNT.search(error.message):
            raise
    spec = obj["spec"] | {"serviceAccountName": "default", "serviceAccount": "default"}
    return box.client.create(obj | {"spec": spec}, dry_run=True).raw


def _forget_own_classes(pod_spec: Json, manifest: Manifest) -> None:
    own = {(each["kind"], each["metadata"]["name"]) for each in manifest.written}
    for kind, field in (
        ("PriorityClass", "priorityClassName"),
        ("RuntimeClass", "runtimeClassName"),
    ):
        if (kind, pod_spec.get(field)) in own:
            del pod_spec[field]


def _admitted(box: Sandbox, manifest: Manifest, obj: Json, what: str) -> Json | None:
    """Return the object as admission leaves it, or None if the server gave no verdict."""
    try:
        return dry_run(box, obj)
    except ApiError as error:
        if error.for_lack_of_rights:
            box.note(f"kubevet may not create the {what}, so only its API version was checked.")
            return None
        if _is_deployed_already(box, obj, error):
            _require_updatable(box, manifest, obj)
            return None
        has_defaults = any(each["kind"] == "LimitRange" for each in manifest.written)
        if has_defaults and "must specify" in error.message:
            return None  # A quota demands what the manifest's LimitRange would add.
        if error.retryable and "failed calling webhook" not in error.message:
            raise
        raise Undeployable(
            manifest.path, f"the cluster refuses the {what}", error.message
        ) from None


def _is_deployed_already(box: Sandbox, obj: Json, refusal: ApiError) -> bool:
    """Say whether the refusal is for a name, address or quota that the deployed version holds."""
    if not re.search("already allocated|exceeded quota", refusal.message):
        return refusal.status == 409
    name, namespace = obj["metadata"].get("name"), obj["metadata"].get("namespace")
    if name:  # A workload's pods have none, and are counted together.
        with suppress(ApiError):
            return bool(box.client.find(box.client.kind_of(obj), name, namespace))
    return True


def _require_updatable(box: Sandbox, manifest: Manifest, obj: Json) -> None:
    """A Job or a hook is made anew at each release, and all else must allow an update.

    A merge keeps old fields that may clash with the new ones, and a replacement drops fields that
    the cluster has filled in. So only an update that fails in both ways is impossible.
    """
    is_made_anew = obj["kind"] in (kinds.JOB.name, kinds.POD.name) or hooks_of(obj)
    if is_made_anew or not obj["metadata"].get("name"):
        return
    refusals = []
    for update in (partial(box.client.apply, dry_run=True), box.client.try_replacement):
        try:
            update(obj)
            return
        except ApiError as error:
            if error.for_lack_of_rights or error.retryable or error.status in (404, 409):
                return
            refusals.append(error.message)
    text = f"the {titled(obj)} cannot replace the one that is deployed"
    raise Undeployable(manifest.path, text, refusals[0])


def _require_a_place(box: Sandbox, original: Original, admitted: Json | None, count: int) -> None:
    """Admission may add tolerations and selectors, so only an admitted pod can be judged."""
    what = titled(original.workload)
    if admitted:
        pod = kinds.POD(admitted)
        found = placement_of(box.facts, pod)
        is_certain = not (found.likely_pools or found.in_unseen_group)
        room, limit = min(_bounds(box, found, pod), default=(math.inf, ""))
        if is_certain:
            original.hosts = found.domains(pod, HOSTNAME)
            if count in (most for most, _ in _bounds(box, found, pod, across_revisions=True)):
                original.why_full = f"{limit} leaves room for only {count} pod(s)"
        if (found.pools or found.nodes) and room >= count:
            return
        if is_certain:
            why = [f"{where} {objection}" for where, objection in found.objections.items()]
            why.sort(key=lambda each: UNSELECTED in each)
            if found.nodes or found.pools:
                why = [f"{limit} leaves room for {room} of its {count} pods"]
            text = f"no node or NodePool of the team's can take the pods of the {what}"
            raise Undeployable(original.path, text, *why)
    if box.node_set.is_chosen:
        box.note(
            f"nothing shows that the {what} would get a node by its own selector and tolerations.",
            NoteKind.WEAKER,
        )


def _bounds(
    box: Sandbox, found: Placement, pod: Pod, *, across_revisions: bool = False
) -> Iterator[tuple[float, str]]:
    """Yield how many such pods could run at most, with what sets each bound."""
    for term in dig(pod.spec, "affinity", "podAntiAffinity", REQUIRED, default=[]):
        applies = not (across_revisions and term.get("matchLabelKeys"))
        if applies and selects(term.get("labelSelector"), pod.labels):
            yield found.domains(pod, term["topologyKey"]), "its anti-affinity"
    if box.node_set.is_chosen:  # Otherwise the copy tries those nodes itself.
        yield found.capacity(pod), "the size of its nodes"
