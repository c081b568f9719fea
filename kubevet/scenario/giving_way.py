"""On the team's nodes, a scenario's pods must keep none of the team's pods or drains waiting.

A low priority does not see to that, since the team's pod may be unable to preempt.
"""

import itertools
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial

from kubevet.cluster import kinds
from kubevet.cluster.names import DO_NOT_DISRUPT, POOL, RUN
from kubevet.cluster.objects import Event, Node, Pod
from kubevet.cluster.quantities import total
from kubevet.cluster.selectors import anti_affinity_by_namespace, selects, untolerated, wants_node
from kubevet.diagnosis.full_nodes import is_for_an_address
from kubevet.diagnosis.launches import at_its_limits
from kubevet.discovery.groups import reserving
from kubevet.errors import GaveWay
from kubevet.planning.defaults import SAMPLE
from kubevet.scenario import crowding
from kubevet.scenario.even_spread import Closed, is_upset
from kubevet.scenario.node_set import LOOK_SECONDS, NodeSet
from kubevet.scenario.session import Session
from kubevet.scenario.shared_quotas import SharedQuotas
from kubevet.scenario.waits import Waiter

_TO_ANSWER = timedelta(seconds=15)
"""Both autoscalers look at a pending pod within ten seconds. Some pods they ignore.

A network plugin that adds addresses as they are needed has mostly done so by then too.
"""
_SPREAD = "topology spread"
_FULL = ("Insufficient", "Too many pods")
_CLOSED = ("were unschedulable", "untolerated taint", "anti-affinity")
"""The scheduler says this of a node that a scenario has cordoned, tainted or kept to itself."""


