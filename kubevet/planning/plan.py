"""From a scenario's demand to a plan: whether it can run here, where, and what it takes."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from kubevet.cluster.official import official_client
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.permissions import Right
from kubevet.discovery.platform import edition_behind, powerful_rights
from kubevet.discovery.shapes import NodeShape
from kubevet.errors import Absent, KubevetError, NotAllowed, SkipKind, nearest
from kubevet.planning.blueprints import blueprint_for
from kubevet.planning.demand import Demand, Use
from kubevet.settings import Settings

T = TypeVar("T")
WHOLE_CLUSTER = "cluster"
ONE_LATER = "machines.one-later"
REUSE = ("reuse.first", "reuse.side-by-side", "reuse.in-turn", "reuse.last")
FIRST, SIDE_BY_SIDE, IN_TURN, LAST = REUSE


@dataclass
class Plan:
    skip: str = ""
    skip_kind: SkipKind = "not offered"
    error: str = ""
    machines: int = 0
    """How many machines it may cause to be launched."""
    launches: list[str] = field(default_factory=list)
    """What kind they are, for people."""
    one_later: bool = False
    """Whether it needs the last of them only from its first `When` on."""
    reuse: str = ""
    """Its tag among REUSE, if its pool may serve other scenarios too."""
    pool: NodeShape | None = None
    """What its own pool launches, if it has one."""

    holds: set[str] = field(default_factory=set)
    """Shared things that it needs to itself; with WHOLE_CLUSTER it runs alone."""
    chosen: dict[str, str] = field(default_factory=dict)
    """By key, what discovery found in place of a setting. The scenario's steps read it there."""
    missing: list[Right] = field(default_factory=list)
    """The rights that its manifests need, and that we lack."""
    absent: set[str] = field(default_factory=set)
    """The capabilities for lack of which it skips."""

    @property
    def at_first(self) -> int:
        """The machines that its `Given` steps may use."""
        return self.machines - 1 if self.one_later else self.machines


@dataclass
class Needs:
    """One scenario's plan, while its guards add to it."""

    facts: ClusterFacts
    plan: Plan
    tags: Collection[str]
    demand: Demand
    named: Sequence[object]
    """The values in its `Given` steps, and the manifests in any."""
    asked_tags: Collection[str]
    """Those that the run's tag expression mentions."""
    own_pools: list[NodeShape] = field(default_factory=list)

    def of_type(self, wanted: type[T]) -> list[T]:
        return [each for each in self.named if isinstance(each, wanted)]

    @property
    def hardware(self) -> list[NodeShape]:
        return self.of_type(NodeShape)

    @property
    def machines(self) -> int:
        """The most nodes that it needs. A tag `@machines.N` overrides what its steps declare."""
        return _tagged_machines(self.tags) or 1 + self.demand.further_nodes

    def api_client(self) -> Any:
        return official_client(self.facts.client.connection)

    def rights(self, name: str) -> None:
        require_rights(self.facts, name)

    def setting(self, key: str) -> None:
        self.facts.setting(key)

    def share(self, thing: str, launches: str) -> None:
        self.plan.holds.add(thing)
        self.plan.launches.append(launches)


def _tagged_machines(tags: Collection[str]) -> int:
    counts = (tag.removeprefix("machines.") for tag in tags if tag.startswith("machines."))
    return max(map(int, filter(str.isdecimal, counts)), default=0)


def require_rights(facts: ClusterFacts, name: str) -> None:
    for right, denial in facts.denied(powerful_rights(facts.extensions)[name]).items():
        said = f" ({denial.reason})" if denial.reason else ""
        if edition := edition_behind(facts.platforms, denial.reason):
            raise Absent(f"it needs the right to {right}, which {edition} denies{said}")
        if denial.outright:
            raise NotAllowed(f"it needs the right to {right}, which the cluster denies{said}")
        raise NotAllowed(f"it needs the right to {right}{said}; bind the kubevet-powerful role")


Guard = Callable[[Needs], None]
Rows = Callable[[ClusterFacts], list[list[str]]]
CAPABILITIES: dict[str, Guard] = {}
TAG_CAPABILITIES: set[str] = set()
RULES: list[Guard] = []
ROWS: dict[str, Rows] = {}


def capability(name: str) -> Callable[[Guard], Guard]:
    """Register the guard of `@requires.NAME`. It adds to the plan, or raises Absent."""

    def register(guard: Guard) -> Guard:
        CAPABILITIES[name] = guard  # a team's comes last, and so outlasts a namesake of ours
        return guard

    return register


def rule(guard: Guard) -> Guard:
    """Register a guard for every scenario, which comes after those of its tags."""
    RULES.append(guard)
    return guard


def rows(tag: str) -> Callable[[Rows], Rows]:
    """Register what replaces the examples under that tag. With no rows, they stay."""
    return lambda source: ROWS.setdefault(tag, source)


