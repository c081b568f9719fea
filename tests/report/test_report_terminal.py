import re
from pathlib import Path
from textwrap import indent

import pytest
from sample_runs import FAILURE, LAB, NOT_GREEN, SKIP, baseline_for, mixed_run, run_of, scenario

from kubevet.report.record import Target
from kubevet.report.terminal import closing_words

FOLDER = Path("reports")


def test_the_order_of_the_closing_words():
    run = mixed_run(leftovers=["NodeClaim gpu-1"])
    words = closing_words(run, FOLDER, baseline_for(run))
    parts = [
        "Newly failing",
        f"2 scenarios skipped:\n  {SKIP}",
        f"features/gpu/on_demand.feature:7  A workload gets its GPU\n{indent(FAILURE, '  ')}",
        "NodeClaim gpu-1",
        "kubevet sweep --context staging --run k7f3q",
        "Simulated: nothing",
        "Report: reports/report.html",
    ]
    assert sorted(parts, key=words.index) == parts
    last = words.splitlines()[-1]
    assert last.startswith("FAILED: 2 of 4 scenarios did not pass")
    assert last.endswith("(1 failed, 1 in error, 2 passed, 2 skipped in 20m34s).")


def test_a_green_run_ends_briefly():
    words = closing_words(run_of(scenario()), FOLDER)
    assert words.splitlines()[-1].startswith("PASSED: ")
    assert len(words.splitlines()) == 7


@pytest.mark.parametrize(("run", "why"), NOT_GREEN.values(), ids=NOT_GREEN)
def test_a_run_that_is_not_green_says_why(run, why):
    assert "PASSED" not in closing_words(run, FOLDER)
    assert re.search(why, closing_words(run, FOLDER))


def test_a_run_that_selects_nothing_ends_by_saying_so():
    words = closing_words(run_of(), FOLDER)
    assert words.endswith("(no scenario was selected; the run took 20m34s).")


def test_a_run_that_could_not_start_has_one_message():
    words = closing_words(run_of(error="No such context."), FOLDER, mixed_run())
    assert words == "No such context.\nReport: reports/report.html"


def test_the_sweep_command_can_be_pasted():
    run = run_of(scenario(), leftovers=["a"], target=Target(name="my cluster"))
    assert "--context 'my cluster' --run" in closing_words(run, FOLDER)


def test_a_lab_that_is_gone_needs_no_sweep():
    words = closing_words(run_of(scenario(), leftovers=["NodeClaim gpu-1"], target=LAB), FOLDER)
    assert "NodeClaim gpu-1" in words and "sweep" not in words
