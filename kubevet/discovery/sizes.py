"""Which instance types a node group may launch without `allow=expensive`."""

from collections.abc import Iterable, Sequence

from kubevet.cluster.names import INSTANCE_TYPE
from kubevet.cluster.objects import Json, Node
from kubevet.cluster.selectors import selects
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.platform import NodeGroupPlatform, implementing
from kubevet.discovery.shapes import MOST_CPUS
from kubevet.settings.values import parse_selector


def is_small(facts: ClusterFacts, node: Node) -> bool:
    """Few CPUs do not make an accelerator cheap, so the node's platform must know such a type."""
    if node.capacity.get("cpu", 0) > MOST_CPUS:
        return False
    platforms = implementing(NodeGroupPlatform, facts.platforms)
    own = [p for p in platforms if any(label in node.labels for label in p.group_labels)]
    if own and node.instance_type and facts.accelerators_on(node):
        return selects({"matchExpressions": _affinity(own)}, node.labels)
    return True


def only_small(facts: ClusterFacts) -> list[Json]:
    """Return the node affinity for types that a platform or one of the nodes shows to be small.

    A cluster that no platform has recognised may still have any cloud's instance types.
    """
    present = implementing(NodeGroupPlatform, facts.present)
    seen = {
        node.instance_type
        for node in facts.inventory.team_nodes()
        if node.instance_type and not facts.accelerators_on(node) and is_small(facts, node)
    }
    return _affinity(present or implementing(NodeGroupPlatform, facts.platforms), seen)


def _affinity(platforms: Sequence[NodeGroupPlatform], more: Iterable[str] = ()) -> list[Json]:
    types = set(more).union(*(platform.small_types for platform in platforms))
    attachments = filter(None, (platform.small_attachments for platform in platforms))
    return [
        {"key": INSTANCE_TYPE, "operator": "In", "values": sorted(types)},
        *(each for selector in attachments for each in parse_selector(selector)),
    ]
