"""From a node shape to EC2 instance types, in the labels of aws/karpenter-provider-aws v1.14.1."""

import re
from collections.abc import Sequence
from dataclasses import replace

from kubevet.cluster.names import INSTANCE_TYPE
from kubevet.cluster.objects import Json, Obj
from kubevet.cluster.selectors import satisfies
from kubevet.discovery import groups
from kubevet.discovery.shapes import LARGE_CPUS, MOST_CPUS, NodeShape, type_names
from kubevet.errors import BeyondKubevet
from kubevet.platforms.eks.names import INSTANCE

BURSTABLE_OR_NOT = NodeShape(families=("t3", "m5"), architecture="amd64")
SYSTEMS = {"Amazon Linux 2023": "al2023", "Bottlerocket": "bottlerocket"}
_FAMILIES = {
    "amd": r"g4ad",
    "nvidia": r"(g|gr|p)(\d|$)",
    "neuron": r"(inf|trn)(\d|$)",
    "gaudi": r"dl(1|$)",
}
_MAKERS = {"habana": "gaudi"}
_BY_NAME = ("category", "family", "type")
_ARM_WITH_GPU = ("g5g", "p6e-gb200")
_GPU_NAMES = {"g4dn": "t4", "g5": "a10g", "g5g": "t4g", "g6": "l4", "g6e": "l40s"}
_GENERAL = (
    "4 5 5a 5ad 5b 5d 5dn 5n 5zn 6a 6g 6gd 6gn 6i 6id 6idn 6in"
    " 7a 7g 7gd 7gn 7i 7i-flex 7iz 8a 8g 8gb 8gd 8gn 8i 8i-flex"
)
SMALL = type_names(
    {
        " ".join(f"{c}{each}.*" for c in "cmr" for each in _GENERAL.split()): (
            "large xlarge 2xlarge 4xlarge"
        ),
        " ".join(
            f"{c}{each}.*" for c in "cmr" for each in ("6g", "7a", "7g", "8a", "8g")
        ): "medium",
        "t2.* t3.* t3a.* t4g.*": "small medium large xlarge 2xlarge",
        "i3.* i4g.* i4i.* i7i.* i8g.* im4gn.* x2gd.* x8g.*": "large xlarge 2xlarge 4xlarge",
        "i3en.* i7ie.* z1d.*": "large xlarge 2xlarge 3xlarge",
        # Each of these has at most one accelerator.
        "g4ad.* g4dn.* g5.* g5g.* g6.* g6e.* g6f.* g7e.*": "xlarge 2xlarge 4xlarge",
        "gr6.*": "4xlarge",
        "inf1.* inf2.* trn1.*": "xlarge 2xlarge",
    }
)
"""Outside Karpenter, a node has no label for its size but its type."""
_AFFORDABLE = (
    "a",
    "c",
    "d",
    "g",
    "gr",
    "h",
    "i",
    "im",
    "inf",
    "is",
    "m",
    "r",
    "t",
    "trn",
    "x",
    "z",
)
"""In another category, such as `p` or `dl`, even the smallest may cost as much as a large one."""


def requirement(label: str, operator: str, *values: object) -> Json:
    return {"key": INSTANCE + label, "operator": operator, "values": [*map(str, values)]}


# A `medium` has too few pod slots for a node's own services and a scenario's pods.
_ROOMY = (requirement("generation", "Gt", 4), requirement("cpu", "Gt", 1))
_ROOMY_MEMORY_MI = 3072
"""A burstable instance needs more memory than this to have enough pod slots."""
_IS_AFFORDABLE = requirement("category", "In", *_AFFORDABLE)
_BY_ACCELERATOR = {
    "": ("c, m, r", (requirement("category", "In", "c", "m", "r"), *_ROOMY)),
    # g6f has fractions of a GPU, which Karpenter counts as none.
    "nvidia": (
        "any with an NVIDIA GPU, but g6f",
        (requirement("gpu-manufacturer", "In", "nvidia"), requirement("family", "NotIn", "g6f")),
    ),
    "neuron": ("inf, trn", (requirement("category", "In", "inf", "trn"),)),
    "amd": ("g4ad", (requirement("gpu-manufacturer", "In", "amd"),)),
    "gaudi": ("dl1", (requirement("family", "In", "dl1"),)),
    "efa": ("c5n, g4dn", (requirement("family", "In", "c5n", "g4dn"),)),
}


def require_known(shape: NodeShape) -> None:
    accelerator = shape.accelerator
    if accelerator and not (accelerator.name in _BY_ACCELERATOR or accelerator.instance_types):
        raise BeyondKubevet(f"kubevet knows no EC2 instance type with {accelerator.resource}")


