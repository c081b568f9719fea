"""The unchanged GPU, cleanup and upgrade scenarios, on Karpenter with its kwok provider."""

import pytest
from controllers import met_karpenter, program
from fidelity import record
from sites import places, upstream_crds
from with_karpenter import run_with_karpenter

pytestmark = [pytest.mark.heavy, pytest.mark.long]
KARPENTER = "KUBEVET_KARPENTER"


def meets_karpenter(scenario):
    needed = {*scenario.capabilities}
    disturbs = "spare-linux" in needed and "kubelet-access" not in needed
    return (
        {"gpu", "autoscaler-cleanup", "smoke"} & {*scenario.tags}
        or "karpenter" in needed
        or disturbs
    )


def test_the_scenarios_pass_on_the_real_karpenter(tmp_path):
    controller = program(KARPENTER, "a kwok-provider controller")
    done = run_with_karpenter(controller, upstream_crds(), tmp_path, *places(meets_karpenter))
    run = done.run
    parts = {"machines": record.part("Karpenter on kwok", KARPENTER)}
    about = "Karpenter with no cloud"
    record.keep("karpenter-kwok", run, about, parts, lambda each: [*parts] * met_karpenter(each))
    done.ends(0)
    on_pools = {"gpu", "karpenter", "autoscaling", "gpu-pool", "team-pool", "mixed-machines"}
    on_pools |= {"rollout", "gpu-rollout", "node-repair", "node-pools", "spare-linux"}
    beyond = {"cloud", "gpu-image"}
    needed = [each for each in run.scenarios if on_pools & {*each.capabilities}]
    needed = [each for each in needed if not beyond & {*each.capabilities}]
    assert [
        each.name for each in needed if each.status != "passed" and "aws" not in each.tags
    ] == []
    assert "machines, by Karpenter's kwok provider" in run.target.simulated
