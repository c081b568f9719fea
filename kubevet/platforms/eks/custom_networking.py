"""Under the CNI's custom networking, an ENIConfig says where a node's further interfaces go.

The choice of that object follows aws/amazon-vpc-cni-k8s b521883, pkg/eniconfig/eniconfig.go.
"""

from kubevet.cluster.client import Client
from kubevet.cluster.objects import Node
from kubevet.discovery.cloud import Resource
from kubevet.platforms.eks import cni
from kubevet.platforms.eks.names import ENI_CONFIG

_EXTERNAL, _USUAL = "vpc.amazonaws.com/externalEniConfig", "k8s.amazonaws.com/eniConfig"


class EniConfigs:
    def __init__(self, client: Client) -> None:
        self._configs = {each.name: each for each in client.each(ENI_CONFIG)}
        self._annotation = cni.value_of(client, "ENI_CONFIG_ANNOTATION_DEF") or _USUAL
        self._label = cni.value_of(client, "ENI_CONFIG_LABEL_DEF") or _USUAL

    def difference(self, node: Node, interface: Resource) -> str:
        """Say how the interface differs, as the rest of a sentence. It is empty if it does not."""
        name = (
            node.labels.get(_EXTERNAL)
            or node.annotations.get(self._annotation)
            or node.labels.get(self._label, "default")
        )
        if not (config := self._configs.get(name)):
            return f"takes its interfaces from the ENIConfig {name}, which does not exist"
        subnet, groups = config.spec.get("subnet"), config.spec.get("securityGroups")
        if subnet and interface.subnet != subnet:
            return f"has {interface.id} in {interface.subnet}, and {config} names {subnet}"
        # If the ENIConfig names no groups, the primary interface's were copied.
        if groups and interface.groups != set(groups):
            has, wanted = (", ".join(sorted(each)) for each in (interface.groups, groups))
            return f"has {interface.id} with the groups {has}, and {config} names {wanted}"
        return ""
