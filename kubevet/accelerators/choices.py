"""Which source serves each need for nodes with accelerators."""

from contextlib import suppress
from dataclasses import replace

from kubevet.accelerators import own_pool, special, team_nodes
from kubevet.accelerators.components import installed_exporter
from kubevet.accelerators.team_nodes import first_group, first_pool, gpu_groups, gpu_pools
from kubevet.accelerators.vendors.nvidia import GPU, NVIDIA
from kubevet.diagnosis.cleanup import leaving
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import Absent, BeyondKubevet, Inconclusive, NotNow
from kubevet.nodes.scaling import scaled_behind
from kubevet.notes import Note
from kubevet.planning import defaults
from kubevet.planning.needs import Needs, NodeNeed, NodePlan, despite_the_capability
from kubevet.planning.requirements import require_opt_in
from kubevet.platforms.aks import gpu_nodes as azure_nodes
from kubevet.settings import Settings

NO_GPU_NODE = "the cluster has no GPU node at the moment; it runs while there is one"
LARGE_GPU_NODE = replace(GPU.shape, cpus=64)
"""The smallest instances with several GPUs have 48 or 64 vCPUs."""


def gpu_nodes(wanted: NodeNeed, needs: Needs) -> NodePlan:
    """Use a NodePool of the scenario's own if that judges the cluster truly, or else the team's."""
    facts, settings = needs.facts, needs.settings
    return own_gpu_pool(needs) or team_nodes.plan(facts, settings, team_selector(facts, settings))


def own_gpu_pool(needs: Needs) -> own_pool.AcceleratorPoolPlan | None:
    """Return None where the GPU scenarios run on the team's own nodes."""
    facts, settings = needs.facts, needs.settings
    if settings.gpu.machines in ("pool", "selector"):
        return None
    if settings.gpu.machines or settings.gpu.node_class:
        return own_pool.plan(GPU_NODES, needs)
    if pools := gpu_pools(facts, settings):
        with suppress(Absent):
            return own_pool.plan(GPU_NODES, needs) if any(map(facts.class_of, pools)) else None
        return None
    if gpu_groups(facts, settings):
        return None
    try:
        defaults.node_class(facts, settings)
    except Absent as absent:
        raise Absent(
            f"no node has an NVIDIA GPU, and none can be launched ({absent}); "
            "for a group with no node, set gpu.selector",
            absent.capability,
        ) from None
    return own_pool.plan(GPU_NODES, needs)


def with_own_plugin(_: NodeNeed, needs: Needs) -> NodePlan:
    planned = own_gpu_pool(needs)
    if not (planned and planned.has_own_plugin):
        with despite_the_capability():
            raise BeyondKubevet(
                "its nodes would run the team's own device plugin, which kubevet does not restart"
            )
    return planned


def _uses_own_pool(needs: Needs) -> bool:
    try:
        return own_gpu_pool(needs) is not None
    except Absent:
        return False


def team_selector(facts: ClusterFacts, settings: Settings) -> str:
    """Select the team's GPU nodes: those of a NodePool, unless a node group is named or better."""
    gpu, pools = settings.gpu, gpu_pools(facts, settings)
    if gpu.machines == "selector" or (gpu.machines != "pool" and not pools):
        return first_group(facts, settings)
    selector = team_nodes.pool_selector(first_pool(facts, settings))
    if gpu.machines == "pool" or gpu.pool:
        return selector
    in_vain = team_nodes.is_unusable(facts, settings, selector) and gpu_groups(facts, settings)
    return first_group(facts, settings) if gpu.selector or in_vain else selector


def team_pool(wanted: NodeNeed, needs: Needs) -> NodePlan:
    facts, settings = needs.facts, needs.settings
    if wanted.name:
        pool = defaults.named_pool(facts, "gpu.pool", wanted.name)
    else:
        pool = first_pool(facts, settings)
    return team_nodes.plan(facts, settings, team_nodes.pool_selector(pool))


def team_group(wanted: NodeNeed, needs: Needs) -> NodePlan:
    facts, settings, name = needs.facts, needs.settings, wanted.name
    selector = team_nodes.group_selector(facts, settings, name)
    return team_nodes.plan(facts, settings, selector)


