"""What kind of node is wanted, in no provider's terms. A provider turns it into requirements."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from kubevet.discovery.accelerator import SMALL_CPUS, Accelerator

MOST_CPUS = 16
"""A scenario launches no larger instance without `allow=expensive`."""
LARGE_CPUS = 192


def type_names(sizes_of: Mapping[str, str]) -> frozenset[str]:
    """Put each of a value's words in place of the `*` in each of its key's words."""
    return frozenset(
        family.replace("*", size)
        for families, sizes in sizes_of.items()
        for family in families.split()
        for size in sizes.split()
    )


@dataclass(frozen=True)
class Device:
    """One of an accelerator's extended resources."""

    accelerator: Accelerator
    resource: str

    @classmethod
    def whole(cls, accelerator: Accelerator) -> Device:
        return cls(accelerator, accelerator.resource)

    @property
    def shape(self) -> NodeShape:
        """The smallest nodes that have the device."""
        return NodeShape(self, self.accelerator.cpus, self.accelerator.architecture)


@dataclass(frozen=True)
class NodeShape:
    device: Device | None = None
    cpus: int = SMALL_CPUS
    """A node has at most so many CPUs."""
    architecture: str | None = None
    os: str = "linux"
    memory_mi: int = 0
    """A node has more memory than this."""
    families: tuple[str, ...] = ()
    generation: int | None = None
    image: str = ""
    """A node runs this family of images, as the provider names it."""

    @property
    def accelerator(self) -> Accelerator | None:
        return self.device.accelerator if self.device else None

    @property
    def accelerator_name(self) -> str:
        return self.device.accelerator.name if self.device else ""

    @property
    def needs_custom_image(self) -> bool:
        return bool(self.accelerator and self.accelerator.needs_custom_image)

    @property
    def expensive(self) -> bool:
        return self.cpus > MOST_CPUS


GENERAL = NodeShape()
WINDOWS = NodeShape(os="windows", architecture="amd64", memory_mi=8000)
