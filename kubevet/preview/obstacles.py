"""What would stall the rollout of a change."""

from collections.abc import Iterator

from kubevet.cluster.names import DO_NOT_DISRUPT
from kubevet.cluster.objects import Obj
from kubevet.cluster.quantities import amounts
from kubevet.discovery.groups import counted_against_limits
from kubevet.preview.forecast import Forecast, PoolForecast, node_name
from kubevet.preview.pace import ever_drifts
from kubevet.upgrades import frozen, stalls
from kubevet.upgrades.blockers import Blocker, some
from kubevet.upgrades.budgets import Census


def drifting(forecast: Forecast) -> list[tuple[PoolForecast, Obj]]:
    """List the NodePools that would stay and have nodes to replace, each as it would be."""
    return [(each, pool) for each in forecast.pools if each.replaced and (pool := each.edit.after)]


def in_pools(forecast: Forecast) -> Iterator[Blocker]:
    nodes = {node.name: node for node in forecast.before.inventory.team_nodes()}
    for each, pool in drifting(forecast):
        if not ever_drifts(pool, forecast.now):
            yield stalls.never_drifting(pool)
        yield from frozen.without_spare_node(pool)
        yield from _over_its_limits(each, pool)
        going = (nodes.get(node_name(claim), claim) for claim in each.replaced)
        if marked := [n.name for n in going if n.annotations.get(DO_NOT_DISRUPT) == "true"]:
            cure = "Remove that annotation from them"
            yield Blocker(pool, f"would keep {some(marked)}, marked {DO_NOT_DISRUPT}", cure)


def _over_its_limits(forecast: PoolForecast, pool: Obj) -> Iterator[Blocker]:
    """Karpenter launches a replacement before it drains a node, and not beyond a limit."""
    used = counted_against_limits(forecast.node_claims)
    for name, most in amounts(pool.spec.get("limits")).items():
        if used.get(name, 0) > most and "replicas" not in pool.spec:
            trouble = f"has more {name} than its limit would allow, so no replacement could launch"
            yield Blocker(pool, trouble, f"Raise limits.{name} until the rollout is over")


def in_pods(census: Census) -> Iterator[Blocker]:
    yield from census.never_allowing()
    yield from census.overlapping()
    yield from frozen.never_ending(census.marked, census.long_ago)
