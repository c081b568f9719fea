"""GPUs and other accelerators."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from behave import given, then, when
from behave.runner import Context

from kubevet.accelerators import choices, counts, mps, probes
from kubevet.accelerators.checks import (
    NOT_MEANT,
    apart_from,
    await_job,
    judge_calculations,
    says,
    sees_what_it_asked_for,
    shares_on,
)
from kubevet.accelerators.images import kube_scheduler_image
from kubevet.accelerators.names import NEURON_CORE, NVIDIA_GPU
from kubevet.accelerators.offer_links import resource_offered
from kubevet.accelerators.own_pool import empty_pool
from kubevet.accelerators.requests import (
    DeviceRequest,
    as_offering,
    asking_for,
    computing,
    request_for,
    require_unshared_claims,
)
from kubevet.accelerators.vendors import neuron
from kubevet.accelerators.vendors.nvidia import GPU
from kubevet.cluster import autoscaler, kinds
from kubevet.cluster.names import INITIALIZED, POOL
from kubevet.cluster.objects import Event, Node, Pod, events_about
from kubevet.diagnosis.chains import GPU_NODES, WORKLOAD
from kubevet.diagnosis.node_groups import no_needless_scale_up
from kubevet.discovery.shapes import Device, NodeShape
from kubevet.errors import Absent, Inconclusive
from kubevet.nodes.node_group import Selected
from kubevet.planning.demand import Arguments, Demand, Need, Use, needs
from kubevet.planning.needs import NodeNeed
from kubevet.planning.props import Prop
from kubevet.planning.requirements import require_opt_in
from kubevet.platforms.aks.sizes import GPU_SERIES, is_gpu_series
from kubevet.scenario import Every, Final, matcher, repelling, sandbox
from kubevet.scenario.kubelets import log_of
from kubevet.scenario.node_set import NodeSet
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.workloads import MAIN, beside, node_of, pod_of, running

MORE_THAN_ANY_NODE_HAS = 1000


class SchedulerName(str):
    """The scheduler that has Neuron's extension."""


def pool_of_shape(arguments: Arguments) -> NodeNeed:
    return empty_pool(arguments["hardware"])


def pool_with_device(arguments: Arguments) -> NodeNeed:
    return empty_pool(arguments["hardware"].shape, device_limit=arguments.get("count"))


def by_name(wanted: NodeNeed, *, of_gpus: bool = True) -> Callable[[Arguments], NodeNeed]:
    """A NodePool or node group that may have any accelerator needs no GPU capability."""
    wanted = wanted if of_gpus else replace(wanted, capability="")
    return lambda arguments: replace(wanted, name=arguments.get("name", ""))


def spare_if_it_could_fit(_: Demand, arguments: Arguments) -> Need:
    """With room for one more node, only the limit under test holds the launch back."""
    return Need(spare="count" in arguments)


@given("{hardware:Nvidia} machines")
@provides_nodes(choices.GPU_NODES)
def gpu_nodes(context: Context, hardware: str) -> None:
    """A NodePool of the scenario's own, the team's, or a node group: see `gpu.machines`."""


@given("an empty pool of {hardware:Accelerator} machines")
@provides_nodes(pool_with_device, use=Use.PRIVATE)
def empty_pool_with_device(context: Context, hardware: Device) -> None:
    """A NodePool of the scenario's own, which no other scenario has used."""


@given("an empty pool of {hardware:NeuronGeneration} machines")
@given("an empty pool of NVIDIA GPU machines that run {hardware:NvidiaImage}")
@given("an empty pool of NVIDIA GPU machines of the {hardware:NvidiaFamily} family")
@provides_nodes(pool_of_shape, use=Use.PRIVATE)
def empty_pool_of_shape(context: Context, hardware: NodeShape) -> None:
    """An empty NodePool of the scenario's own, for only that generation, image or family."""


@given("an empty pool that is limited to {count:d} {hardware:Accelerator}")
@provides_nodes(pool_with_device)
def limited_pool(context: Context, count: int, hardware: Device) -> None:
    """A NodePool of the scenario's own, whose `limits` allow that many devices."""


@given("the team's own GPU pool")
@given('the team\'s own GPU pool "{name:PoolName}"')
@provides_nodes(by_name(choices.TEAM_GPU_POOL), gives=(Prop.REMOVABLE_NODES,))
def team_gpu_pool(context: Context, name: str = "") -> None:
    """With no name, the NodePool in `gpu.pool`, or else the first that is found."""


