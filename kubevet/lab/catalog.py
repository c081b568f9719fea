"""What the lab's cloud has on offer.

instance_types.csv holds figures from aws/karpenter-provider-aws v1.14.1: docs/reference/
instance-types.md, and on-demand prices in us-east-1 of 2026-07-06.
"""

import csv
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from kubevet.accelerators.names import AMD_GPU, GAUDI, NVIDIA_GPU
from kubevet.cluster import names
from kubevet.cluster.quantities import MI, Amounts
from kubevet.platforms.aks.names import SKU
from kubevet.platforms.eks.names import AUTO_INSTANCE, INSTANCE

_MAKERS = {NVIDIA_GPU: "nvidia", AMD_GPU: "amd", GAUDI: "habana"}
HARD_MEMORY_MI = 100


@dataclass(frozen=True)
class InstanceType:
    name: str
    cpus: int
    memory_mi: int
    pods: int
    devices: dict[str, int]
    price: float = 0
    architecture: str = "amd64"
    traits: dict[str, str] = field(default_factory=dict)
    """The labels by which its cloud describes it."""

    @cached_property
    def labels(self) -> dict[str, str]:
        return {names.INSTANCE_TYPE: self.name, names.ARCH: self.architecture} | self.traits

    @property
    def reserved_mi(self) -> int:
        return 255 + 11 * self.pods

    @cached_property
    def capacity(self) -> dict[str, str]:
        """The capacity has no devices, which a node gets only once a plugin offers them."""
        return {"cpu": str(self.cpus), "memory": f"{self.memory_mi}Mi", "pods": str(self.pods)}

    @cached_property
    def allocatable(self) -> dict[str, str]:
        memory = self.memory_mi - self.reserved_mi - HARD_MEMORY_MI
        return self.capacity | {"cpu": f"{self.cpus * 1000 - 70}m", "memory": f"{memory}Mi"}

    @cached_property
    def room(self) -> Amounts:
        """The resources that an autoscaler expects such a node to offer."""
        memory = (self.memory_mi - self.reserved_mi - HARD_MEMORY_MI) * MI
        basics = {"memory": memory, "pods": self.pods, "ephemeral-storage": 17 * 2**30}
        counted = {name: Decimal(n) for name, n in (basics | self.devices).items()}
        return counted | {"cpu": self.cpus - Decimal("0.07")}


def _aws(row: dict[str, str], prefix: str) -> InstanceType:
    pairs = (each.split("=") for each in row["resources"].split())
    devices = {resource: int(count) for resource, count in pairs}
    traits = {key: row[key] for key in ("category", "family", "generation")}
    traits |= {"size": row["name"].partition(".")[2], "cpu": row["vcpu"]}
    traits |= {"memory": row["memory_mib"]}
    for resource in _MAKERS.keys() & devices.keys():
        traits |= {"gpu-manufacturer": _MAKERS[resource], "gpu-count": str(devices[resource])}
    if row["family"] == "g6f":
        traits |= {"gpu-manufacturer": "nvidia", "gpu-count": "0"}
    return InstanceType(
        row["name"],
        int(row["vcpu"]),
        int(row["memory_mib"]),
        int(row["max_pods"]),
        devices,
        float(row["price_usd_hour"]),
        row["arch"],
        {prefix + key: value for key, value in traits.items()},
    )


def _azure(size: str, cpus: int, memory_gi: int, gpus: int = 0) -> InstanceType:
    traits = {"name": f"Standard_{size}", "family": size[0], "cpu": str(cpus)}
    traits |= {"gpu-manufacturer": "nvidia", "gpu-count": str(gpus)} if gpus else {}
    labels = {SKU + key: value for key, value in traits.items()}
    return replace(_plain(traits["name"], cpus, memory_gi, gpus), traits=labels)


def _plain(name: str, cpus: int, memory_gi: int, gpus: int = 0) -> InstanceType:
    return InstanceType(name, cpus, memory_gi * 1024, 110, {NVIDIA_GPU: gpus} if gpus else {})


with Path(__file__).with_name("instance_types.csv").open(newline="") as _table:
    _ROWS = sorted(csv.DictReader(_table), key=lambda row: float(row["price_usd_hour"]))

# Each list has the cheapest first.
AWS = [_aws(row, INSTANCE) for row in _ROWS]
AUTO_MODE = [_aws(row, AUTO_INSTANCE) for row in _ROWS if row["family"] not in ("dl1", "g6f")]
AZURE = [
    _azure("D2s_v5", 2, 8),
    _azure("D4s_v5", 4, 16),
    _azure("D8s_v5", 8, 32),
    _azure("NC4as_T4_v3", 4, 28, gpus=1),
    _azure("NC64as_T4_v3", 64, 440, gpus=4),
]
_OTHERS = [
    _plain("e2-standard-4", 4, 16),
    _plain("g2-standard-4", 4, 16, gpus=1),
    _plain("server", 8, 16),
    _plain("gpu-server", 16, 32, gpus=2),
]
TYPES = {each.name: each for each in (*AWS, *AZURE, *_OTHERS)}

ZONE_LABEL = names.ZONE
ZONES = {
    "aws": ("us-east-1a", "us-east-1b", "us-east-1c"),
    "azure": ("eastus-1", "eastus-2", "eastus-3"),
    "gce": ("us-central1-a", "us-central1-b", "us-central1-c"),
}
"""The zones of each cloud's region."""
ZONE = ZONES["aws"][0]
CLUSTER = "kubevet-lab"
_OURS = {"karpenter.sh/discovery": CLUSTER}
SUBNETS = {
    "subnet-0private": _OURS | {"kubernetes.io/role/internal-elb": "1"},
    "subnet-0public": _OURS | {"kubernetes.io/role/elb": "1"},
}
VOLUME_LIMIT = 25
"""A node attaches at most so many volumes."""
NODE_GROUPS = ("sg-0cluster", "sg-0nodes")
POD_GROUPS = ("sg-0payments", "sg-0audit")
CLOSED_GROUP = "sg-0closed"
"""This security group has no inbound rule."""
GROUPS = (*NODE_GROUPS, *POD_GROUPS, CLOSED_GROUP)
GROUP_TAGS = {id: _OURS if id in NODE_GROUPS else {} for id in GROUPS}
GUARDED = {"payments-db.lab.invalid:5432": POD_GROUPS[0]}
"""Services, and the one security group that each lets in."""
AMD_IMAGE, GAUDI_IMAGE = "ami-0ubuntu", "ami-0gaudi"
STANDARD_IMAGE, NVIDIA_IMAGE, ARM_IMAGE = "ami-0standard", "ami-0nvidia", "ami-0arm"
LARGE_IMAGE, LARGE_IMAGE_GI = "registry.lab.invalid/training:1", 30
TEAM_IMAGE, TEAM_IMAGES_DRIVER = "registry.lab.invalid/inference:cuda13", 580
"""CUDA 13 needs at least driver 580."""
OTHER_TEAM_IMAGE = "registry.lab.invalid/inference:other"
"""The team has this image for the accelerators that are not NVIDIA's."""
MISSING_PROGRAMS = "/missing/"
"""A folder that no image has."""
MISSING_IMAGES = "registry.lab.invalid/missing/"


def is_published(image: str) -> bool:
    """The lab's registries have every image except those under MISSING_IMAGES."""
    return not image.startswith(MISSING_IMAGES)
