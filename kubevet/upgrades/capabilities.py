"""Where an upgrade can be rehearsed, and which source gives the nodes for it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from kubevet.accelerators import choices as gpu_choices
from kubevet.accelerators import team_nodes
from kubevet.errors import Absent, BeyondKubevet, Inconclusive, NotAllowed, NotNow
from kubevet.nodes import choices, own_pool
from kubevet.nodes.new_in_group import only_new
from kubevet.nodes.node_group import NodeGroupPlan
from kubevet.nodes.own_pool import OwnPoolPlan
from kubevet.planning.capabilities import karpenter
from kubevet.planning.needs import Capability, Needs, NodeNeed, NodePlan
from kubevet.planning.requirements import require_rights
from kubevet.upgrades import rehearsals


def upgradable(wanted: NodeNeed, needs: Needs) -> NodePlan:
    if wanted.pool.like:
        return rehearsals.of_pool(wanted, needs)
    planned = choices.autoscaled(wanted, replace(needs, node_count=2))
    if isinstance(planned, OwnPoolPlan):
        return rehearsals.from_old_to_new(partial(own_pool.plan, wanted), planned, needs)
    _require_drains(needs)
    return planned


def upgradable_gpus(wanted: NodeNeed, needs: Needs) -> NodePlan:
    facts, settings = needs.facts, needs.settings
    if wanted.pool.like:
        return rehearsals.of_pool(wanted, needs)
    if own := gpu_choices.own_gpu_pool(needs):
        return rehearsals.from_old_to_new(gpu_choices.own_gpu_pool, own, needs)
    selector = gpu_choices.team_selector(facts, settings)
    if team_nodes.pool_behind(facts, selector):
        raise BeyondKubevet("its GPUs come from the team's own pool, which is never made to drift")
    planned = team_nodes.plan(facts, settings, selector)
    if not isinstance(planned, NodeGroupPlan):
        raise BeyondKubevet(
            "no node is launched for a resource claim, and existing ones are not drained"
        )
    if not planned.scaled.entries:
        raise BeyondKubevet(
            "no autoscaler launches the GPU nodes, and existing ones are not drained"
        )
    _require_drains(needs)
    if planned.scaled.room < 2:
        raise Inconclusive(f"the group {selector} may not grow by 2 at the moment")
    return only_new(planned)


def _require_drains(needs: Needs) -> None:
    if needs.candidate and not needs.candidate.promises_another_image:
        raise NotNow("its nodes come from a node group, which the proposed files do not change")
    if needs.candidate:
        raise NotAllowed(
            "its nodes come from a node group, whose image only the cloud can change; "
            f"unset {needs.candidate.setting}, and name a group that has the new image in "
            "cleanup.selector or gpu.selector"
        )
    require_rights(needs.facts, "node-access")


def node_repair(needs: Needs) -> None:
    karpenter(needs)
    if not needs.facts.provider.repaired_condition:
        raise BeyondKubevet(
            f"{needs.facts.provider.name} repairs only for faults that cannot be staged"
        )
    if not needs.settings.upgrade.node_repair:
        raise Absent("nothing shows whether node repair is on; if it is, set upgrade.node_repair")
    require_rights(needs.facts, "node-status")


UPGRADABLE = NodeNeed(upgradable, "rollout", may_have_devices=False)
UPGRADABLE_GPUS = NodeNeed(upgradable_gpus, "gpu-rollout", shape=gpu_choices.GPU_NODES.shape)
CAPABILITIES: Mapping[str, Capability] = {
    UPGRADABLE.capability: UPGRADABLE,
    UPGRADABLE_GPUS.capability: UPGRADABLE_GPUS,
    "node-repair": node_repair,
}
