"""Workloads and their neighbours, whatever the subject."""

from datetime import UTC, datetime

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.objects import Obj, Pod, dig
from kubevet.diagnosis.chains import AVAILABILITY
from kubevet.diagnosis.eviction import fewest_healthy
from kubevet.errors import KubevetError
from kubevet.manifests.originals import require_restartable
from kubevet.planning.demand import Arguments, Demand, Need, Use, needs
from kubevet.planning.props import Prop
from kubevet.planning.requirements import require_setting
from kubevet.scenario import Every, checks, matcher, sandbox
from kubevet.scenario.workloads import (
    MAIN,
    NEIGHBOUR,
    lasting,
    nodes_for_replicas,
    replicas_of,
    running,
    set_budget,
    start,
    workload_of,
    workloads_of,
)


def after_that_role(_: Demand, arguments: Arguments) -> Need:
    roles = {MAIN: Prop.WORKLOAD, NEIGHBOUR: Prop.NEIGHBOUR}
    return Need(after=(roles.get(arguments["name"], Prop.FILLABLE),))


def old_and_new_pods(earlier: Demand, _: Arguments) -> Need:
    return Need(lone_pods=max(1, earlier.lone_pods))


@given("a workload is running with {replicas:d} replica{:Plural}")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD,), besides=nodes_for_replicas)
def workload_is_running(context: Context, _: str, replicas: int) -> None:
    start(sandbox(context), "workload", replicas=replicas)


@when("a workload starts")
@needs(pods=True, gives=(Prop.WORKLOAD,))
def workload_starts(context: Context) -> None:
    sandbox(context).apply("workload", name=MAIN)


@given("a neighbour is running")
@needs(pods=True, gives=(Prop.NEIGHBOUR,))
def neighbour_is_running(context: Context) -> None:
    start(sandbox(context), "pod", NEIGHBOUR, fate="stays")


@given("its budget demands {minimum:d} available replica{:Plural}")
@needs(after=(Prop.WORKLOAD,))
def budget_demands(context: Context, _: str, minimum: int) -> None:
    set_budget(sandbox(context), minimum)


@when("a workload starts from the team's large image")
@needs("large-image", pods=True, use=Use.FRESH, gives=(Prop.WORKLOAD,))
def large_workload(context: Context) -> None:
    box = sandbox(context)
    box.apply("pod", name=MAIN, image=require_setting(box.settings, "eviction.large_image"))


@when("the workload is removed")
@needs(after=(Prop.WORKLOAD,))
def remove_workload(context: Context) -> None:
    box = sandbox(context)
    box.node_set.nodes()  # from now on they are watched, though their pods are gone
    box.node_set.keep_for_removal()
    for workload in workloads_of(box):
        box.remove(workload)


@when("{name:Workload} is restarted")
@needs(use=Use.EXCLUSIVE, after=(Prop.PODS,), besides=old_and_new_pods)
def restart_workload(context: Context, name: str) -> None:
    """It does what `kubectl rollout restart` does, and waits until every pod has been replaced."""
    box = sandbox(context)
    rolled = [
        e for e in workloads_of(box, name) if e.kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET)
    ]
    strategies = (each.spec.get("updateStrategy") for each in rolled)
    if not rolled or any(
        dig(each, "type") == "OnDelete" or dig(each, "rollingUpdate", "partition")
        for each in strategies
    ):
        raise KubevetError(
            "Only a Deployment, or a StatefulSet that rolls all its pods, can restart."
        )
    for each in rolled:
        require_restartable(box, each)
    running(box, name)
    pods = lasting(box, name)[0]
    old = {pod.uid for pod in pods()}
    mark = {"annotations": {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}}
    for each in rolled:
        box.change(each, {"spec": {"template": {"metadata": mark}}})
    box.eventually(
        lambda: [pod for pod in pods() if pod.uid in old],
        checks.none_left("pod from before the restart"),
        within=box.node_set.deadline,
    )
    running(box, name)


@then("the workload runs")
@needs(after=(Prop.WORKLOAD,))
def workload_runs(context: Context) -> None:
    running(sandbox(context))


@then("the {name:Role} keeps running")
@needs(besides=after_that_role)
def keeps_running(context: Context, name: str) -> None:
    """It has not restarted since it first was ready, and stays ready for `hold.quiet`."""
    box = sandbox(context)
    if name in box.workloads and not any(pod.uid in box.ran for pod in box.pods(name, ever=True)()):
        running(box, name)
    versions = (pod for pod, _ in reversed(box.watch(kinds.POD).history()) if pod.healthy)
    while_starting = {pod.uid: pod.restarts for pod in versions}
    box.consistently(lasting(box, name)[0], Every(checks.undisturbed(while_starting)))


@then("it never had fewer than {minimum:d} available replica{:Plural}")
@needs(after=(Prop.WORKLOAD,), looks_back=True)
def stayed_available(context: Context, _: str, minimum: int) -> None:
    box = sandbox(context)
    pods = box.watch(kinds.POD)
    history = [entry for entry in box.history(pods) if box.is_pod_of(MAIN, entry[0])]
    box.now(history, never_under(minimum, workload_of(box)), chain=AVAILABILITY)
    box.note_gaps(pods)


@matcher("at least {minimum} healthy pod(s) at every moment")
def never_under(history: list[tuple[Pod, bool]], minimum: int, workload: Obj) -> str | None:
    fewest = fewest_healthy(history, replicas_of(workload)) or 0
    return None if fewest >= minimum else f"at one moment there were {fewest}"
