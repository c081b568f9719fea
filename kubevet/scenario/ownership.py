"""Labelling what a run makes, so that teardown finds those objects and no others."""

from datetime import datetime

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.names import EXPIRES, MANAGED_BY, RUN
from kubevet.cluster.objects import Json, Obj, dig
from kubevet.cluster.pod_templates import pod_parts
from kubevet.errors import KubevetError
from kubevet.scenario.allowed import volume_claims
from kubevet.settings.schema import Workloads

OURS = f"{MANAGED_BY}=kubevet"


def run_labels(run: str) -> dict[str, str]:
    return {MANAGED_BY: "kubevet", RUN: run}


def is_a_copy(obj: Obj) -> bool:
    """Say whether someone has made it from an object of ours, and has kept the labels.

    All that we make outside a namespace has the run's id in its name, or else an owner.
    """
    is_named = obj.labels.get(RUN, "") in obj.name
    has_owner = obj.kind is not kinds.NODE_CLAIM and obj.metadata.get("ownerReferences")
    return not (obj.namespace or obj.kind is kinds.NODE or is_named or has_owner)


def expired(obj: Obj, now: datetime) -> bool:
    """`now` is the server's time. An object without an expiry annotation never expires."""
    try:
        return datetime.fromisoformat(obj.annotations[EXPIRES]) <= now
    except (KeyError, TypeError, ValueError):
        return False


def stamp(manifest: Json, labels: dict[str, str], expires: str, extras: Workloads) -> None:
    """Add our labels and what the settings ask for, to the object and to what it will make."""
    pods = list(pod_parts(manifest))
    for part in [manifest, *pods, *volume_claims(manifest)]:
        metadata = part["metadata"] = part.get("metadata") or {}
        metadata["labels"] = extras.labels | (metadata.get("labels") or {}) | labels
        metadata["annotations"] = extras.annotations | (metadata.get("annotations") or {})
    manifest["metadata"]["annotations"][EXPIRES] = expires
    secrets = [{"name": name.rpartition("/")[2]} for name in extras.pull_secrets]
    for spec in (pod["spec"] for pod in pods):
        for key, added in (("tolerations", extras.tolerations), ("imagePullSecrets", secrets)):
            present = spec.get(key) or []
            spec[key] = [*present, *(each for each in added if each not in present)]


def expire_volumes_with(stateful_set: Json, owner: Json) -> None:
    """By default a StatefulSet's PersistentVolumeClaims, and so its disks, outlive it."""
    templates = dig(stateful_set, "spec", "volumeClaimTemplates", default=[])
    policy = dig(stateful_set, "spec", "persistentVolumeClaimRetentionPolicy")
    if isinstance(policy, dict) and "Delete" in policy.values():
        policy["whenDeleted"] = "Delete"  # A second owner would keep a claim after a scale-down.
        return
    for template in templates:
        template["metadata"]["ownerReferences"] = [owner]


def create_own(client: Client, manifest: Json, owner: dict[str, str]) -> Obj:
    """Create the object. Accept an existing one with the owner's labels, as after a lost reply."""
    try:
        return client.create(manifest)
    except ApiError as error:
        if error.reason != "AlreadyExists":
            raise
    metadata = manifest["metadata"]
    found = client.find(client.kind_of(manifest), metadata["name"], metadata.get("namespace"))
    if found is None or not owner.items() <= found.labels.items():
        what = f"{manifest['kind']} {metadata['name']}"
        raise KubevetError(f"{what} exists and is not this scenario's, so it is left alone.")
    return found
