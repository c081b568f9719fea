"""The team's own accelerator machines: which there are, and where the GPU scenarios run."""

from dataclasses import dataclass, replace

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.cluster.selectors import selects
from kubevet.devices import claims
from kubevet.devices.accelerators import BY_RESOURCE, GPU, NVIDIA
from kubevet.devices.published import by_plugin
from kubevet.devices.serving import serving, tolerated_by_plugin
from kubevet.errors import Absent, KubevetError, nearest
from kubevet.machines.groups import Existing, Selected
from kubevet.machines.shared import use_team_pool
from kubevet.notes import NoteKind
from kubevet.planning import choices
from kubevet.planning.blueprints import blueprint_for
from kubevet.planning.hardware import LARGE_CPUS, MOST_CPUS
from kubevet.planning.node_groups import GPU_LEASE, scaled_behind, unknown_groups
from kubevet.planning.survey import Survey, selector_of
from kubevet.scenario.leases import hold
from kubevet.scenario.sandbox import Sandbox
from kubevet.settings.values import parse_selector

UNKNOWN = "unknown"


def gpu_pools(survey: Survey) -> list[Obj]:
    """The named one, or else all that were found, those that need no opt-in first."""
    if named := survey.settings.gpu.pool:
        return [survey.team_pool("gpu.pool", named)]

    def needs_opt_in(pool: Obj) -> bool:
        try:
            choices.size_limit(survey, pool)
        except Absent:
            return True
        return False

    pools = sorted(survey.pools_with(GPU), key=needs_opt_in)
    return sorted(pools, key=lambda pool: _is_unusable(survey, f"{POOL}={pool.name}"))


def gpu_groups(survey: Survey) -> dict[str, str]:
    """Selectors by name: the one in the settings, or else one for each group that was found."""
    if named := survey.settings.gpu.selector:
        return {named: named}
    found: dict[str, str] = {}
    for group in survey.groups_with(GPU):
        found.setdefault(group.name, selector_of(group, GPU))
    if found or survey.pools or not (unknown := unknown_groups(survey)).room:
        return dict(sorted(found.items(), key=lambda each: _is_unusable(survey, each[1])))
    return {UNKNOWN: unknown.selector}


def gpu_nodes_among(survey: Survey, selector: str) -> list[Node]:
    """As they were when the run began."""
    wanted = {"matchExpressions": parse_selector(selector)}
    nodes = survey.nodes_with(GPU)
    return [node for node in nodes if selects(wanted, node.labels)]


def _is_for_other_devices(survey: Survey, selector: str) -> bool:
    theirs = (g for g in survey.groups if g.accelerators and GPU not in g.accelerators)
    return any(selector == selector_of(each, *each.accelerated) for each in theirs)


def by_claim(survey: Survey, selector: str, chosen: str | None = None) -> bool:
    """Whether pods ask those machines for a GPU by resource claim."""
    request = chosen or survey.settings.gpu.request
    if not (request or claims.in_use(survey)) or _is_for_other_devices(survey, selector):
        return False
    if request:
        return request == "claim"
    nodes = gpu_nodes_among(survey, selector)
    if any(map(by_plugin, nodes)):
        return False
    return any(claims.serve(survey, node) for node in nodes) or claims.are_the_rule(survey)


def fixed_for_claims(survey: Survey, selector: str, chosen: str | None = None) -> list[Node]:
    """The nodes to use, if they serve claims and no further one would be launched for ours."""
    if not by_claim(survey, selector, chosen):
        return []
    claims.require(survey)
    nodes = gpu_nodes_among(survey, selector)
    if any(selector == f"{POOL}={each.name}" for each in survey.pools):
        launches = claims.karpenter_launches(survey)
    else:
        scaled = scaled_behind(survey, selector).entries
        launches = bool(nodes and scaled) and claims.autoscaler_launches(survey)
    if not (nodes or launches):
        raise Absent(
            f"there is no GPU node with {selector}, and nothing shows that one is launched for a "
            "resource claim; it runs while there is one"
        )
    return [] if launches else nodes


def _is_unusable(survey: Survey, selector: str) -> bool:
    """For ranking. With `gpu.request=claim`, machines that a plugin serves are no use either."""
    try:
        nodes = fixed_for_claims(survey, selector)
    except Absent:
        return True
    return bool(nodes) and not any(claims.serve(survey, node) for node in nodes)


def first_pool(survey: Survey) -> Obj:
    for pool in gpu_pools(survey):
        return pool
    raise Absent("no NodePool of the team's is for NVIDIA GPUs; if one is, set gpu.pool")


