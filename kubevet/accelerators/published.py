"""The GPUs that NVIDIA's driver publishes in ResourceSlices, and those that a claim was given."""

from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache

from kubevet.accelerators.names import MIG, NVIDIA_DRIVER, NVIDIA_GPU, is_nvidia_resource
from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Json, Kind, Node, Obj, Pod, dig
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.permissions import READ, rights

RIGHTS = [
    *rights(READ, "deviceclasses resourceslices", kinds.RESOURCE_CLAIM.group),
    *rights(f"{READ} create", "resourceclaims", kinds.RESOURCE_CLAIM.group),
    *rights("get create", "resourceclaimtemplates", kinds.RESOURCE_CLAIM.group),
]
Address = tuple[str, str]
"""A device's pool and its name there."""


@dataclass(frozen=True)
class PublishedDevice:
    address: Address
    node: str
    id: str
    """A MIG slice that is made only when it is claimed has no id."""
    whole: bool
    driver_version: str
    tainted: bool


def readable(cluster: Inventory, kind: Kind[Obj]) -> list[Obj]:
    """A cluster with no ResourceClaims may be judged under a role that cannot read such kinds."""
    try:
        return cluster.team_objects(kind)
    except ApiError as error:
        if error.status != 403:
            raise
        return []


@lru_cache(maxsize=1)
def at_the_start(cluster: Inventory) -> list[PublishedDevice]:
    return devices_in(readable(cluster, kinds.RESOURCE_SLICE))


def devices_in(slices: Iterable[Obj]) -> list[PublishedDevice]:
    """Like the scheduler, read only each pool's newest generation, and only if it is complete."""
    ours = [each for each in slices if each.spec["driver"] == NVIDIA_DRIVER]
    ours.sort(key=lambda each: each.spec["pool"]["generation"])
    newest = {each.spec["pool"]["name"]: each.spec["pool"] for each in ours}
    current = [each for each in ours if each.spec["pool"] == newest[each.spec["pool"]["name"]]]
    counts = Counter(each.spec["pool"]["name"] for each in current)
    return [
        PublishedDevice(
            (pool["name"], device["name"]),
            each.spec.get("nodeName", ""),
            _attribute(device, "uuid"),
            _attribute(device, "type") == "gpu",
            _attribute(device, "driverVersion"),
            any(taint["effect"] != "None" for taint in device.get("taints", [])),
        )
        for each in current
        if counts[(pool := each.spec["pool"])["name"]] == pool["resourceSliceCount"]
        for device in each.spec.get("devices") or []
        if _attribute(device, "type") in ("gpu", "mig")
    ]


def _attribute(device: Json, name: str) -> str:
    value = dig(device, "attributes", name, default={})
    return str(value.get("string") or value.get("version") or "")


def by_plugin(node: Node) -> dict[str, int]:
    """Return the GPU resources that the node offers through a device plugin."""
    return {r: int(n) for r, n in node.allocatable.items() if n and is_nvidia_resource(r)}


def with_published(node: Node, devices: Iterable[PublishedDevice]) -> Node:
    """Return the node as if a device plugin offered the devices that are published for it."""
    if by_plugin(node) or not (here := [each for each in devices if each.node == node.name]):
        return node
    raw = deepcopy(node.raw)
    for part, counted in (("capacity", here), ("allocatable", [d for d in here if not d.tainted])):
        amounts = Counter(NVIDIA_GPU if each.whole else f"{MIG}slice" for each in counted)
        raw["status"][part] = raw["status"].get(part, {}) | {r: str(n) for r, n in amounts.items()}
    return Node(node.kind, raw)


def given_to(resource_claim: Obj) -> list[Address]:
    """A claim with admin access only watches its devices."""
    results = resource_claim.get("status", "allocation", "devices", "results", default=[])
    ours = (r for r in results if r["driver"] == NVIDIA_DRIVER and not r.get("adminAccess"))
    return [(each["pool"], each["device"]) for each in ours]


def claims_of(pod: Pod, resource_claims: Iterable[Obj]) -> list[Obj]:
    return [
        each
        for each in resource_claims
        if each.name in pod.resource_claims and each.namespace == pod.namespace
    ]


def allocated_to(
    pod: Pod, resource_claims: Iterable[Obj], devices: Iterable[PublishedDevice]
) -> list[PublishedDevice]:
    given = {address for each in claims_of(pod, resource_claims) for address in given_to(each)}
    return [each for each in devices if each.address in given]


def with_id(id: str) -> str:
    """Return a CEL selector for that device. A missing attribute would abort the allocation."""
    attributes = f"device.attributes['{NVIDIA_DRIVER}']"
    return f"has({attributes}.uuid) && {attributes}.uuid == {id!r}"
