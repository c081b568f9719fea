"""Leaving a NodePool as the next scenario should find it: with one empty, healthy node."""

from collections.abc import Iterator

from kubevet.cluster import kinds
from kubevet.cluster.objects import Node
from kubevet.cluster.taints import CORDON, written
from kubevet.diagnosis.cleanup import leaving
from kubevet.nodes.own_pool import OwnPool
from kubevet.scenario import checks
from kubevet.scenario.crowding import live_pods_on
from kubevet.scenario.leases import reopen
from kubevet.scenario.waits import Unmet, Waiter

_TROUBLE = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")


def hand_over(pool: OwnPool) -> str:
    """Call this once the scenario's pods are gone. It says why, if no node can be passed on."""
    client = pool.box.client
    for node in client.each(kinds.NODE, labels=pool.selector):
        reopen(client, node)
    nodes = {node.name: node for node in client.each(kinds.NODE, labels=pool.selector)}
    node_claims = list(client.each(kinds.NODE_CLAIM, labels=pool.selector))
    flaws = {
        c: next(_flaws(pool, c, nodes.get(c.status.get("nodeName", ""))), "") for c in node_claims
    }
    if not (sound := [node_claim for node_claim, flaw in flaws.items() if not flaw]):
        return next(iter(flaws.values()), "the pool has none")
    sound.sort(key=lambda node_claim: nodes[node_claim.status["nodeName"]].tainted(CORDON))
    others = [node_claim for node_claim in node_claims if node_claim is not sound[0]]
    return _shed(pool, others) if others else ""


def _flaws(pool: OwnPool, node_claim: Node, node: Node | None) -> Iterator[str]:
    if not node or node_claim.terminating or leaving(node) or node_claim.condition("Drifted").true:
        yield f"{node_claim} is not in service, or is about to be replaced"
        return
    if not node.ready:
        yield f"{node} has {node.condition('Ready')}"
    yield from (f"{node} has {c}" for c in map(node.condition, _TROUBLE) if c.true)
    declared = {CORDON, *(taint["key"] for taint in pool.taints)}
    yield from (f"{node} has {written(t)}" for t in node.taints if t["key"] not in declared)
    if node.spec.get("unschedulable"):
        yield f"{node} is cordoned"
    if (device := pool.blueprint.shape.device) and not node.allocatable.get(device.resource):
        yield f"{node} offers no {device.resource}"
    box = pool.box
    for pod in live_pods_on(box.client, node):
        beside = pod.namespace not in box.namespaces and box.session.owns(pod.namespace)
        # A DaemonSet's pod that is still starting is no worse than one on a new node.
        if (pod.restarts and not pod.healthy) if pod.daemon else not beside:
            yield f"{pod} is on {node}, and is {pod.summary}"


def _shed(pool: OwnPool, node_claims: list[Node]) -> str:
    box = pool.box
    for node_claim in node_claims:
        box.remove(node_claim)
    waiter = Waiter(box.client, box.settings, box.facts)  # the scenario's has stopped watching
    try:
        watches = [waiter.named(kinds.NODE_CLAIM, node_claim.name) for node_claim in node_claims]
        gone = checks.none_left("further NodeClaim")
        waiter.eventually(
            lambda: [c for w in watches for c in w()], gone, within="scale_down", chain=()
        )
    except Unmet as unmet:
        return unmet.seen
    finally:
        waiter.stop_watching()
    return ""
