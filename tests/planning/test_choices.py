"""What is found with no settings, and what a run then may and may not do."""

from dataclasses import replace

import pytest
from written import GPU_TAINT, ONE_GPU, instance

from kubevet.accelerators import capabilities, reserved, team_nodes
from kubevet.accelerators.choices import GPU_NODES, TEAM_GPU_GROUP, TEAM_GPU_POOL
from kubevet.accelerators.known import DEVICES
from kubevet.accelerators.own_pool import empty_pool
from kubevet.accelerators.vendors.nvidia import GPU
from kubevet.cluster import kinds
from kubevet.discovery.accelerator import Accelerator
from kubevet.discovery.shapes import GENERAL, Device
from kubevet.nodes.choices import CLEANUP_POOL, DISRUPTIBLE, OWN_POOL
from kubevet.nodes.existing import spare_workers
from kubevet.planning.needs import Needs
from kubevet.platforms.eks import instances
from kubevet.settings import validate

NVIDIA, NEURON = GPU.shape, DEVICES["Neuron device"].shape
DEFAULTS = validate({})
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


def test_a_gpu_pool_is_known_by_any_sign_and_each_gets_a_row(cluster):
    cluster.node_class()
    cluster.pool("by-taint", taints=[GPU_TAINT])
    cluster.pool("by-limit", outer={"limits": ONE_GPU, "weight": 9})
    cluster.pool("by-node")
    cluster.node("n", {"karpenter.sh/nodepool": "by-node"}, offers=ONE_GPU)
    cluster.pool("no-gpus", outer={"limits": {"nvidia.com/gpu": "0"}})
    cluster.pool("chips", requirements=[instance("family", "In", "inf2")])
    facts = cluster.facts()
    assert capabilities.each_gpu_pool(Needs(facts, DEFAULTS)) == [
        ['the team\'s own GPU pool "by-limit"'],
        ['the team\'s own GPU pool "by-node"'],
        ['the team\'s own GPU pool "by-taint"'],
    ]
    assert capabilities.each_other_accelerator(Needs(facts, DEFAULTS)) == [
        ["neuron", "Neuron device", 'the team\'s own pool "chips"']
    ]
    assert cluster.nodes(TEAM_GPU_POOL).pool.name == "by-limit"
    assert cluster.plan("", replace(TEAM_GPU_POOL, name="by-node")).locks == {"pool-by-node"}
    assert cluster.nodes(CLEANUP_POOL).pool.name == "no-gpus"
    assert capabilities.each_gpu_pool(Needs(facts, validate({"gpu": {"pool": "by-node"}}))) == [
        ['the team\'s own GPU pool "by-node"']
    ]


def test_gpu_nodes_are_found_by_what_they_offer(cluster):
    assert "gpu.selector" in cluster.plan("requires.gpu").skip
    cluster.node("plain")
    cluster.node("rack-1", offers=ONE_GPU)
    cluster.node("sliced", offers={"nvidia.com/mig-1g.10gb": "7"})
    assert str(cluster.nodes(GPU_NODES)) == "nodes with kubernetes.io/hostname in (rack-1,sliced)"
    cluster.node("managed", {GROUP: "ml"}, offers=ONE_GPU)
    assert team_nodes.gpu_groups(cluster.facts(), DEFAULTS)["ml"] == f"{GROUP}=ml"
    assert "Did you mean 'ml'?" in cluster.plan("", replace(TEAM_GPU_GROUP, name="mll")).error


def test_gpus_outside_karpenter_are_judged_where_they_are(cluster):
    cluster.node_class()
    cluster.pool("general")
    assert str(cluster.nodes(GPU_NODES)) == "a NodePool of its own, modelled on NodePool general"
    cluster.node("managed", {GROUP: "ml"}, offers=ONE_GPU)
    assert str(cluster.nodes(GPU_NODES)) == f"nodes with {GROUP}=ml"
    assert "gpu.machines=own" in cluster.plan("", empty_pool(NVIDIA)).skip
    assert cluster.plan("", empty_pool(NVIDIA), gpu={"machines": "own"}).skip == ""


def test_the_class_is_the_one_that_the_teams_ordinary_pools_use(cluster):
    for name in ("a-unused", "b-gpus", "c-general"):
        cluster.node_class(name)
    assert "machines.node_class" in cluster.plan("requires.karpenter").skip
    cluster.pool("gpu", "b-gpus", taints=[GPU_TAINT])
    cluster.pool("general", "c-general")
    assert cluster.nodes(OWN_POOL).blueprint.node_class.name == "c-general"
    named = cluster.nodes(OWN_POOL, machines={"node_class": "a-unused"})
    assert named.blueprint.node_class.name == "a-unused"


