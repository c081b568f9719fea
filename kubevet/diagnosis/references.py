"""From an object to those that should have made it work. Only such a diagnosis reads them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import webhooks_down
from kubevet.cluster.manifests import pod_template, reaching
from kubevet.cluster.names import RUN, STORAGE_PROVISIONER
from kubevet.cluster.objects import Kind, Node, Obj, Pod, dig
from kubevet.cluster.selectors import selects
from kubevet.errors import KubevetError

MOST_READ = 5000
MOST_PODS = 2
_KARPENTER, _AUTOSCALER = "karpenter", "cluster-autoscaler"


@dataclass(frozen=True)
class Lack:
    """A reference that leads nowhere."""

    subject: str
    words: str


Found = Iterator[Obj | Lack]


class References:
    """Each list is read once. One that kubevet may not read is empty, and shows no lack."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lists: dict[tuple[object, ...], list[Any] | None] = {}

    def _list(self, kind: Kind[Obj], namespace: str | None = None, **by: str) -> list[Any] | None:
        if (key := (kind, namespace, *by.items())) not in self._lists:
            self._lists[key] = None
            with suppress(KubevetError):
                found = self._client.each(kind, namespace, patience=0, **by)
                self._lists[key] = list(islice(found, MOST_READ))
        return self._lists[key]

    def _all(self, kind: Kind[Obj], namespace: str | None = None, **by: str) -> list[Any]:
        return self._list(kind, namespace, **by) or []

    def _named(self, kind: Kind[Obj], name: str | None, namespace: str | None = None) -> Found:
        found = self._list(kind, namespace, fields=f"metadata.name={name}") if name else None
        if found == []:
            qualified = "/".join(filter(None, (namespace, name)))
            yield Lack(f"{kind.name} {qualified}", "it does not exist")
        yield from found or []

    def in_words(self, text: str) -> Found:
        """Follow what an error names: a webhook that cannot be called."""
        names = webhooks_down(text)
        for kind in kinds.WEBHOOK_CONFIGURATIONS if names else ():
            for hook in (hook for each in self._all(kind) for hook in each.raw.get("webhooks", [])):
                if hook["name"] in names and (service := hook["clientConfig"].get("service")):
                    yield from self._named(kinds.SERVICE, service["name"], service["namespace"])

    def of(self, obj: Obj) -> Found:
        if isinstance(obj, Pod):
            yield from self._of_pod(obj)
        elif obj.kind is kinds.NODE and isinstance(obj, Node):
            yield from self._of_node(obj)
        elif obj.kind in (kinds.NODE_POOL, kinds.NODE_CLAIM):
            yield from self._node_class_of(obj)
            yield from self._controllers(_KARPENTER)
        elif obj.kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET):
            yield from self._troubled_pods(obj, obj.spec.get("selector"))
        elif obj.kind is kinds.DAEMON_SET:
            yield from self._of_spec(pod_template(obj))
        elif obj.kind is kinds.SERVICE:
            yield from self._of_service(obj)
        elif obj.kind in (kinds.VOLUME_CLAIM, kinds.VOLUME):
            yield from self._named(kinds.STORAGE_CLASS, obj.spec.get("storageClassName"))
            yield from self._awaited_driver(obj)
        elif obj.kind is kinds.STORAGE_CLASS:
            yield from self._storage_controllers(obj.raw["provisioner"])

    def _of_pod(self, pod: Pod) -> Found:
        if pod.unschedulable:
            yield from self._controllers(_KARPENTER)
            yield from self._controllers(_AUTOSCALER)
        elif not (pod.node or pod.gates):
            yield from self._controllers(pod.spec.get("schedulerName") or "kube-scheduler")
        for name in pod.volume_claims if pod.phase == "Pending" else []:
            yield from self._named(kinds.VOLUME_CLAIM, name, pod.namespace)

    def _of_spec(self, template: Pod) -> Found:
        yield from self._named(kinds.RUNTIME_CLASS, template.spec.get("runtimeClassName"))
        yield from self._named(kinds.PRIORITY_CLASS, template.spec.get("priorityClassName"))

    def _of_node(self, node: Node) -> Found:
        """Yield its agents that are in trouble or missing, and its unsigned certificate."""
        pods = self._list(kinds.POD, fields=f"spec.nodeName={node.name}")
        yield from (pod for pod in pods or [] if pod.daemon and _is_troubled(pod))
        owners = {pod.controller.get("uid") for pod in pods or []}
        due = reaching(node, self._all(kinds.DAEMON_SET)) if pods is not None else []
        for each in due:
            if each.uid not in owners:
                yield Lack(str(each), f"it should have a pod on node {node.name}, and has none")
                yield each
        serving = "spec.signerName=kubernetes.io/kubelet-serving"
        requests = self._all(kinds.CERTIFICATE_REQUEST, fields=serving)
        its_own = [each for each in requests if each.spec["username"] == f"system:node:{node.name}"]
        yield from sorted(its_own, key=lambda each: each.created)[-1:]

    def _node_class_of(self, obj: Obj) -> Found:
        reference = obj.spec.get("nodeClassRef") or obj.get(
            "spec", "template", "spec", "nodeClassRef"
        )
        with suppress(KubevetError):
            group = self._client.request("GET", f"/apis/{reference['group']}", patience=0)
            api_version = group["preferredVersion"]["groupVersion"]
            kind = self._client.kind_of({"apiVersion": api_version, "kind": reference["kind"]})
            yield from self._named(kind, reference["name"])

    def _of_service(self, service: Obj) -> Found:
        owned = f"kubernetes.io/service-name={service.name}"
        slices = self._list(kinds.ENDPOINT_SLICE, service.namespace, labels=owned)
        endpoints = (each for part in slices or [] for each in part.raw.get("endpoints") or [])
        if slices is not None and not any(dig(each, "conditions", "ready") for each in endpoints):
            yield Lack(str(service), "it has no ready endpoint")
        if selector := service.spec.get("selector"):
            deployments = self._all(kinds.DEPLOYMENT, service.namespace)
            behind = (e for e in deployments if selector.items() <= pod_template(e).labels.items())
            yield from self._running(list(behind))
            yield from self._troubled_pods(service, {"matchLabels": selector})

    def _troubled_pods(self, owner: Obj, selector: dict[str, Any] | None) -> Found:
        pods = (pod for pod in self._all(kinds.POD, owner.namespace) if _is_troubled(pod))
        yield from islice((pod for pod in pods if selects(selector, pod.labels)), MOST_PODS)

    def _controllers(self, name: str) -> Found:
        """A controller's Deployment has its name, or runs an image that has."""
        word = re.compile(rf"(^|/){re.escape(name)}([/:@]|$)")
        found = [
            each
            for each in self._all(kinds.DEPLOYMENT)
            if RUN not in each.labels
            and any(map(word.search, [each.name, *pod_template(each).images]))
        ]
        yield from self._running(found)

    def _awaited_driver(self, volume_claim: Obj) -> Found:
        """A CSIDriver is optional, so its absence counts only where other drivers have one."""
        name = volume_claim.annotations.get(STORAGE_PROVISIONER)
        if not name or volume_claim.spec.get("volumeName"):
            return
        drivers = sorted(each.name for each in self._all(kinds.CSI_DRIVER))
        if drivers and name not in drivers and "csi" in name:
            words = f"it does not exist, and the cluster has only {', '.join(drivers)}"
            yield Lack(f"{kinds.CSI_DRIVER.name} {name}", words)
        yield from self._storage_controllers(name)

    def _storage_controllers(self, provisioner: str) -> Found:
        """A CSI driver's controller runs the same image as the DaemonSet that names the driver."""
        if provisioner.startswith("kubernetes.io/"):
            return
        agents = (pod_template(each) for each in self._all(kinds.DAEMON_SET))
        named = [each for each in agents if provisioner in str(each.spec)]
        images = {image for each in named for image in each.images if "livenessprobe" not in image}
        workloads = (*self._all(kinds.DEPLOYMENT), *self._all(kinds.STATEFUL_SET))
        yield from self._running([e for e in workloads if images & {*pod_template(e).images}])

    def _running(self, controllers: list[Obj]) -> Found:
        for each in controllers:
            yield Lack(str(each), "it is scaled to 0") if each.spec.get("replicas") == 0 else each


def _is_troubled(pod: Pod) -> bool:
    return not (pod.terminating or pod.phase == "Succeeded" or pod.healthy)
