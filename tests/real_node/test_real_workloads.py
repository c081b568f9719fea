"""The steps that depend on what a team's container does, on real nodes."""

import json

import pytest
from cookbook import OPENER, RECIPES, with_manifests
from kubelet_cases import Case
from sites import ON_REAL_NODES, Command, require_real_nodes

from real_cluster import setup

pytestmark = [pytest.mark.real, pytest.mark.heavy, pytest.mark.long]
BOTH = """
  Given the manifest "manifests/open.yaml" is started as "database"
  And the manifest "manifests/web" is started as the workload"""
GUARDED = BOTH.replace("open", "guarded")
ADMITTING = BOTH.replace("open", "by-name")
WEB = 'Given the manifest "manifests/web" is started as the workload'
JOB = 'When the manifest "manifests/{}.yaml" is started as the workload'
SERVICE = """
---
apiVersion: v1
kind: Service
metadata: {name: database}
spec: {selector: {app: database}, ports: [{port: 5432}]}
"""
# A scenario's steps, its status, and words of its message.
CASES = [
    (f'{BOTH}\nThen the workload can reach "database" on port 5432', "passed", ""),
    (f'{BOTH}\nThen the workload cannot reach "database" on port 5432', "failed", "reaches 198."),
    (f'{BOTH}\nThen the workload cannot reach "database" on port 1', "skipped", "even the control"),
    (
        f'{BOTH}\nThen the workload can reach "database" on port 1',
        "failed",
        "a control, is blocked",
    ),
    (f'{BOTH}\nThen the workload can reach the address "database:5432"', "passed", ""),
    (
        f'{BOTH}\nThen the workload cannot reach the address "database:5432"',
        "failed",
        "reaches database:5432",
    ),
    (
        f'{BOTH}\nThen the workload cannot reach the address "kubernetes.default:443"',
        "skipped",
        "its pods are fenced in",
    ),
    (
        f'{WEB}\nThen the command "nc -w 2 kubernetes.default 443" succeeds in the workload',
        "failed",
        "exit code",
    ),
    (f"Given something else allows all egress\n{WEB}", "skipped", "nothing would keep them"),
    (
        f'{GUARDED}\nThen the workload can reach the address "database:5432"',
        "failed",
        "does not reach database:5432",
    ),
    (
        f'{ADMITTING}\nThen the workload cannot reach "database" on port 5432',
        "failed",
        "reaches 198.",
    ),
    (f'{WEB}\nThen the command "false" succeeds in the workload', "failed", "exit code"),
    (f'{WEB}\nThen the command "nope" succeeds in the workload', "failed", "not found"),
    (f'{WEB}\nThen the command "id" succeeds in the workload and prints "root"', "failed", "65534"),
    (JOB.format("training") + "\nThen the workload fails", "failed", "Complete=True"),
    (JOB.format("broken") + "\nThen the workload fails", "passed", ""),
    (JOB.format("broken") + "\nThen the workload completes", "failed", "BackoffLimitExceeded"),
    (
        JOB.format("training") + '\nThen the log of the workload contains "NaN" within 5s',
        "failed",
        "converged",
    ),
]


UNFENCED = [
    (
        f'{BOTH}\nThen the workload cannot reach the address "kubernetes.default:443"',
        "failed",
        "reaches kubernetes.default:443",
    ),
    (f'{BOTH}\nThen the workload cannot reach the address "nobody:1"', "skipped", "is unresolved"),
]
BY_NAME = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}"


def run(folder, scenarios, *words):
    require_real_nodes()
    manifests = with_manifests(folder, *scenarios, steps_opener=OPENER) / "manifests"
    training, database = ((manifests / f"{n}.yaml").read_text() for n in ("training", "database"))
    (manifests / "broken.yaml").write_text(training.replace("echo loss converged", "exit 3"))
    (manifests / "guarded.yaml").write_text(database + SERVICE)
    (manifests / "open.yaml").write_text(database.partition("---")[0] + SERVICE)
    by_name = database.replace("podSelector: {matchLabels: {app: billing}}", BY_NAME)
    (manifests / "by-name.yaml").write_text(by_name)
    words = "run", "-Dtimeouts.max=2m", "--jobs=6", *words
    return Command(*ON_REAL_NODES, *words, cwd=folder).wait(900)


