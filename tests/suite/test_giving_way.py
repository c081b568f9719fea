"""Other teams' pods and drains come first, however low their priority is."""

import json
import os
import subprocess
import sys

import pytest
import yaml
from sites import named, new_site, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import DO_NOT_DISRUPT, HOSTNAME, RUN
from kubevet.cluster.quotas import QUOTA
from kubevet.cluster.selectors import REQUIRED
from kubevet.lab.catalog import VOLUME_LIMIT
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


ON_THE_LAST_GPU = """
Feature: GPUs
  Scenario: It lasts
    %s
    Then the workload runs
    And the workload keeps running
"""
IN_THE_TEAMS_POOL = "Given the team's own GPU pool\n    When a workload asks for 1 NVIDIA GPU"
AS_A_MANIFEST = 'When the manifest "gpu.yaml" is started as the workload'
ON_A_GPU = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: training, namespace: shop}
spec:
  selector: {matchLabels: {app: training}}
  template:
    metadata: {labels: {app: training}}
    spec:
      priorityClassName: patient
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - {name: main, image: training, resources: {limits: {nvidia.com/gpu: 1}}}
"""
PATIENT = """
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: patient}
value: -5
preemptionPolicy: Never
"""


@pytest.mark.long
@pytest.mark.parametrize("start", [IN_THE_TEAMS_POOL, AS_A_MANIFEST], ids=["step", "manifest"])
def test_a_pod_that_cannot_preempt_gets_the_last_gpu_and_that_is_no_failure(tmp_path, start):
    with new_site(platform="eks-karpenter") as site:
        pool = site.client.find(kinds.NODE_POOL, "gpu")
        site.client.patch(pool, {"spec": {"limits": {"nvidia.com/gpu": 2}}})
        site.create(PATIENT)
        (own_suite(tmp_path, ON_THE_LAST_GPU % start) / "gpu.yaml").write_text(ON_A_GPU)
        run = site.run("-Dhold.quiet=60s", cwd=tmp_path)
        run.says("checking that it stays so")
        site.create(ON_A_GPU)
        result = run.ends(3).only
        assert "to Pod shop/training" in " ".join(result.notes)
        assert "hold the nvidia.com/gpu" in result.message


BUDGET = """
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: training}
spec: {minAvailable: 1, selector: {matchLabels: {app: training}}}
"""


@pytest.mark.long
def test_a_manifests_budget_does_not_hold_up_the_teams_drain(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        site.create(PATIENT)
        suite = own_suite(tmp_path, ON_THE_LAST_GPU % AS_A_MANIFEST)
        (suite / "gpu.yaml").write_text(ON_A_GPU + BUDGET)
        run = site.run("-Dhold.quiet=20s", cwd=suite)
        run.says("checking that it stays so")
        (pod,) = site.client.each(kinds.POD, labels=f"{RUN},app=training")
        site.client.patch(site.client.find(kinds.NODE, pod.node), {"spec": {"unschedulable": True}})
        result = run.ends(0).only
        assert f"gave way to a drain of node {pod.node}" in " ".join(result.notes)


@pytest.mark.long
def test_a_scenario_gives_way_to_a_pod_that_is_older_than_itself(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        pool = site.client.find(kinds.NODE_POOL, "gpu")
        site.until(kinds.POD, lambda pods: pods and pods[0].running, labels="app=recommender")
        change = {"limits": {"nvidia.com/gpu": 1}, "disruption": {"consolidateAfter": "10m"}}
        site.client.patch(pool, {"spec": change})
        site.client.delete(site.client.find(kinds.DEPLOYMENT, "recommender", "shop"))
        gated = ON_A_GPU + "      schedulingGates: [{name: example.com/queue}]\n"
        site.create(f"{PATIENT}---{gated}")
        suite = own_suite(tmp_path, ON_THE_LAST_GPU % IN_THE_TEAMS_POOL)
        run = site.run("-Dhold.quiet=60s", cwd=suite)
        run.says("checking that it stays so")
        (training,) = site.client.each(kinds.POD, "shop", labels="app=training")
        site.client.patch(training, {"spec": {"schedulingGates": None}})
        assert "to Pod shop/training" in " ".join(run.ends(3).only.notes)


def deployment(name, replicas=1, cpu="50m", **spec):
    container = {"name": "main", "image": name, "resources": {"requests": {"cpu": cpu}}}
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], **spec}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": pod},
    }


def spread(replicas, key=HOSTNAME, **policy):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    rule |= {"labelSelector": {"matchLabels": {"app": "spread"}}, **policy}
    no_gpu = {"matchExpressions": [{"key": "nvidia.com/gpu.present", "operator": "DoesNotExist"}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [no_gpu]}}}
    return deployment("spread", replicas, affinity=affinity, topologySpreadConstraints=[rule])


IN_A_POOL = "Given machines for ordinary workloads\n    And a workload is running with 1 replica"


@pytest.mark.long
@pytest.mark.parametrize(("policy", "status"), [("Ignore", "skipped"), ("Honor", "passed")])
def test_no_closed_node_is_launched_that_would_upset_an_even_spread(tmp_path, policy, status):
    with new_site(platform="eks-karpenter") as site:
        site.client.create(spread(4, nodeTaintsPolicy=policy))
        site.until(kinds.POD, lambda pods: sum(p.running for p in pods) == 4, labels="app=spread")
        claims = Informer(site.client, kinds.NODE_CLAIM, labels=RUN)
        result = site.run(cwd=own_suite(tmp_path, ON_THE_LAST_GPU % IN_A_POOL)).wait().only
        assert (result.status, bool(claims.ever())) == (status, status == "passed")
        assert ("nodeTaintsPolicy: Honor" in result.message) == (status == "skipped")
        claims.stop()


@pytest.mark.long
def test_an_even_spread_is_found_whatever_controller_keeps_it(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        site.client.create(spread(4) | {"kind": "ReplicaSet"})
        site.until(kinds.POD, lambda pods: sum(p.running for p in pods) == 4, labels="app=spread")
        result = site.run(cwd=own_suite(tmp_path, ON_THE_LAST_GPU % IN_A_POOL)).ends(3).only
        assert "ReplicaSet shop/spread must spread evenly" in result.message


@pytest.mark.long
def test_on_a_node_group_an_even_spread_cannot_heed_the_closed_node(tmp_path):
    with new_site(platform="eks-node-groups") as site:
        site.client.create(spread(3, nodeTaintsPolicy="Honor"))
        site.until(kinds.POD, lambda pods: sum(p.running for p in pods) == 3, labels="app=spread")
        steps = IN_A_POOL.replace("for ordinary workloads", "that may be disturbed")
        feature = ON_THE_LAST_GPU % steps
        result = site.run(cwd=own_suite(tmp_path, feature)).wait().only
        assert "must spread evenly" in result.message and "Honor" not in result.message


MAY_GROW = """
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: spread, namespace: shop}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: spread}, maxReplicas: %d}
"""


@pytest.mark.long
@pytest.mark.parametrize(("most", "status"), [(4, "passed"), (5, "skipped")])
def test_an_even_spread_is_judged_with_its_autoscalers_maximum_and_surge(tmp_path, most, status):
    with new_site(platform="eks-karpenter") as site:
        site.client.create(spread(1, maxSkew=3))  # Two nodes then have room for six pods.
        site.create(MAY_GROW % most)
        site.until(kinds.POD, lambda pods: pods and pods[0].running, labels="app=spread")
        result = site.run(cwd=own_suite(tmp_path, ON_THE_LAST_GPU % IN_A_POOL)).wait().only
        assert result.status == status, result.message


@pytest.mark.long
@pytest.mark.parametrize("key", [HOSTNAME, "example.com/rack"])
def test_a_scenario_gives_way_to_an_even_spread_that_comes_later(tmp_path, key):
    with new_site(platform="eks-karpenter") as site:
        pool = site.client.find(kinds.NODE_POOL, "general")
        site.client.patch(pool, {"spec": {"limits": {"cpu": 0}}})
        run = site.run("-Dhold.quiet=60s", cwd=own_suite(tmp_path, ON_THE_LAST_GPU % IN_A_POOL))
        run.says("checking that it stays so")
        for node in site.client.each(kinds.NODE):
            rack = {"example.com/rack": "new" if RUN in node.labels else "old"}
            site.client.patch(node, {"metadata": {"labels": rack}})
        site.client.create(spread(6, key))
        assert "to Pod shop/spread" in " ".join(run.wait().only.notes)
        site.until(kinds.POD, lambda pods: sum(p.running for p in pods) == 6, labels="app=spread")


@pytest.mark.long
def test_a_scenario_gives_back_the_part_of_a_node_pools_limits_that_its_node_takes(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        pool = site.client.find(kinds.NODE_POOL, "general")
        site.client.patch(pool, {"spec": {"limits": {"cpu": 16}}})
        suite = own_suite(tmp_path, ON_THE_LAST_GPU % AS_A_MANIFEST)
        (suite / "gpu.yaml").write_text(json.dumps(deployment("six", cpu="6")))
        run = site.run("-Dhold.quiet=30s", cwd=suite)
        run.says("checking that it stays so")
        site.client.create(deployment("large", cpu="10"))
        assert "to Pod shop/large" in " ".join(run.wait().only.notes)


@pytest.mark.long
def test_an_emptied_node_is_not_kept_cordoned_from_a_pod_that_gets_no_other():
    with new_site(platform="eks-node-groups", faults=["empty-nodes-stay"]) as site:
        run = site.run(named("The last workload leaves"), "-Dtimeouts.max=60s")
        site.until(kinds.NODE, lambda nodes: any(n.spec.get("unschedulable") for n in nodes))
        site.client.create(deployment("wide", 10, "3"))
        assert "to Pod shop/wide" in " ".join(run.wait().only.notes)


BY_CLAIM = """
Feature: Claims
  Scenario: It lasts
    Given machines that serve their GPUs by resource claim
    And a pod holds a GPU by claim
    Then the Namespace "default" keeps "status.phase" equal to "Active" for 30s