def _types_for(shape: NodeShape) -> tuple[str, Sequence[Json]]:
    """Return the instance types that have the shape's accelerator, in words and as requirements."""
    if not shape.accelerator or shape.accelerator.name in _BY_ACCELERATOR:
        return _BY_ACCELERATOR[shape.accelerator_name]
    types = list(shape.accelerator.instance_types)
    return ", ".join(types), [{"key": INSTANCE_TYPE, "operator": "In", "values": types}]


def requirements(shape: NodeShape) -> list[Json]:
    found = [] if shape.families and not shape.accelerator else list(_types_for(shape)[1])
    # Any other accelerator names its own instance types.
    if shape.accelerator and shape.accelerator.name in _BY_ACCELERATOR and not shape.expensive:
        found.append(_IS_AFFORDABLE)
    if shape.families:
        found.append(requirement("family", "In", *shape.families))
    if shape.generation:
        found.append(requirement("generation", "In", shape.generation))
    if shape.memory_mi:
        found.append(requirement("memory", "Gt", shape.memory_mi))
    return [*found, requirement("cpu", "Lt", shape.cpus + 1)]


def requirements_like(pools: Sequence[Obj], shape: NodeShape) -> list[Json]:
    """Prefer the general-purpose families that the NodePools admit, then their other small ones."""
    lists = (r for pool in pools for r in groups.requirements(pool) if r["operator"] == "In")
    named = (value for r in lists if _label(r) in ("family", "type") for value in r["values"])
    small = {each.partition(".")[0] for each in SMALL}
    ordinary = {
        family
        for family in {each.partition(".")[0] for each in named} | small
        if (parts := re.fullmatch(r"[a-z]+\d+(g?).*", family))
        and bool(parts[1]) == (shape.architecture == "arm64")
        and not accelerator_of(family)
    }
    general = {each for each in ordinary if re.match(r"[cmr]([5-9]|\d\d)", each)}
    admitted = {each for each in ordinary if any(_admits_family(pool, each) for pool in pools)}
    if general & small <= admitted or not admitted & (general | small):
        return requirements(shape)
    if admitted & general:
        return [*requirements(shape), requirement("family", "In", *sorted(admitted & general))]
    families, memory = tuple(sorted(admitted & small)), max(shape.memory_mi, _ROOMY_MEMORY_MI)
    return requirements(replace(shape, families=families, memory_mi=memory))


def _admits_family(pool: Obj, family: str) -> bool:
    labels = labels_of_type(f"{family}.")
    for each in groups.requirements(pool):
        if _label(each) in ("category", "family", "generation") and not satisfies(labels, each):
            return False
        is_listed = any(value.startswith(f"{family}.") for value in each.get("values", []))
        if (_label(each), each["operator"]) == ("type", "In") and not is_listed:
            return False
    return True


def describe(shape: NodeShape) -> str:
    families = ", ".join(shape.families) or _types_for(shape)[0]
    if shape.generation:
        return ", ".join(f"{each}{shape.generation}" for each in families.split(", "))
    return families + (" with Windows" if shape.os == "windows" else "")


def of_gpu_family(shape: NodeShape, family: str) -> NodeShape:
    architecture = "arm64" if family in _ARM_WITH_GPU else "amd64"
    cpus = max(shape.cpus, _fewest_in_family(family))
    return replace(shape, families=(family,), architecture=architecture, cpus=cpus)


def _category(family: str) -> str:
    return re.split(r"\d", family)[0]


def _fewest_in_family(family: str) -> int:
    if _category(family) not in _AFFORDABLE or family.startswith(("trn1n", "trn2")):
        return LARGE_CPUS
    return 16 if family.startswith(("gr", "g3")) else 0


def _cpus_of_size(size: str) -> int:
    if size.startswith("metal"):
        return LARGE_CPUS
    return 4 * int(found[1] or 1) if (found := re.fullmatch(r"(\d*)xlarge", size)) else 0


def accelerator_of(family: str) -> str:
    """Name the accelerator of an instance type, a family or a category, if it has one."""
    for accelerator, pattern in _FAMILIES.items():
        if re.match(pattern, family):
            return accelerator
    return ""


def accelerators_in(pool: Obj) -> set[str]:
    """Name the accelerators that the NodePool asks for. Merely admitting one is no sign."""
    named: list[set[str]] = []
    for each in groups.requirements(pool):
        label, operator, values = _label(each), each["operator"], each.get("values", [])
        if label in _BY_NAME and operator == "In":
            named.append(set(map(accelerator_of, values)) - {""})
        elif label == "gpu-manufacturer" and operator == "In":
            named.append({_MAKERS.get(value, value) for value in values})
        elif _asks_for_accelerator(each):
            named.append({"nvidia" if label.startswith("gpu-") else "neuron"})
    # Category g and a GPU count both suggest NVIDIA, unless another requirement says whose.
    others = {name for each in named if "nvidia" not in each for name in each}
    return others or (set.intersection(*named) if named else set())


