"""What accelerators add to discovery, permissions and diagnosis, on any platform."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from kubevet.accelerators import capabilities, claim_links, claims, links, offer_links, operator  # noqa: F401 (the first registers them)
from kubevet.accelerators.components import is_claim_driver, is_exporter, is_plugin
from kubevet.accelerators.known import BY_RESOURCE, GPU, NVIDIA, of_resource
from kubevet.accelerators.names import GPU_POLICY, NVIDIA_GPU
from kubevet.accelerators.probes import devices_asked
from kubevet.accelerators.published import devices_in
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import SANDBOX
from kubevet.cluster.objects import Json, Kind, Node, Obj, Pod
from kubevet.cluster.quantities import amounts
from kubevet.diagnosis.links import Stage
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.discovery import groups
from kubevet.discovery.permissions import RBAC, READ, rights
from kubevet.discovery.platform import Extension
from kubevet.discovery.shapes import GENERAL

# Neuron's plugin and scheduler come with roles of their own.
_COMPONENT_ROLES = [
    *rights(f"{READ} create delete", "clusterroles clusterrolebindings", RBAC),
    *rights("bind escalate", "clusterroles", RBAC),
    *rights("create", "configmaps"),
]
# The operator's, and feature discovery's for a card with NVIDIA's vendor id.
_GPU_LABEL = re.compile(r"(nvidia\.com/gpu|feature\.node\.[\w.]+/pci-(0302_)?10de)\.present")
_GPU_NAME = re.compile(
    r"(?<!no)(?<!no-)(?<!non)(?<!non-)(?<!amd)(?<!amd-)gpu|nvidia|cuda", re.IGNORECASE
)


class Accelerators(Extension):
    rights = rights("list", GPU_POLICY.plural, GPU_POLICY.group)
    powerful_rights = {"component-roles": _COMPONENT_ROLES}
    occasional_rights = claims.RIGHTS
    sandbox_kinds = (kinds.RESOURCE_CLAIM,)
    links = {
        Stage.MACHINES: (offer_links.pool_size,),
        Stage.DEVICES_OFFERED: (
            offer_links.machine_size,
            offer_links.plugin_running,
            offer_links.resource_offered(),
            claim_links.claim_allocated,
        ),
        Stage.SCHEDULED: (
            claim_links.claim_selected,
            claim_links.claim_prepared,
            links.device_allocated,
            links.device_computes,
        ),
        Stage.DEVICES_USED: (
            links.device_visible,
            claim_links.device_identity,
            links.device_exclusive,
            links.device_kept,
        ),
    }

    def accelerators_on(self, node: Node) -> set[str]:
        """A resource stays among a node's, at 0, once its plugin is gone."""
        keys = [*node.capacity, *node.allocatable, *_device_taints(node.taints)]
        if any(_GPU_LABEL.fullmatch(key) for key, value in node.labels.items() if value == "true"):
            keys.append(NVIDIA_GPU)
        return set(map(of_resource, keys)) - {""} if node.os != "windows" else set()

    def accelerators_published(
        self, teams: Callable[[Kind[Obj]], list[Obj]]
    ) -> dict[str, list[str]]:
        return {
            each.node: [GPU] for each in devices_in(claims.readable(teams, kinds.RESOURCE_SLICE))
        }

    def held_by_others(self, client: Client, pod: Pod, nodes: Sequence[Node]) -> str:
        return claims.held_by_others(client, pod, nodes)

    def accelerators_in(self, pool: Obj) -> set[str]:
        limits = amounts(pool.spec.get("limits"))
        keys = [name for name, most in limits.items() if most]
        keys += _device_taints(groups.template(pool).get("taints", []))
        if groups.template_labels(pool).get("nvidia.com/gpu.present") == "true":
            keys.append(NVIDIA_GPU)
        return set(map(of_resource, keys)) - {""}

    def accelerators_named(self, group: str) -> list[str]:
        return ["nvidia"] if _GPU_NAME.search(group) else []

    def installs_drivers(self, teams: Callable[[Kind[Obj]], list[Obj]], accelerator: str) -> bool:
        return operator.runs(teams, accelerator, "driver")

    def evidence(self, client: Client, snapshot: Snapshot) -> Iterator[Obj]:
        pods = [*snapshot.pods, *snapshot.pods_with_fate("waits")]
        asked = {of_resource(name) for pod in pods for name in devices_asked(pod)} - {""}
        owners = {None, *(pool.labels.get(SANDBOX) for pool in snapshot.of(kinds.NODE_POOL))}
        for each in client.each(kinds.DAEMON_SET) if asked else ():
            another_scenarios = each.labels.get(SANDBOX) not in (*owners, *snapshot.namespaces)
            if not another_scenarios and _serves(each.name, pod_template(each)):
                yield each
        if GPU in asked:
            apps = f"app in ({','.join(operator.APPS)})"
            yield from islice(client.each(kinds.POD, labels=apps, limit=20), 20)
            for node in snapshot.of(kinds.NODE):
                yield from client.each(kinds.RESOURCE_SLICE, fields=f"spec.nodeName={node.name}")

    def is_component(self, pod: Pod) -> bool:
        named = _serves(pod.name, pod) or is_exporter(pod.name, pod)
        return named or pod.labels.get("app") in operator.APPS


def _serves(name: str, pod: Pod) -> bool:
    return is_plugin(name, pod, GENERAL) or is_claim_driver(name, pod, NVIDIA)


def _device_taints(taints: list[Json]) -> list[str]:
    return [taint["key"] for taint in taints if taint["key"] in BY_RESOURCE]
