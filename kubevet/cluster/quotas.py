"""What a ResourceQuota charges for a pod, as in kubernetes/kubernetes, pkg/quota/v1/evaluator."""

from copy import deepcopy
from decimal import Decimal

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Kind, Obj, Pod, dig
from kubevet.cluster.quantities import Amounts, amounts, total
from kubevet.cluster.selectors import PREFERRED, REQUIRED, satisfies

QUOTA = Kind("v1", "ResourceQuota", "resourcequotas", True, Obj)


def quotas_in(client: Client, namespace: str) -> list[Obj]:
    """List the namespace's ResourceQuotas, or none if kubevet may not read them."""
    try:
        return list(client.each(QUOTA, namespace))
    except ApiError as error:
        if error.for_lack_of_rights:
            return []
        raise


def left_in(quota: Obj) -> Amounts:
    used, hard = amounts(quota.status.get("used")), amounts(quota.spec.get("hard"))
    return {name: most - used.get(name, 0) for name, most in hard.items()}


def plain(name: str) -> str:
    """A quota has two names for some amounts, such as `cpu` and `requests.cpu`."""
    return name.removeprefix("requests.").removeprefix("count/")


def usage_of(pod: Pod) -> Amounts:
    limits = {f"limits.{name}": amount for name, amount in _limits(pod).items()}
    return total([pod.requests, limits, {"pods": Decimal(1)}])


def covers(quota: Obj, pod: Pod | None) -> bool:
    """Pass None for an object that is not a pod. Only a quota with no scope covers that."""
    named = quota.spec.get("scopes") or []
    wanted = [{"scopeName": each, "operator": "Exists"} for each in named]
    wanted += quota.get("spec", "scopeSelector", "matchExpressions", default=[])
    return all(pod and satisfies(_scopes(pod), e | {"key": e["scopeName"]}) for e in wanted)


def _limits(pod: Pod) -> Amounts:
    """A pod's limits add up just as its requests do."""
    spec = deepcopy(pod.spec)
    for holder in (spec, *spec["containers"], *(spec.get("initContainers") or [])):
        holder["resources"] = {"requests": dig(holder, "resources", "limits")}
    return kinds.POD({"metadata": {}, "spec": spec}).requests


def _scopes(pod: Pod) -> dict[str, str]:
    """Return the pod's scopes in the form of labels, since a scope selector works like theirs."""
    asks = any(pod.requests.get(name) or _limits(pod).get(name) for name in ("cpu", "memory"))
    ends = pod.spec.get("activeDeadlineSeconds") is not None
    scopes = {"NotBestEffort" if asks else "BestEffort": ""}
    scopes["Terminating" if ends else "NotTerminating"] = ""
    if priority_class := pod.spec.get("priorityClassName"):
        scopes["PriorityClass"] = priority_class
    for name in ("podAffinity", "podAntiAffinity"):
        rules = dig(pod.spec, "affinity", name, default={})
        preferred = (each["podAffinityTerm"] for each in rules.get(PREFERRED) or [])
        for term in (*(rules.get(REQUIRED) or []), *preferred):
            if term.get("namespaces") or term.get("namespaceSelector") is not None:
                scopes["CrossNamespacePodAffinity"] = ""
    return scopes
