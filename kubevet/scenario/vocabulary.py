"""Parameter types: the words in a step that stand for values. Importing registers them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from behave.api.step_matchers import register_type

from kubevet.scenario import hardware
from kubevet.scenario.fields import RELATIONS
from kubevet.settings import parse_duration

_IMAGES = {"Amazon Linux 2023": "al2023", "Bottlerocket": "bottlerocket"}


def _register(name: str, pattern: str, convert: Callable[[str], Any]) -> None:
    def parse(text: str) -> Any:
        return convert(text)

    vars(parse).update(pattern=pattern, regex_group_count=0)
    register_type(**{name: parse})


def _choice(name: str, choices: Mapping[str, Any]) -> None:
    pattern = "|".join(map(re.escape, sorted(choices, key=len, reverse=True)))
    _register(name, pattern, choices.__getitem__)


def _generation(text: str) -> hardware.Hardware:
    number = text.split()[1]
    families = {"1": "inf1, trn1"}.get(number, f"inf{number}, trn{number}")
    return hardware.NEURON.narrowed(families, hardware.requirement("generation", "In", number))


_choice(
    "Accelerator",
    {name + plural: each for name, each in hardware.ACCELERATORS.items() for plural in ("", "s")},
)
_choice("NvidiaImage", {name: replace(hardware.NVIDIA, image=i) for name, i in _IMAGES.items()})
_choice("Nvidia", {"NVIDIA GPU": hardware.NVIDIA})
_choice("System", {"Linux": "linux", "Windows": "windows"})
_choice("Burstable", {"burstable or regular": hardware.BURSTABLE_OR_NOT})
_choice("Role", {"workload": "workload", "neighbour": "neighbour", "modest pod": "modest"})
_choice("Shortage", {"short of resources": True, "pending for another reason": False})
_choice(
    "Protection",
    {
        "a do-not-disrupt mark": "mark",
        "the workload's budget": "budget",
        "the pool's budget of no changes": "pool",
    },
)
_register("Connection", "connected|blocked", str)
_register("Disk", "storage|scratch folder", str)
_register("Obstacle", "room|a missing claim", str)
_register("Relation", "|".join(RELATIONS), str)
_register("Label", r"[a-z0-9-]+", str)
_register("Kind", r"[\w./-]*[A-Z]\w*", str)
_register("Reference", r'[^"]+', str)
_register("Time", r"\d[\d.hms]*", str)
_register("NvidiaFamily", r"[a-z][\w-]*", hardware.nvidia_family)
_register("NeuronGeneration", r"generation \d Neuron", _generation)
_register("Duration", r"\d[\d.hms]*", parse_duration)
_register("Plural", r"s?", str)
