"""Faults between a node's hardware and a workload's device."""

from dataclasses import replace

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster.objects import Json, Node, Pod
from kubevet.lab import catalog
from kubevet.lab.faults.fault import Fault, Wrapper, always
from kubevet.lab.standins import cloud, kubelet, neuron_scheduler, programs
from kubevet.lab.standins.cloud import Machine
from kubevet.lab.standins.device_plugins import built_in, devices_offered, plugin_in
from kubevet.lab.standins.programs import Behaviour, Surroundings


def _g5_has_no_driver(real: Wrapper, name: str, node: Node, pods: list[Pod]) -> object:
    return 0 if node.instance_type.startswith("g5.") else real(name, node, pods)


def _plugin_crashes(real: Wrapper, container: Json, given: Surroundings) -> object:
    crash = Behaviour(1, "could not load the driver's library")
    return crash if plugin_in(given.pod) else real(container, given)


def _service_crashes(real: Wrapper, container: Json, given: Surroundings) -> object:
    type = cloud.hardware(given.node)
    struck = given.pod.daemon and not plugin_in(given.pod) and type and NVIDIA_GPU in type.devices
    return Behaviour(1, "unsupported kernel") if struck else real(container, given)


def _gpu_does_not_answer(real: Wrapper, container: Json, given: Surroundings) -> object:
    asked = container.get("command", [])[3:] == ["devices", NVIDIA_GPU] and given.devices
    lost = Behaviour(1, "a GPU does not answer; nvidia-smi says: [GPU is lost]")
    return lost if asked else real(container, given)


def _gpu_is_lost(real: Wrapper, pod: Pod, node: Node) -> object:
    lost = ("UnexpectedAdmissionError", "Allocate failed due to rpc error: GPU is lost")
    return lost if NVIDIA_GPU in pod.requests else real(pod, node)


def _sees_every_gpu(real: Wrapper, given: Surroundings, resource: str) -> object:
    return real(given, resource) or [cloud.device_id(given.node, resource, 0)]


def _loses_gpu(real: Wrapper, probe: Json, given: Surroundings, seconds: float) -> object:
    lost = "nvidia-smi" in str(probe) and seconds > 1
    return "Failed to initialize NVML: Unknown Error" if lost else real(probe, given, seconds)


def _no_gpu_size(real: Wrapper, machine: Machine) -> object:
    azure = machine.cloud == "azure"
    return real(replace(machine, type=catalog.TYPES["Standard_D4s_v5"]) if azure else machine)


FAULTS = [
    Fault(
        "no-device-plugin",
        "No device plugin reaches new nodes",
        seen_in="aws/karpenter-provider-aws#1914, #3862",
        controller_off="daemonset-controller",
    ),
    Fault(
        "plugin-image-denied",
        "Nodes cannot pull the device plugins' images",
        {
            kubelet.pull_error: lambda real, image, node: (
                "pull access denied" if "device-plugin" in image else real(image, node)
            )
        },
    ),
    Fault(
        "plugin-crashes",
        "Device plugins cannot load the driver's library",
        {programs.behaviour: _plugin_crashes, built_in: always(False)},
        "awslabs/amazon-eks-ami#1618",
    ),
    Fault(
        "plugin-offers-nothing",
        "Device plugins run, yet no device registers",
        {devices_offered: always(0)},
        "Azure/karpenter-provider-azure#1790",
    ),
    Fault(
        "family-without-driver",
        "The node image has no driver for the g5 family",
        {devices_offered: _g5_has_no_driver},
        "awslabs/amazon-eks-ami#2768",
    ),
    Fault(
        "only-one-gpu",
        "A node with several GPUs offers one",
        {devices_offered: lambda real, *situation: min(1, real(*situation))},
        "Azure/AKS#839",
    ),
    Fault(
        "azure-size-without-gpu",
        "The Azure GPU pool has a size with no GPU",
        {cloud.boot: _no_gpu_size},
    ),
    Fault(
        "service-crashes",
        "A DaemonSet crashes on GPU nodes",
        {programs.behaviour: _service_crashes},
        "NVIDIA/gpu-operator#1220",
    ),
    Fault(
        "cuda-fails",
        "GPUs are offered, but CUDA cannot reach the driver",
        {programs.cuda_error: always("CUDA driver version is insufficient")},
        "awslabs/amazon-eks-ami#1697",
    ),
    Fault(
        "gpu-dead",
        "The kubelet cannot hand over a GPU that it offers",
        {kubelet.rejection: _gpu_is_lost},
        "NVIDIA/k8s-device-plugin#231",
    ),
    Fault(
        "gpu-lost",
        "A GPU has fallen off the bus, and its plugin still offers it",
        {programs.behaviour: _gpu_does_not_answer, programs.cuda_error: always("GPU is lost")},
    ),
    Fault(
        "devices-hidden",
        "Containers do not get the devices they were given",
        {programs.devices_seen: always([])},
    ),
    Fault(
        "gpus-leak",
        "Pods that asked for no GPU see one",
        {programs.devices_seen: _sees_every_gpu},
        "NVIDIA/k8s-device-plugin#87",
    ),
    Fault(
        "gpu-lost-later",
        "Running containers lose their GPU",
        {kubelet.probe_failure: _loses_gpu},
        "NVIDIA/gpu-operator#485",
    ),
    Fault(
        "neuron-scheduler-stalls",
        "The Neuron scheduler's extension does not answer",
        {neuron_scheduler.extension_answers: always(False)},
    ),
]
