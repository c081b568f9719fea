"""The kubelet's evictions under disk pressure, on the fast clock that evictions.py describes."""

from kubevet.cluster import kinds
from kubevet.cluster.objects import Node, Pod
from kubevet.cluster.quantities import threshold_bytes
from kubevet.lab.standins import evictions, statuses
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.evictions import Breaches, EvictionManager, Usage
from kubevet.lab.standins.kubelet import attended
from kubevet.lab.standins.lifecycle import Run
from kubevet.lab.standins.world import Controller, Verdict, World
from kubevet.settings import parse_duration

SIGNAL, RESOURCE = "nodefs.available", "ephemeral-storage"
PRESSURE = ("DiskPressure", "True", "KubeletHasDiskPressure", "kubelet has disk pressure")
NO_PRESSURE = ("DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure")


@decision
def conditions(node: Node, since_breach: float) -> list[Verdict]:
    lingers = parse_duration(evictions.configuration(node)["evictionPressureTransitionPeriod"])
    return [PRESSURE if since_breach < lingers else NO_PRESSURE]


class DiskPressure(Controller):
    period = EvictionManager.period

    def __init__(self, world: World, manager: EvictionManager) -> None:
        super().__init__(world)
        self._manager = manager
        self._breaches = Breaches(world, conditions)

    def reconcile(self) -> None:
        placed = self.world.pods_by_node()
        for node in filter(attended, self.world.all(kinds.NODE)):
            runs = self._manager.running(placed[node.name])
            with self.world.tolerant():
                if any(does.leaves is not None for _, r in runs for does in r.behaviours.values()):
                    self._check(node, runs)
                self._breaches.report(node)

    def _check(self, node: Node, runs: list[tuple[Pod, Run]]) -> None:
        for _, run in runs:
            for does in (each for each in run.behaviours.values() if each.leaves is not None):
                free = evictions.disk_of(node, runs)["availableBytes"]
                run.allocated += max(0, free - does.leaves)
        disk, settings = evictions.disk_of(node, runs), evictions.configuration(node)
        for severity in ("Hard", "Soft"):
            written = settings[f"eviction{severity}"].get(SIGNAL, "0")
            threshold = threshold_bytes(written, disk["capacityBytes"])
            if disk["availableBytes"] < threshold:
                self._breaches.record(node)
                victim = evictions.ranking([Usage(p, run.disk, RESOURCE) for p, run in runs])[0]
                most = settings["evictionMaxPodGracePeriod"] if severity == "Soft" else 0
                words = (
                    f"The node was low on resource: {RESOURCE}. Threshold quantity: {threshold}, "
                    f"available: {disk['availableBytes'] // 1024}Ki. "
                )
                self._evict(victim.pod, words, most)
                return

    def _evict(self, pod: Pod, words: str, most_grace: int) -> None:
        self.world.say("kubelet", pod, "Evicted", words, True, notes={"starved_resource": RESOURCE})
        grace = min(pod.spec["terminationGracePeriodSeconds"], most_grace)
        ended = statuses.killed(pod, evicted=words, for_pressure=True)
        containers = statuses.outlasted(pod, grace)["containerStatuses"]
        self.world.set_status(pod, ended | {"containerStatuses": containers}, locked=False)
