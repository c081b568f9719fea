"""Removing nodes that are no longer needed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import UNNEEDED
from kubevet.cluster.names import FATE
from kubevet.cluster.objects import Node
from kubevet.diagnosis.chains import SCALE_DOWN
from kubevet.diagnosis.cleanup import leaving, lost_instead
from kubevet.discovery.groups import consolidate_after
from kubevet.errors import Absent, BeyondKubevet, Inconclusive, NotNow
from kubevet.nodes import choices
from kubevet.nodes.existing import Existing
from kubevet.nodes.giving_back import await_scale_down, is_consolidated
from kubevet.nodes.new_in_group import Launched
from kubevet.nodes.node_group import Selected
from kubevet.nodes.own_pool import WHEN_UNDERUSED, OwnPool
from kubevet.nodes.spreading import require_pods_may_share
from kubevet.nodes.team_pool import TeamPool
from kubevet.notes import NoteKind
from kubevet.planning.demand import Arguments, Demand, Need, Use, needs
from kubevet.planning.needs import PoolOptions
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Sandbox, checks, matcher, repelling, sandbox
from kubevet.scenario.crowding import foreign_pods
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.waits import Unmet
from kubevet.scenario.workloads import (
    MAIN,
    NEIGHBOUR,
    apart_from,
    cordon,
    made,
    node_of,
    pod_of,
    running,
    set_budget,
    start,
)
from kubevet.settings import format_duration

PLACEHOLDER = "placeholder"
CLEANUP_GUARDS = {"gpu-pool": "gpu-cleanup", "gpu-selector": "gpu-scaling"}
CONSOLIDATING = PoolOptions(consolidates=True)


class Protection(str):
    """What keeps the workload's nodes: `mark`, `budget` or `pool`."""


def pool_if_it_protects(_: Demand, arguments: Arguments) -> Need:
    return Need(("karpenter",), own_pool=True) if arguments["protection"] == "pool" else Need()


def unshared_if_its_first(earlier: Demand, _: Arguments) -> Need:
    return Need(use=Use.SHARED if earlier.node_needs[1:] else Use.PRIVATE)


def for_giving_back(earlier: Demand, _: Arguments) -> Need:
    """Only a scenario's first NodePool is shared. With two, the workload runs in the second."""
    return Need(
        tuple(guard for source, guard in CLEANUP_GUARDS.items() if source in earlier.capabilities),
        use=Use.EXCLUSIVE if len(earlier.node_needs) > 1 else Use.CONSUMED,
    )


@given("an empty pool that gives back empty machines")
@provides_nodes(replace(choices.OWN_POOL, pool=CONSOLIDATING), gives=(Prop.REMOVABLE_NODES,))
def eager_pool(context: Context) -> None:
    """A NodePool of the scenario's own, which consolidates an empty node at once."""


@given("machines that are given back once they are empty")
@provides_nodes(replace(choices.AUTOSCALED, pool=CONSOLIDATING), gives=(Prop.REMOVABLE_NODES,))
def autoscaled_nodes(context: Context) -> None:
    """A NodePool of the scenario's own that consolidates at once, or new nodes of a node group."""


@given("an empty pool that keeps empty machines")
@provides_nodes(choices.OWN_POOL)
def patient_pool(context: Context) -> None:
    """A NodePool of the scenario's own, which waits ten minutes before it consolidates."""


@given("a neighbour is running in a pool of its own")
@provides_nodes(replace(choices.OWN_POOL, pool=PoolOptions("-neighbour")), gives=(Prop.NEIGHBOUR,))
def neighbour_pool(context: Context) -> None:
    start(sandbox(context), "pod", NEIGHBOUR, fate="stays")


@given("the team's own pool")
@provides_nodes(choices.CLEANUP_POOL, gives=(Prop.REMOVABLE_NODES,))
def team_pool(context: Context) -> None:
    """The NodePool that `cleanup.pool` names, or else one for ordinary workloads."""


@given("the team's autoscaled group of machines")
@provides_nodes(choices.AUTOSCALED_GROUP, gives=(Prop.REMOVABLE_NODES, Prop.NODE_GROUP))
def autoscaled_group(context: Context) -> None:
    """The nodes that `cleanup.selector` chooses, or else a node group for ordinary workloads."""


@given("a workload is running on a machine to itself")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD,))
def workload_alone(context: Context) -> None:
    box = sandbox(context)
    box.node_set.apart = repelling.all_others(box)
    start(box, "workload")


@given("a background service is running on its machine")
@needs(after=(Prop.WORKLOAD,), gives=(Prop.SERVICE,))
def background_service(context: Context) -> None:
    """The service is a DaemonSet."""
    box = sandbox(context)
    place = box.node_set.place(None if box.node_set.exclusive else node_of(box).name)
    place["affinity"].pop("podAntiAffinity", None)  # A DaemonSet's pod goes beside any other.
    start(box, "background-service", "service", place=place)


