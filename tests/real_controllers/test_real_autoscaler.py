"""The unchanged scenarios, with no settings, on cluster-autoscaler with its kwok provider."""

import pytest
from controllers import program
from fidelity import record
from sites import GPU_SMOKE, places
from with_autoscaler import run_with_autoscaler

from real_cluster import setup

pytestmark = [pytest.mark.heavy, pytest.mark.long]
AUTOSCALER = "KUBEVET_AUTOSCALER"
NOT_OFFERED = (
    "A gang of GPU pods waits until there is room for all of them",
    "A workload keeps its GPU when the device plugin restarts",
    "A soft threshold evicts gently",
)


def run(folder, name, about, *words, refusal=""):
    controller = program(AUTOSCALER, "a cluster-autoscaler with the kwok provider")
    done = run_with_autoscaler(controller, refusal, folder, *words)
    parts = {"machines": record.part("cluster-autoscaler on kwok", AUTOSCALER)}
    # Each scenario chosen here needs a group, and every machine there is the autoscaler's.
    record.keep(name, done.run, about, parts, lambda _: parts, must_fail=bool(refusal))
    return done


def test_the_node_group_scenarios_pass_on_the_real_autoscaler(tmp_path):
    on_groups = {"gpu", "gpu-selector", "autoscaling", "cluster-autoscaler", "spare-linux"}
    on_groups |= {"rollout", "gpu-rollout"}

    def on_a_group(scenario):
        needed = {*scenario.capabilities}
        return on_groups & needed and not {"karpenter", "pod-eni", "cloud", "gpu-image"} & needed

    about = "Node groups of real nodes"
    done = run(tmp_path, "autoscaler-kwok", about, *places(on_a_group), "-Deviction.large_image=i")
    outcomes = {each.name: each.status for each in done.run.scenarios}
    assert on_groups <= {name for each in done.run.scenarios for name in each.capabilities}
    if setup.nvidia_programs():
        for leaking in ("pod", "container"):  # Amazon Linux's way
            assert outcomes.pop(f"A {leaking} that asks for no GPU sees none") == "failed"
    else:
        assert outcomes.pop("The GPU that a pod got reports no fault") == "skipped"
    assert {name: each for name, each in outcomes.items() if each != "passed"} == dict.fromkeys(
        NOT_OFFERED, "skipped"
    ), done.output


def test_a_refused_launch_is_read_from_the_real_autoscaler(tmp_path):
    named = "autoscaler-kwok-quota", "A node group has no quota left"
    refusal = "VcpuLimitExceeded: your quota is 0"
    done = run(tmp_path, *named, GPU_SMOKE, "-Dexpect=gpu", refusal=refusal)
    assert done.ends(1).only.diagnosis.broken.name == "instance-launched"
    for words in ("VcpuLimitExceeded", "FailedToScaleUpGroup", "in backoff after failed scale-up"):
        assert words in done.output
