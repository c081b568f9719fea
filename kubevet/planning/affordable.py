"""Which launches in the team's NodePools and node groups need no `allow=expensive`."""

from contextlib import suppress
from datetime import UTC, datetime
from itertools import product

from kubevet.cluster import autoscaler, kinds
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import DO_NOT_DISRUPT, HOSTNAME, POOL
from kubevet.cluster.objects import Json, Obj, Pod, dig
from kubevet.cluster.quantities import GI
from kubevet.cluster.selectors import reaches, untolerated
from kubevet.discovery import freezes, groups, sizes
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.placement import placement_of, requirements_of
from kubevet.discovery.pool_labels import unmet
from kubevet.discovery.provider import KarpenterProvider
from kubevet.discovery.shapes import MOST_CPUS
from kubevet.errors import KubevetError, NotAllowed
from kubevet.planning.defaults import SAMPLE
from kubevet.planning.pool_limits import why_last_room_is_held
from kubevet.planning.requirements import require_opt_in
from kubevet.settings import Settings, parse_duration

LONGEST_IDLE = 3600
"""A node that we caused may stay empty for so many seconds, unless `expensive` is allowed."""
_FALSE = ("false", "f", "0")
_LARGEST_REQUESTS = {"cpu": MOST_CPUS - 1, "memory": 112 * GI}
"""A pod that asks for more does not fit on an instance of 16 vCPUs."""


def size_limit(facts: ClusterFacts, settings: Settings, pool: Obj) -> list[Json]:
    """Return the node affinity that keeps a pod from causing a large instance's launch there."""
    if "expensive" in settings.allow or "replicas" in pool.spec:
        return []
    provider, why = facts.provider_of(pool), groups.why_nodes_stay(pool)
    if not why and groups.consolidate_after(pool) > LONGEST_IDLE:
        why = f"has consolidateAfter: {pool.spec['disruption']['consolidateAfter']}"
    if not why and freezes.last_over(groups.zero_budgets(pool), LONGEST_IDLE, datetime.now(UTC)):
        why = "has a scheduled budget of 0 nodes that lasts over an hour"
    why = why or _why_a_daemon_keeps(facts, pool)
    named = pool.name in (settings.gpu.pool, settings.cleanup.pool)
    if why and not named:
        require_opt_in(settings, "expensive", f"{pool} {why}, so a node launched there would stay")
    if not named and (why := why_last_room_is_held(facts, pool)):
        require_opt_in(settings, "expensive", f"{pool} {why}, which could keep your pods waiting")
    if provider:
        if node_class := facts.named_class(pool):
            require_disks_to_go(provider, settings, node_class)
        fewest = provider.fewest_cpus(pool)
    else:
        fewest = 0 if named else _fewest_cpus_seen(facts, pool)
    if fewest > MOST_CPUS:
        require_opt_in(settings, "expensive", f"{pool} launches only large instances")
    return provider.small() if provider else []


def _why_a_daemon_keeps(facts: ClusterFacts, pool: Obj) -> str:
    """Karpenter heeds the annotation on a DaemonSet's pod too."""
    for each in facts.daemon_sets:
        pod = pod_template(each)
        if pod.annotations.get(DO_NOT_DISRUPT) != "true":
            continue
        is_selected = not all(unmet(facts, pool, term) for term in requirements_of(pod))
        if is_selected and not untolerated(pod.spec, groups.template(pool).get("taints", [])):
            return f"runs {each}, whose pods are marked {DO_NOT_DISRUPT}"
    return ""


def require_disks_to_go(provider: KarpenterProvider, settings: Settings, node_class: Obj) -> None:
    if why := provider.why_disks_stay(node_class):
        require_opt_in(
            settings, "expensive", f"{node_class} {why}, so each node would leave a disk"
        )


def why_group_nodes_stay(facts: ClusterFacts) -> str:
    """A managed cluster-autoscaler shows no flags, but its status shows if scale-down is off."""
    if not facts.scaled:
        return ""
    stay = "so a node launched by it would stay"
    for deployment in facts.inventory.team_objects(kinds.DEPLOYMENT):
        flags = autoscaler.flags_of(deployment) if deployment.spec.get("replicas", 1) else {}
        if flag := next((each for each in flags if _keeps_empty_nodes(each, flags)), None):
            return f"{deployment} has --{flag}={flags[flag]}, {stay}"
    if autoscaler.never_scales_down(facts.inventory.autoscaler_status()):
        return f"by its status, {autoscaler.SOURCE} has never looked for unneeded nodes, {stay}"
    return ""


def _keeps_empty_nodes(flag: str, flags: dict[str, str]) -> bool:
    with suppress(KubevetError, ValueError):
        if flag in ("scale-down-unneeded-time", "scale-down-delay-after-add"):
            return parse_duration(flags[flag]) > LONGEST_IDLE
        if flag == "scale-down-utilization-threshold":  # DaemonSets alone exceed a threshold of 0.
            counts_daemons = flags.get("ignore-daemonsets-utilization", "false").lower() in _FALSE
            return counts_daemons and float(flags[flag]) <= 0
    return flag == "scale-down-enabled" and flags[flag].lower() in _FALSE


def _fewest_cpus_seen(facts: ClusterFacts, pool: Obj) -> int:
    """An unknown provider cannot be asked for a small instance, but it launches the cheapest."""
    node = next((each.example for each in facts.groups if each.pool is pool), None)
    asked = groups.fewest(
        pool, lambda key, n: int(n) if key.endswith("cpu") and n.isdecimal() else 0
    )
    return max(asked, int(node.capacity.get("cpu", 0)) if node else 0)


