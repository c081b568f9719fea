"""A scenario's plan: whether it can run here, on which nodes, and what it needs to itself."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.permissions import Right
from kubevet.discovery.shapes import NodeShape
from kubevet.errors import (
    Absent,
    BeyondKubevet,
    KubevetError,
    NeedsSetting,
    NotAllowed,
    SkipCause,
    SkipKind,
    nearest,
)
from kubevet.planning.candidate import Candidate
from kubevet.planning.demand import Demand, Use
from kubevet.planning.needs import WHOLE_CLUSTER, Capability, GroupShare, Needs, NodeNeed, NodePlan
from kubevet.planning.requirements import require_opt_in
from kubevet.settings import Settings

_GENERAL_CAPABILITIES = ("linux", "ordinary-nodes")
"""A skip shows only its first reason, so these are checked after the more specific ones."""


@dataclass(frozen=True)
class Plan:
    """`doctor` prints this value, the scheduler reads it, and the steps carry it out."""

    skip: str = ""
    skip_kind: SkipKind = "not offered"
    skip_cause: SkipCause = ""
    error: str = ""
    absent: frozenset[str] = frozenset()
    """It skips for lack of these capabilities."""
    missing_rights: tuple[Right, ...] = ()
    """Its manifests need these rights, and the run lacks them."""

    nodes: Mapping[NodeNeed, NodePlan] = field(default_factory=dict)
    node_count: int = 0
    """At most so many nodes are launched for it. They count against `max_nodes`."""
    launches: tuple[str, ...] = ()
    """`doctor` describes those nodes in these words."""
    manifests: tuple[str, ...] = ()
    """Its steps start the manifests with these paths."""
    locks: frozenset[str] = frozenset()
    share: GroupShare | None = None
    """It runs beside other scenarios on this node group, and has no lock on that."""
    awaits_removal: bool = False
    """One of its steps waits until an autoscaler has removed a node."""
    use: Use = Use.PRIVATE
    """This is exactly one of the five named values. It says how the NodePool is shared."""

    @property
    def has_own_pool(self) -> bool:
        return any(each.is_own_pool for each in self.nodes.values())

    @property
    def own_pool_shape(self) -> NodeShape | None:
        """The shape of its first nodes, if they come from a NodePool that can be shared."""
        return next((each.reusable_shape for each in self.nodes.values()), None)


@dataclass(frozen=True)
class Planner:
    facts: ClusterFacts
    settings: Settings
    capabilities: Mapping[str, Capability]
    selected_tags: Collection[str] = ()
    api_client: Callable[[], Any] = Needs.api_client
    candidate: Candidate | None = None

    def plan(self, demand: Demand) -> Plan:
        """The same demand always gets the same plan, and planning changes nothing."""
        if demand.errors:
            return Plan(error="\n".join(demand.errors))
        needs = Needs(
            self.facts,
            self.settings,
            demand.tags,
            self.selected_tags,
            demand.node_needs,
            demand.node_count,
            self.api_client,
            self.candidate,
        )
        nodes: dict[NodeNeed, NodePlan] = {}
        lacking, unsuited, absent = list[Absent](), list[Absent](), set[str]()
        for name, check in self._checks(demand, needs, nodes):
            try:
                check()
            except Absent as lack:
                missing = "" if lack.has_capability else name
                (lacking if missing else unsuited).append(lack)
                absent |= {missing, lack.capability} - {""}
                if expected := absent.intersection(self.settings.expect):
                    return Plan(error=f"The settings expect {min(expected)}, but {lack}.")
            except KubevetError as error:
                return Plan(error=str(error))
        plan = _assembled(demand, needs, {w: nodes[w] for w in demand.node_needs if w in nodes})
        if plan.node_count > self.settings.max_nodes:
            unsuited.append(NeedsSetting(f"it needs {plan.node_count} nodes; raise max_nodes"))
        if not (lacking or unsuited):
            return plan
        first = _decisive(lacking, unsuited)
        rights = tuple(needs.missing_rights)
        return Plan(
            str(first), first.kind, first.due_to, absent=frozenset(absent), missing_rights=rights
        )

    def _checks(
        self, demand: Demand, needs: Needs, nodes: dict[NodeNeed, NodePlan]
    ) -> Iterator[tuple[str, Callable[[], None]]]:
        """Yield each check with the capability that it stands for, if any. They fill `nodes`."""

        def choose(wanted: NodeNeed) -> None:
            nodes[wanted] = wanted.choose(wanted, needs)

        # A tag that has an accelerator's name requires the capability of that name.
        tagged = (each.name for each in self.facts.accelerators if each.name in demand.tags)
        names = [name for name in tagged if name in self.capabilities]
        names += sorted(demand.capabilities, key=lambda n: (n in _GENERAL_CAPABILITIES, n))
        for name in names:
            guard = self.capabilities.get(name) or partial(_refuse_unknown, name, self.capabilities)
            chosen_by_steps = [each for each in demand.node_needs if each.capability == name]
            if not isinstance(guard, NodeNeed):
                yield name, partial(guard, needs)
            elif not chosen_by_steps:
                yield name, partial(_reserve_for_unknown_step, guard, needs)
            yield from ((name, partial(choose, each)) for each in chosen_by_steps)
        yield from (
            ("", partial(choose, each)) for each in demand.node_needs if not each.capability
        )
        yield "", partial(_require_own_pools, demand, nodes)
        yield from (("", partial(guard, needs)) for guard in demand.guards)
        yield "", partial(self._require_opt_ins, demand, needs)

    def _require_opt_ins(self, demand: Demand, needs: Needs) -> None:
        settings = self.settings
        if "expensive" in demand.tags:
            require_opt_in(settings, "expensive")
        required = (self.capabilities.get(name) for name in demand.capabilities)
        asks_itself = any(isinstance(each, NodeNeed) and each.disruptive for each in required)
        if "disruptive" in demand.tags and not asks_itself:
            require_opt_in(settings, "disruptive")
            needs.locks.add(WHOLE_CLUSTER)
        starts_no_pod = {"read-only", "preview"}.intersection(demand.tags)
        if settings.images.private and not (settings.images.mirror or starts_no_pod):
            raise NotAllowed("the cluster is private and no mirror is named; set images.mirror")


def _decisive(lacking: list[Absent], unsuited: list[Absent]) -> Absent:
    """What the cluster lacks comes first. A missing right matters only if all else is there."""
    not_offered = [each for each in lacking if each.kind == "not offered" and not each.due_to]
    every = [*lacking, *unsuited]
    out_of_scope = [each for each in every if each.kind == "not offered" or each.due_to]
    return (not_offered or out_of_scope or every)[0]


def _reserve_for_unknown_step(wanted: NodeNeed, needs: Needs) -> None:
    """A tag requires the capability of a NodeNeed, so a team's step may ask for those nodes."""
    try:
        planned = wanted.choose(wanted, needs)
    except Absent as lack:
        if not lack.has_capability:
            raise
    else:
        needs.locks |= planned.locks
        needs.launches += filter(None, [planned.launches])


