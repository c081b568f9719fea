"""Karpenter's kwok provider, whose nodes have no machine behind them."""

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Obj
from kubevet.discovery.permissions import READ, rights
from kubevet.discovery.platform import Glance, KarpenterPlatform
from kubevet.discovery.shapes import NodeShape

KWOK_CLASS = kinds.known(
    "karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", "kwoknodeclasses", False, Obj
)


class Kwok(KarpenterPlatform):
    name = "kwok"
    node_class = KWOK_CLASS
    cpu_label = "karpenter.kwok.sh/instance-cpu"
    repaired_condition = "Ready"
    simulated = "machines, by Karpenter's kwok provider"
    rights = rights(READ, KWOK_CLASS.plural, KWOK_CLASS.group)

    def recognises(self, glance: Glance) -> bool:
        return glance.serves(KWOK_CLASS)

    def requirements(self, wish: NodeShape) -> list[Json]:
        return [{"key": self.cpu_label, "operator": "Lt", "values": [str(wish.cpus + 1)]}]

    def describe(self, wish: NodeShape) -> str:
        return "kwok"
