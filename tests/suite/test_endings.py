"""How scenarios and runs end, and what the reports folder holds then. None of it needs a node."""

import os
import shutil

import pytest
from sites import BEHAVE, KUBEVET, RUNNERS, SHARES_A_PLANE, Command, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.names import RUN
from kubevet.report.earlier import ASIDE
from kubevet.report.files import read_run

pytestmark = SHARES_A_PLANE

STEPS = """
import os, sys
from behave import step
from hamcrest import equal_to
from kubevet.cluster import kinds
from kubevet.errors import Absent, Inconclusive, NotAllowed
from kubevet.scenario import sandbox

tried = []

@step("all is well")
def _(context): pass

@step("it is not so")
def _(context): sandbox(context).now(1, equal_to(2))

@step("it exits")
def _(context): sys.exit(0)

@step("a cleanup exits")
def _(context): context.add_cleanup(sys.exit, 0)

@step("it is killed")
def _(context): os.kill(os.getpid(), 9)

@step("the pipe's reader leaves")
def _(context):
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, 1)

@step("it has a namespace")
def _(context): sandbox(context).namespace

@step("it leaves the mark {name}")
def _(context, name): print(name, file=open(name, "a"))

@step("the thing is missing")
def _(context): raise Absent("it is missing at https://me:hunter2hunter2@host")

@step("an opt-in is missing")
def _(context): raise NotAllowed("opt in")

@step("a step is inconclusive")
def _(context): raise Inconclusive("a neighbour moved in")

@step("it fails with an excuse")
def _(context):
    sandbox(context).node_set.excuse = lambda link: Inconclusive("the cloud said no")
    sandbox(context).now(1, equal_to(2))

@step("only the first try is spoiled")
def _(context):
    box = sandbox(context)
    if not tried:
        tried.append(box.namespace)
        raise Inconclusive("an event was lost")
    assert box.name != tried[0] and not box.client.find(kinds.NAMESPACE, tried[0])

@step('it runs "{text}", then goes on')
def _(context, text): context.execute_steps(f"Given {text}\\nAnd it leaves the mark went-on")

@step("it expects a sub-step to fail")
def _(context):
    try:
        context.execute_steps("Given it is not so")
    except AssertionError:
        pass
"""
SCENARIOS = """Feature: F
  Scenario: Exits
    Given it exits
  Scenario: Not offered
    Given the thing is missing
  @expensive
  Scenario: Guarded
    Given all is well
  Scenario Outline: Spoiled <how often>
    Given only the first try is spoiled
    Examples:
      | how often |
      | once      |
  Scenario: Spoiled twice
    Given it leaves the mark twice
    And a step is inconclusive
  Scenario: Excused
    Given it fails with an excuse
  @requires.node-access
  Scenario: Expected
    Given it leaves the mark once
    And a step is inconclusive
  @requires.node-access
  Scenario: Expected and excused
    Given it fails with an excuse
  Scenario: Sub-step not allowed
    Given it runs "an opt-in is missing", then goes on
  Scenario: Sub-step excused
    Given it runs "it fails with an excuse", then goes on
  Scenario: Sub-step fails
    Given it runs "it is not so", then goes on
  Scenario: Sub-step caught
    Given it expects a sub-step to fail
"""
GREEN = "Feature: F\n  Scenario: S\n    Given all is well\n"
REPORTS = ["cucumber.json", "junit.xml", "metrics.prom", "report.html", "run.json", "summary.md"]


def start(plane, folder, *words, runner=RUNNERS["kubevet"]):
    words = [*runner, "-Dcontext=kubevet-lab", *words]
    return Command(*words, cwd=folder, KUBECONFIG=plane.kubeconfig)


def left_by(plane, run):
    return list(plane.client.each(kinds.NAMESPACE, labels=f"{RUN}={run.id}"))


def write(folder, *steps):
    (folder / "features/web.feature").write_text(GREEN + "".join(f"And {s}\n" for s in steps))


@pytest.fixture(scope="module")
def both_runs(plane, tmp_path_factory):
    """Started together, as each waits for a namespace to go."""
    commands = {}
    for name, runner in {"behave": BEHAVE, "jobs": [*KUBEVET, "run", "--jobs=4"]}.items():
        folder = own_suite(tmp_path_factory.mktemp(name), SCENARIOS, steps_ours=STEPS)
        commands[name] = start(plane, folder, "-Dexpect=node-access", runner=runner)
    return {name: command.ends(1) for name, command in commands.items()}


@pytest.fixture(params=["behave", "jobs"])
def done(both_runs, request):
    command = both_runs[request.param]
    command.results = {each.name: each for each in command.run.scenarios}
    return command


def test_each_scenario_has_its_status_and_each_skip_its_kind(done):
    assert {name: each.skip_kind or each.status for name, each in done.results.items()} == {
        "Exits": "error",
        "Not offered": "not offered",
        "Guarded": "not allowed",
        "Spoiled once": "passed",
        "Spoiled twice": "inconclusive",
        "Excused": "inconclusive",
        "Expected": "failed",
        "Expected and excused": "failed",
        "Sub-step not allowed": "not allowed",
        "Sub-step excused": "inconclusive",
        "Sub-step fails": "failed",
        "Sub-step caught": "passed",
    }, done.output
    assert "SystemExit(0)" in done.results["Exits"].message
    assert "hunter2" not in done.output + (done.reports / "run.json").read_text()


def test_an_inconclusive_scenario_is_tried_once_more_unless_it_is_expected(plane, done):
    (note,) = done.results["Spoiled once"].notes
    assert note.endswith("The first try was inconclusive, since an event was lost")
    assert (done.folder / "twice").read_text().split() == ["twice"] * 2
    assert (done.folder / "once").read_text().split() == ["once"]
    assert "expect node-access, but the result is inconclusive" in done.results["Expected"].message
    excused = done.results["Expected and excused"]
    assert excused.diagnosis and "the cloud said no" in excused.notes[0]
    assert left_by(plane, done.run) == []


