"""`kubevet report`, and the runs that a folder keeps."""

import shutil
from datetime import timedelta
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from sample_runs import (
    EVIDENCE,
    HOSTILE,
    concluded,
    mixed_run,
    nights,
    run_of,
    save_evidence,
    scenario,
)

from kubevet.cli import main
from kubevet.report import archive
from kubevet.report.files import folder_for, read_run, write_reports
from kubevet.report.history import flips, gather
from kubevet.report.matrix import severity
from kubevet.report.record import AddOn, Machine, Target


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    def run(*words, out="out"):
        status = main(["report", *map(str, words), "--out", out])
        return status, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run


def upgrade(run, night):
    run.target.version = f"v1.{night}"


def new_cni(run, night):
    run.add_ons = [AddOn(role="CNI", name="a", version=str(night))]


def new_setting(run, night):
    run.origin.settings = {"allow": "cni" * night}


def new_image(run, night):
    run.scenarios[0].machines = [Machine(image_id=str(night))]


def no_change(run, night):
    run.origin.settings = {"reference": str(night)}
    run.scenarios[0].machines = [Machine(instance_type=str(night), image_id="a" * (night % 2))]


@pytest.mark.parametrize("change", [upgrade, new_cni, new_setting, new_image, no_change])
def test_a_flip_is_marked_only_if_nothing_changed(tmp_path, report, change):
    nights(tmp_path / "runs", "passed", "failed", "skipped", "passed", "passed", change=change)
    (history,), _ = gather([tmp_path / "runs"])
    assert flips(history.runs, scenario().key) == 2 * (change is no_change)
    assert report("runs")[0] == 0
    for name in ("index.html", "summary.md"):
        assert ("with nothing changed" in Path("out", name).read_text()) == (change is no_change)


def test_a_cluster_shows_its_last_run_and_what_changed_before_it(tmp_path, report):
    nights(tmp_path / "runs", "failed", "failed", "passed", change=upgrade)
    shutil.copytree("runs", "copy")
    status, words = report("runs", "copy")
    assert status == 0 and "1 of 1 cluster passed" in words
    page = Path("out/index.html").read_text()
    assert "3 runs" in page and "Kubernetes: v1.1 → v1.2" in page


def test_what_cannot_be_read_is_named_and_costs_no_other_cluster(tmp_path, report):
    write_reports(run_of(scenario()), tmp_path / "good")
    record = Path("good/run.json").read_text()
    bad = {
        "cut": record[:200],
        "newer": '{"format": 2}',
        "timeless": record.replace("2026-03-04", "0001-01-01"),
        "endless": record.replace("1234.5", "Infinity"),
    }
    for name, text in bad.items():
        Path(name).mkdir()
        Path(name, "run.json").write_text(text)
    Path("empty").mkdir()
    status, words = report("good", *bad, "empty", "nowhere")
    assert status == 2 and "INCOMPLETE" in words
    for text in (words, Path("out/index.html").read_text(), Path("out/summary.md").read_text()):
        for said in (
            "staging",
            "cut/run.json: it is not valid JSON",
            "has format 2",
            "damaged at started",
            "damaged at seconds",
            "no run.json in or below empty",
            "nowhere: No such file",
        ):
            assert said in text


def test_nothing_is_written_without_a_run_or_over_one(tmp_path, report):
    assert report(tmp_path)[0] == 2 and not Path("out").exists()
    write_reports(run_of(scenario()), tmp_path / "good")
    assert "holds a run" in report("good", out="good")[1]
    Path("site").mkdir()
    Path("site/index.html").write_text("theirs")
    assert "did not write the index.html" in report("good", out="site")[1]
    assert Path("site/index.html").read_text() == "theirs"


def test_a_released_record_gets_a_row_a_history_and_a_report(tmp_path, report):
    old = Path(__file__).with_name("format-1")
    later = mixed_run(id="later", target=read_run(old).target)
    later.started = read_run(old).started.replace(tzinfo=None) - timedelta(days=2)
    write_reports(later, tmp_path / "new")
    assert report(old, "new")[0] == 0
    assert "2 runs" in Path("out/index.html").read_text()
    (page,) = Path("out").glob("*/*/report.html")
    assert "Run k7f3q" in page.read_text()


def test_no_name_breaks_the_summarys_table(tmp_path, report):
    for number, name in enumerate([HOSTILE, "a|b", "@a|b"]):
        write_reports(run_of(scenario(), target=Target(name=name)), tmp_path / f"runs/{number}")
    report("runs")
    html = MarkdownIt("commonmark").enable("table").render(Path("out/summary.md").read_text())
    assert html.count("holds</td>") == 3 and "<img" not in html


def test_two_clusters_of_one_name_each_have_a_row(tmp_path, report):
    nights(tmp_path, "failed", "passed", change=lambda r, n: setattr(r.target, "uid", f"uid-{n}"))
    status, words = report(".", "--check")
    assert status == 1 and "Failed: staging (uid-0)" in words and "staging (uid-1)" in words
    assert words.splitlines()[-1].startswith("FAILED: Do not sign off: 1 of 2 clusters failed")


