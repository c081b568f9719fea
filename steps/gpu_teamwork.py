"""Pods that start together, and exchange data."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from behave import given, then, when
from behave.runner import Context

from kubevet.accelerators import gangs, links, mps, probes
from kubevet.accelerators.checks import succeeded
from kubevet.accelerators.known import DEVICES
from kubevet.accelerators.requests import asking_for
from kubevet.accelerators.vendors.nvidia import GPU
from kubevet.cluster import kinds
from kubevet.cluster.names import ZONE
from kubevet.cluster.objects import Json, Obj
from kubevet.cluster.selectors import REQUIRED
from kubevet.diagnosis.chains import WORKLOAD
from kubevet.discovery.shapes import Device
from kubevet.errors import Absent, BeyondKubevet, NotAllowed
from kubevet.nodes.node_group import require_enough_nodes
from kubevet.planning.demand import Arguments, Demand, Need, Use, needs
from kubevet.planning.props import Prop
from kubevet.planning.requirements import require_setting
from kubevet.scenario import Every, Final, Sandbox, checks, sandbox
from kubevet.scenario.judging import LinkCheck
from kubevet.scenario.waits import Unmet
from kubevet.scenario.workloads import MAIN, apart_from, lift_default_denial, running

PEERS, EFA = probes.PEERS, DEVICES["EFA interface"]
_KUEUES_LOG = "Read the conditions of the Workload and its ClusterQueue, and Kueue's log."

starts_peers = partial(
    needs, pods=True, use=Use.CONSUMED, after=(Prop.DEVICE_NODES,), gives=(Prop.PEERS,)
)


@dataclass
class Gang:
    queue: Json
    """These values render its queue with room for all its pods."""


def a_lone_pod_for_each(_: Demand, arguments: Arguments) -> Need:
    return Need(lone_pods=arguments.get("count", 2))


@given("a gang of {count:d} pods that each need a GPU waits in a queue with room for {room:d}")
@needs(
    "kueue",
    pods=True,
    use=Use.EXCLUSIVE,
    after=(Prop.DEVICE_NODES,),
    gives=(Prop.WORKLOAD, Prop.GANG),
    besides=a_lone_pod_for_each,
)
def gang_waits(context: Context, count: int, room: int) -> None:
    """The queue is the scenario's own. Kueue must say that the quota is short, and start no pod."""
    box = sandbox(context)
    require_enough_nodes(box.node_set, count)
    values, workloads = asking_for(box, GPU, 1), gangs.kueue_workloads(box.facts.inventory)
    if "limits" not in values:
        raise Absent("its nodes serve GPUs by ResourceClaim, which a plain quota does not count")
    assert workloads  # The capability "kueue" requires that kind.
    (pod,) = box.dry_run_template("pod", name=MAIN, **values)
    ample = {name: f"{each * count:f}" for name, each in kinds.POD(pod.raw).requests.items()}
    queue: Json = {"name": "gang", "api_version": workloads.api_version, "quota": ample}
    box.remember(Gang(queue))
    narrow: Json = {"quota": ample | dict.fromkeys(values["limits"], room)}
    box.apply("gang-queue", **queue | narrow)
    admissions = box.watch(workloads)
    (job,) = box.apply("job", name=MAIN, pods=count, queue="gang", **values)

    def objection() -> str | None:
        if pods := box.pods(MAIN, ever=True)():
            return Final(f"{len(pods)} pod(s) were made, and the queue has room for {room}")
        said = [each.condition("QuotaReserved") for each in of_job(admissions(), job)]
        is_held = any(each.status == "False" and "quota for" in each.message for each in said)
        return None if is_held else f"Kueue has said {said[0] if said else 'nothing'} of {job}"

    held = LinkCheck("gang-held", "the whole gang to be held back", _KUEUES_LOG, objection)
    try:
        held.eventually(box, "reaction")
    except Unmet as unmet:
        made = box.made["ClusterQueue", box.name]
        latest = box.client.find(made.kind, made.name)
        if latest and latest.condition("Active").true and not (unmet.final or admissions()):
            raise NotAllowed(
                "Kueue runs, but manages no Job in kubevet's namespaces; "
                "let its managedJobsNamespaceSelector admit them"
            ) from None
        raise
    held.consistently(box, "quiet")


def of_job(admissions: list[Obj], job: Obj) -> list[Obj]:
    return [each for each in admissions if each.controller.get("uid") == job.uid]


