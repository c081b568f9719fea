"""Other teams' pods are safe however low their priority is."""

import pytest
from sites import named, new_site, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import RUN
from kubevet.scenario.priorities import lowest_of_the_team

PROFILER = """
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: batch}, value: -100}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: profiler, namespace: shop}
spec:
  selector: {matchLabels: {app: profiler}}
  template:
    metadata: {labels: {app: profiler}}
    spec:
      priorityClassName: batch
      tolerations: [{operator: Exists}]
      containers:
        - {name: main, image: "registry.lab.invalid/profiler:1", resources: {requests: {cpu: 400m}}}
"""


@pytest.mark.long
def test_a_low_daemon_is_neither_preempted_nor_evicted_and_counts_without_its_class():
    with new_site(platform="eks-karpenter") as site:
        batch, _ = site.create(PROFILER)
        profilers = Informer(site.client, kinds.POD, "shop", labels="app=profiler")
        names = "takes the place of|Linux, the lower priority|for disk, the lower|fills the disk"
        site.run("-j4", f"--name={names}").passes()
        assert any(pod.node.startswith("ip-") for pod in profilers.ever())
        ends = (pod.condition("DisruptionTarget").reason for pod, _ in profilers.history())
        assert not {"PreemptionByScheduler", "TerminationByKubelet"} & {*ends}
        profilers.stop()
        site.client.delete(batch)
        assert lowest_of_the_team(site.client) == -100


TRAINING = """
apiVersion: v1
kind: Pod
metadata: {name: training, namespace: shop}
spec:
  runtimeClassName: nvidia
  containers:
    - {name: main, image: "registry.lab.invalid/web:1", resources: {limits: {nvidia.com/gpu: 2}}}
"""


@pytest.mark.long
def test_our_pod_gives_up_the_last_gpu_and_that_is_no_failure():
    with new_site(platform="k3s") as site:
        run = site.run(named("A workload keeps its GPU$"), "-Dhold.quiet=20s")
        site.until(kinds.POD, lambda pods: any(pod.running for pod in pods), labels=RUN)
        site.create(TRAINING)
        site.until(kinds.POD, lambda pods: pods[0].running, "shop", fields="metadata.name=training")
        assert "gave way to a pod that needed its room" in str(run.ends(3).only.notes)


IN_THE_TEAMS_POOL = """
Feature: GPUs
  Scenario: It lasts
    Given the team's own GPU pool
    When a workload asks for 1 NVIDIA GPU
    Then the workload runs
    And the workload keeps running
"""


@pytest.mark.long
def test_a_scenario_gives_way_in_a_node_pool_of_the_teams_that_is_at_its_limits(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        pool = site.client.find(kinds.NODE_POOL, "gpu")
        site.client.patch(pool, {"spec": {"limits": {"nvidia.com/gpu": 2}}})
        run = site.run("-Dhold.quiet=60s", cwd=own_suite(tmp_path, IN_THE_TEAMS_POOL))
        run.says("checking that it stays so")
        recommender = site.client.find(kinds.DEPLOYMENT, "recommender", "shop")
        site.client.patch(recommender, {"spec": {"replicas": 2}})
        assert "gave its node up for Pod shop/recommender" in " ".join(run.ends(3).only.notes)
