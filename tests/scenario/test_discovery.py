"""What is found with no settings, and what a run then may and may not do."""

from dataclasses import replace

import pytest
from bare import GPU_TAINT, ONE_GPU, instance
from proxy import TroubleProxy

from kubevet.accelerators import capabilities, team
from kubevet.accelerators.known import ACCELERATORS, NEURON, NVIDIA
from kubevet.accelerators.requests import request_for
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.cluster.selectors import reaches
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.groups import GroupName, PoolName
from kubevet.discovery.shapes import GENERAL
from kubevet.errors import Absent
from kubevet.nodes.existing import OneNode
from kubevet.nodes.node_group import Selected
from kubevet.nodes.team_pool import TeamPool
from kubevet.planning import choices
from kubevet.platforms.eks import instances
from kubevet.platforms.known import PLATFORMS
from kubevet.settings import validate

TYPE = "node.kubernetes.io/instance-type"
GROUP = "eks.amazonaws.com/nodegroup"
BOTTLEROCKET = replace(NVIDIA, image="bottlerocket")
NEVER = {"disruption": {"consolidateAfter": "Never"}}


def pool_with(*requirements):
    return kinds.NODE_POOL({"spec": {"template": {"spec": {"requirements": [*requirements]}}}})


def types(*names):
    return {"key": TYPE, "operator": "In", "values": [*names]}


@pytest.mark.parametrize(
    ("requirements", "accelerators", "cpus"),
    [
        ([], "", 0),
        ([instance("category", "In", "c", "m", "r")], "", 0),
        ([instance("gpu-count", "DoesNotExist")], "", 0),
        ([instance("category", "NotIn", "g", "p")], "", 0),
        ([instance("category", "In", "g", "p")], "nvidia", 0),
        ([instance("gpu-count", "Gt", "0")], "nvidia", 0),
        ([instance("category", "In", "g"), instance("gpu-manufacturer", "In", "amd")], "amd", 0),
        ([instance("family", "In", "inf2", "g5")], "neuron nvidia", 0),
        ([instance("accelerator-count", "Exists")], "neuron", 0),
        ([types("g5.12xlarge", "g6.4xlarge")], "nvidia", 16),
        ([instance("family", "In", "g5"), instance("cpu", "Gt", "16")], "nvidia", 32),
        ([instance("family", "In", "p5", "p4d")], "nvidia", 256),
        ([instance("gpu-name", "In", "h100")], "nvidia", 256),
        ([types("dl1.24xlarge")], "gaudi", 256),
    ],
)
def test_what_a_pools_requirements_say(requirements, accelerators, cpus):
    pool = pool_with(*requirements)
    assert sorted(instances.accelerators_in(pool)) == accelerators.split()
    assert instances.fewest_cpus(pool) == cpus


def test_a_gpu_pool_is_known_by_any_sign_and_each_gets_a_row(bare):
    bare.node_class()
    bare.pool("by-taint", taints=[GPU_TAINT])
    bare.pool("by-limit", outer={"limits": ONE_GPU, "weight": 9})
    bare.pool("by-node")
    bare.node("n", {"karpenter.sh/nodepool": "by-node"}, offers=ONE_GPU)
    bare.pool("no-gpus", outer={"limits": {"nvidia.com/gpu": "0"}})
    bare.pool("chips", requirements=[instance("family", "In", "inf2")])
    facts = bare.facts()
    assert capabilities.each_gpu_pool(facts) == [
        ["the team's own GPU pool"],
        ['the team\'s own GPU pool "by-node"'],
        ['the team\'s own GPU pool "by-taint"'],
    ]
    assert capabilities.each_other_accelerator(facts) == [
        ["neuron", "Neuron device", 'the team\'s own pool "chips"']
    ]
    assert bare.plan("requires.gpu-pool").chosen == {"gpu.pool": "by-limit"}
    assert bare.plan("requires.gpu-pool", PoolName("by-node")).holds == {"pool-by-node"}
    assert bare.plan("requires.team-pool").chosen == {"cleanup.pool": "no-gpus"}
    assert capabilities.each_gpu_pool(bare.facts(gpu={"pool": "by-node"})) == [
        ["the team's own GPU pool"]
    ]


