"""Which parts of a team's manifest are made. Any other must be named in `workloads.allow`."""

from collections.abc import Collection, Iterator

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, dig
from kubevet.errors import KubevetError, NotAllowed
from kubevet.planning import defaults
from kubevet.planning.needs import Needs
from kubevet.scenario.ownership import pod_parts

HOOKS = "hooks"
_KINDS = {
    "": "ConfigMap Secret Service ServiceAccount PersistentVolumeClaim ResourceQuota LimitRange",
    "apps": "Deployment StatefulSet",
    "batch": "Job",
    "autoscaling": "HorizontalPodAutoscaler",
    "policy": "PodDisruptionBudget",
    "networking.k8s.io": "NetworkPolicy",
    "rbac.authorization.k8s.io": "Role RoleBinding",
    "resource.k8s.io": "ResourceClaim ResourceClaimTemplate",
}
"""Objects of these kinds, by their API group, act only inside their namespace."""
_VOLUME_TYPES = {
    *("configMap", "secret", "downwardAPI", "projected", "emptyDir", "image"),
    *("persistentVolumeClaim", "ephemeral"),
}
"""A volume of another type, such as `hostPath` or `nfs`, has someone else's data."""
_CLAIM_FIELDS = {
    *("accessModes", "resources", "volumeMode", "storageClassName", "volumeAttributesClassName"),
    *("dataSource", "dataSourceRef"),
}
"""A PersistentVolumeClaim with only these fields does not ask for an existing volume."""


def is_allowed_kind(manifest: Json, allowed: Collection[str]) -> bool:
    group, kind = manifest["apiVersion"].rpartition("/")[0], manifest["kind"]
    return kind in _KINDS.get(group, "").split() or kind in allowed


def volume_claim_specs(manifest: Json) -> Iterator[Json]:
    """Yield the spec of each PersistentVolumeClaim that the object is, or would cause."""
    found = [manifest] if manifest["kind"] == kinds.VOLUME_CLAIM.name else []
    found += dig(manifest, "spec", "volumeClaimTemplates", default=[])
    found += (dig(each, "ephemeral", "volumeClaimTemplate") for each in _volumes(manifest))
    return (each["spec"] for each in found if isinstance(dig(each, "spec"), dict))


def refuse_existing_volumes(manifest: Json, what: str) -> None:
    """No opt-in allows this, since teardown would delete the volume or leave it Released."""
    cure = "which teardown could delete. Let a storage class make one instead."
    if manifest["kind"] == kinds.VOLUME.name:
        raise KubevetError(f"{what} is a volume, {cure}")
    for spec in volume_claim_specs(manifest):
        fields = sorted(key for key in spec.keys() - _CLAIM_FIELDS if spec[key])
        if fields or spec.get("storageClassName") == "":
            how = fields[0] if fields else "an empty storageClassName"
            raise KubevetError(f"{what} may get an existing volume through {how}, {cure}")


def require_own_storage(manifest: Json, needs: Needs, what: str) -> None:
    """Raise NotAllowed unless the object's pods touch only storage that goes with the sandbox."""
    allowed = {"name", *_VOLUME_TYPES, *needs.settings.workloads.allow}
    for volume in _volumes(manifest):
        if types := sorted(key for key in volume.keys() - allowed if volume[key] is not None):
            raise NotAllowed(
                f"{what} mounts a volume of the type {types[0]}, whose data is not the "
                f"scenario's; to run it all the same, set workloads.allow={types[0]}"
            )
    for spec in volume_claim_specs(manifest):
        classes = {c.name: c for c in needs.facts.inventory.team_objects(kinds.STORAGE_CLASS)}
        name = str(
            spec.get("storageClassName") or defaults.default_class_name(classes.values()) or ""
        )
        # A class that is missing is for the scenario to find: the PVC then stays Pending.
        if why := defaults.why_volumes_are_unsafe(needs.facts, name, classes.get(name)):
            raise NotAllowed(f"{what} uses storage class {name!r}, which {why}; name another there")


def _volumes(manifest: Json) -> Iterator[Json]:
    for pod in pod_parts(manifest):
        volumes = pod["spec"].get("volumes")
        if isinstance(volumes, list):  # The API server names a field of a wrong type.
            yield from (each for each in volumes if isinstance(each, dict))
