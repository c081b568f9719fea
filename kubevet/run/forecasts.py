"""From a preview's forecast to its record."""

from kubevet.cluster.objects import Node
from kubevet.preview.forecast import Forecast, PoolForecast, node_name
from kubevet.preview.pace import pace
from kubevet.report import record


def recorded(forecast: Forecast) -> list[record.PoolChange]:
    return [_of_pool(forecast, each) for each in forecast.pools]


def _of_pool(forecast: Forecast, pool: PoolForecast) -> record.PoolChange:
    edit, nodes = pool.edit, len(pool.node_claims)
    found = record.PoolChange(
        name=edit.name,
        state="changed" if edit.fields or pool.replaced or edit.lacks_class else "unchanged",
        fields=edit.fields,
        nodes=nodes,
        replaced=[_of_node(forecast, each, causes) for each, causes in pool.replaced.items()],
        doubtful=len(pool.doubtful),
        shed=pool.shed,
        drifted=pool.drifted,
    )
    if not edit.is_touched:
        found.state = "unchanged"
    elif not edit.before:
        found.state = "added"
    elif not edit.after:
        found.state, found.fields = "removed", []
    if pool.replaced:
        at_once = "all at once, since no budget holds back a removal"
        found.pace = pace(edit.after, nodes, len(pool.replaced)) if edit.after else at_once
    return found


def _of_node(forecast: Forecast, node_claim: Node, causes: list[str]) -> record.Replaced:
    devices = (each.resource for each in forecast.before.accelerators if not each.is_auxiliary)
    return record.Replaced(
        node=node_name(node_claim),
        node_claim=node_claim.name,
        instance_type=node_claim.instance_type,
        pods=forecast.load.pods[node_name(node_claim)],
        gpus=int(sum(node_claim.capacity.get(name, 0) for name in devices)),
        causes=causes,
    )
