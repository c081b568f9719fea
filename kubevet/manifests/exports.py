"""What `kubectl get -o yaml` writes beyond the manifests that were once applied."""

import re

from kubevet.cluster.objects import Json, dig
from kubevet.cluster.pod_templates import pod_parts

_IN_EVERY_NAMESPACE = re.compile(
    r"ServiceAccount default|ConfigMap (kube-root|\w+-service)-ca\.crt"
)
_DROPPED = (
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
)
"""These are all of an object's metadata but its name, namespace, labels and annotations."""
_OF_A_JOB = ("controller-uid", "batch.kubernetes.io/controller-uid")


def is_made_by_the_cluster(manifest: Json, beside: list[Json]) -> bool:
    """A controller makes it for a namespace, or for another object in the same file."""
    metadata = manifest["metadata"]
    uids = {str(each["metadata"].get("uid")) for each in beside if "uid" in each["metadata"]}
    owned = any(dig(owner, "uid") in uids for owner in metadata.get("ownerReferences", []))
    derived = manifest["kind"] in ("Event", "Endpoints") and "uid" in metadata
    everywhere = _IN_EVERY_NAMESPACE.fullmatch(f"{manifest['kind']} {metadata['name']}")
    return owned or derived or bool(everywhere)


def as_applied(manifest: Json) -> Json:
    """Drop what the API server has added, and would refuse in a new object."""
    manifest = {key: value for key, value in manifest.items() if key != "status"}
    # An unknown field stays, so that the server refuses it as it would for kubectl.
    manifest["metadata"] = {k: v for k, v in manifest["metadata"].items() if k not in _DROPPED}
    if manifest["kind"] == "Job" and not dig(manifest, "spec", "manualSelector"):
        for pod in pod_parts(manifest):
            manifest["spec"].pop("selector", None)
            for key in _OF_A_JOB:
                dig(pod, "metadata", "labels", default={}).pop(key, None)
    return manifest
