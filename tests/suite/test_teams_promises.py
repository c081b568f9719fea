"""Promises as a team would write them about its own pools, workloads and policies."""

import pytest
from cookbook import with_manifests
from sites import kubevet, named, new_site, own_suite

from kubevet.lab import catalog

POLICY = f"""
apiVersion: vpcresources.k8s.aws/v1beta1
kind: SecurityGroupPolicy
metadata: {{name: ours}}
spec:
  podSelector: {{matchLabels: {{app: ledger}}}}
  securityGroups: {{groupIds: [{catalog.POD_GROUPS[1]}]}}
"""
SCENARIOS = {
    "Cold": """
        Given the team's own pool
        And only a machine that is launched for the workload will do
        And the manifest "manifests/web" is started as the workload
        Then it took 1 machine""",
    "Restarted": """
        Given machines for ordinary workloads
        And the manifest "manifests/web" is started as the workload
        When the workload is restarted
        Then it never had fewer than 1 available replica""",
    "Counted": """
        Then the pool or group "system" has exactly 2 machines
        And the pool or group "gpu" has at least 1 machine""",
    "Too many": 'Then the pool or group "system" has at most 1 machine',
    "Misspelt": 'Then the pool or group "sytsem" has at most 1 machine',
    "Own policy": """
        Given pods can have security groups of their own
        And machines for ordinary workloads
        When the template "policy" is applied
        And a "ledger" pod starts
        Then each "ledger" pod has its own interface, with exactly those groups""",
}


@pytest.mark.long
def test_steps_about_the_teams_own_pools_workloads_and_policies(tmp_path):
    scenarios = (f"Scenario: {name}\n{steps}" for name, steps in SCENARIOS.items())
    with_manifests(tmp_path, *scenarios, templates_policy=POLICY)
    with new_site(platform="eks-karpenter") as site:
        run = site.run("--jobs=6", "-Dtimeouts.reaction=15s", cwd=tmp_path).ends(1).run
    results = {each.name: each for each in run.scenarios}
    not_passed = {name: each.status for name, each in results.items() if each.status != "passed"}
    assert not_passed == {"Too many": "failed", "Misspelt": "error"}, [
        e.message for e in run.scenarios
    ]
    assert "Did you mean 'system'" in results["Misspelt"].message
    assert results["Cold"].launched and not results["Cold"].weaknesses


@pytest.mark.long
def test_a_node_that_was_there_is_not_filled_with_pods(tmp_path):
    feature = """Feature: F
      Scenario: S
        Given machines for ordinary workloads
        And a workload is running with 1 replica
        When its machine is filled with small pods, as far as its autoscaler reckons
    """
    own_suite(tmp_path, feature)
    done = kubevet("run", "-Dlab.platform=openshift", cwd=tmp_path).ends(3)
    assert "was there before the run" in done.only.message


@pytest.mark.long
def test_a_node_with_no_free_gpu_is_listed_and_keeps_its_pod():
    with new_site() as site:
        (busy,) = site.create("""
            apiVersion: v1
            kind: Pod
            metadata: {name: training, namespace: default}
            spec:
              nodeName: aks-gpu-1
              containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 4}}}]
        """)
        done = site.run(named("A calculation succeeds on each")).ends(0).only
        assert "not reached: aks-gpu-1" in str(done.weaknesses)
        assert not site.client.find(busy.kind, busy.name, busy.namespace).terminating


@pytest.mark.long
def test_a_wrong_count_of_nodes_is_not_blamed_on_a_daemon_set(tmp_path):
    feature = """Feature: F
      Scenario: S
        Given machines for ordinary workloads
        And a workload is running with 1 replica
        Then it took 2 machines
    """
    with new_site(platform="eks-karpenter") as site:
        site.create("""
            apiVersion: apps/v1
            kind: DaemonSet
            metadata: {name: agent, namespace: kube-system}
            spec:
              selector: {matchLabels: {app: agent}}
              template:
                metadata: {labels: {app: agent}}
                spec:
                  tolerations: [{operator: Exists}]
                  containers: [{name: c, image: i, command: [sh, -c, "echo no; exit 1"]}]
        """)
        done = site.run(cwd=own_suite(tmp_path, feature)).ends(1).only
        assert "it took 2 machines" in done.message + str(done.steps)
        assert "kube-system/agent" not in str(done.diagnosis.broken)
