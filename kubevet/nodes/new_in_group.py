"""The nodes that a node group launches for the run. Scenarios use them side by side.

A node is one scenario's while a pod of that scenario is on it, since the pod's anti-affinity keeps
all others off, and while that scenario has cordoned it. Otherwise it is any scenario's to use. No
label or taint marks it, since cluster-autoscaler would expect those on the group's next node too.
"""

from dataclasses import dataclass, replace

from kubevet.cluster import cordons, kinds
from kubevet.cluster.names import CORDONED, ZONE
from kubevet.cluster.objects import Json, Node
from kubevet.cluster.selectors import selects, wants_node
from kubevet.cluster.taints import CORDON
from kubevet.diagnosis.cleanup import leaving
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import Absent, Inconclusive
from kubevet.nodes import node_group, zones
from kubevet.nodes.launched_for_us import pods_of_the_run
from kubevet.nodes.node_group import NodeGroupPlan, Selected, refuse_system_node
from kubevet.nodes.scaling import Scaled
from kubevet.notes import Note
from kubevet.planning.needs import GroupShare
from kubevet.planning.requirements import require_rights
from kubevet.scenario import repelling
from kubevet.scenario.admission import under_rules
from kubevet.scenario.crowding import foreign_pods, is_of_run
from kubevet.scenario.even_spread import Closed, require_no_spread_upset
from kubevet.scenario.leases import borrow_node, take_lease
from kubevet.scenario.matchers import matcher
from kubevet.scenario.sandbox import Sandbox
from kubevet.settings import Settings


@dataclass(frozen=True, kw_only=True, eq=False)
class NewNodesPlan(NodeGroupPlan):
    def __str__(self) -> str:
        return f"new {super().__str__()}"

    def provide(self, box: Sandbox) -> "Launched":
        if not (self.share and box.plan.share):
            for lock in self.locks:
                take_lease(box, lock)
        return Launched(box, self.scaled, self.usual_taints)


def plan(facts: ClusterFacts, settings: Settings, scaled: Scaled) -> NewNodesPlan:
    note = Note(f"Its nodes come from the group {scaled.selector}.")
    share = _share_of(facts, settings, scaled)
    return replace(only_new(node_group.plan(scaled)), share=share, notes=(note,))


def only_new(whole: NodeGroupPlan) -> NewNodesPlan:
    return NewNodesPlan(**vars(whole))


