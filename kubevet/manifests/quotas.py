"""Whether all of a new workload fits its namespace's quotas. A dry run tries only one pod."""

from decimal import Decimal

from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Json, Kind, Obj, Pod, dig
from kubevet.cluster.quantities import Amounts, amounts, total

QUOTA = Kind("v1", "ResourceQuota", "resourcequotas", True, Obj)


def excess(
    client: Client, workload: Json, pods: list[tuple[Pod, int]], taken: dict[str, Amounts]
) -> str:
    """Name a quota that the workload would exceed. Quotas with a scope are not checked.

    `taken` has what the manifest's earlier workloads need in each namespace, and is added to.
    """
    namespace = workload["metadata"].get("namespace", "")
    try:
        quotas = list(client.each(QUOTA, namespace)) if pods else []
    except ApiError as error:
        if error.for_lack_of_rights:
            return ""
        raise
    own = (_usage(workload, pod, count) for pod, count in pods)
    wanted = taken[namespace] = total([taken.get(namespace, {}), *own])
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
