"""Which of the team's own machines a scenario may use, and on what terms."""

from itertools import islice

from kubevet.cluster import kinds
from kubevet.cluster.names import OS
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.cluster.selectors import untolerated
from kubevet.cluster.taints import is_startup
from kubevet.discovery import groups
from kubevet.discovery.facts import TEAMS_NODES, ClusterFacts, linux_nodes
from kubevet.discovery.shapes import MOST_CPUS
from kubevet.errors import Absent, NotAllowed

SAMPLE = 50
LONGEST_IDLE = 3600
"""Seconds for which a machine that we caused may stay empty, unless `expensive` is allowed."""


def _is_named(facts: ClusterFacts, pool: Obj) -> bool:
    return pool.name in (facts.settings.gpu.pool, facts.settings.cleanup.pool)


def size_limit(facts: ClusterFacts, pool: Obj) -> list[Json]:
    """What a pod must ask of a team's pool, so that no large machine is launched for it."""
    if "expensive" in facts.settings.allow or "replicas" in pool.spec:
        return []
    provider, why = facts.provider_of(pool), groups.keeps_machines(pool)
    if not why and groups.consolidate_after(pool) > LONGEST_IDLE:
        why = f"has consolidateAfter: {pool.spec['disruption']['consolidateAfter']}"
    if why and not _is_named(facts, pool):
        facts.require("expensive", f"{pool} {why}, so a machine launched there would stay")
    fewest = provider.fewest_cpus(pool) if provider else _fewest_cpus_seen(facts, pool)
    if fewest > MOST_CPUS:
        facts.require("expensive", f"{pool} launches only large instances")
    return provider.small() if provider else []


def _fewest_cpus_seen(facts: ClusterFacts, pool: Obj) -> int:
    """An unknown provider cannot be asked for a small instance, but launches the cheapest."""
    (node,) = [each.example for each in facts.groups if each.pool is pool] or [None]
    asked = groups.fewest(
        pool, lambda key, n: int(n) if key.endswith("cpu") and n.isdecimal() else 0
    )
    seen = int(node.capacity.get("cpu", 0)) if node else 0
    return 0 if _is_named(facts, pool) else max(asked, seen)


def require_cleanup(facts: ClusterFacts, pool: Obj, setting: str) -> None:
    if why := groups.keeps_machines(pool):
        raise Absent(f"{pool} {why}, so it promises no cleanup; name another in {setting}")
    slow = groups.consolidate_after(pool) > facts.settings.timeouts.scale_down
    if slow and not _is_named(facts, pool):
        after = pool.get("spec", "disruption", "consolidateAfter")
        raise NotAllowed(
            f"{pool} keeps an empty machine for {after}; to wait, name it in {setting}"
        )


def cleanup_pool(facts: ClusterFacts) -> Obj:
    """The named one, or else the nearest to where an ordinary pod would go."""
    if named := facts.settings.cleanup.pool:
        pools = [facts.team_pool("cleanup.pool", named)]
    else:
        pools = sorted(
            (pool for pool in facts.pools_with("") if _takes_ordinary_pods(pool)),
            key=lambda pool: bool(groups.template(pool).get("taints")),
        )
    reasons = []
    for pool in pools:
        try:
            require_cleanup(facts, pool, "cleanup.pool")
            size_limit(facts, pool)
        except Absent as absent:
            reasons.append(absent)
        else:
            return pool
    if reasons:
        raise reasons[0]
    if not facts.client.serves(kinds.NODE_POOL):
        raise Absent("it needs Karpenter, and the cluster has no Karpenter v1", "karpenter")
    raise Absent("the team has no NodePool for ordinary Linux workloads; name one in cleanup.pool")


def _takes_ordinary_pods(pool: Obj) -> bool:
    labels, spec = groups.template_labels(pool), groups.template(pool)
    shape = kinds.NODE({"metadata": {"labels": labels}, "spec": spec})
    return groups.admits(pool, OS, "linux") and not groups.has_system_role(shape)


def is_system_node(facts: ClusterFacts, node: Node) -> bool:
    return groups.has_system_role(node) or any(p.is_system_node(node) for p in facts.platforms)


def is_reserved(facts: ClusterFacts, node: Node) -> bool:
    """A Windows node's taint commonly says only that it runs Windows."""
    taints = groups.reserving(untolerated({}, node.taints), facts.startup_taints)
    return any(taint.get("value") != node.os for taint in taints)


def spare_nodes(facts: ClusterFacts, os: str) -> list[Node]:
    """Existing workers that a scenario may disturb, the smallest first."""
    selector = linux_nodes(facts.settings) if os == "linux" else f"{OS}={os}"
    selected = os == "linux" and facts.settings.machines.selector

    def spare(node: Node) -> bool:
        starting = any(is_startup(t) or t["key"] in facts.startup_taints for t in node.taints)
        in_service = node.ready and not (starting or node.spec.get("unschedulable"))
        free = bool(selected) or not is_reserved(facts, node)
        return in_service and free and not is_system_node(facts, node)

    nodes = facts.client.each(kinds.NODE, labels=f"{selector},{TEAMS_NODES}")
    if found := list(islice(filter(spare, nodes), SAMPLE)):
        return sorted(found, key=lambda node: node.capacity.get("memory", 0))
    hint = ", or choose a tainted one with machines.selector" if os == "linux" else ""
    raise Absent(
        f"the cluster has no {os.title()} node that may be disturbed, and cannot launch one; "
        f"add a worker with no taint and no control-plane or system role{hint}",
        f"spare-{os}",
    )
