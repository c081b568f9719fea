"""Where a scenario's nodes come from, and how many it takes."""

import time
from collections.abc import Callable
from dataclasses import replace

from behave import given, then
from behave.runner import Context
from hamcrest.core.matcher import Matcher

from kubevet.accelerators.components import is_plugin
from kubevet.cluster import kinds
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Event, Pod, events_about
from kubevet.cluster.selectors import reaches
from kubevet.diagnosis.chains import LAUNCHES
from kubevet.discovery.shapes import NodeShape
from kubevet.errors import Absent, KubevetError, nearest
from kubevet.nodes import choices
from kubevet.nodes.own_pool import OwnPool
from kubevet.notes import NoteKind
from kubevet.planning.defaults import can_grow
from kubevet.planning.demand import Arguments, Demand, Need, Use, needs
from kubevet.planning.needs import NodeNeed
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Final, Sandbox, checks, matcher, repelling, sandbox
from kubevet.scenario.node_set import NodeSet
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.waits import Unmet
from kubevet.scenario.workloads import node_of

Bound = Callable[[int], Matcher[int]]


def ec2_pool(arguments: Arguments) -> NodeNeed:
    return replace(choices.OWN_POOL, requires=("ec2",), shape=arguments["hardware"])


def empty_if_none_may_launch(_: Demand, arguments: Arguments) -> Need:
    return Need(use=Use.EXCLUSIVE if arguments.get("count") else Use.FRESH)


@given("machines for ordinary workloads")
@provides_nodes(choices.ORDINARY, use=Use.SHARED)
def ordinary_nodes(context: Context) -> None:
    """A NodePool of the scenario's own under Karpenter; otherwise the cluster's Linux nodes."""


@given("machines that may be disturbed")
@provides_nodes(choices.DISRUPTIBLE)
def disruptible_nodes(context: Context) -> None:
    """A NodePool of its own, new nodes of a node group, or with the opt-in existing workers."""


@given("an empty pool of {hardware:Burstable} machines")
@provides_nodes(ec2_pool, use=Use.PRIVATE)
def burstable_nodes(context: Context, hardware: NodeShape) -> None:
    """A NodePool of the scenario's own that may launch t3 or m5 instances."""


@given("only a machine that is launched for the workload will do")
@needs(use=Use.FRESH, after=(Prop.NODES,), not_after=(Prop.WORKLOAD,))
def only_new_nodes(context: Context) -> None:
    """Later pods avoid a node group's present nodes, and each node of a NodePool that is in use."""
    box = sandbox(context)
    node_set = box.node_set
    if node_set.exclusive:
        return
    if node_set.pools:  # Karpenter launches nothing for a pod that names a host.
        node_set.apart = repelling.all_others(box, but_own=True)
    elif can_grow(box.facts, box.settings):
        present = box.client.each(kinds.NODE, labels=node_set.selector)
        node_set.avoided = [node.hostname for node in present if not node.parked]
    else:
        raise Absent("nothing in the cluster launches nodes")


@then('the pool or group "{name}" has {bound:Bound} {count:d} machine{:Plural}')
@needs(counts_nodes=True)
def group_has(context: Context, _: str, name: str, bound: Bound, count: int) -> None:
    """It counts the Ready nodes of the team's NodePool or node group, for `timeouts.reaction`."""
    box = sandbox(context)
    named = [each for each in box.facts.groups if each.label and each.name == name]
    if not named:
        hint = nearest(name, (each.name for each in box.facts.groups if each.label))
        raise KubevetError(f"The cluster has no NodePool or node group {name!r}. {hint}")
    sources = [box.informer(kinds.NODE, labels=each.selector()) for each in named]

    def ready() -> int:
        return sum(n.ready and not n.terminating for source in sources for n in source())

    box.eventually(ready, bound(count), within="reaction", chain=())


@then("it took {count:d} machine{:Plural}")
@needs(use=Use.FRESH, after=(Prop.PODS,))
def took_nodes(context: Context, _: str, count: int) -> None:
    """Exactly that many nodes were launched. Among shared nodes, an existing one counts too."""
    box = sandbox(context)
    require_an_empty_start(box)
    box.refresh()
    box.now(box.node_set, amount_to(count), chain=LAUNCHES)
    if box.node_set.launched():
        return
    if not can_grow(box.facts, box.settings):
        box.note("It ran on an existing node, as nothing in the cluster launches nodes.")
    elif all(node.hostname not in box.facts.hosts for node in box.node_set.nodes()):
        box.note("It ran on a node that was launched earlier in the run.")
    else:
        box.note(
            "it ran on a node that was already there, so no launch was judged.", NoteKind.WEAKER
        )


