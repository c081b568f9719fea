"""Budgets, drains, taints and preemption."""

import time
from dataclasses import dataclass

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster import taints
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Json, Pod, timestamp
from kubevet.diagnosis.chains import DISRUPTION
from kubevet.planning.demand import Use, needs
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Final, checks, matcher, sandbox
from kubevet.scenario.admission import under_rules
from kubevet.scenario.memory import free_resources
from kubevet.scenario.workloads import (
    MAIN,
    NEIGHBOUR,
    beside,
    count_successor,
    drain,
    lasting,
    node_of,
    one_successor,
    pod_of,
    priority_class,
    running,
    set_budget,
    start,
    taking,
)

MAINTENANCE = {"key": taints.MAINTENANCE, "effect": "NoExecute"}


@dataclass
class EvictionRequest:
    pod: Pod
    refusal: ApiError | None


@dataclass
class Maintenance:
    began: float


def tolerating(seconds: int | None) -> list[Json]:
    return [MAINTENANCE | {"operator": "Exists", "tolerationSeconds": seconds}]


@when("one of its pods is asked to leave")
@needs(after=(Prop.WORKLOAD,), gives=(Prop.DISPLACEMENT, Prop.EVICTION), besides=one_successor)
def ask_to_leave(context: Context) -> None:
    """The request goes through the eviction API."""
    box = sandbox(context)
    pod = pod_of(box)
    count_successor(box, pod)
    box.remember(EvictionRequest(pod, box.evict(pod)))


@when("the budget is relaxed to {minimum:d} available replica{:Plural}")
@needs(after=(Prop.WORKLOAD,))
def relax_budget(context: Context, _: str, minimum: int) -> None:
    set_budget(sandbox(context), minimum)


@then("the request is refused because of the budget")
@needs(after=(Prop.EVICTION,))
def refused(context: Context) -> None:
    box = sandbox(context)
    box.now(box.recall(EvictionRequest), refused_by_budget(), chain=DISRUPTION)


@then("that pod is evicted and replaced")
@needs(after=(Prop.EVICTION,))
def evicted_and_replaced(context: Context) -> None:
    box = sandbox(context)
    request = box.recall(EvictionRequest)
    box.now(request, granted(), chain=DISRUPTION)
    gone = Every(checks.replaces(request.pod))
    box.eventually(box.pods(MAIN), gone, within="start", chain=DISRUPTION)
    running(box)


@when("its machine is drained")
@needs(
    "node-access",
    spare=True,
    use=Use.EXCLUSIVE,
    after=(Prop.NODES, Prop.WORKLOAD),
    not_after=(Prop.VACATED,),
    gives=(Prop.DISPLACEMENT, Prop.VACATED),
)
def drain_node(context: Context) -> None:
    """It drains the node as `kubectl drain` does, but evicts only the scenario's own pods."""
    box = sandbox(context)
    drain(box, node_of(box))


@then("the workload runs on another machine")
@needs(after=(Prop.WORKLOAD, Prop.DISPLACEMENT), settles=True)
def moved(context: Context) -> None:
    box = sandbox(context)
    pods, count = lasting(box)
    elsewhere = Every(checks.away_from(pod_of(box).node), count)
    box.eventually(pods, elsewhere, within=box.node_set.deadline, chain=DISRUPTION)


@given("a neighbour is running that tolerates maintenance for ever")
@needs(pods=True, gives=(Prop.NEIGHBOUR,))
def tolerant_neighbour(context: Context) -> None:
    start(sandbox(context), "pod", NEIGHBOUR, fate="stays", tolerations=tolerating(None))


@given("a pod on the same machine tolerates maintenance for {seconds:d}s")
@needs(after=(Prop.NEIGHBOUR,), gives=(Prop.IMPATIENT,))
def impatient_pod(context: Context, seconds: int) -> None:
    box = sandbox(context)
    beside(box, NEIGHBOUR, "impatient", fate="goes", tolerations=tolerating(seconds))
    running(box, "impatient")


@when("the machine is marked for maintenance")
@needs(
    "node-access",
    use=Use.EXCLUSIVE,
    after=(Prop.NODES, Prop.NEIGHBOUR),
    gives=(Prop.DISPLACEMENT, Prop.TAINT),
)
def mark_for_maintenance(context: Context) -> None:
    """The neighbour's node gets a NoExecute taint. On a lent worker it evicts other pods too."""
    box = sandbox(context)
    node, taint = node_of(box, NEIGHBOUR), MAINTENANCE | {"timeAdded": timestamp()}
    box.door.enter(node)
    box.remember(Maintenance(time.monotonic()))
    with under_rules():
        box.rewrite(node, lambda latest: {"spec": {"taints": [*latest.taints, taint]}})


@then("that pod is sent away, but not before its time")
@needs(after=(Prop.IMPATIENT, Prop.TAINT))
def sent_away(context: Context) -> None:
    box = sandbox(context)
    tolerations = pod_of(box, "impatient").spec["tolerations"]
    (seconds,) = (t["tolerationSeconds"] for t in tolerations if t["key"] == MAINTENANCE["key"])
    gone = Every(disrupted("DeletionByTaintManager"))
    pods = box.pods("impatient", ever=True)
    box.eventually(pods, gone, within="reaction", plus=seconds, chain=DISRUPTION)
    box.now(
        time.monotonic() - box.recall(Maintenance).began, checks.no_sooner_than(seconds), chain=()
    )


@given("a pod of priority {priority:d} takes most of that machine")
@needs(use=Use.EXCLUSIVE, after=(Prop.NODES, Prop.NEIGHBOUR), gives=(Prop.LOW,))
def low_priority_pod(context: Context, priority: int) -> None:
    box = sandbox(context)
    box.door.enter(node := node_of(box, NEIGHBOUR))
    free = free_resources(box.client, node)["cpu"]
    most = taking(f"{int(free * 600)}m") | {"priority_class": priority_class(box, node, priority)}
    beside(box, NEIGHBOUR, "low", fate="goes", **most)
    running(box, "low")


@when("a pod of priority {priority:d} needs as much of that machine")
@needs(after=(Prop.LOW,), gives=(Prop.HIGH,))
def high_priority_pod(context: Context, priority: int) -> None:
    box = sandbox(context)
    box.door.enter(node := node_of(box, NEIGHBOUR))
    as_much = taking(str(pod_of(box, "low").requests["cpu"]))
    urgent = priority_class(box, node, priority, preempts=True)
    beside(box, NEIGHBOUR, "high", priority_class=urgent, **as_much)


@then("the lower-priority pod makes way for it")
@needs(after=(Prop.HIGH,))
def preempted(context: Context) -> None:
    box = sandbox(context)
    gone = Every(disrupted("PreemptionByScheduler"))
    box.eventually(box.pods("low", ever=True), gone, within="reaction", chain=DISRUPTION)
    running(box, "high", DISRUPTION)


@matcher("an eviction that the budget refuses")
def refused_by_budget(request: EvictionRequest) -> str | None:
    return None if request.refusal else f"{request.pod.name} was evicted"


@matcher("an eviction that is granted")
def granted(request: EvictionRequest) -> str | None:
    return request.refusal.message if request.refusal else None


@matcher("a pod that is removed with the reason {reason}")
def disrupted(pod: Pod, reason: str) -> str | None:
    target = pod.condition("DisruptionTarget")
    if not pod.terminating:
        return f"{pod.name} is still {pod.summary}"
    return None if target.reason == reason else Final(f"{pod.name} went with {target}")
