"""What a container would do, judged from its command. No container is ever run."""

import re
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster.objects import Json, Node, Obj, Pod, dig
from kubevet.cluster.quantities import MI, quantity
from kubevet.cluster.selectors import selects
from kubevet.lab import catalog
from kubevet.lab.components import NOT_MODELLED
from kubevet.lab.standins import cloud, vpc
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.device_plugins import plugin_in


class NotModelled(Exception):
    pass


@dataclass
class Surroundings:
    """What a pod was given."""

    pod: Pod
    node: Node
    neighbours: list[Pod] = field(default_factory=list)
    """The pods on that node when it started, itself among them."""
    devices: dict[str, list[str]] = field(default_factory=dict)
    groups: set[str] = field(default_factory=set)
    peer: Callable[[str], "Surroundings | None"] = lambda address: None
    """What the pod with that address was given."""
    policies: Callable[[], Iterable[Obj]] = list
    """This lists the NetworkPolicies of its namespace."""
    volume: str = ""
    disks: dict[str, str] = field(default_factory=dict)

    def of(self, container: Json) -> "Surroundings":
        """Return a copy with only the devices that this container asked for."""
        limits = dig(container, "resources", "limits", default={})
        asked = {device_behind(resource, self.node) for resource in limits}
        asked |= {NVIDIA_GPU} if dig(container, "resources", "claims") else set()
        return replace(self, devices={k: v for k, v in self.devices.items() if k in asked})


def device_behind(resource: str, node: Node) -> str:
    return NVIDIA_GPU if resource == cloud.image_on(node).gpu_resource else resource


@dataclass(frozen=True)
class Behaviour:
    exit_code: int | None = None
    """This is None for a program that keeps running."""
    output: str = ""
    reports: bool = False
    """It also writes its output as its termination message."""
    lasts: float = 0
    """For how many seconds it runs before it exits."""
    failed_tries: int = 0
    reason: str = ""
    start_error: str = ""
    """Why the runtime cannot start it."""
    killed_by: str = ""
    """The failed probe for which the kubelet kills it."""
    step: int = 0
    pause: float = 1
    steps: int = 0
    writes: tuple[str, int] = ("", 0)
    known: bool = True
    """Whether `output` is what it would write."""
    lingers: bool = False
    """It outlasts SIGTERM. Any other program ends on it at once."""
    calls: str = ""
    """It keeps sending requests to this host."""
    leaves: int | None = None
    """It fills the node's disk until only so many bytes are free."""

    def memory(self, seconds: float) -> int:
        return self.step * min(
            self.steps, int(seconds / self.pause) + 1 if self.pause else self.steps
        )


@decision
def devices_seen(given: Surroundings, resource: str) -> list[str]:
    asked, shown = given.devices.get(resource, []), cloud.image_on(given.node).gpus_shown
    if resource != NVIDIA_GPU or shown in ("asked", "hardened"):
        return asked
    if shown == "by-class":
        return asked if given.pod.spec.get("runtimeClassName") == "nvidia" else []
    return asked or cloud.gpu_ids(given.node)


@decision
def cuda_error(given: Surroundings, index: int = 0) -> str | None:
    """Return CUDA's error, if any, for the GPU with that index among those that the pod sees."""
    return None if devices_seen(given, NVIDIA_GPU)[index:] else "no CUDA-capable device is detected"


@decision
def gpu_health(given: Surroundings) -> str:
    """These are the answers of a real H200."""
    return "ecc=0 remap=No remap-failure=No slowdown=NotActive"


@decision
def gpus_exported(node: Node) -> list[str]:
    return cloud.gpu_ids(node)


def _scraped(given: Surroundings, url: str, text: str) -> str:
    exporters = (p for p in given.neighbours if p.healthy and "dcgm-exporter" in p.images[0])
    if not any(url == f"http://{each.status['podIP']}:9400/metrics" for each in exporters):
        return "unreachable: wget: can't connect to remote host: Connection refused"
    labels = (
        f'UUID="{id}"' if id.startswith("GPU") else "GPU_I_ID=" for id in gpus_exported(given.node)
    )
    found = any(text in each for each in labels)
    return f"metrics:{' DCGM_FI_DEV_FB_USED DCGM_FI_DEV_GPU_UTIL' * found}"