def check_expectations(expected: Iterable[str]) -> None:
    for name in sorted(set(expected) - CAPABILITIES.keys()):
        hint = nearest(name, CAPABILITIES)
        raise KubevetError(f"Setting expect: there is no capability {name!r}. {hint}")


def judges_our_tools(tags: Collection[str], settings: Settings) -> bool:
    return "advisor" in tags or ("janitor" in tags and not settings.cleanup.controller)


def plan_for(
    facts: ClusterFacts,
    tags: Collection[str],
    demand: Demand,
    named: Sequence[object],
    asked_tags: Collection[str] = (),
) -> Plan:
    settings, plan = facts.settings, Plan()
    if demand.errors:
        return Plan(error="\n".join(demand.errors))
    needs = Needs(facts, plan, tags, demand, named, asked_tags)
    # A tag that is a capability's own name, as an accelerator's is, requires that capability.
    names = [*(tag for tag in tags if tag in TAG_CAPABILITIES), *sorted(demand.capabilities)]
    # A skip shows only its first reason, so the general guards come after the specific ones.
    names.sort(key=lambda name: name in ("linux", "ordinary-nodes"))
    guards = [(name, CAPABILITIES.get(name, partial(_unknown, name))) for name in names]
    guards += [("", each) for each in (*RULES, _own_pools, _opt_ins)]
    skips, absent = [], set[str]()
    for name, guard in guards:
        try:
            guard(needs)
        except Absent as lack:
            absent |= {name, lack.capability} - {""}
            for expected in sorted(absent & set(settings.expect)):
                return Plan(error=f"The settings expect {expected}, but {lack}.")
            skips.append(lack)
        except KubevetError as error:
            return Plan(error=str(error))
    if "alone" in tags:
        plan.holds.add(WHOLE_CLUSTER)
    plan.launches = list(dict.fromkeys(plan.launches))
    plan.machines = needs.machines if _may_launch(needs) else 0
    if plan.machines > settings.max_nodes:
        skips.append(NotAllowed(f"it needs {plan.machines} nodes; raise max_nodes"))
    if skips:
        return Plan(str(skips[0]), skips[0].kind, missing=plan.missing, absent=absent)
    return _with_reuse(needs)


def _may_launch(needs: Needs) -> bool:
    demand = needs.demand
    unknown = demand.opaque and not demand.sources and "read-only" not in needs.tags
    counted = _tagged_machines(needs.tags) or demand.further_nodes
    return bool(needs.plan.launches or needs.hardware or counted or unknown)


def _with_reuse(needs: Needs) -> Plan:
    """Only in a pool of our own, and never under `keep`, whose sandboxes must stay whole."""
    plan, wishes = needs.plan, needs.own_pools
    if (tags := [tag for tag in REUSE if tag in needs.tags])[1:]:
        return Plan(error=f"The tags @{tags[0]} and @{tags[1]} exclude each other.")
    if tags == [SIDE_BY_SIDE] and plan.machines > 1:
        return Plan(error=f"@{SIDE_BY_SIDE} is for one machine; use @{IN_TURN}.")
    plan.pool = next(iter(wishes), None)
    if wishes and not (plan.holds or needs.facts.settings.keep):
        later = ONE_LATER in needs.tags if _tagged_machines(needs.tags) else needs.demand.spare
        plan.one_later = later and plan.machines > 1
        if all(each == wishes[0] for each in wishes):
            plan.reuse = tags[0] if tags else reuse_for(needs.demand.use, plan.machines)
    return plan


def reuse_for(use: Use, machines: int) -> str:
    """How a scenario shares its node if no tag says so; empty if it does not."""
    if Use.PRIVATE in use:
        return ""
    if Use.FRESH in use:
        return FIRST
    if Use.CONSUMED in use:
        return LAST
    return IN_TURN if use or machines > 1 else SIDE_BY_SIDE


def unknown_tag(name: str) -> str:
    return f"A tag or a step needs the unknown capability {name!r}. {nearest(name, CAPABILITIES)}"


def _unknown(name: str, _: Needs) -> None:
    raise KubevetError(unknown_tag(name))


def _own_pools(needs: Needs) -> None:
    for wish in needs.own_pools:
        if (kind := str(blueprint_for(needs.facts, wish))) not in needs.plan.launches:
            needs.plan.launches.append(kind)


def _opt_ins(needs: Needs) -> None:
    facts, tags, images = needs.facts, needs.tags, needs.facts.settings.images
    if "expensive" in tags or any(each.expensive for each in needs.hardware):
        facts.require("expensive")
    if "disruptive" in tags and not any(
        name.startswith("spare-") for name in needs.demand.capabilities
    ):
        facts.require("disruptive")
        needs.plan.holds.add(WHOLE_CLUSTER)
    if images.private and not images.mirror and "read-only" not in tags:
        raise NotAllowed("the cluster is private and no mirror is named; set images.mirror")
