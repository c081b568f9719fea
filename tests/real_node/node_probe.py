"""A command for the harness: runs a restricted pod, and prints as JSON what the node says of it."""

import json
import threading

from node_image import IMAGE

from kubevet.cluster import kinds
from kubevet.cluster.client import connect
from kubevet.cluster.informer import Informer

SECONDS = 120
WRITES = "dd if=/dev/zero of=/tmp/f bs=1M count=1 && id -u >/dev/termination-log && echo written"


def container(name: str, script: str) -> dict[str, object]:
    return {
        "name": name,
        "image": IMAGE,
        "command": ["sh", "-c", script],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def main() -> None:
    client, changed = connect("kubevet-lab"), threading.Event()
    client.patch(
        client.find(kinds.NAMESPACE, "default"),
        {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}},
    )
    spec = {
        "restartPolicy": "Never",
        "securityContext": {
            "runAsUser": 65534,
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container("writer", WRITES), container("sleeper", "sleep 86400")],
    }
    metadata = {"name": "probe", "namespace": "default"}
    client.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    pods = Informer(client, kinds.POD, "default", changed=changed.set)
    while not (pod := pods()[0]).ended("writer"):
        assert changed.wait(SECONDS), f"The pod is {pod.summary}"
        changed.clear()
    kubelet = f"/api/v1/nodes/{pod.node}/proxy"
    seen = {
        "ended": pod.ended("writer"),
        "log": client.log(pod, "writer"),
        "config": client.request("GET", f"{kubelet}/configz")["kubeletconfig"],
        "memory": client.request("GET", f"{kubelet}/stats/summary")["node"]["memory"],
    }
    print(json.dumps(seen), flush=True)


if __name__ == "__main__":
    main()
