"""How long a scenario's pods, nodes and volumes took, by the times that the cluster wrote."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from kubevet.accelerators.names import is_gpu_resource
from kubevet.accelerators.probes import devices_asked
from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import TO_BE_DELETED
from kubevet.cluster.names import FATE
from kubevet.cluster.objects import Node, Obj, Pod, dig
from kubevet.report.record import Timing
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.workloads import find_workloads

JOINING = "waiting for the machine to join"
"""Only the start of a pod on a new node has this phase."""


class Stopwatch:
    def __init__(self, box: Sandbox) -> None:
        self._box = box
        self._gone: dict[str, datetime] = {}

    def after_step(self) -> None:
        """No object records when it disappeared, so read the server's clock after each step."""
        box = self._box
        if used := {pod.node for pod in box.ever(kinds.POD) if pod.terminating} - self._gone.keys():
            now = box.snapshot()
            watched = {node.name for node in now.ever(kinds.NODE)}
            there = {node.name for node in now.of(kinds.NODE)}
            there |= {each.status.get("nodeName", "") for each in now.of(kinds.NODE_CLAIM)}
            self._gone |= dict.fromkeys((used & watched) - there, box.client.now())

    def timings(self) -> list[Timing]:
        past = _ObjectHistory(self._box)
        return [*past.starts(), *past.moves(), *past.returns(self._gone)]


class _ObjectHistory:
    def __init__(self, box: Sandbox) -> None:
        self._box, seen = box, box.snapshot()
        self._versions: dict[str, list[Obj]] = {}
        for obj, _ in seen.history:
            self._versions.setdefault(obj.uid, []).append(obj)
        self._pods = sorted(filter(seen.own, seen.ever(kinds.POD)), key=lambda pod: pod.created)
        self._nodes = {node.name: node for node in seen.ever(kinds.NODE)}
        self._node_claims = {c.status.get("nodeName"): c for c in seen.ever(kinds.NODE_CLAIM)}
        self._volume_claims = [each.name for each in seen.ever(kinds.VOLUME_CLAIM)]

    def starts(self) -> Iterator[Timing]:
        """Time each workload, from its creation until the first of its pods ran."""
        apps: dict[str, list[Pod]] = {}
        for pod in self._pods:
            if pod.labels.get(FATE) != "waits":
                apps.setdefault(pod.app or pod.controller.get("name", pod.name), []).append(pod)
        for app, pods in apps.items():
            ran = [(at, pod) for pod in pods if (at := self._running(pod))]
            if ran:
                at, pod = min(ran, key=lambda each: each[0])
                owners = find_workloads(self._box, app)
                asked = min(each.created for each in (*owners, *pods))
                yield from self._start(pod, asked, pods[0].created, at)

    def _start(self, pod: Pod, asked: datetime, made: datetime, ran: datetime) -> Iterator[Timing]:
        node = self._nodes.get(pod.node) or self._box.client.find(kinds.NODE, pod.node)
        devices = devices_asked(pod)
        gpu = any(map(is_gpu_resource, devices))
        ends: dict[str, datetime | None] = {"making the pod": made}
        new = node if node and node.created >= asked else None
        if new:
            node_claim = self._node_claims.get(new.name)
            launched = self._became(node_claim, "Launched") if node_claim else None
            ends |= {
                "launching the machine": launched,
                JOINING: new.created,
                "waiting for the machine to be ready": self._became(new, "Ready"),
            }
        placing = "waiting for a GPU to be offered" if gpu else "scheduling"
        ends[placing] = self._became(pod, "PodScheduled")
        ends["pulling images and starting"] = ran
        large = self._box.settings.eviction.large_image in pod.images
        if gpu:
            yield _timing("gpu", f"Starting pod {pod.name} on a GPU", asked, ends)
        elif new:
            ordinary = new.os == "linux" and not (devices or large)
            title = f"Starting pod {pod.name} on a new node"
            yield _timing("provisioning" if ordinary else "", title, asked, ends)

    def moves(self) -> Iterator[Timing]:
        """Time each pod that came back on another node with the same PersistentVolumeClaim."""
        earlier: dict[str, Pod] = {}
        for pod in (each for each in self._pods if each.volume_claims and each.node):
            old, earlier[pod.volume_claims[0]] = earlier.get(pod.volume_claims[0]), pod
            same = self._volume_claims.count(pod.volume_claims[0]) <= 1
            if old and old.node != pod.node and same and (ran := self._running(pod)):
                told = self._deleted(old) or pod.created
                ends = {
                    "draining the old machine": told,
                    "stopping the old pod": pod.created,
                    "finding another machine": self._became(pod, "PodScheduled"),
                    "attaching the volume and starting": ran,
                }
                asked = min(self._retired(old.node) or told, told)
                yield _timing("volume_move", f"Moving the volume of pod {pod.name}", asked, ends)

    def returns(self, gone: Mapping[str, datetime]) -> Iterator[Timing]:
        """Time the removal of each node that the scenario emptied. A drained node was not empty."""
        for name, at in gone.items():
            pods = [pod for pod in self._pods if pod.node == name]
            drained = any(pod.condition("DisruptionTarget").true for pod in pods)
            left = list(filter(None, map(self._deleted, pods)))
            if pods and len(left) == len(pods) and not drained:
                ends = {
                    "waiting for the autoscaler to act": self._retired(name),
                    "removing the machine": at,
                }
                yield _timing("scale_down", f"Giving back the empty node {name}", max(left), ends)

    def _history(self, obj: Obj) -> list[Obj]:
        return self._versions.get(obj.uid, [obj])

    def _became(self, obj: Obj, condition: str) -> datetime | None:
        states = (each.condition(condition) for each in self._history(obj))
        return next((state.since for state in states if state.true), None)

    def _running(self, pod: Pod) -> datetime | None:
        """Return the time by which all of the pod's containers had first started."""
        for version in self._history(pod):
            states = [each.get("state") for each in version.status.get("containerStatuses", [])]
            times = [
                dig(s, "running", "startedAt") or dig(s, "terminated", "startedAt") for s in states
            ]
            if times and all(times):
                return max(map(datetime.fromisoformat, times))
        return None

    def _deleted(self, obj: Obj) -> datetime | None:
        return next(filter(None, (each.deleted for each in self._history(obj))), None)

    def _retired(self, name: str) -> datetime | None:
        objects: list[Node] = list(
            filter(None, (self._node_claims.get(name), self._nodes.get(name)))
        )
        for obj in objects:
            for taint in obj.taints:
                if taint["key"] == TO_BE_DELETED and taint.get("value", "").isdecimal():
                    return datetime.fromtimestamp(int(taint["value"]), obj.created.tzinfo)
        return min(filter(None, map(self._deleted, objects)), default=None)


def _timing(
    objective: str, title: str, began: datetime, ends: Mapping[str, datetime | None]
) -> Timing:
    """A phase with no known end joins the next. Clocks differ, so lengths are cut off at 0."""
    known = {phase: at for phase, at in ends.items() if at}
    last, phases = list(known.values())[-1], {}
    for phase, at in known.items():
        end = max(began, min(at, last))
        phases[phase], began = round((end - began).total_seconds(), 1), end
    return Timing(objective=objective, title=title, phases=phases)
