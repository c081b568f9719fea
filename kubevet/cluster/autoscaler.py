"""cluster-autoscaler's status and events, as of kubernetes/autoscaler 1.34.5, clusterstate/."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import yaml

from kubevet.cluster import kinds
from kubevet.cluster.client import METADATA_ONLY, Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.manifests import pod_template, read_yaml
from kubevet.cluster.objects import Event, Kind, Obj, dig, events_about

SOURCE = "cluster-autoscaler"
STATUS = "cluster-autoscaler-status"
LAST_UPDATED = "cluster-autoscaler.kubernetes.io/last-updated"
REPLACED_AFTER, REMOVED_AFTER = timedelta(hours=1), timedelta(days=7)
"""A status of this age may be left behind, on a cluster with Karpenter and on one without."""
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
UNNEEDED = "DeletionCandidateOfClusterAutoscaler"
"""The soft taint on a node that will be removed if nothing changes for about ten minutes."""
TO_BE_DELETED = "ToBeDeletedByClusterAutoscaler"
"""The taint on a node that is being removed. Its value is the time, in seconds since 1970."""


class ScaledGroup(Obj):
    """A node group in the status ConfigMap. It has the cloud's name, and no labels or taints."""

    @property
    def size(self) -> int:
        return int(dig(self.status, "health", "cloudProviderTarget", default=0))

    @property
    def room(self) -> int:
        """How many nodes the group may still add."""
        return max(0, int(dig(self.status, "health", "maxSize", default=0)) - self.size)

    @property
    def at_minimum(self) -> bool:
        return self.size <= int(dig(self.status, "health", "minSize", default=0))

    @property
    def never_joined(self) -> int:
        """So many of its instances have outlasted `max-node-provision-time` without a Node."""
        return int(dig(self.status, "health", "nodeCounts", "longUnregistered", default=0))

    @property
    def backoff(self) -> str:
        """Why the group is in back-off; empty if it is not."""
        if dig(self.status, "scaleUp", "status") != "Backoff":
            return ""
        info = dig(self.status, "scaleUp", "backoffInfo", default={})
        return ": ".join(map(str, info.values())) or "no reason is given"


SCALED_GROUP = Kind(SOURCE, "NodeGroup", "", False, ScaledGroup)


def find_status(client: Client) -> Obj | None:
    """The status ConfigMap, from kube-system or else the namespace of the autoscaler."""
    with suppress(ApiError):
        if status := client.find(kinds.CONFIG_MAP, STATUS, "kube-system"):
            return status
        for each in client.each(kinds.DEPLOYMENT, accept=METADATA_ONLY):
            if SOURCE not in each.name:
                continue
            if status := client.find(kinds.CONFIG_MAP, STATUS, each.namespace):
                return status
    return None


def why_left_behind(client: Client, status: Obj | None) -> str:
    """Say why no autoscaler writes the status any more. The text is empty if one still may.

    Only a clean exit deletes the ConfigMap, and each loop rewrites it. An autoscaler that is
    broken must not pass for one that was removed, and a managed one has no Deployment.
    """
    if not (status and (written := _last_written(status))):
        return ""
    age, replaced = client.now() - written, client.serves(kinds.NODE_POOL)
    if age < (REPLACED_AFTER if replaced else REMOVED_AFTER):
        return ""
    try:
        deployments = [each for each in client.each(kinds.DEPLOYMENT) if SOURCE in each.name]
    except ApiError:
        return ""
    # Karpenter's migration guide scales the Deployment to zero, and does not delete it.
    if any(each.spec.get("replicas") or not replaced for each in deployments):
        return ""
    return f"{status} was last written on {written:%Y-%m-%d}, and no Deployment runs {SOURCE}"


def _last_written(status: Obj) -> datetime | None:
    """The annotation is in Go's default format, such as `2025-03-01 10:00:00.5 +0000 UTC`."""
    text = re.sub(r"\.\d+| \S+$", "", status.annotations.get(LAST_UPDATED, ""))
    try:
        return datetime.strptime(text, "%Y-%m-%d %H:%M:%S %z")
    except ValueError:
        return None


def flags_of(deployment: Obj) -> dict[str, str]:
    """Return the flags on its command line, if the Deployment runs cluster-autoscaler."""
    pod = pod_template(deployment)
    if not any(SOURCE in each for each in (deployment.name, *pod.images)):
        return {}
    commands = (" ".join([*c.get("command", []), *c.get("args", [])]) for c in pod.containers)
    found = re.findall(r"--([\w-]+)(?:[= ]['\"]?([\w.]+))?", " ".join(commands))
    return {flag: value or "true" for flag, value in found}


def _document(status: Obj | None) -> Any:
    """Before 1.30 the status is free text, in which no field is found."""
    with suppress(yaml.YAMLError, ValueError):
        (document,) = read_yaml(status.get("data", "status", default="") if status else "")
        return document
    return None


def groups_in(status: Obj | None) -> list[ScaledGroup]:
    try:
        return [
            SCALED_GROUP({"metadata": {"name": each["name"], "uid": each["name"]}, "status": each})
            for each in _document(status)["nodeGroups"]
        ]
    except (KeyError, TypeError):
        return []


def never_scales_down(status: Obj | None) -> bool:
    """On a healthy cluster, each loop dates its look for unneeded nodes, unless that is off."""
    cluster = dig(_document(status), "clusterWide")
    has_looped = dig(cluster, "health", "lastProbeTime")
    is_healthy = dig(cluster, "health", "status") == "Healthy"
    return bool(has_looped and is_healthy) and not dig(cluster, "scaleDown", "lastProbeTime")


def verdicts_on(pod: Obj, events: Iterable[Event]) -> list[Event]:
    return events_about(events, pod, "TriggeredScaleUp", "NotTriggerScaleUp")


def declined(pod: Obj, events: Iterable[Event]) -> Event | None:
    """The autoscaler's latest event about the pod, if it says that no group will scale up."""
    verdicts = verdicts_on(pod, events)
    return verdicts[-1] if verdicts and verdicts[-1].reason == "NotTriggerScaleUp" else None


def groups_lacking(verdict: Event, resources: Iterable[str]) -> int:
    """Count the groups that the autoscaler's refusal says are short of one of those resources."""
    counts = (re.search(rf"(\d+) Insufficient {re.escape(r)}", verdict.message) for r in resources)
    return max((int(found[1]) for found in counts if found), default=0)


def scale_ups(events: Iterable[Event], joined: int) -> int:
    """How many nodes were added, by the events `pod triggered scale-up: [{GROUP 1->2 (max: 5)}]`.

    If the cloud fails one request, the autoscaler asks another group. So the sum over several
    requests is capped at the number of nodes that `joined`.
    """
    requests = [
        {
            (group, size)
            for group, old, new in re.findall(r"\{(\S+) (\d+)->(\d+)", event.message)
            for size in range(int(old), int(new))
        }
        for event in events
        if event.reason == "TriggeredScaleUp"
    ]
    return max([*map(len, requests), min(len(set().union(*requests)), joined)])
