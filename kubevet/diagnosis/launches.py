"""Links from a pod that needs a new node to a node that has joined."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import declined, scale_ups
from kubevet.cluster.names import FATE, SANDBOX
from kubevet.cluster.objects import Event, Node, Obj, Pod, events_about
from kubevet.cluster.selectors import untolerated
from kubevet.diagnosis.links import Finding, Findings, OperatorAdvice, broken, link, ok
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.errors import Inconclusive

REFUSAL = "InsufficientCapacityError"
NO_TYPES = "NoCompatibleInstanceTypes"
UNAVAILABLE_FOR = timedelta(minutes=3)
"""After a refused launch, Karpenter treats those instance types as unavailable for this long."""
DECLINED_SECONDS = 90
"""cluster-autoscaler has looked at a pod nine times by then."""
DEAD_INSTANCES = 3
"""Once so many instances in a row have gone without joining, the next would only cost more."""
_MAY_PASS = re.compile(r"backoff|max |not ready|limit")


def nominated(events: Iterable[Event]) -> list[str]:
    """The NodeClaims on which Karpenter expects the pods of these events to run."""
    messages = " ".join(event.message for event in events if event.reason == "Nominated")
    return re.findall(r"nodeclaim/([\w.-]+)", messages)


def _launched(snapshot: Snapshot) -> list[Node]:
    return [
        node_claim
        for node_claim in snapshot.ever(kinds.NODE_CLAIM)
        if node_claim.status.get("providerID")
    ]


def _asked(snapshot: Snapshot) -> list[Event]:
    return [each for pod in snapshot.pods for each in snapshot.events(pod, "TriggeredScaleUp")]


def _any_joined(snapshot: Snapshot) -> bool:
    return bool(snapshot.ever(kinds.NODE)) or any(pod.node for pod in snapshot.ever(kinds.POD))


def unready_pools(snapshot: Snapshot, for_good: re.Pattern[str] | None = None) -> Findings:
    """`for_good` matches the reasons of NodeClass conditions that waiting cannot fix."""
    for pool in (each for each in snapshot.of(kinds.NODE_POOL) if not each.ready):
        kind = pool.get("spec", "template", "spec", "nodeClassRef", "kind")
        classes = [each for each in snapshot.objects if each.kind.name == kind]
        faults = [(each, c) for each in classes for c in each.conditions.values() if not c.true]
        yield broken(
            f"{pool} is not ready",
            pool.condition("Ready") if pool.conditions else "no controller has looked at it",
            *(f"{node_class}: {condition}" for node_class, condition in faults),
            final=any(for_good and for_good.search(condition.reason) for _, condition in faults),
        )


@link(
    "pool-ready",
    OperatorAdvice("Read the conditions of the NodePool and its NodeClass, and Karpenter's log."),
    kinds.NODE_POOL,
)
def pool_ready(snapshot: Snapshot) -> Findings:
    return unready_pools(snapshot)


@link("pool-admits", "Compare the pool's requirements with the instance types that the region has.")
def pool_admits(snapshot: Snapshot) -> Findings:
    return (finding for _, finding in pools_without_types(snapshot))


def pools_without_types(snapshot: Snapshot) -> Iterator[tuple[Obj, Finding]]:
    """Find the NodePools for which Karpenter has no instance type while a pod of ours waits."""
    waiting = [p for p in snapshot.of(kinds.POD) if snapshot.own(p) and not p.node]
    if not waiting or snapshot.ever(kinds.NODE_CLAIM):
        return
    # Events outlast their cause, and Karpenter repeats this one at most once a minute.
    since = min(pod.created for pod in waiting) - UNAVAILABLE_FOR
    recent = [event for event in snapshot.of(kinds.EVENT) if event.last_seen >= since]
    gave_up = any(e.reason == "FailedScheduling" and e.from_karpenter for e in recent)
    refused = [event for event in recent if event.reason == REFUSAL]
    # The team's NodePools come first: if ours copies one that admits no type, that is the cause.
    for pool in sorted(snapshot.of(kinds.NODE_POOL), key=lambda each: SANDBOX in each.labels):
        said, ours = events_about(recent, pool, NO_TYPES), SANDBOX in pool.labels
        if not (said and (ours or gave_up or len(snapshot.of(kinds.NODE_POOL)) > 1)):
            continue
        wanted = pool.get("spec", "template", "spec", "requirements", default=[])
        asks = "; ".join(" ".join([r["key"], r["operator"], *r.get("values", [])]) for r in wanted)
        finding = broken(f"{pool} admits no instance type", said[-1], asks, final=True)
        if refused:
            excuse = f"the cloud has just refused a launch ({refused[-1]})"
            finding = replace(finding, cloud=True, excuse=Inconclusive(f"{excuse}. Try later."))
        yield pool, finding


@link(
    "claim-made",
    OperatorAdvice("Read the autoscaler's log: it saw no node that would suit this pod."),
    kinds.NODE_POOL,
    kinds.POD,
)
def node_claim_made(snapshot: Snapshot) -> Findings:
    if node_claims := snapshot.ever(kinds.NODE_CLAIM):
        yield ok(f"Karpenter made {node_claims[0]}", node_claims[0].created)
    elif asked := _asked(snapshot):
        yield ok("cluster-autoscaler asked for a node", asked[0].created)
    else:
        for pod in snapshot.pending:
            # With a node in view, later links tell more, unless the autoscaler blames the group.
            in_vain = declined(pod, snapshot.events(pod)) and _is_full(snapshot, pod)
            if pod.unschedulable and (in_vain or not snapshot.of(kinds.NODE)):
                events = snapshot.events(pod, "FailedScheduling", "NotTriggerScaleUp")
                latest = {event.source: event for event in events}
                text = f"no node suits pod {pod.name}, and no new node was requested"
                finding = broken(text, *latest.values() or [pod.summary], pods=[pod])
                finding = replace(finding, advice=_advice_on_no_launch(snapshot, latest))
                is_settled = _suits_no_group(snapshot, pod)
                yield replace(finding, final_after=DECLINED_SECONDS if is_settled else None)


def _suits_no_group(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether cluster-autoscaler objects to the pod itself, and no node could take it."""
    verdict = declined(pod, snapshot.events(pod))
    return bool(verdict and not (_MAY_PASS.search(verdict.message) or snapshot.of(kinds.NODE)))


