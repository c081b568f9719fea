"""The plan of a rehearsal, which begins on a NodePool as it is and ends on the candidate."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kubevet.accelerators import own_pool as accelerator_pool
from kubevet.accelerators.own_pool import AcceleratorPoolPlan
from kubevet.cluster.names import ARCH
from kubevet.cluster.objects import Obj
from kubevet.discovery import groups
from kubevet.discovery.shapes import NodeShape
from kubevet.errors import Absent, BeyondKubevet, KubevetError, NeedsSetting, NotNow
from kubevet.nodes import own_pool
from kubevet.nodes.own_pool import OwnPoolPlan
from kubevet.planning import defaults
from kubevet.planning.needs import Needs, NodeNeed, despite_the_capability

Planning = Callable[[Needs], OwnPoolPlan | None]


@despite_the_capability()
def of_pool(wanted: NodeNeed, needs: Needs) -> OwnPoolPlan:
    """Rehearse on a NodePool of the scenario's own, modelled on the one that the step names."""
    facts, shape = needs.proposed_facts, wanted.shape
    pool = defaults.named_pool(facts, "The step's pool", wanted.pool.like)
    (group,) = (each for each in facts.groups if each.pool is pool)
    others = sorted(group.accelerators - {shape.accelerator_name})
    if others and not shape.accelerator and pool not in facts.ordinary_pools:
        raise BeyondKubevet(
            f"{pool} is for {others[0]}, whose rollout kubevet does not rehearse; "
            f"--tags=@{others[0]} judges a new node on the candidate"
        )
    plan = partial(accelerator_pool.plan if shape.accelerator else own_pool.plan, wanted)
    return from_old_to_new(plan, plan(needs), needs)


@despite_the_capability()
def from_old_to_new(plan: Planning, new: OwnPoolPlan, needs: Needs) -> OwnPoolPlan:
    """Plan a NodePool that starts as it is today, and drifts to `new`.

    `new` is what `plan` gives with the candidate. A NodePool that the change adds starts as `new`.
    """
    if not (candidate := needs.candidate):
        return new
    if not new.candidate:
        if doubt := candidate.doubts.get(new.blueprint.node_class.name):
            raise NeedsSetting(doubt)
        if "rehearsal" in needs.tags:
            raise NotNow(f"{candidate.setting} changes nothing about these nodes")
        return new
    with suppress(Absent, KubevetError):
        if (old := plan(replace(needs, candidate=None))) and _launches_today(old, needs):
            return _joined(old, new)
    return new


def _launches_today(old: OwnPoolPlan, needs: Needs) -> bool:
    """Today's image need not work on a family or an architecture that only the change admits."""
    blueprint = old.blueprint
    return not blueprint.model or _admits(needs, blueprint.model, blueprint.shape)


def _admits(needs: Needs, pool: Obj, shape: NodeShape) -> bool:
    has_family = not shape.families or needs.facts.provider.may_launch(pool, shape)
    return has_family and (not shape.architecture or groups.admits(pool, ARCH, shape.architecture))


def _joined(old: OwnPoolPlan, new: OwnPoolPlan) -> OwnPoolPlan:
    """A device plugin's DaemonSet is needed if either image lacks a plugin of its own."""
    is_served = isinstance(old, AcceleratorPoolPlan) and old.serving.by != "image"
    return replace(
        old if is_served else new,
        blueprint=old.blueprint,
        onto=new.blueprint,
        candidate=new.candidate,
        notes=new.notes,
        reusable_shape=None,
    )
