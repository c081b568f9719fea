"""An empty node counts against its NodePool's limits, and kubevet removes none of the team's."""

from decimal import Decimal

from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Obj
from kubevet.cluster.quantities import GI, amounts
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts

_SOON_GONE = 60
"""A pod that waits so many seconds for that node to go would wait as long for any launch."""
_SMALL_NODE = {"cpu": 4, "memory": 16 * GI, "ephemeral-storage": 100 * GI, "pods": 110}
"""It counts as one of anything else, such as `nodes` and GPUs."""


def why_last_room_is_held(facts: ClusterFacts, pool: Obj) -> str:
    """Say which limit a lingering node would leave too low for another like the largest there."""
    if groups.consolidate_after(pool) <= _SOON_GONE:
        return ""
    nodes = [each for each in facts.inventory.team_nodes() if each.labels.get(POOL) == pool.name]
    used = groups.counted_against_limits(nodes)
    for name, most in amounts(pool.spec.get("limits")).items():
        ours = Decimal(_SMALL_NODE.get(name, 1))
        theirs = max([ours, *(node.capacity.get(name, ours) for node in nodes)])
        if 0 < most - used.get(name, 0) < ours + theirs:
            after = pool.get("spec", "disruption", "consolidateAfter")
            return f"is close to its limit of {name} and keeps an empty node for {after}"
    return ""
