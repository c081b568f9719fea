"""Where a scenario's pods run, and which nodes count as its own."""

from __future__ import annotations

import re
from itertools import islice
from typing import TYPE_CHECKING

from kubevet.cluster import kinds
from kubevet.cluster.names import DO_NOT_DISRUPT, HOSTNAME, OS, POOL
from kubevet.cluster.objects import Event, Json, Node, Obj
from kubevet.cluster.selectors import REQUIRED, node_terms
from kubevet.diagnosis.cleanup import leaving
from kubevet.diagnosis.machines import REFUSAL, scale_ups
from kubevet.settings import Settings
from kubevet.settings.values import parse_selector

if TYPE_CHECKING:
    from kubevet.scenario.sandbox import Sandbox

SAMPLE = 50
_CONDITION_TAINTS = re.compile(
    r"node\.kubernetes\.io/|node\.cloudprovider\.|karpenter\.sh/|kubevet\.dev/|.*ClusterAutoscaler"
)


def linux_nodes(settings: Settings) -> str:
    return ",".join(filter(None, (f"{OS}=linux", settings.machines.selector)))


def tolerations_for(taints: list[Json]) -> list[Json]:
    """For the taints that reserve a node; never for those that report its state."""
    keys = {taint["key"] for taint in taints if not _CONDITION_TAINTS.match(taint["key"])}
    return [{"key": key, "operator": "Exists"} for key in sorted(keys)]


class Machines:
    """Any Linux node, or any that `machines.selector` chooses. The base of the other ways."""

    deadline = "provisioning"
    """The deadline within which a pod must run, a launch included."""
    exclusive = False
    """Whether the nodes were launched for this scenario alone."""

    def __init__(self, box: Sandbox) -> None:
        self.box = box
        self.selector = linux_nodes(box.settings)
        self.tolerations: list[Json] = []
        self.pools: list[Obj] = []
        self.affinity: Json = {}
        self.avoided: list[str] = []

    def place(self, node: str | None = None) -> Json:
        """Affinity and tolerations for these machines, or for one of them."""
        term: Json = {"matchExpressions": parse_selector(self.selector)}
        if self.avoided:
            avoid = {"key": HOSTNAME, "operator": "NotIn", "values": self.avoided}
            term["matchExpressions"].append(avoid)
        if node:
            # Not nodeName, which skips the scheduler. Autoscalers launch nothing for a field.
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
        # On shared machines, the team's own consolidation must not pass for a broken promise.
        annotations = {} if self.exclusive else {DO_NOT_DISRUPT: "true"}
        where = {"affinity": affinity | self.affinity, "tolerations": self.tolerations}
        return where | {"annotations": annotations}

    def nodes(self) -> list[Node]:
        """The nodes that have had one of the scenario's pods."""
        names = {pod.node for pod in self.box.all_pods(ever=True) if pod.node}
        return [node for name in sorted(names) for node in self.box.named(kinds.NODE, name)()]

    def suspects(self) -> list[Node]:
        """The nodes for a diagnosis to look at."""
        return self.nodes()

    def closing(self) -> Node | None:
        """A sound, shared node that is being given back, while a pod of ours waits to join it.

        A pod can land between an autoscaler's decision and its taint; the next one cannot.
        """
        wanted = {
            name
            for pod in self.box.ever(kinds.POD)
            if pod.namespace in self.box.namespaces and not (pod.node or pod.daemon)
            for term in node_terms(pod.spec)
            for field in term.get("matchFields", [])
            if field["operator"] == "In"
            for name in field["values"]
        }
        nodes = self.nodes() if wanted and not self.exclusive else []
        return next((n for n in nodes if n.name in wanted and n.ready and leaving(n)), None)

    def claims(self, *, ever: bool = False) -> list[Node]:
        return []

    def claim_of(self, node: Node) -> Node | None:
        return next((c for c in self.claims() if c.status.get("nodeName") == node.name), None)

    def launched(self) -> int:
        """How many machines were launched for the scenario's pods."""
        claims = [claim for claim in self.claims(ever=True) if claim.status.get("providerID")]
        if claims or not (added := scale_ups(self._events())):
            return len(claims)
        # cluster-autoscaler tells each pod of a batch about the whole batch's machines.
        told = {event.message for event in self._events()}
        batch = self.box.client.each(kinds.EVENT, fields="reason=TriggeredScaleUp")
        since = min(event.created for event in self._events())
        others = {
            event.subject["uid"]
            for event in batch
            if event.message in told
            and event.namespace not in self.box.namespaces
            and event.created >= since
        }
        return max(1, added - len(others))

    def _events(self) -> list[Event]:
        return [e for e in self.box.ever(kinds.EVENT) if e.namespace in self.box.namespaces]

    def _watch_refusals(self) -> None:
        # Karpenter deletes a refused claim at once; only this event tells why.
        self.box.informer(kinds.EVENT, "default", fields=f"reason={REFUSAL}")


