"""GPUs that pods ask for through a ResourceClaim."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from behave import given, then, when
from behave.runner import Context
from hamcrest import anything

from kubevet.accelerators import choices, claim_links, claims, probes, published, special
from kubevet.accelerators.checks import apart_from, sees_what_it_asked_for
from kubevet.accelerators.published import PublishedDevice
from kubevet.accelerators.requests import Claim, asking_for, published_on, require_unshared_claims
from kubevet.accelerators.team_nodes import gpu_nodes_among
from kubevet.accelerators.vendors.nvidia import GPU
from kubevet.cluster import kinds
from kubevet.cluster.objects import Event, Node, Obj, Pod, events_about
from kubevet.cluster.selectors import REQUIRED
from kubevet.diagnosis.chains import WORKLOAD
from kubevet.discovery.facts import group_words
from kubevet.discovery.inventory import TEAMS_NODES
from kubevet.errors import Absent, BeyondKubevet, Inconclusive, NotNow
from kubevet.notes import NoteKind
from kubevet.planning.demand import needs
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Final, Sandbox, checks, matcher, sandbox
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.waits import blaming
from kubevet.scenario.workloads import MAIN, made, pod_of, running

SECOND = "second"
NO_SUCH_GPU = "GPU-00000000-0000-0000-0000-000000000000"


class Wanted(str):
    """The id that a ResourceClaim's selector asks for."""


@dataclass
class Served:
    nodes: list[Node]
    devices: list[PublishedDevice]


def start_pod(
    box: Sandbox, name: str, resource_claim: str = "", id: str = "", **values: Any
) -> None:
    """The pod gets a ResourceClaim of its own, unless `resource_claim` names one."""
    request = partial(Claim(box).pod_values, name=resource_claim, id=id)
    box.apply("pod", name=name, **asking_for(box, GPU, 1, request), **values)


def known_devices(box: Sandbox) -> list[PublishedDevice]:
    hosts = {node.name for node in gpu_nodes_among(box.facts, box.node_set.selector)}
    found = [each for each in claims.devices(box.facts) if each.node in hosts]
    return [each for each in found if each.whole] or found


@given("machines that serve their GPUs by resource claim")
@provides_nodes(choices.CLAIM_NODES, gives=(Prop.CLAIM_NODES,))
def claim_nodes(context: Context) -> None:
    """It uses existing nodes, and launches none."""


@given("a pod holds a GPU by claim")
@needs(after=(Prop.CLAIM_NODES,), gives=(Prop.WORKLOAD, Prop.DEVICES, Prop.CLAIMING))
def holds_one(context: Context) -> None:
    box = sandbox(context)
    start_pod(box, MAIN, resource_claim=MAIN)
    running(box)
    sees_allocated(context)


@given("another pod waits for that very GPU")
@needs(after=(Prop.CLAIMING,))
def waits_for_it(context: Context) -> None:
    box = sandbox(context)
    require_unshared_claims(box)
    (device,) = allocation(box, pod_of(box))
    if not device.id:
        raise BeyondKubevet("its driver gives a slice no id before that is claimed")
    start_pod(box, SECOND, resource_claim=SECOND, id=box.remember(Wanted(device.id)))
    box.eventually(box.pods(SECOND), Every(checks.turned_away(claims.NONE_FREE)), within="reaction")


@when("a pod claims a GPU")
@needs(after=(Prop.CLAIM_NODES,), gives=(Prop.WORKLOAD, Prop.DEVICES, Prop.CLAIMING))
def claims_one(context: Context) -> None:
    start_pod(sandbox(context), MAIN)


@when("two pods each claim a GPU")
@needs(after=(Prop.CLAIM_NODES,), gives=(Prop.WORKLOAD, Prop.DEVICES, Prop.CLAIMING))
def claim_one_each(context: Context) -> None:
    box = sandbox(context)
    require_unshared_claims(box)
    if len(known := known_devices(box)) == 1:
        raise Absent("the nodes that serve claims have one GPU in all; it runs where they have two")
    if known and len(free := claims.free(box.client, known)) < 2:
        raise Inconclusive(
            f"only {len(free)} of the GPUs can be claimed; run it when there is room"
        )
    for name in (MAIN, SECOND):
        start_pod(box, name)


