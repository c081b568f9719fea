"""Gives each Linux Node of the lab's cloud a machine, and takes it away when the Node goes."""

import itertools
import json
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from kubevet.cluster import kinds
from kubevet.cluster.names import NOT_READY
from kubevet.cluster.objects import Json, Node
from kubevet.lab.standins import cloud
from kubevet.lab.standins.node_groups import SHUTDOWN
from kubevet.lab.standins.world import Controller, World
from real_cluster import configuration
from real_cluster.machine import Machine
from real_cluster.network import ROUTER
from real_cluster.setup import Setup


def can_be_real(node: Node) -> bool:
    """Whether the node can have a real kubelet. A MIG node cannot: the mock NVML has no MIG."""
    type = cloud.hardware(node)
    linux = node.os == "linux" and type is not None and type.architecture == "amd64"
    return linux and not cloud.image_on(node).slices


def _kubeconfig_for_nodes() -> Json:
    config: Json = json.loads(Path("kubeconfig").read_text())
    cluster = config["clusters"][0]["cluster"]
    server = f"https://{ROUTER}:{urlsplit(cluster['server']).port}"
    cluster |= {"server": server, "tls-server-name": "localhost"}
    return config


class Machines(Controller):
    watches = (kinds.NODE,)

    def __init__(self, world: World, setup: Setup) -> None:
        super().__init__(world)
        self._setup, self._kubeconfig = setup, _kubeconfig_for_nodes()
        self._machines: dict[str, Machine] = {}
        self._leaving: list[Machine] = []
        self._numbers = itertools.count(1)
        (setup.folder / "volumes").mkdir()

    def catch_up(self) -> None:
        """Wait for the first nodes, or an autoscaler would launch more for the pods that wait."""
        self.reconcile()
        while any(
            configuration.has_pod_network(node) and (not node.ready or node.tainted(NOT_READY))
            for node in self._wanted().values()
        ):
            time.sleep(0.05)

    def reconcile(self) -> None:
        wanted = self._wanted()
        for uid in self._machines.keys() - wanted.keys():
            self._leaving.append(self._machines.pop(uid))
            self._leaving[-1].terminate()
        self._leaving = [machine for machine in self._leaving if not machine.gone]
        taken = {machine.address for machine in self._leaving}
        for uid, node in wanted.items():
            if uid in self._machines or cloud.address_of(node) in taken:
                continue
            most = self._setup.most_machines
            if len(self._machines) + len(self._leaving) >= most:
                why = f"The lab runs {most} real machines at most. This one starts when one goes."
                self.world.say("lab", node, "NoRoomOnHost", why, warning=True)
            else:
                name = str(next(self._numbers))
                self._machines[uid] = Machine(node, name, self._setup, self._kubeconfig)
        for node, machine in self.running():
            machine.set_pod_network(configuration.has_pod_network(node))

    def running(self) -> Iterator[tuple[Node, Machine]]:
        """Each machine with its latest Node. A machine cannot stop until the next is asked for."""
        for uid, node in self._wanted().items():
            if machine := self._machines.get(uid):
                with machine.busy:
                    if machine.process:
                        yield node, machine

    def _wanted(self) -> dict[str, Node]:
        return {
            node.uid: node
            for node in self.world.all(kinds.NODE)
            if cloud.has_real_kubelet(node)
            and cloud.address_of(node)
            and not node.tainted(SHUTDOWN["key"])
        }
