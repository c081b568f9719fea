"""The GPU scenarios, unchanged, on a real kubelet with this host's NVIDIA GPUs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from node_gpu import CUDA_IMAGE, PLUGIN_IMAGE, SETUPS, check_gpu, gpu_programs
from node_image import IMAGE

from kubevet.errors import KubevetError
from kubevet.report.record import Run

pytestmark = pytest.mark.skipif(
    os.environ.get("KUBEVET_REAL_GPU") != "1",
    reason="needs root and an NVIDIA GPU; opt in with `make test-real-gpu` (KUBEVET_REAL_GPU=1)",
)

HERE = Path(__file__).resolve().parent
SETTINGS = (
    "context=kubevet-lab",
    f"images.busybox={IMAGE}",
    f"images.cuda={CUDA_IMAGE}",
    f"images.nvidia_plugin={PLUGIN_IMAGE}",
    "gpu.selector=kubernetes.io/hostname=real-node",
)
WORKS = "A workload gets its NVIDIA GPU"
EXCLUSIVE = "Two pods never share one GPU"
SHARED = "Two pods compute on a shared GPU"
# A stock runtime gives every GPU to an image that sets NVIDIA_VISIBLE_DEVICES=all.
LEAKS = ("A pod that asks for no GPU sees none", "A container that asks for no GPU sees none")


@pytest.fixture(scope="module", autouse=True)
def gpu_host():
    """Says once, and not for each set-up, what this host lacks."""
    try:
        gpu_programs()
        check_gpu()
    except KubevetError as error:
        pytest.exit(str(error), returncode=1)


def run_on_the_gpu(setup, reports):
    command = [
        *(sys.executable, HERE / "harness.py", f"--gpu={setup}", "--"),
        *(sys.executable, "-m", "kubevet", "run", "--tags=@gpu"),
        *(word for each in (*SETTINGS, f"reports={reports}") for word in ("-D", each)),
    ]
    done = subprocess.run(command, cwd=HERE.parents[1], stderr=subprocess.PIPE, text=True)
    if done.returncode not in (0, 1) or not (reports / "run.json").exists():
        pytest.fail(done.stderr, pytrace=False)
    return Run.model_validate_json((reports / "run.json").read_bytes())


def outcome(scenario):
    broken = scenario.diagnosis and scenario.diagnosis.broken
    return f"{scenario.status} at {broken.name}" if broken else scenario.status


@pytest.mark.parametrize("setup", SETUPS)
def test_the_gpu_scenarios_tell_the_truth(setup, tmp_path):
    sliced = setup == "time-sliced"
    expected = {
        WORKS: "passed",
        EXCLUSIVE: "skipped" if sliced else "passed",
        SHARED: "passed" if sliced else "skipped",
        **dict.fromkeys(LEAKS, "passed" if setup == "hardened" else "failed at device-visible"),
    }
    run = run_on_the_gpu(setup, tmp_path)
    seen = {
        each.name: outcome(each)
        for each in run.scenarios
        if each.name in expected or each.status not in ("passed", "skipped")
    }
    assert seen == expected, f"See {tmp_path}"
    assert run.leftovers == []
