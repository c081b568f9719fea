"""What a team reads after a rehearsal."""

import pytest
from sites import kubevet, named, new_site, own_suite, upstream_crds

SERVICE = named('A service stays up while a machine of "default"')


def traits(scenario):
    return {each.name: (each.old, each.new) for each in scenario.old_and_new}


@pytest.mark.long
def test_a_candidate_that_never_becomes_ready_is_named_with_what_was_kept():
    words = ["-Dupgrade.image=al2023@v20261201", "-Dfault=candidate-never-ready"]
    failed = kubevet("run", SERVICE, *words, "-Dtimeouts.max=20s").ends(1).only
    assert "the new node on al2023@v20261201 (ami-" in failed.diagnosis.broken.text
    assert "was kept, and its workload is still running" in failed.message
    assert "cni plugin not initialized" in failed.message
    assert traits(failed)["Time to ready"][1] == "not ready"


@pytest.mark.long
@pytest.mark.parametrize("candidate", ["al2023@v20261201", "bottlerocket@latest", "ami-0standard"])
def test_a_named_image_is_rehearsed_and_the_teams_objects_stay_as_they_were(candidate):
    with new_site(crds=upstream_crds()) as site:
        before = site.inventory()
        done = site.run(SERVICE, f"-Dupgrade.image={candidate}").passes()
        assert site.inventory() == before
    old, new = traits(done.only)["Image"]
    assert old != new
    for name in ("report.html", "summary.md"):
        assert new in (done.reports / name).read_text()
    asked = {"Kernel", "Kubelet", "Runtime", "Allocatable cpu", "Hard thresholds", "Time to ready"}
    assert asked <= {name for name, pair in traits(done.only).items() if all(pair)}


@pytest.mark.long
def test_an_image_with_no_gpu_driver_fails_for_each_family_and_leaves_the_standing_alone(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        words = ["-j4", "--tags=@rehearsal", "-Dtimeouts.max=25s"]
        unsure = site.run(*words, "-Dupgrade.image=ami-0standard").ends(0)
        assert sorted(each.outcome for each in unsure.run.scenarios) == ["not rehearsed"] * 2 + [
            "passed"
        ]
        assert "2 scenarios not rehearsed" in (unsure.reports / "summary.md").read_text()
        tried = site.run(*words, "-Dupgrade.candidates=gpu=ami-0standard", cwd=tmp_path).ends(1)
        failed = [each for each in tried.run.scenarios if each.red]
        assert [each.name.split()[-3] for each in failed] == ["g5", "g6"]
        assert all("nvidia.com/gpu" in each.message for each in failed)
        later = site.run(named("Every pool can launch"), cwd=tmp_path).passes()
        assert not any(each.red for each in later.run.earlier)


@pytest.mark.long
def test_other_scenarios_run_on_the_candidate_and_the_same_image_is_no_plain_pass():
    with new_site(platform="eks-karpenter") as site:
        words = ["-j2", "--name=^A service stays up|^A machine is launched in.*1a"]
        other = site.run(*words, "-Dupgrade.image=al2023@v20261201").passes().run
        same = site.run(words[0], "--name=^A service stays up", "-Dupgrade.image=al2023@v20260724")
        assert same.passes().only.outcome == "passed on a weaker check"
    assert [each.outcome for each in other.scenarios] == ["passed", "passed"]
    assert all(any(m.image_id.endswith("20261201") for m in s.machines) for s in other.scenarios)


SURPLUS = """Feature: F
  @machines.3
  Scenario: A surplus machine
    Given machines that can be upgraded
    And the pool may replace no machine
    And a workload is running with 1 replica on each of 2 machines
    And one replica leaves
    When the upgrade is rolled out
    Then the machines are marked as out of date, and kept
    When the pool may replace machines again
    Then no more than 1 machine is replaced at a time
"""
LEAVES = """
from behave import given
from kubevet.scenario import Every, checks, sandbox
from kubevet.scenario.workloads import start

@given("one replica leaves")
def _(context):
    box = sandbox(context)
    start(box, "workload", replicas=1)
    box.eventually(box.all_pods, Every(checks.healthy(), 1), within="reaction")
"""


@pytest.mark.long
def test_an_empty_machine_that_karpenter_launched_on_top_is_no_part_of_the_rollout(tmp_path):
    suite = own_suite(tmp_path, SURPLUS, steps_leaves=LEAVES)
    kubevet("run", "features/web.feature", "-Dtimeouts.max=1m", cwd=suite).passes()


PROTECTED = """Feature: F
  Scenario: A protected pod
    Given machines that can be upgraded
    And the manifest "it.yaml" is started as the workload
    When the upgrade is rolled out
    Then the workload comes back on the new image
"""
PROTECTED_WORKLOAD = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: it}
spec:
  selector: {matchLabels: {app: it}}
  template:
    metadata: {labels: {app: it}, annotations: {karpenter.sh/do-not-disrupt: "true"}}
    spec: {containers: [{name: main, image: "registry.k8s.io/pause:3.10"}]}
"""


@pytest.mark.long
def test_a_pod_that_may_not_be_disrupted_is_named_as_what_holds_the_rollout(tmp_path):
    suite = own_suite(tmp_path, PROTECTED)
    (suite / "it.yaml").write_text(PROTECTED_WORKLOAD)
    failed = kubevet("run", "features/web.feature", "-Dtimeouts.max=20s", cwd=suite).ends(1).only
    assert "karpenter.sh/do-not-disrupt" in failed.diagnosis.broken.text