@then("the pool launches no machine")
@then("the pool launches no more than {count:d} machine{:Plural}")
@needs(counts_nodes=True, besides=empty_if_none_may_launch)
def launches_no_more(context: Context, _: str = "", count: int = 0) -> None:
    box = sandbox(context)
    if not count:
        require_an_empty_start(box)
    box.consistently(lambda: box.node_set, launched_at_most(count))


def require_an_empty_start(box: Sandbox) -> None:
    if Use.FRESH not in box.plan.use:
        raise KubevetError(
            "This step judges a launch. Remove the @reuse tag, or make it @reuse.first."
        )


@then("that workload is left waiting")
@needs("karpenter", after=(Prop.HOPEFUL,))
def left_waiting(context: Context) -> None:
    """Karpenter has considered its pod and declined."""
    box = sandbox(context)
    pods = Every(declined(box.watch(kinds.EVENT)))
    box.eventually(box.pods("hopeful"), pods, within="reaction")


@then("every background service on its machine is ready")
@needs(use=Use.FRESH, after=(Prop.WORKLOAD,))
def services_are_ready(context: Context) -> None:
    """Every DaemonSet that reaches the node has a pod there that stays healthy for `hold.quiet`.

    A note names each DaemonSet that the NodePool's own taint keeps off.
    """
    box = sandbox(context)
    node = node_of(box)
    on_node = box.informer(kinds.POD, fields=f"spec.nodeName={node.name}")
    ours = box.node_set.own_taints if isinstance(box.node_set, OwnPool) else []
    teams_taints = [taint for taint in node.taints if taint not in ours]
    due, kept_off = {}, []
    for each in box.facts.daemon_sets:
        pod = pod_template(each)
        if reaches(pod.spec, node.labels, node.taints, node.name):
            due[each.uid] = each.qualified
        elif is_plugin(each.name, pod):
            continue
        elif reaches(pod.spec, node.labels, teams_taints, node.name):
            kept_off.append(each.qualified)
    if not due:
        box.note("No DaemonSet is meant for its node.")
    if kept_off:
        box.note(f"the pool's own taint kept off {', '.join(kept_off)}.", NoteKind.WEAKER)
    await_steady(box, lambda: [pod for pod in on_node() if pod.daemon], due)


def await_steady(box: Sandbox, daemons: Callable[[], list[Pod]], due: dict[str, str]) -> None:
    """A container with no readiness probe is ready between any two of its crashes.

    A new node's services may well restart while it is set up, so the window starts over.
    """
    deadline = time.monotonic() + box.settings.timeouts.seconds("start")
    while ready := box.eventually(daemons, all_ready(due), within="start"):
        try:
            box.consistently(daemons, Every(checks.undisturbed({p.uid: p.restarts for p in ready})))
            return
        except Unmet:
            if time.monotonic() > deadline:
                raise


@matcher("exactly {count} node(s), launched and in use")
def amount_to(node_set: NodeSet, count: int) -> str | None:
    launched, nodes = node_set.launched(), node_set.nodes()
    if len(nodes) == count and (launched == count or (launched < count and not node_set.exclusive)):
        return None
    return f"{launched} launched, and {len(nodes)} joined: {', '.join(n.name for n in nodes)}"


@matcher("at most {count} node(s) launched")
def launched_at_most(node_set: NodeSet, count: int) -> str | None:
    node_claims = node_set.node_claims()
    if max(len(node_claims), node_set.launched()) <= count:
        return None
    return f"there are {', '.join(f'{each} ({each.instance_type})' for each in node_claims)}"


@matcher("a pod for which the autoscaler declines to launch")
def declined(pod: Pod, events: Callable[[], list[Event]]) -> str | None:
    verdicts = [each for each in events_about(events(), pod) if each.from_karpenter]
    if pod.node or any(each.reason == "Nominated" for each in verdicts):
        return Final(f"{pod.name} was given a node: {pod.node or verdicts[-1].message}")
    if any(each.reason == "FailedScheduling" for each in verdicts):
        return None
    return f"Karpenter has said nothing about {pod.name}"


@matcher("a healthy pod for each DaemonSet")
def all_ready(pods: list[Pod], due: dict[str, str]) -> str | None:
    present = {pod.controller["uid"] for pod in pods}
    if absent := [name for uid, name in due.items() if uid not in present]:
        return f"there is no pod of {', '.join(absent)}"
    return Every(checks.healthy()).objection(pods) if pods else None
