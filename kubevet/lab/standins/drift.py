"""Karpenter's replacement of drifted nodes, in the order of 1.14.1. Pods stay in their own pool."""

import math
from datetime import UTC, datetime, timedelta

from croniter import croniter

from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Json, Node, Obj, Pod
from kubevet.cluster.selectors import satisfies
from kubevet.lab.standins import fitting, hashes, topology
from kubevet.lab.standins.consolidation import protection, tenants
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.fitting import Bin
from kubevet.lab.standins.node_pools import class_of
from kubevet.lab.standins.providers import provider_of
from kubevet.lab.standins.provisioner import (
    launches,
    node_claim_manifest,
    our_node_claims,
    used_by,
)
from kubevet.lab.standins.termination import DISRUPTED
from kubevet.lab.standins.world import Controller, World, with_conditions
from kubevet.settings import parse_duration

DRIFTED = ("Drifted", "True", "NodePoolDrifted", "NodePoolDrifted")
CHOSEN = ("DisruptionReason", "True", "Drifted", "Drifted")


@decision
def is_drifted(node_claim: Node, pool: Obj, node_class: Obj | None) -> bool:
    def has_changed(obj: Obj) -> bool:
        return node_claim.annotations.get(hashes.key_of(obj)) not in (None, hashes.hash_of(obj))

    required = pool.spec["template"]["spec"].get("requirements", [])
    # Karpenter reads an old label as the one that took its place.
    renamed = (each | {"key": each["key"].removeprefix("beta.")} for each in required)
    if has_changed(pool) or not all(satisfies(node_claim.labels, each) for each in renamed):
        return True
    if not node_class:
        return False
    return has_changed(node_class) or provider_of(pool).has_left_behind(node_class, node_claim)


@decision
def is_active(budget: Json) -> bool:
    """A scheduled budget is active if its schedule has fired within its duration."""
    if "schedule" not in budget:
        return True
    now = datetime.now(UTC)
    since = now - timedelta(seconds=parse_duration(budget["duration"]))
    return bool(croniter(budget["schedule"], since).get_next(datetime) <= now)


@decision
def allowed(pool: Obj, node_claims: list[Node]) -> float:
    """How many more nodes may be disrupted."""
    counted = [c for c in node_claims if c.ready and not c.condition("InstanceTerminating").true]
    going = sum(c.terminating or c.condition("DisruptionReason").true for c in counted)
    written = [
        str(each["nodes"])
        for each in pool.get("spec", "disruption", "budgets", default=[{"nodes": "10%"}])
        if "Drifted" in each.get("reasons", ["Drifted"]) and is_active(each)
    ]
    limits = [
        math.ceil(int(nodes[:-1]) * len(counted) / 100) if nodes.endswith("%") else int(nodes)
        for nodes in written
        if nodes
    ]
    return min(limits, default=math.inf) - going


@decision
def may_drain(replacements: list[Node]) -> bool:
    return all(each.ready for each in replacements)


class Drift(Controller):
    """Marks a drifted NodeClaim, taints its node, launches a replacement, and then deletes it."""

    watches = (kinds.NODE_POOL, kinds.NODE_CLAIM)
    period = 0.5

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._replacements: dict[str, list[str]] = {}
        """The names of the replacements, by the name of the NodeClaim that they replace."""

    def reconcile(self) -> None:
        world = self.world
        members: dict[str, list[Node]] = {}
        for node_claim in our_node_claims(world):
            members.setdefault(node_claim.labels[names.POOL], []).append(node_claim)
        for pool in (each for each in world.all(kinds.NODE_POOL) if not each.terminating):
            node_claims = members.get(pool.name, [])
            for node_claim in node_claims:
                if node_claim.terminating or not node_claim.status.get("providerID"):
                    continue
                with world.tolerant():
                    if node_claim.name in self._replacements:
                        self._follow(node_claim, node_claims)
                    elif not is_drifted(node_claim, pool, class_of(world, pool)):
                        self._unmark(node_claim)
                    elif not node_claim.condition("Drifted").true:
                        conditions = with_conditions(node_claim, DRIFTED)
                        world.set_status(node_claim, {"conditions": conditions})
                    elif (
                        node_claim.ready
                        and pool.ready
                        and self._begin(node_claim, pool, node_claims)
                    ):
                        break  # the next pass counts it against the budget

    def _unmark(self, node_claim: Node) -> None:
        if "Drifted" in node_claim.conditions:
            others = [each for each in node_claim.status["conditions"] if each["type"] != "Drifted"]
            self.world.set_status(node_claim, {"conditions": others})

    def _begin(self, node_claim: Node, pool: Obj, node_claims: list[Node]) -> bool:
        world, source = self.world, provider_of(pool).source
        nodes, placed = world.by_name(kinds.NODE), topology.pods_by_node(world)
        if not (node := nodes.get(node_claim.status["nodeName"])):
            return False
        pods = tenants(placed[node.name])
        if allowed(pool, node_claims) <= 0 and not node_claim.condition("DisruptionReason").true:
            why = "No allowed disruptions for disruption reason Drifted due to blocking budget"
            world.say(source, pool, "DisruptionBlocked", why)
            return False
        guarded = "terminationGracePeriod" not in node_claim.spec
        others = [each for each in node_claims if each is not node_claim]
        displaced = _displaced(pods, others, nodes, placed)
        around = [each for each in fitting.node_bins(world, placed) if each.name != node.name]
        planned = launches(displaced, [pool], {pool.name: used_by(others, world)}, around)
        unplanned = any(all(pod not in each.pods for each in planned) for pod in displaced)
        obstacle = protection(pods, world.all(kinds.BUDGET)) if guarded else None
        if obstacle or unplanned:
            world.say(source, node, "DisruptionBlocked", obstacle or "Not all pods would schedule")
            return False
        if not node.tainted(DISRUPTED["key"]):
            world.patch(node, {"spec": {"taints": [*node.taints, DISRUPTED]}})
        if conditions := with_conditions(node_claim, CHOSEN):
            world.set_status(node_claim, {"conditions": conditions})
        made = [world.create(node_claim_manifest(each)) for each in planned]
        self._replacements[node_claim.name] = [each.name for each in made]
        for each in made:
            world.say(source, each, "DisruptionLaunching", "Launching NodeClaim: Drifted")
        return True

    def _follow(self, node_claim: Node, node_claims: list[Node]) -> None:
        world, wanted = self.world, self._replacements[node_claim.name]
        replacements = [c for c in node_claims if c.name in wanted and not c.terminating]
        if len(replacements) < len(wanted):
            del self._replacements[node_claim.name]  # the next pass launches another replacement
        elif may_drain(replacements):
            said = "Disrupting NodeClaim: Drifted"
            world.say(provider_of(node_claim).source, node_claim, "DisruptionTerminating", said)
            world.client.delete(node_claim)


def _displaced(
    pods: list[Pod], others: list[Node], nodes: dict[str, Node], placed: dict[str, list[Pod]]
) -> list[Pod]:
    """The pods that fit on no other NodeClaim's node. An empty node counts as reserved."""
    staying = (nodes.get(each.status.get("nodeName", "")) for each in others if each.ready)
    bins = [
        Bin.of(node, placed[node.name]) for node in staying if node and tenants(placed[node.name])
    ]
    return [pod for pod in pods if not fitting.place(pod, bins)]
