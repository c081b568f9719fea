"""Links from a node that has joined to one that is fit for work."""

import re
from dataclasses import replace
from itertools import pairwise

from kubevet.cluster import kinds
from kubevet.cluster.objects import Node
from kubevet.cluster.taints import startup_taints_on, written
from kubevet.diagnosis.containers import in_trouble
from kubevet.diagnosis.links import Findings, OperatorAdvice, broken, link, ok
from kubevet.diagnosis.snapshot import Snapshot


def lost_readiness(versions: list[Node]) -> Node | None:
    """The first version that is not Ready after one that was."""
    return next((new for old, new in pairwise(versions) if old.ready and not new.ready), None)


@link(
    "node-ready",
    OperatorAdvice("Read the kubelet's log; check the memory reserved for it, and the CNI."),
    kinds.NODE,
    kinds.NODE_CLAIM,
)
def node_ready(snapshot: Snapshot) -> Findings:
    for node in snapshot.of(kinds.NODE):
        if node.terminating or node.parked:
            continue
        if down := lost_readiness(snapshot.versions(node)):
            yield broken(f"node {node.name} stopped being Ready", down.condition("Ready"))
        elif node.ready:
            yield ok(f"node {node.name} became Ready", node.condition("Ready").since)
        else:
            yield broken(f"node {node.name} is not Ready", node.condition("Ready"))


@link(
    "startup-taints-gone",
    "Check the DaemonSet that should remove that taint, and its log there.",
    kinds.NODE_CLAIM,
)
def startup_taints_gone(snapshot: Snapshot) -> Findings:
    if not snapshot.pending:
        return
    for node in snapshot.of(kinds.NODE):
        for taint in startup_taints_on(node, snapshot.node_claim_of(node)):
            troubled = (pod for pod in snapshot.on(node) if pod.daemon and not pod.healthy)
            yield broken(
                f"node {node.name} still has the start-up taint {written(taint)}",
                *(f"{pod} is {pod.summary}" for pod in troubled),
            )


@link(
    "node-initialized",
    "Karpenter never removes such a node. Check its start-up taints.",
    kinds.NODE_CLAIM,
    kinds.NODE,
)
def node_initialized(snapshot: Snapshot) -> Findings:
    for node_claim in snapshot.of(kinds.NODE_CLAIM):
        if not (node_claim.terminating or node_claim.condition("Initialized").true):
            yield broken(f"{node_claim} is not initialized", node_claim.condition("Initialized"))


@link(
    "services-ready", "Read that pod's log: it may not suit the node's image or kernel.", kinds.NODE
)
def services_ready(snapshot: Snapshot) -> Findings:
    for node in snapshot.of(kinds.NODE):
        for pod in snapshot.on(node):
            if pod.daemon and not pod.healthy:
                finding = in_trouble(snapshot, pod, f"{pod} is not ready")
                system = f"{node.name} runs {node.system}"
                yield replace(finding, evidence=(*finding.evidence, system))


def version_numbers(version: str) -> tuple[int, ...]:
    """`v1.34.3-custom.1` is (1, 34, 3)."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def kubelet_version(node: Node) -> str:
    return str(node.get("status", "nodeInfo", "kubeletVersion", default=""))


@link("node-replaced", "Check that node's pool: drift, its budgets, or a pinned image.", kinds.NODE)
def node_replaced(snapshot: Snapshot) -> Findings:
    nodes = sorted(snapshot.of(kinds.NODE), key=lambda node: version_numbers(kubelet_version(node)))
    if not nodes:
        return
    old, new = kubelet_version(nodes[0]), kubelet_version(nodes[-1])
    if old != new:
        yield broken(f"node {nodes[0].name} still runs {old}", f"{nodes[-1].name} runs {new}")