@pytest.mark.parametrize("suite", ["kubevet", "ours"])
def test_a_later_run_of_other_scenarios_leaves_a_failure_standing(tmp_path, report, suite):
    def differ(run, night):
        run.scenarios[0].rule = "GPUs come"
        if night == 2:
            run.scenarios[0].suite, run.scenarios[0].name = suite, "Another"

    nights(tmp_path, "failed", "failed", "passed", change=differ)
    assert report(".")[0] == 0
    status, words = report(".", "--check")
    assert status == 1 and '"GPUs come" does not hold, since 04 Mar 2026' in words


@pytest.mark.parametrize(
    ("last", "status", "said"),
    [
        ({}, 0, "PASSED: Ready to sign off"),
        ({"error": "No such flag.", "target": Target(name="staging")}, 3, "Do not sign off yet"),
        ({"features": []}, 3, "selected no scenario"),
        ({"signal": 15}, 3, "Do not sign off yet"),
        ({"leftovers": ["a node"]}, 1, "Do not sign off:"),
        ({"target": Target(name="new", uid="1", version="v1.35.0")}, 0, "accept the reservations"),
    ],
)
def test_the_standing_joins_partial_runs(tmp_path, report, last, status, said):
    target = Target(name="staging", uid="1", version="v1.34.1")
    a, b = scenario("A"), scenario("B")
    first = concluded(run_of(a, target=target), unselected=[scenario("B", "skipped")])
    second = concluded(run_of(b, target=target), first, unselected=[scenario("A", "skipped")])
    write_reports(first, tmp_path / "first")
    write_reports(second.model_copy(update=last), tmp_path / "second")
    found, words = report("first", "second", "--check")
    assert found == status and said in words and " of 1 cluster " in words


def test_an_acceptance_that_has_run_out_no_longer_covers_the_standing(tmp_path, report):
    for name, until, status in (("a", "2999-01-01", 0), ("b", "2026-03-05", 1)):
        accept = [{"scenario": "A promise", "reason": "known", "until": until}]
        write_reports(concluded(run_of(scenario(status="failed")), accept=accept), tmp_path / name)
        assert report(name, "--check")[0] == status


def test_any_context_gets_a_folder_of_its_own():
    arn = "arn:aws:eks:eu-west-1:111122223333:cluster/prod"
    odd = [arn, arn.replace("/", ":"), "..", ".", "/", "index.html", "run.json", "é" * 300]
    folders = [folder_for(name) for name in odd]
    assert len({*folders, *odd}) == 2 * len(odd)
    assert all(Path(each).name == each and len(each) < 100 and each[0] != "." for each in folders)
    assert folder_for("prod-eu_1.a") == "prod-eu_1.a"


def test_the_worst_exit_status():
    assert sorted([0, 1, 2, 3, 143], key=severity) == [143, 2, 1, 3, 0]


def test_a_folder_keeps_its_last_runs_whole_and_removes_nothing_else(tmp_path):
    (tmp_path / "history/2020-notes").mkdir(parents=True)
    save_evidence(tmp_path, "events")
    for night in range(4):
        run = mixed_run(id=f"{9 - night:08x}")
        run.started += timedelta(days=night)
        write_reports(run, tmp_path)
        archive.keep(run, tmp_path, 2)
    theirs, *kept = sorted((tmp_path / "history").iterdir())
    assert [read_run(each).started.day for each in kept] == [6, 7] and theirs.name == "2020-notes"
    assert (kept[0] / EVIDENCE).read_text() == "events" and (kept[0] / "report.html").exists()


def test_a_copy_that_someone_has_added_to_is_not_pruned(tmp_path):
    for night in range(3):
        run = mixed_run(id=f"{night:08x}")
        run.started += timedelta(days=night)
        write_reports(run, tmp_path)
        archive.keep(run, tmp_path, 1)
        (min(tmp_path.glob("history/*")) / "notes.txt").write_text("mine")
    assert [int(each.name[-1]) for each in sorted(tmp_path.glob("history/*"))] == [0, 2]


def test_the_copy_that_is_the_baseline_is_not_pruned(tmp_path):
    for night in range(3):
        run = mixed_run(id=f"{night:08x}")
        run.started += timedelta(days=night)
        write_reports(run, tmp_path)
        archive.keep(run, tmp_path, 1, str(min(tmp_path.glob("history/*"), default="")))
    assert [int(each.name[-1]) for each in sorted(tmp_path.glob("history/*"))] == [0, 2]


def test_neither_false_starts_nor_another_cluster_prune_a_clusters_judged_runs(tmp_path):
    other = Target(name="staging", uid="2")
    kinds = [{}, {}, *[{"error": "No.", "target": Target(name="staging")}] * 3]
    for night, fields in enumerate([*kinds, *[{"target": other}] * 3]):
        run = mixed_run(id=f"{night:08x}", **{"target": Target(name="staging", uid="1")} | fields)
        run.started += timedelta(days=night)
        write_reports(run, tmp_path)
        archive.keep(run, tmp_path, 2)
    assert [int(each.name[-1]) for each in sorted(tmp_path.glob("history/*"))] == [0, 1, 3, 4, 6, 7]
