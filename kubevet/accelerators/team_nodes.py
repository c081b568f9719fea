"""The team's own accelerator NodePools and node groups: which there are, and a plan for each."""

from dataclasses import replace

from kubevet.accelerators import claims
from kubevet.accelerators.known import RESOURCES
from kubevet.accelerators.published import by_plugin
from kubevet.accelerators.serving import tolerated_by_plugin
from kubevet.accelerators.vendors.nvidia import NVIDIA
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Node, Obj
from kubevet.discovery.facts import ClusterFacts, matching
from kubevet.discovery.platform import NodeGroupPlatform, implementing
from kubevet.errors import Absent, KubevetError, NotNow, nearest
from kubevet.nodes import node_group, team_pool
from kubevet.nodes.existing import ExistingPlan
from kubevet.nodes.scaling import require_scale_down, scaled_behind, unknown_groups
from kubevet.notes import Note, NoteKind
from kubevet.planning.affordable import size_limit
from kubevet.planning.defaults import named_pool
from kubevet.planning.needs import NodePlan, despite_the_capability
from kubevet.settings import Settings

GPU_LOCKS = frozenset(["gpu-nodes"])


def pool_selector(pool: Obj) -> str:
    return f"{POOL}={pool.name}"


def pool_behind(facts: ClusterFacts, selector: str) -> Obj | None:
    return next((pool for pool in facts.pools if pool_selector(pool) == selector), None)


def gpu_pools(facts: ClusterFacts, settings: Settings) -> list[Obj]:
    """List `gpu.pool`, or else all GPU NodePools. Usable ones that need no opt-in come first."""
    if named := settings.gpu.pool:
        return [named_pool(facts, "gpu.pool", named)]

    def needs_opt_in(pool: Obj) -> bool:
        try:
            size_limit(facts, settings, pool)
        except Absent:
            return True
        return False

    def rank(pool: Obj) -> tuple[bool, bool]:
        return is_unusable(facts, settings, pool_selector(pool)), needs_opt_in(pool)

    return sorted(facts.pools_with(NVIDIA.name), key=rank)


def gpu_groups(facts: ClusterFacts, settings: Settings) -> dict[str, str]:
    """Return selectors by name: `gpu.selector`, or else one for each node group with GPUs."""
    if named := settings.gpu.selector:
        return {named: named}
    found: dict[str, str] = {}
    for group in facts.groups_with(NVIDIA.name):
        found.setdefault(group.name, group.selector(NVIDIA.name))
    if not (found or facts.pools) and (unknown := unknown_groups(facts)).room:
        return {"": unknown.selector}
    return dict(sorted(found.items(), key=lambda each: is_unusable(facts, settings, each[1])))


def first_pool(facts: ClusterFacts, settings: Settings) -> Obj:
    if pools := gpu_pools(facts, settings):
        return pools[0]
    raise Absent("no NodePool of the team's is for NVIDIA GPUs; if one is, set gpu.pool")


def first_group(facts: ClusterFacts, settings: Settings) -> str:
    if selectors := list(gpu_groups(facts, settings).values()):
        return selectors[0]
    raise Absent(
        "no node or group outside Karpenter has an NVIDIA GPU; if one has, set gpu.selector"
    )


def group_selector(facts: ClusterFacts, settings: Settings, name: str) -> str:
    """Select the named node group, which must have accelerators, or else the first GPU group."""
    if not name:
        return first_group(facts, settings)
    if name == settings.gpu.selector:
        return name
    found = {g.name: g for g in reversed(facts.groups) if g.accelerators and not g.pool}
    if name not in found:
        raise KubevetError(f"No node group {name!r} has accelerators. {nearest(name, found)}")
    return found[name].selector(*found[name].accelerators)


def gpu_nodes_among(facts: ClusterFacts, selector: str) -> list[Node]:
    return matching(facts.nodes_with(NVIDIA.name), selector)


def by_resource_claim(facts: ClusterFacts, settings: Settings, selector: str) -> bool:
    """Say whether pods ask those nodes for a GPU through a ResourceClaim."""
    request = settings.gpu.request
    if not (request or claims.in_use(facts)):
        return False
    others = (g for g in facts.groups if g.accelerators and NVIDIA.name not in g.accelerators)
    if any(selector == group.selector(*group.accelerated) for group in others):
        return False
    if request:
        return request == "claim"
    nodes = gpu_nodes_among(facts, selector)
    if any(map(by_plugin, nodes)):
        return False
    served = any(claims.serve(facts, node) for node in nodes)
    return served or claims.are_the_default(facts, settings)


def fixed_for_claims(facts: ClusterFacts, settings: Settings, selector: str) -> list[Node]:
    """List the nodes to use if they serve ResourceClaims, and none would be launched for ours."""
    if not by_resource_claim(facts, settings, selector):
        return []
    claims.require(facts)
    nodes = gpu_nodes_among(facts, selector)
    if pool_behind(facts, selector):
        launches = claims.karpenter_launches(facts)
    else:
        scaled = scaled_behind(facts, settings, selector).entries
        launches = bool(nodes and scaled) and claims.autoscaler_launches(facts)
    if not (nodes or launches):
        raise NotNow(
            f"there is no GPU node with {selector}, and nothing shows that one is launched for a "
            "resource claim; it runs while there is one"
        )
    return [] if launches else nodes


def is_unusable(facts: ClusterFacts, settings: Settings, selector: str) -> bool:
    """With `gpu.request=claim`, nodes that a device plugin serves are of no use either."""
    try:
        nodes = fixed_for_claims(facts, settings, selector)
    except Absent:
        return True
    return bool(nodes) and not any(claims.serve(facts, node) for node in nodes)


def plan_existing(nodes: list[Node], *notes: Note) -> ExistingPlan:
    return ExistingPlan(nodes=nodes, usual_taints=RESOURCES, locks=GPU_LOCKS, notes=notes)


@despite_the_capability()
def plan(facts: ClusterFacts, settings: Settings, selector: str) -> NodePlan:
    """Use the NodePool or node group behind the selector, or else just the nodes that it has."""
    if nodes := fixed_for_claims(facts, settings, selector):
        plugin = f"none; nodes with {selector} serve their GPUs by resource claim."
        why = "Nothing shows that the autoscaler launches for a claim, so existing nodes were used."
        return plan_existing(nodes, Note(plugin, NoteKind.PLUGIN), Note(why))
    if pool := pool_behind(facts, selector):
        note = Note(f"whatever the cluster runs on {pool}.", NoteKind.PLUGIN)
        notes = () if pool in facts.ordinary_pools else (note,)
        return replace(team_pool.plan(facts, settings, pool), notes=notes)
    scaled = scaled_behind(facts, settings, selector)
    require_scale_down(facts, settings, scaled)
    platforms = implementing(NodeGroupPlatform, facts.present)
    usual = [*RESOURCES, *(key for each in platforms for key in each.usual_taints)]
    if scaled.unseen or not facts.inventory.first_node(selector):
        usual += tolerated_by_plugin(facts, NVIDIA)
    note = Note(f"whatever the cluster runs on nodes with {selector}.", NoteKind.PLUGIN)
    planned = node_group.plan(scaled)
    return replace(planned, usual_taints=tuple(usual), locks=GPU_LOCKS, notes=(note,))
