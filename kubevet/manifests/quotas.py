"""Whether all of a manifest fits its namespaces' quotas. A dry run tries only one object."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, partial

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.objects import Json, Pod, dig
from kubevet.cluster.pod_templates import pods_of
from kubevet.cluster.quantities import Amounts, amounts, quantity
from kubevet.cluster.quotas import covers, left_in, plain, quotas_in, usage_of
from kubevet.planning.defaults import class_name_of
from kubevet.scenario.allowed import volume_claims
from kubevet.scenario.volumes import pin_default_class

_ONE = Decimal(1)


@dataclass(frozen=True)
class Charge:
    namespace: str
    amounts: Amounts
    count: int = 1
    pod: Pod | None = None


class Quotas:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._in = cache(partial(quotas_in, client))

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
            there = (each for each in charges if each.namespace == quota.namespace)
            covered = [each for each in there if covers(quota, each.pod)]
            for name, left in left_in(quota).items():
                wanted = sum((c.amounts.get(plain(name), 0) * c.count for c in covered), Decimal())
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
    return Charge(namespace, usage_of(pod), count, pod)


def _of_service(obj: Json) -> Amounts:
    exposure = obj["kind"] == kinds.SERVICE.name and dig(obj, "spec", "type")
    if exposure not in ("NodePort", "LoadBalancer"):
        return {}
    is_balancer = exposure == "LoadBalancer"
    allocates = not is_balancer or obj["spec"].get("allocateLoadBalancerNodePorts", True)
    ports = [each for each in obj["spec"].get("ports") or [] if allocates or each.get("nodePort")]
    return amounts({"services.nodeports": len(ports), "services.loadbalancers": int(is_balancer)})
