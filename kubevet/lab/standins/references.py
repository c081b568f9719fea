"""The Secrets and ConfigMaps that a pod cannot start without, in a kubelet's words."""

from collections.abc import Iterator

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.objects import Json, Pod, dig

_KINDS = {"secret": kinds.SECRET, "configMap": kinds.CONFIG_MAP}
_NO_SUCH_ITEM = {
    "secret": "references non-existent secret key",
    "configMap": "configmap references non-existent config key",
}


def _absent(client: Client, pod: Pod, holder: Json, suffix: str = "") -> Iterator[str]:
    for field, kind in _KINDS.items():
        if (reference := holder.get(field + suffix)) and not reference.get("optional"):
            name = reference.get("secretName") or reference["name"]
            if not (found := client.find(kind, name, pod.namespace)):
                yield f'{kind.name.lower()} "{name}" not found'
                continue
            data = found.get("data", default={})
            if "key" in reference and reference["key"] not in data:
                yield f"couldn't find key {reference['key']} in {kind.name} {found.qualified}"
            files = data | found.get("binaryData", default={})
            for key in (each["key"] for each in reference.get("items", [])):
                if key not in files:
                    yield f"{_NO_SUCH_ITEM[field]}: {key}"


def mount_error(client: Client, pod: Pod) -> str | None:
    for volume in pod.spec.get("volumes", []):
        if error := next(_absent(client, pod, volume), None):
            return f'MountVolume.SetUp failed for volume "{volume["name"]}" : {error}'
    return None


def variable_error(client: Client, pod: Pod, container: Json) -> str | None:
    holders = [(each, "Ref") for each in container.get("envFrom", [])]
    holders += [(dig(e, "valueFrom", default={}), "KeyRef") for e in container.get("env", [])]
    errors = (error for each, suffix in holders for error in _absent(client, pod, each, suffix))
    return next(errors, None)
