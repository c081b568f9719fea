"""OpenShift, whose `restricted-v2` takes each pod's user from its namespace's range."""

from kubevet.cluster.objects import Kind, Node, Obj
from kubevet.discovery.platform import Glance, Platform

CONSTRAINTS = Kind(
    "security.openshift.io/v1",
    "SecurityContextConstraints",
    "securitycontextconstraints",
    False,
    Obj,
)


class OpenShift(Platform):
    name = "OpenShift"
    assigns_users = True

    def recognises(self, glance: Glance) -> bool:
        return glance.serves(CONSTRAINTS)

    def accelerators_on(self, node: Node) -> list[str]:
        return (
            ["nvidia"]
            if node.labels.get("cluster-api/accelerator", "").startswith("nvidia")
            else []
        )
