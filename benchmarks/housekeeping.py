"""`kubevet janitor` and `kubevet capacity` at 1,000 and at 10,000 pods, on a real API server.

Each pod mounts a claim, one in ten is pending, and there is a node for every 50. For every 100
pods the janitor finds a detached claim, and deletes it. Exits with 1 if a bound is exceeded.
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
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

# A child's peak memory starts at its parent's, so a small process stands in between.
METER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def create(client: Client, kind: Kind[Obj], name: str, **body: Json) -> Obj:
    metadata = {"name": name, "namespace": NAME, "labels": {POOL: NAME}}
    return client.create({"apiVersion": "v1", "kind": kind.name, "metadata": metadata, **body})


def add_claim(client: Client, name: str) -> None:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    create(client, VOLUME_CLAIM, name, spec=spec)


def add_pod(client: Client, index: int) -> None:
    node, pending = f"node-{index // 50}", index % 10 == 0
    if index % 50 == 0:
        made = create(client, NODE, node, status={"capacity": {"cpu": "45", "pods": "110"}})
        client.patch(made, {"spec": {"taints": None}})
    add_claim(client, f"queue-{index}")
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


def run(plane: ControlPlane, words: str) -> tuple[float, float, str]:
    """The seconds, peak megabytes and output of one command."""
    command = [sys.executable, "-m", "kubevet", *words.split(), f"--context={CONTEXT}"]
    environment = os.environ | {"KUBECONFIG": str(plane.kubeconfig)}
    start = time.monotonic()
    said = subprocess.check_output(
        [sys.executable, "-S", "-c", METER, *command], env=environment, text=True
    )
    output, _, peak = said.rstrip().rpartition("\n")
    return time.monotonic() - start, int(peak) / 1e6, output


def janitor(plane: ControlPlane, client: Client, pods: int, attempt: int) -> tuple[float, float]:
    for index in range(pods // 100):
        add_claim(client, f"queue-detached-{pods}-{attempt}-{index}")
    words = f"janitor --namespace={NAME} --claim-prefix=queue- --delay=0 --once --yes"
    seconds, megabytes, output = run(plane, words)
    assert output.count("deleted ") == output.count("/queue-detached-") == pods // 100, output
    return seconds, megabytes


def capacity(plane: ControlPlane, client: Client, pods: int, attempt: int) -> tuple[float, float]:
    seconds, megabytes, output = run(plane, f"capacity --pool={NAME} --json")
    assert sum(pod["short_of_resources"] for pod in json.loads(output)["pending"]) == pods // 10
    return seconds, megabytes


def main() -> int:
    best: dict[str, list[float]] = {}
    within = True
    with ControlPlane(binaries("1.34")) as plane:
        plane.start_api()
        client = Client(Connection(plane.cluster, plane.user))
        plane.wait(lambda: client.send("GET", "/readyz", patience=0), "API server")
        create(client, NAMESPACE, NAME)
        create(client, SERVICE_ACCOUNT, "default")
        for before, pods in zip((0, *SIZES), SIZES, strict=False):
            with ThreadPoolExecutor(8) as workers:
                list(workers.map(partial(add_pod, client), range(before, pods)))
            for command in (janitor, capacity):
                rounds = [command(plane, client, pods, attempt) for attempt in range(ROUNDS)]
                seconds, peak = min(took for took, _ in rounds), max(size for _, size in rounds)
                print(f"{command.__name__:8} {pods:6} pods {seconds:6.2f} s {peak:4.0f} MB")
                best.setdefault(command.__name__, []).append(seconds)
                within &= peak < MAX_MEGABYTES
    for name, (small, large) in best.items():
        print(f"{name:8} takes {large / small:.1f} times as long (at most {MAX_RATIO})")
        within &= large / small <= MAX_RATIO
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