def test_gpu_nodes_are_found_by_what_they_offer(bare):
    assert "gpu.selector" in bare.plan("requires.gpu").skip
    bare.node("plain")
    bare.node("rack-1", offers=ONE_GPU)
    bare.node("sliced", offers={"nvidia.com/mig-1g.10gb": "7"})
    assert bare.plan("requires.gpu", NVIDIA).chosen == {
        "gpu.selector": "kubernetes.io/hostname in (rack-1,sliced)"
    }
    bare.node("managed", {GROUP: "ml"}, offers=ONE_GPU)
    assert team.gpu_groups(bare.facts())["ml"] == f"{GROUP}=ml"
    assert "Did you mean 'ml'?" in bare.plan("", GroupName("mll")).error


def test_gpus_outside_karpenter_are_judged_where_they_are(bare):
    bare.node_class()
    bare.pool("general")
    assert team.gpu_way(bare.facts()) == "own"
    bare.node("managed", {GROUP: "ml"}, offers=ONE_GPU)
    assert team.gpu_way(bare.facts()) == "selector"
    assert "gpu.machines=own" in bare.plan("requires.karpenter", NVIDIA).skip
    assert bare.plan("requires.karpenter", NVIDIA, gpu={"machines": "own"}).skip == ""


def test_the_class_is_the_one_that_the_teams_ordinary_pools_use(bare):
    for name in ("a-unused", "b-gpus", "c-general"):
        bare.node_class(name)
    assert "machines.node_class" in bare.plan("requires.karpenter").skip
    bare.pool("gpu", "b-gpus", taints=[GPU_TAINT])
    bare.pool("general", "c-general")
    assert bare.facts().node_class().name == "c-general"
    assert bare.facts(machines={"node_class": "a-unused"}).node_class().name == "a-unused"


def test_an_unknown_provider_is_named(bare):
    bare.pool("auto", nodeClassRef={"group": "example.com", "kind": "OtherClass", "name": "x"})
    assert "Karpenter's provider (OtherClass.example.com)" in bare.plan("requires.ec2").skip
    assert bare.plan("requires.team-pool").chosen == {"cleanup.pool": "auto"}


def test_an_unknown_providers_gpu_pool_is_judged(bare):
    other = {"group": "example.com", "kind": "OtherClass", "name": "x"}
    bare.pool("training", nodeClassRef=other, taints=[GPU_TAINT])
    assert bare.plan("requires.gpu").chosen == {"gpu.pool": "training"}


@pytest.mark.parametrize(
    "asking",
    [
        {"asked": ["neuron"]},
        {"accelerators": "neuron"},
        {"expect": "neuron-plugin"},
        {"neuron": {"scheduler": "ours"}},
    ],
)
def test_another_vendor_runs_when_asked_for(bare, asking):
    bare.node_class()
    assert "accelerators=neuron" in bare.plan("neuron requires.ec2", NEURON).skip
    assert bare.plan("neuron requires.ec2", NEURON, **asking).launches == [
        "inf, trn (up to 8 vCPUs)"
    ]


def test_another_vendor_runs_on_a_sign_of_use_and_only_as_the_team_uses_it(bare):
    bare.node_class()
    bare.daemon_set("plugin", "mirror.example/neuron-device-plugin:2")
    first, second = (replace(NEURON, generation=number) for number in (1, 2))
    assert bare.plan("neuron requires.ec2", first).skip == ""
    bare.pool("chips", requirements=[instance("family", "In", "inf2")])
    assert "launch no inf1, trn1" in bare.plan("neuron requires.ec2", first).skip
    assert bare.plan("neuron requires.ec2", second).skip == ""
    assert "for efa" in bare.plan("efa requires.ec2", ACCELERATORS["EFA interface"]).skip


def test_a_system_runs_only_if_a_class_has_it_or_it_is_asked_for(bare):
    bare.node_class()
    assert "gpu.systems=bottlerocket" in bare.plan("requires.ec2", BOTTLEROCKET, expect="ec2").skip
    assert bare.plan("requires.ec2", BOTTLEROCKET, gpu={"systems": "bottlerocket"}).skip == ""
    bare.node_class("rocket", "bottlerocket@latest")
    assert bare.plan("requires.ec2", BOTTLEROCKET).skip == ""
    bare.pool("gpu", "rocket", taints=[GPU_TAINT])
    assert (
        "need no device plugin" in bare.plan("requires.ec2", replace(NVIDIA, image="al2023")).skip
    )