@pytest.mark.parametrize("enforcer", ["the stand-in", "kube-router"])
def test_the_cookbooks_recipes_pass(enforcer, tmp_path, monkeypatch):
    if enforcer == "the stand-in":
        monkeypatch.delenv(setup.ENFORCER, raising=False)
    elif not setup.policy_enforcer():
        pytest.skip(f"set {setup.ENFORCER} to a binary of kube-router")
    assert len(run(tmp_path, RECIPES).passes().run.scenarios) == 6


@pytest.mark.parametrize(
    ("cases", "settings"),
    [(CASES, []), (UNFENCED, ["-Dworkloads.allow=egress"])],
    ids=["fenced", "free"],
)
def test_each_step_can_fail(tmp_path, cases, settings):
    scenarios = [f"Scenario: {n}\n{case[0]}" for n, case in enumerate(cases)]
    done = run(tmp_path, scenarios, *settings).ends(1)
    for (steps, status, words), result in zip(cases, done.run.scenarios, strict=True):
        assert (result.status, words in result.message) == (status, True), steps + result.message


def test_a_manifest_that_needs_its_images_own_program_skips(tmp_path):
    require_real_nodes()
    needs = {
        "python": ("Deployment", {"command": ["python", "-m", "http.server"]}),
        "shell": ("Deployment", {"command": ["sh", "-c", "exec python"]}),
        "nginx": ("Deployment", {"readinessProbe": {"httpGet": {"port": 80}}}),
        "batch": ("Job", {}),
    }
    then = {"Deployment": "keeps running", "Job": "completes"}
    steps = (f"{JOB.format(n)}\nThen the workload {then[kind]}" for n, (kind, _) in needs.items())
    with_manifests(tmp_path, *(f"Scenario: {n}\n{each}" for n, each in enumerate(steps)))
    for name, (kind, container) in needs.items():
        case = Case(name, "", set(), "", container=container | {"image": name}, kind=kind)
        manifest = case.manifest
        if "command" not in container:
            del manifest["items"][0]["spec"]["template"]["spec"]["containers"][0]["command"]
        (tmp_path / f"manifests/{name}.yaml").write_text(json.dumps(manifest))
    words = "run", "-Dlab.platform=k3s", "-Dtimeouts.max=2m", "--jobs=4"
    for result in Command(*ON_REAL_NODES, *words, cwd=tmp_path).wait(900).run.scenarios:
        assert result.status == "skipped", result.message
        assert "the programs of the image" in result.message


def test_a_lab_that_breaks_down_ends_its_scenarios_in_error(tmp_path):
    require_real_nodes()
    (enforcer := tmp_path / "enforcer").write_text("#!/bin/sh\necho no kube-router; exit 1\n")
    enforcer.chmod(0o755)
    steps = 'Given the manifest "manifests/database.yaml" is started as the workload'
    folder = with_manifests(
        tmp_path / "suite", f"Scenario: S\n{steps}\nThen the workload keeps running"
    )
    words = "run", "-Dlab.platform=k3s"
    done = Command(*ON_REAL_NODES, *words, cwd=folder, **{setup.ENFORCER: enforcer}).ends(1)
    assert done.only.status == "error"
    assert "no kube-router" in done.only.message
    assert "python -m real_cluster run" in done.output


def test_a_probe_whose_program_crashes_is_an_error(tmp_path):
    (scripts := tmp_path / "suite/templates/scripts").mkdir(parents=True)
    scripts.joinpath("connect.sh").write_text("ask sh -c 'kill -SEGV $$'")
    steps = f'{BOTH}\nThen the workload cannot reach "database" on port 5432'
    result = run(tmp_path / "suite", [f"Scenario: A crash\n{steps}"]).only
    assert result.status == "error"
    assert "probe 'connect' broke" in result.message
    assert "died of signal 11" in result.message
