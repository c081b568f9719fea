"""The end of a node's life: retirement, expiry and repair."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Node, Pod, timestamp
from kubevet.diagnosis import cleanup
from kubevet.diagnosis.links import Link, OperatorAdvice
from kubevet.errors import Absent, Inconclusive
from kubevet.nodes.choices import OWN_POOL
from kubevet.nodes.own_pool import OwnPool
from kubevet.planning.demand import Arguments, Demand, Need, Use, needs
from kubevet.planning.needs import PoolOptions
from kubevet.planning.props import Prop
from kubevet.planning.requirements import require_rights
from kubevet.scenario import Every, Sandbox, checks, matcher, repelling, sandbox
from kubevet.scenario.admission import under_rules
from kubevet.scenario.judging import LinkCheck
from kubevet.scenario.matchers import Check
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.workloads import (
    MAIN,
    drain,
    node_of,
    pod_of,
    require_movable_volumes,
    require_no_neighbour_on,
    running,
    start,
)
from kubevet.upgrades import endings

STAGED = "KubevetRehearsal"


class StagedCondition(str):
    """The type of the node condition that was set to False."""


@dataclass
class FirstNode:
    """The node of the scenario's own NodePool that the workload first ran on."""

    box: Sandbox

    def node_claims(self) -> list[Node]:
        """Return the last version of its NodeClaim, in a list so that a wait can use it."""
        node = pod_of(self.box).node
        ever = self.box.recall(OwnPool).node_claims(ever=True)
        return [each for each in ever if each.status.get("nodeName") == node]

    def await_gone(self, *first: Link) -> None:
        box, node = self.box, pod_of(self.box).node

        def left() -> list[Node]:
            both = (*box.node_set.nodes(), *box.node_set.node_claims())
            return [each for each in both if node in (each.name, each.status.get("nodeName"))]

        chain = (*first, cleanup.node_removed, cleanup.node_claim_removed)
        box.eventually(
            left, checks.none_left("Node or NodeClaim"), within="scale_down", chain=chain
        )


def node_claim_of_workload(box: Sandbox) -> Node:
    return box.eventually(FirstNode(box).node_claims, Every(checks.present()), within="reaction")[0]


def versions(box: Sandbox, pod: Pod) -> list[Pod]:
    return [each for each, _ in box.watch(kinds.POD).history() if each.uid == pod.uid]


def for_retiring(earlier: Demand, _: Arguments) -> Need:
    """Nothing replaces a pod that has no controller, so no node is left to pass on."""
    return Need(use=Use.CONSUMED) if Prop.BARE_POD in earlier.given else Need(spare=True)


@given("an empty pool that lets a drain last only a short while")
@provides_nodes(replace(OWN_POOL, pool=PoolOptions(drains_briefly=True)), use=Use.PRIVATE)
def impatient_pool(context: Context) -> None:
    """The NodePool's `terminationGracePeriod` is `hold.grace`."""


@given("a pod is running that takes all the time it is given to stop")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD, Prop.BARE_POD))
def lingering_pod(context: Context) -> None:
    """Its grace period is `hold.grace`."""
    box = sandbox(context)
    start(box, "pod", command=box.script("linger"), grace=math.ceil(box.settings.hold.grace))


@when("a workload starts on a machine that will soon expire")
@provides_nodes(
    replace(OWN_POOL, pool=PoolOptions(expires_soon=True)),
    nodes=1,
    use=Use.PRIVATE,
    gives=(Prop.DISPLACEMENT, Prop.WORKLOAD, Prop.EXPIRY),
    moves=True,
)
def expiring_node(context: Context) -> None:
    """It runs in a NodePool of its own, whose `expireAfter` is `hold.expiry` for this one node."""
    box = sandbox(context)
    pool = box.recall(OwnPool)
    pool.limit_drift("0")  # or the change below would replace the node before it expires
    pool.apart = repelling.all_others(box, but_own=True)  # Nothing could stop the expiry.
    box.apply("workload", name=MAIN)
    first, *_ = box.eventually(pool.node_claims, Every(checks.present()), within="provisioning")
    box.patch(
        pool.pools[0], {"spec": {"template": {"spec": {"expireAfter": f"{box.seconds_left}s"}}}}
    )
    running(box)
    box.door.enter(node_of(box))
    if node_claim_of_workload(box).uid != first.uid:
        raise Inconclusive("its first node was removed before the workload ran; raise hold.expiry")


@when("its machine is retired")
@needs(
    use=Use.EXCLUSIVE,
    after=(Prop.NODES, Prop.WORKLOAD),
    not_after=(Prop.VACATED,),
    gives=(Prop.DISPLACEMENT, Prop.REMOVABLE_NODES, Prop.VACATED),
    besides=for_retiring,
    moves=True,
)
def retire_node(context: Context) -> None:
    """The NodeClaim is deleted, so Karpenter terminates the node. A node without one is drained."""
    box = sandbox(context)
    node = node_of(box)
    require_movable_volumes(box)
    if box.node_set.pools:
        box.refresh()
    if node_claim := box.node_set.node_claim_of(node):
        require_no_neighbour_on(box, node)
        box.remove(node_claim)
        return
    require_rights(box.facts, "node-access")
    drain(box, node)
    box.note("Its node was drained, as only the cloud can terminate it.")


