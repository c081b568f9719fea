"""The cases come from Yelp/clusterman's tests, except the two on the loss guard, and the one of
42 CPUs, where clusterman's rounding error buys a sixteenth node. A blank means unset."""

import csv
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubevet.errors import KubevetError
from kubevet.housekeeping import limited_capacity, wanted_capacity

CASES = list(
    csv.DictReader(Path(__file__).with_name("capacity_cases.csv").read_text().splitlines())
)
LIMITS = ("minimum", "maximum", "max_add", "max_remove", "nodes_lost", "loss_threshold")
OPEN = {"minimum": 0, "maximum": math.inf, "max_add": math.inf, "max_remove": math.inf}
counts = st.integers(0, 500)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_recorded_case(case):
    def numbers(*names, prefix=""):
        return {name: float(case[prefix + name]) for name in names if case[prefix + name]}

    resources = ("cpus", "mem", "disk", "gpus")
    if case["stage"] == "limits":
        result = float(case["wanted"])
    else:
        result = wanted_capacity(
            numbers(*resources, prefix="requested_"),
            numbers(*resources, prefix="total_"),
            excluded=case["excluded"].split(),
            **numbers("target", "joined", "setpoint", "margin"),
        )
    if case["stage"] != "formula":
        result = limited_capacity(result, **numbers("target", *LIMITS))
    if case["stage"] == "full":
        result = math.ceil(result)
    assert result == pytest.approx(float(case["expected"]), rel=1e-12)


@pytest.mark.parametrize(("cpus", "expected"), [(61.6, 22), (61.5, 20), (50.4, 18), (50.5, 20)])
def test_a_change_of_exactly_the_margin_is_made(cpus, expected):
    assert wanted_capacity({"cpu": cpus}, {"cpu": 80}, target=20, joined=20) == expected


def test_the_target_holds_with_nothing_to_go_by():
    assert wanted_capacity({"cpu": 9}, {}, target=5, joined=0) == 5
    assert wanted_capacity({"cpu": 9}, {"cpu": 9}, target=5, joined=5, excluded=["cpu"]) == 5


@given(st.integers(1, 500), st.integers(1, 500))
def test_demand_for_a_whole_number_of_nodes_buys_no_more(nodes, needed):
    asked, total = {"cpu": needed * 28 / 10}, {"cpu": nodes * 4}
    assert wanted_capacity(asked, total, target=nodes, joined=nodes, margin=0) == needed


@given(counts, counts, counts, counts)
def test_a_step_is_bounded_and_never_shrinks_after_a_loss(wanted, target, add, remove):
    limits = OPEN | {"target": target, "max_add": add, "max_remove": remove}
    assert target - remove <= limited_capacity(wanted, **limits) <= target + add
    assert limited_capacity(wanted, **limits, nodes_lost=1, loss_threshold=0) >= target


@pytest.mark.parametrize(
    ("asked", "setpoint", "words"),
    [
        (-1, 0.7, "request for cpu"),
        (math.nan, 0.7, "finite"),
        (1, 0, "setpoint"),
        (1, 70, "setpoint"),
    ],
)
def test_senseless_numbers_are_refused(asked, setpoint, words):
    with pytest.raises(KubevetError, match=words):
        wanted_capacity({"cpu": asked}, {"cpu": 1}, target=1, joined=1, setpoint=setpoint)


@pytest.mark.parametrize(
    ("limits", "words"),
    [({"minimum": 5, "maximum": 2}, "above the maximum"), ({"max_add": -1}, "negative")],
)
def test_senseless_limits_are_refused(limits, words):
    with pytest.raises(KubevetError, match=words):
        limited_capacity(1, target=1, **OPEN | limits)
