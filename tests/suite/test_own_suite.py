"""Installing kubevet, and building on it."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from sites import BEHAVE, CLOUD, ROOT, Command, kubevet, new_site, own_suite

from kubevet.cluster import kinds

GENERAL = """Feature: General steps
  Background:
    Given the template "settings" is applied
      | name  | value        |
      | text  | a: {b} # 1.0 |
      | count | 3            |

  Scenario: Everything holds
    Then the ConfigMap "settings" comes to have "data.text" equal to "a: {b} # 1.0"
    And the ConfigMap "settings" keeps "data.count" at least "2500m" for 1s
    And the ConfigMap "settings" keeps "data" containing "count" for 1s
    And the storage.k8s.io/v1/StorageClass "gp3" comes to have "reclaimPolicy" other than "Retain"
    And applying the template "odd" is refused with "unknown field"
    When the template "job" is applied
      | name    | value     |
      | name    | doomed    |
      | command | ["false"] |
    Then the Job "doomed" comes to have "status.failed" equal to "1"
    When the ConfigMap "settings" is deleted
    Then the ConfigMap "settings" is gone

  Scenario: A field differs
    Then the ConfigMap "settings" comes to have "data.count" at most "2" within 1s

  Scenario: A request is accepted
    Then applying the template "pod" is refused with "anything"
      | name | value |
      | name | fine  |

  Scenario: A misspelt name is not gone
    Then the ConfigMap "setings" is gone

  Scenario: A template of ours is overridden
    Given the template "service-account" is applied
    Then the ServiceAccount "own" keeps "metadata.name" equal to "own" for 1s
"""
SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {text: {{ text }}, count: {{ count | string }}}
"""


def test_the_general_steps_pass_and_fail(site, tmp_path):
    templates = {
        "templates_settings": SETTINGS,
        "templates_odd": "{apiVersion: v1, kind: ConfigMap, metadata: {name: odd}, dta: {}}",
        "templates_service-account": "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: own}",
    }
    words = ["--jobs=5", "--format=json", "--outfile=behave.json", "--junit", "--junit-directory=j"]
    done = site.run(*words, cwd=own_suite(tmp_path, GENERAL, **templates)).ends(1)
    holds, differs, accepted, misspelt, overridden = done.run.scenarios
    assert (holds.status, overridden.status) == ("passed", "passed"), done.output
    assert 'has "3"' in differs.message
    assert "Cause not found" in differs.message
    assert "the cluster accepted it" in accepted.message
    assert "never seen" in misspelt.message
    (feature,) = json.loads((tmp_path / "behave.json").read_text())
    assert [each["status"] for each in feature["elements"]] == [
        "passed",
        "failed",
        "failed",
        "error",
        "passed",
    ]
    assert 'failures="2"' in (tmp_path / "j/TESTS-web.xml").read_text()


def test_a_new_suite_passes_at_once_under_plain_behave_and_allure(site, tmp_path):
    kubevet("init", tmp_path).ends(0)
    assert "Nothing was written" in kubevet("init", tmp_path).ends(2).output
    allure = ["-f", "kubevet.report.allure:Allure", "-o", "allure", "-D", "context=kubevet-lab"]
    Command(*BEHAVE, *allure, cwd=tmp_path, KUBECONFIG=site.lab.kubeconfig).passes()
    (result,) = (tmp_path / "allure").glob("*-result.json")
    assert json.loads(result.read_text())["status"] == "passed"


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.long
def test_a_suites_own_hooks_cannot_displace_teardown_or_hide_a_failure(site, tmp_path, jobs):
    kubevet("init", tmp_path).ends(0)
    with (tmp_path / "environment.py").open("a") as hooks:
        hooks.write(
            "def after_scenario(*_): raise RuntimeError('ours broke')\ndef after_all(_): pass\n"
        )
    done = site.run(f"--jobs={jobs}", cwd=tmp_path).ends(1)
    assert "ours broke" in done.only.message
    assert site.left_by(done.run.id) == []


def test_a_suite_that_replaces_our_hook_is_told(site, tmp_path):
    kubevet("init", tmp_path).ends(0)
    with (tmp_path / "environment.py").open("a") as hooks:
        hooks.write("def before_scenario(*_): pass\n")
    assert "must call the one of the same name" in site.run(cwd=tmp_path).ends(1).only.message


def test_a_scenario_is_chosen_by_its_line(site):
    path = "features/eviction/thresholds.feature"
    line = (ROOT / path).read_text().splitlines().index(
        "    Scenario: Memory and disk both have a hard threshold"
    ) + 1
    assert site.run(f"{path}:{line}").passes().only.file == path


@pytest.mark.long
def test_a_baseline_leads_with_what_changed(site):
    before = site.run("--tags=@read-only", CLOUD).passes()
    after = site.run(
        "--tags=@read-only", "-Dcleanup.kubelet_version=1.99", f"-Dbaseline={before.reports}"
    )
    assert "Newly failing" in after.ends(1).output


@pytest.mark.long
def test_a_wheel_runs_the_suite_that_it_carries_from_any_folder(site, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT], check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, tmp_path / "site"], check=True)
    # With -S, nothing but the wheel can supply kubevet.
    paths = f"{tmp_path / 'site'}:{sysconfig.get_path('purelib')}"
    installed = [sys.executable, "-S", "-m", "kubevet"]
    Command(*installed, "run", "--tags=@smoke and @gpu", PYTHONPATH=paths).passes()
    for name in ("deploy/chart/templates/_helpers.tpl", "examples/prometheus-alerts.yml"):
        found = Path(Command(*installed, "path", name, PYTHONPATH=paths).ends(0).output.strip())
        assert found.is_relative_to(tmp_path) and found.read_text() == (ROOT / name).read_text()
    Command(*installed, "init", tmp_path / "ours", PYTHONPATH=paths).ends(0)
    words = ["run", "-Dcontext=kubevet-lab"]
    Command(
        *installed, *words, cwd=tmp_path / "ours", PYTHONPATH=paths, KUBECONFIG=site.lab.kubeconfig
    ).passes()


@pytest.mark.parametrize("words", ["kubevet --help", "behave --dry-run", "kubevet run --dry-run"])
def test_asking_about_the_suite_starts_no_lab_and_loads_no_client(words):
    done = Command(sys.executable, "-Ximporttime", "-m", *words.split(), cwd=ROOT).ends(0)
    assert "kubevet.lab.control_plane" not in done.output
    assert " kubernetes" not in done.output.replace("| ", " ").replace("Kubernetes", "")


@pytest.mark.long
def test_the_cron_job_is_valid_and_restricted():
    with new_site(restricted=True) as site:
        site.create((ROOT / "deploy/rbac.yaml").read_text())
        _, job = site.create((ROOT / "deploy/cronjob.yaml").read_text())
        pod = job.spec["jobTemplate"]["spec"]["template"]
        metadata = {"name": "trial", "namespace": job.namespace}
        made = site.client.create(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]},
            dry_run=True,
        )
        assert "context=in-cluster" in kinds.POD(made.raw).containers[0]["args"]