"""
ONE_GPU_EACH = """
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu, namespace: shop}
spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com}}]}}}
"""


@pytest.mark.long
def test_a_gpu_that_is_held_by_a_resource_claim_is_given_back(tmp_path):
    with new_site(platform="claims") as site:
        run = site.run(cwd=own_suite(tmp_path, BY_CLAIM))
        run.says("checking that it stays so")
        (ours,) = site.client.each(kinds.POD, labels=RUN)
        site.create(ONE_GPU_EACH)
        claims = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
        place = {"nodeSelector": {HOSTNAME: ours.node}, "tolerations": [{"operator": "Exists"}]}
        site.client.create(deployment("training", 4, resourceClaims=claims, **place))
        assert "to Pod shop/training" in " ".join(run.wait().only.notes)


def avoiding(app):
    rule = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [rule | {"namespaceSelector": {}}]}}}


def on_port(name):
    workload = deployment(name)
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    container["ports"] = [{"containerPort": 80, "hostPort": 8080}]
    return workload


@pytest.mark.long
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (on_port("web"), on_port("theirs")),
        (deployment("web"), deployment("theirs", **avoiding("web"))),
    ],
    ids=["port", "anti-affinity"],
)
def test_a_scenario_gives_way_for_what_no_request_shows(tmp_path, ours, theirs):
    with new_site(platform="k3s") as site:
        suite = own_suite(tmp_path, ON_THE_LAST_GPU % AS_A_MANIFEST)
        (suite / "gpu.yaml").write_text(json.dumps(ours))
        run = site.run("-Dhold.quiet=12s", "-Dworkloads.allow=hostPort", cwd=suite)
        run.says("checking that it stays so")
        site.client.create(theirs)
        site.until(kinds.POD, lambda pods: pods and pods[0].running, "shop", labels="app=theirs")
        # The second try finds no node either, which is no failure.
        assert "gave way" in " ".join(run.ends(3).only.notes)


def with_disks(name, count):
    disk = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    ephemeral = {"volumeClaimTemplate": {"spec": disk}}
    return deployment(
        name, volumes=[{"name": f"d{n}", "ephemeral": ephemeral} for n in range(count)]
    )


@pytest.mark.long
def test_a_scenario_gives_back_the_last_attachments_of_a_node(tmp_path):
    with new_site(platform="eks-node-groups") as site:
        suite = own_suite(tmp_path, ON_THE_LAST_GPU % AS_A_MANIFEST)
        (suite / "gpu.yaml").write_text(json.dumps(with_disks("web", VOLUME_LIMIT // 2 + 1)))
        run = site.run("-Dhold.quiet=30s", cwd=suite)
        run.says("checking that it stays so")
        (ours,) = site.client.each(kinds.POD, labels=f"{RUN},app=web")
        theirs = with_disks("theirs", VOLUME_LIMIT // 2 + 1)
        theirs["spec"]["template"]["spec"]["nodeSelector"] = {HOSTNAME: ours.node}
        site.client.create(theirs)
        assert "to Pod shop/theirs" in " ".join(run.wait().only.notes)


@pytest.mark.long
def test_a_manifests_do_not_disrupt_does_not_hold_up_the_removal_of_a_node(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        suite = own_suite(tmp_path, ON_THE_LAST_GPU % AS_A_MANIFEST)
        ours = deployment("six", cpu="6")
        ours["spec"]["template"]["metadata"]["annotations"] = {DO_NOT_DISRUPT: "true"}
        (suite / "gpu.yaml").write_text(json.dumps(ours))
        run = site.run("-Dhold.quiet=20s", cwd=suite)
        run.says("checking that it stays so")
        (pod,) = site.client.each(kinds.POD, labels=f"{RUN},app=six")
        site.client.delete(site.client.find(kinds.NODE, pod.node))
        assert f"gave way to a drain of node {pod.node}" in " ".join(run.wait().only.notes)


@pytest.mark.long
def test_a_scenario_gives_back_the_last_addresses_of_a_node(tmp_path):
    with new_site(platform="eks-node-groups") as site:
        suite = own_suite(tmp_path, ON_THE_LAST_GPU % AS_A_MANIFEST)
        (suite / "gpu.yaml").write_text(json.dumps(deployment("web")))
        run = site.run("-Dhold.quiet=30s", cwd=suite)
        run.says("checking that it stays so")
        (ours,) = site.client.each(kinds.POD, labels=f"{RUN},app=web")
        site.client.create(deployment("many", 46, "1m", nodeSelector={HOSTNAME: ours.node}))
        assert "which had no IP address" in " ".join(run.wait().only.notes)


@pytest.mark.long
def test_a_kept_pod_gives_up_the_last_gpu_of_a_pool_after_the_run(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        pool = site.client.find(kinds.NODE_POOL, "gpu")
        site.client.patch(pool, {"spec": {"limits": {"nvidia.com/gpu": 2}}})
        failing = ON_THE_LAST_GPU % IN_THE_TEAMS_POOL + "    And it took 2 machines"
        site.run("-Dkeep=true", cwd=own_suite(tmp_path, failing)).ends(1)
        (kept,) = site.client.each(kinds.POD, labels=RUN)
        site.create(ON_A_GPU.replace("priorityClassName: patient", ""))
        (theirs,) = site.until(kinds.POD, lambda p: p and p[0].node, "shop", labels="app=training")
        assert theirs.node == kept.node


@pytest.mark.long
def test_a_killed_runs_budget_goes_at_once_though_its_files_have_gone(tmp_path):
    with new_site(platform="k3s") as site:
        suite = own_suite(tmp_path, ON_THE_LAST_GPU % AS_A_MANIFEST)
        (suite / "gpu.yaml").write_text(yaml.safe_dump(deployment("training")) + BUDGET)
        (kubeconfig := tmp_path / "kubeconfig").write_bytes(site.lab.kubeconfig.read_bytes())
        run = site.run("-Dhold.quiet=100s", "-Dallow=expensive", cwd=suite, kubeconfig=kubeconfig)
        run.says("checking that it stays so")
        assert [*site.client.each(kinds.BUDGET, labels=RUN)]
        kubeconfig.unlink()
        (suite / "kubevet.toml").write_text("half written [")
        (suite / "kubevet.py").write_text("print('a wrapper of the team')")
        run.process.kill()
        site.until(kinds.BUDGET, lambda found: not found, labels=RUN)


def test_a_watchdog_that_cannot_sweep_gives_the_command(tmp_path):
    killed = """import os