class GivingWay:
    def __init__(self, box: Waiter, session: Session, node_set: Callable[[], NodeSet]) -> None:
        self._box, self._session, self._node_set = box, session, node_set
        self._since = box.client.now().replace(microsecond=0)
        self._next_look = time.monotonic() + LOOK_SECONDS
        self._quotas = SharedQuotas(session)
        self._looks = itertools.count()
        self._blocking: set[str] = set()
        """The uids of the pods that held up a drain at the last look."""

    def keep_watch(self) -> None:
        """End the scenario as inconclusive once it is in the team's way."""
        if time.monotonic() < self._next_look or self._node_set().is_opted_in:
            return
        self._next_look = time.monotonic() + LOOK_SECONDS
        box, node_set = self._box, self._node_set()
        pods = [pod for pod in box.all_pods(ever=True) if pod.node and not pod.daemon]
        live = {pod.uid for pod in box.all_pods() if not pod.finished}
        ours = [pod for pod in pods if pod.uid in live]
        # A node that the scenario's pods have left may still be cordoned.
        names = {pod.node for pod in pods if not self._session.confines(pod)}
        found = (box.client.find(kinds.NODE, name) for name in sorted(names))
        nodes = [node for node in found if node and RUN not in node.labels]
        self._require_no_drain_held_up(nodes, ours)
        occupied = {pod.node for pod in ours}
        self._require_room_at_the_kubelet([node for node in nodes if node.name in occupied])
        launched = [node for node in nodes if node.created >= self._since or node_set.gave(node)]
        self._quotas.require_room({pod.node for pod in pods}, launched)
        in_own_pool = node_set.nodes() if node_set.pools and node_set.exclusive else []
        pending = self._pending(nodes, launched) if nodes or in_own_pool else []
        self._require_no_address_withheld(pending, ours)
        waiting = _newest(pod for pod in pending if pod.unschedulable)
        for node in [*nodes, *in_own_pool] if waiting else []:
            there = crowding.live_pods_on(box.client, node)
            for pod in waiting:
                if self._upsets_spread(node, pod) or self._keeps_off(node, there, pod):
                    raise GaveWay(
                        f"on node {node.name} to {pod}, which it kept waiting; "
                        "run it when there is room"
                    )

    def _require_no_drain_held_up(self, nodes: list[Node], ours: list[Pod]) -> None:
        """Two looks must agree, since a drain that ignores the protection is a fault to report."""
        drained = (n for n in nodes if n.terminating or n.spec.get("unschedulable"))
        earlier, self._blocking = self._blocking, set()
        for node in (each for each in drained if not self._node_set().gave(each)):
            for pod in (each for each in ours if each.node == node.name and not each.terminating):
                if self._is_protected(pod, node):
                    self._blocking.add(pod.uid)
                if pod.uid in earlier & self._blocking:
                    why = f"to a drain of node {node.name}, which {pod.name} held up"
                    raise GaveWay(f"{why}; run it when the drain is over")

    def _is_protected(self, pod: Pod, node: Node) -> bool:
        if node.terminating and pod.annotations.get(DO_NOT_DISRUPT) == "true":
            return True
        if node.spec.get("unschedulable") and not pod.controller:
            return True  # `kubectl drain` refuses to begin.
        budgets = self._box.client.each(kinds.BUDGET, pod.namespace)
        spent = (each for each in budgets if not each.status.get("disruptionsAllowed"))
        return any(selects(each.spec.get("selector"), pod.labels) for each in spent)

    def _require_room_at_the_kubelet(self, nodes: list[Node]) -> None:
        """A kubelet preempts nothing for a resize, or for a pod that names its node.

        Each call reads the pods of only one of the nodes, in turn, to spare the API server.
        """
        if not nodes:
            return
        node = nodes[next(self._looks) % len(nodes)]
        there = self._box.client.each(kinds.POD, fields=f"spec.nodeName={node.name}")
        others = [each for each in there if not crowding.is_of_run(each, self._session.id)]
        for pod in others:
            is_out = pod.status.get("reason", "").startswith("OutOf") and pod.created >= self._since
            is_deferred = pod.condition("PodResizePending").reason == "Deferred"
            beside = (each for each in others if not (each is pod or each.finished))
            if (is_out or is_deferred) and _fits(pod, node, list(beside)):
                why = f"on node {node.name} to {pod}, for which the kubelet had no room"
                raise GaveWay(f"{why}; run it when there is room")

    def _hosts_the_team(self, node: Node) -> bool:
        pods = crowding.live_pods_on(self._box.client, node)
        return any(crowding.is_foreign(pod, self._session.id) for pod in pods)

    def _pending(self, nodes: list[Node], launched: list[Node]) -> list[Pod]:
        """List other teams' pending pods.

        A DaemonSet's pod counts only if it is meant for one of `nodes`. If that node was launched
        for the run, another team's workload must run on it too.
        """
        found = self._box.client.each(kinds.POD, fields="status.phase=Pending")
        pods = [p for p in found if not (p.terminating or crowding.is_of_run(p, self._session.id))]
        names = {name for pod in pods if pod.daemon for name in crowding.pinned_to(pod)}
        awaited = (node for node in nodes if node.name in names)
        needed = {n.name for n in awaited if n not in launched or self._hosts_the_team(n)}
        return [p for p in pods if not p.daemon or needed.intersection(crowding.pinned_to(p))]

    def _require_no_address_withheld(self, pending: list[Pod], ours: list[Pod]) -> None:
        """A node may admit more pods than it has addresses, and then nothing is preempted."""
        holding = {pod.node for pod in ours if pod.status.get("podIP")}
        due = self._box.client.now() - _TO_ANSWER
        beside = (p for p in pending if p.node in holding and not p.status.get("podIP"))
        for pod in _newest(each for each in beside if each.created <= due):
            if any(map(is_for_an_address, self._events_of(pod))):
                why = f"on node {pod.node} to {pod}, which had no IP address"
                raise GaveWay(f"{why}; run it when there is room")

    def _upsets_spread(self, node: Node, pod: Pod) -> bool:
        """This holds even if a node is coming, since the autoscaler launches one for each pod."""
        node_set = self._node_set()
        if not (_is_for(pod, _SPREAD) and node_set.gave(node)):
            return False
        closed = Closed(partial(_suits, node), RUN in node.labels, [node, *node_set.nodes()])
        return is_upset(self._box.client, pod, closed)

    def _keeps_off(self, node: Node, there: list[Pod], pod: Pod) -> bool:
        is_recent = pod.created >= self._since or self._box.gave_way_before
        is_new_node = node.created >= self._since
        taints = reserving(node.taints, self._box.facts.startup_taints)
        # An older pod got no new node for a reason of its own, but may have queued for an old one.
        if RUN in node.labels or untolerated(pod.spec, taints) or (is_new_node and not is_recent):
            return False
        ours = [each for each in there if crowding.is_of_run(each, self._session.id)]
        others = [each for each in there if each not in ours]
        if _suits(node, pod) and _fits(pod, node, others):
            is_closed = is_recent and _is_for(pod, *_CLOSED) and self._node_set().gave(node)
            is_short = _is_for(pod, *_FULL) and not _fits(pod, node, there)
            if is_closed or is_short or any(_competes(pod, each) for each in ours):
                return self._gets_no_node(pod)
        # The pod may need another size of node, for which the NodePool's limits leave no room.
        if POOL in node.labels and is_new_node and ours and all(each.daemon for each in others):
            pool = kinds.NODE_POOL({"metadata": {"name": node.labels[POOL]}})
            verdict = crowding.last_verdict(pod, self._events_of(pod))
            return bool(verdict and at_its_limits(pool, verdict))
        return False

    def _events_of(self, pod: Pod) -> list[Event]:
        about = f"involvedObject.uid={pod.uid}"
        return list(self._box.client.each(kinds.EVENT, pod.namespace, fields=about))

    def _gets_no_node(self, pod: Pod) -> bool:
        if crowding.pinned_to(pod):
            return True
        box, events = self._box, self._events_of(pod)
        if crowding.last_verdict(pod, events):
            return not crowding.has_node_coming(pod, events)
        may_answer = box.facts.pools or box.facts.inventory.autoscaler_status()
        return not may_answer or pod.created + _TO_ANSWER <= box.client.now()


def _newest(pods: Iterable[Pod]) -> list[Pod]:
    """List the newest pod of each workload and named node, for as many as one look can judge."""
    by_age = sorted(pods, key=lambda pod: pod.created)
    newest = {(p.namespace, p.workload, *crowding.pinned_to(p)): p for p in by_age}
    return sorted(newest.values(), key=lambda pod: pod.created)[-SAMPLE:]


def _is_for(pod: Pod, *reasons: str) -> bool:
    return any(words in pod.summary for words in reasons)


def _suits(node: Node, pod: Pod) -> bool:
    return wants_node(pod.spec, node.labels, node.name)


def _competes(pod: Pod, ours: Pod) -> bool:
    """Say whether the waiting pod lacks something that no request shows, and that ours holds."""
    wide = anti_affinity_by_namespace(pod.spec)
    held = {
        "cannot allocate all claims": ours.spec.get("resourceClaims"),
        "free ports": pod.host_ports & ours.host_ports,
        "max volume count": ours.volume_claims,
        "anti-affinity": any(selects(rule.get("labelSelector"), ours.labels) for rule in wide),
    }
    return _is_for(pod, *(reason for reason in held if held[reason]))


def _fits(pod: Pod, node: Node, beside: list[Pod]) -> bool:
    needed = total(each.requests for each in (pod, *beside))
    has_slot = len(beside) < node.allocatable.get("pods", len(beside) + 1)
    return has_slot and all(needed[name] <= node.allocatable.get(name, 0) for name in pod.requests)