def group_scales(needs: Needs) -> None:
    """Require that cluster-autoscaler may add a node to the scenario's GPU group."""
    facts, settings = needs.facts, needs.settings
    names = [each.name for each in needs.node_needs if each.choose is team_group]
    for name in names or [""]:
        selector = team_nodes.group_selector(facts, settings, name)
        scaled = scaled_behind(facts, settings, selector)
        if not any(each.room or not each.at_minimum for each in scaled.entries):
            raise Absent(f"cluster-autoscaler does not scale the nodes with {selector}")
        if team_nodes.fixed_for_claims(facts, settings, selector):
            raise Absent(f"no node with {selector} is launched for a resource claim")
        if not scaled.room:
            raise Inconclusive(f"the group {selector} is at its maximum size")


def azure(_: NodeNeed, needs: Needs) -> NodePlan:
    selector = azure_nodes.selector(needs.facts, needs.settings)
    return team_nodes.plan(needs.facts, needs.settings, selector)


def watched(wanted: NodeNeed, needs: Needs) -> NodePlan:
    """Never use a NodePool of the scenario's own, whose taint would keep the exporter off."""
    if not installed_exporter(needs.facts):
        raise Absent("no DaemonSet runs NVIDIA's metrics exporter")
    if gpu_pools(needs.facts, needs.settings) and _uses_own_pool(needs):
        return team_pool(wanted, needs)
    return team_nodes.plan(needs.facts, needs.settings, team_selector(needs.facts, needs.settings))


def claim_nodes(_: NodeNeed, needs: Needs) -> NodePlan:
    nodes = special.with_claims(needs.facts, needs.settings)
    note = Note("It used the nodes that are there, as few autoscalers launch one for a claim.")
    return replace(team_nodes.plan_existing(nodes, note), by_resource_claim=True)


def sharing_nodes(wanted: NodeNeed, needs: Needs) -> NodePlan:
    nodes = special.shared(needs.facts, needs.settings)
    return team_nodes.plan_existing(nodes) if nodes else gpu_nodes(wanted, needs)


def sliced_nodes(_: NodeNeed, needs: Needs) -> NodePlan:
    return team_nodes.plan_existing(special.partitioned(needs.facts, needs.settings))


def large_nodes(wanted: NodeNeed, needs: Needs) -> NodePlan:
    facts, settings = needs.facts, needs.settings
    if nodes := special.with_several(facts, settings):
        return team_nodes.plan_existing(nodes)
    if not _uses_own_pool(needs) or special.sharing_is_configured(facts, settings):
        raise special.lacking(settings, "has several whole GPUs that are not shared")
    if "expensive" not in settings.allow:
        raise Absent("no node has several GPUs; to launch a large one, set allow=expensive")
    return own_pool.plan(wanted, needs)


def every_gpu_node(_: NodeNeed, needs: Needs) -> NodePlan:
    nodes = [
        each for each in needs.facts.nodes_with(NVIDIA.name) if each.ready and not leaving(each)
    ]
    if not nodes:
        raise NotNow(NO_GPU_NODE)
    require_opt_in(needs.settings, "disruptive", "it briefly takes a GPU of each GPU node")
    return team_nodes.plan_existing(nodes)


EVERY_GPU_NODE = NodeNeed(every_gpu_node, "every-gpu-node", may_be_own_pool=False, disruptive=True)
GPU_NODES = NodeNeed(gpu_nodes, "gpu", shape=GPU.shape)
WITH_OWN_PLUGIN = replace(GPU_NODES, choose=with_own_plugin)
TEAM_GPU_POOL = NodeNeed(team_pool, "gpu-pool", may_be_own_pool=False)
TEAM_GPU_GROUP = NodeNeed(team_group, "gpu-selector", may_be_own_pool=False)
AZURE_GPU_NODES = NodeNeed(azure, "azure", may_be_own_pool=False)
WATCHED_NODES = NodeNeed(watched, "gpu-metrics", may_be_own_pool=False)
CLAIM_NODES = NodeNeed(claim_nodes, "gpu-claims", may_be_own_pool=False)
SHARING_NODES = NodeNeed(sharing_nodes, "shared-gpus")
SLICED_NODES = NodeNeed(sliced_nodes, "gpu-slices", may_be_own_pool=False)
LARGE_NODES = NodeNeed(large_nodes, "several-gpus", shape=LARGE_GPU_NODE)
