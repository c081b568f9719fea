"""1,000 synthetic nodes with a label: by a fleet, and by serial calls of the typed client."""

import sys
import time
from collections.abc import Callable

from kubernetes import client as typed
from kubernetes import config

from benchmarks.meter import start_api, within
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.objects import Json
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.inventory import ApiInventory
from kubevet.lab.binaries import binaries
from kubevet.lab.control_plane import ControlPlane
from kubevet.nodes import synthetic
from kubevet.scenario import Sandbox
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.session import Session
from kubevet.scenario.templates import Templates
from kubevet.settings import Settings

NODES = 1_000
ROUNDS = 3
RACK = "example.com/rack"


def by_fleet(_: ControlPlane, box: Sandbox) -> Callable[[], None]:
    racks = [(NODES, synthetic.round_robin(RACK, ["a"]))]
    return lambda: synthetic.Fleet(box).add(NODES, "synthetic-node", racks)


def by_typed_client(plane: ControlPlane, box: Sandbox) -> Callable[[], None]:
    """It makes each node, from the very manifest that a fleet sends, and then labels it."""
    api = typed.CoreV1Api(config.new_client_from_config(str(plane.kubeconfig)))
    sample = synthetic.Fleet(box)
    sample.add(1)
    box.client.delete(node := sample.members[0])
    kept = {key: node.metadata[key] for key in ("labels", "annotations", "ownerReferences")}

    def prepare() -> None:
        for index in range(NODES):
            manifest: Json = node.raw | {"metadata": kept | {"name": f"node-{index}"}}
            api.create_node(manifest)
        for index in range(NODES):
            api.patch_node(f"node-{index}", {"metadata": {"labels": {RACK: "a"}}})

    return prepare


def seconds(way: Callable[[ControlPlane, Sandbox], Callable[[], None]]) -> float:
    with ControlPlane(binaries("1.34")) as plane:
        client: Client = start_api(plane)
        settings, templates = Settings(), Templates([ROOT / "templates"])
        box = Sandbox(
            Session("bench", client, settings, ClusterFacts(ApiInventory(client), []), templates), 1
        )
        prepare, began = way(plane, box), time.monotonic()
        prepare()
        took = time.monotonic() - began
        assert len(list(client.each(kinds.NODE, labels=f"{RACK}=a"))) == NODES
        return took


if __name__ == "__main__":
    rounds = [(seconds(by_fleet), seconds(by_typed_client)) for _ in range(ROUNDS)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    sys.exit(not within("a fleet, to serial calls", ours, theirs, "s", at_most=1 / 3))
