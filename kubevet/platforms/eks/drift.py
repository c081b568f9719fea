"""Drift by what a node class resolves to, as in aws/karpenter-provider-aws v1.14.0,
pkg/cloudprovider/drift.go.
"""

from kubevet.cluster.names import ZONE
from kubevet.cluster.objects import Node, Obj
from kubevet.cluster.selectors import satisfies

IMAGES, SUBNETS = "amiSelectorTerms", "subnetSelectorTerms"
GROUPS, RESERVATIONS = "securityGroupSelectorTerms", "capacityReservationSelectorTerms"
UNHASHED = (IMAGES, SUBNETS, GROUPS, RESERVATIONS, "ipPrefixCount")
_RESERVATION = "karpenter.k8s.aws/capacity-reservation-id"


def by_network(node_claim: Node, before: Obj, after: Obj, subnet: str) -> dict[str, bool]:
    """An instance that has not drifted has all its class's groups, and one of its subnets."""
    found = {}
    if _ids(before, "securityGroups") != _ids(after, "securityGroups"):
        found[f"spec.{GROUPS}"] = True
    zone = node_claim.labels.get(ZONE)
    in_zone = {each["id"] for each in before.status.get("subnets") or [] if each["zone"] == zone}
    possible = in_zone & {subnet} or in_zone
    if lost := possible - _ids(after, "subnets"):
        found[f"spec.{SUBNETS}"] = lost == possible
    return found


def by_instance(node_claim: Node, before: Obj, after: Obj) -> dict[str, bool]:
    found = {}
    as_it_is = (node_claim.status.get("imageID"), _image_for(node_claim, before))
    if _image_for(node_claim, after) not in as_it_is:
        found[f"spec.{IMAGES}"] = True
    lost = _ids(before, "capacityReservations") - _ids(after, "capacityReservations")
    if node_claim.labels.get(_RESERVATION) in lost:
        found[f"spec.{RESERVATIONS}"] = True
    return found


def _image_for(node_claim: Node, node_class: Obj) -> str:
    """An instance type gets the first image whose requirements it meets."""
    for image in node_class.status.get("amis") or []:
        if all(satisfies(node_claim.labels, each) for each in image.get("requirements") or []):
            return str(image["id"])
    return ""


def _ids(node_class: Obj, field: str) -> set[str]:
    return {each["id"] for each in node_class.status.get(field) or []}
