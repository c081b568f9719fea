"""Nodes from a NodePool of the team's, in which a scenario owns only its workload."""

from dataclasses import dataclass

from kubevet.cluster import kinds
from kubevet.cluster.names import OS, POOL
from kubevet.cluster.objects import Json, Node, Obj, Pod, events_about
from kubevet.diagnosis.launches import at_its_limits, nominated
from kubevet.discovery import groups
from kubevet.discovery.facts import NO_KARPENTER, ClusterFacts
from kubevet.discovery.shapes import GENERAL, MOST_CPUS, Device
from kubevet.errors import Absent, Inconclusive, NeedsSetting
from kubevet.nodes.giving_back import is_consolidated
from kubevet.nodes.node_group import Selected
from kubevet.nodes.scaling import Scaled
from kubevet.notes import NoteKind
from kubevet.planning import defaults
from kubevet.planning.affordable import size_limit
from kubevet.planning.needs import NodePlan
from kubevet.scenario.crowding import foreign_pods, pinned_to
from kubevet.scenario.leases import take_lease
from kubevet.scenario.node_set import tolerations_for
from kubevet.scenario.sandbox import Sandbox
from kubevet.settings import Settings


@dataclass(frozen=True, kw_only=True, eq=False)
class TeamPoolPlan(NodePlan):
    pool: Obj
    size_limit: list[Json]

    def __str__(self) -> str:
        return f"the team's {self.pool}"

    def provide(self, box: Sandbox) -> "TeamPool":
        for lock in self.locks:
            take_lease(box, lock)
        return TeamPool(box, self.pool, self.size_limit)


def plan(facts: ClusterFacts, settings: Settings, pool: Obj) -> TeamPoolPlan:
    limit = size_limit(facts, settings, pool)
    return TeamPoolPlan(
        pool=pool,
        size_limit=limit,
        launches=f"whatever {pool} chooses" + (f" (up to {MOST_CPUS} vCPUs)" if limit else ""),
        locks=frozenset([f"pool-{pool.name}"]),
    )


def require_cleanup(settings: Settings, pool: Obj, setting: str) -> None:
    if why := groups.why_nodes_stay(pool):
        raise Absent(f"{pool} {why}, so it promises no cleanup; name another in {setting}")
    if groups.consolidate_after(pool) >= settings.lifetime:
        after = pool.get("spec", "disruption", "consolidateAfter")
        raise NeedsSetting(f"{pool} keeps an empty node for {after}; to wait, raise lifetime")


def plan_for_cleanup(facts: ClusterFacts, settings: Settings) -> TeamPoolPlan:
    """Use `cleanup.pool`, or else the NodePool nearest to where an ordinary pod would go.

    One that keeps its empty nodes for long is used only if no other will do.
    """
    if named := settings.cleanup.pool:
        pools = [defaults.named_pool(facts, "cleanup.pool", named)]
    else:
        pools = sorted(
            filter(takes_ordinary_pods, facts.ordinary_pools),
            key=lambda pool: (
                groups.consolidate_after(pool) > settings.timeouts.scale_down,
                bool(groups.template(pool).get("taints")),
            ),
        )
    reasons = []
    for pool in pools:
        try:
            require_cleanup(settings, pool, "cleanup.pool")
            return plan(facts, settings, pool)
        except Absent as absent:
            reasons.append(absent)
    if reasons:
        raise reasons[0]
    if not facts.has_karpenter:
        raise Absent(NO_KARPENTER, "karpenter")
    raise Absent("the team has no NodePool for ordinary Linux workloads; name one in cleanup.pool")


def takes_ordinary_pods(pool: Obj) -> bool:
    labels, spec = groups.template_labels(pool), groups.template(pool)
    future_node = kinds.NODE({"metadata": {"labels": labels}, "spec": spec})
    return groups.admits(pool, OS, "linux") and not groups.has_system_role(future_node)


