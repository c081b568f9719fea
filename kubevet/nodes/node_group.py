"""Nodes chosen by a selector: a node group, which cluster-autoscaler may scale."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from kubevet.cluster import autoscaler, kinds
from kubevet.cluster.autoscaler import ScaledGroup
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import HOSTNAME
from kubevet.cluster.objects import Event, Json, Node, Pod, events_about
from kubevet.cluster.selectors import selects
from kubevet.cluster.taints import written
from kubevet.discovery import groups, sizes
from kubevet.errors import Absent, Inconclusive, NeedsSetting
from kubevet.nodes import giving_back
from kubevet.nodes.launched_for_us import LaunchRecord, pods_of_the_run
from kubevet.nodes.scaling import Scaled
from kubevet.planning.defaults import SAMPLE
from kubevet.planning.needs import NODE_GROUPS, NodePlan
from kubevet.planning.requirements import require_opt_in
from kubevet.scenario import crowding
from kubevet.scenario.crowding import is_foreign, live_pods_on
from kubevet.scenario.leases import take_lease
from kubevet.scenario.node_set import LOOK_SECONDS, NodeSet, tolerations_for
from kubevet.scenario.sandbox import Sandbox


@dataclass(frozen=True, kw_only=True, eq=False)
class NodeGroupPlan(NodePlan):
    scaled: Scaled
    usual_taints: tuple[str, ...] = ()
    """Pods tolerate taints with these keys, which a group with no node cannot show."""

    def __str__(self) -> str:
        return f"nodes with {self.scaled.selector}"

    def provide(self, box: Sandbox) -> "Selected":
        for lock in self.locks:
            take_lease(box, lock)
        return Selected(box, self.scaled, self.usual_taints)


def plan(scaled: Scaled) -> NodeGroupPlan:
    launches = f"whatever the group {scaled.selector} scales up"
    return NodeGroupPlan(scaled=scaled, launches=launches, locks=frozenset([NODE_GROUPS]))


def refuse_system_node(box: Sandbox, node: Node) -> None:
    if box.facts.is_system_node(node):
        raise Absent(
            f"node {node.name} has a control-plane or system role, and is never disturbed; "
            "choose a worker with machines.selector, or a group with cleanup.selector"
        )


def _common_taints(of_each_node: Iterable[list[Json]]) -> list[Json]:
    """Leave out a node that has another's taints and more: someone has set that one apart."""
    by_keys = {frozenset(taint["key"] for taint in taints): taints for taints in of_each_node}
    usual = (keys for keys in by_keys if not any(other < keys for other in by_keys))
    return [taint for keys in usual for taint in by_keys[keys]]


