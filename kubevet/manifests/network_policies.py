"""A team's NetworkPolicies in the sandbox, where pods from all their namespaces are together.

Each pod has its own namespace in a label, and each selector of namespaces becomes one of pods.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json
from kubevet.cluster.selectors import selects
from kubevet.scenario.fence import DNS_PORTS, HOME

NAME = "kubernetes.io/metadata.name"


def is_policy(manifest: Json) -> bool:
    return kinds.KNOWN.get((manifest["apiVersion"], manifest["kind"])) is kinds.NETWORK_POLICY


def limits_egress(policy: Json) -> bool:
    spec = policy.get("spec") or {}
    return "Egress" in spec["policyTypes"] if spec.get("policyTypes") else bool(spec.get("egress"))


def selects_namespaces(policy: Json) -> bool:
    return any(peer.get("namespaceSelector") for rule, key in _rules(policy) for peer in rule[key])


def allows_addresses(policy: Json) -> bool:
    """Say whether it allows egress by address, apart from DNS. The fence cannot keep that exact."""
    rules = (rule for rule, key in _rules(policy) if key == "to")
    dns = {each["port"] for each in DNS_PORTS}
    beyond_dns = (r for r in rules if any(p.get("port") not in dns for p in r.get("ports") or [{}]))
    return any(peer.get("ipBlock") for rule in beyond_dns for peer in rule["to"])


def _rules(policy: Json) -> Iterator[tuple[Json, str]]:
    for direction, key in (("ingress", "from"), ("egress", "to")):
        rules = (policy.get("spec") or {}).get(direction) or []
        yield from ((rule, key) for rule in rules if rule.get(key))


@dataclass
class Homes:
    labels: Mapping[str, Mapping[str, str]]
    """The labels of each namespace that the scenario's manifests are written for."""
    sandbox: str

    def move_in(self, policy: Json, home: str, *, fenced: bool) -> None:
        spec = policy["spec"] = policy.get("spec") or {}
        implied = ["Ingress", "Egress"] if limits_egress(policy) else ["Ingress"]
        types = spec.get("policyTypes") or implied
        spec |= {"podSelector": self._among([home], spec.get("podSelector")), "policyTypes": types}
        for rule, key in _rules(policy):
            rule[key] = [each for peer in rule[key] for each in self._peers(peer, home)]
        if fenced:
            spec["egress"] = [each for rule in spec.get("egress") or [] for each in _fenced(rule)]

    def select_at_home(self, obj: Json, home: str) -> None:
        """A PodDisruptionBudget or a Service selects only the pods of its own namespace."""
        spec = obj.get("spec") or {}
        if not (home and spec.get("selector") is not None and self.labels.keys() - {home, ""}):
            return
        if obj["kind"] == "PodDisruptionBudget":
            spec["selector"] = self._among([home, ""], spec["selector"])
        elif obj["kind"] == "Service" and spec["selector"] and "" not in self.labels:
            spec["selector"][HOME] = home

    def _peers(self, peer: Json, home: str) -> Iterator[Json]:
        pods, namespaces = peer.get("podSelector"), peer.get("namespaceSelector")
        if namespaces is None:
            yield peer if peer.get("ipBlock") else {"podSelector": self._among([home], pods)}
            return
        if homes := [name for name, labels in self.labels.items() if selects(namespaces, labels)]:
            yield {"podSelector": self._among(homes, pods)}
        yield peer | {"namespaceSelector": _without(namespaces, NAME, [self.sandbox])}

    def _among(self, homes: list[str], pods: Json | None) -> Json:
        """A pod from a template has no home, and counts as being in each."""
        return _without(pods or {}, HOME, sorted(self.labels.keys() - homes))


def _without(selector: Json, key: str, values: list[str]) -> Json:
    more = [{"key": key, "operator": "NotIn", "values": values}] if values else []
    return selector | {"matchExpressions": [*(selector.get("matchExpressions") or []), *more]}


def _fenced(rule: Json) -> Iterator[Json]:
    """Yield what the rule allows inside the sandbox, and what it allows of DNS."""
    peers = rule.get("to") or [{"podSelector": {}}]
    # A range of addresses may include the sandbox's pods.
    inside: list[Json] = [{"podSelector": {}} if peer.get("ipBlock") else peer for peer in peers]
    inside = [peer for peer in inside if "namespaceSelector" not in peer]
    if inside:
        yield rule | {"to": inside}
    if ports := [dns for dns in DNS_PORTS if _has_port(rule, dns)]:
        yield rule | {"ports": ports}


def _has_port(rule: Json, wanted: Json) -> bool:
    def covers(each: Json) -> bool:
        first = each.get("port") or wanted["port"]
        if isinstance(first, str):
            return "dns" in first
        return bool(first <= wanted["port"] <= (each.get("endPort") or first))

    ports = rule.get("ports")
    same_protocol = (p for p in ports or [] if (p.get("protocol") or "TCP") == wanted["protocol"])
    return not ports or any(map(covers, same_protocol))
