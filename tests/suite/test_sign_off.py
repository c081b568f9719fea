"""Signing off one cluster or several, once or every night."""

import json
import os
import shlex
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest
import yaml
from sites import BEHAVE, KUBEVET, ROOT, Command, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.names import RUN
from kubevet.report.families import families
from kubevet.report.files import folder_for, read_run
from kubevet.report.origin import rerun_command
from kubevet.report.results import results_of

ARN = "arn:aws:eks:eu-west-1:111122223333:cluster/production"
STEPS = """
import os, time
from behave import step
from hamcrest import equal_to
from kubevet.errors import Absent
from kubevet.scenario import sandbox

@step("all is well")
def _(context):
    if os.path.exists("lost"):
        raise Absent("it is gone")

@step("it is not so")
def _(context): sandbox(context).now(1, equal_to(2))

@step("it is so, unless this run is the slow one")
def _(context):
    if "SLOW" in os.environ:
        os.write(2, b"waiting\\n")
        open("gate").read()
        sandbox(context).now(1, equal_to(2))

@step("it holds a namespace")
def _(context):
    os.write(2, f"holding {sandbox(context).namespace}\\n".encode())
    time.sleep(300)
"""
GREEN = "Feature: F\n  Scenario: Holds\n    Then all is well\n"
FEATURE = f"{GREEN}  Scenario: Known\n    Then it is not so\n"
ELSEWHERE = "Feature: G\n  Scenario: Elsewhere\n    Then it is not so\n"


def accept(*names, table="accept", until="2999-01-01"):
    return "".join(f'[[{table}]]\nscenario = "{n}"\nreason = "R"\nuntil = {until}\n' for n in names)


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    return own_suite(tmp_path_factory.mktemp("starter"), FEATURE, steps_ours=STEPS)


@pytest.fixture
def suite(starter, tmp_path):
    return shutil.copytree(starter, tmp_path / "suite")


