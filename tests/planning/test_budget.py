"""How many nodes pods may take, which launches they may cause, and where they could run."""

import math
from fractions import Fraction
from functools import partial

import pytest
import yaml
from written import GPU_TAINT, ONE_GPU, instance

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL, ZONE
from kubevet.cluster.selectors import REQUIRED, wants_node
from kubevet.discovery.placement import placement_of
from kubevet.errors import NotAllowed
from kubevet.manifests.manifest import ManifestPath
from kubevet.planning.affordable import (
    launch_limits,
    require_affordable_place,
    require_small_claim,
    require_small_pod,
)
from kubevet.planning.defaults import CLASS_ANNOTATION
from kubevet.planning.demand import Declaration, DeclaredStep, Need
from kubevet.planning.room import room_for
from kubevet.planning.sizing import nodes_for
from kubevet.run.demands import steps_demand
from kubevet.settings import validate

CPUS = "karpenter.k8s.aws/instance-cpu"


def template(requests=None, **spec):
    container = {"name": "c", "resources": {"requests": requests or {}}}
    return {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [container], **spec}}


def workload(kind="Deployment", **spec):
    return {"kind": kind, "metadata": {"name": "a"}, "spec": spec}


def apart(app):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}}
    return {"podAntiAffinity": {REQUIRED: [term]}}


