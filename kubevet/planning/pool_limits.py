"""An empty node counts against its NodePool's limits, and kubevet removes none of the team's."""

from decimal import Decimal

from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Obj
from kubevet.cluster.quantities import GI, amounts
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts

_SOON_GONE = 60
"""An empty node that goes within so many seconds delays a pod no more than a launch does."""
_ASSUMED_CAPACITY = {"cpu": 4, "memory": 16 * GI, "ephemeral-storage": 100 * GI, "pods": 110}
"""A node launched for the run is taken to have this, and 1 of any other resource, such as GPUs."""


def why_last_room_is_held(facts: ClusterFacts, pool: Obj) -> str:
    """Say which limit has no room for both a node of the run's and the NodePool's largest node."""
    if groups.consolidate_after(pool) <= _SOON_GONE:
        return ""
    nodes = [each for each in facts.inventory.team_nodes() if each.labels.get(POOL) == pool.name]
    used = groups.counted_against_limits(nodes)
    for name, most in amounts(pool.spec.get("limits")).items():
        ours = Decimal(_ASSUMED_CAPACITY.get(name, 1))
        theirs = max([ours, *(node.capacity.get(name, ours) for node in nodes)])
        if 0 < most - used.get(name, 0) < ours + theirs:
            after = pool.get("spec", "disruption", "consolidateAfter")
            return f"is close to its limit of {name} and keeps an empty node for {after}"
    return ""
