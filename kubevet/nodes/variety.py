"""The kinds of ordinary node that the team's pools launch: by pool, by zone, and as spot."""

from collections.abc import Mapping
from dataclasses import replace

from kubevet.cluster.names import CAPACITY_TYPE, POOL, ZONE
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.shapes import GENERAL
from kubevet.errors import Absent
from kubevet.nodes import choices, own_pool, team_pool
from kubevet.nodes.blueprint import blueprint_for
from kubevet.planning import defaults
from kubevet.planning.needs import Capability, Needs, NodeNeed, NodePlan, PoolOptions, Rows
from kubevet.settings import Settings


def zones(facts: ClusterFacts, settings: Settings) -> list[str]:
    """List the zones in which the team's ordinary pool may launch, as far as they can be seen."""
    if not defaults.can_have_own_pool(facts, settings):
        return []
    try:
        blueprint = blueprint_for(facts, settings, GENERAL)
    except Absent:
        return []
    model, known = blueprint.model, blueprint.provider.zones(blueprint.node_class)
    if not known:  # Some clouds give the zone label "0" to a node that is in no zone.
        launched = (labels for labels in facts.hosts.values() if POOL in labels)
        known = sorted({labels.get(ZONE, "0") for labels in launched} - {"0"})
    return [zone for zone in known if not model or groups.admits(model, ZONE, zone)]


def in_zone(wanted: NodeNeed, needs: Needs) -> NodePlan:
    if not (zone := wanted.name or next(iter(zones(needs.facts, needs.settings)), "")):
        raise Absent("neither a node class nor a node of Karpenter's shows the team's zones")
    return own_pool.plan(replace(wanted, pool=PoolOptions(only=(ZONE, zone))), needs)


def ordinary_spot_pools(needs: Needs) -> None:
    if not any(groups.admits(each, CAPACITY_TYPE, "spot") for each in needs.facts.ordinary_pools):
        raise Absent("the team has no NodePool for ordinary workloads that may launch spot")


def kubelet_in_class(needs: Needs) -> None:
    node_class = defaults.node_class(needs.facts, needs.settings)
    if not node_class.spec.get("kubelet"):
        raise Absent(f"{node_class} has no settings for the kubelet")


IN_ZONE = replace(choices.OWN_POOL, choose=in_zone)
SPOT = replace(
    choices.OWN_POOL,
    requires=("karpenter", "spot"),
    pool=PoolOptions(only=(CAPACITY_TYPE, "spot")),
)
ON_DEMAND = replace(choices.OWN_POOL, pool=PoolOptions(only=(CAPACITY_TYPE, "on-demand")))
CAPABILITIES: Mapping[str, Capability] = {
    "spot": ordinary_spot_pools,
    "kubelet-in-class": kubelet_in_class,
}


def each_zone(needs: Needs) -> list[list[str]]:
    return [[f'the team\'s zone "{zone}"'] for zone in zones(needs.facts, needs.settings)]


def each_ordinary_pool(needs: Needs) -> list[list[str]]:
    launching = (pool for pool in needs.facts.ordinary_pools if "replicas" not in pool.spec)
    pools = filter(team_pool.takes_ordinary_pods, launching)
    return [[f'the team\'s own pool "{pool.name}"'] for pool in pools]


ROWS: Mapping[str, Rows] = {"each.zone": each_zone, "each.ordinary-pool": each_ordinary_pool}
