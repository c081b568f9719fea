"""A cloud's node groups: they start and stop machines when cluster-autoscaler asks."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import cycle, islice

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Node
from kubevet.lab import catalog
from kubevet.lab.standins import cloud
from kubevet.lab.standins.cloud import Machine
from kubevet.lab.standins.fitting import Bin
from kubevet.lab.standins.kubelet import readiness
from kubevet.lab.standins.world import World, with_conditions

SHUTDOWN = {"key": "node.cloudprovider.kubernetes.io/shutdown", "effect": "NoSchedule"}
STOPPED = ("Ready", "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.")
JOIN_SECONDS = 3
"""The time that a machine has to register; cluster-autoscaler's own is 15 minutes."""


@dataclass
class Group:
    id: str
    machine: Machine
    min: int = 0
    """The minimum size, which is also the number of nodes that the group starts with."""
    max: int = 5
    parks: bool = False
    """Whether the group stops instances rather than delete them. It starts with one stopped."""
    spans_zones: bool = False
    """Whether it is one group over all zones. The cloud, not the autoscaler, picks each node's."""
    sampled_zone: str = ""
    """The zone of the existing node that cluster-autoscaler uses as the group's template."""
    sold_out: str = ""
    """The error with which the group's launches fail, if they do."""
    upcoming: list[float] = field(default_factory=list)
    """When each requested node is due to join."""
    waking: list[str] = field(default_factory=list)
    """The stopped instances that those requests start. The cloud picks each when it is asked."""
    backoff: Json = field(default_factory=dict)

    @classmethod
    def described(cls, data: Json) -> "Group":
        machine = replace(Machine.described(data["machine"]), group=data["id"])
        values: Json = data | {"machine": machine}
        return cls(**values)

    @property
    def zones(self) -> tuple[str, ...]:
        return catalog.ZONES[self.machine.cloud] if self.spans_zones else (self.machine.zone,)

    def first_nodes(self, version: str) -> list[Json]:
        zones = islice(cycle(self.zones), self.min + self.parks)
        machines = filter(None, (cloud.boot(self.machine.in_zone(zone)) for zone in zones))
        nodes = [cloud.node_manifest(machine, version) for machine in machines]
        for node in nodes[self.min :]:
            node["spec"]["taints"] = [*node["spec"]["taints"], SHUTDOWN]
            node["status"]["conditions"] = with_conditions(kinds.NODE(node), STOPPED)
        return nodes

    def nodes(self, world: World, *, parked: bool = False) -> list[Node]:
        members = (n for n in world.all(kinds.NODE) if n.annotations.get(cloud.GROUP) == self.id)
        return [node for node in members if node.tainted(SHUTDOWN["key"]) == parked]

    def size(self, world: World) -> int:
        return len(self.nodes(world)) + len(self.upcoming)

    def take_sample(self, world: World) -> None:
        zones = (node.labels.get(catalog.ZONE_LABEL, "") for node in self.nodes(world))
        self.sampled_zone = next(zones, "")

    def template(self) -> Bin:
        """With no node to copy, cluster-autoscaler assumes the group's first zone."""
        machine = self.machine.in_zone(self.sampled_zone or self.zones[0])
        return Bin("template", machine.all_labels, machine.taints, machine.type.room)

    def request(self, world: World, count: int) -> None:
        self.upcoming += [time.monotonic() + world.launch_delay] * count
        parked = (node.name for node in self.nodes(world, parked=True))
        self.waking += [name for name in parked if name not in self.waking][:count]

    def start_machine(self, world: World) -> bool:
        """Start a stopped instance, or else a new one. Returns whether its node joined."""
        if parked := [node for node in self.nodes(world, parked=True) if node.name in self.waking]:
            node = parked[0]
            self.waking.remove(node.name)
            node = world.set_status(node, {"conditions": with_conditions(node, readiness(node))})
            world.patch(node, {"spec": {"taints": self.machine.taints}}, locked=False)
            return True
        counts = Counter(node.labels.get(catalog.ZONE_LABEL) for node in self.nodes(world))
        emptiest = min(self.zones, key=lambda zone: counts[zone])
        if booted := cloud.boot(self.machine.in_zone(emptiest)):
            world.create(cloud.node_manifest(booted, world.client.version))
        return bool(booted)

    def stop_machine(self, world: World, node: Node) -> None:
        if not self.parks:
            world.client.delete(node)
            return
        node = world.set_status(node, {"conditions": with_conditions(node, STOPPED)})
        spec = {"taints": [*self.machine.taints, SHUTDOWN], "unschedulable": None}
        world.patch(node, {"spec": spec}, locked=False)

    def entry(self, world: World) -> Json:
        """The group's entry in cluster-autoscaler's status."""
        sizes = {"cloudProviderTarget": self.size(world), "minSize": self.min, "maxSize": self.max}
        growth: Json = {"status": "InProgress" if self.upcoming else "NoActivity"}
        if self.backoff:
            growth = {"status": "Backoff", "backoffInfo": self.backoff}
        return {"name": self.id, "health": {"status": "Healthy", **sizes}, "scaleUp": growth}