@given("a workload is spread thinly over 2 machines")
@provides_nodes(choices.AUTOSCALED, "node-access", nodes=1, gives=(Prop.WORKLOAD,))
def spread_workload(context: Context) -> None:
    """Each node has one small pod, in a NodePool that does not consolidate yet.

    cluster-autoscaler cannot be held back, but lets minutes pass before it consolidates.
    """
    box = sandbox(context)
    box.node_set.protected = False
    if box.node_set.exclusive and not box.node_set.inherited:
        launch_two_at_once(box)
    start(box, "workload")
    require_pods_may_share(pod_of(box), heeds_preferences=bool(box.node_set.pools))
    cordon(box, first := node_of(box), closed=True)
    start(box, "workload", replicas=2)
    cordon(box, first, closed=False)
    if isinstance(box.node_set, OwnPool):
        box.node_set.shed_empty_nodes()
    launched = box.node_set.node_claims if box.node_set.pools else box.node_set.nodes
    box.eventually(launched, Every(checks.ready(), 2), within="provisioning")


def launch_two_at_once(box: Sandbox) -> None:
    """Launch two nodes by placeholders with anti-affinity, which the workload must not have."""
    start(box, "workload", PLACEHOLDER, replicas=2, place=apart_from(box, PLACEHOLDER))
    box.remove(made(box, "Deployment", PLACEHOLDER))
    box.eventually(box.pods(PLACEHOLDER), checks.none_left("pod"), within="start")


@given("it is protected by {protection:Protection}")
@needs(after=(Prop.WORKLOAD,), gives=(Prop.PROTECTION,), besides=pool_if_it_protects)
def protect(context: Context, protection: str) -> None:
    box = sandbox(context)
    box.remember(Protection(protection))
    set_protection(box, on=True)


@when("the protection is lifted")
@needs(after=(Prop.PROTECTION,), moves=True)
def lift_protection(context: Context) -> None:
    box = sandbox(context)
    set_protection(box, on=False)
    box.final_notes.append(partial(judge_the_window, box, box.client.now()))


def judge_the_window(box: Sandbox, lifted: datetime) -> None:
    """Note a weaker check if the autoscaler took longer to act than the nodes were watched."""
    moves = [c.deleted.timestamp() for c in box.node_set.node_claims(ever=True) if c.deleted]
    used = {pod.node for pod in box.all_pods(ever=True)}
    taints = (t for node in box.ever(kinds.NODE) if node.name in used for t in node.taints)
    moves += [int(t["value"]) for t in taints if t["key"] == UNNEEDED and t["value"].isdecimal()]
    first = min((each for each in moves if each >= int(lifted.timestamp())), default=0)
    if (took := first - lifted.timestamp()) > box.settings.hold.consolidation:
        box.note(
            f"once free to, the autoscaler took {format_duration(took)} to act, "
            "which is longer than the nodes were watched. Raise hold.consolidation.",
            NoteKind.WEAKER,
        )


def set_protection(box: Sandbox, on: bool) -> None:
    protection = box.recall(Protection)
    for pod in box.pods(MAIN)():
        marks = box.node_set.marks()
        mark = marks if on and protection == "mark" else dict.fromkeys(marks)
        box.patch(
            pod, {"metadata": {"labels": {FATE: "stays" if on else None}, "annotations": mark}}
        )
    if protection == "pool":
        box.recall(OwnPool).set_disruption({"budgets": [{"nodes": "0" if on else "100%"}]})
    elif protection == "budget":
        set_budget(box, 2 if on else 1)


@when("the pool is allowed to merge underused machines")
@needs(
    consolidates=True,
    after=(Prop.NODES,),
    gives=(Prop.DISPLACEMENT, Prop.REMOVABLE_NODES),
    moves=True,
)
def allow_merging(context: Context) -> None:
    """The NodePool then consolidates underutilized nodes, as cluster-autoscaler always does."""
    box = sandbox(context)
    if isinstance(box.node_set, OwnPool):
        box.node_set.set_disruption(WHEN_UNDERUSED)
    elif not isinstance(box.node_set, Launched):
        raise BeyondKubevet(
            "its nodes were not launched for it, so it may not have them consolidated"
        )


@when("a workload needs a machine that the group does not have yet")
@needs("cluster-autoscaler", after=(Prop.NODE_GROUP,), gives=(Prop.WORKLOAD,))
def workload_needs_new_node(context: Context) -> None:
    box = sandbox(context)
    box.node_set.avoided = [node.hostname for node in box.recall(Selected).before]
    box.apply("workload", name=MAIN)


@when("the workload's pool is deleted")
@needs(
    "karpenter",
    own_pool=True,
    after=(Prop.NODES,),
    gives=(Prop.DISPLACEMENT, Prop.REMOVABLE_NODES),
    moves=True,
    besides=unshared_if_its_first,
)
def delete_pool(context: Context) -> None:
    box = sandbox(context)
    box.remove(made(box, "NodePool", box.recall(OwnPool).name))