def test_no_sub_step_runs_after_one_that_skips_or_fails(done):
    assert not (done.folder / "went-on").exists()
    assert done.results["Sub-step fails"].message.count("did not get past") == 1


@pytest.fixture(scope="module")
def passed(plane, tmp_path_factory):
    folder = own_suite(tmp_path_factory.mktemp("green"), GREEN, steps_ours=STEPS)
    (folder / "kubevet.toml").write_text('reports = "out"\n')
    start(plane, folder).ends(0)
    return folder


@pytest.fixture
def green(passed, tmp_path):
    """A suite whose last run left green reports in `out`."""
    return shutil.copytree(passed, tmp_path / "suite")


def assert_red(folder):
    assert read_run(folder).exit_status
    assert "<error" in (folder / "junit.xml").read_text()
    assert "<title>Passed" not in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("runner", "file", "text", "message"),
    [
        ("behave", "features/web.feature", GREEN + "    Thne x\n", "Thne x"),
        ("kubevet", "features/web.feature", GREEN + "    Thne x\n", "Thne x"),
        ("behave", "steps/bad.py", "\nimport nowhere", "bad.py, line 2: ModuleNotFoundError"),
        ("kubevet", "environment.py", "def (", "environment.py, line 1: SyntaxError"),
        ("behave", "kubevet.toml", 'reports = "out"\nkeep = "maybe"', "Setting keep"),
    ],
    indirect=["runner"],
)
def test_a_suite_that_cannot_load_leaves_no_green_report(plane, green, runner, file, text, message):
    (green / file).write_text(text)
    assert message in start(plane, green, runner=runner).ends(2).output
    assert message in read_run(green / "out").error
    assert_red(green / "out")


def test_a_baseline_in_the_reports_folder_outlasts_runs_that_are_not_complete(plane, green):
    out = green / "out"
    baseline = read_run(out)
    baseline.scenarios[0].evidence = ["evidence/s/events.txt"]
    (out / "run.json").write_text(baseline.model_dump_json())
    (out / "evidence/s").mkdir(parents=True)
    (out / "evidence/s/events.txt").write_text("kept")

    start(plane, green, "-Dbaseline=out", "-Dcontext=mistyped").ends(2)
    write(green, "it is killed")
    start(plane, green, "-Dbaseline=out").ends(-9)
    assert_red(out)
    assert f"--run {read_run(out).id}" in (out / "summary.md").read_text()
    assert read_run(out / ASIDE) == baseline
    assert (out / ASIDE / "evidence/s/events.txt").read_text() == "kept"

    write(green, "it is not so")
    output = start(plane, green, "-Dbaseline=out").ends(1).output
    assert f"Compared with run {baseline.id}" in output and "Newly failing" in output
    assert sorted(path.name for path in out.iterdir() if path.name != "evidence") == REPORTS


def test_a_read_only_reports_folder_is_noticed_before_any_step(plane, green):
    write(green, "it leaves the mark ran")
    (green / "out").chmod(0o555)
    as_anyone = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    done = start(plane, green, runner=[*as_anyone * (os.geteuid() == 0), *BEHAVE]).ends(2)
    assert done.output.count("Permission denied, so any report there is an earlier run's") == 1
    assert not (green / "ran").exists()


def test_a_disk_that_fills_up_hides_no_diagnosis_and_leaves_no_green_report(plane, green):
    (green / "steps/disk.py").write_text(
        "import behave, resource\n"
        "@behave.step('the disk fills up')\n"
        "def _(_): resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))"
    )
    write(green, "the disk fills up", "it is not so")
    output = start(plane, green).ends(1).output
    assert 'past "Given it is not so"' in output and "File too large" in output
    assert "Report:" not in output
    assert_red(green / "out")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_does_not_stop_a_run(plane, green, unbuffered):
    write(green, "the pipe's reader leaves")
    before = read_run(green / "out").id
    words = [*BEHAVE, "-Dcontext=kubevet-lab"]
    Command(*words, cwd=green, KUBECONFIG=plane.kubeconfig, PYTHONUNBUFFERED=unbuffered).ends(0)
    assert read_run(green / "out").id != before


@pytest.mark.long
def test_whatever_ends_behave_itself_still_cleans_up_and_reports(plane, green, runner):
    write(green, "it has a namespace", "a cleanup exits")
    start(plane, green, runner=runner).ends(1)
    run = read_run(green / "out")
    assert "broke off" in run.scenarios[0].message and "SystemExit" in run.scenarios[0].message
    assert left_by(plane, run) == []


def test_a_formatter_that_cannot_write_does_not_cost_the_reports(plane, green):
    words = ["--format=plain", "--outfile=/dev/full"]
    start(plane, green, *words, runner=BEHAVE).ends(2)
    assert "No space left on device" in read_run(green / "out").error


@pytest.mark.long
def test_many_jobs_make_do_with_few_open_files(plane, green):
    scenarios = (f"Scenario: {number}\nGiven all is well\n" for number in range(30))
    (green / "features/web.feature").write_text("Feature: F\n" + "".join(scenarios))
    limited = ["sh", "-c", 'ulimit -n 64; exec "$@"', "sh", *KUBEVET, "run"]
    start(plane, green, "--jobs=1000", runner=limited).ends(0)
    run = read_run(green / "out")
    assert [each.status for each in run.scenarios] == ["passed"] * 30
    assert "ulimit -n" in run.warnings[0]
