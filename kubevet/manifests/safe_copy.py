"""Changing one object of a team's manifest so that it acts only inside the sandbox."""

from collections.abc import Iterator
from typing import Any

from kubevet.cluster import kinds
from kubevet.cluster.names import ARCH, MANAGED_BY, OS
from kubevet.cluster.objects import Json, dig
from kubevet.cluster.pod_templates import pod_parts
from kubevet.cluster.selectors import REQUIRED, node_terms, selects
from kubevet.errors import KubevetError
from kubevet.manifests.manifest import Manifest, titled
from kubevet.notes import NoteKind
from kubevet.planning.defaults import CLASS_ANNOTATION, DEFAULT_MARKS
from kubevet.scenario.add_on_marks import SCRAPING, annotations_for_add_ons, read_by_add_ons
from kubevet.scenario.allowed import GRACE_WAS_CUT, cut_grace
from kubevet.scenario.sandbox import Sandbox

_INERT = {
    "annotations": ("kubernetes.io/", CLASS_ANNOTATION),
    "labels": ("app.kubernetes.io/", "helm.sh/"),
}
_SERVICE_FIELDS = {
    *("ports", "selector", "externalName", "publishNotReadyAddresses", "trafficDistribution"),
    *("sessionAffinity", "sessionAffinityConfig", "internalTrafficPolicy"),
    *("ipFamilies", "ipFamilyPolicy"),
}


def make_safe(box: Sandbox, obj: Json, manifest: Manifest) -> Iterator[str]:
    """Change the object in place, and yield each change that its owner would not expect."""
    metadata = obj["metadata"]
    home = metadata.pop("namespace", None)
    _make_ours(obj.get("spec"))
    for mark in DEFAULT_MARKS:
        metadata.get("annotations", {}).pop(mark, None)
    for each in [obj] if obj["kind"] == kinds.SERVICE.name else read_by_add_ons(obj):
        marks = each["metadata"] = each.get("metadata") or {}
        for part in _INERT.keys() - {*box.settings.workloads.allow}:
            written = marks.get(part) or {}
            marks[part] = {k: v for k, v in written.items() if k.startswith(_INERT[part])}
    if obj["kind"] in ("RoleBinding", "ClusterRoleBinding"):
        _bind_only_its_own(obj, manifest, box.namespace)
    if obj["kind"] == kinds.SERVICE.name and obj["apiVersion"] == "v1":
        yield from _keep_inside(obj)
    for pod in pod_parts(obj):
        _hide_from_add_ons(box, pod["metadata"])
        if cut_grace(pod["spec"]):
            yield GRACE_WAS_CUT
        _keep_affinity_inside(box, pod["spec"], manifest)
        _follow_affinity(box, pod["spec"], home, manifest)
        yield from _place(box, pod)


def _make_ours(value: Any) -> None:
    """Our label takes the place of Helm's or kustomize's, so selectors must follow.

    A template's finalizer would wait for a controller that knows nothing of the copy.
    """
    if isinstance(dig(value, "metadata"), dict):
        value["metadata"].pop("finalizers", None)
    if isinstance(value, dict) and MANAGED_BY in value:
        value[MANAGED_BY] = "kubevet"
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            _make_ours(inner)


def _hide_from_add_ons(box: Sandbox, metadata: Json) -> None:
    """No check depends on being scraped."""
    if "annotations" in box.settings.workloads.allow:
        return
    for key in annotations_for_add_ons(metadata):
        del metadata["annotations"][key]
        if not key.startswith(SCRAPING):
            box.note(
                f"its pods ran without their annotations for {key.partition('/')[0]}. "
                "To keep them, set workloads.allow=annotations.",
                NoteKind.WEAKER,
            )


def _bind_only_its_own(binding: Json, manifest: Manifest, namespace: str) -> None:
    kind = kinds.SERVICE_ACCOUNT.name
    own = {"default", *(e["metadata"]["name"] for e in manifest.objects if e["kind"] == kind)}
    binding["subjects"] = [
        subject | {"namespace": namespace}
        for subject in binding.get("subjects") or []
        if subject["kind"] == kind and subject["name"] in own
    ]


