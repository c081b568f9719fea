"""The objects in its namespace without which a pod cannot start."""

from collections.abc import Iterator

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Kind, Obj, dig

_SOURCES = {"configMap": kinds.CONFIG_MAP, "secret": kinds.SECRET}


def required_by(pod_spec: Json) -> Iterator[tuple[Kind[Obj], str]]:
    account = pod_spec.get("serviceAccountName") or pod_spec.get("serviceAccount") or "default"
    if account != "default":
        yield kinds.SERVICE_ACCOUNT, account
    holders = [*(pod_spec.get("volumes") or [])]
    for volume in holders[:]:
        holders += dig(volume, "projected", "sources", default=[])
        if claim := dig(volume, "persistentVolumeClaim", "claimName"):
            yield kinds.VOLUME_CLAIM, claim
    for container in kinds.POD({"spec": pod_spec}).containers:
        holders += container.get("envFrom") or []
        holders += (dig(each, "valueFrom", default={}) for each in container.get("env") or [])
    for holder in holders:
        for word, kind in _SOURCES.items():
            found = holder.get(word) or holder.get(f"{word}Ref") or holder.get(f"{word}KeyRef")
            if found and not found.get("optional"):
                yield kind, found.get("name") or found["secretName"]
