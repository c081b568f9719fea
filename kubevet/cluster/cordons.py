"""kubevet's cordon, and how to tell it from someone else's."""

from kubevet.cluster.names import CORDONED
from kubevet.cluster.objects import Json, Node, dig


def closing(node: Node, holder: str) -> Json:
    """Return the patch that cordons a node. A cordon that it has already stays whose it is."""
    if node.spec.get("unschedulable"):
        return {}
    return {"metadata": {"annotations": {CORDONED: holder}}, "spec": {"unschedulable": True}}


def is_someone_elses(node: Node) -> bool:
    """A cordon is kubevet's only if one field manager wrote both it and kubevet's annotation.

    The annotation alone is no proof, since `kubectl uncordon` leaves it in place.
    """
    written = (each.get("fieldsV1") for each in node.metadata.get("managedFields") or [])
    holders = [each for each in written if "f:unschedulable" in dig(each, "f:spec", default={})]
    marks = (dig(each, "f:metadata", "f:annotations", default={}) for each in holders)
    is_ours = CORDONED in node.annotations and all(f"f:{CORDONED}" in each for each in marks)
    return bool(node.spec.get("unschedulable")) and not is_ours
