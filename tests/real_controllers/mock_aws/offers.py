"""What the cloud has on offer: the lab's instance types, and AWS's variants of each image."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from kubevet.accelerators.names import AMD_GPU, EFA, GAUDI, NEURON, NEURON_CORE, NVIDIA_GPU
from kubevet.lab import catalog
from kubevet.lab.images import ALIASES, PINNED, Image
from kubevet.lab.standins.inventory import new_id
from mock_aws.filters import filtered
from mock_aws.wire import Refused

_MAKERS = {NVIDIA_GPU: "NVIDIA", AMD_GPU: "AMD", GAUDI: "Habana"}
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "arm64"}
_NEURON = (NEURON, NEURON_CORE)
_TEAM_IMAGES = (
    Image(catalog.AMD_IMAGE, "Ubuntu 22.04 LTS"),
    Image(catalog.GAUDI_IMAGE, "Amazon Linux 2023", (GAUDI,)),
)


def _described(type):
    devices = type.devices
    info = {
        "InstanceType": type.name,
        "SupportedUsageClasses": ["on-demand", "spot"],
        "Hypervisor": "nitro",
        "ProcessorInfo": {"SupportedArchitectures": [_ARCHITECTURES[type.architecture]]},
        "VCpuInfo": {"DefaultVCpus": type.cpus},
        "MemoryInfo": {"SizeInMiB": type.memory_mi},
        # The catalog has only the number of pods, which Karpenter gets back from these.
        "NetworkInfo": {
            "DefaultNetworkCardIndex": 0,
            "NetworkCards": [{"NetworkCardIndex": 0, "MaximumNetworkInterfaces": 1}],
            "Ipv4AddressesPerInterface": type.pods - 1,
            "EfaInfo": {"MaximumEfaInterfaces": devices.get(EFA, 0)},
        },
    }
    # A type with a fraction of a GPU lists it with a count of 0.
    fraction = {NVIDIA_GPU: 0} if type.name.startswith("g6f.") else {}
    for resource in _MAKERS.keys() & (devices | fraction).keys():
        gpu = {"Name": "gpu", "Manufacturer": _MAKERS[resource], "Count": devices.get(resource, 0)}
        info["GpuInfo"] = {"Gpus": [gpu | {"MemoryInfo": {"SizeInMiB": 16384}}]}
    if chips := devices.get(NEURON):
        cores = {"Count": devices[NEURON_CORE] // chips}
        info["NeuronInfo"] = {
            "NeuronDevices": [{"Name": "chip", "Count": chips, "CoreInfo": cores}]
        }
    return info


def _published(path):
    """The image that a public parameter names. Only some variants have drivers."""
    family = re.search("amazon-linux-2023|bottlerocket|Windows_Server-2022", path)
    if not family:
        raise Refused("ParameterNotFound", path)
    alias = {"a": "al2023", "b": "bottlerocket", "W": "windows2022"}[family[0][0]]
    architecture = "arm64" if "/arm64/" in path else "amd64"
    image = replace(ALIASES[alias], id=new_id("ami", path), architectures=(architecture,))
    if "nvidia" in path:
        return replace(image, drivers=(NVIDIA_GPU, EFA))
    if "/neuron/" in path or alias == "bottlerocket":
        return replace(image, drivers=(*_NEURON, EFA), plugins=())
    return replace(image, drivers=(EFA,) * (alias == "al2023"))


class Offers:
    def __init__(self):
        self.images = PINNED | {each.id: each for each in _TEAM_IMAGES}

    def describe_instance_types(self, _):
        return {"InstanceTypes": [*map(_described, catalog.AWS)]}

    def describe_instance_type_offerings(self, _):
        where = {"LocationType": "availability-zone", "Location": catalog.ZONE}
        return {"InstanceTypeOfferings": [where | {"InstanceType": t.name} for t in catalog.AWS]}

    def describe_spot_price_history(self, _):
        now = {"AvailabilityZone": catalog.ZONE, "Timestamp": datetime.now(UTC)}
        prices = [now | {"InstanceType": t.name, "SpotPrice": t.price * 0.4} for t in catalog.AWS]
        return {"SpotPriceHistory": prices}

    def get_products(self, _):
        raise Refused("AccessDeniedException", "Karpenter then uses the prices built into it")

    def get_parameter(self, request):
        image = _published(request["Name"])
        self.images[image.id] = image
        return {"Parameter": {"Name": request["Name"], "Value": image.id}}

    def describe_images(self, request):
        fixed = {"State": "available", "CreationDate": "2026-01-01T00:00:00.000Z"}
        images = [
            fixed
            | {"ImageId": id, "Name": id, "Architecture": _ARCHITECTURES[image.architectures[0]]}
            for id, image in self.images.items()
        ]
        return {"Images": filtered(images, request)}
