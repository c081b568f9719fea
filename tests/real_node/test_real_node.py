"""The eviction scenarios on a real kubelet, and the harness that provides one."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from kubevet.report.record import Run

pytestmark = pytest.mark.skipif(
    os.environ.get("KUBEVET_REAL_NODE") != "1",
    reason="starts a real kubelet as root; opt in with `make test-real-node` (KUBEVET_REAL_NODE=1)",
)

HERE = Path(__file__).resolve().parent
HARNESS = [sys.executable, HERE / "harness.py", "--"]
PROBE = [sys.executable, HERE / "node_probe.py"]
FEATURES = ("storage_limits", "memory_pressure", "thresholds")
KERNEL_SETTINGS = (
    *("vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops"),
    *("kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes", "kernel/hostname"),
)


@pytest.fixture(scope="module")
def probed():
    """Shows the harness's own message, once, on a host that cannot run the node."""
    done = subprocess.run([*HARNESS, *PROBE], capture_output=True, text=True)
    if done.returncode:
        pytest.fail(done.stderr, pytrace=False)
    return json.loads(done.stdout.splitlines()[-1])


def test_a_restricted_pod_runs_and_reports(probed):
    assert probed["ended"]["exitCode"] == 0
    assert probed["ended"]["message"] == "65534\n"
    assert "written" in probed["log"]


def test_the_node_has_2_gib_and_the_usual_threshold(probed):
    assert probed["memory"]["availableBytes"] + probed["memory"]["workingSetBytes"] == 2 * 2**30
    assert probed["config"]["evictionHard"]["memory.available"] == "100Mi"


def host_settings():
    return {
        "kernel": {name: Path("/proc/sys", name).read_text() for name in KERNEL_SETTINGS},
        "mounts": Path("/proc/self/mountinfo").read_text(),
        "links": sorted(Path("/sys/class/net").iterdir()),
    }


def own_cgroup():
    """Where this process is and, on cgroup v2, what that cgroup gives to its children."""
    place = Path("/proc/self/cgroup").read_text()
    group = Path("/sys/fs/cgroup", place.rpartition("::/")[2].strip())
    return place, [each.read_text() for each in group.glob("cgroup.subtree_control")]


def traces(name):
    """The folders and cgroups of that name; a cgroup lasts as long as any process in it."""
    return [*Path("/var/tmp").glob(name), *Path("/sys/fs/cgroup").rglob(name)]


@pytest.mark.usefixtures("probed")
@pytest.mark.parametrize(
    ("ending", "status"),
    [(None, 7), (signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)],
    ids=["failure", "ctrl-c", "kill"],
)
def test_the_host_is_left_as_it_was(ending, status):
    before, cgroup = host_settings(), own_cgroup()
    script = '"$@" >/dev/null; echo "$KUBECONFIG"; read -r _; exit 7'
    with subprocess.Popen(
        [*HARNESS, "sh", "-c", script, "sh", *PROBE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as harness:
        plane = Path(harness.stdout.readline().strip()).parent
        node = (plane / "node.log").read_text().splitlines()[0]
        assert len(traces(node)) > 1
        assert host_settings() == before
        if ending:
            os.killpg(harness.pid, ending)
            harness.wait()
    assert harness.returncode == status
    # Only a harness that was killed may be gone before its cluster is.
    deadline = time.monotonic() + (60 if ending == signal.SIGKILL else 0)
    while time.monotonic() < deadline and (plane.exists() or Path("/var/tmp", node).exists()):
        time.sleep(0.1)
    assert not plane.exists()
    assert traces(node) == []
    assert host_settings() == before
    assert own_cgroup() == cgroup


def run_on_the_node(selection, reports):
    suite = [
        *(sys.executable, "-m", "kubevet", "run", selection),
        *("-D", "context=kubevet-lab", "-D", "allow=disruptive"),
        *("-D", "images.busybox=localhost/busybox:1", "-D", f"reports={reports}"),
        *("-D", "eviction.large_image=localhost/busybox:1"),
    ]
    assert subprocess.call([*HARNESS, *suite], cwd=HERE.parents[1]) == 0, f"See {reports}"
    return Run.model_validate_json((reports / "run.json").read_bytes())


@pytest.mark.usefixtures("probed")
def test_a_drained_pod_gets_its_grace_period(tmp_path):
    run = run_on_the_node("--name=^A pod gets its whole grace period", tmp_path)
    assert [each.status for each in run.scenarios] == ["passed"]


@pytest.mark.usefixtures("probed")
def test_the_eviction_scenarios_pass(tmp_path):
    run = run_on_the_node("--tags=@eviction and not @windows and not @requires.karpenter", tmp_path)
    for feature in FEATURES:
        selected = [s for s in run.scenarios if s.file == f"features/eviction/{feature}.feature"]
        assert selected, f"No scenario of {feature}.feature was selected"
        assert {s.name: f"{s.status}: {s.message}" for s in selected if s.status != "passed"} == {}
