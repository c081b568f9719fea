"""Starting the pods that steps of several subjects need, and finding them again."""

import math
from collections.abc import Callable
from typing import Any

from hamcrest.core.matcher import Matcher

from kubevet.cluster import cordons, kinds
from kubevet.cluster.names import CORDONED, FATE, WORKLOAD_NAME
from kubevet.cluster.objects import Json, Node, Obj, Pod, dig
from kubevet.cluster.pod_templates import pod_sets
from kubevet.cluster.selectors import REQUIRED, selects
from kubevet.diagnosis.chains import DISRUPTION, WORKLOAD
from kubevet.diagnosis.links import Chain
from kubevet.errors import Absent, Inconclusive, KubevetError, nearest
from kubevet.notes import NoteKind
from kubevet.planning.defaults import is_local
from kubevet.planning.demand import Arguments, Demand, Need
from kubevet.planning.sizing import PODS_PER_NODE
from kubevet.scenario import checks, repelling
from kubevet.scenario.admission import under_rules
from kubevet.scenario.matchers import Check, Every, Final, matcher, mismatch
from kubevet.scenario.priorities import LOWEST, lowest_on
from kubevet.scenario.sandbox import Sandbox

MAIN = "workload"
NEIGHBOUR = "neighbour"


def apart_from(box: Sandbox, app: str) -> Json:
    """Return a `place` on a node that has no pod of that name."""
    place = box.node_set.place()
    terms = dig(place, "affinity", "podAntiAffinity", REQUIRED, default=[])
    place["affinity"]["podAntiAffinity"] = {REQUIRED: [*terms, *repelling.pods_named(app)]}
    return place


def lift_default_denial(box: Sandbox, app: str) -> None:
    """Allow all traffic of kubevet's pods with that `app` label, unless there is a manifest.

    A manifest's pods may have the same label, and must stay behind the fence.
    """
    if not box.plan.manifests:
        box.apply("open-policy", name=app)


def nodes_for_replicas(_: Demand, arguments: Arguments) -> Need:
    """Declare the nodes of a step that starts `replicas` small pods."""
    count = arguments["replicas"]
    return Need(lone_pods=math.ceil(count / PODS_PER_NODE) if count > PODS_PER_NODE else 0)


def taking(cpu: str, memory: str = "32Mi") -> Json:
    """Return a pod's resources, with memory and limits too, since policies demand those."""
    return {key: {"cpu": cpu, "memory": memory} for key in ("requests", "limits")}


def made(box: Sandbox, kind: str, name: str = MAIN) -> Obj:
    if (kind, name) not in box.made:
        raise KubevetError(f"This step needs an earlier one that makes the {kind} {name!r}.")
    return box.made[kind, name]


def find_workloads(box: Sandbox, name: str = MAIN) -> list[Obj]:
    """A chart's name stands for all its workloads."""
    ours = (box.made.get((kind, name)) for kind in ("Deployment", "StatefulSet", "Job", "Pod"))
    return box.workloads.get(name) or list(filter(None, ours))[:1]


def workloads_of(box: Sandbox, name: str = MAIN) -> list[Obj]:
    if not (found := find_workloads(box, name)):
        what = "the workload" if name == MAIN else repr(name)
        known = f" {nearest(name, box.workloads)}" if box.workloads and name != MAIN else ""
        raise KubevetError(f"This step needs an earlier one that starts {what}.{known}")
    return found


def workload_of(box: Sandbox, name: str = MAIN) -> Obj:
    first, *others = found = workloads_of(box, name)
    if others:
        raise KubevetError(
            f"This step is about one workload, and its manifest has {len(found)}: "
            f"{', '.join(each.name for each in found)}. Write one's name in quotes, or begin with: "
            f'Given the manifest "..." is started with "{first.name}" as the workload'
        )
    return first


def replicas_of(*workloads: Obj) -> int:
    """Count the pods that the workloads run at once."""
    return sum(count for each in workloads for _, count in pod_sets(each.raw))


