"""Karpenter's kwok provider, whose nodes have no machine behind them."""

from kubevet.cluster.objects import Json, Kind, Obj
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.permissions import READ, rights
from kubevet.discovery.provider import KarpenterProvider
from kubevet.discovery.shapes import NodeShape

KWOK_CLASS = Kind("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", "kwoknodeclasses", False, Obj)


class Kwok(KarpenterProvider):
    name = "kwok"
    node_class = KWOK_CLASS
    custom_kinds = (KWOK_CLASS,)
    cpu_label = "karpenter.kwok.sh/instance-cpu"
    repaired_condition = "Ready"
    simulated = "machines, by Karpenter's kwok provider"
    rights = rights(READ, KWOK_CLASS.plural, KWOK_CLASS.group)

    def recognises(self, cluster: Inventory) -> bool:
        return cluster.serves(KWOK_CLASS)

    def requirements(self, shape: NodeShape) -> list[Json]:
        return [{"key": self.cpu_label, "operator": "Lt", "values": [str(shape.cpus + 1)]}]

    def describe(self, shape: NodeShape) -> str:
        return "kwok"