def _share_of(facts: ClusterFacts, settings: Settings, scaled: Scaled) -> GroupShare | None:
    """Return None if scenarios must take turns.

    They must if the group's room is unknown, if they may not cordon a node, if a failed one keeps
    its pods, or if their times are judged. Otherwise they leave a quarter of that room to the
    team's pods, and a quarter of `max_nodes` to other scenarios.
    """
    if not (scaled.entries and scaled.certain) or settings.keep or settings.objectives.durations:
        return None
    try:
        require_rights(facts, "node-access")
    except Absent:
        return None
    room = min(scaled.room, settings.max_nodes)
    return GroupShare(scaled.selector, room - max(1, room // 4))


class Launched(Selected):
    """Nodes that a group has launched for pods of the run, and that have no other team's pod.

    A node that an earlier scenario left empty is used again, since it would stay for minutes.
    """

    ranks_pods = True

    def __init__(self, box: Sandbox, scaled: Scaled, usual_taints: tuple[str, ...] = ()) -> None:
        super().__init__(box, scaled, usual_taints)
        wanted = {"matchExpressions": self.expressions()}
        older = {host for host, labels in box.facts.hosts.items() if selects(wanted, labels)}
        # A group at its minimum size would remove none of the nodes that it has.
        needed = {node.hostname for node in self.before} if self.at_minimum() else set()
        self.avoided = sorted(older | needed)
        self._older = set(self.avoided)
        self._closed: set[str] = set()
        self._moving: list[zones.ZonalPod] = []
        """The successors of these pods need a new node in their volumes' zone."""
        self.repelled = repelling.all_others(box, but_own=True)
        labels = self.before[0].labels if self.before else {}
        closed = Closed(lambda pod: wants_node(pod.spec, labels), are_tainted=False)
        require_no_spread_upset(box.session, closed)

    def place(self, node: str | None = None) -> Json:
        if not node:  # The team may add a node at any time.
            theirs = self._launches.others_among(n for n in self.group() if not n.parked)
            self.avoided = sorted({*self.avoided, *(each.hostname for each in theirs)})
        place = super().place(node)
        if node in self._closed:
            place["tolerations"] = [*self.tolerations, {"key": CORDON, "operator": "Exists"}]
        return place

    def gave(self, node: Node) -> bool:
        in_group = selects({"matchExpressions": self.expressions()}, node.labels)
        return in_group and self._is_new(node) and node.hostname not in self._older

    def close(self, node: Node) -> None:
        """Cordon the node, and wait for the taint that shows that the cluster has seen that."""
        box = self.box
        refuse_system_node(box, node)
        if self._launches.others_among([node]):
            raise Inconclusive(f"node {node.name} was not launched for this run; run it again")
        require_rights(box.facts, "node-access")
        self._require_no_other_scenario(node)
        if node.name not in self._closed:
            self._make_way_for_volumes(node)
        borrow_node(box, node)
        watch = box.named(kinds.NODE, node.name)
        watch.refresh()
        if found := [each for each in watch() if not leaving(each)]:
            with under_rules():
                box.client.rewrite(found[0], lambda latest: cordons.closing(latest, box.name))
            found = box.eventually(watch, _cordoned_or_gone(), within="reaction")
        if all(map(leaving, found)):
            raise Inconclusive(f"the cluster is removing node {node.name}; run it again")
        self._require_no_other_scenario(node)
        self._closed.add(node.name)

    def _require_no_other_scenario(self, node: Node) -> None:
        box = self.box
        for pod in foreign_pods(box.client, [node], box.namespaces):
            if is_of_run(pod, box.session.id) and not pod.terminating:
                raise Inconclusive(f"another scenario has taken node {node.name}; run it again")

    def keep_for_removal(self) -> None:
        """Cordon its nodes before it empties them, or another scenario would move in."""
        if self.box.plan.share and self.box.plan.awaits_removal:
            for node in (each for each in self.nodes() if not leaving(each)):
                self._closed.add(node.name)  # No pod is to move, so no volume needs a way.
                self.box.door.enter(node)

    def suspects(self) -> list[Node]:
        box = self.box
        taken = {pod.node for pod in pods_of_the_run(box)() if not box.owns(pod)}
        found = super().suspects()
        free = [n for n in found if n.name not in taken and CORDONED not in n.annotations]
        return self.nodes() or free

    def _substitutes(self) -> list[Node]:
        return self._launches.others_among(self.before) if self.box.plan.share else self.before

    def _make_way_for_volumes(self, node: Node) -> None:
        for zonal in zones.zonal_pods(self.box, node):
            if zonal.is_confined(self.box.facts, [*self.before, *self.in_service()]):
                teams = self._launches.others_among(self.in_service())
                zones.send_to_an_older_node(self.box, zonal, [*teams, *self.nodes()])
            else:
                self._moving.append(zonal)

    def keep_up(self) -> None:
        """A group with few nodes shows that it spans zones only by launching in another one."""
        waiting = {name for p in self.box.all_pods() if p.unschedulable for name in p.volume_claims}
        for zonal in (each for each in self._moving if waiting & {*each.pod.volume_claims}):
            nodes = self.in_service()
            zone, closed = zonal.node.labels.get(ZONE), self._closed
            new = (n for n in nodes if self._is_new(n) and n.name not in closed)
            has_one = any(node.labels.get(ZONE) == zone for node in new)
            if zonal.is_confined(self.box.facts, nodes) and not has_one:
                raise zonal.skip()
        super().keep_up()


@matcher(f"a node with the taint {CORDON}")
def _cordoned_or_gone(nodes: list[Node]) -> str | None:
    return next((f"{node.name} lacks it" for node in nodes if not node.tainted(CORDON)), None)