@when("the queue gets room for them all")
@needs(after=(Prop.GANG,))
def raise_quota(context: Context) -> None:
    box = sandbox(context)
    _, roomy, _ = box.render("gang-queue", namespace=box.namespace, **box.recall(Gang).queue)
    box.patch(box.made["ClusterQueue", box.name], {"spec": roomy["spec"]})


@then("the whole gang runs")
@needs(after=(Prop.GANG,))
def gang_runs(context: Context) -> None:
    box = sandbox(context)
    job = box.named(kinds.JOB, MAIN, box.namespace)

    def objection() -> str | None:
        return next((f"{each} is still suspended" for each in job() if each.spec["suspend"]), None)

    admitted = LinkCheck("gang-admitted", "Kueue to admit it", _KUEUES_LOG, objection)
    admitted.eventually(box, "reaction")
    running(box)


def start_peers(box: Sandbox, device: Device, pods: int, each: int, **values: Any) -> None:
    """The peers wait for one another for as long as a node may take."""
    patience = math.ceil(box.settings.timeouts.seconds(box.node_set.deadline))
    variables = {"HOME": "/tmp", "PATIENCE": str(patience)}
    asked = asking_for(box, device, each)
    del asked["probes"]
    usual: Json = {
        "place": apart_from(box, PEERS),
        "requests": {"cpu": "100m", "memory": "256Mi"},  # With these it gets no limits.
        "variables": {"main": [{"name": k, "value": v} for k, v in variables.items()]},
        "volume": {"emptyDir": {"medium": "Memory"}},
        "mount_path": "/dev/shm",  # NCCL needs more of it than a container gets.
    }
    lift_default_denial(box, PEERS)
    box.apply("peers", name=PEERS)
    box.apply("job", name=PEERS, pods=pods, subdomain=PEERS, **usual | asked | values)


def add_up(box: Sandbox, pods: int, gpus: int) -> None:
    mps.require_calculation(box)
    command = box.script("all-reduce", f"{PEERS}-0.{PEERS}", pods, gpus)
    start_peers(box, GPU, pods, gpus, image=box.settings.gpu.image, command=command)


@when("the team's own image adds up numbers across the GPUs of {count:d} machines")
@starts_peers("gpu-image", besides=a_lone_pod_for_each)
def across_nodes(context: Context, count: int) -> None:
    """`gpu.image` must have PyTorch. Each pod has one GPU, and asks for no network device."""
    box = sandbox(context)
    require_enough_nodes(box.node_set, count)
    add_up(box, count, 1)


@when("the team's own image adds up numbers across {count:d} GPUs of one machine")
@starts_peers("gpu-image")
def within_a_node(context: Context, count: int) -> None:
    add_up(sandbox(context), 1, count)


@when("pods on 2 machines of one zone send messages to each other over EFA")
@starts_peers("efa-program", besides=a_lone_pod_for_each)
def over_efa(context: Context) -> None:
    """They run libfabric's `fi_pingpong`, from `efa.image`."""
    box = sandbox(context)
    place = apart_from(box, PEERS)
    together = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": PEERS}}}
    place["affinity"]["podAffinity"] = {REQUIRED: [together]}
    command = box.script("ping-pong", f"{PEERS}-0.{PEERS}", "efa")
    image = require_setting(box.settings, "efa.image")
    start_peers(box, EFA, 2, 1, image=image, command=command, place=place)


@then("each pod gets the right answer from its peers")
@needs(after=(Prop.PEERS,))
def peers_agree(context: Context) -> None:
    """A note names the transport."""
    box = sandbox(context)
    pods, count = box.pods(PEERS, ever=True), box.made["Job", PEERS].spec["completions"]
    chain = (links.peers_reached, *WORKLOAD)  # One pod may fail before the other has started.
    box.eventually(pods, Every(checks.started(), count), within=box.node_set.deadline, chain=chain)
    done = box.eventually(pods, Every(succeeded("main"), count), within="job", chain=chain)
    if lacking := probes.reported(done[0], "main", "lacks"):
        raise BeyondKubevet(f"gpu.image has no {lacking[0]}; start a manifest of your own instead")
    used = {word for pod in done for word in probes.reported(pod, "main", "exchanged") or []}
    box.note(f"The transport was {', '.join(sorted(used)) or 'not named in the log'}.")
