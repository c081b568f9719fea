"""The capabilities that any cluster may have. Platforms and devices register their own."""

from kubevet.cluster import kinds
from kubevet.cluster.objects import Obj
from kubevet.discovery.facts import linux_nodes
from kubevet.discovery.shapes import GENERAL, MOST_CPUS, WINDOWS, NodeShape
from kubevet.errors import Absent
from kubevet.planning import choices, node_groups, sources
from kubevet.planning.plan import WHOLE_CLUSTER, Needs, capability


@capability("karpenter")
def karpenter(needs: Needs) -> None:
    needs.facts.node_class()
    needs.own_pools += needs.hardware or [GENERAL]


@capability("linux")
def linux(needs: Needs) -> None:
    facts, selector = needs.facts, linux_nodes(needs.facts.settings)
    if not (facts.can_grow() or facts.client.first(kinds.NODE, labels=selector)):
        raise Absent(
            f"the cluster has no node with {selector}, and cannot launch one; "
            "add one, or change machines.selector"
        )
    needs.plan.launches.append("whatever the cluster's autoscaler adds if its nodes are full")


@capability("ordinary-nodes")
def ordinary_nodes(needs: Needs) -> None:
    if needs.facts.can_launch():
        needs.own_pools.append(GENERAL)
    else:
        linux(needs)


@capability("kubelet-access")
def kubelet_access(needs: Needs) -> None:
    needs.rights("kubelet-access")


@capability("pod-access")
def pod_access(needs: Needs) -> None:
    needs.rights("pod-access")


@capability("node-access")
def node_access(needs: Needs) -> None:
    needs.rights("node-access")


def _plan(needs: Needs, source: sources.Source, wish: NodeShape) -> None:
    if source.group:
        needs.share(node_groups.LEASE, f"whatever the group {source.group.selector} scales up")
    elif source.workers:
        needs.plan.holds.add(WHOLE_CLUSTER if wish.os == "linux" else f"memory-{wish.os}")
    else:
        needs.own_pools.append(wish)


@capability("autoscaling")
def autoscaling(needs: Needs) -> None:
    _plan(needs, sources.new_machines(needs.facts, count=sources.at_once(needs.machines)), GENERAL)


@capability("spare-linux")
def spare_linux(needs: Needs) -> None:
    source = sources.spare_machines(needs.facts, count=sources.at_once(needs.machines))
    _plan(needs, source, GENERAL)


@capability("spare-windows")
def spare_windows(needs: Needs) -> None:
    """Its scenarios need a threshold, and some platforms let nobody set one there."""
    facts = needs.facts
    nodes = [g.example for g in facts.groups if g.example and g.example.os == "windows"]
    fixed = [facts.default_behind("thresholds-set", node) for node in nodes]
    if fixed and all(default and not default.cure for default in fixed):
        raise Absent(str(fixed[0]))
    _plan(needs, sources.spare_machines(facts, "windows"), WINDOWS)


@capability("large-image")
def large_image(needs: Needs) -> None:
    needs.setting("eviction.large_image")


@capability("kubelet-version")
def kubelet_version(needs: Needs) -> None:
    needs.setting("cleanup.kubelet_version")


def share_pool(needs: Needs, pool: Obj) -> None:
    small = f" (up to {MOST_CPUS} vCPUs)" if choices.size_limit(needs.facts, pool) else ""
    needs.share(f"pool-{pool.name}", f"whatever {pool} chooses{small}")


@capability("team-pool")
def team_pool(needs: Needs) -> None:
    pool = choices.cleanup_pool(needs.facts)
    needs.plan.chosen["cleanup.pool"] = pool.name
    share_pool(needs, pool)


@capability("cluster-autoscaler")
def cluster_autoscaler(needs: Needs) -> None:
    group = node_groups.launching_group(needs.facts)
    needs.plan.chosen["cleanup.selector"] = group.selector
    _plan(needs, sources.Source(group), GENERAL)


@capability("storage")
def storage(needs: Needs) -> None:
    needs.facts.storage_class()
    linux(needs)


@capability("synthetic-nodes")
def synthetic_nodes(needs: Needs) -> None:
    needs.facts.require("synthetic-nodes")
    needs.rights("synthetic-nodes")
