"""Adapting a team's manifest to run in the sandbox, on the scenario's nodes, without harm."""

from collections.abc import Iterator
from typing import Any

from kubevet.cluster import kinds
from kubevet.cluster.names import ARCH, MANAGED_BY, OS, WORKLOAD_NAME
from kubevet.cluster.objects import Json, dig
from kubevet.cluster.selectors import REQUIRED
from kubevet.errors import KubevetError
from kubevet.notes import NoteKind
from kubevet.planning.defaults import DEFAULT_CLASS
from kubevet.planning.needs import Needs
from kubevet.scenario.node_set import NodeSet
from kubevet.scenario.ownership import pod_parts
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.team_manifests import (
    Manifest,
    can_be_made,
    read_manifest,
    refuse_existing,
    titled,
)
from kubevet.scenario.workloads import find_workload

_OUTWARD = (
    *("externalIPs", "externalTrafficPolicy", "healthCheckNodePort", "clusterIPs"),
    *("loadBalancerIP", "loadBalancerClass", "loadBalancerSourceRanges"),
    "allocateLoadBalancerNodePorts",
)
_JOBS_OWN = ("controller-uid", "batch.kubernetes.io/controller-uid")


def start_manifest(box: Sandbox, path: str, name: str) -> None:
    if find_workload(box, name):
        raise KubevetError(f"This scenario has started its {name!r} already.")
    manifest = read_manifest(box.session.folder, path, box.settings.workloads.allow)
    refuse_existing(box.client, manifest)
    # A team's step may start a manifest through `execute_steps`, which the plan has not seen.
    can_be_made(manifest, Needs(box.facts, box.settings))
    for each in manifest.objects:
        if (each["kind"], each["metadata"]["name"]) in box.made:
            raise KubevetError(
                f"The manifest {path!r} has the {titled(each)}, as an earlier step did."
            )
    try:
        changes = [change for each in manifest.objects for change in _adopt(box, each, manifest)]
        _name(manifest, name)
    except (AttributeError, KeyError, TypeError) as error:
        raise KubevetError(f"The manifest {path!r} has a malformed field: {error}") from None
    changes += [
        f"the {titled(e)} was left out" for e in manifest.left_out if e["kind"] != "Namespace"
    ]
    if changes:
        box.note(f"In {path}, {'; '.join(dict.fromkeys(changes))}.")
    if manifest.opt_ins:
        box.note(
            f"it ran without parts of {path} that it may depend on. "
            f"To make them, set workloads.allow={','.join(manifest.opt_ins)}.",
            NoteKind.WEAKER,
        )
    box.admission.teams_own = True
    box.workloads[name] = box.submit(manifest.objects)[-1]


def _name(manifest: Manifest, name: str) -> None:
    spec = manifest.workload["spec"]
    spec["template"]["metadata"].setdefault("labels", {})[WORKLOAD_NAME] = name
    for each in manifest.objects:
        target = dig(each, "spec", "scaleTargetRef", "name")
        if target == manifest.workload["metadata"]["name"] and "minReplicas" in each["spec"]:
            spec["replicas"] = max(spec.get("replicas") or 1, each["spec"]["minReplicas"])


def _adopt(box: Sandbox, obj: Json, manifest: Manifest) -> Iterator[str]:
    """Change the object in place, and yield each change that its owner would not expect."""
    obj.pop("status", None)
    obj["metadata"] = {
        k: v for k, v in obj["metadata"].items() if k in ("name", "labels", "annotations")
    }
    _select_as_ours(obj.get("spec"))
    accounts = {e["metadata"]["name"] for e in manifest.objects if e["kind"] == "ServiceAccount"}
    for subject in obj.get("subjects") or []:
        if subject["kind"] == kinds.SERVICE_ACCOUNT.name and subject["name"] in accounts:
            subject["namespace"] = box.namespace
    if obj["kind"] == "ClusterRoleBinding":
        obj["subjects"] = [s for s in obj.get("subjects") or [] if s.get("namespace") == box.name]
    obj["metadata"].get("annotations", {}).pop(DEFAULT_CLASS, None)
    if obj["kind"] == kinds.SERVICE.name:
        yield from _keep_inside(obj)
    for pod in pod_parts(obj):
        metadata = pod.setdefault("metadata", {})
        if obj["kind"] == kinds.JOB.name and not obj["spec"].get("manualSelector"):
            obj["spec"].pop("selector", None)  # as `kubectl get` writes it
            metadata["labels"] = {
                k: v for k, v in metadata.get("labels", {}).items() if k not in _JOBS_OWN
            }
        for key in ("priority", "preemptionPolicy"):
            pod["spec"].pop(key, None)
        if pod["spec"].pop("priorityClassName", None):
            yield "the priority class was taken off, so that it displaces nobody"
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


def _keep_inside(service: Json) -> Iterator[str]:
    spec, metadata = service.get("spec") or {}, service["metadata"]
    if spec.get("type") in ("LoadBalancer", "NodePort"):
        spec["type"] = "ClusterIP"
        yield f"the {titled(service)} was kept inside the cluster"
    if spec.get("clusterIP") != "None":
        spec.pop("clusterIP", None)
    for key in _OUTWARD:
        spec.pop(key, None)
    for port in spec.get("ports") or []:
        port.pop("nodePort", None)
    notes = metadata.get("annotations", {})
    metadata["annotations"] = {k: v for k, v in notes.items() if not k.startswith("external-dns.")}


def _place(box: Sandbox, pod: Json) -> Iterator[str]:
    """Nodes that a step chose override the manifest's own choice, which otherwise stands."""
    spec, ours = pod["spec"], box.node_set.place()
    metadata = pod["metadata"]
    metadata["annotations"] = ours["annotations"] | metadata.get("annotations", {})
    spec["tolerations"] = [*spec.get("tolerations", []), *ours["tolerations"]]
    selector, affinity = spec.get("nodeSelector") or {}, spec.get("affinity") or {}
    pinned, required = spec.pop("nodeName", None), dig(affinity, "nodeAffinity", REQUIRED)
    if type(box.node_set) is NodeSet and (selector or required):
        return
    kept = {key: value for key, value in selector.items() if key in (OS, ARCH)}
    if pinned or required or kept != selector:
        yield "the choice of nodes gave way to the scenario's nodes"
    spec["nodeSelector"] = ours["node_selector"] | kept
    for sort, rules in ours["affinity"].items():
        theirs = affinity.get(sort) or {}
        more = [] if sort == "nodeAffinity" else theirs.get(REQUIRED) or []
        affinity[sort] = theirs | ({REQUIRED: [*more, *rules[REQUIRED]]} if more else rules)
    spec["affinity"] = affinity
