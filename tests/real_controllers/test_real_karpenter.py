"""The unchanged GPU, cleanup and upgrade scenarios, on Karpenter with its kwok provider."""

from controllers import met_karpenter, program
from fidelity import record
from sites import upstream_crds
from with_karpenter import run_with_karpenter

from kubevet.planning.plan import required

KARPENTER = "KUBEVET_KARPENTER"


def test_the_scenarios_pass_on_the_real_karpenter(tmp_path):
    controller = program(KARPENTER, "a kwok-provider controller")
    selection = "--tags=@gpu or @autoscaler-cleanup or @requires.karpenter or @smoke"
    selection += " or (@requires.spare-linux and not @requires.kubelet-access)"
    done = run_with_karpenter(controller, upstream_crds(), tmp_path, selection)
    run = done.run
    parts = {"machines": record.part("Karpenter on kwok", KARPENTER)}
    about = "Karpenter with no cloud"
    record.keep("karpenter-kwok", run, about, parts, lambda each: [*parts] * met_karpenter(each))
    done.ends(0)
    on_pools = {"gpu", "karpenter", "autoscaling", "gpu-pool", "team-pool", "mixed-machines"}
    on_pools |= {"rollout", "gpu-rollout", "node-repair", "node-pools", "spare-linux"}
    beyond = {"cloud", "gpu-image"}
    needed = [each for each in run.scenarios if on_pools & {*required(each.tags)}]
    needed = [each for each in needed if not beyond & {*required(each.tags)}]
    assert [
        each.name for each in needed if each.status != "passed" and "aws" not in each.tags
    ] == []
    assert "machines, by Karpenter's kwok provider" in run.target.simulated
