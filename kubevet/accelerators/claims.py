"""Where a cluster serves GPUs by resource claim, and whether nodes are launched for one."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from kubevet.accelerators import published
from kubevet.accelerators.components import installed_claim_driver, installed_plugin
from kubevet.accelerators.names import NVIDIA_DRIVER
from kubevet.accelerators.published import PublishedDevice
from kubevet.accelerators.vendors.nvidia import NVIDIA
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.manifests import pod_template, reaching
from kubevet.cluster.names import RUN
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.cluster.selectors import reaches
from kubevet.diagnosis.nodes import version_numbers
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import Absent
from kubevet.planning.requirements import require_basic_rights
from kubevet.settings import Settings

NONE_FREE = "cannot allocate all claims"
"""The scheduler says this of a pod whose claim cannot be met."""
_KARPENTER_HEEDS_THEM = re.compile(r"IGNORE_DRA_REQUESTS\W+value\W+false|ignore-dra-requests=false")


def devices(facts: ClusterFacts) -> list[PublishedDevice]:
    return published.at_the_start(facts.inventory)


def sharing_nodes(facts: ClusterFacts) -> set[str]:
    """Name the nodes with a GPU that several ResourceClaims may be allocated at once."""
    slices = published.readable(facts.inventory, kinds.RESOURCE_SLICE)
    return {
        each.spec.get("nodeName", "")
        for each in slices
        if each.spec["driver"] == NVIDIA_DRIVER
        and any(device.get("allowMultipleAllocations") for device in each.spec.get("devices") or [])
    }


@lru_cache(maxsize=1)
def drivers(facts: ClusterFacts) -> list[Obj]:
    """Beside a device plugin and without its DeviceClass, the driver only links GPUs."""
    found = installed_claim_driver(facts, NVIDIA)
    if not (found and installed_plugin(facts, NVIDIA)):
        return found
    classes = published.readable(facts.inventory, kinds.DEVICE_CLASS)
    return found if any(each.name == NVIDIA_DRIVER for each in classes) else []


def in_use(facts: ClusterFacts) -> bool:
    return bool(drivers(facts) or devices(facts))


def can_be_read(facts: ClusterFacts, settings: Settings) -> bool:
    """Say whether there is a reason to read ResourceSlices, and the right to."""
    if not (in_use(facts) or settings.gpu.request == "claim"):
        return False
    return facts.inventory.serves(kinds.RESOURCE_SLICE) and not facts.inventory.denied(
        published.RIGHTS
    )


def are_the_default(facts: ClusterFacts, settings: Settings) -> bool:
    """Say whether a node of which nothing else is known would serve its GPUs by claim."""
    if request := settings.gpu.request:
        return request == "claim"
    if not in_use(facts) or installed_plugin(facts, NVIDIA):
        return False
    # A GPU node that no driver serves shows that a plugin is missing, and not merely unused.
    nodes = facts.nodes_with(NVIDIA.name)
    specs = [pod_template(each).spec for each in drivers(facts)]
    return all(
        serve(facts, node) or any(reaches(spec, node.labels, [], node.name) for spec in specs)
        for node in nodes
    )


def serve(facts: ClusterFacts, node: Node) -> bool:
    """Say whether a driver serves the node's GPUs, or should: a broken one publishes nothing."""
    if any(each.node == node.name for each in devices(facts)):
        return True
    if published.by_plugin(node) or reaching(node, installed_plugin(facts, NVIDIA)):
        return False
    return bool(reaching(node, drivers(facts)))


def require(facts: ClusterFacts) -> None:
    """Raise Absent where kubevet cannot make a ResourceClaim."""
    if not facts.inventory.serves(kinds.RESOURCE_CLAIM):
        raise Absent(
            f"resource claims need Kubernetes 1.34, and the cluster runs {facts.inventory.version}"
        )
    require_basic_rights(facts, published.RIGHTS)


def karpenter_launches(facts: ClusterFacts) -> bool:
    """By default, Karpenter ignores a pod that has a ResourceClaim."""
    deployments = (
        d for d in facts.inventory.team_objects(kinds.DEPLOYMENT) if "karpenter" in d.name
    )
    return any(_KARPENTER_HEEDS_THEM.search(str(pod_template(d).containers)) for d in deployments)


def autoscaler_launches(facts: ClusterFacts) -> bool:
    """From 1.35 it does so for a group that has a node. Before that, it needs a flag."""
    return version_numbers(facts.inventory.version) >= (1, 35)


def free(client: Client, among: Iterable[PublishedDevice]) -> list[PublishedDevice]:
    taken = {a for each in client.each(kinds.RESOURCE_CLAIM) for a in published.given_to(each)}
    return [each for each in among if not (each.tainted or each.address in taken)]


def held_by_others(client: Client, pod: Pod, nodes: Sequence[Node]) -> str:
    """Name another team's ResourceClaim, if only such claims keep the pod's from being met."""
    if NONE_FREE not in pod.summary:
        return ""
    everyones = list(client.each(kinds.RESOURCE_CLAIM))
    wanted = [
        request.get("exactly", {})
        for each in published.claims_of(pod, everyones)
        for request in each.get("spec", "devices", "requests", default=[])
    ]
    selectors = [s["cel"]["expression"] for each in wanted for s in each.get("selectors", [])]
    holders = {
        address: each
        for each in everyones
        if not (each.namespace or "").startswith(f"kubevet-{pod.labels.get(RUN)}")
        for address in published.given_to(each)
    }
    usable = [
        each
        for each in published.devices_in(client.each(kinds.RESOURCE_SLICE))
        if not each.tainted and selectors in ([], [published.with_id(each.id)])
    ]
    count, held = sum(each.get("count", 1) for each in wanted), list[Obj]()
    for node in (n for n in nodes if n.ready and reaches(pod.spec, n.labels, n.taints, n.name)):
        here = [each.address for each in usable if each.node == node.name]
        if len([each for each in here if each not in holders]) >= count:
            return ""
        held += [holders[each] for each in here if each in holders and len(here) >= count]
    return f"claims such as {held[0].qualified} hold the GPUs of these nodes" if held else ""
