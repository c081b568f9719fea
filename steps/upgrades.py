"""Rehearsing an upgrade."""

from collections.abc import Callable
from dataclasses import replace

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.objects import Node, Pod
from kubevet.diagnosis import cleanup, eviction
from kubevet.diagnosis.chains import WORKLOAD
from kubevet.nodes.giving_back import await_scale_down
from kubevet.nodes.node_group import require_enough_nodes
from kubevet.nodes.own_pool import OwnPool
from kubevet.planning.demand import Arguments, Demand, Need, Use, needs
from kubevet.planning.needs import NodeNeed, PoolOptions
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Final, checks, matcher, repelling, sandbox
from kubevet.scenario.matchers import Check
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.workloads import MAIN, lasting, start
from kubevet.upgrades import links
from kubevet.upgrades.capabilities import UPGRADABLE, UPGRADABLE_GPUS
from kubevet.upgrades.rollout import Rollout

NEVER_STARTED = {"key": "kubevet.dev/never-started", "effect": "NoSchedule"}


def a_node_for_each(_: Demand, arguments: Arguments) -> Need:
    return Need(nodes=max(0, arguments["count"] - 1))


def as_named(wanted: NodeNeed) -> Callable[[Arguments], NodeNeed]:
    def narrowed(arguments: Arguments) -> NodeNeed:
        shape = arguments.get("family", wanted.shape)
        shape = replace(shape, architecture=arguments.get("arch", shape.architecture))
        return replace(wanted, shape=shape, pool=PoolOptions(like=arguments.get("name", "")))

    return narrowed


@given("machines that can be upgraded")
@given('machines of the pool "{name:PoolName}" that can be upgraded')
@given('{arch:Architecture} machines of the pool "{name:PoolName}" that can be upgraded')
@provides_nodes(as_named(UPGRADABLE), use=Use.PRIVATE, gives=(Prop.UPGRADABLE,))
def upgradable(context: Context, **_: object) -> None:
    """A NodePool of its own, modelled on the named or the usual one; else a group's new nodes."""
    box = sandbox(context)
    box.remember(Rollout(box))


@given("{hardware:Nvidia} machines that can be upgraded")
@given('{hardware:Nvidia} machines of the pool "{name:PoolName}" that can be upgraded')
@given(
    '{hardware:Nvidia} machines of the pool "{name:PoolName}" and the {family:NvidiaFamily} family '
    "that can be upgraded"
)
@provides_nodes(as_named(UPGRADABLE_GPUS), use=Use.PRIVATE, gives=(Prop.UPGRADABLE,))
def upgradable_gpus(context: Context, **_: object) -> None:
    box = sandbox(context)
    box.remember(Rollout(box))


@given("a workload is running with 1 replica on each of {count:d} machines")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD,), besides=a_node_for_each)
def one_on_each(context: Context, count: int) -> None:
    box = sandbox(context)
    box.node_set.apart = repelling.pods_named(MAIN)
    start(box, "workload", replicas=count)


@when("a workload starts with 1 replica on each of {count:d} machines")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD,), besides=a_node_for_each)
def burst(context: Context, count: int) -> None:
    box = sandbox(context)
    require_enough_nodes(box.node_set, count)
    box.node_set.apart = repelling.pods_named(MAIN)
    box.apply("workload", name=MAIN, replicas=count)


@given("the pool may replace {count:d} machine{:Plural} at a time")
@given("the pool may replace no machine")
@needs("karpenter", own_pool=True, use=Use.PRIVATE, after=(Prop.NODES,))
def limit_drift(context: Context, _: str = "", count: int = 0) -> None:
    """It sets a NodePool disruption budget for the reason `Drifted`."""
    sandbox(context).recall(OwnPool).limit_drift(str(count))


@when("the pool may replace machines again")
@needs("karpenter", own_pool=True, use=Use.PRIVATE, after=(Prop.NODES,), moves=True)
def lift_limit(context: Context) -> None:
    sandbox(context).recall(OwnPool).limit_drift("100%")


