"""What a run will take, in wall time and in machine-minutes.

A scenario takes what it took in the last run. Without such a time, it takes what its plan and the
cluster's delays add up to if it passes. Machine-minutes are counted as the reports count them.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from statistics import median, mode

from kubevet.discovery.facts import ClusterFacts, matching
from kubevet.discovery.groups import consolidate_after
from kubevet.nodes.node_group import NodeGroupPlan
from kubevet.nodes.team_pool import TeamPoolPlan
from kubevet.report import record
from kubevet.run.cases import Case
from kubevet.run.delays import Delay, launch_delay, launches_in, unneeded_delay
from kubevet.run.playback import Playback
from kubevet.settings import Settings, format_duration

NAMESPACE_SECONDS = 6
"""The namespace controller waits 5 s before it empties a namespace, and a run waits for that."""
REMOVAL_TO_LAUNCH = 0.25
"""A node is taken to be removed in this part of the time that its launch takes."""
STEP_TO_QUIET = 0.4
"""A step takes this part of `hold.quiet`, which is the time that the cluster has to react."""


@dataclass(frozen=True)
class Estimate:
    seconds: int
    machine_minutes: dict[str, float]
    """Where the instance type is not known yet, the key is the plan's description of the nodes."""
    basis: list[str]

    def __str__(self) -> str:
        total = sum(self.machine_minutes.values())
        minutes = f"{total:.1f} machine-minutes" if self.machine_minutes else "no new node"
        return f"about {format_duration(self.seconds)}, and {minutes}"


@dataclass(frozen=True)
class Cost:
    """What one scenario takes."""

    seconds: float
    machine_seconds: dict[str, float]
    """The keys are instance types. The empty key stands for a type that is not known."""
    inherits: bool
    """It starts on a node that an earlier scenario has launched."""


def estimate(
    cases: list[Case],
    facts: ClusterFacts,
    settings: Settings,
    jobs: int,
    earlier: Iterable[record.Run],
) -> Estimate:
    """`earlier` has the stored runs of this cluster."""
    running = [case for case in cases if not (case.plan.skip or case.plan.error)]
    estimator = _Estimator(running, facts, settings, earlier)
    machine_seconds = defaultdict[str, float](float)

    def start(case: Case, now: float) -> float:
        cost = estimator.cost_of(case, now)
        for instance_type, seconds in cost.machine_seconds.items():
            machine_seconds[instance_type or estimator.instance_type_of(case)] += seconds
        return cost.seconds

    playback = Playback(
        running, settings, jobs, start, REMOVAL_TO_LAUNCH * estimator.launch.seconds
    )
    if jobs > 1:
        playback.schedule.put_longest_first({k: c.seconds for k, c in estimator.known.items()})
    seconds = playback.play() + (NAMESPACE_SECONDS if running else 0)
    largest_first = sorted(machine_seconds.items(), key=lambda each: -each[1])
    minutes = {name: round(each / 60, 1) for name, each in largest_first if each}
    return Estimate(round(seconds), minutes, list(estimator.basis()))


