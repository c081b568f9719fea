"""How fast a NodePool's disruption budgets let its drifted nodes be replaced."""

import math
from datetime import datetime

from kubevet.cluster.objects import Json, Obj
from kubevet.discovery.freezes import next_opening
from kubevet.discovery.groups import zero_budgets

_DEFAULT = [{"nodes": "10%"}]


def share_of(share: str, nodes: int) -> float:
    return int(share[:-1]) * nodes / 100 if share.endswith("%") else int(share)


def ever_drifts(pool: Obj, now: datetime) -> bool:
    """Karpenter allows nothing under a schedule that it cannot read."""
    try:
        return bool(next_opening(zero_budgets(pool, "Drifted"), now))
    except (ValueError, KeyError):
        return False


def pace(pool: Obj, nodes: int, replaced: int, now: datetime) -> str:
    """A percentage is of all the NodePool's nodes, rounded up. The lowest active budget counts."""
    budgets = [
        each
        for each in pool.get("spec", "disruption", "budgets", default=_DEFAULT)
        if "Drifted" in (each.get("reasons") or ["Drifted"])
    ]
    always = (_allowed(each, nodes) for each in budgets if "schedule" not in each)
    most = min([replaced, *always])
    if not (most and ever_drifts(pool, now)):
        return "never, under a budget of 0"
    rounds = math.ceil(replaced / most)
    usually = "all at once" if rounds == 1 else f"{most} at a time, in {rounds} rounds"
    windows = (
        f"{allowed or 'none'} for {each.get('duration')} on the schedule {each['schedule']}"
        for each in budgets
        if "schedule" in each and (allowed := _allowed(each, nodes)) < most
    )
    return "; ".join([usually, *windows])


def _allowed(budget: Json, nodes: int) -> int:
    return math.ceil(share_of(str(budget.get("nodes", "10%")), nodes))