class Selected(NodeSet):
    box: Sandbox
    deadline = "node_group"
    removal_deadline = "group_scale_down"
    ranks_pods = False
    """Steps may start pods here that are meant to rank below the scenario's ordinary ones."""

    def __init__(self, box: Sandbox, scaled: Scaled, usual_taints: tuple[str, ...] = ()) -> None:
        super().__init__(box)
        self.selector, self.scaled = scaled.selector, scaled
        known = self.group()
        self.before = [node for node in known if not node.parked]
        self.tolerations = self._tolerations([] if self.scaled.unseen else known, usual_taints)
        self._size_limit = self._limit_size(known)
        self._launches = LaunchRecord(box, known)
        if scaled.entries or NODE_GROUPS in box.leases:
            box.upkeep.append(lambda: self._launches.keep_up(self.in_service()))
        self._read_at = -float(LOOK_SECONDS)
        self._next_check = 0.0
        if scaled.entries or scaled.named:
            self.in_service()  # From now on, the autoscaler's taints on any node are seen.
        if self.scaled.entries and (status := box.facts.inventory.autoscaler_status()):
            box.informer(kinds.EVENT, status.namespace, fields=f"involvedObject.name={status.name}")

    @property
    def is_scarce(self) -> bool:
        """A kept scenario's pods stay unwatched, and the NodePool or group may reach its limit."""
        may_grow = self.pools or self.scaled.entries or self.scaled.named
        is_unwatched = self.box.settings.keep and not self.ranks_pods
        return bool(is_unwatched or not may_grow) and not self.is_opted_in

    def _tolerations(self, nodes: list[Node], usual: tuple[str, ...]) -> list[Json]:
        """Nothing declares a group's taints, so they are learnt from its nodes."""
        startup = self.box.facts.startup_taints
        seen = _common_taints(groups.reserving(node.taints, startup) for node in nodes)
        if unusual := sorted({written(taint) for taint in seen if taint["key"] not in usual}):
            self.box.note(f"Its pods tolerate {', '.join(unusual)}, as the team's must.")
        return tolerations_for([*seen, *({"key": key} for key in usual)], startup)

    def _limit_size(self, nodes: list[Node]) -> list[Json]:
        """Return the node affinity that keeps a pod from causing a large instance's launch."""
        settings = self.box.settings
        if "expensive" in settings.allow or self.scaled.named or not self.scaled.entries:
            return []
        if self.scaled.unseen:
            return sizes.only_small(self.box.facts)
        # The group may have shrunk to nothing since the run began.
        earlier = (g.example for g in self.box.facts.groups if g.selector() == self.selector)
        if all(sizes.is_small(self.box.facts, node) for node in nodes or filter(None, earlier)):
            return []
        if not self.before:
            why = f"the group {self.selector} launches nodes that are not known to be small"
            require_opt_in(settings, "expensive", why)
        return [{"key": HOSTNAME, "operator": "In", "values": [n.hostname for n in self.before]}]

    def expressions(self) -> list[Json]:
        return [*super().expressions(), *self._size_limit]

    def group(self, limit: int | None = None) -> list[Node]:
        return list(islice(self.box.client.each(kinds.NODE, labels=self.selector), limit))

    def _members(self) -> Informer[Node]:
        return self.box.informer(kinds.NODE, labels=self.selector, private=True)

    def in_service(self) -> list[Node]:
        return [node for node in self._members()() if not node.parked]

    def lost(self) -> list[Node]:
        """List the nodes of our pods that are gone, though the autoscaler did not remove them."""
        history = self.box.history(self._members())
        used = {pod.node for pod in self.box.all_pods(ever=True)}
        accounted = giving_back.scaled_down(history) | {node.uid for node in self.in_service()}
        return [n for n in self._members().ever() if n.name in used and n.uid not in accounted]

    def nodes(self) -> list[Node]:
        return [node for node in super().nodes() if not node.parked]

    def suspects(self) -> list[Node]:
        self.entries()
        wanted = {"matchExpressions": self.expressions()}
        usable = [
            node
            for node in self.group(SAMPLE)
            if selects(wanted, node.labels) and not (node.parked or node.hostname in self.avoided)
        ]
        # Such a selector also matches nodes that are in no group.
        usable = [node for node in usable if not self.scaled.unseen or self._is_new(node)]
        return self.nodes() or sorted(usable, key=lambda node: node.created)[-3:]

    def inherited_or_launched(self) -> list[Node]:
        if not self.scaled.entries:
            return []
        pods = self.box.all_pods(ever=True)
        # Only a version that is Ready shows when the node was started.
        running = {node.uid: node for node, _ in self._members().history() if node.ready}
        used = [n for n in running.values() if any(pod.node == n.name for pod in pods)]
        others = self._launches.others_among(used)
        return [*(node for node in used if node not in others), *self._joined_in_vain()]

    def _joined_in_vain(self) -> list[Node]:
        """List the nodes that joined for a pod of the run, and that no pod has used."""
        box, before = self.box, {node.uid for node in self.before}
        used = {pod.node for pod in pods_of_the_run(box).ever()}
        new = (n for n in self.in_service() if n.uid not in before and n.name not in used)
        launched = filter(self._launches.has, new)
        return [n for n in launched if all(pod.daemon for pod in live_pods_on(box.client, n))]

    def on_their_way(self) -> int:
        unplaced = (pod for pod in self.box.all_pods(ever=True) if not pod.node)
        verdicts = (autoscaler.verdicts_on(pod, self._events())[-1:] for pod in unplaced)
        asked = sum(each.reason == "TriggeredScaleUp" for last in verdicts for each in last)
        if not (asked and self.scaled.entries):
            return 0
        coming = sum(each.size for each in self.entries()) - len(self.in_service())
        return max(0, min(asked, self.box.node_limit, coming))

    def keep_up(self) -> None:
        if self.scaled.entries and time.monotonic() > self._next_check:
            self._next_check = time.monotonic() + LOOK_SECONDS
            self._require_no_restart()
            self.entries(fresh=False)  # A refusal that the status shows ends the wait.
        super().keep_up()

    def _require_no_restart(self) -> None:
        """A parked node starts again under its host name, which our pod may be avoiding."""
        history = self._members().history() if self.avoided else []
        parked = {node.uid for node, _ in history if node.parked} & {n.uid for n in self.before}
        for node in (n for n in self.in_service() if n.uid in parked):
            if node.hostname in self.avoided and any(p.unschedulable for p in self.box.all_pods()):
                why = f"the group stopped node {node.name} and started it again, which is not new"
                raise Inconclusive(f"{why}; run it again")

    def postponements(self) -> set[str]:
        """cluster-autoscaler removes no node for `scale-down-delay-after-add` after a scale-up."""
        box = self.box
        events = box.informer(kinds.EVENT, fields="reason=TriggeredScaleUp", private=True).ever()
        others = (each for each in events if each.namespace not in box.namespaces)
        return {each.uid for each in others if (each.namespace or "").startswith("kubevet-")}

    def _is_new(self, node: Node) -> bool:
        return node.hostname not in self.box.facts.hosts

    def _joined(self) -> int:
        before = {node.uid for node in self.before}
        return sum(node.uid not in before and not node.parked for node in self.group())

    def entries(self, *, fresh: bool = True) -> list[ScaledGroup]:
        """Poll cluster-autoscaler's status for the group. A diagnosis reads the result too."""
        status, now = self.box.facts.inventory.autoscaler_status(), time.monotonic()
        if status and self.scaled.entries and (fresh or now > self._read_at + LOOK_SECONDS):
            latest = self.box.client.find(status.kind, status.name, status.namespace)
            names = {each.name for each in self.scaled.entries}
            self.box.polled = [e for e in autoscaler.groups_in(latest) if e.name in names]
            self._read_at = now
        return [each for each in self.box.polled if isinstance(each, ScaledGroup)]

    def at_minimum(self, *, fresh: bool = True) -> bool:
        """Say whether the zone that grew for us, or else every zone, is at its minimum size."""
        asked = " ".join(e.message for e in self._events() if e.reason == "TriggeredScaleUp")
        entries = self.entries(fresh=fresh)
        ours = [each for each in entries if f"{{{each.name} " in asked] or entries
        return bool(ours) and all(each.at_minimum for each in ours)

    def surplus(self) -> list[Node]:
        """List our nodes that have yet to go. The autoscaler may remove another instead."""
        now = {node.uid for node in self.in_service()}
        if ours := self.nodes():
            removed = giving_back.scaled_down(self._members().history()) - now
            left = any(node.uid in removed for node in self._substitutes())
            as_before = len(now) <= len(self.before)
            if not (left and (self.at_minimum(fresh=False) if self.scaled.entries else as_before)):
                return ours
            self.box.note(
                "The group removed another node instead of ours, and may not shrink further."
            )
        return []

    def _substitutes(self) -> list[Node]:
        """List the nodes that the autoscaler may remove in place of ours."""
        return self.before

    def excuse(self, broken_link: str) -> Absent | None:
        if broken_link == "node-chosen" and self.at_minimum():
            return Inconclusive("the group is at its minimum size; run it again")
        if broken_link == "scheduled" and self._is_taken_by_others():
            return Inconclusive("other teams' pods took each new node of the group; run it again")
        return self._launched_another_size() or super().excuse(broken_link)

    def _is_taken_by_others(self) -> bool:
        box = self.box
        new = [node for node in self.group(SAMPLE) if self._is_new(node) and node.ready]
        return bool(new) and all(
            any(is_foreign(pod, box.session.id) for pod in live_pods_on(box.client, node))
            for node in new
        )

    def _launched_another_size(self) -> Absent | None:
        """A group of mixed instance types may launch another type than its template has."""
        waiting = any(pod.unschedulable for pod in self.box.all_pods())
        new = filter(self._is_new, self.group(SAMPLE) if waiting and self.scaled.unseen else [])
        small = {"matchExpressions": self._size_limit}
        if node := next((each for each in new if not selects(small, each.labels)), None):
            return NeedsSetting(
                f"the group launched a {node.instance_type}, which is not known to be small; "
                "opt in with -D allow=expensive"
            )
        return None

    def _why_stranded(self, pod: Pod) -> Absent | None:
        entries, verdict = self.entries(), autoscaler.declined(pod, self._events())
        confined = crowding.pinned_to(pod) or (self._size_limit and not self.scaled.unseen)
        if confined or pod.resource_claims:
            return super()._why_stranded(pod)
        if any(each.backoff for each in entries):
            return None  # the diagnosis tells why
        if verdict and not events_about(self._events(), pod, "TriggeredScaleUp"):
            if self.avoided and entries and not any(each.room for each in entries):
                return Inconclusive(f"the group is at its maximum size ({verdict})")
            if not (self.suspects() or (self.before and not self.scaled.unseen)):
                return self._why_no_group_suits(pod, verdict)
        may_grow = self.scaled.certain and any(each.room for each in entries)
        return None if may_grow else super()._why_stranded(pod)

    def _why_no_group_suits(self, pod: Pod, verdict: Event) -> Absent | None:
        """Explain a refusal by groups with no node, whose labels and taints we could only guess.

        The message counts every group's first objection, and resources are looked at last.
        """
        devices = [name for name in pod.requests if "/" in name]
        setting, capability = ("gpu.selector", "gpu") if devices else ("cleanup.selector", "")
        tainted = "taint" in verdict.message
        if "Insufficient " in verdict.message and (self.scaled.certain or self.scaled.named):
            return None
        # A group that was refused for its size never got as far as its resources.
        lacking = autoscaler.groups_lacking(verdict, devices)
        with_room = sum(each.room > 0 for each in self.scaled.entries)
        may_be_large = bool(self._size_limit) and lacking < with_room
        if lacking and not may_be_large:
            hint = " and workloads.tolerations" if tainted else ""
            return Absent(
                f"no group that can grow offers {devices[0]} ({verdict}); "
                f"if one does, set {setting}{hint}",
                capability,
            )
        might_help = {
            f"set {setting}": self.scaled.unseen,
            "set workloads.tolerations for the group's taints": tainted,
            "set allow=expensive if its instance type is large, or one that kubevet does not "
            "know to be small": may_be_large,
        }
        cures = [cure for cure, applies in might_help.items() if applies]
        why = f"no empty group suits its pod ({verdict}); {', or '.join(cures)}"
        return NeedsSetting(why, capability) if cures else None


def require_enough_nodes(nodes: NodeSet, count: int) -> None:
    """Raise Absent if the scenario's node group, or its fixed nodes, cannot come to that many."""
    if isinstance(nodes, Selected) and not nodes.pools:
        entries, usable = (
            nodes.entries(),
            [n for n in nodes.before if n.hostname not in nodes.avoided],
        )
        most = len(usable) + sum(each.room for each in entries)
        if most < count and (entries or not nodes.scaled.named):
            raise Absent(f"it needs {count} nodes with {nodes.selector}, and can have {most}")
