"""Which parts of the cluster are real and which are simulated, in the words of the reports."""

import re
import subprocess
from collections.abc import Collection
from pathlib import Path

from kubevet.cluster.objects import Node
from kubevet.lab.components import COMPONENTS, CONTROL_PLANE
from real_cluster.machines import can_be_real
from real_cluster.setup import Setup


def _version(program: Path) -> str:
    said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    found = re.search(r"\d+\.\d+\.\d+", said)
    return found[0] if found else "of an unknown version"


def real(setup: Setup, components: Collection[str]) -> list[str]:
    kubelet, containerd = (_version(setup.programs / name) for name in ("kubelet", "containerd"))
    parts = [
        CONTROL_PLANE,
        f"kubelet {kubelet} and containerd {containerd} on Linux nodes, with their containers",
        "pod networking, kube-proxy and CoreDNS",
        "image pulls",
    ]
    if "volumes" in components:
        parts.append("the mounting of volumes and their data")
    if setup.enforcer:
        parts.append("network policies (by kube-router)")
    if setup.nvidia:
        parts.append("NVIDIA's container runtime, device plugin and nvidia-smi")
    if setup.mock_gpus:
        parts.append("NVIDIA's feature discovery")
    if "claim-driver" in components:
        parts.append(COMPONENTS["claim-driver"])
    if setup.host_gpus:
        parts.append("this host's GPUs, their driver and the CUDA sample")
    return parts


def simulated(setup: Setup, components: Collection[str], nodes: list[Node]) -> list[str]:
    left = ", ".join(sorted(node.name for node in nodes if not can_be_real(node)))
    if setup.mock_gpus:
        devices = "GPUs (by NVIDIA's mock NVML, so nothing computes), the GPU metrics exporter, "
        devices += "other accelerators and their device plugins"
    else:
        devices = "accelerators, their device plugins and nvidia-smi (nothing computes)"
    instead = {
        "kubelet": "the kubelets of Windows, arm64 and MIG nodes" + (left and f" (such as {left})"),
        "device-plugins": devices,
        "claim-driver": "" if "device-plugins" in components else devices,
        "vpc-resource-controller": "the VPC resource controller",
        "volumes": "the storage driver (a volume is a folder)",
    }
    parts = [instead.get(name, COMPONENTS[name]) for name in components]
    parts += [
        "machines (namespaces on one kernel)",
        "the contents of images (busybox stands in for most programs)",
        "the VPC, its CNI and its security groups (which drop real packets)",
        "" if setup.enforcer else "the network policy enforcer (which drops real packets)",
    ]
    return [each for each in parts if each]