def running(box: Sandbox, name: str = MAIN, chain: Chain = WORKLOAD) -> list[Pod]:
    """Wait until every replica is healthy. A pod of a team's Job may have finished instead."""
    owners, source = find_workloads(box, name), box.pods(name)
    everyone: Matcher[Any] = Every(checks.healthy(), replicas_of(*owners) if owners else 1)
    if name in box.workloads:
        held = [each for each in owners if each.spec.get("suspend")] if owners[1:] else []
        for job in held:
            box.note(f"the suspended {job.kind.name} {job.name} was not awaited.", NoteKind.WEAKER)
        counts = {app_of(each): replicas_of(each) for each in owners if each not in held}
        everyone = checks.enough_up(counts)
    wanted = Check[list[Pod]](str(everyone), lambda p: _lost(box, owners) or mismatch(everyone, p))
    pods = box.eventually(source, wanted, within=box.node_set.deadline, chain=chain)
    box.ran.update(pod.uid for pod in pods)
    # A later step may judge the status, which follows the pods a moment later.
    for each in owners:
        if each.kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET):
            status = box.named(each.kind, each.name, each.namespace)
            box.eventually(status, Every(_counts_its_pods()), within="reaction", chain=chain)
    return pods


def _lost(box: Sandbox, workloads: list[Obj]) -> Final | None:
    """Nothing replaces a pod that has no controller."""
    for each in (each for each in workloads if each.kind == kinds.POD):
        for pod, gone in box.informer(kinds.POD, each.namespace).history():
            if gone and pod.uid == each.uid:
                why = pod.condition("DisruptionTarget")
                return Final(f"pod {pod.name} was deleted" + (f", with {why}" if why.true else ""))
    return None


@matcher("a status that counts its ready pods")
def _counts_its_pods(workload: Obj) -> str | None:
    ready, wanted = workload.status.get("readyReplicas", 0), workload.spec["replicas"]
    return None if ready >= wanted else f"{workload} counts {ready} of {wanted}"


def lasting(box: Sandbox, name: str = MAIN) -> tuple[Callable[[], list[Pod]], int]:
    """Return the pods that are meant to keep running, and their number. A chart's Jobs end."""
    if name not in box.workloads:
        return box.pods(name), replicas_of(*find_workloads(box, name))
    every = box.workloads[name]
    serving = [each for each in every if each.kind.name not in ("Job", "JobSet")] or every
    apps = set(map(app_of, serving))
    return lambda: [pod for pod in box.pods(name)() if pod.app in apps], replicas_of(*serving)


def app_of(workload: Obj) -> str:
    return next(kinds.POD(template).app for template, _ in pod_sets(workload.raw))


def start(box: Sandbox, template: str, name: str = MAIN, **values: Any) -> list[Pod]:
    box.apply(template, name=name, **values)
    return running(box, name)


def pod_of(box: Sandbox, name: str = MAIN) -> Pod:
    """Return the last version of the first pod that a step saw running, or else scheduled.

    An earlier one may have been lost with its node, and replaced, before any step looked.
    """
    if scheduled := [pod for pod in box.pods(name, ever=True)() if pod.node]:
        return next((pod for pod in scheduled if pod.uid in box.ran), scheduled[0])
    raise KubevetError(f"This step needs an earlier one that starts the {name}.")


def node_of(box: Sandbox, name: str = MAIN) -> Node:
    pod = pod_of(box, name)
    nodes = box.named(kinds.NODE, pod.node)()
    box.now(nodes, _still_there(pod))
    return nodes[0]


@matcher("the node of {pod.name} to be still there")
def _still_there(nodes: list[Node], pod: Pod) -> str | None:
    return None if nodes else f"node {pod.node} is gone, and pod {pod.name} with it"


def beside(box: Sandbox, other: str, name: str, **values: Any) -> None:
    """Make a pod on the node that the pod `other` runs on."""
    box.apply("pod", name=name, place=box.node_set.place(node_of(box, other).name), **values)


