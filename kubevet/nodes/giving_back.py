"""Whether a node left because its autoscaler scaled it down, and not for some other reason."""

from collections.abc import Callable, Iterable
from typing import Any

from hamcrest.core.matcher import Matcher

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import TO_BE_DELETED
from kubevet.cluster.objects import Node, events_about
from kubevet.diagnosis.chains import SCALE_DOWN
from kubevet.diagnosis.links import Chain
from kubevet.scenario.sandbox import Sandbox

_CONSOLIDATION = ("Empty", "Underutilized")
_TERMINATING = "DisruptionTerminating"


def await_scale_down(
    box: Sandbox,
    source: Callable[[], list[Node]],
    expected: Matcher[Any],
    *,
    plus: float = 0,
    chain: Chain = SCALE_DOWN,
) -> None:
    """A delay that the run's other scenarios cause is not held against the autoscaler."""
    within, by = box.node_set.removal_deadline, box.node_set.postponements
    box.eventually(source, expected, within=within, plus=plus, chain=chain, postponed_by=by)


def scaled_down(history: Iterable[tuple[Node, bool]]) -> set[str]:
    """Return the uids of the nodes that cluster-autoscaler tainted for removal while Ready.

    It also removes nodes that have died, which shows nothing about idle ones.
    """
    return {node.uid for node, _ in history if node.ready and node.tainted(TO_BE_DELETED)}


def is_consolidated(box: Sandbox, node_claim: Node) -> bool:
    """Say whether Karpenter chose the NodeClaim, whose last version this is, as empty or underused.

    Its taint on the node shows nothing, since every node that terminates gets that. Its event
    serves where the NodeClaim has no condition `DisruptionReason`, as in older releases.
    """
    if (chosen := node_claim.condition("DisruptionReason")).true:
        return chosen.reason in _CONSOLIDATION
    fields = f"reason={_TERMINATING},involvedObject.name={node_claim.name}"
    events = box.informer(kinds.EVENT, "default", fields=fields, private=True)()
    said = events_about(events, node_claim)
    return any(reason in event.message for event in said for reason in _CONSOLIDATION)
