"""Changing one object of a team's manifest so that it acts only inside the sandbox."""

from collections.abc import Iterator
from typing import Any

from kubevet.cluster import kinds
from kubevet.cluster.names import ARCH, MANAGED_BY, OS
from kubevet.cluster.objects import Json, dig
from kubevet.cluster.pod_templates import pod_parts
from kubevet.cluster.selectors import REQUIRED, node_terms
from kubevet.planning.defaults import DEFAULT_CLASS
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.team_manifests import Manifest, titled

ANNOTATIONS = "annotations"
_READ_BY_ADD_ONS = ("Service", "Secret", "ConfigMap", "PersistentVolumeClaim")
"""An annotation on one of these may have it published, copied elsewhere, or bound."""
_INERT = ("kubernetes.io/", "volume.beta.kubernetes.io/storage-class")
_SERVICE_FIELDS = {
    *("ports", "selector", "externalName", "publishNotReadyAddresses", "trafficDistribution"),
    *("sessionAffinity", "sessionAffinityConfig", "internalTrafficPolicy"),
    *("ipFamilies", "ipFamilyPolicy"),
}


def make_safe(box: Sandbox, obj: Json, manifest: Manifest) -> Iterator[str]:
    """Change the object in place, and yield each change that its owner would not expect."""
    metadata = obj["metadata"]
    metadata.pop("namespace", None)
    _select_as_ours(obj.get("spec"))
    annotations = metadata.setdefault("annotations", {})
    annotations.pop(DEFAULT_CLASS, None)
    if obj["kind"] in _READ_BY_ADD_ONS and ANNOTATIONS not in box.settings.workloads.allow:
        metadata["annotations"] = {k: v for k, v in annotations.items() if k.startswith(_INERT)}
    if obj["kind"] in ("RoleBinding", "ClusterRoleBinding"):
        _bind_only_its_own(obj, manifest, box.namespace)
    if obj["kind"] == kinds.SERVICE.name and obj["apiVersion"] == "v1":
        yield from _keep_inside(obj)
    for pod in pod_parts(obj):
        _keep_affinity_inside(pod["spec"], box.namespace)
        yield from _place(box, pod)


def _select_as_ours(value: Any) -> None:
    """Our label takes the place of Helm's or kustomize's, so selectors must follow."""
    if isinstance(value, dict) and MANAGED_BY in value:
        value[MANAGED_BY] = "kubevet"
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            _select_as_ours(inner)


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


def _keep_affinity_inside(spec: Json, namespace: str) -> None:
    """An anti-affinity that named the real namespace would keep the real pods off our nodes."""
    for term in dig(spec, "affinity", "podAntiAffinity", REQUIRED, default=[]):
        term.pop("namespaces", None)
        term.pop("namespaceSelector", None)
    for term in dig(spec, "affinity", "podAffinity", REQUIRED, default=[]):
        if term.get("namespaces"):
            term["namespaces"].append(namespace)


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
    limited = node_set.within_limits(terms or [{}], spec, is_tiny=False)
    if limited := [term for term in limited if any(term.values())]:
        required = {REQUIRED: {"nodeSelectorTerms": limited}}
        affinity["nodeAffinity"] = (affinity.get("nodeAffinity") or {}) | required
    if repelled := dig(ours, "affinity", "podAntiAffinity", REQUIRED):
        theirs = affinity.get("podAntiAffinity") or {}
        affinity["podAntiAffinity"] = theirs | {REQUIRED: [*theirs.get(REQUIRED, []), *repelled]}
