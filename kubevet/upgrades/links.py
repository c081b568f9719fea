"""Links from a changed NodePool to new nodes in place of the old ones."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from kubevet.cluster import kinds
from kubevet.cluster.names import CANDIDATE, DO_NOT_DISRUPT
from kubevet.cluster.objects import Node, Obj
from kubevet.diagnosis import launches, nodes
from kubevet.diagnosis.links import (
    Chain,
    Finding,
    Findings,
    Link,
    OperatorAdvice,
    Stage,
    broken,
    link,
    ok,
)
from kubevet.diagnosis.snapshot import Snapshot

History = Iterable[tuple[Node, bool]]
Diagnose = Callable[[Chain, Snapshot], list[Finding]]
_STARTING: Chain = (
    Stage.POOL,
    launches.pool_ready,
    Stage.LAUNCH,
    launches.instance_launched,
    nodes.node_ready,
    Stage.DEVICES_OFFERED,
)


def is_new(node_claim: Obj) -> bool:
    return CANDIDATE in node_claim.annotations


def drained_too_soon(history: History) -> str | None:
    """Pods may first move between old nodes, so only the last old node must wait for a new one."""
    serving: set[str] = set()
    for each, gone in history:
        if is_new(each):
            if each.ready:
                break
        elif not (gone or each.terminating):
            serving.add(each.uid)
        elif serving == {each.uid}:
            return f"{each} was being drained while no new node was ready"
        else:
            serving.discard(each.uid)
    return None


def too_many_at_once(history: History, limit: int) -> str | None:
    """The count follows kubernetes-sigs/karpenter 1.14.1, pkg/controllers/disruption/helpers.go."""
    going: dict[str, str] = {}
    for each, gone in history:
        chosen = each.terminating or each.condition("DisruptionReason").true
        if chosen and not (gone or each.condition("InstanceTerminating").true):
            going[each.uid] = each.name
        else:
            going.pop(each.uid, None)
        if len(going) > limit:
            return f"{len(going)} node(s) were being replaced at once: {', '.join(going.values())}"
    return None


def drifted_again(node_claim: Node) -> str | None:
    drifted = node_claim.condition("Drifted")
    return f"the new {node_claim} has {drifted}" if is_new(node_claim) and drifted.true else None


def _history(snapshot: Snapshot) -> History:
    return (
        (obj, gone)
        for obj, gone in snapshot.history
        if isinstance(obj, Node) and obj.kind is kinds.NODE_CLAIM
    )


def _old(snapshot: Snapshot) -> list[Node]:
    return [each for each in snapshot.ever(kinds.NODE_CLAIM) if not is_new(each)]


def _new(snapshot: Snapshot) -> list[Node]:
    return list(filter(is_new, snapshot.ever(kinds.NODE_CLAIM)))


@link(
    "drift-settled",
    "A real rollout would never end. The condition's reason says what differs from the pool.",
)
def drift_settled(snapshot: Snapshot) -> Findings:
    for again in filter(None, map(drifted_again, _new(snapshot))):
        yield broken(again, final=True)


@link(
    "drift-noticed",
    "Compare the hash annotations of the NodePool and the NodeClaim, and read Karpenter's log.",
    kinds.NODE_POOL,
)
def drift_noticed(snapshot: Snapshot) -> Findings:
    for each in _old(snapshot):
        if any(version.condition("Drifted").true for version in snapshot.versions(each)):
            yield ok(f"Karpenter marked {each} as drifted")
        else:
            yield broken(f"{each} is not marked as drifted, though its pool has changed")


@link(
    "rollout-begun",
    OperatorAdvice(
        "Read Karpenter's log. "
        "It disrupts nothing while any NodeClaim in the cluster is unlaunched."
    ),
    kinds.NODE_POOL,
    kinds.NODE_CLAIM,
    kinds.NODE,
)
def rollout_begun(snapshot: Snapshot) -> Findings:
    new = _new(snapshot)
    if all(each.ready for each in new) and len(new) < len(_old(snapshot)):
        yield broken(f"Karpenter has asked for {len(new)} of {len(_old(snapshot))} replacement(s)")
    else:
        yield ok(f"Karpenter made {new[-1]} as a replacement")


@link(
    "replaced-first",
    "A real rollout would leave pods waiting. Read the old node's events.",
    kinds.NODE_CLAIM,
)
def replaced_first(snapshot: Snapshot) -> Findings:
    if too_soon := drained_too_soon(_history(snapshot)):
        yield broken(too_soon, final=True)


@link(
    "old-drained", "Read the old node's events for what holds its pods.", kinds.NODE, kinds.BUDGET
)
def old_drained(snapshot: Snapshot) -> Findings:
    old = {each.status.get("nodeName") for each in _old(snapshot)}
    for pod in (each for each in snapshot.pods if each.node in old):
        mark = f", and has {DO_NOT_DISRUPT}" if DO_NOT_DISRUPT in pod.annotations else ""
        yield broken(f"pod {pod.name} is still on the old node {pod.node}{mark}")


def paced(limit: int) -> Link:
    @link(
        "rollout-paced",
        OperatorAdvice("Check the budgets as the cluster stored them, and Karpenter's log."),
    )
    def inspect(snapshot: Snapshot) -> Findings:
        if too_many := too_many_at_once(_history(snapshot), limit):
            pools = snapshot.of(kinds.NODE_POOL)
            budgets = (f"{p}: {p.get('spec', 'disruption', 'budgets')}" for p in pools)
            yield broken(too_many, *budgets, final=True)

    return inspect


def _replacement_ready(diagnose: Diagnose, old: Sequence[Node]) -> Link:
    @link(
        "replacement-ready",
        OperatorAdvice("Read the new instance's console output, and the kubelet's log."),
    )
    def inspect(snapshot: Snapshot) -> Findings:
        new = _new(snapshot)
        if not new or (newest := max(new, key=lambda each: each.created)).ready:
            return
        onto, id = newest.annotations[CANDIDATE], newest.status.get("imageID", "")
        image = onto if id in onto else f"{onto} ({id})"
        text = f"the new node on {image} did not become ready"
        unmet = (newest.condition(each) for each in ("Launched", "Registered", "Initialized"))
        finding = broken(
            text, _what_was_kept(snapshot, old), next((c for c in unmet if not c.true), "")
        )
        cause = [each for each in diagnose(_STARTING, snapshot.without(old)) if not each.ok]
        if cause:
            evidence = (finding.evidence[0], cause[0].text, *cause[0].evidence)
            finding = replace(cause[0], text=text, evidence=evidence, default="")
        yield finding

    return inspect


def _what_was_kept(snapshot: Snapshot, old: Sequence[Node]) -> str:
    uids = {each.uid for each in old}
    there = [each for each in snapshot.objects if each.uid in uids and not each.terminating]
    outcome = "was kept" if len(there) == len(old) else "was NOT kept"
    down = [pod for pod in snapshot.pods if not pod.healthy]
    if down:
        workload = f"is down: {down[0].name} is {down[0].summary}"
    else:
        workload = "is still running" if snapshot.pods else "is gone"
    names = ", ".join(each.name for each in old if each.kind is kinds.NODE)
    return f"The old node {names} {outcome}, and its workload {workload}."


def drift(diagnose: Diagnose, old: Sequence[Node]) -> tuple[Link, ...]:
    ready = _replacement_ready(diagnose, old)
    return drift_settled, drift_noticed, replaced_first, rollout_begun, ready


def apart_from(others: Callable[[], Sequence[Node]], inspect: Link) -> Link:
    """Wrap the link so that it ignores those Nodes and NodeClaims."""
    return lambda snapshot: inspect(snapshot.without(others()))
