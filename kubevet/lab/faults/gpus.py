"""Faults in how GPUs are shared, and in their drivers, health and metrics."""

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster.objects import Node, Pod
from kubevet.lab.faults.fault import Fault, Wrapper, always, gpu_nodes_with
from kubevet.lab.standins import cloud, programs
from kubevet.lab.standins.programs import Surroundings


def _first_device(real: Wrapper, node: Node, resource: str, _: int) -> object:
    return real(node, resource, 0)


def _one_process_only(real: Wrapper, given: Surroundings, index: int = 0) -> object:
    def is_rival(pod: Pod) -> bool:
        return pod.uid != given.pod.uid and NVIDIA_GPU in pod.requests

    busy = cloud.image_on(given.node).shares > 1 and any(map(is_rival, given.neighbours))
    return "CUDA-capable device(s) is/are busy or unavailable" if busy else real(given, index)


def _only_first_computes(real: Wrapper, given: Surroundings, index: int = 0) -> object:
    return "uncorrectable ECC error encountered" if index else real(given, index)


FAULTS = [
    Fault(
        "gpus-shared",
        "Time-slicing hands one GPU to several pods, where the team wants none shared",
        {cloud.boot: gpu_nodes_with({"nvidia.com/gpu.replicas": "4"}, shares=4)},
        settings={"gpu": {"shares": 1}},
    ),
    Fault(
        "fewer-shares",
        "Nodes offer each GPU fewer times than their labels say",
        {cloud.boot: gpu_nodes_with({"nvidia.com/gpu.replicas": "8"})},
    ),
    Fault(
        "gpu-admits-one-process",
        "A shared GPU was left in exclusive compute mode",
        {programs.cuda_error: _one_process_only},
    ),
    Fault(
        "one-device-for-all",
        "Every request on a node is given its first GPU or slice",
        {cloud.device_id: _first_device},
    ),
    Fault(
        "second-gpu-fails",
        "Of a pod's GPUs, only the first computes",
        {programs.cuda_error: _only_first_computes},
    ),
    Fault(
        "driver-too-old",
        "The node image has a driver that is too old for the team's CUDA",
        {cloud.boot: gpu_nodes_with({}, gpu_driver="550.163.01")},
    ),
    Fault(
        "driver-library-missing",
        "The node image has NVIDIA's runtime, but not the driver's library",
        {cloud.boot: gpu_nodes_with({}, has_gpu_library=False)},
    ),
    Fault(
        "runtime-ignores-mounts",
        "The device plugin hands over GPUs as mounts, and the runtime is not set up for that",
        {cloud.boot: gpu_nodes_with({}, gpus_shown="all")},
    ),
    Fault(
        "driver-label-stale",
        "Nodes advertise the driver that they had before an upgrade",
        {cloud.boot: gpu_nodes_with({"nvidia.com/cuda.driver-version.full": "570.172.08"})},
    ),
    Fault(
        "gpu-memory-errors",
        "GPUs have uncorrected memory errors, and a row remap is pending",
        {programs.gpu_health: always("ecc=2 remap=Yes remap-failure=No slowdown=NotActive")},
    ),
    Fault(
        "exporter-blind",
        "The metrics exporter runs, and finds no GPU",
        {programs.gpus_exported: always([])},
    ),
]