class _Estimator:
    def __init__(
        self,
        cases: list[Case],
        facts: ClusterFacts,
        settings: Settings,
        earlier: Iterable[record.Run],
    ) -> None:
        self._cases, self._facts, self._settings = cases, facts, settings
        self._emptied = defaultdict[str, list[float]](list)
        """For each node group, when each node that no later scenario has taken will be empty."""
        self.known: dict[str, Cost] = {}
        last: dict[str, record.Scenario] = {}
        for run in sorted(earlier, key=lambda each: each.started.timestamp()):
            for scenario, cost in _costs_in(run):
                last[scenario.key], self.known[scenario.key] = scenario, cost
        may_launch = any(case.plan.node_count for case in cases)
        self.launch = launch_delay(facts, last.values()) if may_launch else Delay(0, "")
        on_groups = (last.get(case.result.key) for case in cases if _waits_for_a_group(case))
        self._unneeded = unneeded_delay(facts, filter(None, on_groups))
        self._types_launched = defaultdict[tuple[str, ...], list[str]](list)
        self._launch_times = defaultdict[tuple[str, ...], list[float]](list)
        for case in cases:
            if known := self.known.get(case.result.key):
                self._types_launched[case.plan.launches] += filter(None, known.machine_seconds)
                self._launch_times[case.plan.launches] += launches_in(last[case.result.key])

    def _launch_of(self, case: Case) -> float:
        """Nodes of a kind that an earlier run launched take as long as they did there."""
        return median(self._launch_times[case.plan.launches] or [self.launch.seconds])

    def basis(self) -> Iterator[str]:
        unknown = [case for case in self._cases if case.result.key not in self.known]
        if known := len(self._cases) - len(unknown):
            yield f"{known} of {len(self._cases)} scenarios take as long as in the last run."
        if any(case.plan.node_count for case in unknown):
            launch = self.launch
            yield f"A new node takes {format_duration(launch.seconds)}, {launch.source}."
        if any(map(_waits_for_a_group, unknown)):
            seconds, source = format_duration(self._unneeded.seconds), self._unneeded.source
            yield f"cluster-autoscaler keeps an empty node for {seconds}, {source}."
        if any(map(_group_of, self._cases)):
            yield "On node groups, a node also costs money while it starts, and after its last use."

    def cost_of(self, case: Case, now: float) -> Cost:
        """Call this for each case in the order in which they start."""
        if group := _group_of(case):
            return self._on_a_group(case, now, self._emptied[group])
        inherits = bool(case.allotment and case.allotment.inherits)
        if not (known := self.known.get(case.result.key)):
            return self._by_the_plan(case, inherits)
        if not case.plan.has_own_pool or known.inherits == inherits or _first_nodes(case) > 1:
            return known
        # Other jobs or tags have changed which scenario launches the node that several share.
        launch = self._launch_of(case)
        change = max(-known.seconds, -launch) if inherits else launch
        machines = dict(known.machine_seconds)
        for instance_type in list(machines)[:1]:
            machines[instance_type] = max(0, machines[instance_type] + change)
        return Cost(known.seconds + change, machines, inherits)

    def _by_the_plan(self, case: Case, inherits: bool) -> Cost:
        """Its first nodes are launched together, and each further one by a later step."""
        if "read-only" in case.demand.tags:
            return Cost(1, {}, inherits)
        launch, work = self._launch_of(case), self._work(case)
        if not any(each.launches for each in case.plan.nodes.values()):
            return Cost(work, {}, inherits)  # It mostly finds room on the nodes that are there.
        first, further = _first_nodes(case), min(case.demand.nodes, case.plan.node_count - 1)
        launches = further + (first > inherits)
        seconds = launches * launch + work + self._idle_seconds(case)
        return Cost(seconds, {"": first * seconds + further * (launch + work / 2)}, inherits)

    def _on_a_group(self, case: Case, now: float, emptied: list[float]) -> Cost:
        """It takes the idle nodes that are still there. A node counts from when it is Ready."""
        launch, work, count = self._launch_of(case), self._work(case), case.plan.node_count
        idle = [at for at in emptied if at <= now <= at + self._unneeded.seconds]
        taken = [] if case.demand.counts_nodes else sorted(idle, reverse=True)[:count]
        first = _first_nodes(case)
        further = count - max(first, len(taken))
        launching = launch if len(taken) < first else 0
        seconds = launching + further * launch + work + self._idle_seconds(case)
        machines = sum(now + seconds - at for at in taken) + further * work / 2
        machines += max(0, first - len(taken)) * (seconds - launching)
        cost = self.known.get(case.result.key) or Cost(seconds, {"": machines}, bool(taken))
        for at in taken:
            emptied.remove(at)
        held = REMOVAL_TO_LAUNCH * launch if case.plan.share else 0
        emptied += [now + cost.seconds + held] * (count - case.plan.awaits_removal)
        return cost

    def _work(self, case: Case) -> float:
        """Return the seconds in which it waits for neither a launch nor a removal."""
        hold = self._settings.hold
        work = STEP_TO_QUIET * hold.quiet * len(case.result.steps)
        work += hold.consolidation if "slow" in case.result.tags else 0
        return work + hold.expiry * any(need.pool.expires_soon for need in case.plan.nodes)

    def _idle_seconds(self, case: Case) -> float:
        """Return how long the team's autoscaler keeps the node whose removal it waits for."""
        timeouts = self._settings.timeouts
        if _waits_for_a_group(case):
            return min(self._unneeded.seconds, timeouts.seconds("group_scale_down"))
        pools = [each.pool for each in case.plan.nodes.values() if isinstance(each, TeamPoolPlan)]
        if pools and case.plan.awaits_removal:
            return min(consolidate_after(pools[0]), self._settings.lifetime)
        return 0

    def instance_type_of(self, case: Case) -> str:
        if launched := self._types_launched[case.plan.launches]:
            return mode(launched)
        if group := _group_of(case):
            nodes = matching(self._facts.inventory.team_nodes(), group)
            if nodes and nodes[0].instance_type:
                return nodes[0].instance_type
        return next(iter(case.plan.launches), "whatever its steps ask for")


def _first_nodes(case: Case) -> int:
    return min(max(1, math.ceil(case.demand.lone_pods)), case.plan.node_count)


def _group_of(case: Case) -> str:
    """Return the selector of the node group that it runs on, if it runs on one."""
    groups = (each for each in case.plan.nodes.values() if isinstance(each, NodeGroupPlan))
    return next((each.scaled.selector for each in groups), "")


def _waits_for_a_group(case: Case) -> bool:
    return bool(_group_of(case)) and case.plan.awaits_removal


def _costs_in(run: record.Run) -> Iterator[tuple[record.Scenario, Cost]]:
    """A scenario has a shared node from the time when the scenario before it left that node."""
    left: dict[tuple[str, datetime], datetime] = {}
    for scenario in sorted(run.scenarios, key=lambda each: each.ended_after):
        if scenario.planned_skip or scenario.status == "interrupted" or not scenario.seconds:
            continue
        inherits = any((use.name, use.began) in left for use in scenario.usage)
        machines = defaultdict[str, float](float)
        for use in scenario.usage:
            node = use.name, use.began
            since = left.get(node, use.began)
            left[node] = max(since, use.until)
            machines[use.instance_type] += (left[node] - since).total_seconds()
        yield scenario, Cost(scenario.seconds, dict(machines), inherits)
