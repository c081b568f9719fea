"""Recognises the purpose of a taint by its key and value."""

import re

from kubevet.cluster.objects import Json, Node

# cluster-autoscaler models a group's next node on an existing one, but ignores this prefix.
MAINTENANCE = "status-taint.cluster-autoscaler.kubernetes.io/kubevet-maintenance"
CORDON = "node.kubernetes.io/unschedulable"
"""Kubernetes sets and removes this taint a moment after a node's `spec.unschedulable`."""
_CONDITION = re.compile(
    r"node\.kubernetes\.io/|node\.cloudprovider\.|karpenter\.sh/|kubevet\.dev/|.*ClusterAutoscaler"
    r"|status-taint\.cluster-autoscaler\."
)
_BEING_REMOVED = re.compile(r"\b(maintenance|termination|draining|cordoned)\b")
# Agents use keys like `node.cilium.io/agent-not-ready`. The prefixes are Kubernetes' own.
_STARTUP = re.compile(
    r"(not-?|un)ready|uninitiali[sz]ed|startup|^readiness\.k8s\.io/|^ignore-taint\.", re.IGNORECASE
)


def is_condition(taint: Json) -> bool:
    """Whether it reports the node's state, such as that it is not ready or is being removed."""
    is_being_removed = _BEING_REMOVED.search(taint["key"]) or taint.get("value") == "unschedulable"
    return bool(is_being_removed or _CONDITION.match(taint["key"]))


def is_startup(taint: Json) -> bool:
    """Whether an agent on the node should remove it, once it is ready."""
    return bool(_STARTUP.search(taint["key"])) and not is_condition(taint)


def startup_taints_on(node: Node, node_claim: Node | None) -> list[Json]:
    declared = {t["key"] for t in node_claim.spec.get("startupTaints", [])} if node_claim else set()
    return [taint for taint in node.taints if is_startup(taint) or taint["key"] in declared]


def written(taint: Json) -> str:
    """The taint as kubectl prints it."""
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint['key']}{value}:{taint['effect']}"
