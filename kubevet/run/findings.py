"""The part of `doctor`'s answer that says what the cluster has, and which of that a run uses."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from kubevet.accelerators import choices as gpu_choices
from kubevet.accelerators import serving, team_nodes
from kubevet.cluster.autoscaler import ScaledGroup
from kubevet.cluster.objects import Json
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.groups import Group, template
from kubevet.errors import Absent, KubevetError
from kubevet.nodes import choices, existing, scaling, team_pool
from kubevet.planning import defaults
from kubevet.planning.needs import Needs
from kubevet.settings import Settings

T = TypeVar("T")


def findings(facts: ClusterFacts, settings: Settings, warnings: list[str]) -> Json:
    """What cannot be read is left out, and its error is added to the warnings."""

    def read(find: Callable[[], T], otherwise: T) -> T:
        try:
            return find()
        except Absent:
            return otherwise
        except KubevetError as error:
            warnings.append(str(error))
            return otherwise

    groups, needs = read(lambda: facts.groups, list[Group]()), Needs(facts, settings)
    chosen: dict[str, Callable[[], str]] = {
        "machines.node_class": lambda: defaults.node_class(facts, settings).name,
        "gpu.machines": lambda: _gpu_source(needs),
        "gpu.pool": lambda: team_nodes.first_pool(facts, settings).name,
        "gpu.selector": lambda: team_nodes.first_group(facts, settings),
        "cleanup.pool": lambda: team_pool.plan_for_cleanup(facts, settings).pool.name,
        "cleanup.selector": lambda: scaling.ordinary_group(facts, settings).selector,
        "cleanup.storage_class": lambda: defaults.storage_class(facts, settings).name,
    }
    return {
        "platforms": [
            p.name for p in facts.platforms if read(partial(p.recognises, facts.inventory), False)
        ],
        "karpenter": facts.has_karpenter,
        "autoscaler_groups": [
            {"name": each.name, "nodes": each.size, "room": each.room, "backoff": each.backoff}
            for each in read(lambda: facts.scaled, list[ScaledGroup]())
        ],
        "pools": [_group(group) for group in groups if group.pool],
        "node_groups": [_group(group) for group in groups if not group.pool],
        "devices": {
            each.name: how
            for each in facts.accelerators
            if (how := read(partial(serving.describe, facts, settings, each), ""))
        },
        "settings": {key: value for key, find in chosen.items() if (value := read(find, ""))},
        "node_to_fill": read(lambda: _node_to_fill(needs), None),
    }


def _gpu_source(needs: Needs) -> str:
    """Name the GPU scenarios' source of nodes, as the setting `gpu.machines` would."""
    if gpu_choices.own_gpu_pool(needs):
        return "own"
    selector = gpu_choices.team_selector(needs.facts, needs.settings)
    return "pool" if team_nodes.pool_behind(needs.facts, selector) else "selector"


def _node_to_fill(needs: Needs) -> str | None:
    if needs.facts.classes_for("linux"):
        return None
    try:
        choices.autoscaled(choices.AUTOSCALED, needs)
    except Absent:
        return existing.spare_workers(needs.facts, needs.settings, "linux")[0].name
    return None


def _group(group: Group) -> Json:
    found = {"name": group.name, "nodes": group.size, "accelerators": sorted(group.accelerators)}
    if group.pool:
        reference = template(group.pool).get("nodeClassRef", {})
        return found | {"node_class": f"{reference.get('kind')} {reference.get('name')}"}
    selectable = group.label or group.accelerated
    return found | {"selector": group.selector(*group.accelerated) if selectable else None}
