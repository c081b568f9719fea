"""Real nodes: how soon one is Ready, how much memory it takes, and 30 at once. It needs root."""

import statistics
import sys
import threading
import time
from collections.abc import Callable

from benchmarks.meter import within
from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import HOSTNAME
from kubevet.cluster.objects import Json
from kubevet.cluster.quantities import MI
from kubevet.lab import catalog
from kubevet.lab.standins import cloud
from kubevet.settings import Settings, schema
from real_cluster.lab import RealLab

ROUNDS, MANY = 5, 30
PATIENCE = 300


class Cloud:
    def __init__(self, lab: RealLab) -> None:
        self._lab, self._changed = lab, threading.Event()
        self._nodes = Informer(lab.client, kinds.NODE, changed=self._changed.set)
        self._pods = Informer(lab.client, kinds.POD, "default", changed=self._changed.set)
        self.launched: list[str] = []

    def launch(self, count: int) -> float:
        """Launch nodes, and return the seconds until all are Ready. Each then gets a pod."""
        machine = cloud.Machine(catalog.TYPES["c5.large"])
        manifests = [cloud.node_manifest(machine, self._lab.client.version) for _ in range(count)]
        names, began = [each["metadata"]["name"] for each in manifests], time.monotonic()
        for each in manifests:
            # The lab's own addresses are numbered from the same start.
            (address,) = each["status"]["addresses"]
            address["address"] = address["address"].replace("198.18.", "198.19.")
            self._lab.client.create(each)
        self._until(lambda: {*names} <= {node.name for node in self._nodes() if node.ready})
        seconds = time.monotonic() - began
        self.launched += names
        for name in names:
            self._lab.client.create(pod_on(name))
        self._until(lambda: self.in_service() == len(self.launched))
        return seconds

    def in_service(self) -> int:
        ready = {node.name for node in self._nodes() if node.ready}
        return sum(pod.healthy and pod.node in ready for pod in self._pods())

    def mebibytes(self) -> float:
        """What the kernel charges to the nodes' cgroup: their pods and their page cache too."""
        names = "memory.current", "memory.usage_in_bytes"
        files = (group / name for group in self._lab.setup.cgroups for name in names)
        return int(next(file for file in files if file.exists()).read_text()) / MI

    def _until(self, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not holds():
            if not self._changed.wait(deadline - time.monotonic()):
                sys.exit(f"Only {self.in_service()} nodes were in service after {PATIENCE} s.")
            self._changed.clear()


def pod_on(node: str) -> Json:
    container = {"name": "main", "image": Settings().images.busybox, "command": ["sleep", "3600"]}
    spec = {"nodeSelector": {HOSTNAME: node}, "containers": [container]}
    metadata = {"name": node, "namespace": "default"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def main() -> int:
    with RealLab(schema.Lab(platform="k3s")) as lab:
        lab.boot()
        nodes = Cloud(lab)
        before = nodes.mebibytes()
        alone = statistics.median(nodes.launch(1) for _ in range(ROUNDS))
        together = nodes.launch(MANY)
        each = (nodes.mebibytes() - before) / len(nodes.launched)
        lab.check()
    print(f"{MANY} nodes that were launched at once were all Ready after {together:.1f} s.")
    met = [
        within("from a launch to Ready", alone, 5, "s", at_most=1),
        within("a node with one pod", each, 110, "MiB", at_most=1),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
