"""Thin, read-only views over raw API objects."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from kubevet.cluster.names import HOSTNAME, INSTANCE_TYPE, OS, WORKLOAD_NAME
from kubevet.cluster.quantities import Amounts, amounts, largest, total
from kubevet.errors import KubevetError

Json = dict[str, Any]
T = TypeVar("T", bound="Obj", covariant=True)


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")


def dig(data: Any, *path: str, default: Any = None) -> Any:
    for key in path:
        if not isinstance(data, dict) or data.get(key) is None:
            return default
        data = data[key]
    return data


def api_root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


@dataclass(frozen=True)
class Kind(Generic[T]):
    """Where a kind of object lives in the API, and the view that reads it."""

    api_version: str
    name: str
    plural: str
    namespaced: bool
    view: type[T]

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        root = api_root(self.api_version)
        scope = f"/namespaces/{namespace}" if namespace and self.namespaced else ""
        if name == "":
            raise KubevetError(f"The name of a {self.name} is empty.")
        return f"{root}{scope}/{self.plural}" + (f"/{quote(name, safe=':')}" if name else "")

    def __call__(self, raw: Json) -> T:
        return self.view(self, raw)


@dataclass(frozen=True)
class Condition:
    """A missing condition reads as Unknown."""

    type: str
    status: str = "Unknown"
    reason: str = ""
    message: str = ""
    since: datetime | None = None

    @property
    def true(self) -> bool:
        return self.status == "True"

    def __str__(self) -> str:
        why = ": ".join(filter(None, (self.reason, self.message.strip())))
        return f"{self.type}={self.status}" + (f" ({why})" if why else "")


class Obj:
    def __init__(self, kind: Kind[Obj], raw: Json) -> None:
        self.kind = kind
        self.raw = raw
        self.metadata: Json = raw.get("metadata") or {}
        self.spec: Json = raw.get("spec") or {}
        self.status: Json = raw.get("status") or {}
        self.name: str = self.metadata.get("name", "")
        self.namespace: str | None = self.metadata.get("namespace")
        self.uid: str = self.metadata.get("uid", "")
        self.labels: dict[str, str] = self.metadata.get("labels") or {}
        self.annotations: dict[str, str] = self.metadata.get("annotations") or {}
        self.terminating = "deletionTimestamp" in self.metadata

    def __str__(self) -> str:
        return f"{self.kind.name} {self.qualified}"

    __repr__ = __str__

    def get(self, *path: str, default: Any = None) -> Any:
        return dig(self.raw, *path, default=default)

    @property
    def qualified(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def path(self) -> str:
        return self.kind.path(self.namespace, self.name)

    @property
    def version(self) -> int:
        return int(self.metadata.get("resourceVersion") or 0)

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.metadata["creationTimestamp"])

    @property
    def deleted(self) -> datetime | None:
        """When deletion was requested. `deletionTimestamp` is the end of the grace period."""
        if not self.terminating:
            return None
        grace = timedelta(seconds=self.metadata.get("deletionGracePeriodSeconds") or 0)
        return datetime.fromisoformat(self.metadata["deletionTimestamp"]) - grace

    @property
    def finalizers(self) -> list[str]:
        return list(self.metadata.get("finalizers") or [])

    @property
    def controller(self) -> Json:
        """The owner reference of the object's controller; empty if it has none."""
        owners = self.metadata.get("ownerReferences") or []
        return next((owner for owner in owners if owner.get("controller")), {})

    @property
    def has_custom_controller(self) -> bool:
        """A custom resource's API group has a dot, and those of the built-in workloads do not."""
        return "." in self.controller.get("apiVersion", "")

    @property
    def reference(self) -> Json:
        kind = self.kind
        return {
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "name": self.name,
            "uid": self.uid,
        }

    @property
    def ready(self) -> bool:
        return self.condition("Ready").true

    @cached_property
    def conditions(self) -> dict[str, Condition]:
        return {
            raw["type"]: Condition(
                raw["type"],
                raw["status"],
                raw.get("reason", ""),
                raw.get("message", ""),
                datetime.fromisoformat(since) if (since := raw.get("lastTransitionTime")) else None,
            )
            for raw in self.status.get("conditions") or []
        }

    def condition(self, type: str) -> Condition:
        return self.conditions.get(type) or Condition(type)


