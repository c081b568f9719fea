"""Links that check that the right pod, and no other, is evicted or preempted."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import UNNEEDED
from kubevet.cluster.names import DISK_PRESSURE, DO_NOT_DISRUPT, MEMORY_PRESSURE
from kubevet.cluster.objects import Json, Node, Obj, Pod
from kubevet.cluster.quantities import threshold_bytes
from kubevet.cluster.selectors import selects
from kubevet.diagnosis.cleanup import leaving
from kubevet.diagnosis.containers import in_trouble
from kubevet.diagnosis.links import Findings, Link, broken, link, ok
from kubevet.diagnosis.snapshot import Snapshot

_CAPACITY_OF = {"memory.available": "memory", "nodefs.available": "ephemeral-storage"}
_ANY_SIZE = 2**40
"""With `localStorageCapacityIsolation` off, a node reports no disk, yet its percentages apply."""


@dataclass(frozen=True)
class Pressure:
    """A shortage on a node, by the names that Kubernetes has for it."""

    words: str
    resource: str
    condition: str
    taint: str

    @property
    def message(self) -> str:
        """The status of a pod that was evicted for it has these words."""
        return f"low on resource: {self.resource}"


MEMORY = Pressure("memory", "memory", "MemoryPressure", MEMORY_PRESSURE)
DISK = Pressure("disk space", "ephemeral-storage", "DiskPressure", DISK_PRESSURE)
PRESSURES = {each.words: each for each in (MEMORY, DISK)}


def not_an_eviction(pod: Pod) -> str | None:
    """What ended the pod, if no eviction did. Reason `Evicted` or exit code 137 proves nothing."""
    if pod.oom_killed:
        return f"the kernel OOM-killed {pod.name} before the kubelet could evict it"
    if pod.rejected:
        return f"the kubelet rejected {pod.name} at admission, so it never ran ({pod.summary})"
    if pod.finished and pod.status.get("reason") != "Evicted":
        return f"{pod.name} ended by itself ({pod.summary})"
    return None


def fewest_healthy(history: Iterable[tuple[Pod, bool]], reached: int) -> int | None:
    """The lowest number of healthy pods since there first were `reached`; None if never."""
    healthy: set[str] = set()
    fewest = None
    for pod, gone in history:
        if pod.healthy and not gone:
            healthy.add(pod.uid)
        else:
            healthy.discard(pod.uid)
        if fewest is not None or len(healthy) >= reached:
            fewest = len(healthy) if fewest is None else min(fewest, len(healthy))
    return fewest


def _written(kubelet: Node, severity: str, signal: str) -> str:
    return str(kubelet.get("spec", f"eviction{severity}", signal, default="0"))


def threshold(kubelet: Node, severity: str, signal: str) -> int:
    """A kubelet's `Hard` or `Soft` threshold for that signal, in bytes; 0 if it has none."""
    capacity = int(kubelet.capacity.get(_CAPACITY_OF[signal], _ANY_SIZE))
    return threshold_bytes(_written(kubelet, severity, signal), capacity)


def missing_thresholds(kubelet: Node) -> str | None:
    if missing := [signal for signal in _CAPACITY_OF if not threshold(kubelet, "Hard", signal)]:
        found = kubelet.spec.get("evictionHard") or "none"
        return f"node {kubelet.name} has no hard {' or '.join(missing)} (evictionHard: {found})"
    return None


def late_soft_thresholds(kubelet: Node) -> str | None:
    for signal in _CAPACITY_OF:
        soft, hard = (threshold(kubelet, severity, signal) for severity in ("Soft", "Hard"))
        texts = [_written(kubelet, severity, signal) for severity in ("Soft", "Hard")]
        if _CAPACITY_OF[signal] in kubelet.capacity:
            texts = [f"{soft >> 20}Mi", f"{hard >> 20}Mi"]
        elif texts[0].endswith("%") != texts[1].endswith("%"):
            continue  # a percentage of an unknown capacity cannot be compared with a quantity
        if 0 < soft <= hard:
            return (
                f"on node {kubelet.name} ({kubelet.instance_type}), the hard {signal} of "
                f"{texts[1]} is reached no later than the soft one of {texts[0]}"
            )
    return None


