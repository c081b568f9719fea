"""Which scenarios use one NodePool in turn. A run and `doctor` come to the same lanes."""

from collections import Counter, defaultdict

from kubevet.planning.demand import Use
from kubevet.run.cases import Case

LAUNCH_SECONDS, SLOW_SECONDS, STEP_SECONDS = 60, 300, 15
"""These are guesses for a real cloud. Only their proportions matter."""


def guess(case: Case) -> float:
    """Guess the case's seconds. One that runs on any Linux node mostly finds room there."""
    plan = case.plan
    has_new_nodes = plan.own_pool_shape or plan.locks or plan.share
    launched = plan.node_count - _may_inherit(case) if has_new_nodes else 0
    return (
        LAUNCH_SECONDS * launched
        + (SLOW_SECONDS if "slow" in case.result.tags else 0)
        + STEP_SECONDS * len(case.result.steps)
    )


def plan_lanes(cases: list[Case], jobs: int, max_nodes: int) -> list[list[Case]]:
    """Each case that will run is in one lane, and most lanes have just one."""
    cases = [case for case in cases if not case.plan.skip]
    if jobs == 1:
        return _in_their_order(cases)
    shortest_run = max(
        1,
        *map(guess, cases),
        _length(cases) / jobs,
        sum(guess(case) * case.plan.node_count for case in cases) / max_nodes,
    )
    lanes, by_shape = [], defaultdict(list)
    for case in cases:
        if case.plan.use is Use.PRIVATE:
            lanes.append([case])
        else:
            by_shape[case.plan.own_pool_shape].append(case)
    return [*(lane for alike in by_shape.values() for lane in _spread(alike, shortest_run)), *lanes]


def launches(lanes: list[list[Case]]) -> Counter[str]:
    """Count the most nodes of each kind that are launched if each is passed on as planned."""
    counts = Counter[str]()
    for lane in lanes:
        for case in (each for each in lane if each.plan.node_count):
            kind = case.plan.launches[-1] if case.plan.launches else "whatever its steps ask for"
            counts[kind] += case.plan.node_count - (case is not lane[0])
    return counts


def _in_their_order(cases: list[Case]) -> list[list[Case]]:
    """A node is not left idle through a scenario that is slow, or that has nodes of its own."""
    lanes: list[list[Case]] = []
    open_lane: list[Case] = []
    for case in cases:
        before = open_lane[-1].plan if open_lane else None
        passes_on = before and Use.CONSUMED not in before.use
        alike = before and before.own_pool_shape == case.plan.own_pool_shape
        if passes_on and alike and _may_inherit(case):
            open_lane.append(case)
            continue
        lanes.append([case])
        if case.plan.node_count or "slow" in case.result.tags:
            open_lane = lanes[-1]
    return lanes


def _spread(cases: list[Case], shortest_run: float) -> list[list[Case]]:
    """Deal cases of one shape to as few lanes as end about when the run could end anyway.

    A case that needs a new node begins a lane, and one that uses its node up ends one. Those
    with the most nodes come early, so that a lane's reservation soon shrinks.
    """
    largest_first = sorted(cases, key=lambda case: -case.plan.node_count)
    first, in_turn, side_by_side, last = (
        [case for case in largest_first if case.plan.use is use]
        for use in (Use.FRESH, Use.EXCLUSIVE, Use.SHARED, Use.CONSUMED)
    )
    count = max(1, len(first), len(last), round(_length(cases) / shortest_run))
    lanes = [first[number : number + 1] for number in range(count)]
    for case in in_turn:
        min(lanes, key=_length).append(case)
    min(lanes, key=_length).extend(side_by_side)
    for case, lane in zip(last, sorted(lanes, key=_length), strict=False):
        lane.append(case)
    return [lane for lane in lanes if lane]


def _may_inherit(case: Case) -> bool:
    return Use.FRESH not in case.plan.use


def _length(cases: list[Case]) -> float:
    return sum(map(guess, cases))
