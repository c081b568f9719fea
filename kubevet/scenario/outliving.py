"""Nodes that the team's autoscalers launched for our pods. kubevet does not remove them."""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.names import POOL, SANDBOX
from kubevet.cluster.objects import Node, events_about
from kubevet.cluster.pod_templates import pod_parts
from kubevet.diagnosis.launches import nominated
from kubevet.planning.defaults import any_launch_is_possible
from kubevet.scenario.crowding import is_foreign, last_verdict, pinned_to
from kubevet.scenario.sandbox import Sandbox

_KINDS = {kind.name.lower(): kind for kind in (kinds.NODE_CLAIM, kinds.NODE)}
_UNDECIDED_FOR = timedelta(seconds=30)
"""Both autoscalers look at a pending pod within ten seconds, unless they are overloaded."""
_DECISION_SECONDS = 2
"""An autoscaler that had decided before the pod was deleted has said so by then."""


def settle_launches(box: Sandbox) -> None:
    """Call this when a scenario ends, so that no node is launched for it unseen.

    If an autoscaler may be deciding about a pod just now, the workloads are deleted while the
    namespace can still take its event.
    """
    if not (box.namespaces and any_launch_is_possible(box.facts, box.settings)):
        return
    pods, events = box.all_pods(ever=True), box.ever(kinds.EVENT)
    since = box.client.now() - _UNDECIDED_FOR
    waiting = [p for p in box.all_pods() if not (p.node or last_verdict(p, events))]
    # A workload's first pod may have yet to be seen.
    due = [] if any(not pod.daemon for pod in pods) else list(box.made.values())
    young = (obj for obj in (*waiting, *due) if obj.created >= since)
    parts = (kinds.POD(part) for obj in young for part in pod_parts(obj.raw))
    if any(not (box.session.confines(pod) or pinned_to(pod)) for pod in parts):
        box.delete_workloads()
        time.sleep(_DECISION_SECONDS)
        box.refresh()


def caused_by(box: Sandbox, *, ever: bool = False) -> dict[str, Node]:
    """Find Nodes and NodeClaims made for our pods, and after them. Keys are kubectl's names."""
    events, found = box.ever(kinds.EVENT), dict[str, Node]()
    node_claims = {each.status.get("nodeName"): each.name for each in box.ever(kinds.NODE_CLAIM)}
    seen = {f"{word}/{m.name}": m for word, kind in _KINDS.items() for m in box.ever(kind) if ever}
    pods = (p for p in box.ever(kinds.POD) if p.namespace in box.namespaces and not p.daemon)
    for pod in (each for each in pods if not box.session.confines(each)):
        names = {f"nodeclaim/{name}" for name in nominated(events_about(events, pod))}
        if pod.node in node_claims:
            names.add(f"nodeclaim/{node_claims[pod.node]}")
        elif pod.node and events_about(events, pod, "TriggeredScaleUp"):
            names.add(f"node/{pod.node}")
        for name in sorted(names - found.keys()):
            node = seen.get(name) or find(box.client, name)
            if node and started(node) >= pod.created and SANDBOX not in node.labels:
                found[name] = node
    for node in box.node_set.inherited_or_launched():
        if ever or find(box.client, f"node/{node.name}"):
            found[f"node/{node.name}"] = node
    return found


def still_there(client: Client, names: Iterable[str], run: str) -> Iterator[str]:
    """Describe each Node or NodeClaim that is not being removed, and what will become of it."""
    for name in sorted(set(names)):
        if not (node := find(client, name)) or node.terminating or node.parked:
            continue
        what = f"{name} ({node.instance_type or 'not launched yet'})"
        host = node.name if node.kind is kinds.NODE else node.status.get("nodeName")
        pods = client.each(kinds.POD, fields=f"spec.nodeName={host}") if host else ()
        if theirs := next((pod for pod in pods if is_foreign(pod, run)), None):
            yield f"{what}, which is now the team's, since {theirs.qualified} runs on it"
        elif node.kind is kinds.NODE:
            yield f"{what}, until cluster-autoscaler finds it unneeded"
        elif not node.ready:
            yield (
                f"{what}, which is not initialized; if it stays so, it costs money until you run "
                f"`kubectl delete {name}`"
            )
        else:
            pool = client.find(kinds.NODE_POOL, node.labels[POOL])
            after = pool and pool.get("spec", "disruption", "consolidateAfter")
            yield f"{what}, of NodePool {node.labels[POOL]} (consolidateAfter: {after or '0s'})"


def started(node: Node) -> datetime:
    """A parked node was created before it started, so prefer the time when it became Ready."""
    ready = node.condition("Ready").since if node.kind is kinds.NODE else None
    return ready or node.created


def find(client: Client, name: str) -> Node | None:
    kind, _, name = name.partition("/")
    return client.find(_KINDS[kind], name)
