"""Filling a node's own disk. The steps that judge the outcome are those for memory."""

import math
from functools import partial

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Pod, dig
from kubevet.cluster.quantities import MI
from kubevet.diagnosis.chains import EVICTION
from kubevet.diagnosis.eviction import DISK, haste, seconds_to_stop
from kubevet.errors import Absent, Inconclusive
from kubevet.nodes import choices
from kubevet.notes import NoteKind
from kubevet.planning.demand import needs
from kubevet.planning.props import Prop
from kubevet.scenario import Sandbox, matcher, memory, sandbox
from kubevet.scenario.admission import forbidden, under_rules
from kubevet.scenario.disks import NODE_FS, Disk
from kubevet.scenario.filling import GREEDY, MODEST, SMALL, Filling
from kubevet.scenario.judging import LinkCheck
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.workloads import beside, node_of, pod_of, priority_class, running, start
from kubevet.settings import parse_duration

FOLDER: Json = {"volume": {"emptyDir": {}}}
"""The runtime frees a container's own layer late, and the kubelet frees an emptyDir at once."""


def writing(box: Sandbox, size_mi: int) -> Json:
    return FOLDER | {"command": box.script("write-file", "/data/file", size_mi)}


def await_statistics(box: Sandbox, name: str) -> Disk:
    """Wait until the kubelet has statistics for the pod, since it evicts a pod with none first."""
    (pod,) = running(box, name, EVICTION)
    read = partial(Disk.read, box.client, node_of(box, name))
    return box.eventually(read, counting(pod), within="eviction", chain=EVICTION, every=1)


def require_unlimited_disk(box: Sandbox) -> None:
    """Under a limit, the greedy pod would be evicted long before the disk is full."""
    with under_rules():
        (pod,) = box.dry_run_template("pod", name=GREEDY, **FOLDER)
    limits = [dig(c, "resources", "limits", DISK.resource) for c in kinds.POD(pod.raw).containers]
    limits += [dig(each, "emptyDir", "sizeLimit") for each in pod.spec["volumes"]]
    if limit := next(filter(None, limits), None):
        raise forbidden(box.facts.platforms, f"a pod is given a disk limit of {limit}")


@given("a new machine whose disk may be filled, where a modest pod keeps to its request")
@provides_nodes(choices.LAUNCHED_TO_FILL, "kubelet-access", gives=(Prop.FILLABLE, Prop.DISK))
def disk_to_fill(context: Context) -> None:
    """It is never an existing node, whose disk may also be its host's."""
    box = sandbox(context)
    require_unlimited_disk(box)
    requests = {"cpu": "10m", "memory": "64Mi", DISK.resource: "200Mi"}
    resources: Json = {"requests": requests, "limits": {"cpu": "200m", "memory": "128Mi"}}
    start(box, "pod", MODEST, fate="stays", **resources | writing(box, 20))
    kubelet = box.remember(Filling(memory.kubelet_of(box, node_of(box, MODEST)), DISK)).kubelet
    if not await_statistics(box, MODEST).threshold(kubelet, "Hard"):
        raise memory.no_threshold(box.facts, f"{kubelet.name} has no", kubelet, NODE_FS)
    box.door.enter(node_of(box, MODEST))


@given("a small pod of the lowest priority writes a little, without having asked")
@needs(after=(Prop.DISK,))
def small_writer(context: Context) -> None:
    box = sandbox(context)
    lowest = priority_class(box, node_of(box, MODEST), -9)
    beside(box, MODEST, SMALL, fate="goes", priority_class=lowest, **writing(box, 5))
    await_statistics(box, SMALL)


def fill(box: Sandbox, disk: Disk, threshold: int, leave: int, **values: object) -> None:
    if disk.available <= threshold:
        raise Inconclusive(f"the disk of node {pod_of(box, MODEST).node} is full already")
    box.door.enter(node := node_of(box, MODEST))
    command, low = box.script("fill-disk", "/data", leave // MI), priority_class(box, node, -1)
    beside(box, MODEST, GREEDY, fate="goes", priority_class=low, command=command, **FOLDER | values)


@when("a greedy pod of low priority takes more and more of the disk")
@needs(after=(Prop.DISK,), gives=(Prop.DISPLACEMENT, Prop.GREED))
def greedy_writer(context: Context) -> None:
    """It allocates blocks without writing them, and leaves half of the hard threshold free."""
    box = sandbox(context)
    disk = Disk.read(box.client, node_of(box, MODEST))
    hard = disk.threshold(box.recall(Filling).kubelet, "Hard")
    fill(box, disk, hard, hard // 2)


@when("a greedy pod fills the disk only as far as the soft threshold")
@needs(after=(Prop.DISK,), gives=(Prop.DISPLACEMENT, Prop.GREED, Prop.WARNING))
def fills_to_the_warning(context: Context) -> None:
    """It stops halfway between the soft threshold and the hard one."""
    box = sandbox(context)
    filling, disk = box.recall(Filling), Disk.read(box.client, node_of(box, MODEST))
    soft, hard = (disk.threshold(filling.kubelet, severity) for severity in ("Soft", "Hard"))
    if soft <= hard:
        raise Absent("its new nodes have no soft threshold for their disk ahead of the hard one")
    periods = filling.kubelet.spec["evictionSoftGracePeriod"]
    filling.seconds = max(parse_duration(v) for k, v in periods.items() if "fs.available" in k)
    fill(box, disk, soft, (soft + hard) // 2, grace=math.ceil(box.settings.hold.quiet))


@then("it was given time to stop")
@needs(after=(Prop.WARNING,))
def given_time(context: Context) -> None:
    """That is its own grace period, up to the kubelet's `evictionMaxPodGracePeriod`."""
    box = sandbox(context)
    kubelet, history = box.recall(Filling).kubelet, box.history(box.watch(kinds.POD))
    versions = [pod for pod, _ in history if pod.name == GREEDY]
    advice = "Without evictionMaxPodGracePeriod, a soft threshold kills as abruptly as a hard one."
    wanted = "a pod that had time to stop"
    LinkCheck("evicted-gently", wanted, advice, partial(haste, kubelet, versions)).now(box)
    if seconds_to_stop(versions) is None:
        box.note(
            "the kubelet has lost the pod's termination message, so only its setting was judged.",
            NoteKind.WEAKER,
        )


@matcher("statistics with the disk space of {pod.name}")
def counting(disk: Disk, pod: Pod) -> str | None:
    return None if disk.used_by(pod) else "they show none"
