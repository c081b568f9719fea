"""AKS's answers to what the core asks of a platform."""

import re
from collections.abc import Sequence

from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Node
from kubevet.diagnosis.eviction import threshold
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.platform import AcceleratorPlatform, Default, NodeGroupPlatform
from kubevet.platforms.aks import sizes
from kubevet.platforms.aks.names import AGENT_POOL, CLUSTER
from kubevet.platforms.nvidia_runtime import gpus_visible_by_default

_GROUP_IDS = (
    r"aks-(\w+)-\d+-vmss",
    r"aks(\w{1,6})",  # This is a Windows pool's scale set.
    r"(\w+)/(?i:standard)_[\w-]+",  # A Virtual Machines pool has one group for each size.
)


class Aks(NodeGroupPlatform, AcceleratorPlatform):
    name = "AKS"
    group_labels = (AGENT_POOL,)
    usual_taints = ("sku", "kubernetes.azure.com/scalesetpriority")
    small_types = sizes.SMALL
    editions = {"AKS Automatic (or Deployment Safeguards)": r"aks-managed-|AKS Automatic"}

    def recognises(self, cluster: Inventory) -> bool:
        return bool(cluster.first_node(CLUSTER))

    def group_scaled_as(self, id: str, nodes: Sequence[Node]) -> tuple[str, str] | None:
        found = next(filter(None, (re.fullmatch(each, id) for each in _GROUP_IDS)), None)
        return (AGENT_POOL, found[1]) if found else None

    def image_of(self, node: Node) -> str:
        return node.labels.get("kubernetes.azure.com/node-image-version", "")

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
        if link == "inodes-watched" and provisioned:
            return Default("AKS's node auto-provisioning gives nodes no threshold for inodes")
        if link == "processes-limited" and provisioned:
            return Default(
                "AKS's node auto-provisioning sets no limit on a pod's processes",
                "Set kubelet.podPidsLimit in the AKSNodeClass.",
            )
        return None
