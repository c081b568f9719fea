"""Rules on spreading that admission has added to a pod, and that would prevent consolidation."""

from collections.abc import Iterator

from kubevet.cluster.objects import Json, Pod, dig
from kubevet.cluster.selectors import PREFERRED, REQUIRED, selects
from kubevet.errors import NotAllowed
from kubevet.planning.sizing import SPREAD


def require_pods_may_share(pod: Pod, *, heeds_preferences: bool) -> None:
    """Raise NotAllowed if the stored pod may not share a node with another replica.

    Karpenter keeps even a pod's preferences when it consolidates, and cluster-autoscaler does not.
    """
    for field, rule in _rules(pod, heeds_preferences):
        if selects(rule.get("labelSelector"), pod.labels):
            raise NotAllowed(
                f"admission gave its pods a {field} on {rule['topologyKey']}, so the autoscaler is "
                "right to keep them on separate nodes; it runs where no such rule is added"
            )


def _rules(pod: Pod, with_preferences: bool) -> Iterator[tuple[str, Json]]:
    anti_affinity = dig(pod.spec, "affinity", "podAntiAffinity", default={})
    for term in anti_affinity.get(REQUIRED) or []:
        yield "required podAntiAffinity", term
    if with_preferences:
        for each in anti_affinity.get(PREFERRED) or []:
            yield "preferred podAntiAffinity", each["podAffinityTerm"]
    for rule in pod.spec.get(SPREAD) or []:
        is_heeded = with_preferences or rule["whenUnsatisfiable"] == "DoNotSchedule"
        if is_heeded and rule["maxSkew"] == 1:
            yield "topologySpreadConstraint", rule
