"""A node that takes none of a workload's pods still counts when those are spread over nodes.

If it is alone in its domain, it then holds every other domain to `maxSkew` of those pods.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import HOSTNAME
from kubevet.cluster.objects import Json, Kind, Node, Obj, Pod
from kubevet.cluster.quantities import share_of
from kubevet.cluster.selectors import selects, untolerated, wants_node
from kubevet.discovery.inventory import TEAMS_NODES, UNFINISHED, Inventory
from kubevet.planning.requirements import require_opt_in
from kubevet.planning.sizing import SPREAD
from kubevet.scenario.session import Session

_AUTOSCALER = Kind(
    "autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", True, Obj
)
_READ = (kinds.DEPLOYMENT, kinds.STATEFUL_SET)
_ANY_TAINT = {"key": "kubevet.dev/any", "effect": "NoSchedule"}


@dataclass(frozen=True)
class Closed:
    """The nodes that a scenario keeps the team's pods off, or is about to."""

    suit: Callable[[Pod], bool]
    """This says whether a pod's selectors admit those nodes."""
    are_tainted: bool
    """A node group's node is closed by an anti-affinity, which no constraint can heed."""
    nodes: Sequence[Node] = ()


def require_no_spread_upset(session: Session, closed: Closed) -> None:
    """Call this before closed nodes are launched. Only their host names are sure to be new."""
    spreads = Spreads(session.client, closed)
    for holder, pod in _holders(session):
        for rule in (each for each in spreads.rules_of(pod) if each["topologyKey"] == HOSTNAME):
            room, placed = spreads.room(pod, holder.namespace, rule)
            if room < _to_come(session.facts.inventory, holder, placed):
                what = holder.workload_words if isinstance(holder, Pod) else holder
                why = (
                    f"{what} must spread evenly over all nodes, and a node of the scenario's "
                    "would count as an empty one, so its next pods could each need a new node"
                )
                cure = "nodeTaintsPolicy: Honor" if closed.are_tainted else "ScheduleAnyway"
                require_opt_in(session.settings, "disruptive", f"{why}; give its constraint {cure}")


def _holders(session: Session) -> Iterator[tuple[Obj, Pod]]:
    """Yield each workload with its pod. A running pod stands for a workload of any other kind."""
    for kind in _READ:
        for workload in session.facts.inventory.team_objects(kind):
            yield workload, pod_template(workload)
    for pod in session.constrained_pods:
        if all(pod.workload[0] != kind.name for kind in _READ):
            yield pod, pod


def is_upset(client: Client, pod: Pod, closed: Closed) -> bool:
    """Say whether only the closed nodes' domains have room for the pod."""
    spreads = Spreads(client, closed)
    return any(spreads.room(pod, pod.namespace, rule)[0] < 1 for rule in spreads.rules_of(pod))


class Spreads:
    def __init__(self, client: Client, closed: Closed) -> None:
        self._client, self._closed = client, closed

    @cached_property
    def _open_nodes(self) -> list[Node]:
        nodes = self._client.each(kinds.NODE, labels=TEAMS_NODES)
        closed = {each.name for each in self._closed.nodes}
        return [node for node in nodes if node.name not in closed]

    def rules_of(self, pod: Pod) -> Iterator[Json]:
        """Yield the hard constraints that count a closed node."""
        for rule in pod.spec.get(SPREAD) or []:
            is_kept_off = self._closed.are_tainted and untolerated(pod.spec, [_ANY_TAINT])
            heeds_taints = rule.get("nodeTaintsPolicy") == "Honor" and is_kept_off
            is_hard = rule["whenUnsatisfiable"] == "DoNotSchedule"
            if is_hard and not heeds_taints and (_counts_any(rule) or self._closed.suit(pod)):
                yield rule

    def room(self, pod: Pod, namespace: str | None, rule: Json) -> tuple[float, int]:
        """Return how many more such pods the open nodes may take, and how many they have."""
        key = rule["topologyKey"]
        domains = {
            node.name: node.labels[key]
            for node in self._open_nodes
            if key in node.labels
            and (_counts_any(rule) or wants_node(pod.spec, node.labels, node.name))
        }
        lone = {node.labels[key] for node in self._closed.nodes if key in node.labels}
        if not domains or (self._closed.nodes and lone <= {*domains.values()}):
            return math.inf, 0
        pods = self._client.each(kinds.POD, namespace, fields=UNFINISHED)
        peers = (each for each in pods if selects(rule.get("labelSelector"), each.labels))
        counts = Counter(domains[each.node] for each in peers if each.node in domains)
        free = sum(max(0, rule["maxSkew"] - counts[each]) for each in {*domains.values()})
        return free, counts.total()


def _counts_any(rule: Json) -> bool:
    return rule.get("nodeAffinityPolicy") == "Ignore"


def _to_come(inventory: Inventory, holder: Obj, placed: int) -> int:
    """Return how many pods its HorizontalPodAutoscaler and a rollout may add, and at least one."""
    name = holder.workload[1] if isinstance(holder, Pod) else holder.name
    most = int(holder.spec.get("replicas", placed))
    with suppress(ApiError):
        for each in inventory.team_objects(_AUTOSCALER):
            target = each.spec["scaleTargetRef"]["name"]
            # A ReplicaSet has its owner's name, and then a hash.
            names = (name, name.rpartition("-")[0]) if isinstance(holder, Pod) else (name,)
            if each.namespace == holder.namespace and target in names:
                most = max(most, each.spec["maxReplicas"])
    surge = holder.get("spec", "strategy", "rollingUpdate", "maxSurge", default=0)
    return max(1, most + share_of(surge, most) - placed)