class Node(Obj):
    """A Node, or a NodeClaim, which has the same labels, taints and amounts."""

    @cached_property
    def allocatable(self) -> Amounts:
        return amounts(self.status.get("allocatable"))

    @cached_property
    def capacity(self) -> Amounts:
        return amounts(self.status.get("capacity"))

    @property
    def taints(self) -> list[Json]:
        return list(self.spec.get("taints") or [])

    def tainted(self, key: str) -> bool:
        return any(taint["key"] == key for taint in self.taints)

    @property
    def parked(self) -> bool:
        """Whether the node's instance is stopped, and kept for an autoscaler to start again."""
        return not self.ready and self.tainted("node.cloudprovider.kubernetes.io/shutdown")

    @property
    def hostname(self) -> str:
        return self.labels.get(HOSTNAME, self.name)

    @property
    def provider(self) -> str:
        """The scheme of `spec.providerID`, which names the cloud."""
        return str(self.spec.get("providerID", "").partition(":")[0])

    @property
    def system(self) -> str:
        return str(self.get("status", "nodeInfo", "osImage", default=""))

    @property
    def instance_type(self) -> str:
        return self.labels.get(INSTANCE_TYPE, "")

    @property
    def os(self) -> str:
        return self.labels.get(OS, "")


class Pod(Obj):
    @property
    def app(self) -> str:
        """The name by which steps refer to the pod's workload."""
        return self.labels.get(WORKLOAD_NAME) or self.labels.get("app", "")

    @property
    def node(self) -> str:
        return str(self.spec.get("nodeName", ""))

    @property
    def phase(self) -> str:
        return str(self.status.get("phase", "Pending"))

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def running(self) -> bool:
        return self.phase == "Running" and not self.terminating

    @property
    def healthy(self) -> bool:
        return self.running and self.ready

    @property
    def unschedulable(self) -> bool:
        return not self.node and self.condition("PodScheduled").reason == "Unschedulable"

    @property
    def other_scheduler(self) -> str:
        """The name of its scheduler, unless that is the default one."""
        name: str = self.spec.get("schedulerName") or ""
        return "" if name == "default-scheduler" else name

    @property
    def gates(self) -> list[str]:
        return [each["name"] for each in self.spec.get("schedulingGates") or []]

    @property
    def daemon(self) -> bool:
        """Whether this is a DaemonSet pod or a static pod."""
        return self.controller.get("kind") in ("DaemonSet", "Node")

    @property
    def rejected(self) -> bool:
        """Whether its kubelet has refused to run it."""
        return bool(self.status.get("message", "").startswith("Pod was rejected"))

    @property
    def host_ports(self) -> set[int]:
        ports = (port for each in self.containers for port in each.get("ports") or [])
        return {port["hostPort"] for port in ports if port.get("hostPort")}

    @property
    def workload(self) -> tuple[str, str]:
        """The kind and the name of what keeps the pod running. They outlast a restart."""
        if not (owner := self.controller):
            return self.kind.name, self.name
        kind, name, revision = owner["kind"], owner["name"], self.labels.get("pod-template-hash")
        if kind == "ReplicaSet" and revision:
            return "Deployment", name.removesuffix(f"-{revision}")
        return kind, name

    @property
    def workload_words(self) -> str:
        kind, name = self.workload
        return f"{kind} {self.namespace}/{name}"

    @property
    def containers(self) -> list[Json]:
        return [*(self.spec.get("initContainers") or []), *self.spec.get("containers", [])]

    @property
    def images(self) -> list[str]:
        return [container.get("image", "") for container in self.containers]

    @property
    def statuses(self) -> list[Json]:
        return [
            *self.status.get("initContainerStatuses", []),
            *self.status.get("containerStatuses", []),
        ]

    @property
    def restarts(self) -> int:
        """The restart count, without that of init containers that have since succeeded."""
        initializing = self.status.get("initContainerStatuses", [])
        counted = [each for each in initializing if not _has_succeeded(each)]
        counted += self.status.get("containerStatuses", [])
        return sum(status.get("restartCount", 0) for status in counted)

    @property
    def troubled(self) -> Json | None:
        """The status of the first container that is stuck or has failed, now or else earlier."""
        unfinished = [each for each in self.statuses if not _has_succeeded(each)]
        now = (each for each in unfinished if _state_in_words(each.get("state")))
        before = (each for each in unfinished if dig(each, "lastState", "terminated"))
        return next(now, None) or next(before, None)

    @property
    def oom_killed(self) -> bool:
        return any(
            dig(status, state, "terminated", "reason") == "OOMKilled"
            for status in self.statuses
            for state in ("state", "lastState")
        )

    def ended(self, container: str) -> Json:
        """How that container last terminated; empty if it has not."""
        status = next((each for each in self.statuses if each["name"] == container), {})
        return dict(
            dig(status, "state", "terminated") or dig(status, "lastState", "terminated") or {}
        )

    @property
    def volume_claims(self) -> list[str]:
        """Names of the PersistentVolumeClaims it mounts, generic ephemeral ones included."""
        return [
            dig(volume, "persistentVolumeClaim", "claimName") or f"{self.name}-{volume['name']}"
            for volume in self.spec.get("volumes") or []
            if "persistentVolumeClaim" in volume or "ephemeral" in volume
        ]

    @property
    def resource_claims(self) -> list[str]:
        """Names of the ResourceClaims that it refers to, or that were made for it."""
        entries = [
            *self.spec.get("resourceClaims", []),
            *self.status.get("resourceClaimStatuses", []),
        ]
        return [each["resourceClaimName"] for each in entries if each.get("resourceClaimName")]

    @cached_property
    def requests(self) -> Amounts:
        """Summed as in kubernetes/component-helpers 1.34, resource/helpers.go `PodRequests`."""
        sidecars: Amounts = {}
        peaks = []
        for container in self.spec.get("initContainers") or []:
            peaks.append(total([sidecars, _requested(container)]))
            if container.get("restartPolicy") == "Always":
                sidecars = peaks[-1]
        steady = total([sidecars, *map(_requested, self.spec.get("containers", []))])
        pod_level = amounts(dig(self.spec, "resources", "requests"))
        summed = total([largest([steady, *peaks]) | pod_level, amounts(self.spec.get("overhead"))])
        # Charts ask for 0 of a device to say that they need none.
        return {name: amount for name, amount in summed.items() if amount or "/" not in name}

    @property
    def summary(self) -> str:
        """The pod's state in one line, with the reason that the cluster gives."""
        if self.terminating:
            return "terminating"
        if reason := self.status.get("reason"):
            return f"{self.phase}, {reason}: {self.status.get('message', '').strip()}"
        if self.gates:
            return f"held by the scheduling gate {', '.join(self.gates)}"
        if not self.node:
            return f"not scheduled: {self.condition('PodScheduled').message or 'no verdict yet'}"
        if status := self.troubled:
            return f"{self.phase}, container {status['name']}: {_status_in_words(status)}"
        return self.phase + (" but not ready" if self.running and not self.ready else "")


