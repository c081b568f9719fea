"""An autoscaler may launch node after node for a pod that fits on none of them."""

import sys
import time
from datetime import timedelta

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import scale_ups
from kubevet.cluster.objects import Node, Pod, events_about
from kubevet.cluster.selectors import reaches
from kubevet.diagnosis.launches import nominated
from kubevet.scenario.crowding import live_pods_on
from kubevet.scenario.judging import LinkCheck
from kubevet.scenario.node_set import LOOK_SECONDS
from kubevet.scenario.waits import Waiter

SETTLED = timedelta(seconds=5)
"""By then, the scheduler has tried a waiting pod on a node that has become Ready."""
MOST_FOR_ONE_POD = 2
"""Karpenter may launch twice for a pod, if it replaces another node just then."""


class Runaway:
    def __init__(self, box: Waiter) -> None:
        self._box = box
        self._next_look = 0.0
        self._suspects: set[str] = set()
        self._counted = MOST_FOR_ONE_POD

    def keep_watch(self, limit: int) -> None:
        """Fail once more than `limit` nodes were asked for, and one stands empty beside the pod."""
        box = self._box
        waiting = [pod for pod in box.all_pods() if pod.unschedulable]
        if not waiting:
            return
        pod = waiting[0]
        events = events_about(box.ever(kinds.EVENT), pod)
        node_claims = {*nominated(events)}
        if len(node_claims) > self._counted:
            self._counted = len(node_claims)
            self._require_few_instances(pod, node_claims)
        asked = len(node_claims) or scale_ups(events, sys.maxsize)
        if asked <= limit or time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + LOOK_SECONDS
        in_vain = {n.uid: n for n in box.client.each(kinds.NODE) if self._is_in_vain(n, pod)}
        # A taint or a device may have changed just now, so two looks must agree.
        node = next((in_vain[uid] for uid in in_vain.keys() & self._suspects), None)
        self._suspects = {*in_vain}
        if node:
            self._fail(asked, pod, node)

    def _require_few_instances(self, pod: Pod, names: set[str]) -> None:
        """This needs no node to settle, since consolidation may remove each one before that."""
        client = self._box.client
        found = (each for each in client.each(kinds.NODE_CLAIM) if each.name in names)
        nodes = (client.find(kinds.NODE, n) for each in found if (n := each.status.get("nodeName")))
        empty = [n for n in nodes if n and all(each.daemon for each in live_pods_on(client, n))]
        if len(empty) > MOST_FOR_ONE_POD:
            self._fail(len(names), pod, empty[0])

    def _fail(self, asked: int, pod: Pod, node: Node) -> None:
        said = (
            f"the autoscaler has asked for {asked} nodes for pod {pod.name}, which is still "
            f"{pod.summary}, though the new node {node.name} ({node.instance_type}) is empty"
        )
        advice = "Compare what it reckons with to that node's allocatable, less its DaemonSets."
        LinkCheck("launch-needed", "no launch in vain", advice, lambda: said).now(self._box)

    def _is_in_vain(self, node: Node, pod: Pod) -> bool:
        client, ready = self._box.client, node.condition("Ready")
        is_new = node.created >= pod.created and ready.true
        if not (is_new and ready.since and ready.since < client.now() - SETTLED):
            return False
        has_devices = all(node.allocatable.get(name) for name in pod.requests if "/" in name)
        suits = has_devices and reaches(pod.spec, node.labels, node.taints, node.name)
        return suits and all(each.daemon for each in live_pods_on(client, node))
