"""When scenarios share a node group: the plan, the schedule, and a scale-down's deadline."""

from dataclasses import replace
from itertools import count

import pytest
from hamcrest import equal_to
from hypothesis import given
from hypothesis import strategies as st
from test_schedule import case, schedule_of

from kubevet.cluster import kinds
from kubevet.nodes.node_group import Selected
from kubevet.nodes.scaling import Scaled
from kubevet.planning.needs import NODE_GROUPS, GroupShare
from kubevet.run.lingering import Lingering
from kubevet.scenario.waits import Unmet

GROUP = "group=workers"


def sharing(nodes=1, *, room=4, awaits_removal=False, volumes=False):
    made = case(nodes)
    made.plan = replace(made.plan, share=GroupShare(GROUP, room), awaits_removal=awaits_removal)
    made.demand.capabilities = {"storage"} if volumes else set()
    made.result.launched = []
    return made


def counting():
    return case(locks=[NODE_GROUPS])


@pytest.mark.parametrize(
    ("alive", "candidate", "starts"),
    [
        ([sharing(2)], sharing(2), True),
        ([sharing(2), sharing(1)], sharing(2), False),
        ([], sharing(5), True),
        ([counting()], sharing(), False),
        ([sharing()], counting(), False),
        ([sharing(4)], case(locks=["gpu-nodes"]), True),
    ],
)
def test_what_may_use_a_group_side_by_side(alive, candidate, starts):
    schedule = schedule_of([*alive, candidate], jobs=9, max_nodes=9)
    assert all(map(schedule.start, alive))
    assert (schedule.start_next(alive) is candidate) == starts


def test_a_wait_for_a_scale_down_starts_after_all_that_may_scale_up():
    first, waiter, large = cases = [sharing(3), sharing(awaits_removal=True), sharing(2)]
    schedule = schedule_of(cases, jobs=9, max_nodes=9)
    schedule.put_longest_first({})
    assert [schedule.start_next([]), schedule.start_next([first])] == [first, None]
    schedule.free(first.number)
    assert [schedule.start_next([]), schedule.start_next([large])] == [large, waiter]


KINDS = st.builds(sharing, st.integers(1, 3), awaits_removal=st.booleans(), volumes=st.booleans())


@given(st.lists(KINDS | st.builds(counting), max_size=20), st.integers(2, 6), st.randoms())
def test_all_get_their_turn_within_the_groups_room(cases, jobs, random):
    schedule, alive = schedule_of(cases, jobs, max_nodes=9), []
    schedule.put_longest_first({})
    while alive or schedule.has_waiting:
        while started := schedule.start_next(alive):
            alive.append(started)
        assert sum(each.plan.node_count for each in alive) <= 4
        assert len(alive) == 1 or all(each.plan.share for each in alive)
        alive.remove(done := random.choice(alive))
        done.ended = True
        schedule.free(done.number)
    assert all(each.ended for each in cases)


@pytest.mark.parametrize(
    ("labels", "taint", "volumes", "counts"),
    [
        ({"group": "workers"}, "", False, False),
        ({"group": "workers"}, "", True, True),
        ({"group": "workers"}, "node.kubernetes.io/out-of-service", False, True),
        ({"group": "gpu"}, "", False, True),
    ],
)
def test_an_idle_node_counts_unless_the_scenario_would_use_it(bare, labels, taint, volumes, counts):
    node = bare.node("left", labels)
    taints = [{"key": taint, "effect": "NoSchedule"}] if taint else []
    bare.client.patch(node, {"spec": {"taints": taints}})
    earlier, later = cases = [sharing(), sharing(volumes=volumes)]
    earlier.ended, earlier.result.launched = True, ["node/left"]
    schedule = schedule_of(cases, 2, 1, Lingering(bare.sandbox().session, cases))
    assert schedule.start(later) != counts


def test_only_another_scenarios_scale_up_puts_a_scale_down_off(bare):
    box = bare.sandbox()
    other = type(box)(box.session, 2)
    group, numbers = Selected(box, Scaled(GROUP, [])), count()

    def postponements_after_a_scale_up_in(namespace):
        name = f"pod-{next(numbers)}"
        event = {"apiVersion": "v1", "kind": "Event", "reason": "TriggeredScaleUp"}
        subject = {"kind": "Pod", "name": name, "namespace": namespace}
        bare.add(
            event | {"metadata": {"name": name, "namespace": namespace}, "involvedObject": subject}
        )
        box.informer(kinds.EVENT, fields="reason=TriggeredScaleUp", private=True).refresh()
        return len(group.postponements())

    namespaces = ("default", box.namespace, other.namespace)
    assert [*map(postponements_after_a_scale_up_in, namespaces)] == [0, 0, 1]


def test_a_deadline_starts_over_at_each_postponement_and_only_then(bare):
    box, looks = bare.sandbox(), count()
    options = {"within": "0.2s", "every": 0.1, "chain": ()}
    assert box.eventually(looks.__next__, equal_to(8), postponed_by=count().__next__, **options)
    with pytest.raises(Unmet):
        box.eventually(looks.__next__, equal_to(17), **options)
