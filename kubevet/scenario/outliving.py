"""Machines that the team's autoscalers launched for our pods. They are not ours to remove."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.names import POOL, SANDBOX
from kubevet.cluster.objects import Node, events_about
from kubevet.diagnosis.launches import nominated
from kubevet.scenario.sandbox import Sandbox

_KINDS = {kind.name.lower(): kind for kind in (kinds.NODE_CLAIM, kinds.NODE)}


def caused_by(box: Sandbox, *, ever: bool = False) -> dict[str, Node]:
    """By kubectl's names. Each was meant for a pod of ours, and is younger than that pod."""
    if box.node_set.exclusive:
        return {}
    events, found = box.ever(kinds.EVENT), dict[str, Node]()
    node_claims = {claim.status.get("nodeName"): claim.name for claim in box.ever(kinds.NODE_CLAIM)}
    seen = {f"{word}/{m.name}": m for word, kind in _KINDS.items() for m in box.ever(kind) if ever}
    for pod in (p for p in box.ever(kinds.POD) if p.namespace in box.namespaces and not p.daemon):
        names = {f"nodeclaim/{name}" for name in nominated(events_about(events, pod))}
        if pod.node in node_claims:
            names.add(f"nodeclaim/{node_claims[pod.node]}")
        elif pod.node and events_about(events, pod, "TriggeredScaleUp"):
            names.add(f"node/{pod.node}")
        for name in sorted(names - found.keys()):
            machine = seen.get(name) or find(box.client, name)
            if machine and started(machine) >= pod.created and SANDBOX not in machine.labels:
                found[name] = machine
    return found


def still_there(client: Client, names: Iterable[str]) -> Iterator[str]:
    """For people: those that are not on their way out, and what will become of them."""
    for name in sorted(set(names)):
        if not (machine := find(client, name)) or machine.terminating or machine.parked:
            continue
        what = f"{name} ({machine.instance_type or 'not launched yet'})"
        if machine.kind is kinds.NODE:
            yield f"{what}, until cluster-autoscaler finds it unneeded"
        elif not machine.ready:
            yield (
                f"{what}, which is not initialized; if it stays so, it costs money until you run "
                f"`kubectl delete {name}`"
            )
        else:
            pool = client.find(kinds.NODE_POOL, machine.labels[POOL])
            after = pool and pool.get("spec", "disruption", "consolidateAfter")
            yield f"{what}, of NodePool {machine.labels[POOL]} (consolidateAfter: {after or '0s'})"


def started(machine: Node) -> datetime:
    """A node that was parked is older than its start."""
    ready = machine.condition("Ready").since if machine.kind is kinds.NODE else None
    return ready or machine.created


def find(client: Client, name: str) -> Node | None:
    kind, _, name = name.partition("/")
    return client.find(_KINDS[kind], name)