def _is_full(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether every node in the snapshot is Ready, and would take the pod if it had room."""
    return all(
        node.ready
        and not untolerated(pod.spec, node.taints)
        and all(node.allocatable.get(name) for name in pod.requests)
        for node in snapshot.of(kinds.NODE)
    )


def at_its_limits(pool: Obj, event: Event) -> bool:
    """Whether Karpenter's event on a pod blames the NodePool's limits.

    The event's message has one part for each NodePool.
    """
    names_it = re.compile(rf'[="]{re.escape(pool.name)}[)"]')
    return any("limits" in part and names_it.search(part) for part in event.message.split("; "))


def _advice_on_no_launch(snapshot: Snapshot, by_source: dict[str, Event]) -> str:
    if not any(e.from_karpenter or e.reason == "NotTriggerScaleUp" for e in by_source.values()):
        return "No autoscaler has reported on this pod. Read the log of the one for these nodes."
    for pool in snapshot.of(kinds.NODE_POOL):
        if any(at_its_limits(pool, event) for event in by_source.values()):
            return f"{pool} has reached its limits, {pool.spec.get('limits')}."
    return ""


@link(
    "launch-needed",
    OperatorAdvice("Read the autoscaler's log for why it launched, and check the pool's limits."),
    kinds.NODE_CLAIM,
)
def launch_needed(snapshot: Snapshot) -> Findings:
    pods = [pod for pod in snapshot.ever(kinds.POD) if snapshot.own(pod)]
    deserving = [pod for pod in pods if pod.labels.get(FATE) != "waits"]
    events = [event for pod in pods for event in snapshot.events(pod, "TriggeredScaleUp")]
    # A deleted NodeClaim that never registered was replaced, so it is no extra launch.
    # Nor is the replacement of a drifted one.
    node_claims = [
        each
        for each in snapshot.ever(kinds.NODE_CLAIM)
        if each.condition("Registered").true or not (each.terminating or snapshot.gone(each))
        if not each.condition("Drifted").true
    ]
    # cluster-autoscaler asks again for as long as the pod cannot use the new nodes.
    added = 0 if snapshot.pending else scale_ups(events, len(snapshot.of(kinds.NODE)))
    if pods and (count := len(node_claims) or added) > len(deserving):
        yield broken(
            f"{count} launched, where the pods could use at most {len(deserving)}",
            *(f"{node_claim} {node_claim.instance_type}" for node_claim in node_claims),
            *events,
            *(f"{p} is limited to {p.spec.get('limits')}" for p in snapshot.of(kinds.NODE_POOL)),
        )


def refusals(snapshot: Snapshot) -> list[Event]:
    """The events in which the cloud refused a launch, and that no successful launch followed."""
    found = [e for each in snapshot.ever(kinds.NODE_CLAIM) for e in snapshot.events(each, REFUSAL)]
    if not (launched := _launched(snapshot)):
        return found
    latest = max(each.created for each in launched)
    return [event for event in found if event.created > latest and snapshot.pending]


def cloud_refusal(said: object, *, quota: bool) -> Finding:
    text = f"the cloud refused: {'quota' if quota else 'no capacity'}"
    cure = "Raise the account's quota." if quota else "Try later, or allow other zones."
    return replace(
        broken(text, said, final=quota),
        cloud=True,
        excuse=Inconclusive(f"{text} ({said}). {cure}"),
        advice=f"The cluster asked correctly. {cure}",
    )


@link(
    "instance-launched",
    OperatorAdvice("Read the autoscaler's log, and check its rights in the cloud account."),
    kinds.NODE_CLAIM,
    kinds.NODE_POOL,
)
def instance_launched(snapshot: Snapshot) -> Findings:
    if refused := refusals(snapshot):
        yield cloud_refusal(refused[-1], quota="quota" in refused[-1].message.lower())
    if launched := _launched(snapshot):
        at = launched[0].condition("Launched").since
        yield ok(f"the cloud launched a {launched[0].instance_type}", at)
        return
    for node_claim in snapshot.of(kinds.NODE_CLAIM):
        yield broken(f"no instance was launched for {node_claim}", node_claim.condition("Launched"))


@link(
    "node-registered",
    "Read the instance's console output; check its image, user data and role.",
    kinds.NODE_CLAIM,
    kinds.NODE_POOL,
)
def node_registered(snapshot: Snapshot) -> Findings:
    launched = _launched(snapshot)
    replaced = [each for each in launched if each.terminating or snapshot.gone(each)]
    joined = _any_joined(snapshot) or any(each.condition("Registered").true for each in launched)
    if replaced and snapshot.pending and not joined:
        said = (f"{each}: {each.condition('Registered')}" for each in replaced[-2:])
        # A NodeClaim with a warning was refused, and the next may be tried elsewhere.
        final = sum(not snapshot.warnings(each) for each in replaced) >= DEAD_INSTANCES
        text = f"{len(launched)} instance(s) were launched, and none joined"
        yield broken(text, *said, final=final)
    for node_claim in snapshot.of(kinds.NODE_CLAIM):
        if (registered := node_claim.condition("Registered")).true:
            yield ok(f"node {node_claim.status.get('nodeName')} joined", registered.since)
        elif snapshot.pending or registered.status == "False":
            final = registered.reason == "UnregisteredTaintNotFound"
            text = f"the instance of {node_claim} has not registered"
            yield broken(text, registered, final=final)
    if snapshot.pending and (asked := _asked(snapshot)) and not _any_joined(snapshot):
        yield broken("the node that was asked for has not joined the cluster", *asked)
