"""The accelerator vendors' kinds and resources."""

from kubevet.cluster import kinds
from kubevet.cluster.objects import Obj

GPU_POLICY = kinds.known("nvidia.com/v1", "ClusterPolicy", "clusterpolicies", False, Obj)
NVIDIA_GPU = "nvidia.com/gpu"
NVIDIA_DRIVER = "gpu.nvidia.com"
"""NVIDIA's driver for resource claims, and its DeviceClass for whole GPUs."""
MIG_CLASS = "mig.nvidia.com"
MIG = "nvidia.com/mig-"
"""How the name of a resource for slices begins."""
AMD_GPU = "amd.com/gpu"
NEURON = "aws.amazon.com/neuron"
NEURON_CORE = "aws.amazon.com/neuroncore"
GAUDI = "habana.ai/gaudi"
EFA = "vpc.amazonaws.com/efa"
