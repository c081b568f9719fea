"""OpenShift, whose `restricted-v2` takes each pod's user from its namespace's range."""

from kubevet.cluster.objects import Kind, Node, Obj
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.platform import AcceleratorPlatform

CONSTRAINTS = Kind(
    "security.openshift.io/v1",
    "SecurityContextConstraints",
    "securitycontextconstraints",
    False,
    Obj,
)


class OpenShift(AcceleratorPlatform):
    name = "OpenShift"
    assigns_users = True

    def recognises(self, cluster: Inventory) -> bool:
        return cluster.serves(CONSTRAINTS)

    def accelerators_on(self, node: Node) -> list[str]:
        return (
            ["nvidia"]
            if node.labels.get("cluster-api/accelerator", "").startswith("nvidia")
            else []
        )
