from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubevet.accelerators.vendors.nvidia import GPU
from kubevet.discovery.shapes import GENERAL
from kubevet.planning.demand import REUSE_TAGS, Use
from kubevet.planning.plan import Plan
from kubevet.run.cases import Case
from kubevet.run.lanes import launches, plan_lanes
from kubevet.run.playback import Playback
from kubevet.run.schedule import MOST_SIDE_BY_SIDE, Schedule
from kubevet.settings import validate


def case(nodes=1, use=Use.PRIVATE, *, pool=GENERAL, locks=(), slow=False):
    plan = Plan(
        nodes={"its need": SimpleNamespace(reusable_shape=pool, is_own_pool=True)} if nodes else {},
        node_count=nodes,
        launches=(pool.accelerator_name or "plain",),
        locks=frozenset(locks),
        use=use,
    )
    result = SimpleNamespace(tags=["slow"] if slow else [], steps=[None] * 4, key="")
    return Case(0, None, result, plan=plan)


def schedule_of(cases, jobs, max_nodes, lingering=None):
    for number, each in enumerate(cases, 1):
        each.number = number
    return Schedule(cases, validate({"max_nodes": max_nodes}), jobs, lingering)


@pytest.mark.parametrize(
    ("alive", "ended", "candidate", "starts"),
    [
        ([case(0)], 0, case(0), True),
        ([case(0), case(0)], 0, case(0), False),
        ([case(0), case(0)], 1, case(0), True),
        ([case(2)], 1, case(2), False),
        ([case(0, locks=["pool"])], 0, case(0, locks=["pool"]), False),
        ([case(0)], 1, case(0, locks=["cluster"]), False),
        ([case(0, locks=["cluster"])], 0, case(0), False),
        ([], 0, case(3, locks=["cluster"]), True),
        ([case(2)], 0, case(1), True),
        ([case(2)], 0, case(2), False),
    ],
)
def test_what_may_run_side_by_side(alive, ended, candidate, starts):
    schedule = schedule_of([*alive, candidate], jobs=2, max_nodes=3)
    assert all(map(schedule.start, alive))
    for each in alive[:ended]:
        each.ended = True
    assert (schedule.start_next(alive) is candidate) == starts


def test_in_turn_a_node_is_not_left_idle_through_anothers_launch():
    cases = [
        *(
            case(1, Use.FRESH),
            case(0),
            case(1, Use.EXCLUSIVE),
            case(1, Use.CONSUMED),
            case(1, Use.EXCLUSIVE),
        ),
        *(
            case(1),
            case(1, Use.EXCLUSIVE),
            case(1, Use.EXCLUSIVE, pool=GPU.shape),
            case(1, Use.FRESH, pool=GPU.shape),
        ),
    ]
    lanes = plan_lanes(cases, jobs=1, max_nodes=10)
    numbers = [[cases.index(each) for each in lane] for lane in lanes]
    assert numbers == [[0, 2, 3], [1], [4], [5], [6], [7], [8]]
    assert launches(lanes) == {"plain": 4, "nvidia": 2}


def test_slow_scenarios_queue_for_a_node_only_where_they_would_queue_anyway():
    cases = [case(1, Use.EXCLUSIVE, slow=True) for _ in range(6)]
    assert len(plan_lanes(cases, jobs=10, max_nodes=2)) == 2
    assert len(plan_lanes(cases, jobs=10, max_nodes=10)) == 6


def test_a_hook_may_skip_or_reorder_the_scenarios_of_a_lane():
    first, skipped, third = cases = [
        case(1, Use.FRESH),
        case(1, Use.EXCLUSIVE),
        case(1, Use.EXCLUSIVE),
    ]
    schedule = schedule_of(cases, jobs=1, max_nodes=3)
    assert schedule.start(first)
    assert not schedule.leave(first.number, passed_on=True)
    assert schedule.give_up_idle_pools(but_for=third) == [first]
    for each in (third, skipped):
        assert schedule.start(each)
        assert not each.allotment.inherits