def _require_own_pools(demand: Demand, nodes: dict[NodeNeed, NodePlan]) -> None:
    for wanted, step in demand.own_pools.items():
        if wanted in nodes and not nodes[wanted].is_own_pool:
            raise BeyondKubevet(
                f'"{step}" needs a NodePool of its own, and it runs on {nodes[wanted]}'
            )


def _assembled(demand: Demand, needs: Needs, nodes: dict[NodeNeed, NodePlan]) -> Plan:
    launches = [each.launches for each in nodes.values() if each.launches] or needs.launches
    locks = needs.locks.union(*(each.locks for each in nodes.values()))
    if "alone" in demand.tags:
        locks.add(WHOLE_CLUSTER)
    plan = Plan(
        nodes=nodes,
        node_count=_node_count(demand, needs, nodes) if launches or demand.may_launch else 0,
        launches=tuple(dict.fromkeys(launches)),
        manifests=tuple(demand.manifests),
        locks=frozenset(locks),
        awaits_removal=demand.awaits_removal,
    )
    if len(nodes) == 1 and not demand.counts_nodes:
        (source,) = nodes.values()
        if source.share and locks == source.locks:
            return replace(plan, locks=frozenset(), share=source.share)
    # A sandbox that `keep` preserves must stay whole, so it shares no NodePool.
    if locks or needs.settings.keep:
        return plan
    shapes = {each.reusable_shape for each in nodes.values()}
    return replace(plan, use=demand.sharing) if len(shapes) == 1 and plan.own_pool_shape else plan


def unknown_capability(name: str, known: Collection[str]) -> str:
    return f"A tag or a step needs the unknown capability {name!r}. {nearest(name, known)}"


def _refuse_unknown(name: str, known: Collection[str], _: Needs) -> None:
    raise KubevetError(unknown_capability(name, known))


def _node_count(demand: Demand, needs: Needs, nodes: Mapping[NodeNeed, NodePlan]) -> int:
    """A tag may lower the count only where a NodePool of the scenario's own enforces it."""
    if nodes and all(each.share for each in nodes.values()):
        # cluster-autoscaler consolidates onto the nodes that are there, and launches none.
        demand = replace(demand, consolidates=False)
    is_enforced = bool(nodes) and all(each.is_own_pool for each in nodes.values())
    certain = replace(demand, spare=False, consolidates=False).declared_count
    for_small_nodes = max(0, math.ceil(needs.manifest_nodes) - demand.manifest_nodes)
    return demand.node_count if is_enforced else max(demand.node_count, certain + for_small_nodes)
