"""What the suite costs on a cluster with 1,000 other nodes and 10,000 other pods."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import tomli_w

from benchmarks.meter import Reading, measure, within
from kubevet.cluster.client import Client
from kubevet.lab.control_plane import CONTEXT
from kubevet.lab.lab import Lab
from kubevet.settings import schema

NODES, PODS_EACH = 1_000, 10


def add_node(client: Client, index: int) -> None:
    name = f"other-{index}"
    node = {"metadata": {"name": name}, "status": {"capacity": {"cpu": "16", "pods": "110"}}}
    client.create({"apiVersion": "v1", "kind": "Node", **node})
    for number in range(PODS_EACH):
        metadata = {"name": f"{name}-{number}", "namespace": "shop"}
        spec = {"nodeName": name, "containers": [{"name": "main", "image": "other"}]}
        client.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def suite(lab: Lab) -> Reading:
    return measure("run", "--jobs=24", f"-Dsettings={lab.folder}/settings.toml", plane=lab)


def main() -> int:
    with Lab(schema.Lab()) as lab:
        lab.boot(settled=True)
        lab.write("settings.toml", tomli_w.dumps(lab.settings | {"context": CONTEXT}))
        empty = suite(lab)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(partial(add_node, lab.client), range(NODES)))
        crowded = suite(lab)
    print(f"The runs took {empty.seconds:.0f} s and {crowded.seconds:.0f} s")
    met = within("processor time", crowded.cpu_seconds, empty.cpu_seconds, "s", at_most=1.2)
    met &= within("memory", crowded.megabytes, empty.megabytes, "MB", at_most=1.2)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
