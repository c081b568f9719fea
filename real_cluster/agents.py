"""What runs on a real machine in place of software that the lab does not have."""

import os
from collections.abc import Callable
from contextlib import suppress

from grpclib import GRPCError
from grpclib.exceptions import StreamTerminatedError

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster import kinds
from kubevet.cluster.objects import Node, Pod
from kubevet.lab.standins import cloud, device_plugins, volumes
from kubevet.lab.standins.world import Controller, World
from real_cluster import device_plugin, nvidia, storage_driver
from real_cluster.configuration import ENFORCE
from real_cluster.machines import Machines
from real_cluster.policies import Policies
from real_cluster.setup import Setup


class Agent(Controller):
    def __init__(self, world: World, machines: Machines, setup: Setup) -> None:
        super().__init__(world)
        self.machines, self.setup = machines, setup


class StorageDrivers(Agent):
    watches = (kinds.NODE,)

    def __init__(self, world: World, machines: Machines, setup: Setup) -> None:
        super().__init__(world, machines, setup)
        self._stops: dict[int, Callable[[], None]] = {}

    def reconcile(self) -> None:
        wanted = set()
        for node, machine in self.machines.running():
            if driver := volumes.driver_on(self.world, node):
                wanted.add(machine.process)
                if machine.process not in self._stops:
                    self._stops[machine.process] = storage_driver.serve(machine, driver)
        for process in self._stops.keys() - wanted:
            self._stops.pop(process)()


class DevicePlugins(Agent):
    """Serves a resource while a device plugin pod for that resource really runs on the node."""

    watches = (kinds.NODE, kinds.POD)

    def __init__(self, world: World, machines: Machines, setup: Setup) -> None:
        super().__init__(world, machines, setup)
        self._stand_in = device_plugins.DevicePlugins(world)
        self._stops: dict[tuple[int, str], Callable[[], None]] = {}

    def reconcile(self) -> None:
        placed, wanted = self.world.pods_by_node(), set()
        for node, machine in self.machines.running():
            for resource, count in self.due(node, placed[node.name]).items():
                if self._is_nvidias(resource, node, placed[node.name]):
                    continue
                key = machine.process, resource
                wanted.add(key)
                if key not in self._stops and device_plugin.is_heard(machine):
                    # The next pass tries again, as a plugin does whose kubelet is only starting.
                    with suppress(OSError, GRPCError, StreamTerminatedError):
                        self._stops[key] = device_plugin.serve(machine, resource, count)
        for key in self._stops.keys() - wanted:
            self._stops.pop(key)()

    def due(self, node: Node, pods: list[Pod]) -> dict[str, int]:
        """The resources that the node should offer, with their counts."""
        type = cloud.hardware(node)
        resources = device_plugins.OFFERED & type.devices.keys() if type else set()
        counts = {each: self._stand_in.count(each, node, pods) for each in resources}
        return {resource: count for resource, count in counts.items() if count}

    def _is_nvidias(self, resource: str, node: Node, pods: list[Pod]) -> bool:
        in_a_pod = any(nvidia.PLUGIN_IMAGE in image for pod in pods for image in pod.images)
        runs = in_a_pod or device_plugins.built_in(node, resource)
        return resource == NVIDIA_GPU and bool(self.setup.nvidia) and runs


class MockGpus(Agent):
    """Labels a node as node-feature-discovery would, and keeps the state of its GPUs."""

    watches = (kinds.NODE, kinds.POD)

    def reconcile(self) -> None:
        placed = self.world.pods_by_node()
        for node, machine in self.machines.running():
            found = nvidia.discovered_labels(machine.root)
            if labels := {key: value for key, value in found.items() if key not in node.labels}:
                with self.world.tolerant():
                    self.world.patch(node, {"metadata": {"labels": labels}}, locked=False)
            users = sum(pod.healthy and NVIDIA_GPU in pod.requests for pod in placed[node.name])
            if nvidia.gpus_are_lost((machine.root / nvidia.PLUGIN_SOCKET).exists(), users):
                nvidia.lose_gpus(machine.folder)


class KubeRouters(Agent):
    """Starts kube-router on a node once a pod there has a NetworkPolicy in its namespace.

    kube-router rewrites all its rules whenever any pod changes, which costs 0.1 CPU for each node.
    """

    watches = (kinds.POD, kinds.NETWORK_POLICY)

    def reconcile(self) -> None:
        guarded = {each.namespace for each in self.world.all(kinds.NETWORK_POLICY)}
        needed = {pod.node for pod in self.world.all(kinds.POD) if pod.namespace in guarded}
        for node, machine in self.machines.running():
            if node.name in needed:
                # If the pipe has no reader, kube-router has started already, or the next pass
                # starts it.
                with suppress(OSError):
                    pipe = os.open(machine.root / ENFORCE.lstrip("/"), os.O_WRONLY | os.O_NONBLOCK)
                    with os.fdopen(pipe, "w") as opened:
                        opened.write("\n")


class PolicyEnforcer(Agent):
    watches = (kinds.POD, kinds.NETWORK_POLICY, kinds.NAMESPACE)
    period = 5

    def __init__(self, world: World, machines: Machines, setup: Setup) -> None:
        super().__init__(world, machines, setup)
        self._in_force: dict[str, str] = {}

    def reconcile(self) -> None:
        pods = [
            pod
            for pod in self.world.all(kinds.POD)
            if pod.status.get("podIP") and not (pod.finished or pod.spec.get("hostNetwork"))
        ]
        namespaces = self.world.by_name(kinds.NAMESPACE)
        policies = Policies(self.world.all(kinds.NETWORK_POLICY), pods, namespaces)
        for node, machine in self.machines.running():
            if (rules := policies.rules_on(node.name)) != self._in_force.get(node.uid, ""):
                afresh = f"table ip policies\ndelete table ip policies\n{rules}\n"
                machine.run("/opt/programs/nft", "-f", "-", text=afresh)
                self._in_force[node.uid] = rules
