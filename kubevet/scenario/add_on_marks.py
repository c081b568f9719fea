"""The labels and annotations by which an add-on could take a copy for the real thing."""

import re
from collections.abc import Iterator

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, dig
from kubevet.cluster.pod_templates import pod_parts
from kubevet.planning.defaults import CLASS_ANNOTATION
from kubevet.scenario.allowed import volume_claims

SCRAPING = "prometheus.io/"
_INERT = ("kubernetes.io/", "kubevet.dev/", "kubectl.kubernetes.io/", "app.kubernetes.io/")
_INERT_ON_A_POD = re.compile(
    r"[^.]*(/.*)?|([\w.-]+\.)?(kubernetes\.io|karpenter\.sh|helm\.sh|kubevet\.dev)/.*"
)


def read_by_add_ons(manifest: Json) -> list[Json]:
    """By a label or an annotation, an add-on may load these, copy them, or choose their data."""
    has_data = manifest["kind"] in (kinds.SECRET.name, kinds.CONFIG_MAP.name)
    return [manifest] if has_data else list(volume_claims(manifest))


def annotations_for_add_ons(pod_metadata: Json) -> list[str]:
    """These could give a pod the real one's address, name or second network.

    An annotation that switches an add-on off is not among them.
    """
    written = (pod_metadata.get("annotations") or {}).items()
    switched_on = (key for key, value in written if value not in ("false", "disabled"))
    return [key for key in switched_on if not _INERT_ON_A_POD.fullmatch(key)]


def marked_parts(manifest: Json, ours: Json) -> Iterator[str]:
    """Yield `labels` or `annotations` for each such mark, apart from the annotations in `ours`."""

    def keys(holder: Json, part: str) -> list[str]:
        written = dig(holder, "metadata", part, default={})
        return [key for key in written if not key.startswith(_INERT) and key != CLASS_ANNOTATION]

    for each in read_by_add_ons(manifest):
        if any("/" in key for key in keys(each, "annotations")):
            yield "annotations"
        if any(key != "app" for key in keys(each, "labels")):
            yield "labels"
    if manifest["kind"] == kinds.SERVICE.name and any("/" in k for k in keys(manifest, "labels")):
        yield "labels"
    for pod in pod_parts(manifest):
        found = annotations_for_add_ons(pod.get("metadata") or {})
        if any(not (key.startswith(SCRAPING) or key in ours) for key in found):
            yield "annotations"
