"""What accelerators of any vendor add to a diagnosis."""

from collections.abc import Iterator, Sequence
from itertools import islice

from kubevet.accelerators import claim_links, claims, links, offer_links
from kubevet.accelerators.components import is_claim_driver, is_exporter, is_plugin
from kubevet.accelerators.known import accelerator_of
from kubevet.accelerators.probes import devices_asked
from kubevet.accelerators.vendors.nvidia import NVIDIA, OPERATOR_APPS
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import SANDBOX
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.diagnosis.links import Stage
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.discovery.extension import Extension


class AcceleratorDiagnosis(Extension):
    sandbox_kinds = (kinds.RESOURCE_CLAIM,)
    links = {
        Stage.NODES: (offer_links.pool_size,),
        Stage.DEVICES_OFFERED: (
            offer_links.node_size,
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

    def held_by_others(self, client: Client, pod: Pod, nodes: Sequence[Node]) -> str:
        return claims.held_by_others(client, pod, nodes)

    def evidence(self, client: Client, snapshot: Snapshot) -> Iterator[Obj]:
        pods = [*snapshot.pods, *snapshot.pods_with_fate("waits")]
        asked = {accelerator_of(name) for pod in pods for name in devices_asked(pod)} - {None}
        owners = {None, *(pool.labels.get(SANDBOX) for pool in snapshot.of(kinds.NODE_POOL))}
        if not asked:
            return
        for each in client.each(kinds.DAEMON_SET):
            another_scenarios = each.labels.get(SANDBOX) not in (*owners, *snapshot.namespaces)
            if not another_scenarios and _serves(each.name, pod_template(each)):
                yield each
        if NVIDIA in asked:
            apps = f"app in ({','.join(OPERATOR_APPS)})"
            yield from islice(client.each(kinds.POD, labels=apps, limit=20), 20)
            for node in snapshot.of(kinds.NODE):
                yield from client.each(kinds.RESOURCE_SLICE, fields=f"spec.nodeName={node.name}")

    def is_component(self, pod: Pod) -> bool:
        named = _serves(pod.name, pod) or is_exporter(pod.name, pod)
        return named or pod.labels.get("app") in OPERATOR_APPS


def _serves(name: str, pod: Pod) -> bool:
    return is_plugin(name, pod) or is_claim_driver(name, pod, NVIDIA)
