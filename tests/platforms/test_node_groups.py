"""Scenarios on the machines of cluster-autoscaler's groups, and on workers that are lent."""

import signal

import pytest
from sites import GPU_SMOKE, kubevet, named, needing, new_site

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import SAFE_TO_EVICT, UNNEEDED
from kubevet.cluster.names import FATE
from kubevet.cluster.taints import MAINTENANCE

long = pytest.mark.long
GROUPS = "-Dlab.platform=eks-node-groups"
HOARDER = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: training, namespace: shop}
spec:
  replicas: %d
  selector: {matchLabels: {app: training}}
  template:
    metadata: {labels: {app: training}}
    spec:
      tolerations: [{operator: Exists, key: nvidia.com/gpu}]
      containers: [{name: main, image: training, resources: {limits: {nvidia.com/gpu: 1}}}]
"""


def fill(site, gpus):
    site.create(HOARDER % gpus)
    full = lambda pods: sum(pod.healthy for pod in pods) == gpus  # noqa: E731
    site.until(kinds.POD, full, "shop", labels="app=training")


@pytest.mark.long
def test_a_refusal_is_read_from_the_autoscalers_status():
    with new_site(platform="eks-node-groups", faults=["cloud-quota"]) as site:
        failed = site.run(GPU_SMOKE, "-Dexpect=gpu").ends(1).only
        assert (failed.diagnosis.broken.name, failed.diagnosis.cloud_refused) == (
            "instance-launched",
            True,
        )
        for words in ("VcpuLimitExceeded", "FailedToScaleUpGroup", "waiting cannot help"):
            assert words in failed.message
        assert "in back-off (cloudProviderError" in site.command("doctor").ends(0).output


@long
@pytest.mark.parametrize(
    ("fault", "scenario", "link"),
    [
        ("node-never-joins", "A workload gets its NVIDIA GPU$", "node-registered"),
        ("double-launch", "A workload gets its NVIDIA GPU$", "launch-needed"),
        ("empty-nodes-stay", "The last workload leaves", "node-chosen"),
        ("empty-nodes-stay", "Two underused machines", "node-chosen"),
        ("services-keep-nodes", "Background services do not", "node-chosen"),
        ("protection-ignored", "Machines are kept by a do-not-disrupt mark", "spared"),
        ("protection-ignored", "Machines are kept by the workload's budget", "spared"),
        ("budgets-rewritten", "Draining a machine moves", "budget-honoured"),
        ("taints-not-enforced", "A pod leaves when", "taint-enforced"),
        ("no-preemption", "A pod of higher priority", "preempted"),
        ("evicts-wrong-pod", "A greedy pod is evicted on Linux", "spared"),
        ("data-lost", "A pod moves to another machine", "data-kept"),
    ],
)
def test_faults_are_caught_on_a_groups_machines(fault, scenario, link):
    done = kubevet("run", GROUPS, named(scenario), f"-Dfault={fault}", "-Dtimeouts.max=30s")
    assert done.ends(1).only.diagnosis.broken.name == link, done.output


@pytest.mark.long
def test_two_scenarios_wait_side_by_side_for_the_removal_of_a_node_each():
    both = named("The last workload leaves"), named("Background services do not keep")
    words = GROUPS, "--jobs=2", "-Dfault=empty-nodes-stay", "-Dtimeouts.group_scale_down=4s"
    run = kubevet("run", *words, *both).ends(1).run
    assert [each.diagnosis.broken.name for each in run.scenarios] == ["node-chosen"] * 2
    (one,), (other,) = (each.launched for each in run.scenarios)
    assert one != other
    began = [each.ended_after - each.seconds for each in run.scenarios]
    assert max(began) < min(each.ended_after for each in run.scenarios)


def watching_protected_machines(site):
    """A run that is in the middle of that window, and the pods that it protects."""
    run = site.run(named("Machines are kept by a do-not-disrupt"), "-Dhold.consolidation=17s")
    run.says("checking that it stays so")
    return run, list(site.client.each(kinds.POD, labels=f"{FATE}=stays"))


@long
def test_a_soft_taint_that_the_autoscaler_takes_back_fails_nothing():
    with new_site(platform="eks-node-groups") as site:
        run, pods = watching_protected_machines(site)
        taint = {"key": UNNEEDED, "value": "1", "effect": "PreferNoSchedule"}
        node = site.client.find(kinds.NODE, pods[0].node)
        site.client.rewrite(node, lambda node: {"spec": {"taints": [*node.taints, taint]}})
        run.passes()


@long
def test_a_soft_taint_that_comes_late_and_stays_is_caught():
    with new_site(platform="eks-node-groups") as site:
        run, pods = watching_protected_machines(site)
        for pod in pods:
            site.client.patch(pod, {"metadata": {"annotations": {SAFE_TO_EVICT: None}}})
        assert run.ends(1).only.diagnosis.broken.name == "spared"


@long
@pytest.mark.parametrize(("platform", "gpus"), [("eks-node-groups", 5), ("openshift", 2)])
def test_gpus_that_others_have_taken_are_inconclusive_at_once(platform, gpus):
    with new_site(platform=platform) as site:
        fill(site, gpus)
        skipped = site.command("run", GPU_SMOKE, "-Dhold.quiet=2s").ends(3).only
    assert skipped.skip_kind == "inconclusive"
    assert "shop/training" in skipped.message
    assert ("max node group size reached" in skipped.message) == (platform != "openshift")


@long
def test_the_autoscalers_words_are_quoted_though_the_group_has_a_full_node():
    with new_site(platform="eks-node-groups", faults=["cloud-quota"]) as site:
        avoiding = site.run(named("A group under"), "-Dexpect=cluster-autoscaler").ends(1).only
    assert "pod didn't trigger scale-up" in avoiding.message


@long
def test_lent_workers_are_disturbed_only_by_an_opt_in_and_put_back():
    def specs():
        return {node.name: node.spec for node in site.client.each(kinds.NODE)}

    with new_site(platform="openshift") as site:
        before, spare = site.inventory(), needing("spare-linux")
        assert {e.skip_kind for e in site.run(*spare).ends(3).run.scenarios} == {"not allowed"}
        was = specs()
        site.run(*spare, "-Dallow=disruptive", "-Deviction.large_image=large").passes()
        assert specs() == was
        assert not [name for name in site.inventory().keys() - before if "Pod " not in name]


@pytest.mark.long
def test_the_worker_that_a_killed_run_had_tainted_is_reopened_with_no_command():
    with new_site(platform="openshift") as site:
        run = site.run(named("A pod leaves when"), "-Dallow=disruptive")
        site.until(kinds.NODE, lambda nodes: any(node.tainted(MAINTENANCE) for node in nodes))
        run.process.send_signal(signal.SIGKILL)
        run.wait()
        site.until(kinds.NODE, lambda nodes: not any(node.tainted(MAINTENANCE) for node in nodes))
        site.until(kinds.NAMESPACE, lambda found: not found, labels="kubevet.dev/run")


RUSH = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: rush, namespace: shop}
spec:
  replicas: 12
  selector: {matchLabels: {app: rush}}
  template:
    metadata: {labels: {app: rush}}
    spec:
      nodeSelector: {kubernetes.azure.com/agentpool: user}
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: rush, ports: [{containerPort: 80, hostPort: 80}]}]
"""