class Selected(Machines):
    """Nodes chosen by a selector: fixed, or a group that an autoscaler scales."""

    deadline = "node_group"

    def __init__(self, box: Sandbox, selector: str, usual_taints: tuple[str, ...] = ()) -> None:
        super().__init__(box)
        self.selector = selector
        self.before = self.group()
        taints = [taint for node in self.before for taint in node.taints]
        self.tolerations = tolerations_for([*taints, *({"key": key} for key in usual_taints)])

    def group(self, limit: int | None = None) -> list[Node]:
        return list(islice(self.box.client.each(kinds.NODE, labels=self.selector), limit))

    def suspects(self) -> list[Node]:
        usable = (n for n in self.group(SAMPLE) if n.labels.get(HOSTNAME) not in self.avoided)
        return self.nodes() or sorted(usable, key=lambda node: node.created)[-3:]


class TeamPool(Selected):
    """A NodePool of the team's. We own only the workload."""

    deadline = "provisioning"

    def __init__(self, box: Sandbox, pool: Obj) -> None:
        taints = pool.get("spec", "template", "spec", "taints", default=[])
        super().__init__(box, f"{POOL}={pool.name}", tuple(taint["key"] for taint in taints))
        self.pools = [pool]
        self._claims = box.informer(kinds.NODE_CLAIM, labels=self.selector, private=True)
        self._older = {claim.uid for claim in self._claims()}
        self._watch_refusals()
        box.last_words.append(self._warn_of_stragglers)

    def _warn_of_stragglers(self) -> None:
        """Karpenter never consolidates such a node, and it is not ours to delete."""
        for claim in self.claims(ever=True):
            new = claim.uid not in self._older and not claim.terminating
            if new and claim.condition("Registered").true and not claim.ready:
                self.box.note(
                    f"{claim} was launched for this scenario and is not initialized. If it stays "
                    f"so, it costs money until you run: kubectl delete nodeclaim {claim.name}"
                )

    def claims(self, *, ever: bool = False) -> list[Node]:
        used = {
            pod.node
            for pod in self.box.ever(kinds.POD)
            if pod.node and pod.namespace in self.box.namespaces
        }
        nominations = " ".join(e.message for e in self._events() if e.reason == "Nominated")
        nominated = re.findall(r"nodeclaim/([\w.-]+)", nominations)
        return [
            claim
            for claim in (self._claims.ever() if ever else self._claims())
            if claim.name in nominated or claim.status.get("nodeName") in used
        ]

    def launched(self) -> int:
        claims = self.claims(ever=True)
        return sum(bool(c.status.get("providerID")) and c.uid not in self._older for c in claims)

    def suspects(self) -> list[Node]:
        names = {claim.status.get("nodeName") for claim in self.claims()}
        return self.nodes() or [node for node in self.group() if node.name in names]


class OneNode(Machines):
    """An existing node, which the scenario may disturb."""

    deadline = "start"

    def __init__(self, box: Sandbox, node: Node) -> None:
        super().__init__(box)
        self.tolerations = tolerations_for(node.taints)
        self._name = node.name

    def place(self, node: str | None = None) -> Json:
        return super().place(self._name)

    def nodes(self) -> list[Node]:
        return self.box.named(kinds.NODE, self._name)()
