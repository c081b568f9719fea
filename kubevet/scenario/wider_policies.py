"""Whether a network plugin's own kind of policy lets a fenced pod out.

What cannot be evaluated here counts as selecting the pod, and an earlier denial is not weighed.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from kubevet.cluster.objects import Json, Obj
from kubevet.cluster.selectors import as_requirements, satisfies_all, selects
from kubevet.scenario.fence import DNS

Labels = Mapping[str, str]
_PORT_FIELDS = ("port", "ports", "endPort", "number", "start", "end")
_NAME = "kubernetes.io/metadata.name"


def lets_out(policy: Obj, pod: Labels, namespace: Labels) -> bool:
    """Take the labels of the pod and of its namespace. The baseline tier yields to the fence."""
    specs = [policy.spec, *(policy.raw.get("specs") or [])]
    return any(
        _allows_more_than_dns(rule) and _may_apply(spec, rule, pod, namespace)
        for spec in specs
        if str(spec.get("tier")).lower() != "baseline"
        for rule in spec.get("egress") or []
    )


def _allows_more_than_dns(rule: Json) -> bool:
    ports = {*_ports({key: each for key, each in rule.items() if key != "source"})}
    is_for_dns = ports and ports <= {str(each) for each in DNS}
    return rule.get("action", "Allow") in ("Allow", "Accept") and not is_for_dns


def _ports(value: Any, field: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _ports(each, key)
    elif isinstance(value, list):
        for each in value:
            yield from _ports(each, field)
    elif value and (field in _PORT_FIELDS or field.lower().endswith("namedport")):
        yield str(value)


def _may_apply(spec: Json, rule: Json, pod: Labels, namespace: Labels) -> bool:
    def has(peer: Json) -> bool:
        by_namespace = selects(peer.get("namespaceSelector") or {}, namespace)
        return by_namespace and selects(peer.get("podSelector") or {}, pod)

    if subject := spec.get("subject"):
        return has(subject.get("pods") or {"namespaceSelector": subject.get("namespaces")})
    if peers := spec.get("appliedTo") or rule.get("appliedTo"):
        return any(has(each) for each in peers if "nodeSelector" not in each)
    if "endpointSelector" in spec or "nodeSelector" in spec:
        return "endpointSelector" in spec and _is_endpoint(spec["endpointSelector"], pod, namespace)
    name = namespace.get(_NAME, "")
    by_pod = _may_hold(spec.get("selector") or "", {**pod, "projectcalico.org/namespace": name})
    of_namespace = {**namespace, "projectcalico.org/name": name}
    return by_pod and _may_hold(spec.get("namespaceSelector") or "", of_namespace)


def _is_endpoint(selector: Json, pod: Labels, namespace: Labels) -> bool:
    """Cilium gives a pod its namespace's labels too, and some that are not known here."""
    labels = {f"io.cilium.k8s.namespace.labels.{key}": each for key, each in namespace.items()}
    labels |= {**pod, "io.kubernetes.pod.namespace": namespace.get(_NAME, "")}
    written = as_requirements(selector.get("matchLabels") or {})
    written += selector.get("matchExpressions") or []
    bare = (each | {"key": re.sub("^(k8s|any):", "", each["key"])} for each in written)
    return satisfies_all(labels, (e for e in bare if "io.cilium.k8s.policy." not in e["key"]))


def _may_hold(expression: str, labels: Labels) -> bool:
    """Of Calico's selectors, only a conjunction with a plainly false term is ruled out."""
    if "||" in expression or "(" in re.sub(r"\w+\([^()]*\)", "", expression):
        return True
    for term in map(str.strip, expression.split("&&")):
        found = re.fullmatch(r"""has\((\S+)\)|(\S+) ?== ?['"](.*)['"]""", term)
        key = (found[1] or found[2]) if found else ""
        is_known = key in labels or not key.startswith(("projectcalico.org/", "pcns.", "pcsa."))
        if found and is_known and (key not in labels or found[3] not in (None, labels[key])):
            return False
    return True
