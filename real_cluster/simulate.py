"""The stand-ins' process, in a lab with real nodes. It also runs their machines."""

import json
import os
import select
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster import kinds
from kubevet.cluster.objects import Node, Pod
from kubevet.lab import simulate
from kubevet.lab.standins import claim_driver, cloud, endpoints, seed
from kubevet.lab.standins.world import Controller, World
from real_cluster import add_ons, agents, faults, host, host_gpus
from real_cluster.machines import Machines, can_be_real
from real_cluster.missing_programs import MissingPrograms
from real_cluster.services import Services
from real_cluster.setup import FILE, Setup

KUBELET_PORT = 10250
SETTLING_SECONDS = 60


def pass_through(_: object, world: World, near: socket.socket, address: str) -> bool:
    """Relay the API server's connection to a real kubelet. Returns False for any other node."""
    node = cloud.node_at(address, world.all(kinds.NODE))
    if not (node and cloud.has_real_kubelet(node)):
        return False
    with socket.create_connection((address, KUBELET_PORT), timeout=30) as far:
        near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        other, poll = {near.fileno(): (near, far), far.fileno(): (far, near)}, select.poll()
        for each in other:
            poll.register(each, select.POLLIN)
        while True:
            for each, _event in poll.poll():
                source, sink = other[each]
                if not (data := source.recv(65536)):
                    return True
                sink.sendall(data)


class Equipment:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def controllers(
        self, others: Callable[[World], list[Controller]], world: World
    ) -> list[Controller]:
        setup = self._setup
        Services(world, setup)
        machines = Machines(world, setup)
        self._plugins = agents.DevicePlugins(world, machines, setup)
        more: list[type[agents.Agent]] = [agents.StorageDrivers, MissingPrograms]
        more += [agents.MockGpus] if setup.mock_gpus else []
        more.append(agents.KubeRouters if setup.enforcer else agents.PolicyEnforcer)
        ours = [self._plugins, *(each(world, machines, setup) for each in more)]
        return [*others(world), *ours, machines]

    def settled(self, so_far: Callable[[World], bool], world: World) -> bool:
        placed = world.pods_by_node()
        published = {each.spec["nodeName"] for each in world.all(kinds.RESOURCE_SLICE)}
        real = (node for node in world.all(kinds.NODE) if cloud.has_real_kubelet(node))
        in_service = (self._is_equipped(n, placed[n.name], published) for n in real if n.ready)
        return all(in_service) and so_far(world)

    def _is_equipped(self, node: Node, pods: list[Pod], published: set[str]) -> bool:
        named = {NVIDIA_GPU: cloud.image_on(node).gpu_resource}
        offered = (node.allocatable.get(named.get(r, r)) for r in self._plugins.due(node, pods))
        publishes = any(claim_driver.is_driver(pod) and pod.healthy for pod in pods)
        return (
            all(pod.healthy or pod.restarts or "Image" in pod.summary for pod in pods)
            and all(offered)
            and (node.name in published or not publishes)
        )


def main(platform: str, components: list[str], fault_names: list[str], launch_delay: float) -> None:
    os.environ["PATH"] = host.PATH
    setup = Setup.model_validate_json(Path(FILE).read_bytes())
    equipment = Equipment(setup)
    cloud.has_real_kubelet.override(lambda _, node: can_be_real(node))
    endpoints.passed_through.override(pass_through)
    if runtime := setup.host_gpus:
        seed.objects.override(lambda _, __, ___, version: host_gpus.objects(runtime, version))
    seed.objects.override(lambda sketched, *given: add_ons.completed(sketched(*given), setup))
    seed.settled.override(equipment.settled)
    simulate.watched_besides.override(lambda _: [kinds.NETWORK_POLICY, kinds.NAMESPACE])
    simulate.equipment.override(equipment.controllers)
    faults.cause(fault_names)
    simulate.main(platform, components, fault_names, launch_delay, SETTLING_SECONDS)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