def _is_watched(kubelet: Node, signal: str) -> bool:
    return any(threshold_bytes(_written(kubelet, s, signal), _ANY_SIZE) for s in ("Hard", "Soft"))


def unwatched_inodes(kubelet: Node) -> str | None:
    if _is_watched(kubelet, "nodefs.inodesFree"):
        return None
    found = kubelet.spec.get("evictionHard") or "none"
    return f"node {kubelet.name} has no threshold for nodefs.inodesFree (evictionHard: {found})"


def unlimited_processes(kubelet: Node) -> str | None:
    """A reservation counts too, since the kubelet then limits all pods together."""
    reserved = any(kubelet.get("spec", key, "pid") for key in ("kubeReserved", "systemReserved"))
    if reserved or kubelet.spec.get("podPidsLimit", 0) > 0 or _is_watched(kubelet, "pid.available"):
        return None
    return f"node {kubelet.name} has no podPidsLimit, pid.available threshold or pid reservation"


def images_kept_too_long(kubelet: Node) -> str | None:
    """Images are on the node's file system, or on their own with an `imagefs` threshold."""
    collects_at = kubelet.spec.get("imageGCHighThresholdPercent", 85)
    if collects_at >= 100:
        return f"node {kubelet.name} never collects images (imageGCHighThresholdPercent: 100)"
    for signal in ("imagefs.available", "nodefs.available"):
        size = int(kubelet.capacity.get("ephemeral-storage", _ANY_SIZE))
        written = _written(kubelet, "Hard", signal)
        if (free := threshold_bytes(written, size)) > size * (100 - collects_at) // 100:
            return (
                f"node {kubelet.name} evicts at {100 - 100 * free // size}% ({signal}: {written}), "
                f"and collects unused images only at {collects_at}% (imageGCHighThresholdPercent)"
            )
    return None


def _of_each_kubelet(name: str, advice: str, objection: Callable[[Node], str | None]) -> Link:
    @link(name, advice)
    def inspect(snapshot: Snapshot) -> Findings:
        for kubelet in snapshot.of(kinds.KUBELET):
            if text := objection(kubelet):
                yield broken(text, node=kubelet)

    return inspect


_LIST_ALL = "Setting one signal drops the kubelet's other defaults: list them all."
thresholds_set = _of_each_kubelet("thresholds-set", _LIST_ALL, missing_thresholds)
inodes_watched = _of_each_kubelet("inodes-watched", _LIST_ALL, unwatched_inodes)
thresholds_ordered = _of_each_kubelet(
    "thresholds-ordered",
    "Give both as quantities, or both as percentages, the soft one larger.",
    late_soft_thresholds,
)
processes_limited = _of_each_kubelet(
    "processes-limited", "Set podPidsLimit in the kubelet's configuration.", unlimited_processes
)
images_collected = _of_each_kubelet(
    "images-collected",
    "Lower imageGCHighThresholdPercent to below the point at which the node evicts.",
    images_kept_too_long,
)


def _ended_by_itself(snapshot: Snapshot, pod: Pod) -> str | None:
    """How a container ended, if neither the cluster nor a signal ended it."""
    removed = pod.terminating or snapshot.gone(pod) or pod.condition("DisruptionTarget").true
    if removed or pod.status.get("reason"):
        return None
    for ended in filter(None, (pod.ended(each["name"]) for each in pod.spec["containers"])):
        if (code := ended["exitCode"]) < 128:
            return f"crashed with exit code {code}" if code else "came to its own end"
    return None


