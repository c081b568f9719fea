"""Which source serves each need for nodes without accelerators."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from kubevet.discovery.shapes import WINDOWS
from kubevet.errors import Absent
from kubevet.nodes import existing, new_in_group, node_group, own_pool, synthetic, team_pool
from kubevet.nodes.scaling import ordinary_group
from kubevet.planning import defaults
from kubevet.planning.capabilities import linux
from kubevet.planning.needs import Capability, Needs, NodeNeed, NodePlan, despite_the_capability
from kubevet.planning.requirements import require_rights


def ordinary(wanted: NodeNeed, needs: Needs) -> NodePlan:
    """Use a NodePool of the scenario's own under Karpenter, or else any Linux node."""
    if defaults.can_have_own_pool(needs.facts, needs.settings):
        return own_pool.plan(wanted, needs)
    linux(needs)
    return existing.AnyNodePlan()


def autoscaled(wanted: NodeNeed, needs: Needs) -> NodePlan:
    """Use new nodes: from a NodePool of the scenario's own, or else from a node group."""
    facts, settings, os = needs.facts, needs.settings, wanted.shape.os
    if facts.classes_for(os) or (os == "linux" and "karpenter" in settings.expect):
        return own_pool.plan(wanted, needs)
    try:
        group = ordinary_group(facts, settings, os, needs.nodes_at_once)
    except Absent:
        if os == "linux" and facts.pools:
            defaults.node_class(facts, settings)  # Why Karpenter cannot serve says more.
        if facts.scaled:
            raise
        raise Absent(
            "the cluster has no Karpenter v1, and shows no group under cluster-autoscaler; "
            "if it has such a group, set cleanup.selector",
            "karpenter",
        ) from None
    return new_in_group.plan(facts, settings, group)


def disruptible(wanted: NodeNeed, needs: Needs) -> NodePlan:
    """Use new nodes if an autoscaler can launch them, or else workers, with `allow=disruptive`.

    Workers that `machines.selector` names come before a node group.
    """
    facts, settings, os = needs.facts, needs.settings, wanted.shape.os
    allowed = "disruptive" in settings.allow
    has_karpenter = facts.classes_for(os) or "karpenter" in settings.expect
    if os == "linux" and settings.machines.selector and allowed and not has_karpenter:
        with suppress(Absent):
            return existing.plan_workers(facts, settings, os, needs.nodes_at_once)
    try:
        return launched_to_disturb(wanted, needs)
    except Absent as absent:
        if absent.has_capability:
            raise
        temporary = absent.kind == "inconclusive" and not allowed
        expected = os == "linux" and absent.capability in settings.expect
        if temporary or expected or facts.classes_for(os):
            raise
        return existing.plan_workers(facts, settings, os, needs.nodes_at_once)


def fillable(wanted: NodeNeed, needs: Needs) -> NodePlan:
    """Use a disruptible node whose kubelet can have a hard threshold for memory."""
    if wanted.shape.os == "windows":
        nodes = [g.example for g in needs.facts.groups if g.example and g.example.os == "windows"]
        fixed = [needs.facts.default_behind("thresholds-set", node) for node in nodes]
        if fixed and all(default and not default.cure for default in fixed):
            raise Absent(str(fixed[0]))
    planned = disruptible(wanted, needs)
    if isinstance(planned, existing.WorkersPlan):
        return existing.WorkerToFillPlan(candidates=planned.candidates, locks=planned.locks)
    return planned


def launched_to_disturb(wanted: NodeNeed, needs: Needs) -> NodePlan:
    planned = autoscaled(wanted, needs)
    if not planned.is_own_pool:
        with despite_the_capability():
            require_rights(needs.facts, "node-access")  # A node group's node is cordoned first.
    return planned


def cleanup_pool(_: NodeNeed, needs: Needs) -> NodePlan:
    return team_pool.plan_for_cleanup(needs.facts, needs.settings)


def autoscaled_group(_: NodeNeed, needs: Needs) -> NodePlan:
    return node_group.plan(ordinary_group(needs.facts, needs.settings))


OWN_POOL = NodeNeed(own_pool.plan, requires=("karpenter",), may_have_devices=False)
ORDINARY = NodeNeed(ordinary, "ordinary-nodes", may_have_devices=False)
AUTOSCALED = NodeNeed(autoscaled, "autoscaling", may_have_devices=False)
DISRUPTIBLE = NodeNeed(disruptible, "spare-linux", disruptive=True, may_have_devices=False)
FILLABLE_LINUX = replace(DISRUPTIBLE, choose=fillable)
FILLABLE_WINDOWS = replace(FILLABLE_LINUX, capability="spare-windows", shape=WINDOWS)
LAUNCHED_TO_FILL = replace(AUTOSCALED, choose=launched_to_disturb)
CLEANUP_POOL = NodeNeed(cleanup_pool, "team-pool", may_be_own_pool=False)
AUTOSCALED_GROUP = NodeNeed(autoscaled_group, "cluster-autoscaler", may_be_own_pool=False)
SYNTHETIC_NODES = NodeNeed(synthetic.plan, "synthetic-nodes", may_be_own_pool=False)

CAPABILITIES: Mapping[str, Capability] = {
    each.capability: each
    for each in (
        ORDINARY,
        AUTOSCALED,
        DISRUPTIBLE,
        FILLABLE_WINDOWS,
        CLEANUP_POOL,
        AUTOSCALED_GROUP,
        SYNTHETIC_NODES,
    )
}
