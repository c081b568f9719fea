"""A node's drain, as in kubernetes-sigs/karpenter v1.14.1, pkg/controllers/node/termination/."""

import math
import time

from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.provisioner import FINALIZER, our_node_claims
from kubevet.lab.standins.world import Controller, World, holds, vacated, with_conditions
from kubevet.settings import parse_duration

DISRUPTED = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
MIN_DRAIN_SECONDS = 0.5
"""The time for the scheduler to learn of the taint; Karpenter's own MinDrainTime is 5 s."""


def may_evict(pod: Pod) -> bool:
    return pod.annotations.get(names.DO_NOT_DISRUPT) != "true"


@decision
def is_drained(pod: Pod) -> bool:
    """Karpenter evicts a DaemonSet's pod last, if at all. Here it goes with its node."""
    return not pod.daemon


@decision
def seconds_left(node_claim: Node) -> float:
    """The seconds until the NodeClaim's terminationGracePeriod ends."""
    grace = node_claim.spec.get("terminationGracePeriod")
    if not (grace and node_claim.deleted):
        return math.inf
    return node_claim.deleted.timestamp() + parse_duration(grace) - time.time()


@decision
def awaits_detach(node: Node, attachments: list[Obj]) -> bool:
    return any(each.spec["nodeName"] == node.name for each in attachments)


@decision
def instance_terminated(node_claim: Node) -> bool:
    return True


class Termination(Controller):
    """Taint, drain, wait for volumes to detach, terminate."""

    watches = (kinds.NODE_CLAIM, kinds.POD, kinds.NODE, kinds.ATTACHMENT)

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._tainted_at: dict[str, float] = {}
        self._terminated: set[str] = set()

    def reconcile(self) -> None:
        world = self.world
        # A node may have joined as its NodeClaim was deleted. The cloud's controller removes it.
        joined = [n for n in world.all(kinds.NODE) if n.spec.get("providerID") in self._terminated]
        for late in joined:
            with world.tolerant():
                world.client.delete(world.set_finalizer(late, FINALIZER, False))
        leaving = [each for each in our_node_claims(world) if each.terminating]
        if not leaving:
            return
        nodes = {node.spec.get("providerID"): node for node in world.all(kinds.NODE)}
        placed = world.pods_by_node()
        for node_claim in leaving:
            with world.tolerant():
                if node := nodes.get(node_claim.status.get("providerID", "")):
                    pods = list(filter(is_drained, placed[node.name]))
                    self._drain(node_claim, node, pods)
                elif instance_terminated(node_claim):
                    self._terminated.add(node_claim.status.get("providerID", ""))
                    world.set_finalizer(node_claim, FINALIZER, False)

    def _drain(self, node_claim: Node, node: Node, pods: list[Pod]) -> None:
        world, left = self.world, seconds_left(node_claim)
        if not node.tainted(DISRUPTED["key"]):
            node = world.patch(node, {"spec": {"taints": [*node.taints, DISRUPTED]}})
        draining = time.monotonic() - self._tainted_at.setdefault(node.uid, time.monotonic())
        for pod in (pod for pod in pods if not pod.terminating):
            if left <= pod.spec["terminationGracePeriodSeconds"]:
                world.client.delete(pod, grace=max(1, int(left)))
            elif may_evict(pod):
                # The watch of pods may lag behind the one that showed the NodeClaim's deletion.
                latest = world.client.find(kinds.POD, pod.name, pod.namespace)
                if latest and may_evict(latest):
                    world.client.evict(pod, patience=0)
        if pods or (left > 0 and awaits_detach(node, world.all(kinds.ATTACHMENT))):
            return
        if left <= 0 or (draining >= MIN_DRAIN_SECONDS and vacated(world.client, node)):
            if conditions := with_conditions(node_claim, holds("InstanceTerminating")):
                world.set_status(node_claim, {"conditions": conditions})
            world.client.delete(world.set_finalizer(node, FINALIZER, False))
