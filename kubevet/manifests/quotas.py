"""Whether all of a workload fits its namespace's quotas. A dry run tries only one pod."""

from collections.abc import Iterable
from decimal import Decimal

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Json, Kind, Obj, Pod, dig
from kubevet.cluster.pod_templates import pods_of
from kubevet.cluster.quantities import Amounts, amounts, total

QUOTA = Kind("v1", "ResourceQuota", "resourcequotas", True, Obj)


def needed(workload: Json, pods: Iterable[tuple[Pod, int]]) -> Amounts:
    return total(_usage(workload, pod, count) for pod, count in pods)


def growth(client: Client, workload: Json) -> Amounts:
    """Return what the workload needs beyond its deployed version, by their pod templates."""
    kind, metadata = client.kind_of(workload), workload["metadata"]
    if kind not in (kinds.DEPLOYMENT, kinds.STATEFUL_SET):
        return {}
    if not (old := client.find(kind, metadata["name"], metadata["namespace"])):
        return {}
    before, after = (
        needed(each, ((kinds.POD(pod), count) for pod, count in pods_of(each)))
        for each in (old.raw, workload)
    )
    return {name: more for name in after if (more := after[name] - before.get(name, 0)) > 0}


def excess(client: Client, namespace: str, more: Amounts, taken: dict[str, Amounts]) -> str:
    """Name a quota that adding `more` would exceed. Quotas with a scope are not checked.

    `taken` has what the manifest's earlier workloads need in each namespace, and is added to.
    """
    try:
        quotas = list(client.each(QUOTA, namespace)) if more else []
    except ApiError as error:
        if error.for_lack_of_rights:
            return ""
        raise
    wanted = taken[namespace] = total([taken.get(namespace, {}), more])
    for quota in (each for each in quotas if not {"scopes", "scopeSelector"} & each.spec.keys()):
        used = amounts(quota.status.get("used"))
        for name, most in amounts(quota.spec.get("hard")).items():
            key = name.removeprefix("requests.").removeprefix("count/")
            if wanted.get(key) and used.get(name, 0) + wanted[key] > most:
                left = most - used.get(name, 0)
                return f"{quota} has {left:f} {name} left, and the manifest needs {wanted[key]:f}"
    return ""


def _usage(workload: Json, pod: Pod, count: int) -> Amounts:
    claims = dig(workload, "spec", "volumeClaimTemplates", default=[])
    disks = (amounts(dig(each, "spec", "resources", "requests")) for each in claims)
    objects = {"pods": Decimal(1), "persistentvolumeclaims": Decimal(len(claims))}
    return {name: one * count for name, one in total([pod.requests, objects, *disks]).items()}
