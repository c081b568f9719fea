"""Links from a request for a machine to a node that is ready."""

import re
from dataclasses import replace
from itertools import pairwise

from kubevet.cluster import kinds
from kubevet.cluster.names import FATE
from kubevet.cluster.objects import Event, Node
from kubevet.diagnosis.links import Findings, broken, link, ok
from kubevet.diagnosis.snapshot import Snapshot

REFUSAL = "InsufficientCapacityError"
_QUOTA = re.compile(r"LimitExceeded|CountExceeded|quota", re.IGNORECASE)
_MISCONFIGURED = re.compile(
    r"(AMI|Subnets|SecurityGroups)NotFound|UnsupportedAlias|AuthCheckFailed"
)


def scale_ups(events: list[Event]) -> int:
    """How many nodes cluster-autoscaler added, by `pod triggered scale-up: [{GROUP 1->2 ...`."""
    steps = {
        (group, size)
        for event in events
        if event.reason == "TriggeredScaleUp"
        for group, old, new in re.findall(r"\{(\S+) (\d+)->(\d+)", event.message)
        for size in range(int(old), int(new))
    }
    return len(steps)


def lost_readiness(versions: list[Node]) -> Node | None:
    """The first version that is not Ready after one that was."""
    return next((new for old, new in pairwise(versions) if old.ready > new.ready), None)


def _launched(snapshot: Snapshot) -> list[Node]:
    return [claim for claim in snapshot.ever(kinds.NODE_CLAIM) if claim.status.get("providerID")]


def _asked(snapshot: Snapshot) -> list[Event]:
    return [each for pod in snapshot.pods for each in snapshot.events(pod, "TriggeredScaleUp")]


def _any_joined(snapshot: Snapshot) -> bool:
    return bool(snapshot.ever(kinds.NODE)) or any(pod.node for pod in snapshot.ever(kinds.POD))


@link("pool-ready", "Read the conditions of the NodePool and its NodeClass; is Karpenter running?")
def pool_ready(snapshot: Snapshot) -> Findings:
    classes = [*snapshot.of(kinds.EC2_CLASS), *snapshot.of(kinds.KWOK_CLASS)]
    faults = [(each, c) for each in classes for c in each.conditions.values() if not c.true]
    for pool in snapshot.of(kinds.NODE_POOL):
        if not pool.ready:
            yield broken(
                f"{pool} is not ready",
                pool.condition("Ready") if pool.conditions else "no controller has looked at it",
                *(f"{node_class}: {condition}" for node_class, condition in faults),
                final=any(_MISCONFIGURED.search(condition.reason) for _, condition in faults),
            )


@link("claim-made", "Read the autoscaler's log: it saw no machine that would suit this pod.")
def claim_made(snapshot: Snapshot) -> Findings:
    if claims := snapshot.ever(kinds.NODE_CLAIM):
        yield ok(f"Karpenter made {claims[0]}", claims[0].created)
    elif asked := _asked(snapshot):
        yield ok("cluster-autoscaler asked for a machine", asked[0].created)
    elif not snapshot.of(kinds.NODE):
        for pod in snapshot.pending:
            if pod.unschedulable:
                events = snapshot.events(pod, "FailedScheduling", "NotTriggerScaleUp")
                latest = {event.source: event for event in events}
                text = f"no node suits pod {pod.name}, and no machine was requested"
                yield broken(text, *latest.values() or [pod.summary])


@link(
    "launch-needed", "Read the autoscaler's log for why it launched, and check the pool's limits."
)
def launch_needed(snapshot: Snapshot) -> Findings:
    pods = [pod for pod in snapshot.ever(kinds.POD) if snapshot.own(pod)]
    deserving = [pod for pod in pods if pod.labels.get(FATE) != "waits"]
    events = [event for pod in pods for event in snapshot.events(pod, "TriggeredScaleUp")]
    claims = {c.uid: c for c in (*_launched(snapshot), *snapshot.of(kinds.NODE_CLAIM))}.values()
    if pods and (count := len(claims) or scale_ups(events)) > len(deserving):
        yield broken(
            f"{count} launched, where the pods could use at most {len(deserving)}",
            *(f"{claim} {claim.instance_type}" for claim in claims),
            *events,
            *(f"{p} is limited to {p.spec.get('limits')}" for p in snapshot.of(kinds.NODE_POOL)),
        )


