"""What a team reads after a rehearsal."""

import pytest
from sites import kubevet, named, new_site, own_suite, upstream_crds

SERVICE = named("A service stays up")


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
