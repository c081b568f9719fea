"""The kubelet's eviction manager, as in kubernetes/kubernetes 1.32, pkg/kubelet/eviction/.

Its clock runs fast: each pass stands for the ten seconds between a real kubelet's checks, so
whether the kubelet or the kernel strikes first depends on a pod's pace and never on our load.
"""

from collections.abc import Callable
from dataclasses import dataclass

from kubevet.cluster import kinds
from kubevet.cluster.names import DISK_PRESSURE, MEMORY_PRESSURE
from kubevet.cluster.objects import Json, Node, Pod, dig
from kubevet.cluster.quantities import MI, quantity, threshold_bytes
from kubevet.lab import catalog
from kubevet.lab.standins import cloud, statuses
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.kubelet import NO_PRESSURE, Kubelet, attended
from kubevet.lab.standins.lifecycle import Run
from kubevet.lab.standins.world import Controller, Verdict, World, with_conditions
from kubevet.settings import parse_duration

CHECK_SECONDS = 10
CRITICAL = 2_000_000_000
PRESSURE = (
    "MemoryPressure",
    "True",
    "KubeletHasInsufficientMemory",
    "kubelet has insufficient memory available",
)
_TAINTS = {"MemoryPressure": MEMORY_PRESSURE, "DiskPressure": DISK_PRESSURE}


@dataclass(frozen=True)
class Usage:
    pod: Pod
    used: int
    resource: str = "memory"

    @property
    def request(self) -> int:
        return int(self.pod.requests.get(self.resource, 0))

    @property
    def excess(self) -> int:
        return self.used - self.request


@decision
def configuration(node: Node) -> Json:
    image = cloud.image_on(node)
    return {
        "evictionHard": image.hard,
        "evictionSoft": image.soft,
        "evictionSoftGracePeriod": {s: "2m" if "memory" in s else "10s" for s in image.soft},
        "evictionMaxPodGracePeriod": 30 if image.soft else 0,
        "podPidsLimit": image.pid_limit,
        "imageGCHighThresholdPercent": 85,
        "evictionPressureTransitionPeriod": "3m20s",
        "enforceNodeAllocatable": ["pods"],
    }


def hard_threshold(node: Node) -> int:
    text = configuration(node)["evictionHard"].get("memory.available", "0")
    return threshold_bytes(text, int(node.capacity["memory"]))


def pods_ceiling(node: Node) -> int:
    """What the kernel lets all pods use together: allocatable, and one threshold more."""
    return int(node.allocatable["memory"]) + catalog.HARD_MEMORY_MI * MI


@decision
def short_of_memory(node: Node, available: int) -> bool:
    return available < hard_threshold(node)


@decision
def ranking(usages: list[Usage]) -> list[Usage]:
    """Order pods for eviction: over their request first, then by lower priority, then by excess."""
    evictable = (each for each in usages if each.pod.spec.get("priority", 0) < CRITICAL)
    return sorted(
        evictable, key=lambda u: (u.excess <= 0, u.pod.spec.get("priority", 0), -u.excess)
    )


@decision
def storage_offences(runs: list[tuple[Pod, Run]]) -> list[tuple[Pod, str]]:
    return [(pod, words) for pod, run in runs if (words := _storage_offence(pod, run))]


def _storage_offence(pod: Pod, run: Run) -> str | None:
    for spec in pod.spec["containers"]:
        path, size = run.behaviours[spec["name"]].writes
        mounts = {
            m["name"] for m in spec.get("volumeMounts", []) if path.startswith(m["mountPath"])
        }
        for volume in pod.spec.get("volumes", []):
            limit = dig(volume, "emptyDir", "sizeLimit")
            if volume["name"] in mounts and limit and size > quantity(limit):
                return f'Usage of EmptyDir volume "{volume["name"]}" exceeds the limit "{limit}". '
        limit = dig(spec, "resources", "limits", "ephemeral-storage")
        if limit and size > quantity(limit):
            return (
                f"Pod ephemeral local storage usage exceeds the total limit of containers {limit}. "
            )
    return None


@decision
def conditions(node: Node, since_breach: float) -> list[Verdict]:
    """The node's MemoryPressure condition, which comes after the eviction and lingers."""
    lingers = parse_duration(configuration(node)["evictionPressureTransitionPeriod"])
    return [PRESSURE if since_breach < lingers else NO_PRESSURE]


def disk_of(node: Node, runs: list[tuple[Pod, Run]]) -> Json:
    """The system and its images take a tenth."""
    size = int(node.capacity.get("ephemeral-storage", 0))
    free = size * 9 // 10 - sum(run.disk for _, run in runs)
    return {"capacityBytes": size, "availableBytes": max(0, free)}


