"""How many nodes a manifest's pods may take, reckoned before anything is sent."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from kubevet.cluster import kinds
from kubevet.cluster.names import HOSTNAME, OS, ZONE
from kubevet.cluster.objects import Json, Pod, dig
from kubevet.cluster.pod_templates import pods_of
from kubevet.cluster.quantities import GI
from kubevet.cluster.selectors import PREFERRED, REQUIRED, node_terms, selects
from kubevet.planning.defaults import class_name_of

PODS_PER_NODE = 10
_MOST_DOMAINS = {ZONE: 6, "topology.kubernetes.io/region": 1}
"""By any other topology key, such as the instance type, each pod may get a node of its own."""
_CLAIMS_PER_NODE = 16
"""A node can attach only so many volumes."""
SPREAD = "topologySpreadConstraints"
Room = Mapping[str, Fraction]
"""What one node has free for a workload's pods, by resource."""
RoomFor = Callable[[Pod], Room]
ROOM = {
    "cpu": Fraction(3, 2),
    "memory": Fraction(3 * GI),
    "ephemeral-storage": Fraction(12 * GI),
    "pods": Fraction(PODS_PER_NODE),
}
"""An autoscaler may launch nodes as small as 2 vCPUs, 4 GiB and a 20 GiB disk, not all free."""


@dataclass(frozen=True)
class Replicas:
    pod: Pod
    count: int
    storage_classes: Sequence[str] = ()
    """A class may confine the pods to a zone."""


def nodes_for(
    manifests: Sequence[Json], room: RoomFor = lambda _: ROOM, *, on_one_kind: bool = False
) -> Fraction:
    """An autoscaler among them may scale its workload up to its maximum."""
    pods = []
    for manifest in (each for each in manifests if each["kind"] != kinds.DAEMON_SET.name):
        most = most_replicas(manifest, manifests)
        for template, count in pods_of(manifest):
            pod = with_defaults(template, manifests)
            claims = [*_claim_templates(manifest), *_claims_of(pod, manifests)]
            classes = [name for each in claims if (name := class_name_of(each))]
            pods.append(Replicas(pod, max(count, most), classes))
    return nodes_of(pods, room, on_one_kind=on_one_kind)


def _claim_templates(workload: Json) -> list[Json]:
    return list(dig(workload, "spec", "volumeClaimTemplates", default=[]))


def _claims_of(pod: Pod, others: Sequence[Json]) -> Iterator[Json]:
    claims = {e["metadata"]["name"]: e for e in others if e["kind"] == kinds.VOLUME_CLAIM.name}
    for volume in pod.spec["volumes"]:
        named = claims.get(dig(volume, "persistentVolumeClaim", "claimName"))
        if claim := named or dig(volume, "ephemeral", "volumeClaimTemplate"):
            yield claim


def nodes_of(pods: Sequence[Replicas], room: RoomFor, *, on_one_kind: bool = False) -> Fraction:
    """Pods share a node only if they choose their nodes alike, and avoid no other workload.

    `on_one_kind` is for kubevet's own steps, which place their pods on the scenario's nodes.
    """
    by_choice: dict[str, Fraction] = defaultdict(Fraction)
    for number, each in enumerate(pods):
        if on_one_kind:
            choice = ""
        elif any(_avoids(each.pod, other.pod.labels) for other in pods if other is not each):
            choice = str(number)
        else:
            choice = choice_of_nodes(each.pod) + " ".join(each.storage_classes)
        by_choice[choice] += _nodes(each.pod, each.count, room(each.pod))
    return Fraction(sum(math.ceil(n) if choice else n for choice, n in by_choice.items()))


