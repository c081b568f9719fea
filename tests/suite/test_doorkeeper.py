"""No workload of the team's lands on a node of kubevet's, even while that has no other pod."""

import pytest
from sites import new_site, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL, RUN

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
