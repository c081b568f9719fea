"""Each node that a team's template causes is counted against max_nodes, and named."""

import json

import pytest
from sites import new_site, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import INSTANCE_TYPE, ZONE

UNPLACED = """
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  nodeSelector: {{ selector }}
  containers: [{name: main, image: app, resources: {requests: {cpu: {{ cpu }}}}}]
"""
BESIDE_A_POOL = """
Feature: A template that does not use place
  Scenario Outline: <cpu> CPUs on <selector>
    Given machines for ordinary workloads
    When the template "app" is applied
      | name     | value      |
      | selector | <selector> |
      | cpu      | <cpu>      |
    Then the Pod "app" comes to have "status.phase" equal to "Running" within 8s
    Examples:
      | selector                                           | cpu |
      | {}                                                 | 10m |
      | {"node.kubernetes.io/instance-type": "c5.4xlarge"} | 10m |
      | {"node.kubernetes.io/instance-type": "m5.xlarge"}  | 1.4 |
"""
BALLAST = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: ballast, namespace: shop}
spec:
  selector: {matchLabels: {app: ballast}}
  template:
    metadata: {labels: {app: ballast}}
    spec:
      nodeSelector: {eks.amazonaws.com/nodegroup: system}
      containers: [{name: main, image: ballast, resources: {requests: {cpu: 2600m}}}]
"""


@pytest.mark.long
def test_beside_a_node_pool_of_its_own_a_scenario_launches_nothing_in_the_teams(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        site.create(BALLAST)
        site.until(
            kinds.POD, lambda p: sum(e.running for e in p) == 2, "shop", labels="app=ballast"
        )
        claims = Informer(site.client, kinds.NODE_CLAIM, labels="karpenter.sh/nodepool=general")
        before = {each.uid for each in claims()}
        suite = own_suite(tmp_path, BESIDE_A_POOL, templates_app=UNPLACED)
        fits, *others = site.run(cwd=suite).ends(3).run.scenarios
        assert {each.uid for each in claims.ever()} == before
        claims.stop()
        assert fits.status == "passed"
        assert ["the variable `place`" in each.message for each in others] == [True, True]


IN_A_HURRY = """
Feature: Scenarios that end while their pod waits
  Scenario Outline: <selector>
    When the template "app" is applied
      | name     | value      |
      | selector | <selector> |
      | cpu      | 10m        |
    Then the Pod "app" keeps "kind" equal to "Pod" for <seconds>s
    Examples:
      | selector | seconds |
"""
WAITS = {"c5.large": 0.01, "c5.xlarge": 0.05, "m5.large": 0.1, "m5.2xlarge": 0.15}
ROWS = "".join(
    f"      | {json.dumps({INSTANCE_TYPE: size, ZONE: f'us-east-1{zone}'})} | {wait} |\n"
    for size, wait in WAITS.items()
    for zone in "abc"
)


@pytest.mark.long
def test_a_node_that_is_launched_as_its_scenario_ends_is_named(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        pool = site.client.find(kinds.NODE_POOL, "general")
        site.client.patch(pool, {"spec": {"disruption": {"consolidateAfter": "30m"}}})
        suite = own_suite(tmp_path, IN_A_HURRY + ROWS, templates_app=UNPLACED)
        done = site.run("-j4", "-Dmax_nodes=12", cwd=suite).passes()
        claims = site.client.each(kinds.NODE_CLAIM, labels="karpenter.sh/nodepool=general")
        named = {name for each in done.run.scenarios for name in each.launched}
        assert named == {f"nodeclaim/{each.name}" for each in claims} != set()


ON_EVERY_NODE = BALLAST.replace("2600m", "100m").replace(
    "nodeSelector: {eks.amazonaws.com/nodegroup: system}", "tolerations: [{operator: Exists}]"
)
TIGHT = """
Feature: A pod that fills the node which Karpenter reckons with
  Scenario: It never fits
    When the template "app" is applied
      | name     | value |
      | selector | {}    |
      | cpu      | 3900m |
    Then the Pod "app" comes to have "status.phase" equal to "Running" within 25s
"""


@pytest.mark.long
def test_launches_in_vain_end_even_if_each_node_is_removed_at_once(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        site.create(ON_EVERY_NODE)  # The lab's Karpenter does not reckon with its requests.
        claims = Informer(site.client, kinds.NODE_CLAIM)
        before = len(claims())
        result = site.run(cwd=own_suite(tmp_path, TIGHT, templates_app=UNPLACED)).ends(1).only
        assert "the autoscaler has asked for" in result.message
        assert len(claims.ever()) - before <= 10
        claims.stop()
