"""Whether a new node fits its work, and can be had of each kind."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.cluster.quantities import quantity
from kubevet.diagnosis import full_nodes
from kubevet.diagnosis.chains import WORKLOAD
from kubevet.errors import Inconclusive
from kubevet.nodes import variety
from kubevet.nodes.own_pool import OwnPool
from kubevet.planning.demand import Arguments, Use, needs
from kubevet.planning.needs import NodeNeed
from kubevet.planning.props import Prop
from kubevet.planning.requirements import require_opt_in
from kubevet.scenario import Every, checks, fillers, kubelets, sandbox
from kubevet.scenario.admission import under_rules
from kubevet.scenario.crowding import live_pods_on
from kubevet.scenario.judging import LinkCheck
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.waits import Unmet
from kubevet.scenario.workloads import node_of
from kubevet.settings import parse_duration

FILLER = "filler"


@dataclass
class FullNode:
    node: Node
    count: int
    others: set[str]
    """These are the uids of the pods that it had before."""


def in_that_zone(arguments: Arguments) -> NodeNeed:
    return replace(variety.IN_ZONE, name=arguments.get("name", ""))


@given("an empty pool of machines in the team's zone")
@given('an empty pool of machines in the team\'s zone "{name:ZoneName}"')
@provides_nodes(in_that_zone, use=Use.PRIVATE)
def zonal_pool(context: Context, name: str = "") -> None:
    """A NodePool of the scenario's own. With no name, it is in the first of the team's zones."""


@given("an empty pool of spot machines")
@provides_nodes(variety.SPOT, use=Use.PRIVATE)
def spot_pool(context: Context) -> None:
    """A NodePool of the scenario's own, if one of the team's may launch spot instances."""


@when("its machine is filled with small pods, as far as its autoscaler reckons")
@needs(use=Use.EXCLUSIVE, after=(Prop.NODES, Prop.WORKLOAD), gives=(Prop.FILLERS,))
def fill_with_pods(context: Context) -> None:
    """They take each pod slot, and all but 2% of its CPUs and memory. They cause no launch.

    The node must be a new one, with no other team's workload.
    """
    box = sandbox(context)
    node = node_of(box)
    there = fillers.require_ours_to_fill(box, node)
    place = box.node_set.place(node.name)
    with under_rules():
        (least,) = box.dry_run_template("pod", name=FILLER, place=place, **fillers.LEAST.resources)
    reckoned = (box.node_set.node_claim_of(node) or node).allocatable
    full = fillers.fillers_for(reckoned, there, kinds.POD(least.raw))
    if not full:
        raise Inconclusive(f"node {node.name} is full already")
    if full.count > fillers.MOST_PODS:
        require_opt_in(box.settings, "expensive", f"it would take {full.count} pods' addresses")
    box.remember(FullNode(node, full.count, {pod.uid for pod in there}))
    box.apply("workload", name=FILLER, replicas=full.count, place=place, **full.resources)
    box.note(f"It filled a {node.instance_type or 'node'} with {full.count} further pods.")


@then("each of those pods runs, with an address of its own")
@needs(after=(Prop.FILLERS,))
def fillers_run(context: Context) -> None:
    box = sandbox(context)
    full = box.recall(FullNode)
    chain = (full_nodes.as_large_as_reckoned, full_nodes.addresses_suffice, *WORKLOAD)
    try:
        pods = box.pods(FILLER)
        box.eventually(pods, Every(checks.healthy(), full.count), within="start", chain=chain)
    except Unmet:
        for pod in live_pods_on(box.client, full.node):
            if not (pod.uid in full.others or box.owns(pod)):
                raise Inconclusive(
                    f"{pod} has taken some of the node's room; run it again"
                ) from None
        raise


@then("its machine's kubelet is set up as its node class says")
@needs("kubelet-access", "kubelet-in-class", own_pool=True, after=(Prop.NODES, Prop.WORKLOAD))
def kubelet_follows_class(context: Context) -> None:
    """Each setting under the class's `kubelet` is compared, if the kubelet has one of its name."""
    box = sandbox(context)
    node_class, node = box.recall(OwnPool).node_class, node_of(box)
    differences = "; ".join(_differences(node_class, kubelets.configuration(box, node)))
    LinkCheck(
        "kubelet-as-written",
        f"a kubelet with the settings of {node_class}",
        "Look for user data that overrides them, or an image that does not take them.",
        lambda: f"node {node.name} has {differences}" if differences else None,
    ).now(box)


def _differences(node_class: Obj, found: Json) -> Iterator[str]:
    for name, written in node_class.spec.get("kubelet", {}).items():
        if isinstance(written, dict):
            has = found.get(name) or {}
            pairs = {f"{name}.{key}": (value, has.get(key)) for key, value in written.items()}
        else:
            pairs = {name: (written, found[name])} if name in found else {}
        for path, (wanted, actual) in pairs.items():
            # Karpenter lowers maxPods where podsPerCore is set too.
            is_derived = name == "maxPods" and "podsPerCore" in node_class.spec["kubelet"]
            if _value(name, wanted) != _value(name, actual) and not is_derived:
                yield f"{path}: {'none' if actual is None else actual} in place of {wanted}"


def _value(setting: str, written: object) -> object:
    if not isinstance(written, str) or written.endswith("%") or not written[:1].isdecimal():
        return written
    return parse_duration(written) if setting.endswith("Period") else quantity(written)
