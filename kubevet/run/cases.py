"""The scenarios that a run has selected, each with its plan and its record."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import KubevetError
from kubevet.planning.demand import UNDECLARED, Declaration, DeclaredStep, Demand, demand_of
from kubevet.planning.plan import ROWS, Plan, judges_our_tools, plan_for
from kubevet.report import record
from kubevet.report.families import group_of
from kubevet.run.behave_adapter.entry import Entry
from kubevet.run.behave_adapter.steps import phrases_giving
from kubevet.run.behave_adapter.suite import Suite
from kubevet.scenario.team_manifests import Manifest, ManifestPath, read_manifest
from kubevet.settings import Settings


@dataclass(frozen=True)
class Allotment:
    """What the schedule gives a scenario as it starts."""

    machines: int = 0
    """How many are reserved for it so far."""
    owner: int = 0
    """The number of the sandbox that owns its pool, if other scenarios use that too."""
    since: float = 0
    """When that sandbox began."""
    inherits: bool = False
    passes_on: int = 0
    """How many machines the next scenario in that pool can use."""


@dataclass(eq=False)
class Case:
    number: int
    entry: Entry
    result: record.Scenario
    demand: Demand = field(default_factory=Demand)
    plan: Plan = field(default_factory=Plan)
    ended: bool = False
    first_try: str = ""
    """Why that was inconclusive, once a second has begun."""
    allotment: Allotment | None = None

    @property
    def deserves_second_try(self) -> bool:
        return self.result.skip_kind == "inconclusive" and not (self.first_try or self.plan.skip)

    def start_over(self) -> None:
        """What the first try launched, saved and qualified stays on the record."""
        result = self.result
        self.first_try, self.ended = result.message, False
        result.message, result.skip_kind, result.diagnosis = "", None, None

    def take_result(self) -> None:
        self.ended = True
        self.entry.take_result()


def select(suite: Suite, settings: Settings) -> tuple[list[record.Feature], list[Case]]:
    features, cases = [], list[Case]()
    for feature, entries in suite.selected():
        features.append(feature)
        for entry in entries:
            if judges_our_tools(entry.result.tags, settings):
                entry.result.judges = "kubevet"
            demand = _demand(suite, entry)
            entry.result.capabilities = sorted(demand.capabilities)
            cases.append(Case(len(cases) + 1, entry, entry.result, demand))
    return features, cases


def _demand(suite: Suite, entry: Entry) -> Demand:
    hooks = [DeclaredStep("a hook", Declaration(UNDECLARED))] if suite.has_own_before_hooks else []
    demand = demand_of([*hooks, *entry.declared_steps()], entry.result.tags, phrases_giving)
    # The plan reports a manifest that cannot be read, and the API server a field of a wrong type.
    with suppress(KubevetError, AttributeError, TypeError, ValueError):
        manifests = (each for each in named_in(suite, entry) if isinstance(each, Manifest))
        demand.nodes += sum(max(0, each.most_nodes - 1) for each in manifests)
    return demand


def count_unselected(suite: Suite, facts: ClusterFacts, cases: list[Case]) -> dict[str, int]:
    """By family. One that seems not to be offered is so only if the rest of it is not either."""

    def offered(plan: Plan) -> bool:
        return not plan.skip or plan.skip_kind != "not offered"

    chosen = {group_of(case.result) for case in cases}
    in_doubt = chosen - {group_of(case.result) for case in cases if offered(case.plan)}
    counts = Counter[str]()
    for entry in suite.unselected():
        family, tags = group_of(entry.result), entry.result.tags
        if judges_our_tools(tags, facts.settings):
            continue
        if family not in in_doubt or offered(
            plan_for(facts, tags, _demand(suite, entry), entry.values("given"))
        ):
            counts[family] += 1
    return dict(counts)


def select_and_plan(suite: Suite, facts: ClusterFacts) -> tuple[list[record.Feature], list[Case]]:
    """With the rows that this cluster gives to outlines, such as one for each of its pools."""
    for tag in filter(suite.has_examples, ROWS):
        with suppress(KubevetError):  # the plans of the rows that stay meet the same error
            if rows := ROWS[tag](facts):
                suite.replace_rows(tag, rows)
    features, cases = select(suite, facts.settings)
    for case in cases:
        try:
            named = named_in(suite, case.entry)
            case.plan = plan_for(facts, case.result.tags, case.demand, named, suite.mentioned_tags)
        except KubevetError as error:
            case.plan = Plan(error=str(error))
        if not case.plan.skip and (undefined := case.entry.undefined()):
            case.plan = Plan(error="\n".join(undefined))
    return features, cases


def named_in(suite: Suite, entry: Entry) -> list[object]:
    """The values in its `Given` steps, and its manifests."""
    paths = (each for each in entry.values() if isinstance(each, ManifestPath))
    return [*entry.values("given"), *(read_manifest(suite.folder, path) for path in paths)]
