"""Label selectors, node affinity and tolerations, evaluated as the scheduler does."""

from collections.abc import Iterable, Mapping

from kubevet.cluster.objects import Json, dig

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def satisfies(labels: Mapping[str, str], expression: Json) -> bool:
    value, values = labels.get(expression["key"]), expression.get("values") or []
    match expression["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case operator:
            if value is None or not value.removeprefix("-").isdecimal():
                return False
            gap = int(value) - int(values[0])
            return {"Gt": gap > 0, "Gte": gap >= 0, "Lt": gap < 0, "Lte": gap <= 0}[operator]


def satisfies_all(labels: Mapping[str, str], expressions: Iterable[Json]) -> bool:
    return all(satisfies(labels, each) for each in expressions)


def as_requirements(labels: Mapping[str, str]) -> list[Json]:
    """Write each label as an expression that only its value satisfies."""
    return [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]


def selects(selector: Json | None, labels: Mapping[str, str]) -> bool:
    """An empty selector selects everything; a missing one, nothing."""
    return (
        selector is not None
        and (selector.get("matchLabels") or {}).items() <= labels.items()
        and satisfies_all(labels, selector.get("matchExpressions") or [])
    )


def node_terms(pod_spec: Json) -> list[Json]:
    return list(dig(pod_spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms") or [])


def wants_node(pod_spec: Json, labels: Mapping[str, str], name: str = "") -> bool:
    """Whether the pod's node selector and required affinity allow that node."""
    return (pod_spec.get("nodeSelector") or {}).items() <= labels.items() and any(
        satisfies_all(labels, term.get("matchExpressions") or [])
        and satisfies_all({"metadata.name": name}, term.get("matchFields") or [])
        for term in node_terms(pod_spec) or [{}]
    )


def tolerates(toleration: Json, taint: Json) -> bool:
    if toleration.get("effect") not in (None, "", taint["effect"]):
        return False
    if toleration.get("operator") == "Exists":
        return toleration.get("key") in (None, "", taint["key"])
    same_value = toleration.get("value", "") == taint.get("value", "")
    return bool(same_value and toleration.get("key") == taint["key"])


def untolerated(pod_spec: Json, taints: Iterable[Json]) -> list[Json]:
    """The taints that keep this pod off."""
    return [
        taint
        for taint in taints
        if taint["effect"] != "PreferNoSchedule"
        and not any(tolerates(each, taint) for each in pod_spec.get("tolerations") or [])
    ]


def reaches(
    pod_spec: Json, labels: Mapping[str, str], taints: Iterable[Json], name: str = ""
) -> bool:
    return not untolerated(pod_spec, taints) and wants_node(pod_spec, labels, name)


def narrow(pod_spec: Json, limits: list[list[Json]]) -> None:
    """Change the pod's node affinity, so that a node must also meet one of the `limits`."""
    terms = [
        term | {"matchExpressions": [*(term.get("matchExpressions") or []), *limit]}
        for term in node_terms(pod_spec) or [{}]
        for limit in limits
    ]
    affinity = pod_spec["affinity"] = pod_spec.get("affinity") or {}
    required = {REQUIRED: {"nodeSelectorTerms": terms}}
    affinity["nodeAffinity"] = (affinity.get("nodeAffinity") or {}) | required


def anti_affinity_by_namespace(pod_spec: Json) -> list[Json]:
    """List the pod's required anti-affinity terms that have a namespace selector."""
    rules = (pod_spec.get("affinity") or {}).get("podAntiAffinity") or {}
    return [each for each in rules.get(REQUIRED) or [] if each.get("namespaceSelector") is not None]
