"""The accelerator vendors' kinds and resources, which the lab shares with the suite."""

import re

from kubevet.cluster.objects import Kind, Obj

GPU_POLICY = Kind("nvidia.com/v1", "ClusterPolicy", "clusterpolicies", False, Obj)
NVIDIA_GPU = "nvidia.com/gpu"
NVIDIA_DRIVER = "gpu.nvidia.com"
"""NVIDIA's driver for ResourceClaims has this name, and so has its DeviceClass for whole GPUs."""
MIG_CLASS = "mig.nvidia.com"
MIG = "nvidia.com/mig-"
"""The name of a resource for MIG slices begins so."""
AMD_GPU = "amd.com/gpu"
NEURON = "aws.amazon.com/neuron"
NEURON_CORE = "aws.amazon.com/neuroncore"
GAUDI = "habana.ai/gaudi"
EFA = "vpc.amazonaws.com/efa"


def is_nvidia_resource(name: str) -> bool:
    """Slices and shared GPUs are offered under further names."""
    return bool(re.fullmatch(r"nvidia\.com/(gpu(\..+)?|mig-.+)", name))


def is_gpu_resource(name: str) -> bool:
    return name.endswith("/gpu") or is_nvidia_resource(name)
