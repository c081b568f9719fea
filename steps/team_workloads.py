"""A team's own workloads, from plain manifests."""

import math
from collections.abc import Callable
from datetime import datetime

from behave import given, then, when
from behave.runner import Context
from hamcrest import has_item

from kubevet.accelerators import gangs
from kubevet.cluster import kinds
from kubevet.cluster.dry_runs import unless_refused
from kubevet.cluster.objects import Obj, Pod
from kubevet.cluster.pod_templates import pods_of
from kubevet.errors import KubevetError
from kubevet.manifests.adoption import start_manifest
from kubevet.notes import NoteKind
from kubevet.planning.demand import Arguments, Demand, Need, Use, needs
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Final, Sandbox, checks, fence, matcher, sandbox
from kubevet.scenario.judging import LinkCheck
from kubevet.scenario.waits import Unmet
from kubevet.scenario.workloads import (
    MAIN,
    NEIGHBOUR,
    replicas_of,
    running,
    workload_of,
    workloads_of,
)
from kubevet.settings import format_duration
from kubevet.settings.schema import literal_duration

STARTED = 'the manifest "{path:Manifest}" is started as {name:Workload}'
STARTED_WITH = 'the manifest "{path:Manifest}" is started with {part:Workload} as {name:Workload}'
TOGETHER = "the pods of {name:Workload} start all together or not at all"


def the_role_of_that_name(_: Demand, arguments: Arguments) -> Need:
    roles = {MAIN: (Prop.WORKLOAD,), NEIGHBOUR: (Prop.NEIGHBOUR,)}
    return Need(gives=roles.get(arguments["name"], (Prop.PODS,)))


@when(STARTED)
@when(STARTED_WITH)
@needs(use=Use.EXCLUSIVE, besides=the_role_of_that_name)
def start(context: Context, path: str, name: str, part: str = "") -> None:
    """It does not wait. Of several workloads, `with` picks the one that gets the name."""
    start_manifest(sandbox(context), path, name, part)


@given(STARTED)
@given(STARTED_WITH)
@needs(use=Use.EXCLUSIVE, besides=the_role_of_that_name)
def start_and_wait(context: Context, path: str, name: str, part: str = "") -> None:
    """As a `Given`, the step also waits until each of the manifest's workloads runs."""
    box = sandbox(context)
    for each in start_manifest(box, path, name, part):
        running(box, each)


def first_up(box: Sandbox, name: str) -> list[datetime]:
    """List when each pod first was ready, or, if it has finished, when it started."""
    times: dict[str, datetime] = {}
    for pod, _ in box.watch(kinds.POD).history():
        if not box.is_pod_of(name, pod):
            continue
        if pod.ready and (since := pod.condition("Ready").since):
            times.setdefault(pod.uid, since)
        elif pod.phase == "Succeeded":
            began = pod.ended(pod.spec["containers"][0]["name"])["startedAt"]
            times.setdefault(pod.uid, datetime.fromisoformat(began))
    return sorted(times.values())


@then("it was running within {limit:Time} of being asked for")
@needs(use=Use.FRESH, after=(Prop.WORKLOAD,))
def ran_in_time(context: Context, limit: str) -> None:
    """The time runs from the workload's creation until every replica was ready."""
    box = sandbox(context)
    workloads, seconds = workloads_of(box), literal_duration(limit)
    left = seconds - (box.client.now() - workloads[0].created).total_seconds()
    # The cluster's times are whole seconds, and a kubelet reports a little late.
    deadline = f"{max(0, math.ceil(left)) + 2}s"
    box.eventually(lambda: first_up(box, MAIN), up_within(workloads, limit), within=deadline)
    box.ran.update(pod.uid for pod in box.pods(MAIN)() if pod.healthy)


def job_of(box: Sandbox, name: str) -> Callable[[], list[Obj]]:
    if (job := workload_of(box, name)).kind.name not in ("Job", "JobSet"):
        raise KubevetError(f"Only a Job or a JobSet completes or fails, and that is the {job}.")
    # With ttlSecondsAfterFinished, it is deleted as soon as it has ended.
    return box.named(job.kind, job.name, job.namespace).ever


def await_end(box: Sandbox, name: str, outcome: str, within: str) -> None:
    job = job_of(box, name)
    box.eventually(
        box.pods(name, ever=True), has_item(checks.started()), within=box.node_set.deadline
    )
    # Its own backoffLimit says how often a pod may fail.
    box.eventually(job, Every(ended_as(outcome)), within=within, patient=True)


