"""`kubevet janitor` and `kubevet capacity` at 1,000 and at 10,000 pods, on a real API server.

Each pod mounts a PVC, one in ten is pending, and there is a node for every 50. For every 100 pods
the janitor finds a detached PVC, and deletes it.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.meter import Reading, measure, start_api, within
from kubevet.cluster.client import Client
from kubevet.cluster.kinds import NAMESPACE, NODE, POD, SERVICE_ACCOUNT, VOLUME_CLAIM
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Kind, Obj
from kubevet.lab.binaries import binaries
from kubevet.lab.control_plane import CONTEXT, ControlPlane

SIZES = (1_000, 10_000)
ROUNDS = 3
MAX_RATIO = 12
MAX_MEGABYTES = 300
NAME = "bench"


def create(client: Client, kind: Kind[Obj], name: str, **body: Json) -> Obj:
    metadata = {"name": name, "namespace": NAME, "labels": {POOL: NAME}}
    return client.create({"apiVersion": "v1", "kind": kind.name, "metadata": metadata, **body})


def add_volume_claim(client: Client, name: str) -> None:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    create(client, VOLUME_CLAIM, name, spec=spec)


def add_pod(client: Client, index: int) -> None:
    node, pending = f"node-{index // 50}", index % 10 == 0
    if index % 50 == 0:
        made = create(client, NODE, node, status={"capacity": {"cpu": "45", "pods": "110"}})
        client.patch(made, {"spec": {"taints": None}})
    add_volume_claim(client, f"queue-{index}")
    spec = {
        "nodeSelector": {POOL: NAME},
        "nodeName": "" if pending else node,
        "containers": [{"name": "main", "image": "pause", "resources": {"requests": {"cpu": "1"}}}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": f"queue-{index}"}}],
    }
    pod = create(client, POD, f"pod-{index}", spec=spec)
    if pending:
        verdict = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        client.patch(pod, {"status": {"conditions": [verdict]}}, part="status")


def janitor(plane: ControlPlane, client: Client, pods: int, attempt: int) -> Reading:
    for index in range(pods // 100):
        add_volume_claim(client, f"queue-detached-{pods}-{attempt}-{index}")
    words = f"--context={CONTEXT} --namespace={NAME} --claim-prefix=queue- --delay=0 --once --yes"
    done = measure("janitor", *words.split(), plane=plane)
    assert done.output.count("deleted ") == done.output.count("/queue-detached-") == pods // 100
    return done


def capacity(plane: ControlPlane, client: Client, pods: int, attempt: int) -> Reading:
    done = measure("capacity", f"--context={CONTEXT}", f"--pool={NAME}", "--json", plane=plane)
    pending = json.loads(done.output)["pending"]
    assert sum(pod["short_of_resources"] for pod in pending) == pods // 10
    return done


def main() -> int:
    best: dict[str, list[float]] = {}
    met = True
    with ControlPlane(binaries("1.34")) as plane:
        client = start_api(plane)
        create(client, NAMESPACE, NAME)
        create(client, SERVICE_ACCOUNT, "default")
        for before, pods in zip((0, *SIZES), SIZES, strict=False):
            with ThreadPoolExecutor(8) as workers:
                list(workers.map(partial(add_pod, client), range(before, pods)))
            for command in (janitor, capacity):
                name = command.__name__
                rounds = [command(plane, client, pods, attempt) for attempt in range(ROUNDS)]
                best.setdefault(name, []).append(min(each.seconds for each in rounds))
                peak = max(each.megabytes for each in rounds)
                met &= within(f"{name}, {pods} pods", peak, MAX_MEGABYTES, "MB", at_most=1)
    for name, (small, large) in best.items():
        met &= within(f"{name}, ten times the pods", large, small, "s", at_most=MAX_RATIO)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
