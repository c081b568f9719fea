"""The team's own accelerator machines: which there are, and where the GPU scenarios run."""

from dataclasses import dataclass, replace

from kubevet.accelerators import claims
from kubevet.accelerators.known import BY_RESOURCE, GPU, NVIDIA
from kubevet.accelerators.published import by_plugin
from kubevet.accelerators.serving import serving, tolerated_by_plugin
from kubevet.cluster import kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.cluster.selectors import selects
from kubevet.discovery.facts import ClusterFacts, selector_of
from kubevet.discovery.shapes import LARGE_CPUS, MOST_CPUS
from kubevet.errors import Absent, KubevetError, nearest
from kubevet.nodes.node_group import Existing, Selected
from kubevet.nodes.team_pool import use_team_pool
from kubevet.notes import NoteKind
from kubevet.planning import choices
from kubevet.planning.blueprints import blueprint_for
from kubevet.planning.node_groups import GPU_LEASE, scaled_behind, unknown_groups
from kubevet.scenario.leases import take_lease
from kubevet.scenario.sandbox import Sandbox
from kubevet.settings.values import parse_selector

UNKNOWN = "unknown"


def gpu_pools(facts: ClusterFacts) -> list[Obj]:
    """The named one, or else all that were found, those that need no opt-in first."""
    if named := facts.settings.gpu.pool:
        return [facts.team_pool("gpu.pool", named)]

    def needs_opt_in(pool: Obj) -> bool:
        try:
            choices.size_limit(facts, pool)
        except Absent:
            return True
        return False

    pools = sorted(facts.pools_with(GPU), key=needs_opt_in)
    return sorted(pools, key=lambda pool: _is_unusable(facts, f"{POOL}={pool.name}"))


def gpu_groups(facts: ClusterFacts) -> dict[str, str]:
    """Selectors by name: the one in the settings, or else one for each group that was found."""
    if named := facts.settings.gpu.selector:
        return {named: named}
    found: dict[str, str] = {}
    for group in facts.groups_with(GPU):
        found.setdefault(group.name, selector_of(group, GPU))
    if found or facts.pools or not (unknown := unknown_groups(facts)).room:
        return dict(sorted(found.items(), key=lambda each: _is_unusable(facts, each[1])))
    return {UNKNOWN: unknown.selector}


def gpu_nodes_among(facts: ClusterFacts, selector: str) -> list[Node]:
    """As they were when the run began."""
    wanted = {"matchExpressions": parse_selector(selector)}
    nodes = facts.nodes_with(GPU)
    return [node for node in nodes if selects(wanted, node.labels)]


def _is_for_other_devices(facts: ClusterFacts, selector: str) -> bool:
    theirs = (g for g in facts.groups if g.accelerators and GPU not in g.accelerators)
    return any(selector == selector_of(each, *each.accelerated) for each in theirs)


def by_claim(facts: ClusterFacts, selector: str, chosen: str | None = None) -> bool:
    """Whether pods ask those machines for a GPU by resource claim."""
    request = chosen or facts.settings.gpu.request
    if not (request or claims.in_use(facts)) or _is_for_other_devices(facts, selector):
        return False
    if request:
        return request == "claim"
    nodes = gpu_nodes_among(facts, selector)
    if any(map(by_plugin, nodes)):
        return False
    return any(claims.serve(facts, node) for node in nodes) or claims.are_the_default(facts)


def fixed_for_claims(facts: ClusterFacts, selector: str, chosen: str | None = None) -> list[Node]:
    """The nodes to use, if they serve claims and no further one would be launched for ours."""
    if not by_claim(facts, selector, chosen):
        return []
    claims.require(facts)
    nodes = gpu_nodes_among(facts, selector)
    if any(selector == f"{POOL}={each.name}" for each in facts.pools):
        launches = claims.karpenter_launches(facts)
    else:
        scaled = scaled_behind(facts, selector).entries
        launches = bool(nodes and scaled) and claims.autoscaler_launches(facts)
    if not (nodes or launches):
        raise Absent(
            f"there is no GPU node with {selector}, and nothing shows that one is launched for a "
            "resource claim; it runs while there is one"
        )
    return [] if launches else nodes


def _is_unusable(facts: ClusterFacts, selector: str) -> bool:
    """For ranking. With `gpu.request=claim`, machines that a plugin serves are no use either."""
    try:
        nodes = fixed_for_claims(facts, selector)
    except Absent:
        return True
    return bool(nodes) and not any(claims.serve(facts, node) for node in nodes)


def first_pool(facts: ClusterFacts) -> Obj:
    for pool in gpu_pools(facts):
        return pool
    raise Absent("no NodePool of the team's is for NVIDIA GPUs; if one is, set gpu.pool")


def first_group(facts: ClusterFacts) -> str:
    for selector in gpu_groups(facts).values():
        return selector
    raise Absent(
        "no node or group outside Karpenter has an NVIDIA GPU; if one has, set gpu.selector"
    )


