"""Where no further node can come, a scenario's pods must not keep the team's pods waiting."""

from collections.abc import Callable, Sequence
from datetime import datetime

from kubevet.cluster import kinds
from kubevet.cluster.objects import Node, Pod
from kubevet.cluster.quantities import total
from kubevet.cluster.selectors import reaches
from kubevet.discovery.groups import reserving
from kubevet.scenario.crowding import has_node_coming, is_foreign, is_of_run, live_pods_on
from kubevet.scenario.sandbox import Sandbox


def kept_waiting(
    box: Sandbox, nodes: Sequence[Node], since: datetime, was_launched: Callable[[Node], bool]
) -> Pod | None:
    """Find a pod of the team's that one of those nodes would take, were the run's pods not there.

    A pod from before `since` would have had that room, had the room been all that it lacked.
    """
    run = box.session.id
    unplaced = box.client.each(kinds.POD, fields="spec.nodeName=") if nodes else []
    waiting = [p for p in unplaced if p.unschedulable and p.created >= since and is_foreign(p, run)]
    for node in nodes if waiting else []:
        there = live_pods_on(box.client, node)
        others = [pod for pod in there if not is_of_run(pod, run)]
        taints = reserving(node.taints, box.facts.startup_taints)
        for pod in (each for each in waiting if reaches(each.spec, node.labels, taints, node.name)):
            # A node that was launched for the run may be closed, however much room it has.
            is_kept_off = was_launched(node) or not _fit(node, [pod, *there])
            if is_kept_off and _fit(node, [pod, *others]) and not _has_node_coming(box, pod):
                return pod
    return None


def _has_node_coming(box: Sandbox, pod: Pod) -> bool:
    events = box.client.each(kinds.EVENT, pod.namespace, fields=f"involvedObject.uid={pod.uid}")
    return has_node_coming(pod, events)


def _fit(node: Node, pods: list[Pod]) -> bool:
    """Only what the first pod asks for matters, since the others are running."""
    needed = total(each.requests for each in pods)
    has_slots = len(pods) <= node.allocatable.get("pods", len(pods))
    return has_slots and all(needed[n] <= node.allocatable.get(n, 0) for n in pods[0].requests)
