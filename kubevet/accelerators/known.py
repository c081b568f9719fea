"""Every accelerator. A new one is a module in `vendors/`, and a line here."""

from kubevet.accelerators.vendors import amd, efa, gaudi, neuron, nvidia
from kubevet.discovery.accelerator import Accelerator
from kubevet.discovery.shapes import Device

ACCELERATORS: list[Accelerator] = [
    nvidia.NVIDIA,
    neuron.NEURON,
    amd.Amd(),
    gaudi.Gaudi(),
    efa.Efa(),
]
DEVICES = {
    words: Device(accelerator, resource)
    for accelerator in ACCELERATORS
    for words, resource in accelerator.resources.items()
}
"""The keys are the words by which steps ask for a device."""
RESOURCES = tuple(device.resource for device in DEVICES.values())


def accelerator_of(resource: str) -> Accelerator | None:
    return next((each for each in ACCELERATORS if each.has_resource(resource)), None)