@when("two pods share one claim")
@needs(after=(Prop.CLAIM_NODES,), gives=(Prop.WORKLOAD, Prop.DEVICES, Prop.CLAIMING))
def share_one(context: Context) -> None:
    box = sandbox(context)
    for name in (MAIN, probes.SHARER):
        start_pod(box, name, resource_claim="shared")


@when("a pod claims one particular GPU by its id")
@needs(after=(Prop.CLAIM_NODES,), gives=(Prop.WORKLOAD, Prop.DEVICES, Prop.CLAIMING))
def claims_by_id(context: Context) -> None:
    """It asks for the last free GPU, since the scheduler would take the first anyway."""
    box = sandbox(context)
    if not (named := [each for each in known_devices(box) if each.id]):
        raise NotNow("no GPU with an id is published; it runs while there is one")
    if not (free := claims.free(box.client, named)):
        raise Inconclusive("every GPU is claimed; run it when there is room")
    if len(free) == 1:
        box.note(
            "one GPU was free, which the claim would have got with any selector.", NoteKind.WEAKER
        )
    start_pod(box, MAIN, resource_claim=MAIN, id=box.remember(Wanted(free[-1].id)))


@when("a pod claims a GPU with an id that none has")
@needs(after=(Prop.CLAIM_NODES,), gives=(Prop.WORKLOAD, Prop.DEVICES, Prop.CLAIMING))
def claims_in_vain(context: Context) -> None:
    """The pod would also accept a new node of the same group, unless that is a large instance."""
    box = sandbox(context)
    place = box.node_set.place()
    example = gpu_nodes_among(box.facts, box.node_set.selector)[0]
    if launchable := special.launchable_like(box.facts, box.settings, example):
        terms = place["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
        terms.append({"matchExpressions": launchable})
    else:
        box.note(
            "no autoscaler may launch such a node here, so only the scheduler was judged.",
            NoteKind.WEAKER,
        )
    start_pod(box, MAIN, resource_claim=MAIN, id=NO_SUCH_GPU, fate="waits", place=place)


@when("the first pod ends")
@needs(after=(Prop.CLAIMING,))
def first_ends(context: Context) -> None:
    box = sandbox(context)
    box.remove(made(box, "Pod"))


@when("every node that serves GPUs is looked at")
@needs("claim-driver", gives=(Prop.SERVING,))
def look_at_serving(context: Context) -> None:
    box = sandbox(context)
    slices = list(box.client.each(kinds.RESOURCE_SLICE))
    devices = published.devices_in(slices)
    if not (hosts := {each.node for each in devices}):
        raise NotNow("no node publishes a GPU at the moment; it runs while one does")
    nodes = [n for n in box.client.each(kinds.NODE, labels=TEAMS_NODES) if n.name in hosts]
    suspects = {node.name: node for node in nodes if published.by_plugin(node)}
    box.observed += [*suspects.values(), *(s for s in slices if s.spec.get("nodeName") in suspects)]
    box.remember(Served(nodes, devices))
    box.note(f"Nodes that publish GPUs for claims: {len(nodes)}.")


@then("it sees the very GPU that was allocated")
@needs(after=(Prop.CLAIMING,))
def sees_allocated(context: Context, name: str = MAIN) -> None:
    box = sandbox(context)
    pods = Every(sees_what_it_asked_for())
    (pod,) = box.eventually(box.pods(name), pods, within=box.node_set.deadline)
    devices = allocation(box, pod)
    box.now(pod, sees_just(box.watch(kinds.RESOURCE_CLAIM)(), devices))
    seen = probes.devices_seen(pod)
    if not (devices[0].id and seen and seen[0].startswith(("GPU-", "MIG-"))):
        box.note("the driver or the container gave no id, so none was compared.", NoteKind.WEAKER)


@then("each sees a different GPU, the one that was allocated")
@needs(after=(Prop.CLAIMING,))
def see_two(context: Context) -> None:
    box = sandbox(context)
    for name in (MAIN, SECOND):
        sees_allocated(context, name)
    box.now(pod_of(box, SECOND), apart_from(pod_of(box)))


@then("both see the one GPU that was allocated")
@needs(after=(Prop.CLAIMING,))
def see_one(context: Context) -> None:
    for name in (MAIN, probes.SHARER):
        sees_allocated(context, name)


@then("it gets that GPU")
@then("the waiting pod gets that GPU")
@needs(after=(Prop.CLAIMING,))
def gets_wanted(context: Context) -> None:
    box = sandbox(context)
    name = SECOND if ("Pod", SECOND) in box.made else MAIN
    sees_allocated(context, name)
    box.now(allocation(box, pod_of(box, name)), Every(has_id(box.recall(Wanted))))


@then("it stays without a GPU, and no machine is launched for it")
@needs(after=(Prop.CLAIMING,))
def stays_without(context: Context) -> None:
    """The scheduler declines, and no autoscaler acts for `hold.consolidation`."""
    box = sandbox(context)
    declined = Every(gets_nothing(box.watch(kinds.EVENT)))
    chain = (claim_links.claim_selected, claim_links.launch_in_vain, *WORKLOAD)
    box.eventually(box.pods(MAIN), declined, within="reaction", chain=chain)
    box.consistently(box.pods(MAIN), declined, during="consolidation", chain=chain)


@then("its claim lets go of the GPU")
@needs(after=(Prop.CLAIMING,))
def released(context: Context) -> None:
    box = sandbox(context)
    box.eventually(
        box.named(kinds.RESOURCE_CLAIM, MAIN, box.namespace),
        Every(unallocated()),
        within="reaction",
        chain=(claim_links.claim_released,),
    )


@then("none hands out a GPU through both a device plugin and a driver for claims")
@needs(after=(Prop.SERVING,))
def served_once(context: Context) -> None:
    box = sandbox(context)
    served = box.recall(Served)
    twice = (node for node in served.nodes if any(claim_links.served_twice([node], served.devices)))
    with blaming(lambda: (group_words(node, box.facts.platforms) for node in twice)):
        box.now(served, each_once(), chain=(claim_links.served_once,))


def allocation(box: Sandbox, pod: Pod) -> list[PublishedDevice]:
    def found() -> list[PublishedDevice]:
        resource_claims = box.watch(kinds.RESOURCE_CLAIM)()
        return published.allocated_to(pod, resource_claims, published_on(box, pod.node))

    return box.eventually(
        found, Every(anything("a published device that the pod's claim names")), within="reaction"
    )


@matcher("a pod that sees the GPU of its ResourceClaim")
def sees_just(pod: Pod, resource_claims: list[Obj], devices: list[PublishedDevice]) -> str | None:
    return claim_links.other_than_allocated(pod, resource_claims, devices)


@matcher("the GPU {id}")
def has_id(device: PublishedDevice, id: str) -> str | None:
    return None if device.id == id else f"it was allocated {device.id}"


@matcher("a pod that gets neither a GPU nor a node")
def gets_nothing(pod: Pod, events: Callable[[], list[Event]]) -> str | None:
    if launches := events_about(events(), pod, "Nominated", "TriggeredScaleUp"):
        return Final(f"{pod.name} was given a node: {launches[0].message}")
    return checks.turned_away(claims.NONE_FREE).objection(pod)


@matcher("a ResourceClaim with no allocated device")
def unallocated(resource_claim: Obj) -> str | None:
    return f"{resource_claim} is still allocated" if published.given_to(resource_claim) else None


@matcher("each GPU to be served in one way")
def each_once(served: Served) -> str | None:
    return "; ".join(claim_links.served_twice(served.nodes, served.devices)) or None
