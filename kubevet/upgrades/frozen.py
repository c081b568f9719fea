"""NodePools, nodes and pods for which Karpenter never replaces a node, whatever budgets allow.

The rules are those of kubernetes-sigs/karpenter v1.14.1, in pkg/controllers/state/statenode.go and
pkg/controllers/disruption/staticdrift.go.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

from kubevet.cluster.names import DO_NOT_DISRUPT, POOL
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.cluster.quantities import amounts
from kubevet.discovery.groups import marks_its_nodes
from kubevet.upgrades.blockers import Blocker


def blockers_in(pool: Obj) -> Iterator[Blocker]:
    if marks_its_nodes(pool):
        cure = "Remove that annotation from its template, and from the nodes that it has"
        yield Blocker(pool, f"marks every node {DO_NOT_DISRUPT}", cure)
    yield from without_spare_node(pool)


def without_spare_node(pool: Obj) -> Iterator[Blocker]:
    replicas, limit = pool.spec.get("replicas"), amounts(pool.spec.get("limits")).get("nodes")
    if replicas and limit is not None and limit <= replicas:
        trouble = f"has {replicas} replicas and limits.nodes {limit}, so no replacement can launch"
        yield Blocker(pool, trouble, f"Raise limits.nodes to {replicas + 1}")


def marked_singly(nodes: Iterable[Node], pools: Iterable[Obj]) -> list[str]:
    """Name the do-not-disrupt nodes of the NodePools that do not mark every node so."""
    unmarked = {pool.name for pool in pools if not marks_its_nodes(pool)}
    return [
        node.name
        for node in nodes
        if node.labels.get(POOL) in unmarked and node.annotations.get(DO_NOT_DISRUPT) == "true"
    ]


def never_ending(pods: Iterable[Pod], long_ago: datetime) -> Iterator[Blocker]:
    """Of the marked pods, those that restart for ever, or that began `long_ago`."""
    for pod in pods:
        if pod.spec.get("restartPolicy", "Always") == "Always" or pod.created < long_ago:
            yield Blocker(
                pod,
                f"is marked {DO_NOT_DISRUPT} and keeps running, on node {pod.node}, "
                "which has no terminationGracePeriod",
                "Use a PodDisruptionBudget in place of the mark, or give the NodePool a "
                "terminationGracePeriod",
                (pod.workload_words,),
            )
