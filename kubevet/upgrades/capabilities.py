"""Where an upgrade can be rehearsed."""

from kubevet.accelerators import team
from kubevet.accelerators.capabilities import gpu
from kubevet.errors import Absent, Inconclusive, NotAllowed
from kubevet.planning import capabilities, node_groups, sources
from kubevet.planning.blueprints import Blueprint, blueprint_for
from kubevet.planning.plan import Needs, capability
from kubevet.upgrades import candidates


@capability("rollout")
def rollout(needs: Needs) -> None:
    capabilities.autoscaling(needs)
    if sources.new_machines(needs.facts, count=2).group:
        _by_draining(needs)
    else:
        blueprint = blueprint_for(needs.facts, needs.own_pools[-1])
        candidates.planned(needs.facts, blueprint, blueprint.node_class)


@capability("gpu-rollout")
def gpu_rollout(needs: Needs) -> None:
    facts = needs.facts
    gpu(needs)
    if (way := team.gpu_way(facts)) == "own":
        blueprint = blueprint_for(facts, needs.own_pools[-1])
        _require_meant_for_gpus(needs, blueprint)
        candidates.planned(facts, blueprint, blueprint.node_class)
        return
    if way == "pool":
        raise Absent("its GPUs come from the team's own pool, which is never made to drift")
    if team.fixed_for_claims(facts, team.first_group(facts)):
        raise Absent(
            "no machine is launched for a resource claim, and existing ones are not drained"
        )
    scaled = node_groups.scaled_behind(facts, team.first_group(facts))
    if not scaled.entries:
        raise Absent("no autoscaler launches the GPU machines, and existing ones are not drained")
    _by_draining(needs)
    if scaled.room < 2:
        raise Inconclusive(f"the group {scaled.selector} may not grow by 2 at the moment")


def _by_draining(needs: Needs) -> None:
    if setting := candidates.setting_of(needs.facts):
        raise NotAllowed(
            "its machines come from a node group, whose image only the cloud can change; "
            f"unset {setting}, and name a group that has the new image in cleanup.selector "
            "or gpu.selector"
        )
    needs.rights("node-access")


def _require_meant_for_gpus(needs: Needs, blueprint: Blueprint) -> None:
    """An alias has a variant with drivers. An id or a class for ordinary machines has none."""
    facts, setting = needs.facts, candidates.setting_of(needs.facts)
    alias = "@" in (facts.settings.upgrade.image or "")
    asked = {"gpu", blueprint.wish.accelerator} & set(needs.asked_tags)
    if setting and not (alias or asked) and blueprint.node_class is not facts.node_class():
        raise NotAllowed(
            f"the GPU machines have their own {blueprint.node_class}, and {setting} may not be "
            'meant for them; if it is, run it with --tags="@upgrade and @gpu"'
        )


@capability("node-repair")
def node_repair(needs: Needs) -> None:
    capabilities.karpenter(needs)
    if not needs.facts.provider.repaired_condition:
        raise Absent(f"{needs.facts.provider.name} repairs only for faults that cannot be staged")
    if not needs.facts.settings.upgrade.node_repair:
        raise Absent("nothing shows whether node repair is on; if it is, set upgrade.node_repair")
    needs.rights("node-status")


@capability("node-pools")
def node_pools(needs: Needs) -> None:
    if not needs.facts.pools:
        raise Absent("the team has no NodePool")