@pytest.mark.parametrize(("driver", "refused"), [({}, True), ({"enabled": False}, False)])
def test_no_other_system_is_launched_under_an_operator_that_installs_drivers(bare, driver, refused):
    bare.node_class()
    bare.node_class("ubuntu", "ami-0ubuntu", amiFamily="Custom")
    bare.pool("gpu", "ubuntu", taints=[GPU_TAINT])
    bare.operator(driver=driver)
    plan = bare.plan("requires.ec2", BOTTLEROCKET, gpu={"systems": "bottlerocket"})
    assert ("could change them on the team's nodes" in plan.skip) == refused
    assert bare.plan("requires.ec2", NVIDIA).skip == ""


def test_a_custom_image_that_may_lack_drivers_is_not_tried(bare):
    bare.node_class(image="ami-0golden", amiFamily="Custom")
    assert "gpu.node_class" in bare.plan("requires.ec2", NVIDIA).skip


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"requirements": [instance("family", "In", "p5")]}, "only large instances"),
        ({"outer": NEVER}, "would stay"),
        ({"outer": {"disruption": {"consolidateAfter": "720h"}}}, "would stay"),
    ],
)
def test_a_costly_pool_of_the_teams_needs_the_opt_in(bare, options, words):
    bare.node_class()
    bare.pool("gpu", taints=[GPU_TAINT], **options)
    plan = bare.plan("requires.gpu-pool")
    assert (words in plan.skip, "allow=expensive" in plan.skip) == (True, True)
    assert plan.skip_kind == "not allowed"
    assert bare.plan("requires.gpu-pool", allow="expensive").skip == ""


@pytest.mark.parametrize(("allow", "large"), [("", False), ("expensive", True)])
def test_a_pod_asks_the_teams_pool_for_a_small_instance(bare, allow, large):
    place = TeamPool(bare.sandbox(allow=allow), bare.pool("gpu", taints=[GPU_TAINT])).place()
    labels = {"karpenter.sh/nodepool": "gpu", "karpenter.k8s.aws/instance-cpu": "16"}
    assert reaches(place, labels, [GPU_TAINT])
    assert reaches(place, labels | {"karpenter.k8s.aws/instance-cpu": "48"}, [GPU_TAINT]) == large
    assert (
        reaches(place, labels | {"karpenter.k8s.aws/instance-category": "p"}, [GPU_TAINT]) == large
    )


@pytest.mark.parametrize(
    ("outer", "words"),
    [
        ({"replicas": 2}, "fixed number of replicas"),
        ({"disruption": {"budgets": [{"nodes": "0"}]}}, "budget of 0"),
        ({"disruption": {"consolidateAfter": "1h"}}, "for 1h; to wait, name it in cleanup.pool"),
        ({"disruption": {"budgets": [{"nodes": "0", "reasons": ["Drifted"]}]}}, None),
        ({"disruption": {"budgets": [{"nodes": "0", "schedule": "@daily"}]}}, None),
    ],
)
def test_cleanup_is_judged_only_where_it_is_promised(bare, outer, words):
    bare.node_class()
    bare.pool("general", outer=outer)
    skip = bare.plan("requires.team-pool").skip
    assert words in skip if words else skip == ""


@pytest.mark.parametrize(
    "key",
    [
        "efs.csi.aws.com/agent-not-ready",
        "readiness.k8s.io/cni",
        "maintenance",
        "example.com/declared",
    ],
)
def test_a_start_up_or_condition_taint_is_never_tolerated(bare, key):
    taint = {"key": key, "effect": "NoExecute"}
    bare.pool("other", startupTaints=[taint | {"key": "example.com/declared"}])
    node = bare.node("n", taints=[GPU_TAINT, taint])
    place = Selected(bare.sandbox(), "kubernetes.io/hostname=n").place()
    assert reaches(place, node.labels, [GPU_TAINT])
    assert not reaches(place, node.labels, [taint])