from kubevet.run.watchdog import watchdog
with watchdog(["--context", "gone"], "1a2b3c4d", 1): os._exit(9)"""
    said = subprocess.run(
        [sys.executable, "-c", killed],
        env=os.environ | {"KUBECONFIG": str(tmp_path / "none")},
        capture_output=True,
        text=True,
    ).stderr
    assert "There is no kubeconfig" in said
    assert said.endswith("kubevet sweep --context gone --run=1a2b3c4d --yes\n")


BESIDE_THE_TEAM = """
Feature: Bare pods
  Scenario: It lasts
    Given a neighbour is running
    Then the Namespace "default" keeps "kind" equal to "Namespace" for 30s
"""


@pytest.mark.long
def test_a_pod_with_no_controller_does_not_hold_up_the_teams_drain(tmp_path):
    with new_site(platform="k3s") as site:
        run = site.run(cwd=own_suite(tmp_path, BESIDE_THE_TEAM))
        run.says("checking that it stays so")
        (pod,) = site.client.each(kinds.POD, labels=RUN)
        site.client.patch(site.client.find(kinds.NODE, pod.node), {"spec": {"unschedulable": True}})
        assert f"gave way to a drain of node {pod.node}" in " ".join(run.wait().only.notes)


OBSERVED = """
{apiVersion: v1, kind: Namespace, metadata: {name: obs}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: few, namespace: obs}
spec: {hard: {pods: 1}}
"""
IN_OBS = """
apiVersion: apps/v1
kind: %(kind)s
metadata: {name: %(name)s, namespace: obs}
spec:
  selector: {matchLabels: {app: %(name)s}}
  template:
    metadata: {labels: {app: %(name)s}}
    spec:
      tolerations: [{operator: Exists}]
      affinity: %(affinity)s
      containers: [{name: main, image: agent}]