def _has_succeeded(status: Json) -> bool:
    return bool(dig(status, "state", "terminated", "exitCode") == 0)


def _state_in_words(state: Json | None) -> str:
    """Empty for a container that runs, or that only waits for the init containers."""
    details = dig(state, "waiting") or dig(state, "terminated") or {}
    if details.get("reason") == "PodInitializing":
        return ""
    code = f"exit code {details['exitCode']}" if "exitCode" in details else ""
    said = details.get("message", "").strip()
    return ", ".join(filter(None, (details.get("reason"), code, said)))


def _status_in_words(status: Json) -> str:
    """The current state with the last one, since CrashLoopBackOff alone does not say why."""
    now, last = _state_in_words(status.get("state")), _state_in_words(status.get("lastState"))
    if not last or dig(status, "state", "terminated"):
        return now
    if dig(status, "state", "waiting", "reason") == "CrashLoopBackOff":
        now = "CrashLoopBackOff"
    return f"{now or 'restarted'} after {last}"


def _requested(container: Json) -> Amounts:
    # The server copies limits into absent requests for pods, but not for pod templates.
    resources = container.get("resources") or {}
    return amounts(resources.get("limits")) | amounts(resources.get("requests"))


class Event(Obj):
    @property
    def reason(self) -> str:
        return str(self.raw.get("reason", ""))

    @property
    def message(self) -> str:
        return str(self.raw.get("message", "")).strip()

    @property
    def warning(self) -> bool:
        return self.raw.get("type") == "Warning"

    @property
    def source(self) -> str:
        return str(self.get("source", "component") or self.raw.get("reportingComponent", ""))

    @property
    def from_karpenter(self) -> bool:
        """A managed Karpenter's pod events have another source, but the same text."""
        return self.source == "karpenter" or self.message.startswith(
            ("Failed to schedule pod", "Pod should schedule on")
        )

    @property
    def last_seen(self) -> datetime:
        moment = self.get("series", "lastObservedTime") or self.raw.get("lastTimestamp")
        return datetime.fromisoformat(moment) if moment else self.created

    @property
    def subject(self) -> Json:
        return dict(self.raw.get("involvedObject") or {})

    def about(self, obj: Obj) -> bool:
        # A kubelet gives its node's name as the uid.
        subject = self.subject
        return subject.get("kind") == obj.kind.name and subject.get("uid") in (obj.uid, obj.name)

    def __str__(self) -> str:
        count = self.raw.get("count") or self.get("series", "count", default=1)
        return f"{self.reason}: {self.message}" + (f" ({count} times)" if count > 1 else "")


def events_about(events: Iterable[Event], obj: Obj, *reasons: str) -> list[Event]:
    """The object's events with one of those reasons (or any), the latest last."""
    found = (e for e in events if e.about(obj) and (not reasons or e.reason in reasons))
    return sorted(found, key=lambda event: event.version)