@st.composite
def any_case(draw):
    reuse = draw(st.sampled_from([Use.PRIVATE, *REUSE_TAGS.values()]))
    nodes = 1 if reuse == Use.SHARED else draw(st.integers(0 if reuse is Use.PRIVATE else 1, 3))
    locks = (
        [] if reuse is not Use.PRIVATE else draw(st.sampled_from([[], [], ["pool"], ["cluster"]]))
    )
    pool = draw(st.sampled_from([GENERAL, GPU.shape]))
    return case(nodes, reuse, pool=pool, locks=locks, slow=draw(st.booleans()))


@given(st.lists(any_case(), max_size=25), st.integers(2, 6), st.integers(3, 6), st.randoms())
def test_whatever_fails_all_get_their_turn_within_the_budget(cases, jobs, max_nodes, random):
    schedule = schedule_of(cases, jobs, max_nodes)
    schedule.put_longest_first({})
    alive, nodes, sound, second_tries = [], {}, {}, set()

    def owner(each):
        return each.number if each in second_tries else each.allotment.owner or each.number

    def advance(each):
        if nodes.get(owner(each), 0) < each.plan.node_count:
            if granted := schedule.reserve(each.number):
                nodes[owner(each)] = each.plan.node_count
            return granted
        passed = random.random() < 0.8
        if owner(each) != each.number:
            pool, passed_on = owner(each), passed and each.allotment.passes_on
            sound[pool] = sound.get(pool, True) and passed_on
            if passed_on:
                nodes[pool] = 1
            if retired := schedule.leave(each.number, passed_on):
                schedule.free(retired)
                del nodes[retired]
            if not passed and random.random() < 0.5:
                second_tries.add(each)
                return True
        schedule.free(each.number)
        nodes.pop(each.number, None)
        each.ended = True
        alive.remove(each)
        return True

    while alive or schedule.has_waiting:
        while started := schedule.start_next(alive):
            allotment = started.allotment
            beside = [each for each in alive if allotment.owner and owner(each) == allotment.owner]
            assert allotment.inherits == sound.get(allotment.owner, False)
            assert allotment.inherits or not (beside or allotment.owner in sound)
            assert not (allotment.inherits and started.plan.use == Use.FRESH)
            assert not beside or {each.plan.use for each in (started, *beside)} == {Use.SHARED}
            assert len(beside) < MOST_SIDE_BY_SIDE
            assert nodes.get(owner(started), 0) <= started.plan.node_count
            nodes[owner(started)] = started.plan.node_count
            alive.append(started)
        assert sum(nodes.values()) <= max_nodes
        assert len([each for each in alive if each not in second_tries]) <= jobs
        assert any(map(advance, random.sample(alive, len(alive)))), "all wait for one another"
    assert all(each.ended for each in cases)
    assert not any(nodes.values())


@given(st.lists(any_case(), max_size=25), st.integers(1, 6), st.integers(3, 6))
def test_the_estimates_playback_starts_each_scenario_once(cases, jobs, max_nodes):
    def ten_seconds(each, _):
        started.append(each.number)
        return 10

    started = []
    for number, each in enumerate(cases, 1):
        each.number = number
    seconds = Playback(cases, validate({"max_nodes": max_nodes}), jobs, ten_seconds, 3).play()
    assert sorted(started) == [each.number for each in cases]
    assert 10 * len(cases) / jobs <= seconds <= 13 * len(cases)


def test_nodes_that_stay_count_against_max_nodes_and_nothing_waits_for_them():
    stays, small, large = cases = [case(2), case(1), case(3)]
    schedule = schedule_of(cases, 1, 3)
    assert schedule.start(stays)
    schedule.forfeit(stays.number, 2)
    assert (bool(small.plan.skip), "used up max_nodes" in large.plan.skip) == (False, True)
    assert (schedule.start(small), schedule.start(large)) == (True, True)
    assert schedule.reserve(stays.number) is None
