"""Which of a cluster's GPU nodes are on Azure."""

from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.groups import Group
from kubevet.errors import Absent
from kubevet.platforms.aks.names import AGENT_POOL, AKS_CLASS
from kubevet.settings import Settings


def selector(facts: ClusterFacts, settings: Settings) -> str:
    if settings.azure.model_fields_set:
        return settings.azure.selector
    found = [g for g in facts.groups if "nvidia" in g.accelerators and _on_azure(facts, g)]
    if not found:
        raise Absent(
            "the cluster has no GPU pool or node on Azure; "
            "for an empty group that is not found, set azure.selector"
        )
    # A pod cannot launch a NodePool's node by the label that AKS gives it afterwards.
    return min(found, key=lambda each: (not each.pool, each.unseen)).selector("nvidia")


def _on_azure(facts: ClusterFacts, group: Group) -> bool:
    if group.pool:
        provider = facts.provider_of(group.pool)
        return provider is not None and provider.node_class is AKS_CLASS
    nodes = group.accelerated.get("nvidia", [])
    return group.label == AGENT_POOL or any(node.provider == "azure" for node in nodes)
