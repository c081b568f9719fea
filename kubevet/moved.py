"""Old names that a team's suite may still use, and where each lives now.

They are what a release's docs, starter or steps imported or called. Nothing else knows of them.
"""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# By old module: each new module, with the names that went there. `OLD=NEW` is a change of name.
MOVED = {
    "cluster.kinds": {
        "platforms.eks.names": "EC2_CLASS GROUP_POLICY",
        "platforms.kwok": "KWOK_CLASS",
        "devices.names": "GPU_POLICY",
    },
    "cluster.names": {
        "platforms.eks.names": "INSTANCE NODE_GROUP POD_ENI",
        "devices.names": "AMD_GPU EFA GAUDI NEURON NEURON_CORE NVIDIA_GPU",
    },
    "devices.serving": {"devices.components": "is_plugin"},
    "diagnosis.devices": {
        "devices.probes": "PROBE devices_asked devices_seen wrong_view",
        "devices.counts": "built_in",
        "platforms.aks.sizes": "AZURE_GPU_SERIES=GPU_SERIES",
    },
    "diagnosis.network": {"platforms.eks.network": "groups_announced interface uses_interface"},
    "scenario.cni": {"platforms.eks.cni": "pod_eni_is_on switch_pod_eni_on"},
    "scenario.fleet": {"machines.fleet": "Fleet Strategy allocatable of round_robin unique_label"},
    "scenario.guards": {"devices.team": "gpu_way"},
    "scenario.hardware": {
        "planning.hardware": "GENERAL Hardware WINDOWS",
        "devices.accelerators": "ACCELERATORS NEURON NVIDIA",
    },
    "scenario.machines": {
        "machines.groups": "Selected",
        "machines.shared": "TeamPool",
        "machines.spare": "OneNode",
        "planning.choices": "SAMPLE",
    },
    "scenario.plugins": {"devices.plugins": "accelerated_pool"},
    "scenario.pools": {
        "machines.pools": "OwnPool PATIENT WHEN_EMPTY WHEN_UNDERUSED own_pool",
        "machines.shared": "use_team_pool",
    },
    "scenario.survey": {"errors": "Absent", "cluster.manifests": "pod_template"},
}
# Properties that became functions: by module, the class, the old name, the new module and name.
MOVED_PROPERTIES = {
    "planning.survey": (
        "Survey",
        "neuron_scheduler",
        "devices.capabilities",
        "has_neuron_scheduler",
    )
}


def _finder(table: dict[str, str], owner: str) -> Callable[[str], Any]:
    def find(name: str) -> Any:
        for module, names in table.items():
            for old, _, new in (each.partition("=") for each in names.split()):
                if old == name:
                    return getattr(import_module(f"kubevet.{module}"), new or old)
        raise AttributeError(f"{owner!r} has no attribute {name!r}")

    return find


class _WithOldNames(Loader):
    """Loads a module as usual, if it still exists, and lets it answer to its old names."""

    def __init__(self, usual: Loader | None) -> None:
        self._usual = usual

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.removeprefix("kubevet.")
        if self._usual:
            self._usual.exec_module(module)
        if name in MOVED:
            vars(module)["__getattr__"] = _finder(MOVED[name], module.__name__)
        if name in MOVED_PROPERTIES:
            owner, old, home, new = MOVED_PROPERTIES[name]
            read = property(lambda self: getattr(import_module(f"kubevet.{home}"), new)(self))
            setattr(getattr(module, owner), old, read)


class _OldNames(MetaPathFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, name = fullname.partition(".")
        if package != "kubevet" or not (name in MOVED or name in MOVED_PROPERTIES):
            return None
        spec = PathFinder.find_spec(fullname, path) or ModuleSpec(fullname, None)
        spec.loader = _WithOldNames(spec.loader)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _OldNames())
