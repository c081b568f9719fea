"""How many nodes a manifest's pods may take, reckoned before anything is sent."""

from collections.abc import Iterable
from fractions import Fraction

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Pod, dig
from kubevet.cluster.pod_templates import pod_sets
from kubevet.cluster.quantities import GI
from kubevet.cluster.selectors import REQUIRED, selects

PODS_PER_NODE = 10
_ROOM = {"cpu": Fraction(3, 2), "memory": Fraction(3 * GI)}
"""An autoscaler may launch nodes as small as 2 vCPUs and 4 GiB, and their DaemonSets take some."""


def nodes_for(manifest: Json, others: Iterable[Json], *, by_size_alone: bool = False) -> Fraction:
    """An autoscaler among the `others` may scale the workload up to its maximum."""
    if manifest["kind"] == kinds.DAEMON_SET.name:
        return Fraction(0)
    scalers = (each for each in others if scales(each, manifest))
    most = max((int(dig(each, "spec", "maxReplicas", default=0)) for each in scalers), default=0)
    return sum(
        (
            max(count, most) * _share(kinds.POD(template), by_size_alone)
            for template, count in pod_sets(manifest)
        ),
        Fraction(0),
    )


def scales(autoscaler: Json, workload: Json) -> bool:
    target = dig(autoscaler, "spec", "scaleTargetRef", default={})
    named = dig(target, "kind"), dig(target, "name")
    is_scaler = autoscaler["kind"] == "HorizontalPodAutoscaler"
    return is_scaler and named == (workload["kind"], workload["metadata"]["name"])


def _share(pod: Pod, by_size_alone: bool) -> Fraction:
    """Return the part of a node that one such pod takes."""
    if not by_size_alone and _needs_its_own_node(pod):
        return Fraction(1)
    asked = pod.requests
    fitting = [room // Fraction(asked[name]) for name, room in _ROOM.items() if asked.get(name)]
    return Fraction(1, max(1, min([PODS_PER_NODE, *fitting])))


def _needs_its_own_node(pod: Pod) -> bool:
    terms = dig(pod.spec, "affinity", "podAntiAffinity", REQUIRED, default=[])
    repels = any(selects(term.get("labelSelector"), pod.labels) for term in terms)
    spreads = any(
        each.get("minDomains") or each.get("whenUnsatisfiable") == "DoNotSchedule"
        for each in pod.spec.get("topologySpreadConstraints") or []
    )
    has_port = any(p.get("hostPort") for c in pod.containers for p in c.get("ports") or [])
    has_device = pod.spec.get("resourceClaims") or any("/" in name for name in pod.requests)
    return bool(repels or spreads or has_port or has_device)