def require_small_pod(facts: ClusterFacts, settings: Settings, pod: Pod, what: str) -> None:
    """Raise NotAllowed if only a large instance could hold the pod."""
    several = {each.resource: 1 for each in facts.accelerators if each.one_per_small_node}
    for name, most in (_LARGEST_REQUESTS | several).items():
        if pod.requests.get(name, 0) > most:
            require_opt_in(settings, "expensive", f"{what} needs a large instance for its {name}")


def may_lack_memory(pod: Pod, cpus: int) -> bool:
    """Some families have only 2 GiB for each vCPU, of which the system keeps a part."""
    return pod.requests.get("memory", 0) > cpus * GI * 3 // 2


def require_small_claim(settings: Settings, manifest: Json, what: str) -> None:
    """Raise NotAllowed if the object is a ResourceClaim, or a template of one, for many devices."""
    spec = dig(manifest, "spec", "spec", default=manifest.get("spec"))
    requests = dig(spec, "devices", "requests", default=[])
    options = (
        option
        for each in requests
        for option in each.get("firstAvailable") or [each.get("exactly") or each]
    )
    if any(e.get("count", 1) > 1 or e.get("allocationMode") == "All" for e in options):
        require_opt_in(settings, "expensive", f"{what} claims several devices at once")


def require_affordable_place(facts: ClusterFacts, settings: Settings, pod: Pod) -> None:
    """Raise NotAllowed if the pod has no node, and could get one only by an expensive launch."""
    found, refusals = placement_of(facts, pod), []
    if found.nodes or found.in_unseen_group:
        return
    for pool, term in product([*found.pools, *found.likely_pools], requirements_of(pod)):
        spec = groups.template(pool)
        spec["requirements"] = [*spec.get("requirements", []), *term]
        narrowed = pool.spec | {"template": pool.spec["template"] | {"spec": spec}}
        try:
            size_limit(facts, settings, pool.kind(pool.raw | {"spec": narrowed}))
            return
        except NotAllowed as refusal:
            refusals.append(refusal)
    if refusals:
        raise type(refusals[0])(f"for its pods, {refusals[0]}")


def expensive_place(facts: ClusterFacts, settings: Settings, pod: Pod) -> str:
    """Name a NodePool or node group that suits the pod, and that `launch_limits` rules out."""
    found, affordable = placement_of(facts, pod), _affordable_pools(facts, settings)
    for pool in (*found.pools, *found.likely_pools):
        if pool.name not in affordable:
            return f"{pool} launches nodes that are large or would stay"
    suited = [g for g in facts.groups if g.room and str(g) not in found.objections]
    if (suited or found.in_unseen_group) and (why := why_group_nodes_stay(facts)):
        return why
    if large := [g for g in suited if g.example and not sizes.is_small(facts, g.example)]:
        return f"{large[0]} launches large nodes"
    only_unseen = found.in_unseen_group and not (found.nodes or found.pools)
    return "no empty node group that suits it is known to be small" if only_unseen else ""


def launch_limits(
    facts: ClusterFacts, settings: Settings, pod_spec: Json, *, is_tiny: bool
) -> list[list[Json]]:
    """Return the alternatives of a node affinity that lets a pod cause only affordable launches.

    A tiny pod gets the smallest instance unasked, so for it only known dangers are ruled out.
    """
    if "expensive" in settings.allow or any(each.sizes_nodes_to_pods for each in facts.present):
        return [[]]
    pools, in_groups = _affordable_pools(facts, settings), _small_groups(facts, is_tiny)
    stay = why_group_nodes_stay(facts)
    if not (in_groups or stay) and (
        not facts.pools or (is_tiny and len(pools) == len(facts.pools))
    ):
        return [[]]
    terms = [
        [_is(POOL, "In", *(name for name in pools if pools[name] == limit)), *limit]
        for limit in {str(each): each for each in pools.values()}.values()
    ]
    if not stay:
        terms.append([{"key": POOL, "operator": "DoesNotExist"}, *in_groups])
    # No autoscaler launches for a host name, so any node that is there may be used.
    nodes = (node for node in facts.inventory.team_nodes() if node.ready)
    hosts = [n.hostname for n in nodes if reaches(pod_spec, n.labels, n.taints, n.name)]
    if not (terms or hosts):
        require_opt_in(settings, "expensive", stay)
    return [*terms, [_is(HOSTNAME, "In", *hosts[:SAMPLE])]] if hosts else terms


def _affordable_pools(facts: ClusterFacts, settings: Settings) -> dict[str, list[Json]]:
    found = {}
    for pool in facts.pools:
        with suppress(NotAllowed):
            found[pool.name] = size_limit(facts, settings, pool)
    return found


def _small_groups(facts: ClusterFacts, is_tiny: bool) -> list[Json]:
    growing = [group for group in facts.groups if group.room]
    large = [g for g in growing if g.example and not sizes.is_small(facts, g.example)]
    if is_tiny:
        large = [g for g in large if g.example and not groups.reserving(g.example.taints)]
    found = [_is(group.label, "NotIn", group.name) for group in large]
    seen = {entry.name for group in growing if group.example for entry in group.scaled}
    if not is_tiny and any(each.room and each.name not in seen for each in facts.scaled):
        found += sizes.only_small(facts)
    return found


def _is(key: str, operator: str, *values: str) -> Json:
    return {"key": key, "operator": operator, "values": list(values)}
