"""What the suite costs on a cluster with 1,000 other nodes and 10,000 other pods."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from statistics import median

import tomli_w

from benchmarks.meter import Reading, measure, within
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.objects import Json
from kubevet.lab.control_plane import CONTEXT
from kubevet.lab.lab import Lab
from kubevet.lab.standins.world import SCENERY
from kubevet.settings import schema

NODES, PODS_EACH = 1_000, 10
ROUNDS = 3
TAINT = {"key": "team", "value": "shop", "effect": "NoSchedule"}


@cache
def kubelet(client: Client) -> Json:
    """The endpoint of one of the lab's kubelets, which answers for the added nodes too."""
    node = next(client.each(kinds.NODE, labels=f"!{SCENERY}"))
    return {key: node.status[key] for key in ("addresses", "daemonEndpoints", "nodeInfo")}


def add_node(client: Client, index: int) -> None:
    """Add a Ready node with its pods. It is tainted, since no kubelet would run our pods there."""
    name, labels = f"other-{index}", {SCENERY: "true"}
    status = kubelet(client) | {
        "capacity": {"cpu": "16", "memory": "64Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    node = {
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": [TAINT]},
        "status": status,
    }
    client.create({"apiVersion": "v1", "kind": "Node", **node})
    for number in range(PODS_EACH):
        metadata = {"name": f"{name}-{number}", "namespace": "shop", "labels": labels}
        spec = {
            "nodeName": name,
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": "main", "image": "other"}],
        }
        client.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def suite(lab: Lab) -> Reading:
    return measure("run", "--jobs=24", f"-Dsettings={lab.folder}/settings.toml", plane=lab)


def before_and_after() -> tuple[Reading, Reading]:
    with Lab(schema.Lab()) as lab:
        lab.boot(settled=True)
        lab.write("settings.toml", tomli_w.dumps(lab.settings | {"context": CONTEXT}))
        empty = suite(lab)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(partial(add_node, lab.client), range(NODES)))
        crowded = suite(lab)
    for what, run in (("empty", empty), ("crowded", crowded)):
        used = f"{run.cpu_seconds:.1f} s of processor time and {run.megabytes:.0f} MB"
        print(f"{what:8}{used} in {run.seconds:.0f} s", flush=True)
    return empty, crowded


def main() -> int:
    empty, crowded = zip(*(before_and_after() for _ in range(ROUNDS)), strict=True)
    ours, theirs = (median(run.cpu_seconds for run in runs) for runs in (crowded, empty))
    met = within("processor time", ours, theirs, "s", at_most=1.2)
    ours, theirs = (median(run.megabytes for run in runs) for runs in (crowded, empty))
    met &= within("memory", ours, theirs, "MB", at_most=1.2)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