def _is_protected(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether do-not-disrupt or a PodDisruptionBudget keeps an autoscaler from moving the pod."""
    marked = pod.annotations.get(DO_NOT_DISRUPT) == "true"
    covered = any(_covers(budget, pod) for budget in snapshot.of(kinds.BUDGET))
    return bool(pod.controller) and (marked or covered)


def _covers(budget: Obj, pod: Pod) -> bool:
    return budget.namespace == pod.namespace and selects(budget.spec.get("selector"), pod.labels)


@link("spared", "Read the log of whatever removed it: the kubelet or the autoscaler.")
def spared(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods_with_fate("stays"):
        if ended := _ended_by_itself(snapshot, pod):
            text = f"pod {pod.name} {ended}, and nothing removed it"
            crashed = in_trouble(snapshot, pod, text, final=True)
            advice = crashed.advice or "Read that pod's own log, which is in the evidence."
            yield replace(crashed, advice=advice)
        elif pod.finished or pod.terminating or pod.restarts or snapshot.gone(pod):
            why = pod.condition("DisruptionTarget")
            text = f"pod {pod.name} should have been spared"
            yield broken(text, pod.summary, why.true and why, final=True)
    for node, pod in product(snapshot.of(kinds.NODE), snapshot.pods_with_fate("stays")):
        if pod.node == node.name and leaving(node):
            yield broken(f"node {node.name} is being removed from under pod {pod.name}", final=True)
        elif pod.node == node.name and _is_protected(snapshot, pod) and node.tainted(UNNEEDED):
            yield broken(f"node {node.name} is marked for removal, though it runs pod {pod.name}")
    for first, other in product(snapshot.pods_with_fate("goes"), repeat=2):
        evicted = first.status.get("reason") == "Evicted"
        if evicted and other.spec.get("priority", 0) < first.spec.get("priority", 0):
            ends = (p.version for p in snapshot.versions(other) if p.finished)
            if min(ends, default=first.version + 1) > first.version:
                yield broken(f"pod {first.name} went before the lower-priority {other.name}")


@link(
    "evicted",
    "Check the kubelet's thresholds, reservations and statistics on that node.",
    kinds.NODE,
)
def evicted(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods_with_fate("goes"):
        if instead := not_an_eviction(pod):
            yield broken(instead, final=True)
        elif pod.finished:
            yield ok(f"pod {pod.name} was evicted")
        else:
            yield broken(f"the kubelet on {pod.node} has not evicted pod {pod.name}", pod.summary)


def seconds_reported(ends: Iterable[Json]) -> list[int]:
    """List the seconds since SIGTERM that a container wrote into its termination message."""
    words = (word for end in ends for word in end.get("message", "").split())
    return [int(word) for word in words if word.isdecimal()]


def seconds_to_stop(versions: Iterable[Pod]) -> int | None:
    """Return for how long after SIGTERM the pod has reported; None if its end was not seen."""
    ends = [end for pod in versions if (end := pod.ended("main")) and end.get("startedAt")]
    return max(seconds_reported(ends), default=0) if ends else None


def haste(kubelet: Node, versions: list[Pod]) -> str | None:
    """Say why a pod that was evicted at a soft threshold lacked the time to stop."""
    own = versions[-1].spec["terminationGracePeriodSeconds"]
    most, had = kubelet.spec.get("evictionMaxPodGracePeriod", 0), seconds_to_stop(versions)
    due = own if most < 0 else min(own, most)
    if not most:
        return f"node {kubelet.name} has a soft threshold, but no evictionMaxPodGracePeriod"
    if had is not None and had < due - 3:  # It reports once a second, in whole seconds.
        return f"pod {versions[-1].name} was killed {had}s after SIGTERM, and is due {due}s"
    return None


def _pressed(snapshot: Snapshot) -> Iterator[tuple[Node, Pressure]]:
    """Yield each node that has evicted a pod of ours for a shortage."""
    for node, pressure in product(snapshot.of(kinds.NODE), PRESSURES.values()):
        there = (pod for pod in snapshot.pods_with_fate("goes") if pod.node == node.name)
        if any(pressure.message in pod.summary for pod in there):
            yield node, pressure


@link(
    "pressure-reported", "Check the kubelet's status updates and the node controller.", kinds.NODE
)
def pressure_reported(snapshot: Snapshot) -> Findings:
    for node, pressure in _pressed(snapshot):
        versions = snapshot.versions(node)
        if not any(each.condition(pressure.condition).true for each in versions):
            text = f"node {node.name} has not reported {pressure.condition}"
            yield broken(text, node.condition(pressure.condition))
        elif not any(each.tainted(pressure.taint) for each in versions):
            yield broken(f"node {node.name} reported pressure, but has not been tainted")
        else:
            yield ok(f"node {node.name} reported pressure and was tainted")


@link("kept-off", "Check the scheduler's profile, and webhooks that add tolerations.")
def kept_off(snapshot: Snapshot) -> Findings:
    for (node, pressure), pod in product(_pressed(snapshot), snapshot.pods_with_fate("waits")):
        if pod.node == node.name and node.tainted(pressure.taint):
            yield broken(f"pod {pod.name} was scheduled despite the taint", pod.summary)


@link(
    "node-recovered",
    "See what still holds its memory or its disk, and evictionPressureTransitionPeriod.",
    kinds.NODE,
)
def node_recovered(snapshot: Snapshot) -> Findings:
    for node, pressure in _pressed(snapshot):
        if node.tainted(pressure.taint):
            yield broken(f"node {node.name} is still tainted", node.condition(pressure.condition))


@link("budget-honoured", "Check webhooks that rewrite budgets, and what removed the pods.")
def budget_honoured(snapshot: Snapshot) -> Findings:
    for budget in snapshot.of(kinds.BUDGET):
        history = [
            (pod, gone)
            for pod, gone in snapshot.history
            if isinstance(pod, Pod) and _covers(budget, pod)
        ]
        needed = budget.status.get("desiredHealthy", 0)
        fewest = fewest_healthy(history, max(needed, 1))
        if budget.spec.get("minAvailable") == 0:
            yield broken(f"{budget} protects nothing", f"the cluster stored it as {budget.spec}")
        elif fewest is not None and fewest < needed:
            yield broken(f"{budget} needs {needed} healthy pods, but there were only {fewest}")


@link(
    "budget-released",
    "Check the disruption controller, and webhooks that rewrite budgets.",
    kinds.BUDGET,
)
def budget_released(snapshot: Snapshot) -> Findings:
    for budget in snapshot.of(kinds.BUDGET):
        if not budget.status.get("disruptionsAllowed"):
            needed, pods = (budget.status.get(k, 0) for k in ("desiredHealthy", "expectedPods"))
            text = (
                f"{budget} allows no disruption: it needs {needed} of {pods} pod(s) to be healthy"
            )
            finding = broken(text, *budget.conditions.values())
            advice = "Give the workload more replicas than that, or see what has set the budget so."
            yield replace(finding, advice=advice) if 0 < pods <= needed else finding


@link("taint-enforced", "Look at kube-controller-manager's taint-eviction-controller.")
def taint_enforced(snapshot: Snapshot) -> Findings:
    for node, pod in product(snapshot.of(kinds.NODE), snapshot.pods_with_fate("goes")):
        for taint in node.taints:
            if taint["effect"] == "NoExecute" and pod.node == node.name and pod.running:
                yield broken(f"pod {pod.name} still runs under the taint {taint['key']}")


@link("preempted", "Look at DefaultPreemption in the scheduler's profile.", kinds.POD)
def preempted(snapshot: Snapshot) -> Findings:
    for high, low in product(snapshot.pending, snapshot.pods_with_fate("goes")):
        if low.running and low.spec.get("priority", 0) < high.spec.get("priority", 0):
            yield broken(
                f"pod {low.name} has not made way for {high.name}", high.summary, pods=[low, high]
            )