@link("instance-launched", "Read the autoscaler's log, and check its rights in the cloud account.")
def instance_launched(snapshot: Snapshot) -> Findings:
    if launched := _launched(snapshot):
        at = launched[0].condition("Launched").since
        yield ok(f"the cloud launched a {launched[0].instance_type}", at)
        return
    refusals = [
        *(e for claim in snapshot.ever(kinds.NODE_CLAIM) for e in snapshot.events(claim, REFUSAL)),
        *(e for pod in snapshot.pending for e in snapshot.events(pod, "FailedScaleUp")),
    ]
    for event in refusals[-1:]:
        quota = bool(_QUOTA.search(event.message))
        yield replace(
            broken(f"the cloud refused: {'quota' if quota else 'no capacity'}", event, final=quota),
            cloud=True,
            advice="The cluster asked correctly. "
            + ("Raise the account's quota." if quota else "Try later, or allow other zones."),
        )
    for claim in snapshot.of(kinds.NODE_CLAIM):
        yield broken(f"no instance was launched for {claim}", claim.condition("Launched"))


@link("node-registered", "Read the instance's console output; check its image, user data and role.")
def node_registered(snapshot: Snapshot) -> Findings:
    for claim in snapshot.of(kinds.NODE_CLAIM):
        if (registered := claim.condition("Registered")).true:
            yield ok(f"node {claim.status.get('nodeName')} joined", registered.since)
        elif snapshot.pending or registered.status == "False":
            yield broken(f"the machine of {claim} never registered", registered)
    if snapshot.pending and (asked := _asked(snapshot)) and not _any_joined(snapshot):
        yield broken("the machine that was asked for never joined the cluster", *asked)


@link("node-ready", "Read the kubelet's log; check the memory reserved for it, and the CNI.")
def node_ready(snapshot: Snapshot) -> Findings:
    for node in snapshot.of(kinds.NODE):
        if node.terminating:
            continue
        if down := lost_readiness(snapshot.versions(node)):
            yield broken(f"node {node.name} stopped being Ready", down.condition("Ready"))
        elif node.ready:
            yield ok(f"node {node.name} became Ready", node.condition("Ready").since)
        else:
            yield broken(f"node {node.name} is not Ready", node.condition("Ready"))


@link("node-initialized", "Karpenter never removes such a node. Check its start-up taints.")
def node_initialized(snapshot: Snapshot) -> Findings:
    for claim in snapshot.of(kinds.NODE_CLAIM):
        if not (claim.terminating or claim.condition("Initialized").true):
            yield broken(f"{claim} is not initialized", claim.condition("Initialized"))


@link("services-ready", "Read that pod's log: it may not suit the node's image or kernel.")
def services_ready(snapshot: Snapshot) -> Findings:
    for node in snapshot.of(kinds.NODE):
        for pod in snapshot.on(node):
            if pod.daemon and not pod.healthy:
                image = node.get("status", "nodeInfo", "osImage")
                yield broken(f"{pod} is not ready", pod.summary, f"{node.name} runs {image}")


def release(version: str) -> tuple[int, ...]:
    """`v1.34.3-eks-1` is (1, 34, 3)."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def kubelet_version(node: Node) -> str:
    return str(node.get("status", "nodeInfo", "kubeletVersion", default=""))


@link("node-replaced", "Check that node's pool: drift, its budgets, or a pinned image.")
def node_replaced(snapshot: Snapshot) -> Findings:
    nodes = sorted(snapshot.of(kinds.NODE), key=lambda node: release(kubelet_version(node)))
    if nodes and (old := kubelet_version(nodes[0])) != (new := kubelet_version(nodes[-1])):
        yield broken(f"node {nodes[0].name} still runs {old}", f"{nodes[-1].name} runs {new}")