class Breaches:
    """The time since each node last crossed a threshold, and the conditions that follow from it."""

    def __init__(self, world: World, conditions: Callable[[Node, float], list[Verdict]]) -> None:
        self._world, self._conditions = world, conditions
        self._seconds: dict[str, float] = {}

    def record(self, node: Node) -> None:
        self._seconds[node.uid] = 0

    def report(self, node: Node) -> None:
        """Write the node's conditions, and advance its clock by one check.

        The clock is fast, so it stands still until the real node controller has set its taint.
        """
        if node.uid in self._seconds:
            verdicts = self._conditions(node, self._seconds[node.uid])
            if changed := with_conditions(node, *verdicts):
                self._world.set_status(node, {"conditions": changed})
            due = (_TAINTS.get(type) for type, status, *_ in verdicts if status == "True")
            if all(map(node.tainted, filter(None, due))):
                self._seconds[node.uid] += CHECK_SECONDS


class EvictionManager(Controller):
    period = 0.18

    def __init__(self, world: World, kubelet: Kubelet) -> None:
        super().__init__(world)
        self._runs = kubelet.runs
        self._breaches = Breaches(world, conditions)

    def reconcile(self) -> None:
        placed = self.world.pods_by_node()
        for node in filter(attended, self.world.all(kinds.NODE)):
            with self.world.tolerant():
                runs = self.running(placed[node.name])
                for pod, words in storage_offences(runs):
                    self._evict(pod, words)
                self._breaches.report(node)
                if any(does.steps for _, run in runs for does in run.behaviours.values()):
                    self._check_memory(node, runs)

    def running(self, pods: list[Pod]) -> list[tuple[Pod, Run]]:
        return [(pod, run) for pod in pods if pod.running and (run := self._runs.get(pod.uid))]

    def _check_memory(self, node: Node, runs: list[tuple[Pod, Run]]) -> None:
        for _, run in runs:
            run.seconds += CHECK_SECONDS
        usages = [Usage(pod, run.memory) for pod, run in runs]
        available = pods_ceiling(node) - sum(each.used for each in usages)
        for each in usages:
            limit = dig(each.pod.spec["containers"][0], "resources", "limits", "memory")
            if limit and each.used > quantity(limit):
                self.world.set_status(each.pod, statuses.killed(each.pod, oom=True), locked=False)
                return
        noticed = short_of_memory(node, available)
        if available < 0 and node.os != "windows":
            victim = max(usages, key=lambda each: each.excess)
            words = self._memory_message(node, victim, 0) if noticed else ""
            status = statuses.killed(victim.pod, evicted=words, for_pressure=noticed, oom=True)
            self.world.set_status(victim.pod, status, locked=False)
        elif noticed and (ranked := ranking(usages)):
            self.world.say(
                "kubelet", node, "EvictionThresholdMet", "Attempting to reclaim memory", True
            )
            victim = ranked[0]
            notes = {
                "starved_resource": "memory",
                "offending_containers": victim.pod.spec["containers"][0]["name"],
                "offending_containers_usage": f"{victim.used // 1024}Ki",
            }
            self._evict(victim.pod, self._memory_message(node, victim, max(available, 0)), **notes)
        if noticed:
            self._breaches.record(node)

    def _memory_message(self, node: Node, victim: Usage, available: int) -> str:
        container = victim.pod.spec["containers"][0]
        threshold = configuration(node)["evictionHard"].get("memory.available", "0")
        request = dig(container, "resources", "requests", "memory", default="0")
        return (
            f"The node was low on resource: memory. Threshold quantity: {threshold}, "
            f"available: {available // 1024}Ki. Container {container['name']} was using "
            f"{victim.used // 1024}Ki, request is {request}, has larger consumption of memory. "
        )

    def _evict(self, pod: Pod, words: str, **notes: str) -> None:
        self.world.say("kubelet", pod, "Evicted", words, True, notes=notes)
        self.world.say(
            "kubelet", pod, "Killing", f"Stopping container {pod.spec['containers'][0]['name']}"
        )
        status = statuses.killed(pod, evicted=words, for_pressure=bool(notes))
        self.world.set_status(pod, status, locked=False)

    def statistics(self, node: Node) -> Json:
        runs = self.running(self.world.pods_by_node()[node.name])
        used, capacity = sum(run.memory for _, run in runs), int(node.capacity["memory"])
        system = (capacity - pods_ceiling(node)) // 2

        def reading(working_set: int, of: int) -> Json:
            return {"workingSetBytes": working_set, "availableBytes": max(0, of - working_set)}

        pods = [
            {
                "ephemeral-storage": {"usedBytes": run.disk},
                "podRef": {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid},
                "memory": {"workingSetBytes": run.memory},
            }
            for pod, run in runs
        ]
        together = {"name": "pods", "memory": reading(used, pods_ceiling(node))}
        summary: Json = {"nodeName": node.name, "memory": reading(used + system, capacity)}
        summary["fs"] = disk_of(node, runs)
        return {"node": summary | {"systemContainers": [together]}, "pods": pods}