def _asks_for_accelerator(requirement: Json) -> bool:
    positive = requirement["operator"] in ("In", "Exists", "Gt", "Gte")
    return positive and _label(requirement).startswith(("gpu-", "accelerator-"))


def _label(requirement: Json) -> str:
    key: str = requirement["key"]
    if key == INSTANCE_TYPE:
        return "type"
    return key.removeprefix(INSTANCE) if key.startswith(INSTANCE) else ""


def _fewest_with(label: str, value: str) -> int:
    """Return the fewest CPUs of an instance that has that label."""
    family, _, size = value.partition(".")
    match label:
        case "type":
            return max(_fewest_in_family(family), _cpus_of_size(size))
        case "category" | "family":
            return _fewest_in_family(value)
        case "size":
            return _cpus_of_size(value)
        case "cpu" if value.isdecimal():
            return int(value)
        case "gpu-count" | "accelerator-count" if value.isdecimal() and int(value) > 1:
            return LARGE_CPUS
        case "gpu-name" if re.match(r"[ahbv][1-3]00", value):
            return LARGE_CPUS
    return 0


def fewest_cpus(pool: Obj) -> int:
    fewest = groups.fewest(pool, lambda key, value: _fewest_with(_label({"key": key}), value))
    # Sizes go up in powers of two from there.
    return 1 << (fewest - 1).bit_length() if fewest else 0


def most_cpus(pool: Obj) -> int | None:
    """Return the CPUs of the largest size that the NodePool names, if it names its sizes."""
    lists = (r for r in groups.requirements(pool) if r["operator"] == "In")
    sizes = (
        [value.rpartition(".")[2] for value in each["values"]]
        for each in lists
        if _label(each) in ("type", "size")
    )
    known = (each for each in sizes if each and not any("metal" in size for size in each))
    return min((max(2, *map(_cpus_of_size, each)) for each in known), default=None)


def labels_of_type(instance_type: str) -> dict[str, str]:
    family, _, size = instance_type.partition(".")
    if not (parts := re.match(r"([a-z]+)(\d+)", family)):
        return {}
    labels = {"family": family, "size": size, "category": parts[1], "generation": parts[2]}
    return {INSTANCE + key: value for key, value in labels.items()}


def may_launch(pool: Obj, shape: NodeShape) -> bool:
    wanted = groups.requirements(pool)
    if not shape.accelerator_name and any(_asks_for_accelerator(each) for each in wanted):
        return False
    named = describe(shape).split(", ") if shape.families or shape.generation else []
    own_types = shape.accelerator.instance_types if shape.accelerator else ()

    def serves(name: str) -> bool:
        """The name is an instance type's, a family's or a category's."""
        family = name.partition(".")[0]
        has = "" if family.endswith("6f") else accelerator_of(family)
        if any(each.startswith(name) for each in own_types):
            has = shape.accelerator_name
        arm = family in _ARM_WITH_GPU
        return (
            (has == shape.accelerator_name or (family, shape.accelerator_name) == ("g", "amd"))
            and (not named or any(family in (each, _category(each)) for each in named))
            and not (arm and shape.architecture == "amd64")
        )

    lists = (r["values"] for r in wanted if _label(r) in _BY_NAME and r["operator"] == "In")
    if shape.accelerator_name != "efa" and not all(any(map(serves, each)) for each in lists):
        return False

    def admitted(family: str) -> bool:
        labels = {"family": family, "category": _category(family)}
        labels["generation"] = "".join(re.findall(r"\d+", family)[:1])
        labels |= {"gpu-name": _GPU_NAMES[family]} if family in _GPU_NAMES else {}
        return all(groups.admits(pool, INSTANCE + key, value) for key, value in labels.items())

    return not named or any(map(admitted, named))


def gpus_in(instance_type: str) -> int | None:
    """Count the GPUs of the common families, by the provider's docs/reference/instance-types.md."""
    family, _, size = instance_type.partition(".")
    if family in ("g4dn", "g5", "g6", "g6e"):
        return {"12xlarge": 4, "24xlarge": 4, "48xlarge": 8, "metal": 8}.get(size, 1)
    return 8 if family in ("p4d", "p4de") or (family[:2], size) == ("p5", "48xlarge") else None


def small() -> list[Json]:
    return [requirement("cpu", "Lt", MOST_CPUS + 1), _IS_AFFORDABLE]
