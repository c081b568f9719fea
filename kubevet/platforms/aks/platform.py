"""AKS's answers to what the core asks of a platform."""

import re
from collections.abc import Sequence

from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Node
from kubevet.diagnosis.eviction import threshold
from kubevet.discovery.facts import ClusterFacts, selector_of
from kubevet.discovery.groups import Group
from kubevet.discovery.platform import Default, Glance, Platform
from kubevet.errors import Absent
from kubevet.planning import capabilities
from kubevet.planning.node_groups import GPU_LEASE
from kubevet.planning.plan import Needs, capability
from kubevet.platforms.aks import sizes
from kubevet.platforms.aks.names import AGENT_POOL, AKS_CLASS, CLUSTER
from kubevet.platforms.nvidia_runtime import gpus_visible_by_default


class Aks(Platform):
    name = "AKS"
    group_labels = (AGENT_POOL,)
    usual_taints = ("sku", "kubernetes.azure.com/scalesetpriority")
    not_large = sizes.NOT_LARGE
    editions = {"AKS Automatic (or Deployment Safeguards)": r"aks-managed-|AKS Automatic"}

    def recognises(self, glance: Glance) -> bool:
        return bool(glance.node(CLUSTER))

    def group_scaled_as(self, id: str, nodes: Sequence[Node]) -> tuple[str, str] | None:
        """A Windows pool's scale set has only `aks` before its name."""
        found = re.fullmatch(r"aks-(\w+)-\d+-vmss", id) or re.fullmatch(r"aks(\w{1,6})", id)
        return (AGENT_POOL, found[1]) if found else None

    def is_system_node(self, node: Node) -> bool:
        return node.labels.get("kubernetes.azure.com/mode", "").lower() == "system"

    def accelerators_on(self, node: Node) -> list[str]:
        labelled = node.labels.get("kubernetes.azure.com/accelerator") == "nvidia"
        has_one = labelled or sizes.gpus_in(node.instance_type)
        return ["nvidia"] if has_one and node.os != "windows" else []

    def devices_in(self, node: Node, accelerator: str) -> int | None:
        if accelerator != "nvidia":
            return None
        size = node.instance_type
        plain = node.provider == "azure" and size and not sizes.is_gpu_series(size)
        return 0 if plain else sizes.gpus_in(size)

    def runs_plugin_on(self, node: Node, accelerator: str) -> bool:
        """Azure/AgentBaker gives this label to the nodes where it runs the plugin under systemd."""
        managed = node.labels.get("kubernetes.azure.com/dcgm-exporter") == "enabled"
        return managed and accelerator == "nvidia"

    def default_behind(self, link: str, node: Node) -> Default | None:
        if CLUSTER not in node.labels:
            return None
        if link == "device-visible":
            return gpus_visible_by_default("AKS")
        if link == "thresholds-set" and node.os == "windows":
            return Default("AKS gives Windows nodes no eviction thresholds")
        provisioned = POOL in node.labels
        if link == "thresholds-set" and provisioned and threshold(node, "Hard", "memory.available"):
            return Default("AKS's node auto-provisioning gives nodes no threshold for the disk")
        return None


@capability("azure")
def gpu_nodes(needs: Needs) -> None:
    facts, selector = needs.facts, needs.facts.settings.azure.selector
    if not facts.settings.azure.model_fields_set:
        found = [g for g in facts.groups if "nvidia" in g.accelerators and _on_azure(facts, g)]
        if not found:
            raise Absent(
                "the cluster has no GPU pool or node on Azure; "
                "for an empty group that is not found, set azure.selector"
            )
        # No pod can launch a node of a NodePool's by the label that AKS then gives it.
        group = min(found, key=lambda each: (not each.pool, each.unseen))
        needs.plan.chosen["azure.selector"] = selector = selector_of(group, "nvidia")
        if group.pool:
            capabilities.share_pool(needs, group.pool)
            return
    needs.share(GPU_LEASE, f"whatever the group {selector} scales up")


def _on_azure(facts: ClusterFacts, group: Group) -> bool:
    if group.pool:
        provider = facts.provider_of(group.pool)
        return provider is not None and provider.node_class is AKS_CLASS
    nodes = group.accelerated.get("nvidia", [])
    return group.label == AGENT_POOL or any(node.provider == "azure" for node in nodes)