def first_group(survey: Survey) -> str:
    for selector in gpu_groups(survey).values():
        return selector
    raise Absent(
        "no node or group outside Karpenter has an NVIDIA GPU; if one has, set gpu.selector"
    )


def group_named(survey: Survey, name: str) -> str:
    """The selector of a group that has accelerators."""
    found = {g.name: g for g in reversed(survey.groups) if g.accelerators and not g.pool}
    if name not in found:
        raise KubevetError(f"No node group {name!r} has accelerators. {nearest(name, found)}")
    return selector_of(found[name], *found[name].accelerators)


def gpu_way(survey: Survey) -> str:
    """Where the NVIDIA scenarios get their machines: `own`, `pool` or `selector`."""
    gpu = survey.settings.gpu
    if gpu.machines or gpu.node_class:
        return gpu.machines or "own"
    if pools := gpu_pools(survey):
        if any(map(survey.class_of, pools)) and _own_pool_would_be_true(survey):
            return "own"
        in_vain = _is_unusable(survey, f"{POOL}={pools[0].name}") and gpu_groups(survey)
        return "selector" if (gpu.selector or in_vain) and not gpu.pool else "pool"
    return "selector" if gpu_groups(survey) or not survey.can_launch() else "own"


def _own_pool_would_be_true(survey: Survey) -> bool:
    try:
        serving(survey, blueprint_for(survey, NVIDIA))
    except Absent:
        return False
    return True


def use_pool(box: Sandbox, name: str | None) -> None:
    name = name or first_pool(box.survey).name
    if not _use_what_is_there(box, f"{POOL}={name}"):
        pool = use_team_pool(box, "gpu.pool", name)
        box.note(f"whatever the cluster runs on {pool}.", NoteKind.PLUGIN)


def use_selected(box: Sandbox, selector: str, machines: type[Selected] = Selected) -> None:
    survey = box.survey
    for pool in (each for each in survey.pools if selector == f"{POOL}={each.name}"):
        use_pool(box, pool.name)
        return
    if _use_what_is_there(box, selector):
        return
    hold(box, GPU_LEASE)
    usual = [key for each in survey.present for key in each.usual_taints]
    if not box.client.first(kinds.NODE, labels=selector) or scaled_behind(survey, selector).unseen:
        usual += tolerated_by_plugin(survey, NVIDIA)
    box.machines = machines(box, selector, (*BY_RESOURCE, *usual))
    box.note(f"whatever the cluster runs on nodes with {selector}.", NoteKind.PLUGIN)


def use_existing(box: Sandbox, nodes: list[Node]) -> None:
    hold(box, GPU_LEASE)
    box.machines = Existing(box, nodes, tuple(BY_RESOURCE))


def _use_what_is_there(box: Sandbox, selector: str) -> bool:
    """Where no machine would be launched for a claim."""
    if not (nodes := fixed_for_claims(box.survey, selector, box.settings.gpu.request)):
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


def gpu_machines(survey: Survey) -> tuple[list[GpuMachines], list[str]]:
    """Those of each GPU pool and group, and why any is left out."""
    found, left_out = [], list[Absent]()
    for selector in gpu_groups(survey).values():
        if scaled_behind(survey, selector).unseen:
            left_out.append(
                Absent("an empty group shows no taint; it runs while that has a GPU node")
            )
        else:
            found.append(GpuMachines(f"nodes with {selector}", parse_selector(selector)))
    for pool in gpu_pools(survey):
        try:
            found.append(_gpu_machines_of(survey, pool))
        except Absent as absent:
            left_out.append(absent)
    none = Absent("the team has no GPU pool or node; for a group with no node, set gpu.selector")
    if not found:
        raise next(iter(left_out), none)
    return found, list(map(str, left_out))


def _gpu_machines_of(survey: Survey, pool: Obj) -> GpuMachines:
    if pool in survey.pools_with(""):
        # Karpenter would launch a plain machine for an ordinary pod, so only those there count.
        (group,) = (each for each in survey.groups if each.pool is pool)
        if GPU not in group.accelerated:
            raise Absent(f"{pool} launches plain machines too; it runs while that has a GPU node")
        hosts = selector_of(replace(group, label=""), GPU)
        return GpuMachines(f"the GPU nodes of {pool}", parse_selector(hosts))
    cpus = MOST_CPUS if choices.size_limit(survey, pool) else LARGE_CPUS
    provider = survey.provider_of(pool)
    with_gpu = provider.requirements(replace(NVIDIA, cpus=cpus)) if provider else []
    return GpuMachines(str(pool), [*parse_selector(f"{POOL}={pool.name}"), *with_gpu], pool)
