"""Karpenter's choice of the node that costs least: a smaller one, or the preferred pool's."""

from dataclasses import dataclass, replace

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Node
from kubevet.cluster.selectors import node_terms
from kubevet.diagnosis import cleanup, launches, nodes
from kubevet.discovery.shapes import GENERAL
from kubevet.errors import Inconclusive
from kubevet.nodes import variety
from kubevet.nodes.choices import OWN_POOL
from kubevet.nodes.giving_back import is_consolidated
from kubevet.nodes.own_pool import OwnPool
from kubevet.notes import NoteKind
from kubevet.planning.demand import Use, needs
from kubevet.planning.needs import PoolOptions
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Sandbox, checks, sandbox
from kubevet.scenario.judging import LinkCheck
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.workloads import MAIN, apart_from, made, node_of, running, start, taking

LARGE, PAIR = "large", "pair"


@dataclass
class Oversized:
    node_claim: Node


@dataclass
class Fallback:
    pool: OwnPool


@given("a small workload is left alone on a large machine")
@provides_nodes(variety.ON_DEMAND, use=Use.PRIVATE, gives=(Prop.WORKLOAD, Prop.OVERSIZED))
def left_on_a_large_node(context: Context) -> None:
    """A pod of over 4 CPUs launches that node in a NodePool of the scenario's own, and leaves."""
    box = sandbox(context)
    start(box, "pod", LARGE, **taking(f"{GENERAL.cpus * 500 + 100}m"))
    start(box, "workload")
    box.remove(made(box, "Pod", LARGE))
    box.eventually(box.pods(LARGE), checks.none_left("pod"), within="start")
    node_claims = box.eventually(box.node_set.node_claims, Every(checks.ready()), within="start")
    if node_claims[1:]:
        raise Inconclusive("the workload got a node of its own, and not the large one")
    box.remember(Oversized(node_claims[0]))


@then("its machine is replaced by a smaller one")
@needs(after=(Prop.OVERSIZED, Prop.REMOVABLE_NODES), settles=True)
def replaced_by_smaller(context: Context) -> None:
    """The new node has fewer CPUs, and the old NodeClaim went for being underutilized."""
    box = sandbox(context)
    old = box.recall(Oversized).node_claim

    def objection() -> str | None:
        now = box.node_set.node_claims()
        if all(each.ready and each.capacity["cpu"] < old.capacity["cpu"] for each in now) and now:
            return None
        types = ", ".join(each.instance_type or "a new NodeClaim" for each in now) or "no node"
        return f"the NodePool has {types}, for one small pod that began on a {old.instance_type}"

    advice = "Read the Unconsolidatable and DisruptionBlocked events, and Karpenter's prices."
    smaller = LinkCheck("node-downsized", "only a smaller node", advice, objection)
    launch = (launches.instance_launched, launches.node_registered, nodes.node_ready)
    smaller.eventually(box, "provisioning", after=(*launch, cleanup.node_claim_removed))
    (last,) = (each for each in box.node_set.node_claims(ever=True) if each.uid == old.uid)
    if not is_consolidated(box, last):
        raise Inconclusive(f"{old} went for another reason than consolidation; run it again")
    running(box)


@then("that smaller machine stays")
@needs(after=(Prop.OVERSIZED, Prop.REMOVABLE_NODES))
def smaller_stays(context: Context) -> None:
    """For `hold.consolidation`, nothing is launched in its place that is not smaller still."""
    box = sandbox(context)

    def objection() -> str | None:
        launched = [each for each in box.node_set.node_claims(ever=True) if each.capacity]
        types = [each.instance_type for each in sorted(launched, key=lambda each: each.created)]
        is_repeated = len({*types}) < len(types) or len(types) > 3
        return f"the NodePool has launched {', '.join(types)} for one pod" if is_repeated else None

    advice = "Look for DaemonSets or preferences that Karpenter reckons with differently each time."
    settled = LinkCheck("node-settled", "the node to stay", advice, objection)
    settled.consistently(box, "consolidation")


@given("an empty pool to fall back on")
@provides_nodes(replace(OWN_POOL, pool=PoolOptions("-b")), use=Use.PRIVATE, gives=(Prop.FALLBACK,))
def fallback_pool(context: Context) -> None:
    """A NodePool of the scenario's own. Karpenter would choose it by its name, but for a weight."""
    box = sandbox(context)
    box.remember(Fallback(box.recall(OwnPool)))


@given("a preferred pool that has room for 1 machine")
@provides_nodes(
    replace(OWN_POOL, pool=PoolOptions("-a", is_preferred=True)),
    after=(Prop.FALLBACK,),
    gives=(Prop.PREFERRED,),
)
def preferred_pool(context: Context) -> None:
    """It has a weight only with `allow=disruptive`, as that could draw the team's pods too."""


def in_either_pool(box: Sandbox) -> Json:
    preferred, other = box.recall(OwnPool), box.recall(Fallback).pool
    place = apart_from(box, PAIR)
    either = {"key": POOL, "operator": "In", "values": [preferred.name, other.name]}
    node_terms(place)[0]["matchExpressions"] = [either]
    return place | {
        "node_selector": {},
        "tolerations": [*place["tolerations"], *other.own_tolerations],
    }


@when("two pods that each need a machine start, one after the other")
@needs(pods=True, after=(Prop.PREFERRED,), gives=(Prop.WORKLOAD,))
def two_in_turn(context: Context) -> None:
    """Each may run in either pool. Without a weight, the first is sent to the preferred one."""
    box = sandbox(context)
    has_weight = box.recall(OwnPool).has_weight
    if not has_weight:
        box.note(
            "set allow=disruptive, and the preference by weight is judged too.", NoteKind.OFFER
        )
    start(box, "pod", PAIR, place=in_either_pool(box) if has_weight else box.node_set.place())
    box.apply("pod", name=MAIN, place=in_either_pool(box))


@then("the first runs in the preferred pool, and the second in the other")
@needs(after=(Prop.PREFERRED, Prop.WORKLOAD))
def preferred_then_other(context: Context) -> None:
    box = sandbox(context)
    preferred, other = box.recall(OwnPool), box.recall(Fallback).pool
    box.note("A limit stood in for a lack of capacity, which cannot be ordered from a cloud.")

    def chosen(name: str, pool: OwnPool, why: str, advice: str) -> None:
        found = node_of(box, name).labels[POOL]
        objection = None if found == pool.name else f"pod {name} runs in NodePool {found}, {why}"
        wanted = f"a pod in NodePool {pool.name}"
        LinkCheck("pool-chosen", wanted, advice, lambda: objection).now(box)

    chosen(PAIR, preferred, "which has no weight", "Read why Karpenter passed the other one over.")
    running(box)
    chosen(MAIN, other, "which was at its limits", "Check that Karpenter heeds a pool's limits.")
