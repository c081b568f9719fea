"""Karpenter's replacement of drifted nodes, in the order of 1.14.1. Pods stay in their own pool."""

import math

from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.lab.standins import fitting
from kubevet.lab.standins.consolidation import protection, tenants
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.fitting import Bin
from kubevet.lab.standins.providers import provider_of
from kubevet.lab.standins.provisioner import (
    HASH,
    claim_manifest,
    launches,
    our_claims,
    template_hash,
    used_by,
)
from kubevet.lab.standins.termination import DISRUPTED
from kubevet.lab.standins.world import Controller, World, with_conditions

DRIFTED = ("Drifted", "True", "NodePoolDrifted", "NodePoolDrifted")
CHOSEN = ("DisruptionReason", "True", "Drifted", "Drifted")


@decision
def is_drifted(claim: Node, pool: Obj) -> bool:
    return claim.annotations.get(HASH) not in (None, template_hash(pool))


@decision
def allowed(pool: Obj, claims: list[Node]) -> float:
    """How many more may be disrupted. The lab takes each budget with a schedule to be active."""
    counted = [c for c in claims if c.ready and not c.condition("InstanceTerminating").true]
    going = sum(c.terminating or c.condition("DisruptionReason").true for c in counted)
    limits = [
        math.ceil(int(nodes[:-1]) * len(counted) / 100) if nodes.endswith("%") else int(nodes)
        for each in pool.get("spec", "disruption", "budgets", default=[{"nodes": "10%"}])
        if "Drifted" in each.get("reasons", ["Drifted"]) and (nodes := str(each["nodes"]))
    ]
    return min(limits, default=math.inf) - going


@decision
def may_drain(replacements: list[Node]) -> bool:
    return all(each.ready for each in replacements)


class Drift(Controller):
    """Mark; then taint, launch a replacement, wait until it is initialized, and delete."""

    watches = (kinds.NODE_POOL, kinds.NODE_CLAIM)
    period = 0.5

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._replacements: dict[str, list[str]] = {}
        """Their names, by that of the claim that they replace."""

    def reconcile(self) -> None:
        world = self.world
        members: dict[str, list[Node]] = {}
        for claim in our_claims(world):
            members.setdefault(claim.labels[names.POOL], []).append(claim)
        for pool in (each for each in world.all(kinds.NODE_POOL) if not each.terminating):
            claims = members.get(pool.name, [])
            for claim in (c for c in claims if c.status.get("providerID") and not c.terminating):
                with world.tolerant():
                    if claim.name in self._replacements:
                        self._follow(claim, claims)
                    elif not claim.condition("Drifted").true:
                        if is_drifted(claim, pool):
                            world.set_status(claim, {"conditions": with_conditions(claim, DRIFTED)})
                    elif claim.ready and pool.ready and self._begin(claim, pool, claims):
                        break  # the next pass counts it against the budget

    def _begin(self, claim: Node, pool: Obj, claims: list[Node]) -> bool:
        world, source = self.world, provider_of(pool).source
        nodes, placed = world.by_name(kinds.NODE), world.pods_by_node()
        if not (node := nodes.get(claim.status["nodeName"])):
            return False
        pods = tenants(placed[node.name])
        if allowed(pool, claims) <= 0 and not claim.condition("DisruptionReason").true:
            why = "No allowed disruptions for disruption reason Drifted due to blocking budget"
            world.say(source, pool, "DisruptionBlocked", why)
            return False
        guarded = "terminationGracePeriod" not in claim.spec
        others = [each for each in claims if each is not claim]
        homeless = _homeless(pods, others, nodes, placed)
        planned = launches(homeless, [pool], {pool.name: used_by(others, self.world)})
        unplanned = any(all(pod not in each.pods for each in planned) for pod in homeless)
        obstacle = protection(pods, world.all(kinds.BUDGET)) if guarded else None
        if obstacle or unplanned:
            world.say(source, node, "DisruptionBlocked", obstacle or "Not all pods would schedule")
            return False
        if not node.tainted(DISRUPTED["key"]):
            world.patch(node, {"spec": {"taints": [*node.taints, DISRUPTED]}})
        if conditions := with_conditions(claim, CHOSEN):
            world.set_status(claim, {"conditions": conditions})
        made = [world.create(claim_manifest(each)) for each in planned]
        self._replacements[claim.name] = [each.name for each in made]
        for each in made:
            world.say(source, each, "DisruptionLaunching", "Launching NodeClaim: Drifted")
        return True

    def _follow(self, claim: Node, claims: list[Node]) -> None:
        world, wanted = self.world, self._replacements[claim.name]
        replacements = [each for each in claims if each.name in wanted and not each.terminating]
        if len(replacements) < len(wanted):
            del self._replacements[claim.name]  # and another is launched
        elif may_drain(replacements):
            said = "Disrupting NodeClaim: Drifted"
            world.say(provider_of(claim).source, claim, "DisruptionTerminating", said)
            world.client.delete(claim)


def _homeless(
    pods: list[Pod], others: list[Node], nodes: dict[str, Node], placed: dict[str, list[Pod]]
) -> list[Pod]:
    """Those that fit on none of the other claims' nodes. An empty one is already spoken for."""
    staying = (nodes.get(each.status.get("nodeName", "")) for each in others if each.ready)
    bins = [
        Bin.of(node, placed[node.name]) for node in staying if node and tenants(placed[node.name])
    ]
    return [pod for pod in pods if not fitting.place(pod, bins)]
