"""The GPU scenarios, unchanged, on a real kubelet with this host's NVIDIA GPUs."""

import os

import pytest
from fidelity import record
from sites import KUBEVET, Command, real_lab

from kubevet.errors import KubevetError
from kubevet.lab.control_plane import CONTEXT
from real_cluster import host, host_gpus, setup

pytestmark = pytest.mark.skipif(
    os.environ.get("KUBEVET_REAL_GPU") != "1",
    reason="needs root and an NVIDIA GPU; opt in with `make test-real-gpu` (KUBEVET_REAL_GPU=1)",
)

SETTINGS = f"-Dcontext={CONTEXT}", f"-Dgpu.selector=kubernetes.io/hostname={host_gpus.NODE}"
WORKS = "A workload gets its NVIDIA GPU"
EXCLUSIVE = "Two pods never share one GPU"
SHARED = "Two pods compute on a shared GPU"
# A stock runtime gives every GPU to an image that sets NVIDIA_VISIBLE_DEVICES=all.
LEAKS = ("A pod that asks for no GPU sees none", "A container that asks for no GPU sees none")


@pytest.fixture(scope="module", autouse=True)
def gpu_host():
    """Says once, and not for each set-up, what this host lacks."""
    try:
        host.check()
        setup.nvidia_programs(for_host_gpus=True)
        host_gpus.check()
    except KubevetError as error:
        pytest.exit(str(error), returncode=1)


def outcome(scenario):
    broken = scenario.diagnosis and scenario.diagnosis.broken
    return f"{scenario.status} at {broken.name}" if broken else scenario.status


@pytest.mark.parametrize("runtime", setup.GPU_RUNTIMES)
def test_the_gpu_scenarios_tell_the_truth(runtime, tmp_path):
    sliced = runtime == "time-sliced"
    expected = {
        WORKS: "passed",
        EXCLUSIVE: "skipped" if sliced else "passed",
        SHARED: "passed" if sliced else "skipped",
        **dict.fromkeys(LEAKS, "passed" if runtime == "hardened" else "failed at device-visible"),
    }
    with real_lab(gpu_runtime=runtime, platform="k3s") as lab:
        words = *KUBEVET, "run", "--tags=@gpu", *SETTINGS
        run = Command(*words, cwd=tmp_path, KUBECONFIG=lab.kubeconfig).wait(1800).run
    gpu = {"gpu": record.Part(name="NVIDIA GPU", version=host_gpus.model())}
    record.keep(f"gpu-{runtime}", run, f"This host's GPUs, {runtime}", gpu, lambda _: gpu)
    seen = {
        each.name: outcome(each)
        for each in run.scenarios
        if each.name in expected or each.status not in ("passed", "skipped")
    }
    assert seen == expected, f"See {tmp_path}"
    assert run.leftovers == []