def freeze(context: Context, begins_in_hours: int) -> None:
    """The schedule is in UTC, as Karpenter reads it."""
    box = sandbox(context)
    hour = (box.client.now().hour + begins_in_hours) % 24
    box.recall(OwnPool).limit_drift("0", schedule=f"0 {hour} * * *", duration="8h")


@given("the pool has a daily freeze, which is on at this hour")
@needs("karpenter", own_pool=True, use=Use.PRIVATE, after=(Prop.NODES,))
def freeze_now(context: Context) -> None:
    """It sets a budget of 0 for the reason `Drifted`, with a schedule."""
    freeze(context, -1)


@when("the freeze is moved to other hours")
@needs("karpenter", own_pool=True, use=Use.PRIVATE, after=(Prop.NODES,), moves=True)
def freeze_later(context: Context) -> None:
    freeze(context, 12)


@when("an upgrade is rolled out whose machines never finish starting")
@needs(
    "karpenter",
    own_pool=True,
    spare=True,
    use=Use.PRIVATE,
    after=(Prop.UPGRADABLE, Prop.PODS),
    gives=(Prop.DOOMED_ROLLOUT,),
)
def roll_out_in_vain(context: Context) -> None:
    """The new nodes launch and join, but have a start-up taint that nothing removes."""
    sandbox(context).recall(Rollout).begin(NEVER_STARTED)


@then("the old machine is kept, and its pods are left alone")
@needs(after=(Prop.DOOMED_ROLLOUT,))
def old_is_kept(context: Context) -> None:
    """The old node must stay for `hold.consolidation` after the replacement has joined."""
    box = sandbox(context)
    rollout = box.recall(Rollout)
    box.eventually(rollout.new, one_joined(), within=box.node_set.deadline, chain=rollout.chain)
    in_order = Check("the old node to stay", links.drained_too_soon)
    chain = rollout.over_its_nodes(links.replaced_first)
    box.consistently(rollout.history_so_far, in_order, during="consolidation", chain=chain)
    box.now(rollout.history(), in_order, chain=chain)
    box.now(box.all_pods(ever=True), Every(checks.undisturbed()), chain=(*chain, eviction.spared))


@when("the upgrade is rolled out")
@needs(
    spare=True,
    after=(Prop.UPGRADABLE, Prop.PODS),
    gives=(Prop.DISPLACEMENT, Prop.ROLLOUT),
    moves=True,
)
def roll_out(context: Context) -> None:
    """The scenario's NodePool drifts onto the candidate. A node group's node is drained instead."""
    sandbox(context).recall(Rollout).begin()


@then("a new machine is ready before the old one is drained")
@needs(after=(Prop.ROLLOUT,))
def replaced_first(context: Context) -> None:
    """On a node group kubevet does the drain, so it checks only that a new node becomes ready."""
    box = sandbox(context)
    rollout = box.recall(Rollout)
    rollout.await_ready()
    if rollout.pool:
        in_order = Check("the new node to be ready first", links.drained_too_soon)
        box.now(rollout.history(), in_order, chain=rollout.chain)


@then("no more than {limit:d} machine{:Plural} is replaced at a time")
@needs(after=(Prop.ROLLOUT,))
def paced(context: Context, _: str, limit: int) -> None:
    """Each replacement has `timeouts.provisioning`."""
    box = sandbox(context)
    rollout = box.recall(Rollout)
    first = rollout.over_its_nodes(links.paced(limit))
    for count in range(sum(each.kind is kinds.NODE for each in rollout.old)):
        rollout.await_ready(count + 1, first)
    box.now(rollout.history(), at_most_at_once(limit), chain=first)


@then("the machines are marked as out of date, and kept")
@needs(after=(Prop.ROLLOUT,), settles=True)
def marked_and_kept(context: Context) -> None:
    """Their NodeClaims are `Drifted`, and none is touched for `hold.consolidation`."""
    box = sandbox(context)
    rollout = box.recall(Rollout)
    chain = rollout.over_its_nodes(links.paced(0), links.drift_noticed)

    def old_node_claims() -> list[Node]:
        return [each for each in rollout.remaining() if each.kind is kinds.NODE_CLAIM]

    box.eventually(old_node_claims, Every(drifted()), within="reaction", chain=chain)
    box.consistently(old_node_claims, Every(untouched()), during="consolidation", chain=chain)
    box.now(rollout.history(), at_most_at_once(0), chain=chain)


