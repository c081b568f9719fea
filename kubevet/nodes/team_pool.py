"""The team's NodePools, in which a scenario owns only its workload."""

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Node, Obj, Pod, events_about
from kubevet.diagnosis.launches import at_its_limits, nominated
from kubevet.discovery import groups
from kubevet.discovery.shapes import MOST_CPUS, NodeShape
from kubevet.errors import Absent, Inconclusive, NotAllowed
from kubevet.nodes.node_group import Selected
from kubevet.notes import NoteKind
from kubevet.planning import choices
from kubevet.scenario.crowding import foreign_pods, pinned_to
from kubevet.scenario.leases import take_lease
from kubevet.scenario.node_set import NodeSet, tolerations_for
from kubevet.scenario.sandbox import Sandbox


class TeamPool(Selected):
    """A NodePool of the team's. We own only the workload."""

    deadline = "provisioning"
    removal_deadline = "scale_down"

    def __init__(self, box: Sandbox, pool: Obj) -> None:
        size_limit = choices.size_limit(box.facts, pool)
        taints = groups.template(pool).get("taints", [])
        super().__init__(box, f"{POOL}={pool.name}", tuple(taint["key"] for taint in taints))
        self.pools, self._size_limit = [pool], size_limit
        self._claims = box.informer(kinds.NODE_CLAIM, labels=self.selector, private=True)
        self._older = {claim.uid for claim in self._claims()}
        self.watch_refusals()
        self.events_of_pools()
        box.named(kinds.NODE_POOL, pool.name)
        box.upkeep += [self._watch_our_node_claims, self._end_if_too_large]

    def _tolerations(self, nodes: list[Node], usual: tuple[str, ...]) -> list[Json]:
        """Only what the pool declares: any other taint on a node stops the team's pods too."""
        return tolerations_for([{"key": key} for key in usual])

    def _why_stranded(self, pod: Pod) -> Absent | None:
        """Karpenter would launch another machine, unless the pool has reached its limits."""
        said = events_about(self._events(), pod, "FailedScheduling")
        full = any(at_its_limits(self.pools[0], event) for event in said)
        fixed = "replicas" in self.pools[0].spec or pinned_to(pod)
        return super()._why_stranded(pod) if full or fixed else None

    def excuse(self, broken_link: str) -> Absent | None:
        (pool,) = self.pools
        if broken_link == "node-chosen" and groups.zero_budgets(pool):
            for event in events_about(self.events_of_pools(), pool, "DisruptionBlocked"):
                if "Empty" in event.message:
                    why = f"a budget of {pool} holds its machines at this time ({event.message})"
                    return Inconclusive(f"{why}; run it outside the budget's schedule")
        return super().excuse(broken_link)

    def _watch_our_node_claims(self) -> None:
        """So that a launch which fails for good ends the wait, and our pod stops asking for it."""
        for name in nominated(self._events()):
            self.box.named(kinds.NODE_CLAIM, name)

    def _end_if_too_large(self) -> None:
        """Reading the pool does not always tell; Karpenter's answer to the pod does."""
        (pool,), facts = self.pools, self.box.facts
        if not (self._size_limit and (provider := facts.provider_of(pool))):
            return
        meant_for = next(
            group.accelerators for group in facts.groups if group.name == pool.name and group.pool
        )
        possible = (provider.may_launch(pool, NodeShape(each)) for each in meant_for or [""])
        if self.node_claims(ever=True) or not any(possible):
            return
        signs = ("no instance type", f"{POOL} In [{pool.name}]", provider.cpu_label)
        for event in (each for each in self._events() if each.reason == "FailedScheduling"):
            if any(all(sign in part for sign in signs) for part in event.message.split("; ")):
                raise NotAllowed(
                    f"{pool} has no suitable instance of at most {MOST_CPUS} vCPUs; "
                    "opt in with -D allow=expensive"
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
            for claim in (self._claims.ever() if ever else self._claims())
            if claim.name in meant_for_us or claim.status.get("nodeName") in used
        ]

    def gave_back_another(self) -> bool:
        """Karpenter may move an older machine's pods onto the one that we leave empty."""
        now, ours = ({claim.uid for claim in each} for each in (self._claims(), self.node_claims()))
        if not (ours - self._older and self._older - now and len(now) <= len(self._older)):
            return False
        if not any(foreign_pods(self.box.client, self.nodes(), self.box.namespaces)):
            return False  # the older machine went for a reason of its own
        self.box.note("the pool kept our machine, and gave back an older one.", NoteKind.WEAKER)
        return True

    def launched(self) -> int:
        claims = self.node_claims(ever=True)
        return sum(bool(c.status.get("providerID")) and c.uid not in self._older for c in claims)

    def suspects(self) -> list[Node]:
        names = {claim.status.get("nodeName") for claim in self.node_claims()}
        return self.nodes() or [node for node in self.group() if node.name in names]


class Reserved(NodeSet):
    """Machines that a pod asks for without tolerating their taints, to be turned away."""

    def __init__(self, box: Sandbox, expressions: list[Json]) -> None:
        super().__init__(box)
        self._expressions = expressions

    def expressions(self) -> list[Json]:
        return list(self._expressions)


def use_team_pool(box: Sandbox, setting: str, name: str | None) -> Obj:
    pool = box.facts.team_pool(setting, name)
    take_lease(box, f"pool-{pool.name}")
    box.node_set = TeamPool(box, pool)
    return pool
