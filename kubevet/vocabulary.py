"""Parameter types: the words in a step that stand for values."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from behave.api.step_matchers import register_type
from hamcrest import equal_to, greater_than_or_equal_to, less_than_or_equal_to

from kubevet.accelerators.known import DEVICES
from kubevet.accelerators.vendors.neuron import NEURON
from kubevet.accelerators.vendors.nvidia import GPU
from kubevet.diagnosis.eviction import PRESSURES
from kubevet.discovery.shapes import Device, NodeShape
from kubevet.manifests.manifest import ManifestPath
from kubevet.platforms.eks import instances
from kubevet.scenario.fields import RELATIONS

WORDS: dict[str, str] = {}
"""This says for each type what a feature may write."""


def _pattern(name: str, words: str, pattern: str, convert: Callable[[str], Any] = str) -> None:
    def parse(text: str) -> Any:
        return convert(text)

    vars(parse).update(pattern=pattern, regex_group_count=0)
    register_type(**{name: parse})
    WORDS[name] = words


def _choice(name: str, choices: Mapping[str, Any] | Iterable[str], plural: bool = False) -> None:
    values = dict(choices) if isinstance(choices, Mapping) else {each: each for each in choices}
    words = ", ".join(f"`{each}`" for each in values)
    values |= {f"{each}s": value for each, value in values.items() if plural}
    pattern = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    _pattern(name, words, pattern, values.__getitem__)


def _generation(text: str) -> NodeShape:
    return replace(Device.whole(NEURON).shape, generation=int(text.split()[1]))


def _gpu_family(text: str) -> NodeShape:
    return instances.of_gpu_family(GPU.shape, text)


def register_types() -> None:
    _choice("Accelerator", DEVICES, plural=True)
    _choice("Nvidia", ["NVIDIA GPU"])
    _choice("NvidiaImage", {k: replace(GPU.shape, image=v) for k, v in instances.SYSTEMS.items()})
    _choice("GpuProbe", {"driver's version": "driver", "health": "health"})
    _choice("Burstable", {"burstable or regular": instances.BURSTABLE_OR_NOT})
    _choice("Architecture", ["amd64", "arm64"])
    _choice("System", {"Linux": "linux", "Windows": "windows"})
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
    bounds = (equal_to, greater_than_or_equal_to, less_than_or_equal_to)
    _choice("Bound", dict(zip(("exactly", "at least", "at most"), bounds, strict=True)))
    _choice("Connection", ["connected", "blocked"])
    _choice("Ailment", {"it is unhealthy": "node", "its GPU has failed": "gpu"})
    _choice("Pressure", PRESSURES)
    _choice("Disk", ["storage", "scratch folder"])
    _choice("Obstacle", ["room", "a missing claim"])
    _choice("Relation", list(RELATIONS))
    _pattern("NvidiaFamily", "an instance family, such as `g5`", r"[a-z][\w-]*", _gpu_family)
    _pattern(
        "NeuronGeneration", "such as `generation 2 Neuron`", r"generation \d Neuron", _generation
    )
    _pattern("PoolName", "the name of a NodePool", r'[^"]+')
    _pattern("ZoneName", "the name of a zone", r'[^"]+')
    _pattern("GroupName", "a node group, as `doctor` names it", r'[^"]+')
    _pattern("App", "a pod's `app` label", r"[a-z0-9-]+")
    _pattern("Kind", "such as `Deployment`, or `example.com/v1/Widget`", r"[\w./-]*[A-Z]\w*")
    _pattern("Name", "a name in the sandbox, or `namespace/name`", r'[^"]+')
    _pattern("Time", "such as `30s` or `1m30s`", r"\d[\d.hms]*")
    _pattern("Plural", "", r"s?")
    _pattern(
        "Manifest",
        "a file or a folder of YAML, from the suite's own folder",
        r'[^"]+',
        ManifestPath,
    )
    _pattern(
        "Workload",
        '`the workload`, or the name of a manifest or of a workload in it, such as `"database"`',
        r'the workload|"[a-z0-9][a-z0-9-]*"',
        lambda text: text.removeprefix("the ").strip('"'),
    )