@decision
def runtime_error(given: Surroundings) -> str | None:
    """Return the error, if any, of a program for an accelerator that is not NVIDIA's."""
    return None if any(given.devices.values()) else "no device was found"


@decision
def peer_error(given: Surroundings) -> str | None:
    return "Connection timed out" if _is_cut_off(given) else None


def _exchange(given: Surroundings, transport: str) -> Behaviour:
    error = peer_error(given)
    return Behaviour(1, error) if error else _report(f"exchanged: {transport}")


def _teams_program(given: Surroundings) -> Behaviour:
    old = int(cloud.image_on(given.node).gpu_driver.split(".")[0]) < catalog.TEAM_IMAGES_DRIVER
    error = "The NVIDIA driver on your system is too old" if old else cuda_error(given)
    return Behaviour(1, f"RuntimeError: {error}") if error else Behaviour(0)


def _is_cut_off(given: Surroundings) -> bool:
    """In the CNI's strict mode, a pod that no network policy admits has no traffic."""
    return vpc.cni_has(given.neighbours, "NETWORK_POLICY_ENFORCING_MODE", "strict")


@decision
def resolves(given: Surroundings) -> bool:
    return not _is_cut_off(given)


@decision
def connects(given: Surroundings, target: str) -> bool:
    if peer := given.peer(target.rpartition(":")[0]):
        exempt = peer.node.name == given.node.name and vpc.is_standard_mode(given.neighbours)
        return not _is_cut_off(peer) and (exempt or peer.groups != {catalog.CLOSED_GROUP})
    return catalog.GUARDED.get(target) in given.groups


def reaches_the_api(given: Surroundings) -> bool:
    """The API server is no pod, so only a rule for addresses, or for any peer, admits it."""
    policies = [
        each.spec
        for each in given.policies()
        if "Egress" in each.spec["policyTypes"]
        and selects(each.spec.get("podSelector", {}), given.pod.labels)
    ]
    return not policies or any(
        any("ipBlock" in peer for peer in rule.get("to") or [{"ipBlock": {}}])
        and any(port.get("port") in (None, 443, 6443) for port in rule.get("ports") or [{}])
        for spec in policies
        for rule in spec.get("egress", [])
    )


@decision
def mark_on_volume(given: Surroundings) -> str:
    return given.disks.setdefault(given.volume, str(uuid.uuid4()))


def _ends_a_job(container: Json, pod: Pod) -> bool:
    """Only a Job's sole container must end. One of several may be a sidecar."""
    return pod.controller.get("kind") == "Job" and [container] == pod.spec["containers"]


def _report(words: str) -> Behaviour:
    return Behaviour(0, words, reports=True)


def _start_error(container: Json, given: Surroundings) -> str | None:
    """The errors are in the words of runc 1.1 and of NVIDIA's container toolkit 1.20."""
    program, image = container.get("command", [""])[0], cloud.image_on(given.node)
    if program.startswith(catalog.MISSING_PROGRAMS):
        return f'exec: "{program}": stat {program}: no such file or directory'
    is_plugin = (plugin := plugin_in(given.pod)) and NVIDIA_GPU in plugin.resources
    if is_plugin and not image.has_gpu_library:
        return "failed to initialize NVML: ERROR_LIBRARY_NOT_FOUND"
    by_mounts = {"name": "DEVICE_LIST_STRATEGY", "value": "volume-mounts"}
    if NVIDIA_GPU in given.devices and image.gpus_shown == "all":
        plugins = (pod for pod in given.neighbours if plugin_in(pod))
        if any(by_mounts in each.get("env", []) for pod in plugins for each in pod.containers):
            return 'identifier is not a valid UUID or index: "/var/run/nvidia-container-devices"'
    return None


def _in_a_shell(script: str) -> Behaviour | None:
    if re.fullmatch(r"(exec )?sleep \w+", script):
        return Behaviour()
    if failing := re.fullmatch(r"(?:sleep (\d+); )?echo ([\w ]+); exit ([1-9]\d*)", script):
        return Behaviour(int(failing[3]), failing[2], lasts=int(failing[1] or 0))
    if re.fullmatch(r"\[ -e (\S+) \] \|\| \{ touch \1; exit 1; \}", script):
        return Behaviour(0, failed_tries=1)
    return None