class TeamPool(Selected):
    deadline = "provisioning"
    removal_deadline = "scale_down"

    def __init__(self, box: Sandbox, pool: Obj, size_limit: list[Json]) -> None:
        taints = tuple(taint["key"] for taint in groups.template(pool).get("taints", []))
        super().__init__(box, Scaled(f"{POOL}={pool.name}", []), taints)
        self.pools, self._size_limit = [pool], size_limit
        self._all_node_claims = box.informer(kinds.NODE_CLAIM, labels=self.selector, private=True)
        self._older = {claim.uid for claim in self._all_node_claims()}
        self.watch_refusals()
        self.events_of_pools()
        box.named(kinds.NODE_POOL, pool.name)
        box.upkeep += [self._watch_our_node_claims, self._end_if_too_large]

    def _tolerations(self, nodes: list[Node], usual: tuple[str, ...]) -> list[Json]:
        """Tolerate only the NodePool's own taints. Any other would stop the team's pods too."""
        return tolerations_for([{"key": key} for key in usual])

    def _why_stranded(self, pod: Pod) -> Absent | None:
        """Karpenter would launch another node, unless the NodePool has reached its limits."""
        said = events_about(self._events(), pod, "FailedScheduling")
        full = any(at_its_limits(self.pools[0], event) for event in said)
        fixed = "replicas" in self.pools[0].spec or pinned_to(pod)
        return super()._why_stranded(pod) if full or fixed else None

    def excuse(self, broken_link: str) -> Absent | None:
        (pool,) = self.pools
        if broken_link == "node-chosen" and groups.zero_budgets(pool):
            for event in events_about(self.events_of_pools(), pool, "DisruptionBlocked"):
                if "Empty" in event.message:
                    why = f"a budget of {pool} keeps its nodes at this time ({event.message})"
                    return Inconclusive(f"{why}; run it outside the budget's schedule")
        return super().excuse(broken_link)

    def _watch_our_node_claims(self) -> None:
        """A launch that fails for good then ends the wait, and our pod stops asking for it."""
        for name in nominated(self._events()):
            self.box.named(kinds.NODE_CLAIM, name)

    def _end_if_too_large(self) -> None:
        """The NodePool's spec does not always show its sizes, but Karpenter's answer does."""
        (pool,), facts = self.pools, self.box.facts
        if not (self._size_limit and (provider := facts.provider_of(pool))):
            return
        (names,) = (group.accelerators for group in facts.groups if group.pool is pool)
        shapes = [Device.whole(each).shape for each in facts.accelerators if each.name in names]
        possible = (provider.may_launch(pool, shape) for shape in shapes or [GENERAL])
        if self.node_claims(ever=True) or not any(possible):
            return
        signs = ("no instance type", f"{POOL} In [{pool.name}]", provider.cpu_label)
        for event in (each for each in self._events() if each.reason == "FailedScheduling"):
            if any(all(sign in part for sign in signs) for part in event.message.split("; ")):
                raise NeedsSetting(
                    f"{pool} has no suitable instance of at most {MOST_CPUS} vCPUs; "
                    "opt in with -D allow=expensive"
                    + (provider.hides_types and f". {provider.hides_types}")
                )

    def node_claims(self, *, ever: bool = False) -> list[Node]:
        used = {
            pod.node
            for pod in self.box.ever(kinds.POD)
            if pod.node and pod.namespace in self.box.namespaces
        }
        meant_for_us = nominated(self._events())
        return [
            claim
            for claim in (self._all_node_claims.ever() if ever else self._all_node_claims())
            if claim.name in meant_for_us or claim.status.get("nodeName") in used
        ]

    def gave_back_another(self) -> bool:
        """Karpenter may move an older node's pods onto the node that we leave empty."""
        now, ours = (
            {claim.uid for claim in each} for each in (self._all_node_claims(), self.node_claims())
        )
        if not (ours - self._older and self._older - now and len(now) <= len(self._older)):
            return False
        if not any(foreign_pods(self.box.client, self.nodes(), self.box.namespaces)):
            return False  # the older node went for a reason of its own
        gone = (each for each in self._all_node_claims.ever() if each.uid in self._older - now)
        if not any(is_consolidated(self.box, each) for each in gone):
            return False
        self.box.note("the NodePool kept our node, and removed an older one.", NoteKind.WEAKER)
        return True

    def launched(self) -> int:
        claims = self.node_claims(ever=True)
        return sum(self.got_instance(c) and c.uid not in self._older for c in claims)

    def suspects(self) -> list[Node]:
        names = {claim.status.get("nodeName") for claim in self.node_claims()}
        return self.nodes() or [node for node in self.group() if node.name in names]
