import json

import pytest
from sample_runs import run_of, scenario

from kubevet.report.changes import compare
from kubevet.report.families import FAMILIES, families
from kubevet.report.files import write_reports
from kubevet.report.terminal import closing_words
from kubevet.report.verdict import skips, verdict

KINDS = {
    "pass": {},
    "fail": {"status": "failed"},
    "weak": dict.fromkeys(("notes", "weaknesses"), ("Weaker check: only the device is seen.",)),
    "unjudged": {"weaknesses": ["Not judged: one group."]},
    "our-plugin": {"weaknesses": ["The plugin was kubevet's own."]},
    "their-plugin": {"notes": ["Device plugin: the cluster's DaemonSet a/b."]},
    "absent": {"status": "skipped", "skip_kind": "not offered"},
    "lost": {"status": "skipped", "skip_kind": "not offered", "regressed": True},
    "barred": {"status": "skipped", "skip_kind": "not allowed"},
    "old-skip": {"status": "skipped"},
    "our-failure": {"status": "failed", "judges": "kubevet"},
    "our-pass": {"judges": "kubevet"},
}


def gpu_run(kinds, **fields):
    """A run with those kinds of GPU scenario, in which the other three families hold."""
    ours = (scenario(kind, tags=["gpu"], **KINDS[kind]) for kind in kinds.split())
    others = (scenario(tag, tags=[tag]) for tag in FAMILIES if tag != "gpu")
    return run_of(*ours, *others, **fields)


@pytest.mark.parametrize(
    ("kinds", "state"),
    [
        ("pass their-plugin absent", "holds"),
        ("pass our-failure", "holds"),
        ("pass fail barred", "broken"),
        *((f"pass {kind}", "checked in part") for kind in ("barred", "old-skip", "lost")),
        *((kind, "checked in part") for kind in ("weak", "unjudged", "our-plugin")),
        *((kinds, "not checked") for kinds in ("", "barred absent", "lost", "our-pass")),
        ("absent", "not offered"),
    ],
)
def test_a_familys_state(kinds, state):
    assert [each.state for each in families(gpu_run(kinds))] == [state, *["holds"] * 3]


def test_scenarios_that_were_not_selected_were_not_checked():
    states = [families(gpu_run(k, unselected={"gpu": 3}))[0].state for k in ("pass", "absent")]
    assert states == ["checked in part", "not checked"]


@pytest.mark.parametrize(
    ("kinds", "said"),
    [("", "Not checked: GPU provisioning"), ("weak", "1 scenario passed on a weaker check")],
)
def test_every_format_leads_with_the_gap_and_the_four_families(tmp_path, kinds, said):
    write_reports(run := gpu_run(kinds), tmp_path)
    assert (run.exit_status, verdict(run).word) == (0, "Passed with reservations")
    names = ("junit.xml", "cucumber.json", "summary.md", "report.html")
    for text in [closing_words(run, tmp_path), *((tmp_path / n).read_text() for n in names)]:
        lead = text[text.index(said) :][:4000]
        assert [name for name in FAMILIES.values() if name not in lead] == []
    stored = json.loads((tmp_path / "run.json").read_text())["verdict"]
    assert said in stored["headline"] and stored["families"]["eviction"] == "holds"


def test_a_weaker_pass_is_explained_and_is_a_change(tmp_path):
    run, (note,) = gpu_run("weak"), KINDS["weak"]["notes"]
    write_reports(run, tmp_path)
    assert note in closing_words(run, tmp_path)
    assert note in (tmp_path / "report.html").read_text().split('id="features"')[0]
    assert compare(run, run_of(scenario("weak"))).lines == {"Newly weaker": [f"weak: {note}"]}
    assert compare(run, run).lines == {}


def test_skips_of_our_own_tools_do_not_move_a_reason_up():
    whose = [("shared", "cluster"), *[("shared", "kubevet")] * 3, ("theirs", "cluster")]
    run = run_of(*(scenario(status="skipped", message=why, judges=who) for why, who in whose))
    assert list(skips(run)) == ["theirs", "shared"]


def test_what_is_not_offered_is_no_reservation():
    assert verdict(gpu_run("absent")).word == "Passed"


def test_a_teams_own_suite_is_not_judged_by_the_four_families():
    assert list(map(str, families(run_of(scenario())))) == ["Other promises: holds (1 passed)"]
