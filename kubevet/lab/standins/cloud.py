"""Machines, and the Node that each one's kubelet registers."""

import itertools
import json
import uuid
from dataclasses import dataclass, field, replace
from functools import cache

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster import names
from kubevet.cluster.objects import Json, Node, timestamp
from kubevet.lab import catalog
from kubevet.lab.catalog import InstanceType
from kubevet.lab.images import IMAGES, Image
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.inventory import new_id

# The annotations by which the stand-ins know what is behind a node.
DRIVERS, TYPE = "lab.kubevet.dev/drivers", "lab.kubevet.dev/type"
IMAGE, GROUP = "lab.kubevet.dev/image", "lab.kubevet.dev/group"
ATTACHABLE = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
GPU_TAINT = {"key": NVIDIA_GPU, "value": "true", "effect": "NoSchedule"}
STARTING = {
    "type": "Ready",
    "status": "False",
    "reason": "KubeletNotReady",
    "message": "container runtime status check may not have completed yet",
}
"""Without a Ready condition, a node loses the not-ready taint that keeps pods off it."""
_TRAITS = (
    *("plugins", "hard", "soft", "pid_limit", "kernel"),
    *("gpus_shown", "gpu_driver", "has_gpu_library", "slices", "shares", "gpu_resource"),
)
_numbers, _names = itertools.count(1), itertools.count(1)


@dataclass(frozen=True)
class Machine:
    type: InstanceType
    image: Image = IMAGES["al2023"]
    labels: Json = field(default_factory=dict)
    """A value of None removes a label that the node would otherwise have."""
    taints: list[Json] = field(default_factory=list)
    disk_gi: int = 100
    provider_id: str = ""
    kubelet: str = ""
    cloud: str = "aws"
    stem: str = "ip"
    """The prefix of the node's name."""
    group: str = ""
    """The cloud's id for the node group that it is in."""

    @classmethod
    def described(cls, data: Json) -> "Machine":
        """Build a machine from a platform's file, which names a type and an image to `tune`."""
        rest = dict(data)
        image = replace(IMAGES[rest.pop("image")], **rest.pop("tune", {}))
        zone = rest.pop("zone", "")
        machine = cls(catalog.TYPES[rest.pop("type")], image, **rest)
        return machine.in_zone(zone) if zone else machine

    @property
    def zone(self) -> str:
        """The zone in its labels, or else its cloud's first."""
        first = catalog.ZONES.get(self.cloud, [catalog.ZONE])[0]
        return str(self.labels.get(catalog.ZONE_LABEL) or first)

    def in_zone(self, zone: str) -> "Machine":
        return replace(self, labels=self.labels | {catalog.ZONE_LABEL: zone})

    @property
    def all_labels(self) -> dict[str, str]:
        common = {names.OS: self.image.os, catalog.ZONE_LABEL: self.zone}
        return {k: v for k, v in (common | self.type.labels | self.labels).items() if v is not None}


def next_address() -> str:
    """A new address from the benchmarking range. Nothing dials it: see control_plane.EGRESS."""
    return "198.18.{}.{}".format(*divmod(next(_numbers), 256))


def address_of(node: Node) -> str:
    addresses = node.status.get("addresses", [])
    return next((each["address"] for each in addresses if each["type"] == "InternalIP"), "")


def node_at(address: str, nodes: list[Node]) -> Node | None:
    return next((node for node in nodes if address_of(node) == address), None)


def hardware(node: Node) -> InstanceType | None:
    """The node's instance type; None for a node that the lab's cloud did not launch."""
    notes = node.annotations
    return catalog.TYPES.get(notes.get(TYPE, node.instance_type)) if DRIVERS in notes else None


@decision
def has_real_kubelet(node: Node) -> bool:
    """Whether a real kubelet serves the node, in which case the stand-in one leaves it alone."""
    return False


def image_on(node: Node) -> Image:
    return _image(node.annotations.get(IMAGE, "{}"))


@cache
def _image(text: str) -> Image:
    return Image(**json.loads(text))


@decision
def device_id(node: Node, resource: str, slot: int) -> str:
    """NVIDIA's plugin goes round the GPUs before it hands out a second share of one."""
    kind = resource.rpartition("/")[2]
    if resource == NVIDIA_GPU:
        kind, slot = "MIG" if image_on(node).slices else "GPU", slot % (gpus_in(node) or 1)
    return f"{kind}-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{node.uid}{slot}')}"


def gpus_in(node: Node) -> int:
    """The GPUs or MIG slices. For a Node that the lab did not launch, its capacity counts."""
    if not (type := hardware(node)):
        return int(node.capacity.get(NVIDIA_GPU, 0))
    return type.devices.get(NVIDIA_GPU, 0) * (image_on(node).slices or 1)


def gpu_ids(node: Node) -> list[str]:
    return [device_id(node, NVIDIA_GPU, slot) for slot in range(gpus_in(node))]


def has_driver(node: Node, resource: str) -> bool:
    return resource in node.annotations.get(DRIVERS, "").split(",")


@decision
def refusal(type: InstanceType) -> str | None:
    """The error with which the cloud declines to launch."""
    return None


@decision
def boot(machine: Machine) -> Machine | None:
    """The machine as it comes up; None if it never joins."""
    return machine if machine.image.joins else None


def node_manifest(machine: Machine, version: str, name: str = "") -> Json:
    address, image = next_address(), machine.image
    name = name or f"{machine.stem}-{next(_names):04}"
    place = f"{machine.cloud}:///{machine.zone}/{new_id('i', name)}"
    disk = {"ephemeral-storage": f"{machine.disk_gi}Gi"}
    traits = {key: getattr(image, key) for key in _TRAITS}
    notes = {DRIVERS: ",".join(image.drivers), TYPE: machine.type.name, IMAGE: json.dumps(traits)}
    is_unregistered = any(taint["key"] == names.UNREGISTERED for taint in machine.taints)
    # Karpenter's node repair would take a condition with no time for one that has lasted too long.
    starting = STARTING | {"lastTransitionTime": timestamp()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": machine.all_labels | {names.HOSTNAME: name},
            "annotations": ATTACHABLE | notes | {GROUP: machine.group},
        },
        "spec": {
            "providerID": machine.provider_id or place,
            "taints": machine.taints,
        },
        "status": {
            "capacity": machine.type.capacity | disk,
            "allocatable": machine.type.allocatable | disk,
            "addresses": [{"type": "InternalIP", "address": address}],
            "conditions": [starting] if is_unregistered else [],
            "nodeInfo": {
                "osImage": image.system,
                "kernelVersion": image.kernel,
                "operatingSystem": image.os,
                "architecture": machine.type.architecture,
                "kubeletVersion": machine.kubelet or version + image.build,
                "containerRuntimeVersion": "none",
            },
        },
    }