@decision
def behaviour(container: Json, given: Surroundings) -> Behaviour:
    if error := _start_error(container, given):
        return Behaviour(128, start_error=f"OCI runtime create failed: {error}")
    if dig(container, "livenessProbe", "exec", "command") == ["false"]:
        return Behaviour(137, lasts=2, killed_by="Liveness probe failed: ")
    limit = dig(container, "resources", "limits", "memory")
    match [*container.get("command", []), *container.get("args", [])]:
        case ["dd", "if=/dev/zero", "of=/dev/null", size] if limit and (
            quantity(f"{size.removeprefix('bs=')}i") > quantity(limit)
        ):
            return Behaviour(137, reason="OOMKilled")
        case ["sh", "-c", _, "devices", resource, *_]:
            return _report(" ".join(["devices:", *devices_seen(given, resource)]))
        case ["sh", "-c", _, "driver"]:
            version = cloud.image_on(given.node).gpu_driver if given.devices else ""
            return _report(f"driver: {version}")
        case ["sh", "-c", _, "health"]:
            return _report(f"health: {gpu_health(given) if given.devices else ''}")
        case ["sh", "-c", _, "scrape", url, text, _]:
            return _report(_scraped(given, url, text))
        case ["sh", "-c", _, "all-reduce", _, pods, _]:
            return _exchange(given, "P2P/CUMEM" if pods == "1" else "NET/Socket")
        case ["sh", "-c", _, "ping-pong", _, provider]:
            return _exchange(given, provider)
        case _ if container["image"] == catalog.TEAM_IMAGE:
            return _teams_program(given)
        case _ if container["image"] == catalog.OTHER_TEAM_IMAGE:
            error = runtime_error(given)
            return Behaviour(1, f"RuntimeError: {error}") if error else Behaviour(0)
        case ["sh", "-c", _, "fenced"]:
            return Behaviour(3 if reaches_the_api(given) else 0)
        case ["sh", "-c", _, "linger" | "serve", *_]:
            return Behaviour(lingers=True)
        case ["sh", "-c", _, "call", host, *_]:
            return Behaviour(calls=host)
        case ["sh", "-c", _, "fill-disk", _, left]:
            return Behaviour(leaves=int(left) * MI)
        case ["sh", "-c", _, "resolve"]:
            return _report(f"{'' if resolves(given) else 'un'}resolved kubernetes.default")
        case ["sh", "-c", _, "connect", host, port]:
            reached = connects(given, f"{host}:{port}")
            return _report(f"{'connected' if reached else 'blocked'} {host}:{port}")
        case ["sh", "-c", _, "mark-volume", _]:
            return _report(mark_on_volume(given))
        case ["sh", "-c", _, "hold-memory", step, pause, steps]:
            return Behaviour(step=int(step) * MI, pause=float(pause), steps=int(steps))
        case ["sh", "-c", _, "write-file", path, size]:
            return Behaviour(output=f"wrote {size} MiB", writes=(path, int(size) * MI))
        case ["/bin/testlimit.exe", "-accepteula", "-d", step, "-e", pause, *_, "-c", steps]:
            return Behaviour(
                step=int(step.removesuffix("Mb")) * MI, pause=int(pause), steps=int(steps)
            )
        case [] if "cuda-sample:vectoradd" in container["image"]:
            variables = {each["name"]: each.get("value") for each in container.get("env", [])}
            if error := cuda_error(given, int(variables.get("CUDA_VISIBLE_DEVICES") or 0)):
                return Behaviour(1, f"Failed to allocate device vector A (error code {error})!")
            return Behaviour(0, "[Vector addition of 50000 elements]\nTest PASSED\nDone")
        case ["sleep" | "httpd" | "kube-scheduler" | "/pause", *_]:
            return Behaviour()
        case ["sh" | "/bin/sh", "-c", script] if known := _in_a_shell(script):
            return known
        case ["true" | "false" as word]:
            return Behaviour(int(word == "false"))
        case words if container.get("command") and not plugin_in(given.pod):
            # An argument may be a credential.
            raise NotModelled(f"{NOT_MODELLED} this use of {words[0].partition(' ')[0]}")
        case _ if _ends_a_job(container, given.pod):
            raise NotModelled(f"{NOT_MODELLED} how {container['image']} ends")
    return Behaviour(known=False)  # an image's own program is taken to be a server
