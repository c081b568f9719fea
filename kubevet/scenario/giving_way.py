"""On the team's nodes, a scenario's pods must keep none of the team's pods or drains waiting.

A low priority does not see to that, since the team's pod may be unable to preempt.
"""

import time
from collections.abc import Callable
from datetime import timedelta

from kubevet.cluster import kinds
from kubevet.cluster.names import DO_NOT_DISRUPT, RUN
from kubevet.cluster.objects import Node, Pod
from kubevet.cluster.quantities import total
from kubevet.cluster.selectors import reaches, selects
from kubevet.discovery.groups import reserving
from kubevet.errors import Inconclusive
from kubevet.scenario import crowding
from kubevet.scenario.node_set import LOOK_SECONDS, NodeSet
from kubevet.scenario.session import Session
from kubevet.scenario.waits import Waiter

_FULL = ("Insufficient", "Too many pods")
_CLOSED = ("were unschedulable", "untolerated taint", "anti-affinity")
"""The scheduler says this of a node that a scenario has closed."""


class GivingWay:
    def __init__(self, box: Waiter, session: Session, node_set: Callable[[], NodeSet]) -> None:
        self._box, self._session, self._node_set = box, session, node_set
        self._since = box.client.now().replace(microsecond=0)
        self._next_look = time.monotonic() + LOOK_SECONDS
        self._blocking: set[str] = set()
        """The uids of the pods that held up a drain at the last look."""

    def keep_watch(self) -> None:
        """End the scenario as inconclusive once it is in the team's way."""
        if time.monotonic() < self._next_look or self._node_set().is_opted_in:
            return
        self._next_look = time.monotonic() + LOOK_SECONDS
        box = self._box
        live = (p for p in box.all_pods() if p.node and not (p.daemon or p.finished))
        ours = [pod for pod in live if not self._session.confines(pod)]
        found = (box.client.find(kinds.NODE, name) for name in sorted({p.node for p in ours}))
        if nodes := [node for node in found if node and RUN not in node.labels]:
            self._require_no_drain_held_up(nodes, ours)
            self._require_nobody_kept_off(nodes)

    def _require_no_drain_held_up(self, nodes: list[Node], ours: list[Pod]) -> None:
        """Two looks must agree, since a drain that ignores the protection is a fault to report."""
        drained = (n for n in nodes if n.terminating or n.spec.get("unschedulable"))
        earlier, self._blocking = self._blocking, set()
        for node in (each for each in drained if not self._node_set().gave(each)):
            for pod in (each for each in ours if each.node == node.name and not each.terminating):
                if self._is_protected(pod, node):
                    self._blocking.add(pod.uid)
                if pod.uid in earlier & self._blocking:
                    why = f"it gave way to a drain of node {node.name}, which {pod.name} held up"
                    raise Inconclusive(f"{why}; run it when the drain is over")

    def _is_protected(self, pod: Pod, node: Node) -> bool:
        if node.terminating and pod.annotations.get(DO_NOT_DISRUPT) == "true":
            return True
        budgets = self._box.client.each(kinds.BUDGET, pod.namespace)
        spent = (each for each in budgets if not each.status.get("disruptionsAllowed"))
        return any(selects(each.spec.get("selector"), pod.labels) for each in spent)

    def _require_nobody_kept_off(self, nodes: list[Node]) -> None:
        waiting = self._waiting()
        for node in nodes if waiting else []:
            there = crowding.live_pods_on(self._box.client, node)
            for pod in waiting:
                if self._is_kept_off(pod, node, there) and self._gets_no_node(pod):
                    raise Inconclusive(
                        f"it gave way on node {node.name} to {pod}, for which no other node is "
                        "launched; run it when there is room"
                    )

    def _waiting(self) -> list[Pod]:
        unplaced = self._box.client.each(kinds.POD, fields="spec.nodeName=")
        return [p for p in unplaced if p.unschedulable and crowding.is_foreign(p, self._session.id)]

    def _is_kept_off(self, pod: Pod, node: Node, there: list[Pod]) -> bool:
        others = [each for each in there if not crowding.is_of_run(each, self._session.id)]
        taints = reserving(node.taints, self._box.facts.startup_taints)
        if not (reaches(pod.spec, node.labels, taints, node.name) and _fits(pod, node, others)):
            return False
        # An older pod got no new node for a reason of its own, but may have queued for this one.
        is_recent = pod.created >= self._since
        if any(words in pod.summary for words in _FULL) and not _fits(pod, node, there):
            return is_recent or node.created < self._since
        is_closed = any(words in pod.summary for words in _CLOSED) and self._node_set().gave(node)
        return is_recent and is_closed

    def _gets_no_node(self, pod: Pod) -> bool:
        box, about = self._box, f"involvedObject.uid={pod.uid}"
        events = list(box.client.each(kinds.EVENT, pod.namespace, fields=about))
        if crowding.last_verdict(pod, events):
            return not crowding.has_node_coming(pod, events)
        may_answer = box.facts.pools or box.facts.inventory.autoscaler_status()
        patience = box.settings.timeouts.seconds("reaction") if may_answer else 0
        return pod.created + timedelta(seconds=patience) <= box.client.now()


def _fits(pod: Pod, node: Node, beside: list[Pod]) -> bool:
    needed = total(each.requests for each in (pod, *beside))
    has_slot = len(beside) < node.allocatable.get("pods", len(beside) + 1)
    return has_slot and all(needed[name] <= node.allocatable.get(name, 0) for name in pod.requests)
