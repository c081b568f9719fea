"""No workload of the team's lands on a node of kubevet's, even while that has no other pod."""

import pytest
from sites import new_site, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import POOL, RUN
from kubevet.registry import EXTENSIONS
from kubevet.scenario.sweep import leftovers, sweep

WITH_AN_EMPTY_NODE = """
Feature: An empty node
  Scenario: It stays for a while
    Given an empty pool that keeps empty machines
    And a workload is running with 1 replica
    When the workload is removed
    Then the Namespace "default" keeps "status.phase" equal to "Active" for 15s
"""
TOLERATES_ALL = """
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000000}
---
apiVersion: v1
kind: Pod
metadata: {name: insistent, namespace: shop}
spec:
  priorityClassName: high
  nodeSelector: {karpenter.sh/nodepool: %s}
  tolerations: [{operator: Exists}]
  containers: [{name: main, image: agent}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agent, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      tolerations: [{operator: Exists}]
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference: {matchExpressions: [{key: kubevet.dev/run, operator: Exists}]}
      containers: [{name: main, image: agent}]
"""


@pytest.mark.long
def test_a_pod_that_tolerates_every_taint_stays_off_an_empty_node(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        run = site.run(cwd=own_suite(tmp_path, WITH_AN_EMPTY_NODE))
        run.says("checking that it stays so")
        (ours,) = site.client.each(kinds.NODE, labels=RUN)
        site.create(TOLERATES_ALL % ours.labels[POOL])
        placed = lambda pods: sum(bool(pod.node) for pod in pods) == 3  # noqa: E731
        site.until(kinds.POD, placed, "shop", labels="app=agent")
        by_name = {"fields": "metadata.name=insistent"}
        (insistent,) = site.until(kinds.POD, lambda p: p[0].unschedulable, "shop", **by_name)
        assert "nominatedNodeName" not in insistent.status
        assert ours.name not in {pod.node for pod in site.client.each(kinds.POD, "shop")}
        run.passes()
        for kind in (kinds.NAMESPACE, kinds.PRIORITY_CLASS, kinds.NODE_POOL):
            assert [*site.client.each(kind, labels=RUN)] == []


WITH_A_SLOW_POD = """
Feature: A slow end
  Scenario: Its node takes a while to go
    Given machines that may be disturbed
    And a pod is running that takes all the time it is given to stop
    Then the Namespace "default" keeps "status.phase" equal to "Active" for 5s
"""


@pytest.mark.long
@pytest.mark.parametrize("is_killed", [False, True])
def test_the_doorkeeper_is_removed_only_after_the_nodes(tmp_path, is_killed):
    with new_site(platform="eks-karpenter") as site:
        nodes = Informer(site.client, kinds.NODE, labels=RUN)
        namespaces = Informer(site.client, kinds.NAMESPACE, labels=RUN)
        run = site.run(cwd=own_suite(tmp_path, WITH_A_SLOW_POD))
        site.until(kinds.POD, lambda pods: sum(pod.running for pod in pods) == 2, labels=RUN)
        if is_killed:
            run.lose_its_host()
            ((run_id, objects),) = leftovers(site.client, EXTENSIONS).items()
            assert sweep(site.client, f"{RUN}={run_id}", objects, 60) == []
        else:
            run.passes()
        gone = max(node.version for node, is_gone in nodes.history() if is_gone)
        ending = (each for each, _ in namespaces.history() if each.name.endswith("-0"))
        assert min(each.version for each in ending if each.terminating) > gone
        nodes.stop(), namespaces.stop()


@pytest.mark.long
def test_a_node_that_is_kept_keeps_its_doorkeeper(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        failing = WITH_AN_EMPTY_NODE.replace('"Active"', '"Terminating"')
        site.run("-Dkeep=true", cwd=own_suite(tmp_path, failing)).ends(1)
        (kept,) = site.client.each(kinds.NODE, labels=RUN)
        (keeper,) = site.client.each(kinds.POD, labels="app=kubevet-doorkeeper")
        assert (keeper.node, keeper.terminating) == (kept.name, False)