def _keep_inside(service: Json) -> Iterator[str]:
    written = service.get("spec") or {}
    spec = service["spec"] = {key: written[key] for key in _SERVICE_FIELDS & written.keys()}
    if written.get("type") == "ExternalName":
        spec["type"] = "ExternalName"
    if written.get("clusterIP") == "None":
        spec["clusterIP"] = "None"
    for port in spec.get("ports") or []:
        port.pop("nodePort", None)
    if written.get("type") in ("LoadBalancer", "NodePort") or written.get("externalIPs"):
        yield f"the {titled(service)} was kept inside the cluster"


def _keep_affinity_inside(box: Sandbox, spec: Json, manifest: Manifest) -> None:
    """An anti-affinity that named the real namespace would keep the real pods off our nodes."""
    own = [kinds.POD(pod).labels for each in manifest.objects for pod in pod_parts(each)]
    for term in dig(spec, "affinity", "podAntiAffinity", REQUIRED, default=[]):
        if not any(selects(term.get("labelSelector"), labels) for labels in own):
            box.note(
                "its pods' anti-affinity did not apply to the team's running pods, which may "
                "leave the real workload no node.",
                NoteKind.WEAKER,
            )
        term.pop("namespaces", None)
        term.pop("namespaceSelector", None)


def _follow_affinity(box: Sandbox, spec: Json, home: str | None, manifest: Manifest) -> None:
    """A pod that must be near others wants the scenario's own, or else the team's real ones."""
    templates = (pod for each in manifest.objects for pod in pod_parts(each))
    near = [*map(kinds.POD, templates), *box.all_pods()]
    terms = dig(spec, "affinity", "podAffinity", REQUIRED, default=[])
    for term in list(terms):
        if any(selects(term.get("labelSelector"), pod.labels) for pod in near):
            term["namespaces"] = [box.namespace]
            term.pop("namespaceSelector", None)
        elif box.node_set.is_chosen:
            terms.remove(term)
            box.note(
                "its pods' affinity for other pods gave way to the scenario's nodes, so nothing "
                "shows that there is room beside those pods.",
                NoteKind.WEAKER,
            )
        elif home and not (term.get("namespaces") or "namespaceSelector" in term):
            term["namespaces"] = [home]


def _place(box: Sandbox, pod: Json) -> Iterator[str]:
    """Nodes that a step chose override the manifest's own choice, which otherwise stands."""
    spec, node_set, ours = pod["spec"], box.node_set, box.node_set.place()
    metadata = pod["metadata"]
    metadata["annotations"] = ours["annotations"] | metadata.get("annotations", {})
    spec["tolerations"] = [*spec.get("tolerations", []), *ours["tolerations"]]
    selector, terms = spec.get("nodeSelector") or {}, node_terms(spec)
    if spec.pop("nodeName", None):
        yield "the node's name was taken off"
    affinity = spec["affinity"] = spec.get("affinity") or {}
    if node_set.is_chosen:
        kept = {key: value for key, value in selector.items() if key in (OS, ARCH)}
        if terms or kept != selector:
            yield "the choice of nodes gave way to the scenario's nodes"
        spec["nodeSelector"], terms = ours["node_selector"] | kept, node_terms(ours)
    elif not (selector or terms):
        spec["nodeSelector"] = ours["node_selector"]
        terms = [{"matchExpressions": node_set.expressions()}]
    if terms:
        required = {REQUIRED: {"nodeSelectorTerms": terms}}
        affinity["nodeAffinity"] = (affinity.get("nodeAffinity") or {}) | required
    if not node_set.is_chosen:
        node_set.limit_launches(spec, is_tiny=False)
    elif why := node_set.why_unfit(kinds.POD(pod)):
        raise KubevetError(why)
    if anti_affinity := dig(ours, "affinity", "podAntiAffinity", REQUIRED):
        theirs = affinity.get("podAntiAffinity") or {}
        affinity["podAntiAffinity"] = theirs | {
            REQUIRED: [*theirs.get(REQUIRED, []), *anti_affinity]
        }
