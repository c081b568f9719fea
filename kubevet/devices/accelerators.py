"""The accelerators that features can name."""

import re
from dataclasses import replace

from kubevet.devices import names
from kubevet.planning.hardware import GENERAL, Hardware, Plugin

NVIDIA = Hardware(
    "nvidia", names.NVIDIA_GPU, Plugin("nvidia-plugin", "nvidia"), "cuda", gpu_settings=True
)
GPU = NVIDIA.accelerator
NEURON = Hardware("neuron", names.NEURON, Plugin("neuron-plugin", "neuron"), architecture="amd64")
ACCELERATORS = {
    "NVIDIA GPU": NVIDIA,
    "Neuron device": NEURON,
    "Neuron core": replace(NEURON, resource=names.NEURON_CORE),
    "AMD GPU": Hardware(
        "amd",
        names.AMD_GPU,
        Plugin("amd-plugin", "amd|amdgpu|rocm"),
        custom_image=True,
        architecture="amd64",
    ),
    "Gaudi accelerator": Hardware(
        "gaudi",
        names.GAUDI,
        Plugin("gaudi-plugin", "habana|habanalabs|gaudi"),
        "gaudi",
        cpus=96,
        custom_image=True,
        architecture="amd64",
    ),
    "EFA interface": Hardware(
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


def hardware_for(resource: str) -> Hardware:
    return NVIDIA if of_resource(resource) == GPU else BY_RESOURCE.get(resource, GENERAL)


def of_resource(name: str) -> str:
    """The accelerator, or nothing. NVIDIA's slices and renamed GPUs have further names."""
    if re.fullmatch(r"nvidia\.com/(gpu(\..+)?|mig-.+)", name):
        return GPU
    return BY_RESOURCE[name].accelerator if name in BY_RESOURCE else ""