@given('the team\'s own pool "{name:PoolName}"')
@provides_nodes(by_name(choices.TEAM_GPU_POOL, of_gpus=False), gives=(Prop.REMOVABLE_NODES,))
def named_pool(context: Context, name: str) -> None:
    """A NodePool with any accelerator, or with none."""


@given("the team's own GPU machines")
@given('the team\'s own GPU machines "{name:GroupName}"')
@provides_nodes(by_name(choices.TEAM_GPU_GROUP), gives=(Prop.REMOVABLE_NODES,))
def team_gpu_group(context: Context, name: str = "") -> None:
    """With no name, the nodes of `gpu.selector`, or else the first node group that is found."""


@given('the team\'s own machines "{name:GroupName}"')
@provides_nodes(by_name(choices.TEAM_GPU_GROUP, of_gpus=False), gives=(Prop.REMOVABLE_NODES,))
def named_group(context: Context, name: str) -> None:
    """A node group with any accelerator."""


@given("the Azure GPU machines")
@provides_nodes(choices.AZURE_GPU_NODES, gives=(Prop.REMOVABLE_NODES,))
def azure_nodes(context: Context) -> None:
    """The nodes of `azure.selector`, or else the first GPU pool or group on Azure."""


@given("the Neuron scheduler is in place")
@needs("neuron-scheduler", gives=(Prop.SCHEDULER,))
def neuron_scheduler(context: Context) -> None:
    """It uses the cluster's scheduler, or else installs one, which needs `allow=disruptive`."""
    box = sandbox(context)
    if neuron.has_scheduler(box.facts, box.settings):
        name = box.remember(SchedulerName(box.settings.neuron.scheduler))
        box.note(f"Neuron scheduler: the cluster's {name}.")
    else:
        require_opt_in(box.settings, "disruptive", "it installs a Neuron scheduler")
        images = box.settings.images.resolved()
        images["kube_scheduler"] = kube_scheduler_image(box.facts, box.settings)
        box.apply("neuron-scheduler", name=box.remember(SchedulerName(box.name)), images=images)
        running(box, "neuron-scheduler")
        box.note("Neuron scheduler: kubevet's own, since the cluster has none.")


@given("a workload is running on {count:d} {device:Accelerator}")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD, Prop.DEVICES))
def running_on(context: Context, count: int, device: Device) -> None:
    ask(context, count, device)
    running(sandbox(context))
    sees_its_devices(context)


@given("a workload is computing on {count:d} NVIDIA GPU")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD, Prop.DEVICES, Prop.CALCULATION))
def computing_on(context: Context, count: int) -> None:
    """Each of its pods notes the driver's version and adds two vectors before it starts."""
    ask_and_compute(context, count)
    computed(context)


@given("a workload has a GPU machine to itself")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD, Prop.DEVICES))
def alone_on_a_gpu(context: Context) -> None:
    """In a node group that can grow, the node is a new one, which the group does not need."""
    box = sandbox(context)
    box.node_set.apart = repelling.all_others(box)
    if isinstance(group := box.node_set, Selected) and any(e.room for e in group.entries()):
        group.avoided = [node.hostname for node in group.before]
    running_on(context, 1, GPU)


@when("a workload asks for {count:d} {device:Accelerator}")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD, Prop.DEVICES))
def ask(context: Context, count: int, device: Device, **more: Any) -> None:
    box = sandbox(context)
    box.apply("workload", name=MAIN, **asking_for(box, device, count), **more)


@when("a workload asks for {count:d} NVIDIA GPU and computes on it")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD, Prop.DEVICES, Prop.CALCULATION))
def ask_and_compute(context: Context, count: int) -> None:
    """It notes the driver's version and adds two vectors before it starts."""
    box = sandbox(context)
    box.apply("workload", name=MAIN, **computing(box, asking_for(box, GPU, count)))


@when("a workload asks the Neuron scheduler for {count:d} {device:Accelerator}")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD, Prop.DEVICES), after=(Prop.SCHEDULER,))
def ask_scheduler(context: Context, count: int, device: Device) -> None:
    ask(context, count, device, scheduler=sandbox(context).recall(SchedulerName))


@when("a workload asks for {count:d} NVIDIA GPU and keeps checking on it")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD, Prop.DEVICES))
def ask_and_check(context: Context, count: int) -> None:
    check = {"periodSeconds": 2, "timeoutSeconds": 20, "failureThreshold": 1}
    command = sandbox(context).script("devices", NVIDIA_GPU, "again")
    ask(context, count, GPU, readiness={"exec": {"command": command}, **check})


