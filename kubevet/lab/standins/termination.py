"""A node's drain, as in kubernetes-sigs/karpenter v1.14.1, pkg/controllers/node/termination/."""

import math
import time

from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.provisioner import FINALIZER, our_claims
from kubevet.lab.standins.world import Controller, World, holds, vacated, with_conditions
from kubevet.settings import parse_duration

DISRUPTED = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
MIN_DRAIN_SECONDS = 0.5
"""For the scheduler to learn of the taint; Karpenter's own MinDrainTime is 5 s."""


def may_evict(pod: Pod) -> bool:
    return pod.annotations.get(names.DO_NOT_DISRUPT) != "true"


@decision
def seconds_left(claim: Node) -> float:
    """Until its terminationGracePeriod ends."""
    grace = claim.spec.get("terminationGracePeriod")
    if not (grace and claim.deleted):
        return math.inf
    return claim.deleted.timestamp() + parse_duration(grace) - time.time()


@decision
def awaits_detach(node: Node, attachments: list[Obj]) -> bool:
    return any(each.spec["nodeName"] == node.name for each in attachments)


@decision
def instance_terminated(claim: Node) -> bool:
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
        # One may have joined as its claim went. The cloud's controller removes such a node.
        for late in (
            n for n in world.all(kinds.NODE) if n.spec.get("providerID") in self._terminated
        ):
            with world.tolerant():
                world.client.delete(world.set_finalizer(late, FINALIZER, False))
        if not (leaving := [claim for claim in our_claims(world) if claim.terminating]):
            return
        nodes = {node.spec.get("providerID"): node for node in world.all(kinds.NODE)}
        placed = world.pods_by_node()
        for claim in leaving:
            with world.tolerant():
                if node := nodes.get(claim.status.get("providerID", "")):
                    self._drain(claim, node, [pod for pod in placed[node.name] if not pod.daemon])
                elif instance_terminated(claim):
                    self._terminated.add(claim.status.get("providerID", ""))
                    world.set_finalizer(claim, FINALIZER, False)

    def _drain(self, claim: Node, node: Node, pods: list[Pod]) -> None:
        world, left = self.world, seconds_left(claim)
        if not node.tainted(DISRUPTED["key"]):
            node = world.patch(node, {"spec": {"taints": [*node.taints, DISRUPTED]}})
        draining = time.monotonic() - self._tainted_at.setdefault(node.uid, time.monotonic())
        for pod in (pod for pod in pods if not pod.terminating):
            if left <= pod.spec["terminationGracePeriodSeconds"]:
                world.client.delete(pod, grace=max(1, int(left)))
            elif may_evict(pod):
                world.client.evict(pod, patience=0)
        if pods or (left > 0 and awaits_detach(node, world.all(kinds.ATTACHMENT))):
            return
        if left <= 0 or (draining >= MIN_DRAIN_SECONDS and vacated(world.client, node)):
            if conditions := with_conditions(claim, holds("InstanceTerminating")):
                world.set_status(claim, {"conditions": conditions})
            world.client.delete(world.set_finalizer(node, FINALIZER, False))