@pytest.mark.parametrize(
    ("labels", "taint"),
    [
        ({"node-role.kubernetes.io/control-plane": ""}, None),
        ({"node-role.kubernetes.io/infra": ""}, None),
        ({}, "node-role.kubernetes.io/master"),
        ({}, "CriticalAddonsOnly"),
        ({"kubernetes.azure.com/mode": "system"}, None),
        ({"type": "virtual-kubelet"}, None),
    ],
)
def test_a_system_node_is_never_filled_even_if_a_selector_names_it(bare, labels, taint):
    taints = [{"key": taint, "effect": "NoSchedule"}] if taint else []
    node = bare.node("small", labels, taints, memory="1Gi")
    named = {"allow": "disruptive", "machines": {"selector": "kubernetes.io/hostname=small"}}
    assert "no Linux node that may be disturbed" in bare.plan("requires.spare-linux", **named).skip
    with pytest.raises(Absent, match="never disturbed"):
        OneNode(bare.sandbox(), node)


def test_a_tainted_worker_is_filled_only_if_a_selector_names_it(bare):
    bare.node("reserved", taints=[GPU_TAINT], memory="1Gi")
    bare.node("worker")
    assert "such as worker; opt in" in bare.plan("requires.spare-linux").skip
    facts = bare.facts(machines={"selector": "kubernetes.io/os"})
    assert choices.spare_nodes(facts, "linux")[0].name == "reserved"


@pytest.mark.parametrize(
    ("requirements", "wish", "may"),
    [
        ([], NVIDIA, True),
        ([instance("category", "In", "c", "m")], NVIDIA, False),
        ([instance("family", "In", "g6f")], NVIDIA, False),
        ([instance("family", "In", "g5g")], replace(NVIDIA, architecture="amd64"), False),
        ([instance("gpu-name", "In", "h100")], replace(NVIDIA, families=("g4dn",)), False),
        ([types("g5.12xlarge")], replace(NVIDIA, families=("g5",)), True),
        ([instance("category", "In", "c", "g")], GENERAL, True),
        ([instance("category", "In", "g", "p")], GENERAL, False),
        ([instance("gpu-count", "Exists")], GENERAL, False),
    ],
)
def test_what_a_pool_may_launch(requirements, wish, may):
    assert instances.may_launch(pool_with(*requirements), wish) == may


def test_a_general_pool_that_admits_gpus_is_ordinary_too(bare):
    bare.node_class()
    bare.pool("all", requirements=[instance("category", "In", "c", "m", "g")])
    assert bare.plan("requires.team-pool").chosen == {"cleanup.pool": "all"}
    assert "launches plain machines too" in bare.plan("requires.mixed-machines").skip
    bare.node("gpu-1", {"karpenter.sh/nodepool": "all"}, offers=ONE_GPU)
    (machines,), _ = team.gpu_machines(bare.facts())
    assert [each["values"] for each in machines.expressions] == [["gpu-1"]]


def test_a_network_card_is_no_gpu_and_slices_are_asked_for_by_their_own_name(bare):
    bare.node("card", offers={"nvidia.com/hostdev": "8"})
    assert "no node has an NVIDIA GPU" in bare.plan("requires.gpu").skip
    bare.node("sliced", offers={"nvidia.com/mig-1g.10gb": "7"})
    box = bare.sandbox()
    box.node_set = Selected(box, bare.plan("requires.gpu").chosen["gpu.selector"])
    assert request_for(NVIDIA, box).pod_values(1) == {"limits": {"nvidia.com/mig-1g.10gb": 1}}


def test_a_pool_of_reserved_capacity_is_used_itself(bare):
    bare.node_class()
    reserved = {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["reserved"]}
    bare.pool("gpu", taints=[GPU_TAINT], requirements=[reserved])
    assert team.gpu_way(bare.facts()) == "pool"


def test_a_stray_taint_on_a_node_of_the_teams_pool_is_not_tolerated(bare):
    stray = {"key": "example.com/broken", "effect": "NoSchedule"}
    pool = bare.pool("gpu", taints=[GPU_TAINT])
    node = bare.node("n", {"karpenter.sh/nodepool": "gpu"}, [GPU_TAINT, stray])
    assert not reaches(
        TeamPool(bare.sandbox(allow="expensive"), pool).place(), node.labels, [stray]
    )


def test_recognising_the_platforms_asks_nothing_twice(plane_with_custom_kinds):
    with TroubleProxy(plane_with_custom_kinds) as proxy:
        client = Client(Connection(proxy.cluster, plane_with_custom_kinds.user)).contact()
        assert ClusterFacts(client, validate({}), PLATFORMS).present
    asked = [(each.path, *each.query.items()) for each in proxy.seen]
    assert len(asked) == len(set(asked))
