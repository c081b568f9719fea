"""What a manifest's pods use of their real namespace, and what governs them there."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Json, Kind, Obj, dig
from kubevet.cluster.pod_templates import pod_parts, pod_sets
from kubevet.cluster.references import required_by
from kubevet.cluster.selectors import REQUIRED, selects
from kubevet.errors import NeedsSetting, NotAllowed
from kubevet.manifests.exports import as_applied
from kubevet.manifests.manifest import Manifest, titled
from kubevet.manifests.originals import Undeployable
from kubevet.scenario.allowed import volume_claim_specs
from kubevet.scenario.sandbox import Sandbox

_COPIED = (kinds.CONFIG_MAP, kinds.SERVICE_ACCOUNT)


def complete(box: Sandbox, manifest: Manifest, others: list[Manifest]) -> Iterator[str]:
    """Add copies of what the pods use in their real namespace, and yield a note on each."""
    homes: dict[str, set[str | None]] = defaultdict(set)
    for obj in (obj for each in (manifest, *others) for obj in each.objects):
        homes[titled(obj)].add(obj["metadata"].get("namespace"))
    for spec in (spec for obj in manifest.objects for spec in volume_claim_specs(obj)):
        _require_class(box, manifest, str(spec.get("storageClassName")))
    for workload in manifest.workloads:
        home = workload["metadata"].get("namespace")
        for kind, name in {ref for pod in pod_parts(workload) for ref in required_by(pod["spec"])}:
            what = f"the {titled(workload)} needs the {kind.name} {name}"
            if written_in := homes[f"{kind.name} {name}"]:
                if home and not ({home, None} & written_in or _find(box, kind, name, home)):
                    elsewhere = f"{what} in {home}, and that is in {written_in.pop()}"
                    raise Undeployable(manifest.path, elsewhere)
            elif (kind.name, name) not in box.made and name != "kube-root-ca.crt":
                stored = _find(box, kind, name, home)
                if isinstance(stored, Obj) and kind in _COPIED:
                    manifest.objects.insert(0, _copy_of(stored))
                    written_in.add(home)
                    yield f"{stored} was copied"
                elif stored or manifest.opt_ins:
                    raise _unavailable(what, manifest, exists=bool(stored))
        if not home:
            continue
        _require_peers(box, workload, [manifest, *others])
        for policy in _governing(box, workload, home):
            title = f"{policy.kind.name} {policy.name}"
            if not homes[title]:
                copy = _copy_of(policy)
                manifest.objects.insert(0, copy)
                homes[title].add(home)
                yield f"{policy} was copied{fit_budget(copy, policy, manifest)}"


def fit_budget(copy: Json, policy: Obj, manifest: Manifest) -> str:
    """Let the copied PodDisruptionBudget allow as many evictions as the real one does.

    The real one may cover more pods than the manifest has. Returns the words for the note.
    """
    if policy.kind is not kinds.BUDGET or "minAvailable" not in policy.spec:
        return ""
    sets = (each for workload in manifest.workloads for each in pod_sets(workload))
    here = sum(n for pod, n in sets if selects(policy.spec["selector"], kinds.POD(pod).labels))
    there, needed = (policy.status.get(key, 0) for key in ("expectedPods", "desiredHealthy"))
    if there <= here:
        return ""
    copy["spec"] = copy["spec"] | {"maxUnavailable": max(0, there - needed)}
    del copy["spec"]["minAvailable"]
    return f", with the leeway that it has for its {there} real pods"


def _require_peers(box: Sandbox, workload: Json, manifests: list[Manifest]) -> None:
    """A pod that must be near others stays pending if there are none."""
    own = [kinds.POD(p) for each in manifests for obj in each.written for p in pod_parts(obj)]
    own += box.all_pods()
    for pod in pod_parts(workload):
        for term in dig(pod, "spec", "affinity", "podAffinity", REQUIRED, default=[]):
            anywhere = term.get("namespaceSelector") is not None
            homes = term.get("namespaces") or [workload["metadata"]["namespace"]]
            real = (
                p for n in ([None] if anywhere else homes) for p in box.client.each(kinds.POD, n)
            )
            peers = chain(own, (each for each in real if not each.finished))
            if not any(selects(term.get("labelSelector"), each.labels) for each in peers):
                text = f"the {titled(workload)} has a required podAffinity that selects no pod"
                raise Undeployable(manifests[0].path, text, json.dumps(term))


def _require_class(box: Sandbox, manifest: Manifest, name: str) -> None:
    kind = kinds.STORAGE_CLASS
    left_out = f"{kind.name} {name}" in map(titled, manifest.left_out)
    if left_out and not box.client.find(kind, name):
        raise _unavailable(f"a claim needs the {kind.name} {name}", manifest, exists=False)


def _governing(box: Sandbox, workload: Json, home: str) -> Iterator[Obj]:
    """Yield the budgets and network policies that would select the workload's pods at home."""
    pods = [kinds.POD(each) for each in pod_parts(workload)]
    for kind, field in ((kinds.BUDGET, "selector"), (kinds.NETWORK_POLICY, "podSelector")):
        for each in box.client.each(kind, home):
            if any(selects(each.spec.get(field), pod.labels) for pod in pods):
                yield each


def _unavailable(what: str, manifest: Manifest, *, exists: bool) -> NotAllowed:
    if exists:
        return NotAllowed(f"{what}, which kubevet does not copy; add one to {manifest.path}")
    return NeedsSetting(
        f"{what}, which may come from a part of {manifest.path} that is left out; "
        f"add it, or set workloads.allow={','.join(manifest.opt_ins)}"
    )


def _find(box: Sandbox, kind: Kind[Obj], name: str, home: str | None) -> Obj | str | None:
    """Return just the name where kubevet may not look, as for a Secret under the shipped role."""
    if not (home and box.client.find(kinds.NAMESPACE, home)):
        return None
    try:
        return box.client.find(kind, name, home)
    except ApiError as error:
        if error.for_lack_of_rights:
            return name
        raise


def _copy_of(stored: Obj) -> Json:
    copy = as_applied(stored.raw)
    copy["metadata"].pop("labels", None)  # An add-on may collect ConfigMaps by their labels.
    copy.pop("secrets", None)
    return copy