@then("its machine is given back")
@needs(after=(Prop.REMOVABLE_NODES,), besides=for_giving_back, settles=True, awaits_removal=True)
def given_back(context: Context) -> None:
    """The Node and NodeClaim are gone within `consolidateAfter` plus the deadline.

    A group's node may be parked instead. A team's NodePool or group may remove another node.
    Unless a step removed it, the node that left must have the autoscaler's mark.
    """
    box = sandbox(context)
    node_set = box.node_set
    if isinstance(node_set, Launched):
        await_removal(box, node_set.surplus)
        return
    if isinstance(node_set, Selected) and not node_set.pools:
        group_shrinks(context)
        return
    if not node_set.pools:
        raise Absent("no autoscaler manages its node, so nothing promises to give that back")
    plus = 0 if node_set.exclusive else consolidate_after(node_set.pools[0])
    if plus == float("inf"):
        raise Absent(f"{node_set.pools[0]} has consolidateAfter: Never, so it promises no cleanup")

    def left() -> list[Node]:
        swapped = isinstance(node_set, TeamPool) and node_set.gave_back_another()
        return [] if swapped else [*node_set.nodes(), *node_set.node_claims()]

    await_removal(box, left, plus)


def await_removal(box: Sandbox, left: Callable[[], list[Node]], plus: float = 0) -> None:
    gone = checks.none_left("Node or NodeClaim")
    try:
        await_scale_down(box, left, gone, plus=plus)
    except Unmet:
        # A shared node that another team has begun to use is right to stay.
        nodes = [] if box.node_set.exclusive else [n for n in left() if n.kind is kinds.NODE]
        others = foreign_pods(box.client, nodes, ("kube-system", *box.namespaces))
        if pod := next(others, None):
            raise Inconclusive(f"{pod} now uses node {pod.node}") from None
        raise
    require_the_autoscalers_mark(box)


def require_the_autoscalers_mark(box: Sandbox) -> None:
    """A node that died, expired or was deleted by someone else shows nothing about scale-down."""
    node_set, lost = box.node_set, []
    if node_set.pools and not any(pool.uid in box.removed for pool in node_set.pools):
        box.refresh()
        used = {pod.node for pod in box.all_pods(ever=True) if pod.node}
        accounted = box.removed | {each.uid for each in node_set.node_claims()}
        lost = [
            each
            for each in node_set.node_claims(ever=True)
            if each.status.get("nodeName") in used
            and not (each.uid in accounted or is_consolidated(box, each))
        ]
    elif isinstance(node_set, Selected):
        lost = node_set.lost()
    unmarked = checks.none_left("node that went without the autoscaler's mark")
    box.now(lost, unmarked, chain=(lost_instead(lost),))


@then("the group is back to its former size")
@needs(
    after=(Prop.REMOVABLE_NODES,), besides=for_giving_back, counts_nodes=True, awaits_removal=True
)
def group_shrinks(context: Context) -> None:
    """The scenario's node, or another in its place, is gone, and the group has no extra nodes."""
    box = sandbox(context)
    group = box.node_set
    if group.pools or not isinstance(group, Selected):
        given_back(context)
        return
    if isinstance(group, Existing):
        raise NotNow("it ran on nodes that were already there, which nothing promises to give back")
    before = {node.uid for node in group.before}

    def added() -> list[Node]:
        now = group.in_service()
        more = [node for node in now if node.uid not in before] if len(now) > len(before) else []
        return more or group.surplus()

    for node in added():
        box.named(kinds.NODE, node.name)  # for the diagnosis
    await_removal(box, added)


@then("the pool shrinks to {count:d} machine{:Plural}")
@needs(after=(Prop.REMOVABLE_NODES, Prop.WORKLOAD), settles=True, awaits_removal=True)
def pool_shrinks(context: Context, _: str, count: int) -> None:
    box = sandbox(context)
    node_set = box.node_set
    sources = [node_set.nodes, node_set.node_claims] if node_set.pools else [node_set.nodes]
    for source in sources:
        await_scale_down(box, source, numbering(count))
    require_the_autoscalers_mark(box)
    running(box)


@then("the pool keeps both machines, and the workload is not moved")
@needs(after=(Prop.NODES, Prop.WORKLOAD), settles=True)
def pool_keeps(context: Context) -> None:
    """Both nodes stay for `hold.consolidation`, without cluster-autoscaler's soft taint.

    The taint is checked only before and after the window. In between, a scan that began before
    the protection may set it, and the next scan removes it.
    """
    box = sandbox(context)
    nodes = box.node_set.nodes
    box.eventually(nodes, Every(needed()), within="reaction", chain=SCALE_DOWN)
    box.consistently(nodes, numbering(2), during="consolidation", chain=SCALE_DOWN)
    box.eventually(nodes, Every(needed(), 2), within="reaction", chain=SCALE_DOWN)
    box.now(box.pods(MAIN, ever=True)(), Every(checks.undisturbed(), 2), chain=SCALE_DOWN)


@matcher("{count} node(s), none of them on its way out")
def numbering(nodes: Sequence[Node], count: int) -> str | None:
    if len(nodes) == count and not any(map(leaving, nodes)):
        return None
    return f"there are {len(nodes)}: " + ", ".join(
        f"{n.name} (leaving)" if leaving(n) else n.name for n in nodes
    )


@matcher("a node that is not marked for removal")
def needed(node: Node) -> str | None:
    return f"{node.name} has the taint {UNNEEDED}" if node.tainted(UNNEEDED) else None
