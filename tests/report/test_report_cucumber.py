import json
import re
import shutil
import subprocess

import pytest
from report_tools import installed
from sample_runs import FAILURE, HOSTILE, NOT_GREEN, SKIP, mixed_run, run_of, run_saying, scenario

from kubevet.report.cucumber import cucumber_json
from kubevet.report.text import tidied

RENDER = """
const [tool, ...folders] = process.argv.slice(1);
for (const folder of folders) {
  require(tool).generate({jsonDir: folder, reportPath: folder + "/out", saveCollectedJSON: true});
}
"""


def results(run):
    features = json.loads(cucumber_json(run))
    return [step["result"] for f in features for each in f["elements"] for step in each["steps"]]


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    tool = installed("node_modules/multiple-cucumber-html-reporter")
    if not shutil.which("node"):
        pytest.skip("node is not on PATH")
    root = tmp_path_factory.mktemp("cucumber")
    runs = {"mixed": mixed_run(), "hostile": run_saying(HOSTILE), "empty": run_of()}
    for name, run in runs.items():
        (root / name).mkdir()
        (root / name / "cucumber.json").write_text(cucumber_json(tidied(run)))
    subprocess.run(["node", "-e", RENDER, tool, *root.iterdir()], check=True)
    return root


def pages(folder):
    return "".join(page.read_text() for page in folder.glob("out/features/*.html"))


def totals(folder):
    counted = json.loads((folder / "out" / "enriched-output.json").read_text())["scenarios"]
    return [counted[status] for status in ("passed", "failed", "skipped")]


def test_a_cucumber_report_tool_counts_and_shows_the_same(rendered):
    assert totals(rendered / "mixed") == [2, 2, 2]
    assert totals(rendered / "empty") == [0, 1, 0]
    for words in ["A workload gets its GPU", "Rule: Asking is enough", "@nvidia", FAILURE, SKIP]:
        assert words in pages(rendered / "mixed")


def test_hostile_text_stays_text_in_that_tool(rendered):
    assert "img src=x" in pages(rendered / "hostile")
    assert "<img src=x" not in pages(rendered / "hostile")


def test_durations_are_nanoseconds():
    assert results(run_of(scenario())) == [
        {"status": "passed", "duration": 1_000_000_000},
        {"status": "passed", "duration": 2_500_000_000},
    ]


@pytest.mark.parametrize(("run", "why"), NOT_GREEN.values(), ids=NOT_GREEN)
def test_a_run_that_is_not_green_has_a_failed_step(run, why):
    failed = [result for result in results(run) if result["status"] == "failed"]
    assert any(re.search(why, result["error_message"]) for result in failed)


def test_a_scenario_skipped_in_its_last_step_is_no_pass():
    skipped = scenario("B").model_copy(update={"status": "skipped"})
    assert results(run_of(scenario(), skipped))[-1]["status"] == "skipped"