@pytest.mark.long
def test_a_group_that_the_team_fills_meanwhile_is_inconclusive():
    with new_site(platform="aks", launch_delay=6) as site:
        running = site.run(named("The last workload leaves"), "-Dtimeouts.max=30s")
        site.until(kinds.EVENT, bool, fields="reason=TriggeredScaleUp")
        site.create(RUSH)
        assert running.ends(3).only.skip_kind == "inconclusive"


@long
def test_a_scenario_gives_the_groups_last_node_up_for_a_pod_of_the_teams():
    with new_site(platform="eks-node-groups") as site:
        fill(site, 4)
        running = site.run(named("A workload keeps its GPU$"), "-Dhold.quiet=60s")
        running.says("checking that it stays so")
        training = site.client.find(kinds.DEPLOYMENT, "training", "shop")
        site.client.patch(training, {"spec": {"replicas": 5}})
        assert "to Pod shop/training" in " ".join(running.ends(3).only.notes)


@long
def test_a_node_that_has_yet_to_join_is_named_and_counts_against_max_nodes():
    both = named("Background services do not"), named("The last workload leaves")
    words = GROUPS, "-Dlab.launch_delay=10m", "-Dtimeouts.max=3s", "-Dmax_nodes=1"
    done = kubevet("run", *words, *both).ends(1)
    assert "1 node with eks.amazonaws.com/nodegroup=workers had yet to join" in done.output
    assert "used up max_nodes" in done.run.scenarios[1].message


@long
def test_scenarios_in_turn_pass_where_emptied_nodes_are_parked_and_started_again():
    names = "A burst of work", "A group under cluster-autoscaler", "A GPU workload comes through"
    done = kubevet("run", "-Dlab.platform=aks", "-Dlab.launch_delay=5s", *map(named, names))
    (shrinking,) = (s for s in done.passes().run.scenarios if s.name.startswith(names[1]))
    (use,) = shrinking.usage
    assert use.began < use.until, "a node that is parked again counts from its start"