@when("a workload asks for more GPUs than any machine has")
@when("another workload asks for {count:d} {device:Accelerator}")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.HOPEFUL,), besides=spare_if_it_could_fit)
def ask_in_vain(
    context: Context, count: int = MORE_THAN_ANY_NODE_HAS, device: Device = GPU
) -> None:
    """If GPUs are shared, the workload asks for another node, as the first would have room."""
    box = sandbox(context)
    if device == GPU and any((shares_on(box, n) or 1) > 1 for n in box.node_set.nodes()):
        box.node_set.apart = repelling.all_others(box)
    box.apply("workload", name="hopeful", fate="waits", **asking_for(box, device, count))


@then("no group is scaled up for that workload")
@needs("gpu-scaling", after=(Prop.HOPEFUL,))
def no_scale_up(context: Context) -> None:
    """cluster-autoscaler declines its pod, and keeps to that for `hold.quiet`."""
    box = sandbox(context)
    pods, chain = box.pods("hopeful"), (no_needless_scale_up, *WORKLOAD)
    turned_down = Every(not_scaled_up_for(box.watch(kinds.EVENT)))
    box.eventually(pods, turned_down, within="reaction", chain=chain)
    box.consistently(pods, turned_down, chain=chain)
    entries = box.recall(Selected).entries()
    if entries and not any(each.room and not each.backoff for each in entries):
        raise Inconclusive(
            "the group is at its maximum size or in back-off, so it declines any pod"
        )


@when("a job adds two vectors on the GPU")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD, Prop.GPU_JOB))
def add_vectors(context: Context) -> None:
    box = sandbox(context)
    mps.require_calculation(box)
    values = asking_for(box, GPU, 1)
    del values["probes"]
    box.apply("job", name=MAIN, command=[], **values)


@when("a second pod asks for a GPU on the same machine")
@needs(after=(Prop.DEVICES,), gives=(Prop.SECOND_POD,))
def second_pod(context: Context) -> None:
    """Not offered where the node shares its GPUs, unless `gpu.shares` is 1."""
    box = sandbox(context)
    require_unshared_claims(box)
    node, promised = node_of(box), box.settings.gpu.shares
    # A multiple that nothing declares may be of MIG slices, and those must differ.
    shares = counts.declared_shares(node, counts.resource_on(node), promised) or (
        1 if probes.sees_slices(pod_of(box)) else shares_on(box, node) or 1
    )
    if shares > 1:
        raise Absent(f"its nodes let {shares} pods share each GPU; {NOT_MEANT}")
    beside(box, MAIN, "second", fate="waits", **asking_for(box, GPU, 1))


@when("a pod with GPU software starts on the same machine without asking for a GPU")
@needs(after=(Prop.WORKLOAD,), gives=(Prop.FREELOADER,))
def freeloader(context: Context) -> None:
    box = sandbox(context)
    beside(box, MAIN, "freeloader", **asking_for(box, GPU, 0))


@when("a workload asks for 1 NVIDIA GPU in only one of its containers")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD, Prop.DEVICES, Prop.BYSTANDER))
def with_bystander(context: Context) -> None:
    """The other container has the same GPU software."""
    box = sandbox(context)
    values = asking_for(box, GPU, 1)
    values["probes"][probes.BYSTANDER] = values["probes"][probes.PROBE]
    box.apply("workload", name=MAIN, bystanders=[probes.BYSTANDER], **values)


@then("its other container sees no GPU")
@needs(after=(Prop.BYSTANDER,))
def bystander_sees_none(context: Context) -> None:
    box = sandbox(context)
    box.eventually(box.pods(MAIN), Every(hides_from_bystander()), within="start")


@then("it sees what it asked for")
@needs(after=(Prop.DEVICES,))
def sees_its_devices(context: Context, name: str = MAIN) -> None:
    box = sandbox(context)
    pods = box.eventually(box.pods(name), Every(sees_what_it_asked_for()), within="start")
    if NEURON_CORE in pods[0].requests:
        box.note("The pod sees its cores' device. No pod can tell which cores it has.")


@then("that pod sees no GPU")
@needs(after=(Prop.FREELOADER,))
def sees_none(context: Context) -> None:
    sees_its_devices(context, "freeloader")


@then("it gets another GPU or has to wait")
@needs(after=(Prop.SECOND_POD,))
def does_not_share(context: Context) -> None:
    box = sandbox(context)
    first, request = pod_of(box), request_for(GPU, box)
    (second,) = box.eventually(
        box.pods("second"), Every(served_or_waiting(request)), within="start"
    )
    if probes.seen_by_both(first, second) and shares_on(box, node_of(box)) is None:
        raise Absent(f"its nodes turn out to share their GPUs; {NOT_MEANT}")
    box.now(second, apart_from(first))


