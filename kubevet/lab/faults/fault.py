from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster.objects import Json
from kubevet.lab.standins.cloud import Machine
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.world import Controller, World

Wrapper = Callable[..., Any]
NETWORK_NOT_READY = ("Ready", "False", "KubeletNotReady", "cni plugin not initialized")


@dataclass(frozen=True)
class Fault:
    name: str
    summary: str
    overrides: Mapping["decision[..., Any]", Wrapper] = field(default_factory=dict)
    """The stand-ins' decisions that the fault changes, each with its wrapper."""
    seen_in: str = ""
    """Public reports of this failure on real clusters."""
    controller_off: str = ""
    api_on: str = ""
    """An API version that the real API server is to serve."""
    plugin_off: str = ""
    """The name of a plugin of the real scheduler to disable."""
    manifests: Callable[[], list[Json]] = list
    """Makes the objects to create, such as admission policies or a team's workloads."""
    must_settle: bool = False
    """Whether the fault shows only once the lab's own workloads run."""
    extra_controller: type[Controller] | None = None
    """A controller to run beside the stand-ins."""
    settings: Mapping[str, Json] = field(default_factory=dict)
    """The settings, by section, under which this behaviour counts as a fault."""


def always(value: object) -> Wrapper:
    return lambda *_: value


def kubelets_with(**changes: object) -> Wrapper:
    """Wrap `evictions.configuration`, so that every kubelet has these settings."""
    return lambda real, node: real(node) | changes


def gpu_nodes_with(labels: Json, **traits: Any) -> Wrapper:
    """Wrap `cloud.boot`, so that every GPU node gets those labels and image traits."""

    def boot(real: Wrapper, machine: Machine) -> object:
        if NVIDIA_GPU not in machine.type.devices:
            return real(machine)
        image = replace(machine.image, **traits)
        return real(replace(machine, labels=machine.labels | labels, image=image))

    return boot


def pods_tolerating(key: str) -> Wrapper:
    """Wrap `admission_patch`, so that every pod tolerates the taints with that key."""
    toleration = {"key": key, "operator": "Exists"}
    added = {"op": "add", "path": "/spec/tolerations/-", "value": toleration}
    return lambda real, world, request: [*real(world, request), added]


def once(act: Callable[[World], object]) -> type[Controller]:
    """Make a controller that acts before the lab counts as started, and never again."""

    class Once(Controller):
        period = 3600

        def catch_up(self) -> None:
            act(self.world)

        def reconcile(self) -> None:
            pass

    return Once
