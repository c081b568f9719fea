"""The stand-ins' process. It runs in the lab's folder, and marks its progress with files."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.cluster.objects import Kind, Obj
from kubevet.errors import KubevetError
from kubevet.lab import faults, platforms
from kubevet.lab.standins import claim_driver, seed
from kubevet.lab.standins.accounting import Accounting
from kubevet.lab.standins.auto_groups import AutoGroups
from kubevet.lab.standins.autoscaler import Autoscaler
from kubevet.lab.standins.consolidation import Consolidation
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.device_plugins import DevicePlugins
from kubevet.lab.standins.disk_pressure import DiskPressure
from kubevet.lab.standins.drift import Drift
from kubevet.lab.standins.ec2 import Ec2
from kubevet.lab.standins.endpoints import Endpoints
from kubevet.lab.standins.evictions import EvictionManager
from kubevet.lab.standins.inventory import Inventory
from kubevet.lab.standins.kubelet import Kubelet
from kubevet.lab.standins.neuron_scheduler import NeuronScheduler
from kubevet.lab.standins.node_claims import Lifecycle
from kubevet.lab.standins.node_groups import Group
from kubevet.lab.standins.node_pools import Readiness
from kubevet.lab.standins.provisioner import Provisioner
from kubevet.lab.standins.queue import Queue
from kubevet.lab.standins.startup_agents import StartupAgents
from kubevet.lab.standins.static_pools import StaticPools
from kubevet.lab.standins.termination import Termination
from kubevet.lab.standins.traffic import Traffic
from kubevet.lab.standins.volumes import StorageDriver
from kubevet.lab.standins.vpc import ResourceController
from kubevet.lab.standins.world import Controller, World

SETTLING_SECONDS = 20
"""A fault may keep the lab's own workloads from ever settling."""


def until(holds: Callable[[], bool], seconds: float = float("inf"), every: float = 0.01) -> None:
    deadline = time.monotonic() + seconds
    while not holds() and time.monotonic() < deadline:
        time.sleep(every)


def exit_on_error(failure: threading.ExceptHookArgs) -> None:
    if isinstance(failure.exc_value, KubevetError):
        print(failure.exc_value, file=sys.stderr)
    else:
        threading.__excepthook__(failure)
    sys.stderr.flush()
    os._exit(1)


@decision
def watched_besides() -> list[Kind[Obj]]:
    """The kinds that the controllers of `equipment` read."""
    return []


@decision
def equipment(world: World) -> list[Controller]:
    """Controllers that run whichever components do."""
    return [Accounting(world)]


def main(
    platform: str,
    components: list[str],
    fault_names: list[str],
    launch_delay: float,
    settling_seconds: float = SETTLING_SECONDS,
) -> None:
    threading.excepthook = exit_on_error
    chosen = faults.named(fault_names)
    for fault in chosen:
        for decided, wrapper in fault.overrides.items():
            decided.override(wrapper)
    config = json.loads(Path("kubeconfig").read_text())
    client = Client(Connection(config["clusters"][0]["cluster"], config["users"][0]["user"]))
    until(Path("defined").exists)
    version = client.contact().version
    shipped = platforms.named(platform)
    if not client.serves(kinds.RESOURCE_CLAIM):
        shipped = shipped.without_claims()
        components = [each for each in components if each in shipped.components]
    if "claim-driver" not in components:
        shipped = shipped.without_claimed_gpus()
    ec2 = Ec2(Inventory())
    cloud = f"{ec2.server_port} {ec2.key}"
    for manifest in seed.manifests(shipped, components, fault_names, version, cloud, launch_delay):
        client.create(manifest)
    for fault in chosen:
        for manifest in fault.manifests():
            client.create(manifest)

    for_claims = claim_driver.KINDS if "claim-driver" in components else ()
    world = World(client, launch_delay, [*shipped.kinds, *for_claims, *watched_besides()])
    kubelet = Kubelet(world)
    manager = EvictionManager(world, kubelet)
    Endpoints(world, kubelet, manager).serve()
    on_nodes = (DiskPressure(world, manager), Traffic(world, kubelet), StartupAgents(world))
    karpenter = (Readiness, Provisioner, StaticPools, Lifecycle, Termination, Consolidation, Drift)
    groups, scales = [*map(Group.described, shipped.groups)], "cluster-autoscaler" in components
    controllers: dict[str, list[Controller]] = {
        "kubelet": [kubelet, manager, *on_nodes],
        "provisioner": [each(world) for each in karpenter],
        "cluster-autoscaler": [Autoscaler(world, groups)] if scales else [],
        "device-plugins": [DevicePlugins(world)],
        "claim-driver": [claim_driver.ClaimDriver(world)],
        "neuron-scheduler": [NeuronScheduler(world)],
        "vpc-resource-controller": [ResourceController(world)],
        "auto-groups": [AutoGroups(world)],
        "queue": [Queue(world)] if "queue" in components else [],
        "volumes": [StorageDriver(world)],
    }
    world.run(equipment(world))
    world.run(each for name in components for each in controllers[name])
    world.run(fault.extra_controller(world) for fault in chosen if fault.extra_controller)
    until(lambda: seed.seeded(world))
    Path("seeded").touch()
    until(lambda: seed.settled(world), settling_seconds, every=0.2)
    Path("settled").touch()
    threading.Event().wait()


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
