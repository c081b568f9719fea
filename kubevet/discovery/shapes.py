"""A wish for machines, in no vendor's terms. A platform turns it into its own requirements."""

from dataclasses import dataclass, field

SMALL_CPUS = 8
MOST_CPUS = 16
"""The largest instance that a scenario launches without `allow=expensive`."""
LARGE_CPUS = 192


@dataclass(frozen=True)
class Plugin:
    template: str
    vendor: str
    """A pattern for the vendor's name, as the name or image of an installed one has it."""


@dataclass(frozen=True)
class NodeShape:
    accelerator: str = ""
    """As its tag names it; empty for ordinary machines."""
    resource: str = ""
    plugin: Plugin | None = None
    probe_image: str = "busybox"
    gpu_settings: bool = False
    """Whether `gpu.pool` and `gpu.node_class` speak of this accelerator."""
    families: tuple[str, ...] = ()
    generation: int | None = None
    cpus: int = SMALL_CPUS
    """The most that one machine may have."""
    memory_mi: int = 0
    """One machine must have more than this."""
    image: str = ""
    """A system, as the platform names its node images."""
    custom_image: bool = False
    """The settings section named after the accelerator supplies an image with its driver."""
    os: str = "linux"
    architecture: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    taints: tuple[str, ...] = ()

    @property
    def expensive(self) -> bool:
        return self.cpus > MOST_CPUS


GENERAL = NodeShape()
WINDOWS = NodeShape(os="windows", architecture="amd64", memory_mi=8000)
