"""Whether all of a manifest fits its namespaces' quotas. A dry run tries only one object.

Objects are charged as in kubernetes/kubernetes, pkg/quota/v1/evaluator/core.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Json, Kind, Obj, Pod, dig
from kubevet.cluster.pod_templates import pods_of
from kubevet.cluster.quantities import Amounts, amounts, quantity, total
from kubevet.cluster.selectors import REQUIRED, satisfies
from kubevet.planning.defaults import class_name_of
from kubevet.planning.sizing import PREFERRED
from kubevet.scenario.allowed import volume_claims
from kubevet.scenario.volumes import pin_default_class

QUOTA = Kind("v1", "ResourceQuota", "resourcequotas", True, Obj)
_ONE = Decimal(1)


@dataclass(frozen=True)
class Charge:
    namespace: str
    amounts: Amounts
    count: int = 1
    pod: Pod | None = None
    """A quota with a scope covers only pods."""


class Quotas:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._in = cache(self._read)

    def _read(self, namespace: str) -> list[Obj]:
        try:
            return list(self._client.each(QUOTA, namespace))
        except ApiError as error:
            if error.for_lack_of_rights:
                return []
            raise

    def charges(self, obj: Json, pods: Iterable[tuple[Pod, int]]) -> Iterator[Charge]:
        """Yield what a new object takes, with the pods and claims that it causes."""
        kind, namespace = self._client.kind_of(obj), obj["metadata"].get("namespace")
        if not (namespace and self._in(namespace)):
            return
        if kind is kinds.VOLUME_CLAIM:
            yield Charge(namespace, self._of_claim(obj))
        elif kind is not kinds.POD:
            counted = f"{kind.plural}.{kind.group}".rstrip(".")
            yield Charge(namespace, {counted: _ONE} | _of_service(obj))
        templates = dig(obj, "spec", "volumeClaimTemplates", default=[])
        for pod, count in pods:
            yield charge_for(pod, namespace, count)
            for claim in (*templates, *volume_claims(pod.raw)):
                yield Charge(namespace, self._of_claim(claim), count)

    def growth(self, workload: Json) -> Iterator[Charge]:
        """Yield what the workload takes and frees in place of its deployed version."""
        kind, metadata = self._client.kind_of(workload), workload["metadata"]
        if kind not in (kinds.DEPLOYMENT, kinds.STATEFUL_SET):
            return
        if not (old := self._client.find(kind, metadata["name"], metadata["namespace"])):
            return
        new = workload | {"spec": {"replicas": old.spec["replicas"]} | workload["spec"]}
        for version, sign in ((new, 1), (old.raw, -1)):
            pods = ((kinds.POD(pod), count) for pod, count in pods_of(version))
            for each in self.charges(version, pods):
                yield replace(each, count=each.count * sign)

    def excess(self, charges: Sequence[Charge]) -> str:
        """Name a quota that those charges together would exceed."""
        for quota in (q for n in sorted({c.namespace for c in charges}) for q in self._in(n)):
            used = amounts(quota.status.get("used"))
            covered = [each for each in charges if _covers(quota, each)]
            for name, most in amounts(quota.spec.get("hard")).items():
                key = name.removeprefix("requests.").removeprefix("count/")
                wanted = sum((each.amounts.get(key, 0) * each.count for each in covered), Decimal())
                left = most - used.get(name, 0)
                if wanted > 0 and wanted > left:
                    return f"{quota} has {left:f} {name} left, and the manifest needs {wanted:f}"
        return ""

    def _of_claim(self, written: Json) -> Amounts:
        claim = deepcopy(written) | {"kind": kinds.VOLUME_CLAIM.name}
        pin_default_class(self._client, claim)
        size = quantity(dig(claim, "spec", "resources", "requests", "storage", default=0))
        of_class = f"{class_name_of(claim)}.storageclass.storage.k8s.io"
        return {
            "persistentvolumeclaims": _ONE,
            "storage": size,
            f"{of_class}/persistentvolumeclaims": _ONE,
            f"{of_class}/requests.storage": size,
        }


def charge_for(pod: Pod, namespace: str, count: int = 1) -> Charge:
    limits = {f"limits.{name}": amount for name, amount in _limits(pod).items()}
    return Charge(namespace, total([pod.requests, limits, {"pods": _ONE}]), count, pod)


def _limits(pod: Pod) -> Amounts:
    """A pod's limits add up just as its requests do."""
    spec = deepcopy(pod.spec)
    for holder in (spec, *spec["containers"], *(spec.get("initContainers") or [])):
        holder["resources"] = {"requests": dig(holder, "resources", "limits")}
    return kinds.POD({"metadata": {}, "spec": spec}).requests


def _of_service(obj: Json) -> Amounts:
    exposure = obj["kind"] == kinds.SERVICE.name and dig(obj, "spec", "type")
    if exposure not in ("NodePort", "LoadBalancer"):
        return {}
    is_balancer = exposure == "LoadBalancer"
    allocates = not is_balancer or obj["spec"].get("allocateLoadBalancerNodePorts", True)
    ports = [each for each in obj["spec"].get("ports") or [] if allocates or each.get("nodePort")]
    return amounts({"services.nodeports": len(ports), "services.loadbalancers": int(is_balancer)})


def _covers(quota: Obj, charge: Charge) -> bool:
    named = quota.spec.get("scopes") or []
    wanted = [{"scopeName": each, "operator": "Exists"} for each in named]
    wanted += quota.get("spec", "scopeSelector", "matchExpressions", default=[])
    return charge.namespace == quota.namespace and all(
        charge.pod and satisfies(_scopes(charge.pod), each | {"key": each["scopeName"]})
        for each in wanted
    )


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