BY_ZONE = {"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {}}
BY_TYPE = BY_ZONE | {"topologyKey": "node.kubernetes.io/instance-type"}
DISKS = [{"metadata": {"name": f"disk-{number}"}} for number in range(9)]
JOBS = [{"replicas": 2, "template": {"spec": {"parallelism": 3, "template": template(ONE_GPU)}}}]
GROUP = {"size": 3, "leaderTemplate": template(), "workerTemplate": template(ONE_GPU)}


@pytest.mark.parametrize(
    ("manifest", "nodes"),
    [
        (workload(replicas=2, template=template()), Fraction(1, 5)),
        (workload(replicas=300, template=template()), 30),
        (workload(replicas=12, template=template({"cpu": "40"})), 12),
        (workload(replicas=6, template=template({"cpu": "500m"})), 2),
        (workload(replicas=6, template=template({"memory": "2Gi"})), 6),
        (workload(replicas=3, template=template(affinity=apart("a"))), 3),
        (workload(replicas=3, template=template(affinity=apart("b"))), Fraction(3, 10)),
        (workload(replicas=12, template=template(topologySpreadConstraints=[BY_ZONE])), 6),
        (workload(replicas=12, template=template(topologySpreadConstraints=[BY_TYPE])), 12),
        (workload("StatefulSet", replicas=5, template=template(), volumeClaimTemplates=DISKS), 5),
        (workload("Job", parallelism=9, completions=2, template=template(ONE_GPU)), 2),
        (workload("JobSet", replicatedJobs=JOBS), 6),
        (workload("LeaderWorkerSet", replicas=2, leaderWorkerTemplate=GROUP), Fraction(21, 5)),
        (workload("DaemonSet", template=template(ONE_GPU)), 0),
    ],
)
def test_the_nodes_that_a_workload_may_take(manifest, nodes):
    assert nodes_for([manifest]) == nodes


def test_a_workload_that_avoids_another_shares_no_node_with_it():
    avoided = template()
    avoided["metadata"] = {"labels": {"app": "b"}}
    both = [workload(template=template(affinity=apart("b"))), workload(template=avoided)]
    assert 1 < nodes_for(both) <= 2


def test_pods_that_choose_different_nodes_share_none():
    choices = ({"type": each} for each in "aabc")
    assert nodes_for([workload(template=template(nodeSelector=each)) for each in choices]) == 3


@pytest.mark.parametrize(
    "choose",
    [
        lambda key: {"template": template(tolerations=[{"key": key, "operator": "Exists"}])},
        lambda key: {"template": template(affinity={"podAffinity": apart(key)["podAntiAffinity"]})},
        lambda key: {
            "template": template(),
            "volumeClaimTemplates": [
                {"metadata": {"name": "d"}, "spec": {"storageClassName": key}}
            ],
        },
        lambda key: {
            "template": template(),
            "volumeClaimTemplates": [
                {"metadata": {"name": "d", "annotations": {CLASS_ANNOTATION: key}}, "spec": {}}
            ],
        },
        lambda key: {"template": template(schedulerName=key)},
        lambda key: {"template": template(topologySpreadConstraints=[{"topologyKey": key}])},
    ],
    ids=["tolerations", "neighbours", "storage classes", "annotation", "scheduler", "spread"],
)
def test_whatever_may_send_pods_to_different_nodes_counts(choose):
    assert nodes_for([workload(**choose(each)) for each in "xyzz"]) == 3


def test_pods_that_prefer_different_nodes_share_none():
    def preferring(kind):
        wish = {"matchExpressions": [{"key": "type", "operator": "In", "values": [kind]}]}
        wishes = {"preferredDuringSchedulingIgnoredDuringExecution": [{"preference": wish}]}
        return workload(template=template(affinity={"nodeAffinity": wishes}))

    assert nodes_for([preferring(each) for each in "abc"]) == 3


@pytest.mark.parametrize(
    "asked",
    [{"exactly": {"count": 4}}, {"allocationMode": "All"}, {"firstAvailable": [{"count": 2}]}],
)
def test_a_claim_for_several_devices_needs_the_opt_in(asked):
    def claim(request):
        return workload("ResourceClaimTemplate", spec={"devices": {"requests": [request]}})

    require_small_claim(validate({}), claim({"exactly": {"count": 1}}), "it")
    with pytest.raises(NotAllowed, match="allow=expensive"):
        require_small_claim(validate({}), claim(asked), "it")


def test_a_limit_ranges_defaults_count():
    limits = workload("LimitRange", limits=[{"type": "Container", "default": {"cpu": "12"}}])
    assert nodes_for([workload(replicas=14, template=template()), limits]) == 14
    assert nodes_for([workload(replicas=10, template=template({"cpu": "1m"})), limits]) == 1


@pytest.mark.parametrize(("duration", "affordable"), [("30m", True), ("8h", False)])
def test_a_long_scheduled_freeze_would_keep_a_node(cluster, duration, affordable):
    freeze = {"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": duration}
    cluster.node_class()
    cluster.pool("office", outer={"disruption": {"budgets": [freeze]}})
    assert (launch_limits(cluster.facts(), validate({}), {}, is_tiny=True) == [[]]) == affordable


def test_an_autoscaler_counts_at_its_maximum():
    target = {"kind": "Deployment", "name": "a"}
    scaler = workload("HorizontalPodAutoscaler", scaleTargetRef=target, maxReplicas=7)
    assert nodes_for([workload(template=template(ONE_GPU)), scaler]) == 7


@pytest.mark.parametrize("requests", [{"cpu": "40"}, {"memory": "200Gi"}, {"nvidia.com/gpu": "4"}])
def test_a_pod_for_a_large_instance_needs_the_opt_in(cluster, requests):
    pod = kinds.POD(template(requests))
    with pytest.raises(NotAllowed, match="allow=expensive"):
        require_small_pod(cluster.facts(), validate({}), pod, "it")
    require_small_pod(cluster.facts(), validate({"allow": "expensive"}), pod, "it")


@pytest.fixture
def pools(cluster):
    cluster.node_class()
    cluster.pool("general", requirements=[instance("category", "In", "c", "m")])
    cluster.pool("gpu", taints=[GPU_TAINT], labels={"team": "ml"}, outer={"limits": ONE_GPU})
    ordinary = [instance("category", "In", "r")]
    frozen = {"karpenter.sh/do-not-disrupt": "true"}
    cluster.pool("frozen", requirements=ordinary, annotations=frozen)
    return cluster


@pytest.mark.parametrize(
    ("labels", "is_tiny", "allowed"),
    [
        ({POOL: "general", CPUS: "8"}, False, True),
        ({POOL: "general", CPUS: "48"}, False, False),
        ({POOL: "frozen", CPUS: "2"}, True, False),
        ({POOL: "frozen", "kubernetes.io/hostname": "there"}, True, True),
        ({}, True, True),
    ],
)
def test_a_pod_on_any_node_causes_no_large_or_lasting_launch(pools, labels, is_tiny, allowed):
    pools.node("there", {POOL: "frozen"})
    limits = launch_limits(pools.facts(), validate({}), {}, is_tiny=is_tiny)
    terms = [{"matchExpressions": each} for each in limits]
    spec = {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}
    assert wants_node(spec, labels | {"karpenter.k8s.aws/instance-category": "m"}) == allowed


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        ({POOL: "frozen"}, "would stay"),
        ({POOL: "general", CPUS: "48"}, "only large"),
        ({POOL: "general", "node.kubernetes.io/instance-type": "m5.24xlarge"}, "only large"),
    ],
)
def test_a_pod_that_selects_a_large_or_lasting_node_needs_the_opt_in(pools, selector, words):
    pod = kinds.POD(template(nodeSelector=selector))
    with pytest.raises(NotAllowed, match=words):
        require_affordable_place(pools.facts(), validate({}), pod)