@pytest.fixture
def start(plane, suite):
    """With the contexts `staging` and ARN for one control plane, and `down` for a closed port."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = json.loads(plane.kubeconfig.read_text())
        context, server = (
            config["contexts"][0]["context"],
            f"https://127.0.0.1:{closed.getsockname()[1]}",
        )
        config["clusters"].append({"name": "down", "cluster": {"server": server}})
        config["contexts"] = [{"name": name, "context": context} for name in ("staging", ARN)]
        config["contexts"].append({"name": "down", "context": context | {"cluster": "down"}})
        (path := suite.parent / "config").write_text(json.dumps(config))
        found = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        yield lambda *words, **more: Command(*words, cwd=suite, KUBECONFIG=path, PATH=found, **more)


def test_an_accepted_failure_leaves_the_exit_status_alone_until_its_date(start, suite):
    (suite / "features/other.feature").write_text(ELSEWHERE)
    (suite / "kubevet.toml").write_text(accept("Known", "Holds", "Elsewhere", "Nowhere"))
    run = start(*BEHAVE, "-Dcontext=staging", "features/web.feature").ends(0).run
    results = [(each.status, bool(each.accepted)) for each in run.scenarios]
    assert results == [("passed", False), ("failed", True)] and run.unselected == {"other": 1}
    unneeded, unknown = run.warnings
    assert '"Holds" is no longer needed' in unneeded and '"Nowhere" names no scenario' in unknown

    (suite / "kubevet.toml").write_text(accept("Known", until="2020-01-01"))
    secrets = ["-Dapi_token=abc", "-Dworkloads.annotations=password=hunter2", "-Dreference=OPS-1"]
    secrets += ["-Dgpu.image=model", "-Dgpu.command=curl -u bob:hunter2 models", "-D", "db=hunter2"]
    done = start(*KUBEVET, "run", "--context=staging", *secrets, GITHUB_ACTOR="ci").ends(1)
    assert "ran out on 2020-01-01" in done.output
    origin = done.run.origin
    assert origin.command[:4] == ["kubevet", "run", "--context=staging", "-Dapi_token=(left out)"]
    assert (origin.reference, origin.cluster_user, origin.user[:3]) == ("OPS-1", "admin", "ci ")
    assert origin.settings["timeouts.start"] == "5m"
    assert not any("hunter2" in path.read_text() for path in done.reports.glob("*.*"))


def test_a_cluster_with_no_gpus_and_no_security_groups_does_not_offer_those_families(plane):
    words = ["run", "--context=kubevet-lab", "--tags=@gpu or @security-groups"]
    run = Command(*KUBEVET, *words, KUBECONFIG=plane.kubeconfig).ends(3).run
    assert [each.state for each in families(results_of(run))] == ["not offered"] * 2 + [
        "not checked"
    ] * 2


@pytest.mark.long
def test_clusters_side_by_side_and_the_rerun_that_one_of_them_suggests(start, suite):
    (suite / "kubevet.toml").write_text(accept("Known", table=f'clusters."{ARN}".accept'))
    contexts = [f"--context={name}" for name in ("staging", "mistyped", ARN)]
    done = start(*KUBEVET, "run", *contexts).ends(2)
    runs = {
        name: read_run(done.reports / folder_for(name)) for name in ("staging", "mistyped", ARN)
    }
    assert [each.exit_status for each in runs.values()] == [1, 2, 0]
    assert "1 of 3 clusters failed" in (done.reports / "summary.md").read_text()
    assert 'href="staging/report.html"' in (done.reports / "index.html").read_text()

    (rerun,) = (line for line in done.output.splitlines() if line.startswith("[staging]   kubevet"))
    start(*shlex.split(rerun)[1:]).ends(1)
    assert [each.name for each in read_run(suite / "rerun").scenarios] == ["Known"]
    assert read_run(done.reports / "staging") == runs["staging"]


def test_a_mistyped_flag_replaces_the_reports_and_loses_no_failure(start, suite):
    start(*KUBEVET, "run", "--context=staging").ends(1)
    for slip in ("--tgas=@smoke", "--jobs=many"):
        done = start(*KUBEVET, "run", "--context", "staging", slip).ends(2)
        assert slip.partition("=")[0] in done.run.error and done.run.cluster == "staging"
        assert "Could not start" in (done.reports / "summary.md").read_text()
    done = start(*KUBEVET, "run", "--context=staging", "--name=Holds").ends(0)
    assert "1 scenario failed earlier and not selected" in done.output.splitlines()[-1]
    start(*KUBEVET, "report", "reports", "--out=out", "--check").ends(1)


@pytest.mark.long
def test_a_failure_outlasts_a_killed_run_and_a_row_that_takes_its_place(plane, start, suite):
    def write(*rows):
        table = "".join(f"      | {row} |\n" for row in ("step", *rows))
        outline = f"  Scenario Outline: Row\n    Then <step>\n    Examples:\n{table}"
        (suite / "features/web.feature").write_text(f"Feature: F\n{outline}")

    write("it is not so", "it holds a namespace")
    killed = start(*KUBEVET, "run", "--context=staging").says("holding")
    killed.process.kill()
    killed.wait()
    start(*KUBEVET, "sweep", "--context=staging", f"--run={killed.run.id}", "--yes").ends(0)
    write("all is well", "it is not so")
    start(*KUBEVET, "run", "--context=staging", "features/web.feature:6").ends(0)
    done = start(*KUBEVET, "report", "reports", "--out=out", "--check").ends(1)
    assert "Row -- it is not so" in done.output


def test_a_misspelt_table_or_scope_stops_the_run(start, suite):
    (suite / "kubevet.toml").write_text('[clusters.stagign]\nexpect = ["gpu"]\n')
    for command in ("run", "doctor"):
        assert "[clusters.stagign]" in start(*KUBEVET, command, "--context=staging").ends(2).output
    (suite / "kubevet.toml").write_text('with_shipped = true\nscope = "@gpu or @evicton"\n')
    assert "'@eviction'" in start(*KUBEVET, "run", "--context=staging").ends(2).run.error


@pytest.mark.long
def test_with_shipped_one_verdict_covers_both_suites_and_accepts_by_object(plane, start, suite):
    def block(name):
        home, labels = {"name": name, "namespace": "default"}, {"app": name}
        spec = {"nodeName": "gone", "containers": [{"name": "c", "image": "i"}]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": home | {"labels": labels}}
        made = plane.client.create(pod | {"spec": spec})
        running = {"status": {"phase": "Running"}}
        plane.client.patch(made, running, part="status")
        budget = {"minAvailable": 1, "selector": {"matchLabels": labels}}
        kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
        plane.client.create(kind | {"metadata": home, "spec": budget})

    def entry_in(done):
        (failed,) = (each for each in done.run.scenarios if each.red)
        return failed.message.partition("in the settings:")[2]

    words = [*KUBEVET, "run", "--context=staging", "--name=Holds|can allow an eviction"]
    (settings := suite / "kubevet.toml").write_text("with_shipped = true\n")
    block("till")
    done = start(*words).ends(1)
    assert [each.suite for each in done.run.scenarios] == ["suite", "kubevet"]
    settings.write_text(settings.read_text() + entry_in(done))
    start(*words).ends(0)
    block("cart")
    done = start(*words).ends(1)
    assert "default/cart" in entry_in(done) and "default/till" not in entry_in(done)
    start(*shlex.split(rerun_command(done.run))).ends(1)
    assert [each.suite for each in read_run(suite / "rerun").scenarios] == ["kubevet"]


@pytest.mark.long
def test_the_lab_never_reports_under_a_clusters_name(suite):
    done = Command(*KUBEVET, "run", "-Ddisplay_name=prod", "--name=Holds", cwd=suite).ends(0)
    assert done.run.cluster == "the lab (prod)"
    assert 'cluster="prod"' not in (done.reports / "metrics.prom").read_text()


@pytest.mark.long
def test_the_cron_job_keeps_its_runs_and_misses_what_the_last_one_had(start, suite):
    _, job = yaml.safe_load_all((ROOT / "deploy/cronjob.yaml").read_text())
    (container,) = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    (suite / "features/web.feature").write_text(f"@smoke\n{GREEN}")
    words = [*KUBEVET, *container["args"], "-Dcontext=staging", "-Dreports=reports"]
    first = start(*words).ends(0).run
    (suite / "lost").touch()
    done = start(*words).ends(1)
    assert f"Compared with run {first.id}" in done.output and done.only.regressed
    assert [read_run(each) for each in sorted(done.reports.glob("history/*"))] == [first, done.run]


@pytest.mark.long
def test_each_cluster_is_compared_with_its_own_baseline(start, suite):
    (suite / "features/web.feature").write_text(GREEN)
    start(*KUBEVET, "run", "--context=staging", "--context=down", "-Dreports=before").ends(2)
    (suite / "lost").touch()
    words = ["--context=staging", f"--context={ARN}", "-Dbaseline=before", "-Dfail_on=regression"]
    done = start(*KUBEVET, "run", *words).ends(1)
    assert read_run(done.reports / "staging").changes.keys() == {"Newly skipped"}
    assert f"The baseline before has no run of {ARN}" in done.output


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_group_cleans_up_every_cluster(plane, start, suite, number):
    (suite / "features/web.feature").write_text(f"{GREEN}    And it holds a namespace\n")
    command = start("setsid", *KUBEVET, "run", "--context=staging", f"--context={ARN}")
    command.says("[staging] holding").says(f"[{ARN}] holding")
    assert "Incomplete" in (command.reports / "summary.md").read_text()
    os.killpg(command.process.pid, number)
    assert "Left at once" not in command.ends(128 + number).output
    assert list(plane.client.each(kinds.NAMESPACE, labels=RUN)) == []
    assert (command.reports / "summary.md").read_text().count("Incomplete |") == 2


@pytest.mark.long
def test_a_run_that_dies_early_does_not_leave_its_earlier_result_in_the_matrix(start, suite):
    (suite / "features/web.feature").write_text(GREEN)
    words = [*KUBEVET, "run", "--context=staging", f"--context={ARN}"]
    start(*words).ends(0)
    (suite / "steps/fatal.py").write_text("import os; os._exit(0)")
    done = start(*words).ends(2)
    assert "wrote no report" in read_run(done.reports / "staging").error
    assert "0 of 2 clusters passed" in done.output


def scripts(example):
    """Its shell steps, but for the one that installs what is installed here already."""
    document = yaml.safe_load((ROOT / "examples" / example).read_text())
    if job := document.get("kubevet"):
        lines = [*job["script"], *job["after_script"]]
    else:
        lines = [s["run"] for job in document["jobs"].values() for s in job["steps"] if "run" in s]
    assert lines[0] == "pip install -r requirements.txt"
    return lines[1:]


@pytest.mark.long
@pytest.mark.parametrize("example", ["github-actions.yml", "gitlab-ci.yml"])
def test_the_ci_examples_work_for_a_new_suite_and_find_their_baseline(start, suite, example):
    (suite / "features/web.feature").write_text(GREEN)
    assert (suite / "requirements.txt").read_text() == f"kubevet[lab] @ {ROOT.as_uri()}\n"
    secret = (suite.parent / "config").read_text()
    for _ in range(2):
        if "gitlab" in example:  # which caches only `earlier`
            shutil.rmtree(suite / "reports", ignore_errors=True)
        for line in scripts(example):
            start("sh", "-ec", line, KUBECONFIG_YAML=secret, GITHUB_STEP_SUMMARY="summary").ends(0)
    assert read_run(suite / "reports").changes == {}
    assert "2 runs" in (suite / "reports/overview/index.html").read_text()


@pytest.mark.long
def test_the_ci_matrix_joins_its_clusters_and_misses_one_that_left_nothing(start, suite):
    (suite / "features/web.feature").write_text(GREEN)
    judge, _, join, _ = scripts("github-actions-matrix.yml")
    secret = (suite.parent / "config").read_text()
    (suite / "clusters").mkdir()
    for name, context, joined in (("staging", "staging", 2), ("production", ARN, 0)):
        start("sh", "-ec", judge, KUBECONFIG_YAML=secret, NAME=name, CONTEXT=context).ends(0)
        (suite / "reports").rename(suite / f"clusters/cluster-{name}")
        start("sh", "-ec", join).ends(joined)
    assert "| production |" in (suite / "overview/summary.md").read_text()


@pytest.mark.long
def test_the_indexed_job_is_valid_and_gives_each_pod_one_cluster(plane, start, suite):
    documents = list(yaml.safe_load_all((ROOT / "examples/indexed-job.yaml").read_text()))
    for each in documents:
        each["metadata"]["namespace"] = "default"
        plane.client.create(each, dry_run=True)
    judge, join = (each["spec"]["template"]["spec"]["containers"][0] for each in documents[1:])
    assert len(judge["args"]) == documents[1]["spec"]["completions"]

    def here(words):
        return [word.replace("/reports", "volume") for word in words]

    for index, status in enumerate([1, 2, 2]):  # only `staging` is known here
        start(*here(judge["command"] + judge["args"]), JOB_COMPLETION_INDEX=index).ends(status)
    output = start(*here(join["command"])).ends(0).output
    assert [name for name in judge["args"] if f"\n{name} " not in output] == []


@pytest.mark.long
def test_objectives_fail_what_was_too_slow_by_the_clusters_times(tmp_path):
    names = "^A workload gets its NVIDIA GPU$|last workload leaves|another machine with its data"
    words = [f"--name={names}", "--jobs=3", "-Dlab.launch_delay=8s", "-Dobjectives.scale_down=5m"]
    words += [f"-Dobjectives.{name}=5s" for name in ("gpu", "volume_move")]
    results = {s.name: s for s in Command(*KUBEVET, "run", *words).ends(1).run.scenarios}
    leaves, moves, gpu = results.values()
    assert "objectives.gpu allows 5s" in gpu.message and "for the machine to join" in gpu.message
    assert "objectives.volume_move" in moves.message and "finding another" in moves.message
    assert leaves.status == "passed"
    assert [(t.objective, t.limit) for t in leaves.timings] == [
        ("provisioning", None),
        ("scale_down", 300),
    ]
    assert all(7 <= each.timings[0].seconds <= each.seconds + 1 for each in results.values())


@pytest.mark.long
def test_a_failure_stands_though_a_later_run_into_its_folder_passed_sooner(start, suite):
    feature = "Feature: F\n  Scenario: S\n    Then it is so, unless this run is the slow one\n"
    (suite / "features/web.feature").write_text(feature)
    os.mkfifo(suite / "gate")
    slow = start(*KUBEVET, "run", "--context=staging", SLOW="1")
    slow.says("waiting")
    start(*KUBEVET, "run", "--context=staging").ends(0)
    (suite / "gate").write_text("")
    slow.ends(1)
    start(*KUBEVET, "report", "reports", "--out=overview", "--check").ends(1)
