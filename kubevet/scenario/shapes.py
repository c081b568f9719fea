"""What a template's manifest must be like before we add to it. The server judges the rest."""

import json
from typing import Any

from kubevet import limits
from kubevet.cluster.objects import Json, dig
from kubevet.cluster.pod_templates import pod_parts
from kubevet.errors import KubevetError

_WORDS: dict[type, str] = {str: "text", dict: "a mapping", list: "a list"}


def check_shape(manifest: Any, what: str) -> None:
    """A field that we add to and that was left empty is dropped, as the server would drop it."""

    def field(holder: Json, path: str, wanted: type) -> Any:
        key = path.rpartition(".")[2]
        if holder.get(key) is None:
            holder.pop(key, None)
        elif not isinstance(holder[key], wanted):
            found = json.dumps(holder[key])[:80]
            raise KubevetError(f"{what} needs {_WORDS[wanted]} for {path}, not {found}.")
        return holder.get(key, wanted())

    whole = isinstance(manifest, dict) and isinstance(manifest.get("metadata"), dict)
    if not (whole and field(manifest, "apiVersion", str) and field(manifest, "kind", str)):
        raise KubevetError(f"{what} lacks apiVersion, kind or metadata.")
    if not isinstance(manifest["metadata"].get("name"), str):
        raise KubevetError(f"{what} needs text for metadata.name.")
    field(manifest["metadata"], "metadata.namespace", str)
    field(manifest["metadata"], "metadata.ownerReferences", list)
    pods = list(pod_parts(manifest))
    spec = manifest["spec"] if isinstance(manifest.get("spec"), dict) else {}
    volume_claims = field(spec, "spec.volumeClaimTemplates", list)
    if not all(isinstance(each, dict) for each in volume_claims):
        raise KubevetError(f"{what} needs a mapping for each of spec.volumeClaimTemplates.")
    for part in [manifest, *pods, *volume_claims]:
        metadata = field(part, "metadata", dict)
        field(metadata, "metadata.labels", dict)
        field(metadata, "metadata.annotations", dict)
    for pod in pods:
        field(pod["spec"], "spec.tolerations", list)
        field(pod["spec"], "spec.imagePullSecrets", list)
    if manifest["kind"] == "Node":
        field(field(manifest, "spec", dict), "spec.taints", list)
    for key in ("replicas", "parallelism"):
        # A negative one is left to the server, whose refusal a scenario may be about.
        if pods and isinstance(count := dig(spec, key), int) and count > 0:
            limits.check_count(count, limits.REPLICAS, f"{what}: spec.{key}")
