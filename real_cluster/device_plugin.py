"""A device plugin that speaks to a real kubelet, and hands out made-up device files.

The messages have those fields of k8s.io/kubelet 1.34, pkg/apis/deviceplugin/v1beta1/api.proto,
that it uses.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated

from pure_protobuf.annotations import Field
from pure_protobuf.message import BaseMessage

from kubevet.accelerators.names import AMD_GPU, EFA, GAUDI, NEURON, NEURON_CORE, NVIDIA_GPU
from kubevet.cluster.objects import Node
from kubevet.lab.standins import cloud
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.device_plugins import SOCKETS
from real_cluster import rpc
from real_cluster.machine import Machine

_FILES = {
    NVIDIA_GPU: "/dev/nvidia{index}",
    NEURON: "/dev/neuron{index}",
    NEURON_CORE: "/dev/neuron{index}",
    AMD_GPU: "/dev/kfd /dev/dri/renderD{render}",
    GAUDI: "/dev/accel/accel{index}",
    EFA: "/dev/infiniband/uverbs{index}",
}


@dataclass
class Registration(BaseMessage):
    version: Annotated[str, Field(1)] = ""
    endpoint: Annotated[str, Field(2)] = ""
    resource_name: Annotated[str, Field(3)] = ""


@dataclass
class Pair(BaseMessage):
    """A device's id and health, a map's key and value, or a mount's two paths."""

    first: Annotated[str, Field(1)] = ""
    second: Annotated[str, Field(2)] = ""


@dataclass
class Devices(BaseMessage):
    devices: Annotated[list[Pair], Field(1)] = field(default_factory=list)


@dataclass
class ContainerRequest(BaseMessage):
    ids: Annotated[list[str], Field(1)] = field(default_factory=list)


@dataclass
class AllocateRequest(BaseMessage):
    containers: Annotated[list[ContainerRequest], Field(1)] = field(default_factory=list)


@dataclass
class DeviceFile(BaseMessage):
    container_path: Annotated[str, Field(1)] = ""
    host_path: Annotated[str, Field(2)] = ""
    permissions: Annotated[str, Field(3)] = ""


@dataclass
class ContainerResponse(BaseMessage):
    envs: Annotated[list[Pair], Field(1)] = field(default_factory=list)
    mounts: Annotated[list[Pair], Field(2)] = field(default_factory=list)
    devices: Annotated[list[DeviceFile], Field(3)] = field(default_factory=list)


@dataclass
class AllocateResponse(BaseMessage):
    containers: Annotated[list[ContainerResponse], Field(1)] = field(default_factory=list)


def _device_behind(node: Node, resource: str, slot: int) -> int:
    """A GPU may be offered several times, and a Neuron device has several cores."""
    type = cloud.hardware(node)
    assert type
    if resource == NEURON_CORE:
        return slot * type.devices[NEURON] // type.devices[NEURON_CORE]
    return slot % type.devices[resource]


@decision
def allocation(node: Node, resource: str, slots: list[int]) -> ContainerResponse:
    indexes = sorted({_device_behind(node, resource, slot) for slot in slots})
    paths = {p for n in indexes for p in _FILES[resource].format(index=n, render=128 + n).split()}
    given = ContainerResponse(devices=[DeviceFile(p, "/dev/null", "rw") for p in sorted(paths)])
    if resource == NVIDIA_GPU:
        ids = " ".join(cloud.device_id(node, resource, index) for index in indexes)
        given.envs = [Pair("GPU_IDS", ids), Pair("GPU_DRIVER", cloud.image_on(node).gpu_driver)]
        given.mounts = [Pair("/usr/bin/nvidia-smi", "/opt/stand-ins/nvidia-smi")]
    return given


def is_heard(machine: Machine) -> bool:
    """Whether the machine's kubelet has begun to listen for plugins."""
    return (machine.root / SOCKETS.lstrip("/") / "kubelet.sock").exists()


def serve(machine: Machine, resource: str, count: int) -> Callable[[], None]:
    """Register that many devices with the kubelet. Returns a function that stops the plugin."""

    def allocate(request: AllocateRequest) -> AllocateResponse:
        asked = ([int(id) for id in each.ids] for each in request.containers)
        return AllocateResponse([allocation(machine.node, resource, slots) for slots in asked])

    devices = Devices([Pair(str(slot), "Healthy") for slot in range(count)])
    methods = {
        "/v1beta1.DevicePlugin/GetDevicePluginOptions": rpc.constant(rpc.Empty()),
        "/v1beta1.DevicePlugin/ListAndWatch": rpc.watched(devices),
        "/v1beta1.DevicePlugin/Allocate": rpc.unary(allocate, AllocateRequest),
    }
    sockets, name = machine.root / SOCKETS.lstrip("/"), f"{resource.rpartition('/')[2]}.sock"
    stop = rpc.serve(sockets / name, methods)
    offered = cloud.image_on(machine.node).gpu_resource if resource == NVIDIA_GPU else resource
    try:
        registration = Registration("v1beta1", name, offered)
        rpc.call(sockets / "kubelet.sock", "/v1beta1.Registration/Register", registration)
    except BaseException:
        stop()
        raise
    return stop
