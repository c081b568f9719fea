from datetime import date

import pytest
from sample_runs import FAILURE, run_of, scenario

from kubevet.report.files import read_run, write_reports
from kubevet.report.markdown import MARKS
from kubevet.report.record import Accepted, Diagnosis, Link
from kubevet.report.terminal import closing_words
from kubevet.run.acceptances import in_force, stale
from kubevet.settings.schema import Acceptance

KNOWN = Accepted(reason="ticket 12", until=date(2026, 4, 1))


def entry(name="A promise", until="2026-03-04"):
    return Acceptance(scenario=name, reason="known", until=until)


@pytest.mark.parametrize(("until", "holds"), [("2026-03-04", True), ("2026-03-03", False)])
def test_an_entry_holds_through_its_last_day(until, holds):
    run = run_of(scenario(status="failed"), scenario("A promise too", "failed"))
    found = [bool(in_force([entry(until=until)], run, each)) for each in run.scenarios]
    assert found == [holds, False]


@pytest.mark.parametrize(
    ("written", "status", "said"),
    [
        (entry(), "failed", None),
        (entry(), "skipped", None),
        (entry("Not selected"), "passed", None),
        (entry(), "passed", "no longer needed"),
        (entry(until="2026-03-03"), "failed", "ran out on 2026-03-03"),
        (entry("A promse"), "failed", "names no scenario. Did you mean 'A promise'?"),
    ],
)
def test_an_entry_that_has_no_effect_is_reported(written, status, said):
    found = list(stale([written], run_of(scenario(status=status)), "Not selected".__eq__))
    assert [said in each for each in found] == ([True] if said else [])


def test_only_the_accepted_failure_leaves_the_exit_status_alone():
    accepted = scenario(status="failed", accepted=KNOWN)
    assert run_of(accepted).exit_status == 0
    assert run_of(accepted, scenario("B", "failed")).exit_status == 1
    assert run_of(accepted, leftovers=["a node"]).exit_status == 1


def test_every_format_shows_an_accepted_failure_as_failed_and_accepted(tmp_path):
    link = Link(name="plugin", ok=False, text="no plugin")
    diagnosis = Diagnosis(links=[link], platform_default="it ships none")
    failed = scenario(status="failed", message=FAILURE, accepted=KNOWN, diagnosis=diagnosis)
    write_reports(run := run_of(failed, scenario("B")), tmp_path)
    names = ("junit.xml", "cucumber.json", "summary.md", "report.html")
    for text in [closing_words(run, tmp_path), *((tmp_path / n).read_text() for n in names)]:
        assert "Failed and accepted until 2026-04-01: ticket 12" in text
        assert "never offered its NVIDIA GPU" in text
        assert "Every promise" not in text
    assert "the platform's default" in (tmp_path / "report.html").read_text()
    assert read_run(tmp_path) == run


def test_a_feature_whose_only_failure_is_accepted_is_not_red(tmp_path):
    write_reports(run_of(scenario(status="failed", accepted=KNOWN), scenario("B")), tmp_path)
    features = (tmp_path / "summary.md").read_text().partition("### Features")[2]
    assert MARKS["partial"] in features
