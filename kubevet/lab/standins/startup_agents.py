"""Agents that take their start-up taint off a node, once they run there."""

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Node, Pod
from kubevet.lab.standins.world import Controller

AGENTS = {
    "ebs.csi.aws.com/agent-not-ready": "aws-ebs-csi-driver",
    "efs.csi.aws.com/agent-not-ready": "aws-efs-csi-driver",
    "node.cilium.io/agent-not-ready": "cilium",
}
"""The name of each agent's image, by the key of its taint. Any other start-up taint stays."""


def taints_left(node: Node, pods: list[Pod]) -> list[Json]:
    images = " ".join(image for pod in pods if pod.healthy for image in pod.images)
    return [t for t in node.taints if t["key"] not in AGENTS or AGENTS[t["key"]] not in images]


class StartupAgents(Controller):
    watches = (kinds.NODE,)

    def reconcile(self) -> None:
        starting = [node for node in self.world.all(kinds.NODE) if any(map(node.tainted, AGENTS))]
        placed = self.world.pods_by_node() if starting else {}
        for node in starting:
            if (taints := taints_left(node, placed[node.name])) != node.taints:
                with self.world.tolerant():
                    self.world.patch(node, {"spec": {"taints": taints}})
