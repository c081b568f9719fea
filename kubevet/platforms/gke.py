"""Google Kubernetes Engine, and its Autopilot mode."""

import re
from collections.abc import Sequence

from kubevet.cluster.objects import Node
from kubevet.diagnosis.nodes import kubelet_version
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.platform import AcceleratorPlatform, Default, NodeGroupPlatform, Platform
from kubevet.discovery.shapes import type_names

NODE_POOL = "cloud.google.com/gke-nodepool"
ACCELERATOR = "cloud.google.com/gke-accelerator"
MPS = ("cloud.google.com/gke-gpu-sharing-strategy", "mps")
AUTOPILOT = "GKE Autopilot"
_UNCUT = 36
"""`gke-CLUSTER-POOL` has not been shortened if it is shorter than this."""
_SERIES = "e2 n1 n2 n2d n4 n4a n4d c2 c2d c3 c3d c4 c4a c4d"
_SMALL = type_names(
    {
        " ".join(
            f"{s}-standard-* {s}-highmem-* {s}-highcpu-*" for s in _SERIES.split()
        ): "2 4 8 16",
        "n1-standard-* c4a-standard-*": "1",
        "t2a-standard-* t2d-standard-*": "1 2 4 8 16",
        "e2-*": "small medium",
        "g2-standard-*": "4 8 12 16",  # Each has one L4.
    }
)


class Gke(NodeGroupPlatform, AcceleratorPlatform):
    name = "GKE"
    group_labels = (NODE_POOL,)
    creates_groups = True
    usual_taints = ("cloud.google.com/gke-spot",)
    share_labels = ("cloud.google.com/gke-max-shared-clients-per-gpu",)
    mps_labels = (MPS,)
    partition_labels = ("cloud.google.com/gke-gpu-partition-size",)
    editions = {AUTOPILOT: r"autogke-|GKE Warden|\bAutopilot\b"}
    small_types = _SMALL
    # Only N1 takes GPUs that its type does not name. Two of its four models are expensive.
    small_attachments = (
        f"{ACCELERATOR} notin (nvidia-tesla-p100,nvidia-tesla-v100),"
        f"{ACCELERATOR}-count notin (2,4,8)"
    )

    def recognises(self, cluster: Inventory) -> bool:
        return "-gke." in cluster.version or bool(cluster.first_node(NODE_POOL))

    def image_of(self, node: Node) -> str:
        """No label has an image's name, but a node version has one image of each distribution."""
        distribution = node.labels.get("cloud.google.com/gke-os-distribution")
        return f"{distribution}-{kubelet_version(node)}" if distribution else ""

    def accelerators_on(self, node: Node) -> list[str]:
        return ["nvidia"] if node.labels.get(ACCELERATOR, "").startswith("nvidia") else []

    def default_behind(self, link: str, node: Node) -> Default | None:
        """An empty group does not show that it uses MPS, so a calculation may be tried there."""
        if link == "device-computes" and MPS in node.labels.items():
            return Default("GKE's MPS serves only pods with hostIPC, which kubevet's never have")
        return None

    def group_scaled_as(self, id: str, nodes: Sequence[Node]) -> tuple[str, str] | None:
        """A pool has a group `gke-CLUSTER-POOL-HASH-grp` in each zone. Its nodes share that stem.

        GKE shortens long names there, and then an empty pool's name cannot be told.
        """
        if not (found := re.fullmatch(r".*/instanceGroups/(gk.-.+)-\w+-grp", id)):
            return None
        stems = {
            n.name.rsplit("-", 2)[0]: n.labels[NODE_POOL] for n in nodes if NODE_POOL in n.labels
        }
        if found[1] in stems:
            return NODE_POOL, stems[found[1]]
        prefixes = (stem.removesuffix(pool) for stem, pool in stems.items() if stem.endswith(pool))
        name = next((found[1].removeprefix(p) for p in prefixes if found[1].startswith(p)), "")
        return (NODE_POOL, name) if name and len(found[1]) < _UNCUT else None


class Autopilot(Platform):
    name = AUTOPILOT
    sizes_nodes_to_pods = True
    may_protect_pods = False  # there, safe-to-evict=false gives a pod a node of its own

    def recognises(self, cluster: Inventory) -> bool:
        node = cluster.first_node(NODE_POOL)
        return node is not None and node.name.startswith("gk3-")
