"""The accelerators that features can name."""

import re
from dataclasses import replace

from kubevet.accelerators import names
from kubevet.discovery.shapes import GENERAL, NodeShape, Plugin

NVIDIA = NodeShape(
    "nvidia", names.NVIDIA_GPU, Plugin("nvidia-plugin", "nvidia"), "cuda", gpu_settings=True
)
GPU = NVIDIA.accelerator
NEURON = NodeShape("neuron", names.NEURON, Plugin("neuron-plugin", "neuron"), architecture="amd64")
ACCELERATORS = {
    "NVIDIA GPU": NVIDIA,
    "Neuron device": NEURON,
    "Neuron core": replace(NEURON, resource=names.NEURON_CORE),
    "AMD GPU": NodeShape(
        "amd",
        names.AMD_GPU,
        Plugin("amd-plugin", "amd|amdgpu|rocm"),
        custom_image=True,
        architecture="amd64",
    ),
    "Gaudi accelerator": NodeShape(
        "gaudi",
        names.GAUDI,
        Plugin("gaudi-plugin", "habana|habanalabs|gaudi"),
        "gaudi",
        cpus=96,
        custom_image=True,
        architecture="amd64",
    ),
    "EFA interface": NodeShape(
        "efa",
        names.EFA,
        Plugin("efa-plugin", "efa"),
        cpus=36,
        architecture="amd64",
        labels={"aws.amazon.com/efa": "true"},
        taints=("aws.amazon.com/efa",),
    ),
}
BY_RESOURCE = {each.resource: each for each in ACCELERATORS.values()}
NAMES = {each.accelerator: words for words, each in reversed(ACCELERATORS.items())}
"""For each accelerator, the words by which a step asks for a whole one."""


def hardware_for(resource: str) -> NodeShape:
    return NVIDIA if of_resource(resource) == GPU else BY_RESOURCE.get(resource, GENERAL)


def of_resource(name: str) -> str:
    """The accelerator, or nothing. NVIDIA's slices and renamed GPUs have further names."""
    if re.fullmatch(r"nvidia\.com/(gpu(\..+)?|mig-.+)", name):
        return GPU
    return BY_RESOURCE[name].accelerator if name in BY_RESOURCE else ""
