"""A node that takes none of a workload's pods still counts when those are spread over nodes.

As the emptiest node, it then holds every other node to `maxSkew` of those pods.
"""

from collections.abc import Callable, Collection

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import HOSTNAME
from kubevet.cluster.objects import Json, Pod
from kubevet.cluster.selectors import selects, untolerated, wants_node
from kubevet.discovery.inventory import TEAMS_NODES, UNFINISHED
from kubevet.planning.requirements import require_opt_in
from kubevet.planning.sizing import SPREAD
from kubevet.scenario.waits import Waiter

_ANY_TAINT = {"key": "kubevet.dev/any", "effect": "NoSchedule"}


def require_no_spread_upset(box: Waiter, suits: Callable[[Pod], bool]) -> None:
    """Call this before closed nodes are launched. `suits` says if a pod's selectors admit those."""
    for kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET):
        for workload in box.facts.inventory.team_objects(kind):
            pod = pod_template(workload)
            if is_upset(box.client, pod, workload.namespace, suits):
                why = (
                    f"{workload} must spread evenly over all nodes, and a node of the scenario's "
                    "would count as an empty one, so its next pods would each need a new node; "
                    "give its constraint nodeTaintsPolicy: Honor"
                )
                require_opt_in(box.settings, "disruptive", why)


def is_upset(
    client: Client,
    pod: Pod,
    namespace: str | None,
    suits: Callable[[Pod], bool],
    closed: Collection[str] = (),
) -> bool:
    """Say whether closed nodes are, or would be, the only ones with none of the pods."""
    for rule in (each for each in pod.spec.get(SPREAD) or [] if _counts_closed_nodes(pod, each)):
        counts_any = rule.get("nodeAffinityPolicy") == "Ignore"
        if not (counts_any or suits(pod)):
            continue
        nodes = (n for n in client.each(kinds.NODE, labels=TEAMS_NODES) if n.name not in closed)
        counted = {n.name for n in nodes if counts_any or wants_node(pod.spec, n.labels, n.name)}
        peers = client.each(kinds.POD, namespace, fields=UNFINISHED)
        used = {each.node for each in peers if selects(rule.get("labelSelector"), each.labels)}
        if counted and counted <= used:
            return True
    return False


def _counts_closed_nodes(pod: Pod, rule: Json) -> bool:
    is_hard = (rule["topologyKey"], rule["whenUnsatisfiable"]) == (HOSTNAME, "DoNotSchedule")
    heeds_taints = rule.get("nodeTaintsPolicy") == "Honor" and untolerated(pod.spec, [_ANY_TAINT])
    return is_hard and not heeds_taints