@then("the workload comes back on the new image")
@needs(after=(Prop.ROLLOUT,), settles=True)
def comes_back_on_another_image(context: Context) -> None:
    """As the next step. The pass is a weaker one if the new node runs the old one's image."""
    sandbox(context).recall(Rollout).must_change_image = True
    comes_back(context)


@then("the workload comes back on a new machine")
@needs(after=(Prop.ROLLOUT,), settles=True)
def comes_back(context: Context) -> None:
    """Every replica of each of the scenario's workloads is healthy, on a new node."""
    box = sandbox(context)
    rollout = box.recall(Rollout)
    rollout.await_ready()
    chain = (links.drift_settled, *WORKLOAD, links.old_drained)
    old = {each.name for each in rollout.old if each.kind is kinds.NODE}
    theirs = {each.uid for group in box.workloads.values() for each in group}
    ours = [
        name
        for (kind, name), each in box.made.items()
        if kind in ("Deployment", "StatefulSet") and each.uid not in theirs
    ]
    # A chart's own Job has done its work, and does not come back.
    in_charts = {each.uid for group in box.workloads.values() if group[1:] for each in group}
    whole = [
        name for name, group in box.workloads.items() if group[1:] or group[0].uid not in in_charts
    ]
    for pods, count in (lasting(box, name) for name in (*ours, *whole)):
        if count:
            box.eventually(pods, Every(off(old), count), within=box.node_set.deadline, chain=chain)
    if node_class := rollout.node_class:
        box.now(rollout.new(), Every(of_class(node_class.name)), chain=rollout.chain)


@then("the old machines are gone")
@needs(after=(Prop.ROLLOUT,), settles=True, awaits_removal=True)
def old_are_gone(context: Context) -> None:
    """Their Nodes and NodeClaims are gone. A node group's node may be parked instead."""
    box = sandbox(context)
    rollout = box.recall(Rollout)
    chosen = links.apart_from(rollout.new, cleanup.node_chosen)
    chain = (links.drift_settled, cleanup.node_removed, cleanup.node_claim_removed, chosen)
    gone = checks.none_left("old Node or NodeClaim")
    await_scale_down(box, rollout.remaining, gone, chain=chain)


@then("the new machines stay")
@needs(after=(Prop.ROLLOUT,))
def new_stay(context: Context) -> None:
    """For `hold.consolidation`, no new node is marked as drifted or removed."""
    box = sandbox(context)
    rollout = box.recall(Rollout)
    chain = (links.drift_settled,)
    box.consistently(rollout.new, Every(settled()), during="consolidation", chain=chain)


@matcher("at most {limit} node(s) being replaced at any moment")
def at_most_at_once(history: links.History, limit: int) -> str | None:
    return links.too_many_at_once(history, limit)


@matcher("a replacement that has joined the cluster")
def one_joined(new: list[Node]) -> str | None:
    if any(each.condition("Registered").true for each in new):
        return None
    return "none has" if new else "none was launched"


@matcher("a NodeClaim that is marked as drifted")
def drifted(node_claim: Node) -> str | None:
    return None if (mark := node_claim.condition("Drifted")).true else f"{node_claim} has {mark}"


@matcher("a node that is not being replaced")
def untouched(node: Node) -> str | None:
    going = cleanup.leaving(node) or node.condition("DisruptionReason").true
    return f"{node} is on its way out" if going else None


@matcher("a node that is up to date, and not being replaced")
def settled(node: Node) -> str | None:
    return links.drifted_again(node) or untouched().objection(node)


@matcher("a healthy pod on a new node")
def off(pod: Pod, old: set[str]) -> str | None:
    return (
        f"{pod.name} is still on {pod.node}" if pod.node in old else checks.healthy().objection(pod)
    )


@matcher("a NodeClaim of the class {name}")
def of_class(node_claim: Node, name: str) -> str | None:
    has = node_claim.get("spec", "nodeClassRef", "name")
    return None if has == name else Final(f"{node_claim} is of the class {has}")