def group_named(facts: ClusterFacts, name: str) -> str:
    """The selector of a group that has accelerators."""
    found = {g.name: g for g in reversed(facts.groups) if g.accelerators and not g.pool}
    if name not in found:
        raise KubevetError(f"No node group {name!r} has accelerators. {nearest(name, found)}")
    return selector_of(found[name], *found[name].accelerators)


def gpu_way(facts: ClusterFacts) -> str:
    """Where the NVIDIA scenarios get their machines: `own`, `pool` or `selector`."""
    gpu = facts.settings.gpu
    if gpu.machines or gpu.node_class:
        return gpu.machines or "own"
    if pools := gpu_pools(facts):
        if any(map(facts.class_of, pools)) and _own_pool_would_be_true(facts):
            return "own"
        in_vain = _is_unusable(facts, f"{POOL}={pools[0].name}") and gpu_groups(facts)
        return "selector" if (gpu.selector or in_vain) and not gpu.pool else "pool"
    return "selector" if gpu_groups(facts) or not facts.can_launch() else "own"


def _own_pool_would_be_true(facts: ClusterFacts) -> bool:
    try:
        serving(facts, blueprint_for(facts, NVIDIA))
    except Absent:
        return False
    return True


def use_pool(box: Sandbox, name: str | None) -> None:
    name = name or first_pool(box.facts).name
    if not _use_what_is_there(box, f"{POOL}={name}"):
        pool = use_team_pool(box, "gpu.pool", name)
        box.note(f"whatever the cluster runs on {pool}.", NoteKind.PLUGIN)


def use_selected(box: Sandbox, selector: str, machines: type[Selected] = Selected) -> None:
    facts = box.facts
    for pool in (each for each in facts.pools if selector == f"{POOL}={each.name}"):
        use_pool(box, pool.name)
        return
    if _use_what_is_there(box, selector):
        return
    take_lease(box, GPU_LEASE)
    usual = [key for each in facts.present for key in each.usual_taints]
    if not box.client.first(kinds.NODE, labels=selector) or scaled_behind(facts, selector).unseen:
        usual += tolerated_by_plugin(facts, NVIDIA)
    box.node_set = machines(box, selector, (*BY_RESOURCE, *usual))
    box.note(f"whatever the cluster runs on nodes with {selector}.", NoteKind.PLUGIN)


def use_existing(box: Sandbox, nodes: list[Node]) -> None:
    take_lease(box, GPU_LEASE)
    box.node_set = Existing(box, nodes, tuple(BY_RESOURCE))


def _use_what_is_there(box: Sandbox, selector: str) -> bool:
    """Where no machine would be launched for a claim."""
    if not (nodes := fixed_for_claims(box.facts, selector, box.settings.gpu.request)):
        return False
    use_existing(box, nodes)
    box.note(f"none; nodes with {selector} serve their GPUs by resource claim.", NoteKind.PLUGIN)
    box.note("Nothing shows that the autoscaler launches for a claim, so existing nodes were used.")
    return True


@dataclass(frozen=True)
class GpuMachines:
    name: str
    expressions: list[Json]
    pool: Obj | None = None
    """The NodePool, if they may have yet to be launched."""


def gpu_machines(facts: ClusterFacts) -> tuple[list[GpuMachines], list[str]]:
    """Those of each GPU pool and group, and why any is left out."""
    found, left_out = [], list[Absent]()
    for selector in gpu_groups(facts).values():
        if scaled_behind(facts, selector).unseen:
            left_out.append(
                Absent("an empty group shows no taint; it runs while that has a GPU node")
            )
        else:
            found.append(GpuMachines(f"nodes with {selector}", parse_selector(selector)))
    for pool in gpu_pools(facts):
        try:
            found.append(_gpu_machines_of(facts, pool))
        except Absent as absent:
            left_out.append(absent)
    none = Absent("the team has no GPU pool or node; for a group with no node, set gpu.selector")
    if not found:
        raise next(iter(left_out), none)
    return found, list(map(str, left_out))


def _gpu_machines_of(facts: ClusterFacts, pool: Obj) -> GpuMachines:
    if pool in facts.pools_with(""):
        # Karpenter would launch a plain machine for an ordinary pod, so only those there count.
        (group,) = (each for each in facts.groups if each.pool is pool)
        if GPU not in group.accelerated:
            raise Absent(f"{pool} launches plain machines too; it runs while that has a GPU node")
        hosts = selector_of(replace(group, label=""), GPU)
        return GpuMachines(f"the GPU nodes of {pool}", parse_selector(hosts))
    cpus = MOST_CPUS if choices.size_limit(facts, pool) else LARGE_CPUS
    provider = facts.provider_of(pool)
    with_gpu = provider.requirements(replace(NVIDIA, cpus=cpus)) if provider else []
    return GpuMachines(str(pool), [*parse_selector(f"{POOL}={pool.name}"), *with_gpu], pool)
