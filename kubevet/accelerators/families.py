"""The instance families of the team's GPU NodePools, each of which gets a result of its own."""

from kubevet.accelerators.team_nodes import gpu_pools
from kubevet.accelerators.vendors.nvidia import GPU, NVIDIA
from kubevet.cluster.names import INSTANCE_TYPE
from kubevet.cluster.objects import Obj
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts
from kubevet.platforms.eks import instances
from kubevet.platforms.eks.names import AUTO_CLASS, AUTO_INSTANCE, EC2_CLASS, INSTANCE
from kubevet.settings import Settings

_NAMING = (INSTANCE + "family", AUTO_INSTANCE + "family", INSTANCE_TYPE)
_USUAL = ("g4dn", "g5")
"""A NodePool that names no family launches the cheapest, and most often one of these."""


def launched(facts: ClusterFacts, settings: Settings) -> list[str]:
    """List the families that the NodePools name, or else that their nodes have."""
    found = set()
    for pool in gpu_pools(facts, settings):
        provider = facts.provider_of(pool)
        if provider and provider.node_class is EC2_CLASS:
            for family in _named_by(pool) or {*_USUAL, *_running_in(facts, pool)}:
                has_gpus = instances.accelerator_of(family) == NVIDIA.name
                shape = instances.of_gpu_family(GPU.shape, family)
                if has_gpus and family != "g6f" and provider.may_launch(pool, shape):
                    found.add(family)
    return sorted(found)


def to_rehearse(facts: ClusterFacts, pool: Obj) -> list[str]:
    """List the GPU families that the NodePool names, and those that it has and may launch again."""
    provider = facts.provider_of(pool)
    if not (provider and provider.node_class in (EC2_CLASS, AUTO_CLASS)):
        return []
    return [
        family
        for family in sorted(_named_by(pool) | _running_in(facts, pool))
        if instances.accelerator_of(family) == NVIDIA.name
        if family == "g6f" or provider.may_launch(pool, instances.of_gpu_family(GPU.shape, family))
    ]


def _named_by(pool: Obj) -> set[str]:
    return {
        value.partition(".")[0]
        for each in groups.requirements(pool)
        if each["key"] in _NAMING and each["operator"] == "In"
        for value in each["values"]
    }


def _running_in(facts: ClusterFacts, pool: Obj) -> set[str]:
    (group,) = (each for each in facts.groups if each.pool is pool)
    nodes = group.accelerated.get(NVIDIA.name, [])
    return {node.instance_type.partition(".")[0] for node in nodes}
