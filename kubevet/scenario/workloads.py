"""Starting the pods that steps of several subjects need, and finding them again."""

from collections import defaultdict
from typing import Any

from hamcrest.core.matcher import Matcher

from kubevet.cluster import kinds
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import CORDONED, HOSTNAME, SANDBOX, WORKLOAD_NAME
from kubevet.cluster.objects import Json, Node, Obj, Pod
from kubevet.cluster.selectors import REQUIRED, selects
from kubevet.diagnosis.chains import DISRUPTION, WORKLOAD
from kubevet.diagnosis.links import Chain
from kubevet.errors import Absent, KubevetError
from kubevet.scenario import checks
from kubevet.scenario.admission import under_rules
from kubevet.scenario.matchers import Every, matcher
from kubevet.scenario.sandbox import Sandbox

MAIN = "workload"
NEIGHBOUR = "neighbour"
_POD_LABELS = ("spec", "template", "metadata", "labels")


def apart_from_others(box: Sandbox, *, but_own: bool = False) -> Json:
    """Return an affinity for a node with no other pods. It also keeps later pods away."""
    # Static pods have a tier. A DaemonSet's have a generation, but not those that
    # cluster-autoscaler imagines on an empty group's node: they have only their template's labels.
    exempt = defaultdict(set, tier={"node", "control-plane"})
    for each in box.facts.daemon_sets:
        labels = each.get("spec", "selector", "matchLabels") or each.get(*_POD_LABELS)
        for key, value in sorted((labels or {}).items())[:1]:
            exempt[key].add(value)
    no_daemon = [
        {"key": "pod-template-generation", "operator": "DoesNotExist"},
        *({"key": key, "operator": "NotIn", "values": sorted(v)} for key, v in exempt.items()),
    ]
    # A Deployment may share such a label with a DaemonSet.
    deployed = [{"key": "pod-template-hash", "operator": "Exists"}]
    not_own = [{"key": SANDBOX, "operator": "NotIn", "values": [box.name]}] if but_own else []
    terms = [
        {
            "topologyKey": HOSTNAME,
            "namespaceSelector": {},
            "labelSelector": {"matchExpressions": [*each, *not_own]},
        }
        for each in (no_daemon, deployed)
    ]
    return {"podAntiAffinity": {REQUIRED: terms}}


def away_from_pods(app: str) -> Json:
    """Return an affinity for a node that has no pod of that name."""
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}}
    return {"podAntiAffinity": {REQUIRED: [term]}}


def taking(cpu: str, memory: str = "32Mi") -> Json:
    """Return a pod's resources, with memory and limits too, since policies demand those."""
    return {key: {"cpu": cpu, "memory": memory} for key in ("requests", "limits")}


def made(box: Sandbox, kind: str, name: str = MAIN) -> Obj:
    if (kind, name) not in box.made:
        raise KubevetError(f"This step needs an earlier one that makes the {kind} {name!r}.")
    return box.made[kind, name]


def find_workload(box: Sandbox, name: str = MAIN) -> Obj | None:
    if theirs := box.workloads.get(name):
        return theirs
    ours = (box.made.get((kind, name)) for kind in ("Deployment", "StatefulSet", "Job", "Pod"))
    return next(filter(None, ours), None)


def workload_of(box: Sandbox, name: str = MAIN) -> Obj:
    if not (found := find_workload(box, name)):
        what = "the workload" if name == MAIN else repr(name)
        raise KubevetError(f"This step needs an earlier one that starts {what}.")
    return found


def replicas_of(workload: Obj) -> int:
    """Count the pods that the workload runs at once."""
    spec = workload.spec
    at_once = spec.get("parallelism", 1)
    return int(spec.get("replicas", min(at_once, spec.get("completions") or at_once)))


def running(box: Sandbox, name: str = MAIN, chain: Chain = WORKLOAD) -> list[Pod]:
    """Wait until every replica is healthy. A pod of a team's Job may have finished instead."""
    owner, source = find_workload(box, name), box.pods(name)
    count = replicas_of(owner) if owner else 1
    everyone: Matcher[Any] = Every(checks.healthy(), count)
    if name in box.workloads:
        everyone = checks.enough_up(count)
    pods = box.eventually(source, everyone, within=box.node_set.deadline, chain=chain)
    box.ran.update(pod.uid for pod in pods)
    return pods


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


def priority_class(box: Sandbox, value: int, *, preempts: bool = False) -> str:
    if not -9 <= value <= -1:
        raise KubevetError(f"Priority {value} could displace other people's pods; use -9 to -1.")
    name = f"{box.name}-minus-{-value}"
    box.apply("priority-class", name=name, value=value, preempts=preempts)
    return name


def set_budget(box: Sandbox, minimum: int) -> None:
    """Change a manifest's own PodDisruptionBudget, since a pod under two cannot be evicted."""
    if workload := box.workloads.get(MAIN):
        labels = pod_template(workload).labels
        budgets = (each for each in box.made.values() if each.kind is kinds.BUDGET)
        if theirs := next((b for b in budgets if selects(b.spec.get("selector"), labels)), None):
            budget = box.change(theirs, {"spec": {"minAvailable": minimum, "maxUnavailable": None}})
        else:
            (budget,) = box.apply("budget", name=MAIN, minimum=minimum, label=WORKLOAD_NAME)
    else:
        (budget,) = box.apply("budget", name=MAIN, minimum=minimum)
    counted = Every(checks.in_force(budget.metadata["generation"]))
    watch = box.watch(kinds.BUDGET)
    box.eventually(lambda: [b for b in watch() if b.uid == budget.uid], counted, within="reaction")


def require_movable_volumes(box: Sandbox) -> None:
    for volume in box.ever(kinds.VOLUME):
        terms = volume.get("spec", "nodeAffinity", "required", "nodeSelectorTerms", default=[])
        if any(e["key"] == HOSTNAME for term in terms for e in term.get("matchExpressions", [])):
            raise Absent("its volume is local to one node; name another cleanup.storage_class")


def cordon(box: Sandbox, node: Node, closed: bool) -> None:
    box.node_set.borrow(node)
    marked = {"annotations": {CORDONED: box.name if closed else None}}
    with under_rules():
        box.change(node, {"metadata": marked, "spec": {"unschedulable": closed or None}})


def drain(box: Sandbox, node: Node) -> None:
    """Drain the node as `kubectl drain` does, but evict only the scenario's own pods."""
    cordon(box, node, closed=True)

    def refusals() -> list[Pod]:
        staying = [pod for pod in box.all_pods() if pod.node == node.name and not pod.terminating]
        return [pod for pod in staying if box.client.evict(pod)]

    nobody = checks.none_left("pod")
    box.eventually(refusals, nobody, within=box.node_set.deadline, chain=DISRUPTION, every=0.5)