@pytest.mark.parametrize(
    ("requirements", "families"),
    [
        ([instance("family", "In", "r8a", "m7g", "t3")], ["r8a"]),
        (
            [
                {
                    "key": "node.kubernetes.io/instance-type",
                    "operator": "In",
                    "values": ["m9z.24xlarge"],
                }
            ],
            ["m9z"],
        ),
        (
            [instance("category", "In", "c"), instance("generation", "Gt", "7")],
            ["c8a", "c8i", "c8i-flex"],
        ),
        ([instance("category", "In", "c", "m", "r"), instance("generation", "Gt", "2")], None),
        ([instance("category", "In", "t")], ["t2", "t3", "t3a"]),
        ([instance("family", "In", "m4", "x2idn")], ["m4"]),
        ([instance("family", "In", "x2idn")], None),
    ],
)
def test_an_ordinary_pool_launches_the_teams_own_families(cluster, requirements, families):
    cluster.node_class()
    cluster.pool("general", requirements=requirements)
    wanted = {r["key"]: r["values"] for r in cluster.nodes(OWN_POOL).blueprint.requirements}
    assert wanted.get("karpenter.k8s.aws/instance-family") == families


def test_a_burstable_pool_beside_a_general_one_does_not_choose_the_family(cluster):
    cluster.node_class()
    cluster.pool("a-cheap", requirements=[instance("family", "In", "t3")])
    cluster.pool("b-general", requirements=[instance("family", "In", "m6i")])
    wanted = {r["key"]: r["values"] for r in cluster.nodes(OWN_POOL).blueprint.requirements}
    assert wanted["karpenter.k8s.aws/instance-family"] == ["m6i"]


def test_an_unknown_provider_is_named(cluster):
    cluster.pool("auto", nodeClassRef={"group": "example.com", "kind": "OtherClass", "name": "x"})
    assert "Karpenter's provider (OtherClass.example.com)" in cluster.plan("requires.ec2").skip
    assert cluster.nodes(CLEANUP_POOL).pool.name == "auto"


def test_an_unknown_providers_gpu_pool_is_judged(cluster):
    other = {"group": "example.com", "kind": "OtherClass", "name": "x"}
    cluster.pool("training", nodeClassRef=other, taints=[GPU_TAINT])
    assert cluster.nodes(GPU_NODES).pool.name == "training"


@pytest.mark.parametrize(
    "asking",
    [
        {"selected": ["neuron"]},
        {"accelerators": "neuron"},
        {"expect": "neuron-plugin"},
        {"neuron": {"scheduler": "ours"}},
    ],
)
def test_another_vendor_runs_when_asked_for(cluster, asking):
    cluster.node_class()
    assert "accelerators=neuron" in cluster.plan("neuron", empty_pool(NEURON)).skip
    assert cluster.plan("neuron", empty_pool(NEURON), **asking).launches == (
        "inf, trn (up to 8 vCPUs)",
    )


def test_another_vendor_runs_on_a_sign_of_use_and_only_as_the_team_uses_it(cluster):
    cluster.node_class()
    cluster.daemon_set("plugin", "mirror.example/neuron-device-plugin:2")
    first, second = (replace(NEURON, generation=number) for number in (1, 2))
    assert cluster.plan("neuron", empty_pool(first)).skip == ""
    cluster.pool("chips", requirements=[instance("family", "In", "inf2")])
    assert "launch no inf1, trn1" in cluster.plan("neuron", empty_pool(first)).skip
    assert cluster.plan("neuron", empty_pool(second)).skip == ""
    assert "for efa" in cluster.plan("efa", empty_pool(DEVICES["EFA interface"].shape)).skip


def test_a_system_runs_only_if_a_class_has_it_or_it_is_asked_for(cluster):
    cluster.node_class()
    assert (
        "gpu.systems=bottlerocket" in cluster.plan("", empty_pool(BOTTLEROCKET), expect="ec2").skip
    )
    assert cluster.plan("", empty_pool(BOTTLEROCKET), gpu={"systems": "bottlerocket"}).skip == ""
    cluster.node_class("rocket", "bottlerocket@latest")
    assert cluster.plan("", empty_pool(BOTTLEROCKET)).skip == ""
    cluster.pool("gpu", "rocket", taints=[GPU_TAINT])
    assert (
        "need no device plugin"
        in cluster.plan("", empty_pool(replace(NVIDIA, image="al2023"))).skip
    )


