"""The scenarios that a run has selected, each with its plan and its record."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from kubevet import registry
from kubevet.cluster.client import Client
from kubevet.cluster.official import official_client
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.inventory import ApiInventory
from kubevet.errors import KubevetError
from kubevet.planning.demand import Demand
from kubevet.planning.needs import Needs
from kubevet.planning.plan import Plan, Planner
from kubevet.report import record
from kubevet.run.behave_adapter.entry import Entry
from kubevet.run.behave_adapter.suite import Suite
from kubevet.run.demands import scenario_demand
from kubevet.scenario.scrubbing import scrubbed
from kubevet.settings import Settings
from kubevet.upgrades.candidates import candidate_for
from kubevet.upgrades.proposal import proposal_for, removals

NODE_VARIABLE = "KUBEVET_NODE"
"""The shipped Jobs put the name of their pod's node in this variable."""


@dataclass(frozen=True)
class Allotment:
    """What the schedule gives a scenario as it starts."""

    owner: int = 0
    """The number of the sandbox that owns its pool, if other scenarios use that too."""
    since: float = 0
    """That sandbox began at this time."""
    inherits: bool = False
    passes_on: bool = False
    """Another scenario is waiting for a node of that NodePool."""


@dataclass(eq=False)
class Case:
    number: int
    entry: Entry
    result: record.Scenario
    demand: Demand = field(default_factory=Demand)
    plan: Plan = field(default_factory=Plan)
    ended: bool = False
    first_try: str = ""
    """Once a second try has begun, this says why the first was inconclusive."""
    allotment: Allotment | None = None

    @property
    def deserves_second_try(self) -> bool:
        return self.result.skip_kind == "inconclusive" and not (self.first_try or self.plan.skip)

    def start_over(self) -> None:
        """The first try's nodes, evidence and notes stay in the record."""
        result = self.result
        self.first_try, self.ended = result.message, False
        result.message, result.skip_kind, result.diagnosis = "", None, None
        result.objects = []

    def skip_as_planned(self) -> None:
        self.entry.skip(self.plan.skip, self.plan.skip_kind, self.plan.skip_cause)
        self.result.planned_skip = True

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
            demand = scenario_demand(suite, entry, settings)
            entry.result.capabilities = sorted(demand.capabilities)
            cases.append(Case(len(cases) + 1, entry, entry.result, demand))
    return features, cases


def judges_our_tools(tags: Collection[str], settings: Settings) -> bool:
    return "advisor" in tags or ("janitor" in tags and not settings.cleanup.controller)


def planner_for(suite: Suite, client: Client, settings: Settings) -> Planner:
    runners_node = os.environ.get(NODE_VARIABLE, "")
    facts = ClusterFacts(ApiInventory(client), registry.EXTENSIONS, runners_node)
    api_client = partial(official_client, client.connection)
    removals(facts, settings)  # This raises if preview.removed has an unknown name.
    tags, proposal = suite.mentioned_tags, partial(proposal_for, client, facts, settings)
    candidate = candidate_for(facts, settings, tags, proposal)
    return Planner(facts, settings, registry.capabilities(), tags, api_client, candidate)


def select_and_plan(suite: Suite, planner: Planner) -> tuple[list[record.Feature], list[Case]]:
    """The cluster first supplies the rows of some outlines, such as one for each NodePool."""
    needs = Needs(planner.facts, planner.settings, candidate=planner.candidate)
    for tag in filter(suite.has_examples, registry.ROWS):
        with suppress(KubevetError):  # The plans of the written rows meet the same error.
            if rows := registry.ROWS[tag](needs):
                suite.replace_rows(tag, rows)
    features, cases = select(suite, planner.settings)
    for case in cases:
        case.plan = planner.plan(case.demand)
        case.result.on_candidate = _is_on_candidate(planner, case.demand, case.plan)
        if not case.plan.skip and (undefined := case.entry.undefined()):
            case.plan = Plan(error="\n".join(undefined))
    return features, cases


def _is_on_candidate(planner: Planner, demand: Demand, plan: Plan) -> bool:
    """The rehearsal of a named NodePool is about the candidate even if it cannot run."""
    names_a_pool = planner.candidate and any(each.pool.like for each in demand.node_needs)
    return bool(names_a_pool) or any(each.candidate for each in plan.nodes.values())


def plan_unselected(suite: Suite, planner: Planner) -> list[tuple[str, record.Scenario]]:
    """Record each unselected scenario as skipped. One that could have run has no `skip_kind`."""
    found = []
    for feature, entry in suite.unselected():
        scenario, plan = entry.result, Plan()
        if judges_our_tools(scenario.tags, planner.settings):
            continue
        with suppress(Exception):  # An error in a team's guard must not stop a run without it.
            demand = scenario_demand(suite, entry, planner.settings)
            plan = planner.plan(demand)
            scenario.on_candidate = _is_on_candidate(planner, demand, plan)
        scenario.status, scenario.message = "skipped", scrubbed(plan.skip)
        if plan.skip:
            scenario.skip_kind, scenario.skip_cause = plan.skip_kind, plan.skip_cause
        found.append((feature, scenario))
    return found
