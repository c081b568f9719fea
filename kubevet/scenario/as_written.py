"""Whether a team's manifest could be deployed as it is written. Nothing is stored."""

import re
from collections.abc import Iterator
from copy import deepcopy

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError, UnknownKind
from kubevet.cluster.objects import Json, dig
from kubevet.cluster.pod_templates import pod_sets
from kubevet.diagnosis.links import Findings, broken, link
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.discovery.placement import placement_of
from kubevet.notes import NoteKind
from kubevet.scenario.matchers import Final
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.team_manifests import Manifest, titled
from kubevet.scenario.waits import Unmet

_IN_ITS_OWN_WAY = re.compile(r"already exists|already allocated|exceeded quota")
"""What is deployed already has the name, the address and the quota that a second one would need."""
_NO_ACCOUNT = re.compile(r"serviceaccount .* not found")


class Undeployable(Unmet):
    def __init__(self, path: str, text: str, *evidence: str) -> None:
        @link("deployable", "Change the manifest, or restore what it needs of the cluster.")
        def deployable(_: Snapshot) -> Findings:
            yield broken(text, *evidence, final=True)

        super().__init__(
            "", f"{path} to be deployable as it is written", Final(text), (deployable,)
        )


def require_deployable(box: Sandbox, manifest: Manifest) -> None:
    defined = {dig(each, "spec", "names", "kind") for each in manifest.written}
    for obj in deepcopy(manifest.written):
        try:
            kind = box.client.kind_of(obj)
        except UnknownKind as error:
            if obj["kind"] in defined:
                continue
            raise Undeployable(manifest.path, f"the {titled(obj)} has no API", str(error)) from None
        home = obj["metadata"].pop("namespace", None)
        if kind.namespaced:
            exists = home and box.client.find(kinds.NAMESPACE, home)
            obj["metadata"]["namespace"] = home if exists else box.namespace
        _admitted(box, manifest, obj, titled(obj))
        for pod, count in pods_of(obj):
            _forget_own_classes(pod["spec"], manifest)
            admitted = _admitted(box, manifest, pod, f"pod of the {titled(obj)}")
            if count and kind is not kinds.DAEMON_SET:
                _require_a_place(box, manifest, admitted, titled(obj))


def pods_of(workload: Json) -> Iterator[tuple[Json, int]]:
    """Yield each pod as its controller would make it, and how many."""
    claims = dig(workload, "spec", "volumeClaimTemplates", default=[])
    names = [dig(each, "metadata", "name") for each in claims]
    for template, count in deepcopy(list(pod_sets(workload))):
        spec, given = template["spec"], template.get("metadata") or {}
        volumes = [each for each in spec.get("volumes") or [] if each.get("name") not in names]
        volumes += [{"name": n, "persistentVolumeClaim": {"claimName": n}} for n in names]
        metadata = {key: given.get(key) for key in ("labels", "annotations")}
        metadata |= {
            "generateName": f"{workload['metadata']['name']}-",
            "namespace": workload["metadata"].get("namespace"),
        }
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
        yield pod | {"spec": spec | {"volumes": volumes}}, count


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
        reasons = [each.get("message", "") for each in error.causes] or [error.message]
        if error.status == 409 or all(map(_IN_ITS_OWN_WAY.search, reasons)):
            return None
        if error.retryable and "failed calling webhook" not in error.message:
            raise
        raise Undeployable(
            manifest.path, f"the cluster refuses the {what}", error.message
        ) from None


def _require_a_place(box: Sandbox, manifest: Manifest, pod: Json | None, what: str) -> None:
    """Admission may add tolerations and selectors, so only an admitted pod can be judged."""
    found = placement_of(box.facts, kinds.POD(pod)) if pod else None
    if found and (found.nodes or found.pools):
        return
    if found and not found.uncertain:
        why = (f"{where} {objection}" for where, objection in found.objections.items())
        text = f"no node or NodePool of the team's can take the pods of the {what}"
        raise Undeployable(manifest.path, text, *sorted(why, key=lambda e: "taint" not in e))
    if box.node_set.is_chosen:
        box.note(
            f"nothing shows that the {what} would get a node by its own selector and tolerations.",
            NoteKind.WEAKER,
        )
