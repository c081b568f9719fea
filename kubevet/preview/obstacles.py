"""What would stall the rollout of a change, or break the nodes that it launches."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

from kubevet.accelerators.components import is_claim_driver, is_plugin
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import DO_NOT_DISRUPT, POOL
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.cluster.quantities import amounts, total
from kubevet.cluster.selectors import reaches, untolerated
from kubevet.cluster.taints import written
from kubevet.discovery import groups
from kubevet.preview.forecast import Forecast, PoolForecast, node_name
from kubevet.preview.pace import ever_drifts
from kubevet.upgrades import frozen, stalls
from kubevet.upgrades.blockers import Blocker, some
from kubevet.upgrades.budgets import Census

_VITAL = "system-node-critical"


def drifting(forecast: Forecast) -> list[tuple[PoolForecast, Obj]]:
    """List the NodePools that would stay and have nodes to replace, each as it would be."""
    return [(each, pool) for each in forecast.pools if each.replaced and (pool := each.edit.after)]


def in_pools(forecast: Forecast, now: datetime) -> Iterator[Blocker]:
    nodes = {node.name: node for node in forecast.before.inventory.team_nodes()}
    for each, pool in drifting(forecast):
        if not ever_drifts(pool, now):
            yield stalls.never_drifting(pool)
        yield from frozen.without_spare_node(pool)
        yield from _over_its_limits(each, pool)
        going = (nodes.get(node_name(claim), claim) for claim in each.replaced)
        if marked := [n.name for n in going if n.annotations.get(DO_NOT_DISRUPT) == "true"]:
            cure = "Remove that annotation from them"
            yield Blocker(pool, f"would keep {some(marked)}, marked {DO_NOT_DISRUPT}", cure)


def _over_its_limits(forecast: PoolForecast, pool: Obj) -> Iterator[Blocker]:
    """Karpenter launches a replacement before it drains a node, and not beyond a limit."""
    used = total(each.capacity | {"nodes": Decimal(1)} for each in forecast.node_claims)
    for name, most in amounts(pool.spec.get("limits")).items():
        if used.get(name, 0) > most and "replicas" not in pool.spec:
            trouble = f"has more {name} than its limit would allow, so no replacement could launch"
            yield Blocker(pool, trouble, f"Raise limits.{name} until the rollout is over")


def in_pods(census: Census) -> Iterator[Blocker]:
    yield from census.never_allowing()
    yield from census.overlapping()
    yield from frozen.never_ending(census.marked, census.long_ago)


def lost_daemons(forecast: Forecast) -> Iterator[tuple[Blocker, bool]]:
    """Yield each DaemonSet that a NodePool's next nodes would lack, and whether they need it."""
    facts = forecast.before
    examples = {node.labels.get(POOL): node for node in facts.inventory.team_nodes()}
    for each in forecast.touched:
        before, after = each.edit.before, each.edit.after
        if not (before and after):
            continue
        old, new = (_next_node(pool, before, examples.get(pool.name)) for pool in (before, after))
        startup = groups.template(after).get("startupTaints", [])
        for daemon_set in facts.daemon_sets:
            pod, name = pod_template(daemon_set), daemon_set.name
            if reaches(pod.spec, *old) and not reaches(pod.spec, *new):
                taints = untolerated(pod.spec, new[1])
                why = f"tolerate {written(taints[0])}" if taints else "select their labels"
                trouble = f"would not run on the next nodes of {after}, as it does not {why}"
                is_vital = (
                    pod.spec.get("priorityClassName") == _VITAL
                    or is_plugin(name, pod)
                    or is_claim_driver(name, pod)
                    or _names_one_of(pod.spec, startup)
                )
                yield Blocker(daemon_set, trouble, "Change the DaemonSet first"), is_vital


def _next_node(pool: Obj, live: Obj, example: Node | None) -> tuple[dict[str, str], list[Json]]:
    """Return its labels and taints. It gets the labels that today's nodes have from elsewhere."""
    own = groups.template_labels(live)
    usual = example.labels if example else {"kubernetes.io/os": "linux", POOL: pool.name}
    labels = {key: value for key, value in usual.items() if key not in own}
    return labels | groups.template_labels(pool), groups.template(pool).get("taints", [])


def _names_one_of(pod_spec: Json, taints: list[Json]) -> bool:
    tolerated = {each.get("key") for each in pod_spec.get("tolerations") or []}
    return any(taint["key"] in tolerated for taint in taints)
