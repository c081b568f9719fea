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


class Runaway:
    def __init__(self, box: Waiter) -> None:
        self._box = box
        self._next_look = 0.0
        self._suspects: set[str] = set()

    def keep_watch(self, limit: int) -> None:
        """Fail once more than `limit` nodes were asked for, and one stands empty beside the pod."""
        box = self._box
        waiting = [pod for pod in box.all_pods() if pod.unschedulable]
        if not waiting or time.monotonic() < self._next_look:
            return
        pod = waiting[0]
        events = events_about(box.ever(kinds.EVENT), pod)
        asked = len({*nominated(events)}) or scale_ups(events, sys.maxsize)
        if asked <= limit:
            return
        self._next_look = time.monotonic() + LOOK_SECONDS
        in_vain = {n.uid: n for n in box.client.each(kinds.NODE) if self._is_in_vain(n, pod)}
        # A taint or a device may have changed just now, so two looks must agree.
        node = next((in_vain[uid] for uid in in_vain.keys() & self._suspects), None)
        self._suspects = {*in_vain}
        if node:
            said = (
                f"the autoscaler has asked for {asked} nodes for pod {pod.name}, which is still "
                f"{pod.summary}, though the new node {node.name} ({node.instance_type}) is empty"
            )
            advice = "Compare what it reckons with to that node's allocatable, less its DaemonSets."
            LinkCheck("launch-needed", "no launch in vain", advice, lambda: said).now(box)

    def _is_in_vain(self, node: Node, pod: Pod) -> bool:
        client, ready = self._box.client, node.condition("Ready")
        is_new = node.created >= pod.created and ready.true
        if not (is_new and ready.since and ready.since < client.now() - SETTLED):
            return False
        has_devices = all(node.allocatable.get(name) for name in pod.requests if "/" in name)
        suits = has_devices and reaches(pod.spec, node.labels, node.taints, node.name)
        return suits and all(each.daemon for each in live_pods_on(client, node))
