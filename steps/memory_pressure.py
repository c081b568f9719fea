"""Filling a node's memory, and judging the evictions under pressure of any kind."""

from collections.abc import Callable
from functools import partial
from typing import Any

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.names import MEMORY_PRESSURE
from kubevet.cluster.objects import Event, Node, Pod, events_about
from kubevet.cluster.quantities import MI
from kubevet.diagnosis.chains import EVICTION
from kubevet.diagnosis.eviction import MEMORY, Pressure, threshold
from kubevet.diagnosis.nodes import lost_readiness
from kubevet.errors import Inconclusive
from kubevet.nodes import choices
from kubevet.nodes.existing import OneNode
from kubevet.nodes.node_group import refuse_system_node
from kubevet.planning.demand import Arguments, Demand, Need, Use, needs
from kubevet.planning.needs import NodeNeed
from kubevet.planning.props import Prop
from kubevet.scenario import (
    Every,
    Final,
    Sandbox,
    checks,
    matcher,
    memory,
    sandbox,
)
from kubevet.scenario.admission import forbidden, under_rules
from kubevet.scenario.filling import GREEDY, MODEST, SMALL, Filling
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.workloads import node_of, pod_of, priority_class, running

NEW = "new"


def take_memory(
    box: Sandbox, os: str, name: str, step_mi: int, count: int, pause: float = 1, **values: Any
) -> None:
    if box.all_pods():
        values["place"] = box.node_set.place(pod_of(box, MODEST).node)
    if os == "windows":
        box.apply("windows-pod", name=name, step_mi=step_mi, count=count, **values)
    else:
        command = box.script("hold-memory", step_mi, pause, count)
        box.apply("pod", name=name, command=command, **values)


def await_holding(box: Sandbox, name: str, size_mi: int) -> memory.Statistics:
    """Wait for the kubelet's statistics, by which it ranks pods. They lag by up to 20 s."""
    (pod,) = running(box, name, EVICTION)
    read = partial(memory.Statistics.read, box.client, node_of(box, name))
    return box.eventually(read, showing(pod, size_mi), within="eviction", chain=EVICTION, every=0.5)


def require_best_effort_pods(box: Sandbox, os: str) -> None:
    """A limit would get the greedy pod killed, and a request would let the new one in."""
    windows = {"step_mi": 1, "count": 1} if os == "windows" else {}
    with under_rules():
        (pod,) = box.dry_run_template(
            "windows-pod" if windows else "pod", name=GREEDY, fate="goes", requests={}, **windows
        )
    if pod.status.get("qosClass", "BestEffort") != "BestEffort":
        given = [each.get("resources") for each in kinds.POD(pod.raw).containers]
        raise forbidden(box.facts.platforms, f"a pod that asks for no resources is given {given}")


def remove_distorting_pods(box: Sandbox, node: Node) -> None:
    selector = box.settings.eviction.remove_pods
    if selector and "disruptive" in box.settings.allow:
        refuse_system_node(box, node)
        for pod in box.client.each(kinds.POD, labels=selector, fields=f"spec.nodeName={node.name}"):
            if pod.controller and pod.controller["kind"] != "Node" and box.client.delete(pod):
                box.note(f"Removed {pod}, which eviction.remove_pods names.")


def node_of_that_system(arguments: Arguments) -> NodeNeed:
    return choices.FILLABLE_LINUX if arguments["os"] == "linux" else choices.FILLABLE_WINDOWS


def unshared_if_windows(_: Demand, arguments: Arguments) -> Need:
    return Need(use=Use.EXCLUSIVE if arguments["os"] == "linux" else Use.PRIVATE)


@given("a {os:System} machine that may be filled, where a modest pod uses less than its 500 MiB")
@provides_nodes(
    node_of_that_system, "kubelet-access", gives=(Prop.FILLABLE,), besides=unshared_if_windows
)
def node_to_fill(context: Context, os: str) -> None:
    """A node that is launched for the scenario if the cluster can; otherwise an existing one."""
    box = sandbox(context)
    require_best_effort_pods(box, os)
    if isinstance(box.node_set, OneNode):
        box.eventually(box.node_set.nodes, Every(free_of(MEMORY)), within="recovery")
    take_memory(box, os, MODEST, 100, 4, 0.2, fate="stays", requests={"memory": "500Mi"})
    running(box, MODEST)
    kubelet = box.remember(Filling(memory.kubelet_of(box, node_of(box, MODEST)), MEMORY)).kubelet
    if not threshold(kubelet, "Hard", memory.SIGNAL):
        raise memory.no_threshold(box.facts, f"{kubelet.name} has no", kubelet)
    remove_distorting_pods(box, node_of(box, MODEST))
    box.door.enter(node_of(box, MODEST))
    await_holding(box, MODEST, 400)


