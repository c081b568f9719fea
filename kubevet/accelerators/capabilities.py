"""The accelerators' capabilities, and the rows of examples that a cluster's own pools supply."""

from collections.abc import Mapping
from functools import partial

from kubevet.accelerators import choices, claims, families, gangs, reserved, special, team_nodes
from kubevet.accelerators.components import installed_plugin, team_has
from kubevet.accelerators.known import ACCELERATORS
from kubevet.accelerators.own_pool import is_asked_for
from kubevet.accelerators.vendors.nvidia import NVIDIA
from kubevet.discovery.accelerator import Accelerator
from kubevet.errors import Absent, NotNow
from kubevet.nodes.team_pool import require_cleanup
from kubevet.planning.capabilities import has_settings
from kubevet.planning.defaults import named_pool
from kubevet.planning.needs import Capability, Needs, Rows
from kubevet.settings import Settings

OTHERS = [each for each in ACCELERATORS if each is not NVIDIA]


def gpu_cleanup(needs: Needs) -> None:
    facts, settings = needs.facts, needs.settings
    names = [each.name for each in needs.node_needs if each.choose is choices.team_pool]
    named = [named_pool(facts, "gpu.pool", name) for name in names if name]
    for pool in named or [team_nodes.first_pool(facts, settings)]:
        if team_nodes.fixed_for_claims(facts, settings, team_nodes.pool_selector(pool)):
            raise Absent(f"{pool} launches no node for a resource claim")
        require_cleanup(settings, pool, "gpu.pool")


def has_gpu_nodes(needs: Needs) -> None:
    facts, selector = needs.facts, needs.settings.gpu.selector
    if claims.in_use(facts):
        claims.require(facts)
    if not ((selector and facts.inventory.first_node(selector)) or facts.nodes_with(NVIDIA.name)):
        raise NotNow(choices.NO_GPU_NODE)


def is_in_use(accelerator: Accelerator, needs: Needs) -> None:
    """An account's quota for such instances is often 0, and a team may want none of them."""
    facts, name = needs.facts, accelerator.name
    if is_asked_for(accelerator, needs):
        return
    if not (team_has(facts, needs.settings, accelerator) or installed_plugin(facts, accelerator)):
        raise Absent(
            f"the cluster has no plugin, pool or node for {name}; "
            f"to judge it all the same, set accelerators={name}"
        )


def program_of(accelerator: Accelerator) -> str:
    """Name the capability of having the team's own image for that accelerator."""
    return "gpu-image" if accelerator is NVIDIA else f"{accelerator.name}-program"


_WITH_AN_IMAGE = [each for each in ACCELERATORS if each.section in Settings.model_fields]
CAPABILITIES: Mapping[str, Capability] = {
    **{
        each.capability: each
        for each in (
            choices.GPU_NODES,
            choices.TEAM_GPU_POOL,
            choices.TEAM_GPU_GROUP,
            choices.AZURE_GPU_NODES,
            choices.WATCHED_NODES,
            choices.CLAIM_NODES,
            choices.SHARING_NODES,
            choices.SLICED_NODES,
            choices.LARGE_NODES,
            choices.EVERY_GPU_NODE,
        )
    },
    **{each.name: partial(is_in_use, each) for each in OTHERS},
    "gpu-cleanup": gpu_cleanup,
    "gpu-scaling": choices.group_scales,
    "gpu-nodes": has_gpu_nodes,
    **{program_of(each): has_settings(f"{each.section}.image") for each in _WITH_AN_IMAGE},
    "kueue": gangs.has_kueue,
    "claim-driver": lambda needs: special.require_claims(needs.facts),
    "mixed-machines": reserved.mixed_nodes,
}


def each_gpu_family(needs: Needs) -> list[list[str]]:
    facts = needs.proposed_facts
    chosen = needs.settings.gpu.families or families.launched(facts, needs.settings)
    return [[family] for family in dict.fromkeys(chosen)]


def each_gpu_pool(needs: Needs) -> list[list[str]]:
    names = [pool.name for pool in team_nodes.gpu_pools(needs.facts, needs.settings)]
    return _named("the team's own GPU pool", names)


def each_gpu_group(needs: Needs) -> list[list[str]]:
    names = [name for name in team_nodes.gpu_groups(needs.facts, needs.settings) if name]
    return _named("the team's own GPU machines", names)


def _named(words: str, names: list[str]) -> list[list[str]]:
    """A row's name never changes its meaning. With no rows, the one that is written stays."""
    return [[f'{words} "{name}"'] for name in names]


def each_other_accelerator(needs: Needs) -> list[list[str]]:
    others = sorted((each for each in OTHERS if not each.is_auxiliary), key=lambda a: a.name)
    return [
        [each.name, each.words, f'the team\'s own {"pool" if g.pool else "machines"} "{g.name}"']
        for g in needs.facts.groups
        for each in others
        if each.name in g.accelerators
    ]


ROWS: Mapping[str, Rows] = {
    "each.gpu-family": each_gpu_family,
    "each.gpu-pool": each_gpu_pool,
    "each.gpu-group": each_gpu_group,
    "each.other-accelerator": each_other_accelerator,
}
