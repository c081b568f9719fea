"""Which scenarios use one machine after another. A run and `doctor` come to the same lanes."""

from collections import Counter, defaultdict
from functools import partial

from kubevet.planning.demand import Use
from kubevet.run.cases import Case

LAUNCH_SECONDS, SLOW_SECONDS, STEP_SECONDS = 60, 300, 15
"""Guesses for a real cloud. Only their proportions matter."""


def guess(case: Case, *, inherits: bool = False) -> float:
    """How long it takes. One that runs on any Linux node mostly finds room there."""
    launched = _new_machines(case, inherits) if case.plan.own_pool_shape or case.plan.locks else 0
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
    lengths = [(case, guess(case, inherits=_may_inherit(case))) for case in cases]
    shortest_run = max(
        1,
        *map(guess, cases),
        sum(length for _, length in lengths) / jobs,
        sum(length * case.plan.node_count for case, length in lengths) / max_nodes,
    )
    by_pool = defaultdict[object, list[Case]](list)
    for case in (each for each in cases if each.plan.use is not Use.PRIVATE):
        by_pool[case.plan.own_pool_shape].append(case)
    shared = [
        lane for alike in by_pool.values() for lane in _spread_over_lanes(alike, shortest_run)
    ]
    return [*shared, *([case] for case in cases if case.plan.use is Use.PRIVATE)]


def launches(lanes: list[list[Case]]) -> Counter[str]:
    """By kind, the most machines that they launch if each is passed on as planned."""
    counts = Counter[str]()
    for lane in lanes:
        for case in (each for each in lane if each.plan.node_count):
            # A pool of our own is named last, and the scenario's pods are confined to it.
            kind = case.plan.launches[-1] if case.plan.launches else "whatever its steps ask for"
            counts[kind] += _new_machines(case, inherits=case is not lane[0])
    return counts


def _new_machines(case: Case, inherits: bool) -> int:
    return case.plan.node_count - 1 if inherits else case.plan.node_count


def _may_inherit(case: Case) -> bool:
    return case.plan.use in (Use.SHARED, Use.EXCLUSIVE, Use.CONSUMED)


def _in_their_order(cases: list[Case]) -> list[list[Case]]:
    """A machine is not left idle through a scenario that is slow, or has machines of its own."""
    lanes: list[list[Case]] = []
    open_lane: list[Case] = []
    for case in cases:
        before = open_lane[-1].plan if open_lane else None
        passes_on = (
            before
            and before.use not in (Use.PRIVATE, Use.CONSUMED)
            and before.own_pool_shape == case.plan.own_pool_shape
        )
        if passes_on and _may_inherit(case):
            open_lane.append(case)
            continue
        lanes.append([case])
        if case.plan.node_count or "slow" in case.result.tags:
            open_lane = lanes[-1]
    return lanes


def _spread_over_lanes(cases: list[Case], shortest_run: float) -> list[list[Case]]:
    """As few lanes as end about when the run could anyway, and any that cost no further launch."""
    first, side_by_side, in_turn, last = (
        sorted(
            (case for case in cases if case.plan.use is use),
            key=lambda case: (-case.plan.node_count, -guess(case)),
        )
        for use in (Use.FRESH, Use.SHARED, Use.EXCLUSIVE, Use.CONSUMED)
    )
    count = max(1, len(first), len(last), round(_length(cases) / shortest_run))
    lanes = [first[number : number + 1] for number in range(count)]
    for case in in_turn:
        launching = case.plan.node_count > 1
        min(lanes, key=lambda lane: (launching and _launching(lane), _length(lane))).append(case)
    for lane in filter(None, lanes):
        lane[1:] = sorted(lane[1:], key=partial(_place_after, lane[0]))
    min(lanes, key=_length).extend(side_by_side)
    for case, lane in zip(last, sorted(lanes, key=_length), strict=False):
        lane.append(case)
    return [lane for lane in lanes if lane]


def _place_after(head: Case, case: Case) -> tuple[bool, bool, int]:
    """One that may end with two machines goes before one that would otherwise launch a second."""
    takes_all = case.plan.one_later and case.plan.at_first == head.plan.node_count
    return case.plan.node_count == 1, not takes_all, case.plan.node_count


def _length(lane: list[Case]) -> float:
    return sum(guess(case, inherits=_may_inherit(case)) for case in lane)


def _launching(lane: list[Case]) -> int:
    """How many of them may wait for a launch, which takes long on any cloud."""
    return sum(case is lane[0] or case.plan.node_count > 1 for case in lane)
