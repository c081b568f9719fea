"""k3s, by k3s-io/k3s, pkg/daemons/agent/agent.go, and its documents on NVIDIA's runtime."""

from kubevet.cluster.objects import Node
from kubevet.diagnosis.nodes import kubelet_version
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.platform import AcceleratorPlatform, Default

_THRESHOLDS = {"imagefs.available": "5%", "nodefs.available": "5%"}


class K3s(AcceleratorPlatform):
    name = "k3s"
    gpus_need_runtime_class = True
    local_provisioners = ("rancher.io/local-path",)

    def recognises(self, cluster: Inventory) -> bool:
        node = cluster.first_node()
        return "+k3s" in cluster.version + (kubelet_version(node) if node else "")

    def default_behind(self, link: str, node: Node) -> Default | None:
        stock = "+k3s" in kubelet_version(node) and node.spec.get("evictionHard") == _THRESHOLDS
        if link == "processes-limited" and "+k3s" in kubelet_version(node):
            return Default(
                "k3s sets no limit on a pod's processes",
                "Start k3s with --kubelet-arg=pod-max-pids=4096, or with what your pods need.",
            )
        if link not in ("thresholds-set", "inodes-watched") or not stock:
            return None
        return Default(
            "k3s sets thresholds for the disk's space only",
            "Start k3s with --kubelet-arg='eviction-hard=memory.available<100Mi,"
            "nodefs.available<5%,imagefs.available<5%,nodefs.inodesFree<5%'.",
        )
