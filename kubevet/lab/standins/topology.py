"""Where a pod's volumes and its rules on spreading let it run, as autoscalers work it out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Protocol

from kubevet.cluster import kinds
from kubevet.cluster.names import HOSTNAME
from kubevet.cluster.objects import Json, Pod, dig
from kubevet.cluster.selectors import PREFERRED, REQUIRED, node_terms, selects, wants_node
from kubevet.lab.standins.world import World


class Place(Protocol):
    """A node, present or planned."""

    name: str
    labels: dict[str, str]
    pods: list[Pod]


def pods_by_node(world: World) -> dict[str, list[Pod]]:
    """Each pod's node affinity includes that of its volumes, as Karpenter's copy of it does."""
    placed = world.pods_by_node()
    for pods in placed.values():
        pods[:] = [_near_its_volumes(world, pod) if pod.volume_claims else pod for pod in pods]
    return placed


def _near_its_volumes(world: World, pod: Pod) -> Pod:
    volume_claims, volumes = world.by_name(kinds.VOLUME_CLAIM), world.by_name(kinds.VOLUME)
    terms = node_terms(pod.spec) or [{}]
    for name in pod.volume_claims:
        volume_claim = volume_claims.get(f"{pod.namespace}/{name}")
        volume = volume_claim and volumes.get(volume_claim.spec.get("volumeName", ""))
        if near := volume and volume.get("spec", "nodeAffinity", "required", "nodeSelectorTerms"):
            terms = [_both(ours, its) for ours in terms for its in near]
    affinity = (pod.spec.get("affinity") or {}) | {
        "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}
    }
    return kinds.POD(pod.raw | {"spec": pod.spec | {"affinity": affinity}})


def _both(term: Json, other: Json) -> Json:
    expressions = [*term.get("matchExpressions", []), *other.get("matchExpressions", [])]
    return term | {"matchExpressions": expressions}


def has_preferences(pod: Pod) -> bool:
    rules = pod.spec.get("topologySpreadConstraints") or []
    preferred = dig(pod.spec, "affinity", "podAntiAffinity", PREFERRED)
    return bool(preferred) or any(each["whenUnsatisfiable"] == "ScheduleAnyway" for each in rules)


def allows(pod: Pod, place: Place, everywhere: Sequence[Place], *, preferences: bool) -> bool:
    """Whether the pod's rules about other pods let it join that node.

    cluster-autoscaler heeds only requirements. Karpenter first treats `preferences` as such too.
    """
    places = [place, *(each for each in everywhere if each is not place)]
    for term in _anti_affinity(pod, preferences):
        if _counts(pod, term, places)[_domain(place, term)]:
            return False
    for term in dig(pod.spec, "affinity", "podAffinity", REQUIRED, default=[]):
        counts = _counts(pod, term, places)
        if any(counts.values()) and not counts[_domain(place, term)]:
            return False
    for rule in pod.spec.get("topologySpreadConstraints") or []:
        if not (preferences or rule["whenUnsatisfiable"] == "DoNotSchedule"):
            continue
        if (domain := _domain(place, rule)) is None:
            return False
        eligible = [each for each in places if wants_node(pod.spec, each.labels, each.name)]
        counts = _counts(pod, rule, eligible)
        # Karpenter can always make another host, which would have no such pod.
        has_empty_domain = len(counts) < rule.get("minDomains", 1) or (
            preferences and rule["topologyKey"] == HOSTNAME
        )
        fewest = 0 if has_empty_domain else min(counts.values())
        itself = selects(rule.get("labelSelector"), pod.labels)
        if counts[domain] + itself - fewest > rule["maxSkew"]:
            return False
    return True


def _anti_affinity(pod: Pod, preferences: bool) -> Iterator[Json]:
    """Required terms on hosts are left to `fitting.repels`, which needs no other node."""
    rules = dig(pod.spec, "affinity", "podAntiAffinity", default={})
    yield from (term for term in rules.get(REQUIRED, []) if term["topologyKey"] != HOSTNAME)
    if preferences:
        yield from (each["podAffinityTerm"] for each in rules.get(PREFERRED, []))


def _domain(place: Place, rule: Json) -> object:
    """A planned node has no host name yet."""
    key = rule["topologyKey"]
    return id(place) if key == HOSTNAME else place.labels.get(key)


def _counts(pod: Pod, rule: Json, places: Sequence[Place]) -> Counter[object]:
    """Count the other pods that the rule selects, in each of its domains."""
    counts = Counter[object]()
    for place in places:
        if (domain := _domain(place, rule)) is not None:
            counts[domain] += sum(
                other.namespace == pod.namespace
                and not (other is pod or other.terminating)
                and selects(rule.get("labelSelector"), other.labels)
                for other in place.pods
            )
    return counts