@when("its machine reports that {fault:Ailment}")
@needs(
    "node-repair",
    own_pool=True,
    spare=True,
    use=Use.PRIVATE,
    after=(Prop.NODES, Prop.WORKLOAD),
    gives=(Prop.DISPLACEMENT, Prop.FAULT),
    moves=True,
)
def stage_a_fault(context: Context, fault: str) -> None:
    """A node condition that repair acts on is set to False."""
    box = sandbox(context)
    provider = box.facts.provider
    type = provider.repaired_gpu_condition if fault == "gpu" else provider.repaired_condition
    if not box.remember(StagedCondition(type)):
        raise Absent(f"node repair on {provider.name} knows no condition for a failed GPU")
    # Karpenter up to 1.14 then acts at once. Later ones count from the node's creation.
    since = timestamp(box.client.now() - timedelta(hours=1))
    staged = {"type": type, "status": "False", "reason": STAGED, "lastTransitionTime": since}

    def with_fault(node: Node) -> Json:
        others = [each for each in node.status["conditions"] if each["type"] != type]
        return {"status": {"conditions": [*others, staged]}}

    box.eventually(box.node_set.node_claims, Every(checks.ready()), within="device_plugin")
    with under_rules():
        box.rewrite(node_of(box), with_fault, part="status")
    box.note(f"The fault was staged, by setting {type}=False on its node.")
    box.refresh()


@then("that machine goes when it expires, and not before")
@needs(after=(Prop.EXPIRY,), settles=True)
def goes_on_expiry(context: Context) -> None:
    box = sandbox(context)
    first_node, node_claim = FirstNode(box), node_claim_of_workload(box)
    age = (box.client.now() - node_claim.created).total_seconds()
    chain = (endings.expired(node_claim),)
    window = f"{max(1, round(endings.seconds_of(node_claim, 'expireAfter') - age))}s"
    in_time = Every(Check("a node that is kept until it expires", endings.expired_early))
    box.consistently(first_node.node_claims, in_time, during=window, chain=chain)
    box.eventually(first_node.node_claims, Every(deleted()), within="reaction", chain=chain)
    first_node.await_gone()


@then("that machine is taken away for repair")
@needs(after=(Prop.FAULT,), settles=True)
def goes_for_repair(context: Context) -> None:
    """The NodeClaim must be deleted within `timeouts.repair`."""
    box = sandbox(context)
    first_node, node_claim = FirstNode(box), node_claim_of_workload(box)
    type = box.recall(StagedCondition)

    def while_unhealthy() -> list[Node]:
        node_claims = first_node.node_claims()
        if node_claims[0].terminating:
            return node_claims
        for node in box.node_set.nodes():
            if node.name == pod_of(box).node and node.condition(type).status != "False":
                raise Inconclusive(f"an agent on the node has put back {node.condition(type)}")
        return node_claims

    chain = (endings.repaired(node_claim),)
    box.eventually(while_unhealthy, Every(deleted()), within="repair", chain=chain)
    first_node.await_gone()


@then("the pod is told to stop, and gets its whole grace period")
@needs(after=(Prop.BARE_POD,))
def gets_its_grace(context: Context) -> None:
    """The pod itself counts the seconds from SIGTERM until it is killed."""
    box = sandbox(context)
    pod, watch = pod_of(box), box.watch(kinds.POD)
    last, chain = box.pods(MAIN, ever=True), (endings.grace_given(pod),)
    box.eventually(last, Every(deleted()), within="reaction", chain=chain)

    def objection(pods: list[Pod]) -> str | None:
        return endings.cut_short(versions(box, pod), gone=not pods)

    whole = Check("SIGTERM, and then the whole grace period", objection)
    box.consistently(box.pods(MAIN), whole, during="grace", chain=chain)
    box.eventually(
        box.pods(MAIN), checks.none_left("pod"), within="reaction", chain=chain, patient=True
    )
    box.history(watch)
    box.note_gaps(watch)
    box.now([], whole, chain=chain)


@then("the background service runs until that pod has stopped")
@needs("karpenter", own_pool=True, after=(Prop.BARE_POD, Prop.SERVICE, Prop.VACATED))
def daemon_outlasts_it(context: Context) -> None:
    box = sandbox(context)
    watch, grace = box.watch(kinds.POD), box.settings.hold.grace
    gone = checks.none_left("pod")
    box.eventually(box.pods(MAIN), gone, within="reaction", plus=grace, chain=(), patient=True)
    history = box.history(watch)
    box.note_gaps(watch)
    daemon, pod = ([e for e in history if box.is_pod_of(name, e[0])] for name in ("service", MAIN))
    LinkCheck(
        "daemons-last",
        "the DaemonSet's pod to be the last to stop",
        OperatorAdvice("Read the events of both pods for what removed them."),
        partial(endings.left_first, daemon, pod),
    ).now(box)


@then("the workload holds its machine for the pool's grace period, and no longer")
@needs("karpenter", own_pool=True, after=(Prop.NODES, Prop.WORKLOAD), settles=True)
def holds_for_a_while(context: Context) -> None:
    box = sandbox(context)
    first_node, node_claim, pod = FirstNode(box), node_claim_of_workload(box), pod_of(box)
    held = endings.drain_held(node_claim, pod)
    kept = Check[list[Node]](
        "the pod to stay until the pool's grace period ends",
        lambda node_claims: endings.let_go_early(node_claims[0], versions(box, pod)),
    )
    box.consistently(first_node.node_claims, kept, during="grace", chain=(held,))
    first_node.await_gone(held, endings.drain_ended(pod))


@matcher("on its way out")
def deleted(obj: Node | Pod) -> str | None:
    return None if obj.terminating else f"{obj} has not been deleted"
