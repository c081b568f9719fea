"""What a workload's next pod would name, and whether that still exists."""

from kubevet.cluster import kinds
from kubevet.cluster.client import METADATA_ONLY, Client
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Json, Pod

_REFERRED = {
    "priorityClassName": kinds.PRIORITY_CLASS,
    "runtimeClassName": kinds.RUNTIME_CLASS,
    "serviceAccountName": kinds.SERVICE_ACCOUNT,
}
"""Admission refuses a pod if such a field names an object that does not exist."""


class References:
    def __init__(self, client: Client) -> None:
        self._existing = {
            str(each)
            for kind in _REFERRED.values()
            for each in client.each(kind, accept=METADATA_ONLY)
        }
        self._templates: dict[str, Json] = {}
        self._next_specs: dict[str, tuple[str | None, Json]] = {}
        self._operated: set[str] = set()
        for kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.JOB):
            for each in client.each(kind):
                spec = pod_template(each).spec
                self._templates[str(each)] = {k: spec.get(k) for k in (*_REFERRED, "nodeName")}
                if each.get("spec", "updateStrategy", "type") == "OnDelete":
                    self._next_specs[str(each)] = each.status.get("updateRevision"), spec
                if each.has_custom_controller:
                    self._operated.add(str(each))
        claims = client.each(kinds.VOLUME_CLAIM, accept=METADATA_ONLY)
        self._terminating_claims = {
            (each.namespace, each.name) for each in claims if each.terminating
        }
        self._client = client

    def successor_of(self, pod: Pod) -> Pod:
        """A StatefulSet that updates on deletion may have a newer template than its pod."""
        revision, spec = self._next_specs.get(pod.workload_words, (None, {}))
        if revision in (None, pod.labels.get("controller-revision-hash")):
            return pod
        # Admission may add the same tolerations again.
        tolerations = [*pod.spec.get("tolerations", []), *spec.get("tolerations", [])]
        placement = {key: spec.get(key) for key in ("nodeSelector", "affinity")}
        return kinds.POD(pod.raw | {"spec": pod.spec | placement | {"tolerations": tolerations}})

    def is_operated(self, pod: Pod) -> bool:
        return pod.has_custom_controller or pod.workload_words in self._operated

    def node_name_of(self, pod: Pod) -> str | None:
        """Return the node to which the workload's template binds its pods, if it does."""
        return self._templates.get(pod.workload_words, {}).get("nodeName")

    def lack_of(self, pod: Pod) -> tuple[str, bool]:
        """Name what is gone, and say whether the next pod will certainly name it.

        Admission may have added the name to this pod, so only a template is certain.
        """
        template = self._templates.get(pod.workload_words)
        for claim in pod.volume_claims:
            # A claim that is named for its pod is made again with the next one.
            if (pod.namespace, claim) in self._terminating_claims and pod.name not in claim:
                return f"{kinds.VOLUME_CLAIM.name} {pod.namespace}/{claim}", template is not None
        for field, kind in _REFERRED.items():
            if not (name := (pod.spec if template is None else template).get(field)):
                continue
            namespace = pod.namespace if kind.namespaced else None
            named = str(kind({"metadata": {"name": name, "namespace": namespace}}))
            # It may be newer than the list.
            if named not in self._existing and not self._client.first(
                kind, namespace, fields=f"metadata.name={name}"
            ):
                return named, template is not None
        return "", False
