"""Nodes that are empty or underused, what keeps each, and how fast nodes are being replaced.

The rules are those of kubernetes-sigs/karpenter v1.14.0, in pkg/controllers/disruption/.
"""

from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta

from kubevet.audits.usage import Usage, usage_by_node
from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import SCALE_DOWN_DISABLED, UNNEEDED
from kubevet.cluster.client import Client
from kubevet.cluster.names import DO_NOT_DISRUPT, POOL
from kubevet.cluster.objects import Node, Obj
from kubevet.diagnosis.cleanup import leaving
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts, group_of
from kubevet.discovery.freezes import next_opening
from kubevet.discovery.inventory import TEAMS_NODES
from kubevet.settings import Settings
from kubevet.upgrades import stalls
from kubevet.upgrades.blockers import Blocker

HOUR = timedelta(hours=1)
"""The API server keeps an event for this long by default."""
_UNDERUSED = 0.5


class Idleness:
    def __init__(self, client: Client, facts: ClusterFacts, settings: Settings) -> None:
        self.overdue: list[Blocker] = []
        self.empty: list[str] = []
        """The empty nodes that may stay for now, each with its reason."""
        self.underused: list[str] = []
        self.judged = 0
        self._now, self._timeouts = client.now(), settings.timeouts
        self._pools = {pool.name: pool for pool in facts.pools}
        self._events = {
            event.subject.get("name"): event.message
            for reason in ("Unconsolidatable", "DisruptionBlocked")
            for event in client.each(kinds.EVENT, "default", fields=f"reason={reason}")
        }
        # Pods are listed before NodeClaims, so that a node that has just become empty has a
        # recent lastPodEventTime.
        usage = usage_by_node(client)
        listed = client.each(kinds.NODE_CLAIM, labels=TEAMS_NODES)
        node_claims = {each.status.get("nodeName"): each for each in listed}
        self._shrinking_pools = {c.labels.get(POOL) for c in node_claims.values() if c.terminating}
        scaled = {(group.label, group.name): group for group in facts.groups if group.scaled}
        deadline = timedelta(seconds=self._timeouts.seconds("group_scale_down"))
        self._new_nodes = {
            node.name
            for node in facts.inventory.team_nodes()
            if self._now - node.created < deadline and group_of(node, facts.platforms) in scaled
        }
        for node in client.each(kinds.NODE, labels=TEAMS_NODES):
            if leaving(node) or node.parked:
                continue
            pool = self._pools.get(node.labels.get(POOL, ""))
            node_claim = node_claims.get(node.name)
            if pool and node_claim and not node_claim.terminating:
                self._judge_pool_node(node, node_claim, pool, usage[node.name])
            elif group := scaled.get(group_of(node, facts.platforms)):
                self._judge_group_node(node, group, usage[node.name])

    def _judge_pool_node(self, node: Node, node_claim: Node, pool: Obj, usage: Usage) -> None:
        self.judged += 1
        event = self._events.get(node.name, "")
        reason = self._kept_on_purpose(node, pool) or usage.undisruptable
        if usage.workload_pods:
            if pool.get("spec", "disruption", "consolidationPolicy") == "WhenEmpty":
                reason = reason or f"{pool} removes only empty nodes"
            self._note_if_underused(node, usage, reason or event or self._events.get(pool.name, ""))
            return
        initialized = node_claim.condition("Initialized")
        last_pod = node_claim.status.get("lastPodEventTime")
        since = initialized.since or node_claim.created
        if last_pod:
            since = max(since, datetime.fromisoformat(last_pod))
        deadline = "scale_down" if initialized.true else "driver_install"
        allowed = groups.consolidate_after(pool) + self._timeouts.seconds(deadline)
        if "buffer pods" in event:
            reason = "it holds a capacity buffer"
        elif (self._now - since).total_seconds() <= allowed:
            reason = reason or "its delay has not passed, or passed only a moment ago"
        elif pool.name in self._shrinking_pools and initialized.true:
            reason = reason or f"{pool} is removing other nodes first"
        if reason:
            self.empty.append(f"{node.name} ({reason})")
        elif not initialized.true:
            trouble = f"is empty, and Karpenter never removes it while it has {initialized}"
            cure = "Mend what keeps it from starting, and delete its NodeClaim"
            self.overdue.append(Blocker(node, trouble, cure))
        else:
            age, why = stalls.in_words(self._now - since), f" ({event})" if event else ""
            trouble = f"has been empty for {age}, past the delay of {pool}{why}"
            self.overdue.append(Blocker(node, trouble, "Read Karpenter's log"))

    def _kept_on_purpose(self, node: Node, pool: Obj) -> str:
        if why := groups.why_nodes_stay(pool):
            return f"{pool} {why}"
        if node.annotations.get(DO_NOT_DISRUPT) == "true":
            return f"it is marked {DO_NOT_DISRUPT}"
        a_while_ago = self._now - timedelta(seconds=self._timeouts.seconds("scale_down"))
        with suppress(ValueError):
            for moment in (self._now, a_while_ago):
                opening = next_opening(groups.zero_budgets(pool), moment)
                if not opening or opening > moment:
                    return f"{pool} has a scheduled budget of 0 nodes"
        return ""

    def _judge_group_node(self, node: Node, group: groups.Group, usage: Usage) -> None:
        """cluster-autoscaler shows neither its delay nor when a node became empty.

        Its soft taint shows since when it has wanted to remove the node.
        """
        self.judged += 1
        reason = ""
        if node.annotations.get(SCALE_DOWN_DISABLED) == "true":
            reason = f"it is marked {SCALE_DOWN_DISABLED}"
        elif all(each.at_minimum for each in group.scaled):
            reason = f"{group} is at its minimum size"
        if usage.workload_pods:
            self._note_if_underused(node, usage, reason or usage.unmovable)
            return
        if not reason and self._new_nodes - {node.name}:
            reason = "each scale-up pauses scale-down, and there was one lately"
        marks = (each.get("value", "") for each in node.taints if each["key"] == UNNEEDED)
        ages = (self._now.timestamp() - int(mark) for mark in marks if mark.isdecimal())
        age = max(ages, default=0)
        if reason:
            self.empty.append(f"{node.name} ({reason})")
        elif age > self._timeouts.seconds("group_scale_down"):
            trouble = f"is empty, and marked unneeded for {stalls.in_words(timedelta(seconds=age))}"
            cure = (
                "Read cluster-autoscaler's log. If its delays are that long, raise "
                "timeouts.group_scale_down"
            )
            self.overdue.append(Blocker(node, trouble, cure))
        elif node.tainted(UNNEEDED):
            self.empty.append(f"{node.name} (cluster-autoscaler has marked it for removal)")
        else:
            self.empty.append(f"{node.name} (cluster-autoscaler has not marked it yet)")

    def _note_if_underused(self, node: Node, usage: Usage, reason: str) -> None:
        if (share := usage.share_of(node)) < _UNDERUSED:
            self.underused.append(f"{node.name} ({share:.0%}; {reason or 'no reason is shown'})")


def replacements(client: Client, facts: ClusterFacts) -> Counter[str]:
    """Count, by NodePool, the nodes that consolidation has launched in place of others of late."""
    since, pools = client.now() - HOUR, {pool.name for pool in facts.pools}
    events = client.each(kinds.EVENT, "default", fields="reason=DisruptionLaunching")
    launched = {
        event.subject.get("name", "")
        for event in events
        if "Underutilized" in event.message and event.last_seen >= since
    }
    # A NodeClaim's name is its NodePool's, and a random suffix.
    return Counter(pool for name in launched if (pool := name.rpartition("-")[0]) in pools)
