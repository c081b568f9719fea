"""A group's node counts as launched for a run only if it joined while a pod of the run waited."""

import threading
from collections.abc import Iterable
from datetime import timedelta

from kubevet import interrupts
from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import FATE, RUN
from kubevet.cluster.objects import Node, Pod
from kubevet.cluster.selectors import wants_node
from kubevet.scenario.leases import find_lease, write_for_the_run
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.waits import GLANCE_SECONDS

_PREFIX = "launched.kubevet.dev/"


def pods_of_the_run(box: Sandbox) -> Informer[Pod]:
    return box.informer(kinds.POD, labels=f"{RUN}={box.session.id}", private=True)


def _is_meant_for(pod: Pod, node: Node) -> bool:
    is_hopeless = pod.labels.get(FATE) == "waits"
    return wants_node(pod.spec, node.labels, node.name) and not (pod.daemon or is_hopeless)


class LaunchRecord:
    """Later scenarios, in any worker, find the nodes' uids on a Lease that ends with the run."""

    def __init__(self, box: Sandbox, group: Iterable[Node]) -> None:
        self._box, self._lease = box, f"nodes-{box.session.id}"
        self._recorded: set[str] = set()
        self._parked = {node.uid for node in group if node.parked}

    def others_among(self, nodes: Iterable[Node]) -> list[Node]:
        """Pick the nodes that were not launched for the run, by the latest record."""
        unknown = [node for node in nodes if not self.has(node)]
        if any(node.hostname not in self._box.facts.hosts for node in unknown):
            lease = find_lease(self._box.client, self._lease)
            keys = (key for key in (lease.annotations if lease else {}) if key.startswith(_PREFIX))
            self._recorded |= {key.removeprefix(_PREFIX) for key in keys}
        return [node for node in unknown if node.uid not in self._recorded]

    def has(self, node: Node) -> bool:
        if node.uid in self._recorded:
            return True
        is_woken = node.uid in self._parked and node.ready
        joined = (node.condition("Ready").since if is_woken else None) or node.created
        pods = pods_of_the_run(self._box)
        live = {pod.uid for pod in pods()}

        def waited(pod: Pod) -> bool:
            if pod.node:
                return (pod.condition("PodScheduled").since or pod.created) >= joined
            return pod.uid in live

        earlier = (pod for pod in pods.ever() if pod.created <= joined)
        return any(waited(pod) and _is_meant_for(pod, node) for pod in earlier)

    def keep_up(self, nodes: Iterable[Node]) -> None:
        older = self._box.facts.hosts
        unknown = (n for n in nodes if n.uid not in self._recorded and n.hostname not in older)
        if new := {node.uid for node in unknown if self.has(node)}:
            write_for_the_run(self._box, self._lease, {f"{_PREFIX}{uid}": "true" for uid in new})
            self._recorded |= new


def await_other_launches(box: Sandbox) -> None:
    """Keep the scenario's nodes until no pod of another scenario waits for a new one.

    That pod would take ours, and the node that is on its way would join with nobody to claim it.
    A pod that has waited for `timeouts.start` is taken to be stuck. A scenario with a pending pod
    of its own does not wait, or two could wait for each other.
    """
    nodes, changed = box.node_set.nodes(), threading.Event()
    labels, fields = f"{RUN}={box.session.id}", "spec.nodeName="
    waiting = Informer(box.client, kinds.POD, labels=labels, fields=fields, changed=changed.set)
    patience = timedelta(seconds=box.settings.timeouts.seconds("start"))
    try:
        while not (interrupts.received or any(map(box.owns, waiting()))):
            recent = (pod for pod in waiting() if pod.created > box.client.now() - patience)
            if not any(_is_meant_for(pod, node) for pod in recent for node in nodes):
                return
            changed.wait(GLANCE_SECONDS)
            changed.clear()
    finally:
        waiting.stop()
