"""The steps that depend on what a team's container does, on a real kubelet."""

import re
import sys
from pathlib import Path

from cookbook import RECIPES, with_manifests
from node_image import IMAGE
from sites import KUBEVET, Command
from test_real_node import HARNESS, pytestmark  # noqa: F401

SETTINGS = "-Dcontext=kubevet-lab", f"-Dimages.busybox={IMAGE}", "-Dtimeouts.max=2m", "--jobs=4"
BOTH = """
  Given the manifest "manifests/database.yaml" is started as "database"
  And the manifest "manifests/web" is started as the workload"""
WEB = 'Given the manifest "manifests/web" is started as the workload'
JOB = 'When the manifest "manifests/{}.yaml" is started as the workload'
# A scenario's steps, its status, and words of its message.
CASES = [
    (f'{BOTH}\nThen the workload can reach "database" on port 5432', "passed", ""),
    (f'{BOTH}\nThen the workload cannot reach "database" on port 5432', "failed", "reaches 10.244"),
    (f'{BOTH}\nThen the workload cannot reach "database" on port 1', "skipped", "even the control"),
    (
        f'{BOTH}\nThen the workload can reach "database" on port 1',
        "failed",
        "a control, is blocked",
    ),
    (f'{WEB}\nThen the workload can reach the address "10.244.0.1:10250"', "passed", ""),
    (f'{WEB}\nThen the workload cannot reach the address "10.244.0.1:10250"', "failed", "reaches"),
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


def run(folder, scenarios, *wrapper):
    manifests = with_manifests(folder, *scenarios) / "manifests"
    for file in manifests.rglob("*.yaml"):
        file.write_text(re.sub(r"image: .*busybox.*", f"image: {IMAGE}", file.read_text()))
    training = (manifests / "training.yaml").read_text()
    (manifests / "broken.yaml").write_text(training.replace("echo loss converged", "exit 3"))
    return Command(*HARNESS, *wrapper, *KUBEVET, "run", *SETTINGS, cwd=folder).wait(900)


def test_the_cookbooks_last_three_pass(tmp_path):
    isolation = sys.executable, Path(__file__).with_name("node_isolation.py")
    assert len(run(tmp_path, RECIPES[3:], *isolation).passes().run.scenarios) == 3


def test_each_step_can_fail(tmp_path):
    done = run(tmp_path, [f"Scenario: {n}\n{case[0]}" for n, case in enumerate(CASES)]).ends(1)
    for (steps, status, words), result in zip(CASES, done.run.scenarios, strict=True):
        assert (result.status, words in result.message) == (status, True), steps + result.message
