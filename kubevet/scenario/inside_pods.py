"""Looking into a scenario's own pods: their logs, a command, and a probe in their network."""

import json
import re
import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from kubevet import interrupts, limits
from kubevet.cluster.objects import Json, Pod, dig
from kubevet.errors import KubevetError
from kubevet.planning.requirements import require_rights
from kubevet.scenario import kubelets
from kubevet.scenario.admission import under_rules
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.templates import container_security


def logs_of(box: Sandbox, pod: Pod) -> str:
    """Return the logs of each container that has run, from their start."""
    options: Json = {"limitBytes": limits.LOG_BYTES}
    ran = (each["name"] for each in pod.statuses if _has_run(each))
    read = partial(box.client.send, "GET", f"{pod.path}/log", relayed=True, **options)
    logs = (kubelets.ask(box, pod.node, partial(read, container=name)) for name in ran)
    return b"\n".join(logs).decode(errors="replace")


def _has_run(status: Json) -> bool:
    return bool(status.get("lastState") or not dig(status, "state", "waiting"))


@dataclass
class Outcome:
    trouble: str
    """Why the command failed. It is empty if the command exited with 0."""
    output: str


def execute(box: Sandbox, pod: Pod, command: list[str]) -> Outcome:
    """Run the command in kubectl's default container, for `timeouts.reaction` at most."""
    from kubernetes.client import ApiException, CoreV1Api
    from kubernetes.stream import stream, ws_client
    from websocket import WebSocketException

    require_rights(box.facts, "pod-access")
    first = pod.spec["containers"][0]["name"]
    container = pod.annotations.get("kubectl.kubernetes.io/default-container", first)
    call = CoreV1Api(box.api_client()).connect_get_namespaced_pod_exec
    options = {"stdout": True, "stderr": True, "binary": True, "_preload_content": False}
    deadline = time.monotonic() + box.settings.timeouts.seconds("reaction")
    try:
        opened = stream(
            call, pod.name, pod.namespace, container=container, command=command, **options
        )
        with closing(opened) as running:
            while running.is_open() and time.monotonic() < deadline:
                interrupts.check()
                running.update(timeout=0.25)
            status = json.loads(running.read_channel(ws_client.ERROR_CHANNEL) or "{}")
            output = running.read_all().decode(errors="replace")
    except (ApiException, WebSocketException, OSError) as error:
        said = str(getattr(error, "reason", "") or error).rpartition("-+-+-")[2].strip()
        raise KubevetError(f"Cannot run a command in {pod}: {said}") from None
    trouble = status.get("message") or "it did not end within timeouts.reaction"
    if re.search(
        "unable to upgrade connection|error dialing backend|error sending request", trouble
    ):
        raise KubevetError(f"Cannot run a command in {pod}: {trouble}")
    return Outcome("" if status.get("status") == "Success" else trouble, output)


def add_probe(box: Sandbox, pod: Pod, command: list[str]) -> str:
    """Add an ephemeral container, so that the pod's image needs no tools. Return its name."""
    require_rights(box.facts, "pod-access")
    name = f"kubevet-{time.time_ns():x}"
    probe = {
        "name": name,
        "image": box.settings.images.resolved()["busybox"],
        "command": command,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": container_security(box.facts),
    }

    def with_probe(latest: Pod) -> Json:
        return {
            "spec": {"ephemeralContainers": [*latest.spec.get("ephemeralContainers", []), probe]}
        }

    with under_rules():
        box.rewrite(pod, with_probe, part="ephemeralcontainers")
    return name


def state_of_probe(pod: Pod, name: str) -> Json:
    statuses = pod.status.get("ephemeralContainerStatuses", [])
    return next((each["state"] for each in statuses if each["name"] == name), {})
