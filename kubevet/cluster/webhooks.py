"""Which admission webhooks a request would reach."""

from contextlib import suppress

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Json, Kind, Obj
from kubevet.cluster.selectors import selects


def called_for(client: Client, kind: Kind[Obj], resource: str, namespace: str) -> list[str]:
    """Name the webhooks of that kind of configuration that see the creation of a core resource.

    Their object selectors and match conditions are not read. Without the right to list them,
    there are none.
    """
    with suppress(ApiError):
        hooks = (hook for each in client.each(kind) for hook in each.raw.get("webhooks") or [])
        covering = [hook for hook in hooks if _covers(hook, resource)]
        if covering and (stored := client.find(kinds.NAMESPACE, namespace)):
            return [h["name"] for h in covering if selects(h["namespaceSelector"], stored.labels)]
    return []


def _covers(hook: Json, resource: str) -> bool:
    parent, _, part = resource.partition("/")
    spellings = {resource, "*/*", f"{parent}/*", f"*/{part}" if part else "*"}
    wanted = {"apiGroups": {"", "*"}, "operations": {"CREATE", "*"}, "resources": spellings}
    return any(
        all(values.intersection(rule[key]) for key, values in wanted.items())
        for rule in hook.get("rules") or []
    )