@then("{name:Workload} completes")
@then("{name:Workload} completes within {within:Time}")
def completes(context: Context, name: str, within: str = "job") -> None:
    """It must be a Job. The time runs from its first pod's start; the default is `timeouts.job`."""
    await_end(sandbox(context), name, "Complete", within)


@then("{name:Workload} fails")
@then("{name:Workload} fails within {within:Time}")
def fails(context: Context, name: str, within: str = "job") -> None:
    """It must be a Job that has started. A Job that cannot start does not count as failed."""
    box = sandbox(context)
    await_end(box, name, "Failed", within)
    if box.is_fenced:
        box.note(f"it may have failed only for the fence; {fence.CURE}.", NoteKind.WEAKER)


@then(TOGETHER)
@then(TOGETHER + " within {within:Time}")
@needs(use=Use.FRESH)
def together(context: Context, name: str, within: str = "provisioning") -> None:
    """Once one pod has a node, all must have one within `hold.quiet`, and then run.

    It fails if neither a queue nor a gang scheduler manages them, however they start this time.
    """
    box = sandbox(context)
    count, pods = replicas_of(*workloads_of(box, name)), box.pods(name, ever=True)
    if count < 2:
        raise KubevetError(
            f"This step needs several pods, and {workload_of(box, name)} has {count}."
        )
    require_a_gang_scheduler(box, name)
    try:
        box.eventually(pods, placed(1), within=within)
    except Unmet as unmet:
        if unmet.hopeless:
            raise
        waited = format_duration(box.settings.timeouts.seconds(within))
        box.note(f"none of its {count} pods got a node in {waited}.", NoteKind.WEAKER)
        return
    quiet = box.settings.hold.quiet
    box.eventually(pods, placed(count), within=f"{quiet}s")
    box.now(pods(), placed_within(count, quiet))
    running(box, name)


def require_a_gang_scheduler(box: Sandbox, name: str) -> None:
    workloads = workloads_of(box, name)
    made = (kinds.POD(pod) for each in workloads for pod, _ in pods_of(each.raw))
    admitted = [kinds.POD((unless_refused(box.client, pod.raw) or pod).raw) for pod in made]
    if gangs.is_managed(workloads, admitted):
        return
    if scheduler := next((pod.other_scheduler for pod in admitted if pod.other_scheduler), ""):
        box.note(
            f"its pods name no group, so {scheduler} may place them one by one.", NoteKind.WEAKER
        )
        return
    alone = f"the default scheduler places the pods of {workloads[0]} one by one, with no queue"
    LinkCheck(
        "gang-scheduled",
        "a queue or a gang scheduler to manage its pods",
        "Give the workload a queue of Kueue's, or a gang scheduler's schedulerName and group.",
        lambda: alone,
    ).now(box)


@matcher("every replica to be ready within {limit} of its workload's creation")
def up_within(times: list[datetime], workloads: list[Obj], limit: str) -> str | None:
    if len(times) < (count := max(1, replicas_of(*workloads))):
        return f"{len(times)} of {count} have been ready"
    took = (times[count - 1] - workloads[0].created).total_seconds()
    return None if took <= literal_duration(limit) else Final(f"it took {format_duration(took)}")


@matcher("a Job that is {outcome}")
def ended_as(job: Obj, outcome: str) -> str | None:
    for ending in map(job.condition, ("Complete", "Completed", "Failed")):
        if ending.true:
            return None if ending.type.startswith(outcome) else Final(f"{job} has {ending}")
    return f"{job} has not ended"


@matcher("{count} of its pods to have a node")
def placed(pods: list[Pod], count: int) -> str | None:
    waiting = [f"{pod.name} is {pod.summary}" for pod in pods if not pod.node]
    have = len(pods) - len(waiting)
    return None if have >= count else "; ".join([f"{have} have one", *waiting[:3]])


@matcher("its {count} pods to get their nodes within {seconds:g}s of one another")
def placed_within(pods: list[Pod], count: int, seconds: float) -> str | None:
    times = sorted(pod.condition("PodScheduled").since or pod.created for pod in pods if pod.node)
    apart = (times[count - 1] - times[0]).total_seconds()
    return None if apart <= seconds else f"the last came {format_duration(apart)} after the first"
