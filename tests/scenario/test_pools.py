"""What each source of nodes asks of the cluster, once its plan is carried out."""

import json
from dataclasses import replace

import pytest
from hamcrest import equal_to
from proxy import TroubleProxy
from sites import until
from written import GPU_TAINT, ONE_GPU, READY, instance

from kubevet.accelerators.choices import GPU_NODES, TEAM_GPU_GROUP, TEAM_GPU_POOL
from kubevet.accelerators.known import DEVICES
from kubevet.accelerators.requests import request_for
from kubevet.accelerators.vendors.nvidia import GPU
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.cluster.names import INSTANCE_TYPE, OS
from kubevet.cluster.selectors import reaches
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.inventory import ApiInventory
from kubevet.discovery.shapes import GENERAL
from kubevet.errors import Absent, Inconclusive
from kubevet.nodes.choices import CLEANUP_POOL, DISRUPTIBLE, OWN_POOL
from kubevet.nodes.existing import OneNode
from kubevet.nodes.node_group import Selected
from kubevet.platforms.eks.names import EC2_CLASS
from kubevet.platforms.known import PLATFORMS
from kubevet.report import record
from kubevet.run.failures import explain
from kubevet.scenario.providing import provide_nodes
from kubevet.scenario.sweep import release_all

NVIDIA, NEURON = GPU.shape, DEVICES["Neuron device"].shape


def own_pool(box, shape=GENERAL):
    provide_nodes(box, replace(OWN_POOL, shape=shape))
    return box.node_set


@pytest.fixture
def provided(bare):
    """Return a sandbox with the nodes for a need. Its Leases are given up afterwards."""
    boxes = []

    def provide(wanted, **settings):
        boxes.append(bare.sandbox(**settings))
        provide_nodes(boxes[-1], wanted)
        return boxes[-1]

    yield provide
    for box in boxes:
        assert release_all(bare.client, box.session.id, 60) == []


def template_of(pool):
    return pool.pools[0].spec["template"]


def required(pool):
    return {
        (each["key"].rpartition("/")[2], each["operator"]): each.get("values")
        for each in template_of(pool)["spec"]["requirements"]
    }


def test_only_the_scenarios_pods_reach_its_pool_which_is_small_and_expires(bare):
    bare.node_class()
    box = bare.sandbox(2, lifetime="10m")
    pool = own_pool(box, GENERAL)
    spec, labels = template_of(pool)["spec"], {"karpenter.sh/nodepool": pool.name}
    assert reaches(pool.place(), labels, spec["taints"])
    assert not reaches({}, labels, spec["taints"])
    assert not reaches(pool.place(), {"karpenter.sh/nodepool": "default"}, [])
    assert spec["nodeClassRef"]["name"] == "default"
    assert required(pool)["instance-cpu", "Lt"] == ["9"]
    assert required(pool)["arch", "In"] == ["amd64"]
    assert pool.pools[0].spec["limits"] == {"cpu": 16, "nodes": 2}
    assert 0 < int(spec["expireAfter"].removesuffix("s")) <= 600


@pytest.mark.parametrize(
    ("hardware", "image"),
    [(NVIDIA, "al2023@latest"), (replace(NVIDIA, image="bottlerocket"), "bottlerocket@latest")],
)
def test_another_image_goes_into_a_copy_of_the_class(bare, hardware, image):
    theirs = bare.node_class(image="ami-0pinned", amiFamily="AL2023")
    pool = own_pool(bare.sandbox(gpu={"systems": "bottlerocket"}), hardware)
    assert template_of(pool)["spec"]["nodeClassRef"]["name"] == pool.name
    assert pool.node_class.spec["amiSelectorTerms"] == [{"alias": image}]
    assert bare.client.find(EC2_CLASS, "default").version == theirs.version


STARTUP = {"key": "node.cilium.io/agent-not-ready", "effect": "NoExecute"}


@pytest.mark.parametrize("count", [1, 8])
def test_our_own_limit_on_size_excuses_a_request_for_several_gpus(bare, count):
    bare.node_class()
    pool = own_pool(box := bare.sandbox(), NVIDIA)
    box.apply("pod", name="it", limits={GPU.resource: count})
    until(bare.client, kinds.POD, lambda pods: pods[0].unschedulable, box.namespace)
    box.refresh()
    assert ("allow=expensive" in str(pool.excuse("claim-made"))) == (count > 1)


