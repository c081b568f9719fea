"""Links for a node's expiry, repair and drain, and for its pods' grace periods."""

import math
from collections.abc import Sequence
from datetime import timedelta

from kubevet.cluster import kinds
from kubevet.cluster.objects import Node, Pod
from kubevet.diagnosis.eviction import seconds_reported
from kubevet.diagnosis.links import Findings, Link, OperatorAdvice, broken, link
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.settings import format_duration, parse_duration

SLACK = 2
"""Seconds of tolerance, since the cluster writes whole seconds, from several clocks."""


def seconds_of(node_claim: Node, field: str) -> float:
    """Return a duration from the NodeClaim's spec, or infinity if it is unset."""
    text = node_claim.spec.get(field, "Never")
    return float("inf") if text == "Never" else parse_duration(text)


def expired_early(node_claim: Node) -> str | None:
    if not (deleted := node_claim.deleted):
        return None
    age = (deleted - node_claim.created).total_seconds()
    if age >= seconds_of(node_claim, "expireAfter") - SLACK:
        return None
    limit = node_claim.spec.get("expireAfter")
    return f"{node_claim} was deleted after {format_duration(age)} of its {limit}"


def cut_short(versions: Sequence[Pod], gone: bool) -> str | None:
    """Say how a pod that runs scripts/linger.sh lost its grace period; None while it runs."""
    pod = versions[-1]
    grace = pod.spec["terminationGracePeriodSeconds"]
    ends = [end for each in versions if (end := each.ended("main"))]
    if not ends:
        return f"pod {pod.name} vanished, and its kubelet never reported its end" if gone else None
    if not (lived := seconds_reported(ends)):
        return f"pod {pod.name} was killed, and reports no SIGTERM before that"
    # It reports once a second.
    if max(lived) < grace - SLACK - 1:
        return f"pod {pod.name} was killed {max(lived)}s after SIGTERM, and is due {grace}s"
    return None


def let_go_early(node_claim: Node, versions: Sequence[Pod]) -> str | None:
    """Karpenter deletes a blocking pod so that its own grace period ends with the NodePool's."""
    told = next(filter(None, (each.deleted for each in versions)), None)
    if not (told and node_claim.deleted):
        return None
    pod, held = versions[-1], max(0, (told - node_claim.deleted).total_seconds())
    drain_seconds = seconds_of(node_claim, "terminationGracePeriod")
    due = drain_seconds - pod.spec["terminationGracePeriodSeconds"]
    if held >= due - SLACK:
        return None
    stayed, allowed = format_duration(held), format_duration(due)
    return f"pod {pod.name} was removed after {stayed}, and may stay for {allowed}"


def _latest(snapshot: Snapshot, node_claim: Node) -> Node:
    return next(each for each in snapshot.ever(kinds.NODE_CLAIM) if each.uid == node_claim.uid)


def _versions(snapshot: Snapshot, pod: Pod) -> list[Pod]:
    return snapshot.versions(next(each for each in snapshot.ever(kinds.POD) if each.uid == pod.uid))


def expired(node_claim: Node) -> Link:
    @link(
        "expired",
        OperatorAdvice("Read Karpenter's log, and check the NodeClaim's expireAfter."),
        kinds.NODE_CLAIM,
    )
    def inspect(snapshot: Snapshot) -> Findings:
        now = _latest(snapshot, node_claim)
        if early := expired_early(now):
            yield broken(early, final=True)
        elif not (now.terminating or snapshot.gone(now)):
            due = now.created + timedelta(seconds=seconds_of(now, "expireAfter"))
            yield broken(f"{now} expired at {due:%H:%M:%S} UTC, and is still in service")

    return inspect


def repaired(node_claim: Node) -> Link:
    @link(
        "repaired",
        "Look at Karpenter's NodeRepair gate, which upgrade.node_repair says is on.",
        kinds.NODE_CLAIM,
        kinds.NODE,
    )
    def inspect(snapshot: Snapshot) -> Findings:
        now = _latest(snapshot, node_claim)
        if not (now.terminating or snapshot.gone(now)):
            yield broken(f"node {now.status.get('nodeName')} is unhealthy, and still in service")

    return inspect


def grace_given(pod: Pod) -> Link:
    @link(
        "grace-given",
        "Check the pool's terminationGracePeriod, and what stops the instance or its kubelet.",
        kinds.NODE_CLAIM,
    )
    def inspect(snapshot: Snapshot) -> Findings:
        versions = _versions(snapshot, pod)
        if short := cut_short(versions, snapshot.gone(pod)):
            yield broken(short, final=True)
        elif not versions[-1].ended("main"):
            yield broken(f"pod {pod.name} has not ended; it is {versions[-1].summary}")

    return inspect


def left_first(
    daemon_versions: Sequence[tuple[Pod, bool]], others: Sequence[tuple[Pod, bool]]
) -> str | None:
    """Each history has a pod's versions, with whether that version marks its removal."""
    ended = min((pod.version for pod, gone in others if gone or pod.finished), default=math.inf)
    for pod, gone in daemon_versions:
        if (gone or pod.terminating) and pod.version < ended:
            return f"pod {pod.name} of a DaemonSet was stopped while {others[0][0].name} still ran"
    return None


def drain_held(node_claim: Node, pod: Pod) -> Link:
    @link("drain-held", "Read the pod's events for what removed it.", kinds.POD, kinds.NODE_CLAIM)
    def inspect(snapshot: Snapshot) -> Findings:
        if early := let_go_early(_latest(snapshot, node_claim), _versions(snapshot, pod)):
            yield broken(early, final=True, pods=[pod])

    return inspect


def drain_ended(pod: Pod) -> Link:
    @link(
        "drain-ended",
        OperatorAdvice("One pod could stall a real rollout for ever. Read Karpenter's log."),
        kinds.NODE_CLAIM,
        kinds.NODE,
    )
    def inspect(snapshot: Snapshot) -> Findings:
        if not (_versions(snapshot, pod)[-1].terminating or snapshot.gone(pod)):
            yield broken(
                f"pod {pod.name} still holds node {pod.node}, past the pool's grace period"
            )

    return inspect