"""
ON_A_NEW_NODE = "Given machines for ordinary workloads\n    When a workload starts"


@pytest.mark.long
def test_the_daemons_on_our_nodes_keep_no_pod_of_the_teams_out_of_its_quota(tmp_path):
    terms = [{"matchExpressions": [{"key": RUN, "operator": "Exists"}]}]
    affinity = json.dumps({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})
    on_ours = {"kind": "DaemonSet", "affinity": affinity}
    own_suite(tmp_path, ON_THE_LAST_GPU % ON_A_NEW_NODE)
    with new_site(platform="eks-karpenter") as site:
        site.create(OBSERVED)
        site.create(IN_OBS % (on_ours | {"name": "agent"}))

        def run_beside(late):
            site.until(QUOTA, lambda found: found[0].status.get("used") == {"pods": "0"}, "obs")
            run = site.run("-Dhold.quiet=15s", cwd=tmp_path)
            site.until(kinds.POD, bool, "obs")
            return run, site.create(IN_OBS % late)[0]

        # What is refused only on our own node keeps nobody waiting.
        run, daemons = run_beside(on_ours | {"name": "second"})
        assert "gave way" not in str(run.passes().only.notes)
        site.client.delete(daemons)
        for kind, refused in ("Deployment", "ReplicaSet"), ("DaemonSet", "DaemonSet"):
            run, late = run_beside({"kind": kind, "name": "grafana", "affinity": "{}"})
            assert f"gave way to {refused} obs/grafana" in str(run.wait().only.notes)
            site.client.delete(late)


@pytest.mark.long
def test_a_daemon_sets_pod_gets_its_room_on_the_teams_own_node(tmp_path):
    with new_site(platform="k3s") as site:
        site.create(PATIENT)
        (own_suite(tmp_path, ON_THE_LAST_GPU % AS_A_MANIFEST) / "gpu.yaml").write_text(
            ON_A_GPU.replace("tolerations:", "runtimeClassName: nvidia\n      tolerations:")
        )
        run = site.run("-Dhold.quiet=60s", cwd=tmp_path)
        run.says("checking that it stays so")
        site.create(ON_A_GPU.replace("Deployment", "DaemonSet").replace("gpu: 1", "gpu: 2"))
        assert "to Pod shop/training" in " ".join(run.wait().only.notes)


DEFERRED = {"type": "PodResizePending", "status": "True", "reason": "Deferred"}
NO_ROOM = {
    "resize": lambda pod: {"status": {"conditions": [*pod.status["conditions"], DEFERRED]}},
    "named": lambda _: {"status": {"phase": "Failed", "reason": "OutOfcpu"}},
}


@pytest.mark.long
@pytest.mark.parametrize("case", NO_ROOM)
def test_a_scenario_gives_way_where_the_kubelet_has_no_room_for_the_team(tmp_path, case):
    """The test writes the status that a real kubelet would."""
    with new_site(platform="k3s") as site:
        own_suite(tmp_path, ON_THE_LAST_GPU % AS_A_MANIFEST)
        (tmp_path / "gpu.yaml").write_text(json.dumps(deployment("web", cpu="600m")))
        run = site.run("-Dhold.quiet=60s", cwd=tmp_path)
        run.says("checking that it stays so")
        (ours,) = site.client.each(kinds.POD, labels=f"{RUN},app=web")
        site.client.create(deployment("big", nodeName=ours.node))
        (big,) = site.until(kinds.POD, lambda p: p and p[0].running, "shop", labels="app=big")
        site.client.rewrite(big, NO_ROOM[case], part="status")
        assert f"to {big}, for which the kubelet had no room" in " ".join(run.wait().only.notes)