@pytest.mark.parametrize(("driver", "refused"), [({}, True), ({"enabled": False}, False)])
def test_no_other_system_is_launched_under_an_operator_that_installs_drivers(
    cluster, driver, refused
):
    cluster.node_class()
    cluster.node_class("ubuntu", "ami-0ubuntu", amiFamily="Custom")
    cluster.pool("gpu", "ubuntu", taints=[GPU_TAINT])
    cluster.operator(driver=driver, daemonsets={"tolerations": [{"operator": "Exists"}]})
    plan = cluster.plan("", empty_pool(BOTTLEROCKET), gpu={"systems": "bottlerocket"})
    assert ("could change them on the team's nodes" in plan.skip) == refused
    assert cluster.plan("", empty_pool(NVIDIA)).skip == ""


def test_a_custom_image_that_may_lack_drivers_is_not_tried(cluster):
    cluster.node_class(image="ami-0golden", amiFamily="Custom")
    assert "gpu.node_class" in cluster.plan("", empty_pool(NVIDIA)).skip


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"requirements": [instance("family", "In", "p5")]}, "only large instances"),
        ({"outer": NEVER}, "would stay"),
        ({"annotations": {"karpenter.sh/do-not-disrupt": "true"}}, "would stay"),
        ({"outer": {"disruption": {"consolidateAfter": "720h"}}}, "would stay"),
    ],
)
def test_a_costly_pool_of_the_teams_needs_the_opt_in(cluster, options, words):
    cluster.node_class()
    cluster.pool("gpu", taints=[GPU_TAINT], **options)
    plan = cluster.plan("", TEAM_GPU_POOL)
    assert (words in plan.skip, "allow=expensive" in plan.skip) == (True, True)
    assert plan.skip_kind == "not allowed"
    assert cluster.plan("", TEAM_GPU_POOL, allow="expensive").skip == ""


@pytest.mark.parametrize(
    ("limits", "gpus", "after", "is_held"),
    [
        ({"nvidia.com/gpu": 2}, 1, "50m", True),
        ({"nvidia.com/gpu": 16}, 8, "5m", True),
        ({"nodes": 2}, 1, "5m", True),
        ({"cpu": 8}, 1, "5m", True),
        ({"nvidia.com/gpu": 2}, 1, "1m", False),
        ({"nvidia.com/gpu": 3, "cpu": 100, "memory": "1Ti"}, 1, "50m", False),
        ({"nvidia.com/gpu": 1}, 1, "50m", False),
    ],
)
def test_no_lingering_node_takes_the_last_of_a_pools_limits(cluster, limits, gpus, after, is_held):
    cluster.node_class()
    outer = {"limits": limits, "disruption": {"consolidateAfter": after}}
    cluster.pool("gpu", taints=[GPU_TAINT], outer=outer)
    cluster.node("busy", {"karpenter.sh/nodepool": "gpu"}, offers={"nvidia.com/gpu": gpus})
    assert ("is close to its limit" in cluster.plan("", TEAM_GPU_POOL).skip) == is_held
    assert cluster.plan("", TEAM_GPU_POOL, gpu={"pool": "gpu"}).skip == ""


@pytest.mark.parametrize(
    ("outer", "words"),
    [
        ({"replicas": 2}, "fixed number of replicas"),
        ({"disruption": {"budgets": [{"nodes": "0"}]}}, "budget of 0"),
        ({"disruption": {"consolidateAfter": "2h"}}, "for 2h; to wait, raise lifetime"),
        ({"disruption": {"budgets": [{"nodes": "0", "reasons": ["Drifted"]}]}}, None),
        ({"disruption": {"budgets": [{"nodes": "0", "schedule": "@daily"}]}}, None),
    ],
)
def test_cleanup_is_judged_only_where_it_is_promised(cluster, outer, words):
    cluster.node_class()
    cluster.pool("general", outer=outer)
    skip = cluster.plan("requires.team-pool").skip
    assert words in skip if words else skip == ""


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
def test_a_system_node_is_never_filled_even_if_a_selector_names_it(cluster, labels, taint):
    taints = [{"key": taint, "effect": "NoSchedule"}] if taint else []
    cluster.node("small", labels, taints, memory="1Gi")
    named = {"allow": "disruptive", "machines": {"selector": "kubernetes.io/hostname=small"}}
    assert (
        "no Linux node that may be disturbed" in cluster.plan("requires.spare-linux", **named).skip
    )


