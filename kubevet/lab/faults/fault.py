from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kubevet.cluster.objects import Json
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.world import Controller

Wrapper = Callable[..., Any]


@dataclass(frozen=True)
class Fault:
    name: str
    summary: str
    overrides: Mapping["decision[..., Any]", Wrapper] = field(default_factory=dict)
    """Stand-ins' decisions, each with what wraps it."""
    seen_in: str = ""
    """Public reports of this failure on real clusters."""
    controller_off: str = ""
    plugin_off: str = ""
    """A plugin of the real scheduler."""
    manifests: Callable[[], list[Json]] = list
    """Admission rules, or objects of the team's."""
    must_settle: bool = False
    """It shows only once the lab's own workloads run."""
    extra_controller: type[Controller] | None = None
    """Someone else's controller."""
    settings: Mapping[str, Json] = field(default_factory=dict)
    """By section, what the team would have written for this to be a fault."""


def always(value: object) -> Wrapper:
    return lambda *_: value