def test_a_gpu_pool_is_modelled_on_the_teams(bare):
    bare.node_class()
    bare.node_class("for-gpus", image="ami-0nvidia", amiFamily="AL2023")
    wanted = [
        instance("family", "In", "g5g") | {"minValues": 1},
        {"key": "kubernetes.io/arch", "operator": "In", "values": ["arm64"]},
        {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot"]},
    ]
    options = {"requirements": wanted, "taints": [GPU_TAINT], "startupTaints": [STARTUP]}
    bare.pool("gpu", "for-gpus", labels={"team": "ml"}, **options)
    pool = own_pool(bare.sandbox(machines={"node_class": "default"}), NVIDIA)
    spec = template_of(pool)["spec"]
    assert spec["nodeClassRef"]["name"] == "for-gpus"
    assert template_of(pool)["metadata"]["labels"]["team"] == "ml"
    assert [taint["key"] for taint in spec["taints"]] == ["nvidia.com/gpu", "kubevet.dev/pool"]
    assert spec["startupTaints"] == [STARTUP]
    assert [required(pool)[key, "In"] for key in ("instance-family", "arch", "capacity-type")] == [
        ["g5g"],
        ["arm64"],
        ["spot"],
    ]
    assert "minValues" not in str(spec)
    labels = {"karpenter.sh/nodepool": pool.name}
    assert reaches(pool.place(), labels, spec["taints"])
    assert not reaches(pool.place(), labels, [*spec["taints"], STARTUP])


def test_an_ordinary_pool_takes_the_start_up_taints_whose_agents_can_reach_it(bare):
    bare.node_class()
    picky = {"key": "example.com/agent", "effect": "NoSchedule"}
    bare.pool(
        "general", startupTaints=[STARTUP, picky], requirements=[instance("family", "In", "t3")]
    )
    bare.daemon_set("agent", "agent", tolerations=[{"key": picky["key"], "operator": "Exists"}])
    box = bare.sandbox()
    pool = own_pool(box)
    assert template_of(pool)["spec"]["startupTaints"] == [STARTUP]
    assert required(pool)["instance-family", "In"] == ["t3"]
    assert "lack the start-up taint example.com/agent:NoSchedule" in box.notes[0].text


@pytest.mark.parametrize(
    ("section", "hardware", "kept"),
    [
        ("machines", NVIDIA, False),
        ("machines", NEURON, False),
        ("gpu", NVIDIA, True),
        ("gpu", NEURON, False),
    ],
)
def test_a_pinned_image_is_trusted_only_for_what_it_was_named_for(bare, section, hardware, kept):
    bare.node_class("pinned", image="ami-0pinned", amiFamily="AL2023")
    pool = own_pool(bare.sandbox(**{section: {"node_class": "pinned"}}), hardware)
    assert pool.node_class.spec["amiSelectorTerms"] == [
        {"id": "ami-0pinned"} if kept else {"alias": "al2023@latest"}
    ]


def test_the_architecture_is_one_that_the_class_has_an_image_for(bare):
    arm = {"key": "kubernetes.io/arch", "operator": "In", "values": ["arm64"]}
    bare.node_class(status={"amis": [{"id": "ami-0arm", "requirements": [arm]}]})
    assert required(own_pool(bare.sandbox()))["arch", "In"] == ["arm64"]
    with pytest.raises(Absent, match="needs amd64 nodes, and EC2NodeClass default has no image"):
        own_pool(bare.sandbox(), NEURON)


def test_the_cpu_limit_leaves_room_for_no_more_nodes_than_the_scenario_may_launch(bare):
    bare.node_class()
    box = bare.sandbox(2)
    pool = own_pool(box)
    limits = []
    for name in ("first", "second"):
        metadata = {"name": name, "labels": {"karpenter.sh/nodepool": pool.name}}
        head = {"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata}
        bare.add(head | {"status": READY | {"capacity": {"cpu": "2"}}})
        box.refresh()
        box.eventually(lambda: 1, equal_to(1), within="reaction")
        limits.append(bare.client.find(kinds.NODE_POOL, pool.name).spec["limits"]["cpu"])
    assert limits == [2 + 8, 2 + 2]


def test_someone_elses_pod_excuses_a_surplus_node_but_no_broken_plugin(bare):
    bare.node_class()
    box = bare.sandbox()
    pool = own_pool(box, NVIDIA)
    bare.node("ours", {"karpenter.sh/nodepool": pool.name})
    box.refresh()
    assert pool.excuse("launch-needed") is None
    bare.add("""
        {apiVersion: v1, kind: Pod, metadata: {name: theirs, namespace: default},
         spec: {nodeName: ours, containers: [{name: main, image: i}]}}
    """)
    assert "inconclusive, since Pod default/theirs uses our node" in str(
        pool.excuse("launch-needed")
    )
    assert pool.excuse("plugin-running") is None


@pytest.mark.parametrize(
    ("moved", "reason", "counts"),
    [
        (False, "Underutilized", False),
        (True, "Underutilized", True),
        (True, "Drifted", False),
        (True, "", False),
    ],
)
def test_an_older_node_stands_for_ours_only_if_karpenter_moved_its_pods_onto_ours(
    bare, provided, moved, reason, counts
):
    def node_claim(name, reason=""):
        head = {"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim"}
        metadata = {"name": name, "labels": {"karpenter.sh/nodepool": "team"}}
        chosen = [{"type": "DisruptionReason", "status": "True", "reason": reason}] * bool(reason)
        status = {"nodeName": name, "conditions": chosen}
        return bare.add(head | {"metadata": metadata, "status": status})

    def pod(namespace):
        spec = {"nodeName": "ours", "containers": [{"name": "main", "image": "any"}]}
        metadata = {"name": "pod", "namespace": namespace}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    older, _ = node_claim("older", reason), bare.pool("team")
    box = provided(CLEANUP_POOL, allow="expensive")
    pool = box.node_set
    node_claim("ours")
    bare.node("ours", {"karpenter.sh/nodepool": "team"})
    box.pods("any")
    until(bare.client, kinds.SERVICE_ACCOUNT, bool, box.namespace)
    for namespace in [box.namespace, *["default"] * moved]:
        bare.add(pod(namespace))
    bare.client.delete(older)
    box.refresh()
    pool.nodes()
    assert [each.name for each in pool.node_claims()] == ["ours"]
    assert pool.gave_back_another() == counts


@pytest.mark.parametrize("interrupted", ["ours", "another"])
def test_a_spot_interruption_excuses_a_failure_only_on_our_node(bare, tmp_path, interrupted):
    box = bare.sandbox(reports=str(tmp_path))
    box.pods("any")
    until(bare.client, kinds.SERVICE_ACCOUNT, bool, box.namespace)
    spec = {"nodeName": bare.node("ours").name, "containers": [{"name": "main", "image": "any"}]}
    metadata = {"name": "pod", "namespace": box.namespace}
    bare.add({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    event = {"reason": "SpotInterrupted", "involvedObject": {"kind": "Node", "name": interrupted}}
    metadata = {"name": "spot", "namespace": "default"}
    bare.add({"apiVersion": "v1", "kind": "Event", "metadata": metadata} | event)
    box.refresh()
    step = record.Step(keyword="Then", type="then", text="the workload runs", line=2)
    _, excuse = explain(box, record.Scenario(name="s", file="f", line=1), [step], AssertionError())
    assert isinstance(excuse, Inconclusive) == (interrupted == "ours")


@pytest.mark.parametrize(("allow", "large"), [("", False), ("expensive", True)])
def test_a_pod_asks_the_teams_pool_for_a_small_instance(bare, provided, allow, large):
    bare.pool("gpu", taints=[GPU_TAINT])
    place = provided(TEAM_GPU_POOL, allow=allow).node_set.place()
    labels = {"karpenter.sh/nodepool": "gpu", "karpenter.k8s.aws/instance-cpu": "16"}
    labels["karpenter.k8s.aws/instance-category"] = "g"
    assert reaches(place, labels, [GPU_TAINT])
    for more in (
        {"karpenter.k8s.aws/instance-cpu": "48"},
        {"karpenter.k8s.aws/instance-category": "p"},
        {"karpenter.k8s.aws/instance-category": "unheard-of"},
    ):
        assert reaches(place, labels | more, [GPU_TAINT]) == large


@pytest.mark.parametrize(
    "key",
    [
        "efs.csi.aws.com/agent-not-ready",
        "readiness.k8s.io/cni",
        "maintenance",
        "example.com/declared",
    ],
)
def test_a_start_up_or_condition_taint_is_never_tolerated(bare, provided, key):
    taint = {"key": key, "effect": "NoExecute"}
    bare.pool("other", startupTaints=[taint | {"key": "example.com/declared"}])
    node = bare.node("n", taints=[GPU_TAINT, taint])
    place = provided(TEAM_GPU_GROUP).node_set.place()
    assert reaches(place, node.labels, [GPU_TAINT])
    assert not reaches(place, node.labels, [taint])


def test_a_stray_taint_on_a_node_of_the_teams_pool_is_not_tolerated(bare, provided):
    stray = {"key": "example.com/broken", "effect": "NoSchedule"}
    bare.pool("gpu", taints=[GPU_TAINT])
    node = bare.node("n", {"karpenter.sh/nodepool": "gpu"}, [GPU_TAINT, stray])
    place = provided(TEAM_GPU_POOL, allow="expensive").node_set.place()
    assert not reaches(place, node.labels, [stray])


def scaled_groups(bare, *names):
    entries = [{"name": name, "health": {"maxSize": 3}} for name in names]
    metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    data = {"status": json.dumps({"nodeGroups": entries})}
    bare.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})


@pytest.mark.parametrize(
    ("objections", "kind"),
    [
        ("2 node(s) didn't match Pod's node affinity/selector", "not allowed"),
        ("1 Insufficient nvidia.com/gpu, 1 node(s) didn't match Pod's node aff", "not allowed"),
        ("2 Insufficient nvidia.com/gpu", "not offered"),
    ],
)
def test_an_empty_group_that_may_be_large_is_a_skip_that_names_the_opt_in(
    bare, provided, objections, kind
):
    scaled_groups(bare, "one", "two")
    group = provided(TEAM_GPU_GROUP).node_set
    for name, small in (("g5.xlarge", True), ("g5.48xlarge", False)):
        assert reaches(group.place(), {OS: "linux", INSTANCE_TYPE: name}, []) == small
    pod = kinds.POD({"spec": {"containers": [{"resources": {"requests": ONE_GPU}}]}})
    verdict = kinds.EVENT({"message": f"pod didn't trigger scale-up: {objections}"})
    skip = group._why_no_group_suits(pod, verdict)
    assert (skip.kind, "allow=expensive" in str(skip)) == (kind, kind == "not allowed")


def test_a_large_group_that_has_emptied_since_the_run_began_needs_the_opt_in(bare):
    scaled_groups(bare, "gpu")
    node = bare.node("n", {"eks.amazonaws.com/nodegroup": "gpu"}, offers=ONE_GPU | {"cpu": "96"})
    box, planned = bare.sandbox(), bare.nodes(TEAM_GPU_GROUP)
    assert box.facts.groups
    bare.client.delete(node)
    with pytest.raises(Absent, match="allow=expensive"):
        Selected(box, planned.scaled)


def test_slices_are_asked_for_by_their_own_name(bare, provided):
    bare.node("sliced", offers={"nvidia.com/mig-1g.10gb": "7"})
    request = request_for(GPU, provided(GPU_NODES))
    assert request.pod_values(1) == {"limits": {"nvidia.com/mig-1g.10gb": 1}}


def test_a_system_node_is_never_disturbed(bare):
    with pytest.raises(Absent, match="never disturbed"):
        OneNode(bare.sandbox(), bare.node("small", {"node-role.kubernetes.io/infra": ""}))


def test_a_worker_that_has_left_service_since_the_plan_is_not_disturbed(bare):
    small, large = bare.node("small", memory="1Gi"), bare.node("large")
    planned = bare.nodes(DISRUPTIBLE, allow="disruptive")
    bare.client.patch(small, {"spec": {"unschedulable": True}})
    assert [node.name for node in planned.provide(bare.sandbox()).nodes()] == ["large"]
    bare.client.delete(large)
    with pytest.raises(Inconclusive, match="out of service"):
        planned.provide(bare.sandbox())


def test_the_facts_ask_nothing_twice(bare, plane_with_custom_kinds):
    bare.node("n", offers=ONE_GPU)
    with TroubleProxy(plane_with_custom_kinds) as proxy:
        client = Client(Connection(proxy.cluster, plane_with_custom_kinds.user)).contact()
        inventory = ApiInventory(client)
        for facts in (ClusterFacts(inventory, PLATFORMS), ClusterFacts(inventory, PLATFORMS)):
            assert facts.present and facts.groups
    asked = [(each.path, *each.query.items()) for each in proxy.seen]
    assert len(asked) == len(set(asked))


@pytest.mark.parametrize(
    ("builds", "deadline"), [(True, "driver_install"), (False, "provisioning")]
)
def test_a_pod_waits_longer_where_an_operator_builds_the_driver(bare, builds, deadline):
    bare.node_class()
    bare.operator(driver={"enabled": builds})
    assert own_pool(bare.sandbox(), NVIDIA).deadline == deadline
