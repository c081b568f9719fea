"""The team's own machines, which come and go without asking the scenario."""

import re

import pytest
from sites import named, needing, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL

STEPS = """
from behave import when

from kubevet.cluster import kinds
from kubevet.scenario import Every, checks, matcher, sandbox
from kubevet.scenario.workloads import MAIN, node_of


@matcher("tainted")
def tainted(node):
    return None if node.tainted("karpenter.sh/disrupted") else "it is not"


@when("the autoscaler begins to give its machine back")
def give_back(context):
    box = sandbox(context)
    box.refresh()
    box.client.delete(box.node_set.node_claim_of(node_of(box)))
    box.eventually(box.node_set.nodes, Every(tainted()), within="reaction")


@when("its machine is lost")
def lose(context):
    box = sandbox(context)
    (pod,) = box.eventually(box.pods(MAIN), Every(checks.started()), within="provisioning")
    give_back(context)
    box.client.delete(pod)
    for left in (box.named(kinds.POD, pod.name, pod.namespace), box.named(kinds.NODE, pod.node)):
        box.eventually(left, checks.none_left("object"), within="reaction", patient=True)
    box.refresh()


@when("someone cordons its machine")
def cordon(context):
    box = sandbox(context)
    box.client.patch(node_of(box), {"spec": {"unschedulable": True}})


@when("another team moves onto its machine")
def move_in(context):
    box = sandbox(context)
    spec = {"nodeName": node_of(box).name, "containers": [{"name": "main", "image": "theirs"}]}
    metadata = {"name": box.name, "namespace": "shop", "labels": {"app": "lodger"}}
    box.client.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
"""
FEATURE = """
Feature: Shared machines
  Background:
    Given the team's own GPU pool
    When a workload asks for 1 NVIDIA GPU

  Scenario: Lost before the workload was seen to run
    When its machine is lost
    Then the workload runs
    And every background service on its machine is ready

  Scenario: Lost afterwards
    Then the workload runs
    When its machine is lost
    Then every background service on its machine is ready

  Scenario: Given back
    Then the workload runs
    When the autoscaler begins to give its machine back
    And a pod with GPU software starts on the same machine without asking for a GPU
    Then that pod sees no GPU

  Scenario: Cordoned
    Then the workload runs
    When someone cordons its machine
    And a pod with GPU software starts on the same machine without asking for a GPU
    Then that pod sees no GPU

  Scenario: Moved into
    Then the workload runs
    When another team moves onto its machine
    And the workload is removed
    Then its machine is given back
"""


@pytest.fixture
def pool(site):
    """The setting for a GPU pool that keeps its machines from one scenario to the next."""
    spec = site.client.find(kinds.NODE_POOL, "gpu").spec
    made = site.client.create(
        {
            "apiVersion": kinds.NODE_POOL.api_version,
            "kind": kinds.NODE_POOL.name,
            "metadata": {"name": "steady"},
            "spec": spec | {"disruption": {"consolidateAfter": "Never"}},
        }
    )
    site.until(kinds.NODE_POOL, lambda pools: all(each.ready for each in pools))
    yield "-Dgpu.pool=steady"
    site.client.delete(made)
    site.until(kinds.NODE_CLAIM, lambda claims: not claims, labels=f"{POOL}=steady")


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return own_suite(tmp_path_factory.mktemp("suite"), FEATURE, steps_mishaps=STEPS)


@pytest.mark.parametrize("way", ["pool", pytest.param("selector", marks=pytest.mark.long)])
@pytest.mark.long
def test_the_nvidia_scenarios_run_on_the_teams_machines(site, pool, way):
    done = site.run("--jobs=2", *needing("gpu"), f"-Dgpu.machines={way}", pool).ends(0)
    (skipped,) = (each for each in done.run.scenarios if each.status != "passed")
    assert "the team's own device plugin, which kubevet does not restart" in skipped.message
    passed = [each for each in done.run.scenarios if each != skipped]
    assert len(passed) == 12
    assert all("whatever the cluster runs" in each.notes[0] for each in passed)


@pytest.mark.long
def test_steps_follow_the_pod_that_took_a_lost_ones_place(site, pool, suite):
    site.run(named("Lost before"), pool, cwd=suite).passes()


@pytest.mark.long
def test_a_machine_that_is_gone_is_named_and_not_waited_for(site, pool, suite):
    message = site.run(named("Lost afterwards"), pool, cwd=suite).ends(1).only.message
    assert re.match("This promise was not kept: .*service on its machine is ready", message)
    assert re.search(r"node ip-\S+ is gone, and pod workload-\S+ with it", message)


@pytest.mark.parametrize(
    ("scenario", "status", "words"),
    [
        ("Given back", 3, "inconclusive, since the cluster is removing node ip-"),
        ("Cordoned", 1, "pod freeloader was not scheduled"),
    ],
)
@pytest.mark.long
def test_only_a_machine_on_its_way_out_excuses_a_pod_that_cannot_join_it(
    site, pool, suite, scenario, status, words
):
    done = site.run(named(scenario), pool, "-Dtimeouts.start=2s", cwd=suite).ends(status)
    assert words in done.only.message


@pytest.mark.long
def test_a_machine_that_another_team_has_begun_to_use_is_right_to_stay(site, suite):
    done = site.run(named("Moved into"), "-Dtimeouts.scale_down=1s", cwd=suite).ends(3)
    for pod in site.client.each(kinds.POD, "shop", labels="app=lodger"):
        site.client.delete(pod)
    site.until(kinds.NODE_CLAIM, lambda claims: not claims)
    assert re.match(r"inconclusive, since Pod shop/\S+ now uses node ip-", done.only.message)