@then("the job completes and reports the right answer")
@needs(after=(Prop.GPU_JOB,))
def job_completes(context: Context) -> None:
    box = sandbox(context)
    await_job(box, MAIN)
    box.now(log_of(box, pod_of(box), "main"), says(probes.RIGHT_ANSWER))


@then("its calculation gave the right answer")
@then("its calculation gave the right answer on each")
@needs(after=(Prop.CALCULATION,))
def computed(context: Context) -> None:
    box = sandbox(context)
    judge_calculations(box, running(box)[0])


@then("that machine is ready for work and offers every {device:Accelerator} it has")
@needs(after=(Prop.DEVICE_NODES, Prop.WORKLOAD))
def node_offers_all(context: Context, device: Device) -> None:
    """The node is Ready and initialized, and offers each device once for each allowed share."""
    box = sandbox(context)
    promised = device.accelerator.options(box.settings).shares
    asked = {name for pod in box.pods(MAIN, ever=True)() for name in pod.requests}
    resource = next((each for each in asked if device.accelerator.has_resource(each)), "")
    nodes = box.eventually(
        lambda: [as_offering(box, node) for node in box.node_set.nodes()],
        Every(fully_offers(device, box.node_set, resource, promised)),
        within="device_plugin",
        chain=(*WORKLOAD, resource_offered(promised)),
    )
    for node in nodes:
        what = f"a {node.instance_type}" if node.instance_type else f"node {node.name}"
        name = _offered_as(node, device, resource)
        if counts.built_in(node, box.node_set.node_claim_of(node), name) is None:
            box.note(f"Nothing says how many devices {what} has, so any number would do.")
        elif device == GPU and (shares := shares_on(box, node) or 1) > 1:
            box.note(f"{what[0].upper()}{what[1:]} offers each of its devices {shares} times over.")


def _offered_as(node: Node, device: Device, asked: str) -> str:
    return (asked or counts.resource_on(node)) if device == GPU else device.resource


@then("the machines are of Azure's N series")
def azure_size(context: Context) -> None:
    box = sandbox(context)
    nodes = box.informer(kinds.NODE, labels=box.node_set.selector)
    box.eventually(nodes, Every(of_gpu_series()), within=box.node_set.deadline, chain=GPU_NODES)


@matcher("a pod for which cluster-autoscaler declines to scale up")
def not_scaled_up_for(pod: Pod, events: Callable[[], list[Event]]) -> str | None:
    if asked := events_about(events(), pod, "TriggeredScaleUp"):
        return Final(str(asked[0]))
    if pod.node:
        return Final(f"{pod.name} was given node {pod.node}")
    declined = autoscaler.declined(pod, events())
    return None if declined else f"cluster-autoscaler has said nothing about {pod.name}"


@matcher("a pod with a GPU, or with none left for it")
def served_or_waiting(pod: Pod, request: DeviceRequest) -> str | None:
    settled = probes.devices_seen(pod) or request.is_short(pod)
    return None if settled else f"{pod.name} sees no GPU; it is {pod.summary}"


@matcher("a pod in which a container that asks for no GPU sees none")
def hides_from_bystander(pod: Pod) -> str | None:
    if probes.devices_seen(pod, probes.BYSTANDER) is None:
        return f"{pod.name} has not reported; it is {pod.summary}"
    return (leak := probes.leak(pod)) and Final(leak)


@matcher("an initialized node that offers all of its {device.resource}")
def fully_offers(
    node: Node, device: Device, node_set: NodeSet, asked: str = "", shares: int | None = None
) -> str | None:
    node_claim = node_set.node_claim_of(node)
    if not node.ready:
        return f"{node.name} has {node.condition('Ready')}"
    if wrong := counts.miscount(node, node_claim, _offered_as(node, device, asked), shares):
        return f"{node.name} {wrong}"
    if node_claim and not node_claim.condition("Initialized").true:
        return f"{node_claim} has {node_claim.condition('Initialized')}"
    if POOL in node.labels and node.labels.get(INITIALIZED) != "true":
        return f"{node.name} lacks the label {INITIALIZED}"
    return None


@matcher(f"a node of the {GPU_SERIES} series")
def of_gpu_series(node: Node) -> str | None:
    if is_gpu_series(node.instance_type):
        return None
    seen = f"{node.name} is a {node.instance_type or 'node of no known size'}"
    return Final(seen) if node.instance_type else seen