def priority_class(box: Sandbox, node: Node, value: int, *, preempts: bool = False) -> str:
    """Make a class for a pod on the node. `value` is relative to other teams' lowest pod there."""
    if not -9 <= value <= -1:
        raise KubevetError(f"Priority {value} could displace other people's pods; use -9 to -1.")
    value += lowest_on(box.client, box.facts, node)
    if value < LOWEST:
        raise Absent(f"a pod on node {node.name} has a priority that none could be below")
    name = f"{box.name}-minus-{-value}"
    box.apply("priority-class", name=name, value=value, preempts=preempts)
    return name


def set_budget(box: Sandbox, minimum: int) -> None:
    """Change a manifest's own PodDisruptionBudget, since a pod under two cannot be evicted."""
    if MAIN in box.workloads:
        labels = next(kinds.POD(each).labels for each, _ in pod_sets(workload_of(box).raw))
        budgets = (each for each in box.made.values() if each.kind is kinds.BUDGET)
        if theirs := next((b for b in budgets if selects(b.spec.get("selector"), labels)), None):
            budget = box.patch(theirs, {"spec": {"minAvailable": minimum, "maxUnavailable": None}})
        else:
            (budget,) = box.apply("budget", name=MAIN, minimum=minimum, label=WORKLOAD_NAME)
    else:
        (budget,) = box.apply("budget", name=MAIN, minimum=minimum)
    counted = Every(checks.in_force(budget.metadata["generation"]))
    watch = box.watch(kinds.BUDGET)
    box.eventually(lambda: [b for b in watch() if b.uid == budget.uid], counted, within="reaction")


def require_movable_volumes(box: Sandbox) -> None:
    if any(map(is_local, box.ever(kinds.VOLUME))):
        raise Absent("its volume is local to one node; name another cleanup.storage_class")


def one_successor(earlier: Demand, arguments: Arguments) -> Need:
    """A pod's successor may need a node while the pod is still stopping."""
    is_pod = str(arguments.get("kind", "pod")).lower() == "pod"
    if is_pod and earlier.nodes:
        return Need(nodes=1)
    return Need(lone_pods=min(1, earlier.lone_pods) if is_pod else 0)


def count_successor(box: Sandbox, pod: Pod) -> None:
    """Call this before a pod is deleted or evicted. The plan has not seen a template's pods."""
    workload = box.made.get(pod.workload)
    if workload and workload.kind is kinds.DEPLOYMENT and workload.uid in box.written:
        now = box.client.find(workload.kind, workload.name, workload.namespace) or workload
        grown = now.raw | {"spec": now.spec | {"replicas": now.spec["replicas"] + 1}}
        box.gate.recount(now.kind(grown), f"the successor of pod {pod.name}")


def cordon(box: Sandbox, node: Node, closed: bool) -> None:
    """Someone else's cordon is neither marked as ours, since teardown would lift it, nor lifted."""

    def change(latest: Node) -> Json:
        if closed:
            return cordons.closing(latest, box.name)
        if cordons.is_someone_elses(latest):
            raise Inconclusive(f"someone else has cordoned node {node.name}; run it again")
        return {"metadata": {"annotations": {CORDONED: None}}, "spec": {"unschedulable": None}}

    with under_rules():
        box.rewrite(box.client.find(kinds.NODE, node.name) or node, change)
    if not closed:
        box.door.leave(node)


def require_no_neighbour_on(box: Sandbox, node: Node) -> None:
    """Call this before a step empties the node, or the cluster would be blamed for its loss."""
    there = (pod for pod in box.all_pods() if pod.node == node.name and not pod.controller)
    if pod := next((each for each in there if each.labels.get(FATE) == "stays"), None):
        raise KubevetError(
            f"Pod {pod.name} is meant to stay, and this step would evict it from node {node.name}. "
            "Start it after this step, or in a pool of its own."
        )


def drain(box: Sandbox, node: Node) -> None:
    """Drain the node as `kubectl drain` does, but evict only the scenario's own pods."""
    require_no_neighbour_on(box, node)
    cordon(box, node, closed=True)

    def refusals() -> list[Pod]:
        staying = [pod for pod in box.all_pods() if pod.node == node.name and not pod.terminating]
        return [pod for pod in staying if box.evict(pod)]

    nobody = checks.none_left("pod")
    box.eventually(refusals, nobody, within=box.node_set.deadline, chain=DISRUPTION, every=0.5)
