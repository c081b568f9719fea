"""Karpenter's removal or replacement of underused nodes. Pods move only within their own pool."""

import time
from dataclasses import replace

from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.cluster.selectors import selects
from kubevet.lab.catalog import InstanceType
from kubevet.lab.standins import fitting, topology
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.fitting import Bin
from kubevet.lab.standins.providers import provider_of
from kubevet.lab.standins.provisioner import (
    Launch,
    chosen_type,
    is_static,
    launches,
    node_claim_manifest,
    our_node_claims,
)
from kubevet.lab.standins.termination import DISRUPTED
from kubevet.lab.standins.world import Controller, World, with_conditions
from kubevet.settings import parse_duration

VALIDATION_SECONDS = 0.5
"""A decision must hold this long before it is acted on; Karpenter's own wait is 15 s."""


@decision
def tenants(pods: list[Pod]) -> list[Pod]:
    """The pods that keep a node in use."""
    return [pod for pod in pods if not (pod.daemon or pod.terminating)]


@decision
def quiet_long_enough(pool: Obj, seconds: float) -> bool:
    after = pool.get("spec", "disruption", "consolidateAfter", default="0s")
    return bool(after != "Never" and seconds >= parse_duration(after))


@decision
def dispensable(pool: Obj, pods: list[Pod], others: list[Bin]) -> bool:
    policy = pool.get("spec", "disruption", "consolidationPolicy")
    # Karpenter would sooner launch a node than give up a pod's preferences, which saves nothing.
    moves = (fitting.place(pod, others, preferences=True) for pod in pods)
    return not pods or (policy != "WhenEmpty" and all(moves))


@decision
def obstacle(pool: Obj, pods: list[Pod], budgets: list[Obj]) -> str | None:
    reason = "Underutilized" if pods else "Empty"
    for each in pool.get("spec", "disruption", "budgets", default=[]):
        # The lab ignores schedules, and treats every disruption budget as active.
        if each["nodes"] in ("0", "0%") and reason in each.get("reasons", [reason]):
            return f"No allowed disruptions for disruption reason {reason} due to blocking budget"
    return protection(pods, budgets)


def budgets_over(pod: Pod, budgets: list[Obj]) -> list[Obj]:
    near = (each for each in budgets if each.namespace == pod.namespace)
    return [each for each in near if selects(each.spec.get("selector"), pod.labels)]


def protection(pods: list[Pod], budgets: list[Obj]) -> str | None:
    for pod in pods:
        if pod.annotations.get(names.DO_NOT_DISRUPT) == "true":
            return f'Pod has "{names.DO_NOT_DISRUPT}" annotation (Pod={pod.qualified})'
        for budget in budgets_over(pod, budgets):
            if not budget.status.get("disruptionsAllowed"):
                return f"Pdb prevents pod evictions (PodDisruptionBudget={budget.qualified})"
    return None


@decision
def is_cheaper(type: InstanceType, than: InstanceType) -> bool:
    """The number of CPUs stands for the price, which the catalog has only for AWS."""
    return type.room["cpu"] < than.room["cpu"]


class Consolidation(Controller):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._quiet: dict[str, tuple[set[str], float]] = {}
        self._chosen: dict[str, float] = {}
        self._replacing: dict[str, tuple[str, str]] = {}
        """For each NodePool, the names of the NodeClaim that goes and of its replacement."""

    def reconcile(self) -> None:
        world, now = self.world, time.monotonic()
        placed, nodes = topology.pods_by_node(world), world.by_name(kinds.NODE)
        waiting = [pod for pod in placed[""] if _movable(pod) and not pod.terminating]
        members: dict[str, list[tuple[Node, Node]]] = {}
        for node_claim in our_node_claims(world):
            if node := nodes.get(node_claim.status.get("nodeName", "")):
                members.setdefault(node_claim.labels[names.POOL], []).append((node_claim, node))
        chosen = {}
        for pool in world.all(kinds.NODE_POOL):
            pairs = members.get(pool.name, [])
            if is_static(pool):
                continue
            if any(c.condition("DisruptionReason").reason == "Drifted" for c, _ in pairs):
                continue  # an empty node may be a replacement, whose pods have yet to come
            if pool.name in self._replacing:
                self._follow(pool)
                continue
            busy = any(node_claim.terminating for node_claim, _ in pairs)
            for node_claim, node in pairs:
                pods = tenants(placed[node.name])
                uids = {pod.uid for pod in pods}
                if node_claim.uid not in self._quiet or self._quiet[node_claim.uid][0] != uids:
                    self._quiet[node_claim.uid] = uids, now
                if node_claim.terminating or not node_claim.ready or (pods and busy):
                    continue
                if not quiet_long_enough(pool, now - self._quiet[node_claim.uid][1]):
                    continue
                others = [Bin.of(n, placed[n.name]) for c, n in pairs if n is not node and c.ready]
                if any(map(Bin.of(node, placed[node.name]).fits, waiting)):
                    continue  # the node is nominated for a pending pod
                is_needed = not dispensable(pool, pods, others)
                smaller = self._smaller(pool, node_claim, pods) if is_needed else None
                if is_needed and not smaller:
                    continue
                if why := obstacle(pool, pods, world.all(kinds.BUDGET)):
                    about = pool if "blocking budget" in why else node
                    world.say(provider_of(pool).source, about, "DisruptionBlocked", why)
                    continue
                busy = busy or bool(pods)
                chosen[node_claim.uid] = self._chosen.get(node_claim.uid, now)
                if now - chosen[node_claim.uid] < VALIDATION_SECONDS:
                    continue
                if smaller:
                    world.patch(node, {"spec": {"taints": [*node.taints, DISRUPTED]}})
                    replacement = world.create(node_claim_manifest(smaller))
                    self._replacing[pool.name] = node_claim.name, replacement.name
                    break
                self._disrupt(node_claim, "Underutilized" if pods else "Empty")
        self._chosen = chosen

    def _smaller(self, pool: Obj, node_claim: Node, pods: list[Pod]) -> Launch | None:
        """One cheaper node for all those pods. Without a feature gate, spot is not replaced."""
        is_spot = node_claim.labels.get(names.CAPACITY_TYPE) == "spot"
        if is_spot or pool.get("spec", "disruption", "consolidationPolicy") == "WhenEmpty":
            return None
        planned = launches(pods, [pool], {})
        if len(planned) != 1 or len(planned[0].pods) < len(pods) or not all(map(_movable, pods)):
            return None
        types = [each for each in planned[0].types if is_cheaper(each, chosen_type(node_claim))]
        return replace(planned[0], types=types) if types else None

    def _follow(self, pool: Obj) -> None:
        old, new = map(self.world.by_name(kinds.NODE_CLAIM).get, self._replacing[pool.name])
        if not old:
            del self._replacing[pool.name]
        elif not (old.terminating or (new and not new.ready)):
            self._disrupt(old, "Underutilized")

    def _disrupt(self, node_claim: Node, reason: str) -> None:
        world, chosen = self.world, ("DisruptionReason", "True", reason, reason)
        if conditions := with_conditions(node_claim, chosen):
            world.set_status(node_claim, {"conditions": conditions})
        why = f"Disrupting NodeClaim: {reason}"
        world.say(provider_of(node_claim).source, node_claim, "DisruptionTerminating", why)
        world.client.delete(node_claim)


def _movable(pod: Pod) -> bool:
    return not (pod.daemon or pod.volume_claims)
