"""Where a cluster serves GPUs by resource claim, and whether machines are launched for one."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from kubevet.accelerators import published
from kubevet.accelerators.components import installed_plugin, is_claim_driver
from kubevet.accelerators.known import GPU, NVIDIA
from kubevet.accelerators.names import NVIDIA_DRIVER
from kubevet.accelerators.published import Device
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import RUN
from kubevet.cluster.objects import Kind, Node, Obj, Pod
from kubevet.cluster.selectors import reaches
from kubevet.diagnosis.nodes import version_numbers
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.permissions import READ, rights
from kubevet.errors import Absent

NONE_FREE = "cannot allocate all claims"
"""The scheduler's words."""
RIGHTS = [
    *rights(READ, "deviceclasses resourceslices", kinds.RESOURCE_CLAIM.group),
    *rights(f"{READ} create", "resourceclaims", kinds.RESOURCE_CLAIM.group),
    *rights("get create", "resourceclaimtemplates", kinds.RESOURCE_CLAIM.group),
]
_KARPENTER_HEEDS_THEM = re.compile(r"IGNORE_DRA_REQUESTS\W+value\W+false|ignore-dra-requests=false")


def readable(teams: Callable[[Kind[Obj]], list[Obj]], kind: Kind[Obj]) -> list[Obj]:
    """A cluster with no claims is judged under a role that may not read them."""
    try:
        return teams(kind)
    except ApiError as error:
        if error.status != 403:
            raise
        return []


@lru_cache(maxsize=1)
def devices(facts: ClusterFacts) -> list[Device]:
    """As they were when the run began."""
    return published.devices_in(readable(facts.teams, kinds.RESOURCE_SLICE))


@lru_cache(maxsize=1)
def drivers(facts: ClusterFacts) -> list[Obj]:
    """Beside a plugin and without the class, NVIDIA's serves only links between GPUs."""
    found = [d for d in facts.daemon_sets if is_claim_driver(d.name, pod_template(d), NVIDIA)]
    if not (found and installed_plugin(facts, NVIDIA)):
        return found
    classes = readable(facts.teams, kinds.DEVICE_CLASS)
    return found if any(each.name == NVIDIA_DRIVER for each in classes) else []


def in_use(facts: ClusterFacts) -> bool:
    return bool(drivers(facts) or devices(facts))


def can_be_read(facts: ClusterFacts) -> bool:
    """Whether there is a reason to read slices, and a way."""
    if not (in_use(facts) or facts.settings.gpu.request == "claim"):
        return False
    return facts.client.serves(kinds.RESOURCE_SLICE) and not facts.missing(RIGHTS)


def are_the_default(facts: ClusterFacts) -> bool:
    """Whether a machine of which nothing else is known would serve its GPUs by claim."""
    if request := facts.settings.gpu.request:
        return request == "claim"
    if not in_use(facts) or installed_plugin(facts, NVIDIA):
        return False
    # A GPU node that no driver serves shows that a plugin is missing, and not merely unused.
    nodes = facts.nodes_with(GPU)
    specs = [pod_template(each).spec for each in drivers(facts)]
    return all(
        serve(facts, node) or any(reaches(spec, node.labels, [], node.name) for spec in specs)
        for node in nodes
    )


def serve(facts: ClusterFacts, node: Node) -> bool:
    """Whether a driver serves the node's GPUs, or should: a broken one publishes nothing."""

    def reach_it(daemon_sets: Iterable[Obj]) -> bool:
        specs = (pod_template(each).spec for each in daemon_sets)
        return any(reaches(spec, node.labels, node.taints, node.name) for spec in specs)

    if any(each.node == node.name for each in devices(facts)):
        return True
    if published.by_plugin(node) or reach_it(installed_plugin(facts, NVIDIA)):
        return False
    return reach_it(drivers(facts))


def require(facts: ClusterFacts) -> None:
    """Raises Absent where we cannot make a claim."""
    if not facts.client.serves(kinds.RESOURCE_CLAIM):
        raise Absent(
            f"resource claims need Kubernetes 1.34, and the cluster runs {facts.client.version}"
        )
    facts.require_basic_rights(RIGHTS)


@lru_cache(maxsize=1)
def karpenter_launches(facts: ClusterFacts) -> bool:
    """By default it passes over a pod with a claim."""
    deployments = (d for d in facts.client.each(kinds.DEPLOYMENT) if "karpenter" in d.name)
    return any(_KARPENTER_HEEDS_THEM.search(str(pod_template(d).containers)) for d in deployments)


def autoscaler_launches(facts: ClusterFacts) -> bool:
    """For a group with a node to copy. Before 1.35 that is behind a flag, which cannot be seen."""
    return version_numbers(facts.client.version) >= (1, 35)


def free(client: Client, among: Iterable[Device]) -> list[Device]:
    taken = {a for each in client.each(kinds.RESOURCE_CLAIM) for a in published.given_to(each)}
    return [each for each in among if not (each.tainted or each.address in taken)]


def held_by_others(client: Client, pod: Pod, nodes: Sequence[Node]) -> str:
    """Empty unless the pod's claim would be met, but for the claims of others."""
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
    return f"claims such as {held[0].qualified} hold the GPUs of these machines" if held else ""
