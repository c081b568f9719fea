"""Whether a pod is pending only because other teams' pods have filled the shared nodes."""

from collections.abc import Collection, Iterable, Iterator

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.names import FATE, RUN, SANDBOX
from kubevet.cluster.objects import Event, Node, Obj, Pod, events_about
from kubevet.cluster.quantities import total
from kubevet.cluster.selectors import node_terms, reaches

_COMING = ("Nominated", "TriggeredScaleUp")


def pinned_to(pod: Pod) -> list[str]:
    """List the nodes that the pod asks for by name. No autoscaler launches one for it."""
    fields = (field for term in node_terms(pod.spec) for field in term.get("matchFields", []))
    return [name for field in fields if field["operator"] == "In" for name in field["values"]]


def last_verdict(pod: Pod, events: Iterable[Event]) -> Event | None:
    """Return the latest Karpenter or cluster-autoscaler event about this pod."""
    said = events_about(events, pod, *_COMING, "NotTriggerScaleUp", "FailedScheduling")
    said = [each for each in said if each.reason != "FailedScheduling" or each.from_karpenter]
    return said[-1] if said else None


def is_stranded(pod: Pod, events: Iterable[Event]) -> bool:
    """A stranded pod should run, will preempt nobody, and has no node on its way."""
    displaces = pod.spec.get("preemptionPolicy") != "Never" and pod.spec.get("priority", 0) < 0
    if not pod.unschedulable or pod.labels.get(FATE) == "waits" or displaces:
        return False
    return not has_node_coming(pod, events)


def has_node_coming(pod: Pod, events: Iterable[Event]) -> bool:
    verdict = last_verdict(pod, events)
    return bool(verdict and verdict.reason in _COMING)


def held_by_others(client: Client, pod: Pod, nodes: Iterable[Node]) -> str:
    """Say what the pod lacks and who holds it, if the pod would run without those holders."""
    lacking = [name for name in pod.requests if f"Insufficient {name}" in pod.summary]
    if "Too many pods" in pod.summary:
        lacking.append("pods")
    suited = [n for n in nodes if n.ready and reaches(pod.spec, n.labels, n.taints, n.name)]
    # A node that offers none of a device is broken, whoever still holds one there.
    if not lacking or not all(node.allocatable.get(name) for node in suited for name in lacking):
        return ""
    for node in suited:
        live = live_pods_on(client, node)
        sandbox = pod.labels.get(SANDBOX)
        others = [p for p in live if not (p.daemon or p.labels.get(SANDBOX) == sandbox)]
        needed = total(each.requests for each in [pod, *live] if each not in others)
        holders = [p for p in others if "pods" in lacking or p.requests.keys() & {*lacking}]
        if holders and all(needed.get(name, 0) <= node.allocatable[name] for name in lacking):
            what = ", ".join(lacking).replace("pods", "pod slots")
            return f"pods such as {holders[0].qualified} hold the {what} of these nodes"
    return ""


def foreign_pods(client: Client, nodes: Iterable[Node], ours: Collection[str]) -> Iterator[Pod]:
    """Yield the pods on those nodes that are in none of our namespaces."""
    pods = (pod for node in nodes for pod in live_pods_on(client, node))
    return (pod for pod in pods if not (pod.daemon or pod.namespace in ours))


def is_of_run(obj: Obj, run: str) -> bool:
    return obj.labels.get(RUN) == run or (obj.namespace or "").startswith(f"kubevet-{run}-")


def is_foreign(pod: Pod, run: str) -> bool:
    """Say whether it is someone else's live pod that does not simply come with its node."""
    return not (is_of_run(pod, run) or pod.daemon or pod.finished or pod.terminating)


def live_pods_on(client: Client, node: Node) -> list[Pod]:
    pods = client.each(kinds.POD, fields=f"spec.nodeName={node.name}")
    return [pod for pod in pods if not pod.finished]
