"""The objects that faults create, and the changes that they make to a platform's own objects."""

from collections.abc import Callable
from copy import deepcopy
from datetime import UTC, datetime, timedelta

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Kind, Obj, timestamp
from kubevet.lab.faults.fault import Wrapper
from kubevet.lab.standins.world import Verdict, World

TEAM = "shop"
"""The namespace of the team's own workloads."""


def editing(chosen: Callable[[Json], bool], change: Callable[[Json], object]) -> Wrapper:
    """Wrap `seed.objects`, so that `change` edits each chosen manifest in place."""

    def objects(real: Wrapper, *arguments: object) -> list[Json]:
        found: list[Json] = deepcopy(real(*arguments))
        for each in filter(chosen, found):
            change(each)
        return found

    return objects


def without(chosen: Callable[[Json], bool]) -> Wrapper:
    """Wrap `seed.objects`, so that the chosen manifests are left out."""
    return lambda real, *arguments: [each for each in real(*arguments) if not chosen(each)]


def is_pool(manifest: Json) -> bool:
    return bool(manifest["kind"] == kinds.NODE_POOL.name)


def is_gpu_pool(manifest: Json) -> bool:
    return is_pool(manifest) and manifest["metadata"]["name"] == "gpu"


def is_plugin(manifest: Json) -> bool:
    return "device-plugin" in manifest["metadata"]["name"]


def new(kind: Kind[Obj], metadata: Json, **fields: object) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}


def workload(kind: Kind[Obj], name: str, pod: Json, namespace: str = TEAM, **spec: object) -> Json:
    """A Deployment or a DaemonSet whose pods have that spec, and its name as their `app` label."""
    labels = {"app": name}
    spec["selector"] = {"matchLabels": labels}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    return new(kind, {"name": name, "namespace": namespace}, spec=spec)


def budget(metadata: Json, labels: Json, **spec: object) -> Json:
    """A PodDisruptionBudget for the team's pods with those labels."""
    spec["selector"] = {"matchLabels": labels}
    return new(kinds.BUDGET, {"namespace": TEAM} | metadata, spec=spec)


def forgotten_node_claim(world: World, name: str) -> Obj:
    """Create a NodeClaim in the NodePool `default`. No stand-in knows its NodeClass."""
    reference = {"group": "lab.kubevet.dev", "kind": "Forgotten", "name": "old"}
    metadata = {"name": name, "labels": {POOL: "default"}}
    spec = {"nodeClassRef": reference, "requirements": []}
    return world.create(new(kinds.NODE_CLAIM, metadata, spec=spec))


def backdated(days: int, *conditions: Verdict) -> list[Json]:
    """Conditions that last changed so many days ago."""
    since = timestamp(datetime.now(UTC) - timedelta(days=days))
    keys = ("type", "status", "reason", "message", "lastTransitionTime")
    return [dict(zip(keys, (*each, since), strict=True)) for each in conditions]
