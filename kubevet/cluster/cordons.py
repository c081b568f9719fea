"""Whose cordon a node has."""

from kubevet.cluster.names import CORDONED
from kubevet.cluster.objects import Node, dig


def is_someone_elses(node: Node) -> bool:
    """Our annotation outlasts `kubectl uncordon`, so it must share a manager with the cordon."""
    written = (each.get("fieldsV1") for each in node.metadata.get("managedFields") or [])
    holders = [each for each in written if "f:unschedulable" in dig(each, "f:spec", default={})]
    marks = (dig(each, "f:metadata", "f:annotations", default={}) for each in holders)
    is_ours = CORDONED in node.annotations and all(f"f:{CORDONED}" in each for each in marks)
    return bool(node.spec.get("unschedulable")) and not is_ours
