"""The accelerators and kinds of machine that features can name."""

from dataclasses import dataclass, field, replace

from kubevet.cluster import names
from kubevet.cluster.objects import Json

SMALL_CPUS = 8
MOST_CPUS = 16
"""The largest instance that a scenario launches without `allow=expensive`."""


def requirement(label: str, operator: str, *values: object) -> Json:
    return {"key": names.INSTANCE + label, "operator": operator, "values": [*map(str, values)]}


@dataclass(frozen=True)
class Plugin:
    template: str
    image: str
    """What the name of its image contains, by which an installed one is recognised."""


@dataclass(frozen=True)
class Hardware:
    """What a pool of the scenario's own launches."""

    families: str
    """For people: the instance families that it may be."""
    requirements: tuple[Json, ...]
    cpus: int = SMALL_CPUS
    resource: str = ""
    plugin: Plugin | None = None
    probe_image: str = "busybox"
    image: str = ""
    """A Karpenter image family, or the settings section that names a custom image."""
    os: str = "linux"
    architecture: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    taints: tuple[str, ...] = ()

    @property
    def expensive(self) -> bool:
        return self.cpus > MOST_CPUS

    def narrowed(self, families: str, *requirements: Json) -> "Hardware":
        return replace(self, families=families, requirements=(*self.requirements, *requirements))


# A `medium` has too few pod slots for a node's own services and a scenario's pods.
_ROOMY = (requirement("generation", "Gt", 4), requirement("cpu", "Gt", 1))
GENERAL = Hardware("c, m, r", (requirement("category", "In", "c", "m", "r"), *_ROOMY))
BURSTABLE_OR_NOT = Hardware(
    "t3, m5", (requirement("family", "In", "t3", "m5"),), architecture="amd64"
)
WINDOWS = replace(GENERAL, os="windows", architecture="amd64").narrowed(
    GENERAL.families, requirement("memory", "Gt", 8000)
)

# g6f has fractions of a GPU, which Karpenter counts as none.
NVIDIA = Hardware(
    "any with an NVIDIA GPU, but g6f",
    (requirement("gpu-manufacturer", "In", "nvidia"), requirement("family", "NotIn", "g6f")),
    resource=names.NVIDIA_GPU,
    plugin=Plugin("nvidia-plugin", "nvidia/k8s-device-plugin"),
    probe_image="cuda",
)
NEURON = Hardware(
    "inf, trn",
    (requirement("category", "In", "inf", "trn"),),
    resource=names.NEURON,
    plugin=Plugin("neuron-plugin", "neuron-device-plugin"),
    architecture="amd64",
)
ACCELERATORS = {
    "NVIDIA GPU": NVIDIA,
    "Neuron device": NEURON,
    "Neuron core": replace(NEURON, resource=names.NEURON_CORE),
    "AMD GPU": Hardware(
        "g4ad",
        (requirement("gpu-manufacturer", "In", "amd"),),
        resource=names.AMD_GPU,
        plugin=Plugin("amd-plugin", "rocm/k8s-device-plugin"),
        image="amd",
        architecture="amd64",
    ),
    "Gaudi accelerator": Hardware(
        "dl1",
        (requirement("family", "In", "dl1"),),
        cpus=96,
        resource=names.GAUDI,
        plugin=Plugin("gaudi-plugin", "docker-k8s-device-plugin"),
        probe_image="gaudi",
        image="gaudi",
        architecture="amd64",
    ),
    "EFA interface": Hardware(
        "c5n, g4dn",
        (requirement("family", "In", "c5n", "g4dn"),),
        cpus=36,
        resource=names.EFA,
        plugin=Plugin("efa-plugin", "aws-efa-k8s-device-plugin"),
        architecture="amd64",
        labels={"aws.amazon.com/efa": "true"},
        taints=("aws.amazon.com/efa",),
    ),
}


def nvidia_family(family: str) -> Hardware:
    """Of the p families, only the oldest and p5 come in a size under 96 vCPUs."""
    narrowed = NVIDIA.narrowed(family, requirement("family", "In", family))
    architecture = "arm64" if family in ("g5g", "p6e-gb200") else "amd64"
    cpus = 192 if family.startswith("p") else 16 if family.startswith(("gr", "g3")) else SMALL_CPUS
    return replace(narrowed, architecture=architecture, cpus=cpus)