def choice_of_nodes(pod: Pod) -> str:
    """Return all that the pod says about its kind of node. Karpenter obeys preferences too."""
    selector = (pod.spec.get("nodeSelector") or {}).items()
    spread = {each.get("topologyKey") for each in pod.spec.get(SPREAD) or []}
    choices = [
        {key: value for key, value in selector if (key, value) != (OS, "linux")},
        # A term with host names is for nodes that are there.
        [term for term in node_terms(pod.spec) if HOSTNAME not in str(term)],
        dig(pod.spec, "affinity", "nodeAffinity", PREFERRED),
        dig(pod.spec, "affinity", "podAffinity"),
        # A node must have each label that the pod spreads by.
        sorted(spread - {HOSTNAME, *_MOST_DOMAINS}, key=str),
        pod.other_scheduler,
        pod.spec.get("runtimeClassName"),
        pod.spec.get("tolerations"),
    ]
    return str(choices) if any(choices) else ""


def most_replicas(workload: Json, others: Sequence[Json]) -> int:
    """Return how far an autoscaler among the `others` may scale the workload, or else 0."""
    scalers = (each for each in others if scales(each, workload))
    return max((int(dig(each, "spec", "maxReplicas", default=0)) for each in scalers), default=0)


def in_rollout(deployment: Json) -> Json:
    """Return a stored Deployment with as many pods as it may have while it replaces them.

    Its surge is no bound, since an old pod holds its room and its disks until it has stopped.
    """
    spec = deployment["spec"]
    generations = 1 if spec["strategy"]["type"] == "Recreate" else 2
    return deployment | {"spec": spec | {"replicas": spec["replicas"] * generations}}


def scales(autoscaler: Json, workload: Json) -> bool:
    target = dig(autoscaler, "spec", "scaleTargetRef", default={})
    named = str(dig(target, "kind")).lower(), dig(target, "name")  # Kubernetes takes either case.
    is_scaler = autoscaler["kind"] == "HorizontalPodAutoscaler"
    return is_scaler and named == (workload["kind"].lower(), workload["metadata"]["name"])


def with_defaults(template: Json, others: Sequence[Json]) -> Pod:
    """Return the pod with the requests that a LimitRange among the `others` would give it."""
    ranges = (each for each in others if each["kind"] == "LimitRange")
    defaults: Json = {}
    for limit in (limit for each in ranges for limit in each["spec"]["limits"]):
        if limit["type"] == "Container":
            for key in ("max", "default", "defaultRequest"):  # Each defaults to the one before.
                defaults |= limit.get(key) or {}
    pod = kinds.POD(deepcopy(template))
    for container in pod.containers:
        given = container.get("resources") or {}
        requests = defaults | (given.get("limits") or {}) | (given.get("requests") or {})
        container["resources"] = {"requests": requests}
    return pod


def _nodes(pod: Pod, count: int, room: Room) -> Fraction:
    asked = pod.requests | {"pods": Decimal(1)}
    fitting = [free // Fraction(asked[name]) for name, free in room.items() if asked.get(name)]
    volumes = (each for each in pod.spec.get("volumes") or [] if isinstance(each, dict))
    if claims := sum(bool({"ephemeral", "persistentVolumeClaim"} & v.keys()) for v in volumes):
        fitting.append(_CLAIMS_PER_NODE // claims)
    by_size = Fraction(count, max(1, min(fitting)))
    if pod.host_ports or pod.spec.get("resourceClaims") or any("/" in name for name in asked):
        return Fraction(count)
    return max([by_size, *(Fraction(min(count, each)) for each in _domains(pod, count))])


def _anti_affinity(pod: Pod) -> list[Json]:
    """Karpenter obeys preferences too."""
    rules = dig(pod.spec, "affinity", "podAntiAffinity", default={})
    preferred = (each["podAffinityTerm"] for each in rules.get(PREFERRED) or [])
    return [*(rules.get(REQUIRED) or []), *preferred]


def _avoids(pod: Pod, labels: dict[str, str]) -> bool:
    return any(selects(rule.get("labelSelector"), labels) for rule in _anti_affinity(pod))


def _domains(pod: Pod, count: int) -> Iterator[int]:
    """Yield over how many nodes each rule spreads the pods."""
    for rule in (*_anti_affinity(pod), *(pod.spec.get(SPREAD) or [])):
        if selects(rule.get("labelSelector"), pod.labels):
            yield _MOST_DOMAINS.get(rule.get("topologyKey", ""), count)
