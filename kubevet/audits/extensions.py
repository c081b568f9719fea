"""Webhooks and aggregated APIs that nothing serves, and APIs that an upgrade removes."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.objects import Json, Obj, dig
from kubevet.cluster.selectors import selects
from kubevet.upgrades.blockers import Blocker, some
from kubevet.upgrades.stalls import minor_of

_METRIC = "apiserver_requested_deprecated_apis"


def closed_webhooks(client: Client) -> list[tuple[Obj, Json]]:
    """List the webhooks whose failure would refuse some request, each with its configuration."""
    namespaces = [each.labels for each in client.each(kinds.NAMESPACE)]
    return [
        (configuration, hook)
        for kind in kinds.WEBHOOK_CONFIGURATIONS
        for configuration in client.each(kind)
        for hook in configuration.raw.get("webhooks") or []
        if hook["failurePolicy"] == "Fail" and hook.get("rules")
        if any(selects(hook["namespaceSelector"], labels) for labels in namespaces)
    ]


def unserved(client: Client) -> Iterator[Blocker]:
    why_unserved = cache(partial(_why_unserved, client))
    dead = defaultdict[Obj, dict[str, list[str]]](dict)
    for configuration, hook in closed_webhooks(client):
        service = hook["clientConfig"].get("service")
        why = service and why_unserved(service["namespace"], service["name"], service["port"])
        if why:
            dead[configuration].setdefault(why, []).append(hook["name"])
    for configuration, by_cause in dead.items():
        causes = "; ".join(f"{some(names)}: {why}" for why, names in by_cause.items())
        yield Blocker(
            configuration,
            f"has webhooks that fail closed, and that nothing serves ({causes})",
            "Restore what serves them, or delete the configuration if that is gone for good",
        )
    for each in client.each(kinds.API_SERVICE):
        if each.spec.get("service") and (state := each.condition("Available")).status == "False":
            yield Blocker(
                each,
                f"has {state}, so no namespace can finish being deleted",
                "Restore what serves it, or delete the APIService if that is gone for good",
            )


def _why_unserved(client: Client, namespace: str, name: str, port: int) -> str:
    if not (service := client.first(kinds.SERVICE, namespace, fields=f"metadata.name={name}")):
        return f"Service {namespace}/{name} does not exist"
    if service.spec.get("type") == "ExternalName":
        return ""
    names = [each.get("name", "") for each in service.spec.get("ports", []) if each["port"] == port]
    if not names:
        return f"{service} has no port {port}"
    slices = client.each(
        kinds.ENDPOINT_SLICE, namespace, labels=f"kubernetes.io/service-name={name}"
    )
    serving = (
        s for s in slices if any(p.get("name", "") in names for p in s.raw.get("ports") or [])
    )
    endpoints = (each for part in serving for each in part.raw.get("endpoints") or [])
    if any(dig(each, "conditions", "ready", default=True) for each in endpoints):
        return ""
    return f"{service} has no ready endpoint for port {port}"


def deprecated_apis(client: Client) -> dict[str, int]:
    """By each deprecated API that this API server has served, the minor version that removes it."""
    from prometheus_client.parser import text_string_to_metric_families

    lines = client.send("GET", "/metrics", accept="text/plain").decode().splitlines()
    wanted = "\n".join(line for line in lines if line.startswith(_METRIC))
    found = {}
    for sample in (s for family in text_string_to_metric_families(wanted) for s in family.samples):
        labels = sample.labels
        if minor := minor_of(labels.get("removed_release", "")):
            api_version = "/".join(filter(None, (labels["group"], labels["version"])))
            found[f"API {api_version} {labels['resource']}"] = minor
    return found