@given("a small pod of the lowest priority uses a little more than it asked for")
@needs(after=(Prop.FILLABLE,))
def small_pod(context: Context) -> None:
    box = sandbox(context)
    name = priority_class(box, node_of(box, MODEST), -9)
    lowest = {"priority_class": name, "fate": "goes", "requests": {}}
    take_memory(box, box.recall(Filling).kubelet.os, SMALL, 50, 1, 1, **lowest)
    await_holding(box, SMALL, 50)


@when("a greedy pod of low priority takes more and more memory")
@needs(after=(Prop.FILLABLE,), gives=(Prop.DISPLACEMENT, Prop.GREED))
def greedy_pod(context: Context) -> None:
    """On Linux a ballast pod fills the node first, so that the threshold is crossed slowly."""
    box = sandbox(context)
    filling, node = box.recall(Filling), node_of(box, MODEST)
    box.door.enter(node)
    kubelet = filling.kubelet
    low = {"priority_class": priority_class(box, node, -1), "fate": "goes", "requests": {}}
    if kubelet.os == "windows":
        filling.seconds = count = memory.windows_chunks(kubelet)
        take_memory(box, "windows", GREEDY, memory.WINDOWS_STEP_MI, count, 1, **low)
        return
    statistics = memory.Statistics.read(box.client, node)
    schedulable = int(memory.free_resources(box.client, node)["memory"])
    ballast = memory.ballast_for(kubelet, statistics.available, schedulable)
    if ballast.steps:
        within = {"fate": "stays", "requests": {"memory": f"{ballast.request_mi}Mi"}}
        take_memory(box, "linux", "ballast", ballast.step_mi, ballast.steps, 0.2, **within)
        statistics = await_holding(box, "ballast", ballast.step_mi * ballast.steps)
    pace = memory.hog_pace_mi(kubelet)
    filling.seconds = statistics.available / MI / pace
    take_memory(box, "linux", GREEDY, pace, int(kubelet.capacity["memory"]) // MI // pace, 1, **low)


@when("a new pod asks for that machine")
@needs(after=(Prop.FILLABLE,))
def new_pod(context: Context) -> None:
    box = sandbox(context)
    take_memory(box, box.recall(Filling).kubelet.os, NEW, 1, 1, fate="waits", requests={})


def await_eviction(box: Sandbox, name: str, pressure: Pressure) -> None:
    plus, evicted = box.recall(Filling).seconds, checks.evicted(pressure.message, pressure.words)
    box.eventually(box.pods(name), Every(evicted), within="eviction", plus=plus, chain=EVICTION)


@then("the greedy pod is evicted for {pressure:Pressure}")
@needs(after=(Prop.GREED,))
def greedy_is_evicted(context: Context, pressure: Pressure) -> None:
    """Its status and a Warning event must say so. An OOM kill or a rejection is no eviction."""
    box = sandbox(context)
    await_eviction(box, GREEDY, pressure)
    announced = Every(eviction_announced(box.watch(kinds.EVENT)))
    box.eventually(box.pods(GREEDY), announced, within="reaction", chain=EVICTION)


@then("the small pod is evicted for {pressure:Pressure}, before the greedy one")
@needs(after=(Prop.GREED,))
def small_goes_first(context: Context, pressure: Pressure) -> None:
    box = sandbox(context)

    def first_to_end() -> list[Pod]:
        return [pod for pod, _ in box.watch(kinds.POD).history() if pod.finished][:1]

    plus = box.recall(Filling).seconds
    box.eventually(first_to_end, Every(named(SMALL)), within="eviction", plus=plus, chain=EVICTION)
    await_eviction(box, SMALL, pressure)


def versions_of_node(box: Sandbox) -> list[Node]:
    """List the versions of the node since it was chosen."""
    chosen = box.recall(Filling).kubelet
    history = box.named(kinds.NODE, chosen.name).history()
    return [node for node, _ in history if node.version >= chosen.version]


@then("the machine reports memory pressure")
@needs(after=(Prop.GREED,))
def reports_pressure(context: Context) -> None:
    """The node has had the MemoryPressure condition and taint, perhaps only after the eviction."""
    await_pressure(sandbox(context), MEMORY)


def await_pressure(box: Sandbox, pressure: Pressure) -> None:
    await_eviction(box, GREEDY, pressure)
    versions = partial(versions_of_node, box)
    box.eventually(versions, was_under(pressure), within="reaction", chain=EVICTION)


@then("the machine recovers")
@needs(after=(Prop.FILLABLE,))
def recovers(context: Context) -> None:
    """The taint for that pressure is set, and then removed."""
    box = sandbox(context)
    filling = box.recall(Filling)
    await_pressure(box, filling.pressure)
    node = box.named(kinds.NODE, filling.kubelet.name)
    box.eventually(node, Every(free_of(filling.pressure)), within="recovery", chain=EVICTION)


@then("the machine was in service throughout")
@needs(after=(Prop.FILLABLE,))
def stayed_ready(context: Context) -> None:
    box = sandbox(context)
    node = box.named(kinds.NODE, box.recall(Filling).kubelet.name)
    box.history(node)
    box.now(versions_of_node(box), ready_throughout(), chain=EVICTION)
    box.note_gaps(node)


@then("the new pod is kept off")
def kept_off(context: Context) -> None:
    box = sandbox(context)
    (pod,) = box.eventually(box.pods(NEW), Every(judged()), within="reaction", chain=EVICTION)
    box.refresh()
    node, placed = versions_of_node(box)[-1], pod.condition("PodScheduled").since
    eased = node.condition("MemoryPressure").since
    # Times are whole seconds, so the pod may have come after the pressure within the same one.
    if pod.node and not node.tainted(MEMORY_PRESSURE) and not (placed and eased and placed < eased):
        raise Inconclusive("the pressure was over before the new pod was considered")
    box.now(pod, checks.turned_away("taint"), chain=EVICTION)


@then("the new pod runs")
def new_pod_runs(context: Context) -> None:
    running(sandbox(context), NEW, EVICTION)


@matcher("statistics in which {pod.name} holds {size_mi} MiB")
def showing(statistics: memory.Statistics, pod: Pod, size_mi: int) -> str | None:
    held = statistics.held_by(pod.uid) // MI
    return None if held >= size_mi - min(size_mi // 10, 50) else f"they show {held} MiB"


@matcher("a pod that the scheduler has considered")
def judged(pod: Pod) -> str | None:
    return None if pod.node or pod.unschedulable else f"{pod.name} is {pod.summary}"


@matcher("a pod with a Warning event Evicted")
def eviction_announced(pod: Pod, events: Callable[[], list[Event]]) -> str | None:
    warned = any(event.warning for event in events_about(events(), pod, "Evicted"))
    return None if warned else f"{pod.name} has none"


@matcher("the {name} pod, as the first to end")
def named(pod: Pod, name: str) -> str | None:
    return None if pod.name == name else Final(f"the first was {pod.name}: {pod.summary}")


@matcher("a node that has reported {pressure.condition} and been tainted {pressure.taint}")
def was_under(versions: list[Node], pressure: Pressure) -> str | None:
    if not any(node.condition(pressure.condition).true for node in versions):
        return "it has not reported pressure"
    return None if any(node.tainted(pressure.taint) for node in versions) else "it has no taint"


@matcher("a ready node without {pressure.condition} or its taint")
def free_of(node: Node, pressure: Pressure) -> str | None:
    condition = node.condition(pressure.condition)
    if condition.true or node.tainted(pressure.taint):
        return f"{node.name} is tainted, with {condition}"
    return checks.ready().objection(node)


@matcher("a node that was Ready throughout")
def ready_throughout(versions: list[Node]) -> str | None:
    down = lost_readiness(versions)
    return f"{down.name} had {down.condition('Ready')}" if down else None
