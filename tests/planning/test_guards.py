"""From tags and a cluster to a plan."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from written import GPU_TAINT, ONE_GPU, instance

from kubevet.accelerators.choices import GPU_NODES, TEAM_GPU_POOL
from kubevet.accelerators.known import DEVICES
from kubevet.accelerators.own_pool import empty_pool
from kubevet.accelerators.vendors.nvidia import GPU
from kubevet.cluster.names import HOSTNAME
from kubevet.discovery.freezes import last_over
from kubevet.nodes import choices
from kubevet.planning.affordable import launch_limits
from kubevet.planning.demand import Declaration, DeclaredStep, Need, Use
from kubevet.planning.needs import PoolOptions
from kubevet.settings import validate


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ("requires.karpenter", "no node class"),
        ("requires.linux", "no node with"),
        ("requires.storage", "cleanup.storage_class"),
        ("requires.pod-eni", "no Amazon VPC CNI"),
        ("requires.spare-windows", "no Windows node that may be disturbed"),
        ("requires.large-image", "eviction.large_image"),
        ("requires.synthetic-nodes", "allow=synthetic-nodes"),
        ("requires.azure", "azure.selector"),
        ("disruptive", "allow=disruptive"),
        ("machines.11", "max_nodes"),
    ],
)
def test_an_empty_cluster_skips_with_the_reason(cluster, tags, words):
    assert words in cluster.plan(tags).skip


def test_what_is_expected_is_an_error_and_no_skip(cluster):
    plan = cluster.plan("requires.ec2", expect="karpenter")
    assert (plan.skip, plan.error.split(",")[0]) == ("", "The settings expect karpenter")


def test_an_unknown_capability_or_class_is_named(cluster):
    cluster.node_class()
    assert "Did you mean 'karpenter'?" in cluster.plan("requires.karpentr").error
    wrong = cluster.plan("requires.karpenter", machines={"node_class": "defalt"})
    assert "Did you mean 'default'?" in wrong.error


def test_a_plan_counts_nodes_and_names_their_kind(cluster):
    cluster.node_class()
    plan = cluster.plan("machines.2", empty_pool(GPU.shape))
    assert (plan.skip, plan.node_count, plan.locks) == ("", 2, set())
    assert plan.launches == ("any with an NVIDIA GPU, but g6f (up to 8 vCPUs)",)
    assert cluster.plan("read-only").node_count == 0


def test_large_hardware_needs_its_opt_in(cluster):
    cluster.node_class()
    efa = empty_pool(DEVICES["EFA interface"].shape)
    assert "allow=expensive" in cluster.plan("", efa).skip
    assert cluster.plan("", efa, allow="expensive").skip == ""


def test_a_team_pool_is_held_and_must_promise_cleanup(cluster):
    cluster.node_class()
    cluster.pool("eager")
    cluster.pool("steady", outer={"disruption": {"consolidateAfter": "Never"}})
    assert cluster.plan("requires.team-pool", cleanup={"pool": "eager"}).locks == {"pool-eager"}
    assert "Never" in cluster.plan("requires.team-pool", cleanup={"pool": "steady"}).skip


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ("reuse.first reuse.last", "exclude each other"),
        ("reuse.side-by-side machines.2", "is for one node"),
    ],
)
def test_reuse_tags_that_cannot_both_hold(cluster, tags, words):
    assert words in cluster.plan(tags).error


def with_karpenter(cluster):
    cluster.node_class()
    cluster.pool("general")


def with_a_node_group(cluster, further_status=""):
    cluster.node("worker", {"eks.amazonaws.com/nodegroup": "web"})
    entry = "nodeGroups: [{name: web, health: {cloudProviderTarget: 1, maxSize: 5}}]"
    metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    cluster.add(head | {"data": {"status": entry + further_status}})


def with_fixed_nodes(cluster):
    cluster.node("worker")


OWN = "a NodePool of its own, modelled on NodePool general"
GROUP = "nodes with eks.amazonaws.com/nodegroup=web"
WORKER = "1 existing node(s), which it disturbs, such as worker"
LENT = {"allow": "disruptive", "machines": {"selector": "kubernetes.io/os"}}


@pytest.mark.parametrize(
    ("write", "wanted", "settings", "source", "count", "locks"),
    [
        (with_karpenter, choices.ORDINARY, {}, OWN, 1, ""),
        (with_karpenter, choices.AUTOSCALED, {}, OWN, 1, ""),
        (with_karpenter, choices.DISRUPTIBLE, LENT, OWN, 1, ""),
        (
            with_karpenter,
            choices.CLEANUP_POOL,
            {},
            "the team's NodePool general",
            1,
            "pool-general",
        ),
        (with_a_node_group, choices.ORDINARY, {}, "any Linux node", 1, ""),
        (with_a_node_group, choices.AUTOSCALED, {}, f"new {GROUP}", 1, ""),
        (with_a_node_group, choices.AUTOSCALED_GROUP, {}, GROUP, 1, "node-group"),
        (with_a_node_group, choices.DISRUPTIBLE, {}, f"new {GROUP}", 1, ""),
        (with_a_node_group, choices.DISRUPTIBLE, LENT, WORKER, 0, "cluster"),
        (with_fixed_nodes, choices.DISRUPTIBLE, {"allow": "disruptive"}, WORKER, 0, "cluster"),
        (
            with_fixed_nodes,
            choices.SYNTHETIC_NODES,
            {"allow": "synthetic-nodes"},
            "synthetic nodes",
            0,
            "",
        ),
    ],
)
def test_which_source_serves_a_need(cluster, write, wanted, settings, source, count, locks):
    write(cluster)
    plan = cluster.plan("", wanted, **settings)
    assert (str(plan.nodes[wanted]), plan.node_count, plan.locks) == (
        source,
        count,
        {*locks.split()},
    )


@pytest.mark.parametrize(
    ("wanted", "settings", "use"),
    [
        ([choices.OWN_POOL], {}, Use.SHARED),
        ([choices.OWN_POOL], {"keep": True}, Use.PRIVATE),
        ([choices.OWN_POOL, choices.AUTOSCALED], {}, Use.EXCLUSIVE),
        ([choices.OWN_POOL, GPU_NODES], {}, Use.PRIVATE),
        ([replace(choices.OWN_POOL, pool=PoolOptions(expires_soon=True))], {}, Use.PRIVATE),
        ([choices.CLEANUP_POOL], {}, Use.PRIVATE),
    ],
)
def test_only_usual_pools_of_one_shape_are_shared(cluster, wanted, settings, use):
    with_karpenter(cluster)
    assert cluster.plan("", *wanted, **settings).use is use


def test_a_capability_that_does_not_suit_one_scenario_is_not_absent(cluster):
    cluster.node_class()
    assert (
        "The settings expect gpu-pool" in cluster.plan("", TEAM_GPU_POOL, expect="gpu-pool").error
    )
    cluster.pool("gpu", taints=[GPU_TAINT], requirements=[instance("family", "In", "p5")])
    for wanted in (GPU_NODES, TEAM_GPU_POOL):
        plan = cluster.plan("", wanted, expect=wanted.capability)
        assert ("allow=expensive" in plan.skip, plan.absent) == (True, set())


def test_a_missing_right_is_named(cluster):
    cluster.denied_resources.add("nodes/proxy")
    plan = cluster.plan("requires.kubelet-access")
    assert (plan.skip_kind, plan.absent) == ("not allowed", {"kubelet-access"})
    assert "get nodes/proxy; bind the kubevet-powerful role" in plan.skip


def test_a_step_that_changes_its_pool_skips_where_the_nodes_are_the_teams(cluster):
    with_karpenter(cluster)
    steps = [
        DeclaredStep("Given GPUs", Declaration(Need(), node_need=lambda _: GPU_NODES)),
        DeclaredStep("When it drifts", Declaration(Need(own_pool=True))),
    ]
    assert cluster.plan_steps(steps).skip == ""
    cluster.node("managed", {"eks.amazonaws.com/nodegroup": "ml"}, offers=ONE_GPU)
    assert '"When it drifts" needs a NodePool of its own' in cluster.plan_steps(steps).skip


@pytest.mark.parametrize(
    ("flag", "stays"),
    [
        ("--scale-down-enabled=false", True),
        ("--scale-down-unneeded-time=24h", True),
        ("--scale-down-delay-after-add=2h", True),
        ("--scale-down-utilization-threshold=0", True),
        ("--scale-down-utilization-threshold=0 --ignore-daemonsets-utilization", False),
        ("--scale-down-utilization-threshold=0.5", False),
        ("--scale-down-enabled=true", False),
        ("--scale-down-unneeded-time=1h", False),
        ("--scale-down-unneeded-time=soon", False),
    ],
)
def test_no_node_is_launched_that_cluster_autoscaler_would_keep(cluster, flag, stays):
    with_a_node_group(cluster)
    container = {"name": "main", "image": "cluster-autoscaler:v1", "args": ["--v", "4", flag]}
    spec = {"replicas": 1, "template": {"spec": {"containers": [container]}}}
    head = {"apiVersion": "apps/v1", "kind": "Deployment"}
    cluster.add(head | {"metadata": {"name": "scaler", "namespace": "ops"}, "spec": spec})
    for wanted in (choices.AUTOSCALED, choices.AUTOSCALED_GROUP):
        assert (flag in cluster.plan("", wanted).skip) == stays
        assert cluster.plan("", wanted, allow="expensive").skip == ""
    limits = launch_limits(cluster.facts(), validate({}), {}, is_tiny=True)
    assert (limits != [[]]) == stays
    assert all(each["key"] == HOSTNAME for term in limits for each in term)


@pytest.mark.parametrize("deletes", [True, False])
def test_no_node_is_launched_whose_disk_would_stay(cluster, deletes):
    cluster.node_class(blockDeviceMappings=[{"ebs": {"deleteOnTermination": deletes}}])
    cluster.pool("general")
    for wanted in (choices.OWN_POOL, choices.CLEANUP_POOL):
        assert ("deleteOnTermination" not in cluster.plan("", wanted).skip) == deletes
        assert cluster.plan("", wanted, allow="expensive").skip == ""


@pytest.mark.parametrize(("os", "stays"), [("linux", True), ("windows", False)])
def test_no_node_is_launched_that_a_daemon_set_would_keep(cluster, os, stays):
    cluster.node_class()
    linux = {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}
    cluster.pool("general", requirements=[linux])
    pod = {"containers": [{"name": "a", "image": "a"}], "nodeSelector": {"kubernetes.io/os": os}}
    template = {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}, "spec": pod}
    head = {"apiVersion": "apps/v1", "kind": "DaemonSet", "spec": {"template": template}}
    cluster.add(head | {"metadata": {"name": "agent", "namespace": "ops"}})
    assert ("DaemonSet ops/agent" in cluster.plan("", choices.CLEANUP_POOL).skip) == stays


@pytest.mark.parametrize(
    ("schedule", "duration", "is_long"),
    [
        ("0 8-22 * * mon-fri", "1h", True),
        ("*/10 * * * *", "10m", True),
        ("0 9 * * mon-fri", "12h", True),
        ("0 9 * * *", "1h", False),
        ("0 * * * *", "30m", False),
    ],
)
def test_short_freezes_that_follow_one_another_count_as_one(schedule, duration, is_long):
    budgets = [{"nodes": "0", "schedule": schedule, "duration": duration}]
    for hour in (3, 9, 22):
        assert last_over(budgets, 3600, datetime(2027, 1, 4, hour, 20, tzinfo=UTC)) == is_long


@pytest.mark.parametrize(
    ("health", "scale_down", "stays"),
    [
        ("Healthy", "{status: NoCandidates}", True),
        ("Healthy", "{status: NoCandidates, lastProbeTime: null}", True),
        ("Healthy", "{status: NoCandidates, lastProbeTime: '2026-12-26T09:07:24Z'}", False),
        ("Unhealthy", "{status: NoCandidates}", False),
    ],
)
def test_a_managed_autoscalers_status_shows_that_it_keeps_nodes(cluster, health, scale_down, stays):
    whole = f"""
clusterWide:
  health: {{status: {health}, lastProbeTime: '2026-12-26T09:07:24Z'}}
  scaleDown: {scale_down}
"""
    with_a_node_group(cluster, whole)
    assert ("would stay" in cluster.plan("", choices.AUTOSCALED_GROUP).skip) == stays