@pytest.mark.parametrize(
    ("spec", "requests", "names"),
    [
        ("{}", {}, "frozen general"),
        ("{}", ONE_GPU, ""),
        ("tolerations: [{key: nvidia.com/gpu, operator: Exists}]", ONE_GPU, "gpu"),
        ("{nodeSelector: {team: ml}, tolerations: [{operator: Exists}]}", {}, "gpu"),
        ("nodeSelector: {team: web}", {}, ""),
        ("nodeSelector: {karpenter.sh/nodepool: gone}", {}, ""),
        ("nodeSelector: {eks.amazonaws.com/nodegroup: gone}", {}, ""),
        ("nodeSelector: {karpenter.k8s.aws/instance-category: r}", {}, "frozen"),
        ("nodeSelector: {topology.kubernetes.io/zone: b}", {}, "frozen? general?"),
        ("nodeName: gone", {}, ""),
    ],
)
def test_the_pools_that_could_take_a_pod(pools, spec, requests, names):
    found = placement_of(pools.facts(), kinds.POD(template(requests, **yaml.safe_load(spec))))
    suited = [*(pool.name for pool in found.pools), *(f"{p.name}?" for p in found.likely_pools)]
    assert (" ".join(sorted(suited)), found.in_unseen_group) == (names, False)


@pytest.mark.parametrize(
    ("of_pool", "of_pod", "zones"),
    [(None, None, math.inf), ("ab", None, 2), ("ab", "b", 1)],
)
def test_the_zones_that_a_pod_could_get(cluster, of_pool, of_pod, zones):
    cluster.node_class()
    listed = [{"key": ZONE, "operator": "In", "values": [*of_pool]}] if of_pool else []
    cluster.pool("general", requirements=listed)
    pod = kinds.POD(template(nodeSelector={ZONE: of_pod} if of_pod else {}))
    assert placement_of(cluster.facts(), pod).domains(pod, ZONE) == zones


def nodes_in(cluster, requests, replicas=20):
    manifest = workload(replicas=replicas, template=template(requests))
    return nodes_for([manifest], partial(room_for, cluster.facts()))


@pytest.mark.parametrize(("in_use", "nodes"), [(0, 10), (3, 20)])
def test_the_daemon_sets_in_use_take_their_part_of_each_node(cluster, in_use, nodes):
    cluster.pool("general")
    daemon = cluster.daemon_set("agent", "agent", **template({"cpu": "500m"})["spec"])
    daemon.status["desiredNumberScheduled"] = in_use
    assert nodes_in(cluster, {"cpu": "750m"}) == nodes


GROUP_LABEL = "eks.amazonaws.com/nodegroup"


@pytest.mark.parametrize(
    ("offers", "taints", "requests", "nodes"),
    [
        ({"pods": "29"}, [], {}, 2),
        ({"pods": "5"}, [], {}, 5),
        ({"pods": "4"}, [GPU_TAINT], {}, 2),
        ({"memory": "1400Mi"}, [], {"memory": "1Gi"}, 20),
        ({"cpu": "940m"}, [], {"cpu": "500m"}, 20),
    ],
)
def test_the_smallest_group_that_suits_a_pod_decides(cluster, offers, taints, requests, nodes):
    cluster.node("large", {GROUP_LABEL: "large"}, offers={"cpu": "8"})
    cluster.node("tiny", {GROUP_LABEL: "tiny"}, taints, offers)
    cluster.daemon_set("agent", "agent")
    cluster.daemon_set("for-gpus", "x", nodeSelector={"gpu": "true"})
    assert nodes_in(cluster, requests) == nodes


@pytest.mark.parametrize(
    ("kubelet", "requirements", "nodes"),
    [
        ({}, [], 2),
        ({"maxPods": 5}, [], 4),
        ({}, [instance("size", "In", "micro")], 5),
        ({}, [instance("size", "In", "micro", "xlarge")], 2),
        ({}, [instance("memory", "Lt", "1025")], 10),
    ],
)
def test_a_node_pool_has_small_nodes_only_if_it_must(cluster, kubelet, requirements, nodes):
    cluster.node_class(kubelet=kubelet)
    cluster.pool("general", requirements=requirements)
    cluster.node("micro", {POOL: "general"}, offers={"pods": "4"})
    assert nodes_in(cluster, {"memory": "300Mi"}) == nodes


@pytest.mark.parametrize(
    ("pods", "reserved", "skip"), [(110, 2, ""), (4, 5, ""), (1, 0, "20 nodes")]
)
def test_a_plan_reserves_the_nodes_of_this_cluster(cluster, tmp_path, pods, reserved, skip):
    cluster.node("tiny", {GROUP_LABEL: "tiny"}, offers={"pods": str(pods)})
    deployment = workload(replicas=20, template=template()) | {"apiVersion": "apps/v1"}
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(deployment))
    step = DeclaredStep("", Declaration(Need(pods=True)), {"path": ManifestPath("a.yaml")})
    plan = cluster.planner().plan(steps_demand([step], [], tmp_path, validate({})))
    assert (plan.node_count, plan.error) == (reserved, "")
    assert skip in plan.skip
