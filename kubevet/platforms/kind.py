"""kind, by kubernetes-sigs/kind, pkg/cluster/internal/kubeadm/config.go."""

from kubevet.cluster.objects import Node
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.platform import Default, Platform


class Kind(Platform):
    name = "kind"

    def recognises(self, cluster: Inventory) -> bool:
        node = cluster.first_node()
        return node is not None and node.provider == "kind"

    def default_behind(self, link: str, node: Node) -> Default | None:
        stock = node.provider == "kind" and {*node.spec.get("evictionHard", {}).values()} == {"0%"}
        if link not in ("thresholds-set", "inodes-watched") or not stock:
            return None
        return Default(
            "kind switches eviction off",
            "Set evictionHard in a KubeletConfiguration under the cluster's kubeadmConfigPatches.",
        )
