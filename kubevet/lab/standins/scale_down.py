"""cluster-autoscaler's removal of empty and underused nodes, by its default rules in 1.34.5."""

import time

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import SAFE_TO_EVICT, SOURCE, TO_BE_DELETED, UNNEEDED
from kubevet.cluster.names import NOT_READY
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.cluster.quantities import total
from kubevet.lab.standins import fitting, topology
from kubevet.lab.standins.consolidation import budgets_over, tenants
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.fitting import Bin
from kubevet.lab.standins.node_groups import Group
from kubevet.lab.standins.world import Controller, World, vacated

EMPTY_SECONDS, UNDERUSED_SECONDS = 1, 8
"""How long a node must be unneeded; the real one waits ten minutes for either."""
TAINTED_SECONDS = 0.5
"""The time for the scheduler to learn of the taint."""
RETRY_SECONDS = 3
"""How long scale-down pauses after a failure; the real one waits three minutes."""


@decision
def is_protected(pod: Pod, budgets: list[Obj]) -> bool:
    """Whether the pod's safe-to-evict annotation or a PodDisruptionBudget forbids its eviction."""
    spent = any(not each.status.get("disruptionsAllowed") for each in budgets)
    return spent or pod.annotations.get(SAFE_TO_EVICT) == "false"


def _is_movable(pod: Pod, budgets: list[Obj]) -> bool:
    covering = budgets_over(pod, budgets)
    local = any({"emptyDir", "hostPath"} & each.keys() for each in pod.spec.get("volumes", []))
    system = pod.namespace == "kube-system" and not covering
    return bool(pod.controller) and not (local or system or is_protected(pod, covering))


@decision
def unneeded(node: Node, pods: list[Pod], others: list[Bin], budgets: list[Obj]) -> bool:
    used = total(pod.requests for pod in pods)
    measures = [NVIDIA_GPU] if node.allocatable.get(NVIDIA_GPU) else ["cpu", "memory"]
    return all(used.get(name, 0) * 2 < node.allocatable[name] for name in measures) and all(
        _is_movable(pod, budgets) and fitting.place(pod, others) for pod in pods
    )


@decision
def termination_error(node: Node) -> str | None:
    """The error with which the cloud declines to remove the node's instance."""
    return None


class ScaleDown(Controller):
    def __init__(self, world: World, groups: list[Group]) -> None:
        super().__init__(world)
        self._groups = groups
        self._since: dict[tuple[str, str], float] = {}
        """When each taint was set, by node uid and taint key."""
        self._paused_until = 0.0

    def reconcile(self) -> None:
        world, placed = self.world, topology.pods_by_node(self.world)
        waiting = [pod for pod in placed[""] if not (pod.daemon or pod.terminating)]
        going = {node.name for node in world.all(kinds.NODE) if node.tainted(TO_BE_DELETED)}
        for group in self._groups:
            nodes = sorted(group.nodes(world), key=lambda node: len(tenants(placed[node.name])))
            spare = sum(node.name not in going for node in nodes) - group.min
            for node in nodes:
                pods = tenants(placed[node.name])
                with world.tolerant():
                    if node.tainted(TO_BE_DELETED):
                        self._remove(group, node, pods)
                        continue
                    started = node.ready and not node.tainted(NOT_READY)
                    wanted = waiting and any(map(Bin.of(node, placed[node.name]).fits, waiting))
                    bins = fitting.node_bins(world, placed) if pods and spare > 0 else []
                    others = [each for each in bins if each.name not in {node.name, *going}]
                    free = spare > 0 and started and not wanted
                    if free and unneeded(node, pods, others, world.all(kinds.BUDGET)):
                        going.add(node.name)
                        spare -= 1
                        self._mark(node, UNDERUSED_SECONDS if pods else EMPTY_SECONDS)
                    elif node.tainted(UNNEEDED):
                        self._untaint(node, UNNEEDED)

    def _taint(self, node: Node, key: str, effect: str, **spec: bool) -> None:
        taint = {"key": key, "value": str(int(time.time())), "effect": effect}
        self._since[node.uid, key] = time.monotonic()
        self.world.patch(node, {"spec": {"taints": [*node.taints, taint], **spec}})

    def _untaint(self, node: Node, *keys: str, **spec: None) -> None:
        taints = [each for each in node.taints if each["key"] not in keys]
        self.world.patch(node, {"spec": {"taints": taints, **spec}})

    def _tainted_for(self, node: Node, key: str) -> float:
        return time.monotonic() - self._since.setdefault((node.uid, key), time.monotonic())

    def _mark(self, node: Node, seconds: float) -> None:
        if not node.tainted(UNNEEDED):
            self._taint(node, UNNEEDED, "PreferNoSchedule")
        elif self._tainted_for(node, UNNEEDED) > seconds and time.monotonic() > self._paused_until:
            self._taint(node, TO_BE_DELETED, "NoSchedule", unschedulable=True)
            said = "marked the node as toBeDeleted/unschedulable"
            self.world.say(SOURCE, node, "ScaleDown", said)

    def _remove(self, group: Group, node: Node, pods: list[Pod]) -> None:
        """Drain and remove the node, unless an unmovable pod landed on it just before its taint."""
        world = self.world
        scheduler_knows = self._tainted_for(node, TO_BE_DELETED) > TAINTED_SECONDS
        # A real kubelet unmounts well within the real ten minutes. If its node went before that,
        # its volumes would stay attached for six more.
        has_unmounted = not node.status.get("volumesInUse")
        if not all(_is_movable(pod, world.all(kinds.BUDGET)) for pod in pods):
            self._untaint(node, UNNEEDED, TO_BE_DELETED, unschedulable=None)
        elif pods:
            world.client.evict(pods[0], patience=0)
        elif scheduler_knows and has_unmounted and vacated(world.client, node):
            if error := termination_error(node):
                self._give_up(node, error)
            else:
                group.stop_machine(world, node)

    def _give_up(self, node: Node, error: str) -> None:
        """Uncordon the node, which stays a candidate for removal."""
        said = f"failed to delete empty node: failed to delete nodes from group: {error}"
        self.world.say(SOURCE, node, "ScaleDownFailed", said, True)
        self._paused_until = time.monotonic() + RETRY_SECONDS
        self._untaint(node, TO_BE_DELETED, unschedulable=None)