def test_the_worker_that_runs_kubevets_own_pod_is_never_disturbed(cluster):
    cluster.node("smallest", memory="1Gi")
    cluster.node("worker")
    facts = cluster.facts()
    facts.runners_node = "smallest"
    assert [node.name for node in spare_workers(facts, validate(), "linux")] == ["worker"]


def test_a_tainted_worker_is_filled_only_if_a_selector_names_it(cluster):
    cluster.node("reserved", taints=[GPU_TAINT], memory="1Gi")
    cluster.node("worker")
    assert "such as worker; opt in" in cluster.plan("requires.spare-linux").skip
    named = cluster.nodes(
        DISRUPTIBLE, allow="disruptive", machines={"selector": "kubernetes.io/os"}
    )
    assert named.candidates[0].name == "reserved"


@pytest.mark.parametrize(
    ("requirements", "shape", "may"),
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
def test_what_a_pool_may_launch(requirements, shape, may):
    assert instances.may_launch(pool_with(*requirements), shape) == may


def test_a_general_pool_that_admits_gpus_is_ordinary_too(cluster):
    cluster.node_class()
    cluster.pool("all", requirements=[instance("category", "In", "c", "m", "g")])
    assert cluster.nodes(CLEANUP_POOL).pool.name == "all"
    assert "launches plain nodes too" in cluster.plan("requires.mixed-machines").skip
    cluster.node("gpu-1", {"karpenter.sh/nodepool": "all"}, offers=ONE_GPU)
    (nodes,), _ = reserved.reserved_nodes(cluster.facts(), DEFAULTS)
    assert [each["values"] for each in nodes.expressions] == [["gpu-1"]]


def test_a_network_card_is_no_gpu(cluster):
    cluster.node("card", offers={"nvidia.com/hostdev": "8"})
    assert "no node has an NVIDIA GPU" in cluster.plan("requires.gpu").skip


def test_a_pool_of_reserved_capacity_is_used_itself(cluster):
    cluster.node_class()
    reserved = {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["reserved"]}
    cluster.pool("gpu", taints=[GPU_TAINT], requirements=[reserved])
    assert str(cluster.nodes(GPU_NODES)) == "the team's NodePool gpu"


class Bare(Accelerator):
    """It has only what a vendor must give."""

    name, vendor_pattern, device_files = "bare", "bare", "bare*"
    resources = {"Bare chip": "bare.example/chip"}  # noqa: RUF012


class OnItsOwnInstances(Bare):
    instance_types = ("b1.large",)


@pytest.mark.parametrize(
    ("vendor", "reason"),
    [
        (Bare(), "kubevet knows no EC2 instance type with bare.example/chip"),
        (
            OnItsOwnInstances(),
            "the cluster has no device plugin for bare.example/chip",
        ),
    ],
)
def test_a_vendor_that_gives_little_skips_with_the_reason(cluster, vendor, reason):
    cluster.node_class()
    assert cluster.plan("", empty_pool(Device.whole(vendor).shape)).skip.startswith(reason)


def test_a_patient_pool_is_judged_unless_a_quicker_one_will_do(cluster):
    cluster.node_class()
    cluster.pool("patient", outer={"disruption": {"consolidateAfter": "1h"}})
    assert cluster.nodes(CLEANUP_POOL).pool.name == "patient"
    cluster.pool("quick")
    assert cluster.nodes(CLEANUP_POOL).pool.name == "quick"


@pytest.mark.parametrize(
    ("requirements", "running", "families"),
    [
        ([instance("family", "In", "g5", "g6", "g6e")], "", "g5 g6 g6e"),
        ([types("g6.xlarge", "g6.2xlarge", "m5.large", "g6f.large")], "", "g6"),
        ([instance("family", "In", "g5", "g6"), instance("generation", "Gt", "5")], "", "g6"),
        ([instance("category", "In", "g")], "g6e.xlarge", "g4dn g5 g6e"),
    ],
)
def test_the_families_judged_are_those_of_the_teams_pools(cluster, requirements, running, families):
    cluster.node_class()
    cluster.pool("gpu", requirements=requirements)
    if running:
        cluster.node("n", {"karpenter.sh/nodepool": "gpu", TYPE: running}, offers=ONE_GPU)
    rows = capabilities.each_gpu_family(Needs(cluster.facts(), DEFAULTS))
    assert rows == [[each] for each in families.split()]
