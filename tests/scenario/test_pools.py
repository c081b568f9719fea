"""What a scenario's own NodePool asks of Karpenter."""

from dataclasses import replace

import pytest
from bare import GPU_TAINT, READY, instance
from hamcrest import equal_to
from sites import until

from kubevet.accelerators.known import NEURON, NVIDIA
from kubevet.cluster import kinds
from kubevet.cluster.selectors import reaches
from kubevet.discovery.shapes import GENERAL
from kubevet.errors import Absent
from kubevet.nodes.own_pool import own_pool
from kubevet.nodes.team_pool import TeamPool
from kubevet.platforms.eks.names import EC2_CLASS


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
    assert ("instance-family", "In") not in required(pool)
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
    with pytest.raises(Absent, match="needs amd64 machines, and EC2NodeClass default has no image"):
        own_pool(bare.sandbox(), NEURON)


def test_the_cpu_limit_leaves_room_for_no_more_machines_than_the_scenario_may_launch(bare):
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


def test_someone_elses_pod_excuses_a_surplus_machine_but_no_broken_plugin(bare):
    bare.node_class()
    box = bare.sandbox()
    pool = own_pool(box, NVIDIA, usual_taint=True)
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


@pytest.mark.parametrize("moved", [False, True])
def test_an_older_machine_stands_for_ours_only_if_its_pods_moved_onto_ours(bare, moved):
    def node_claim(name):
        head = {"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim"}
        metadata = {"name": name, "labels": {"karpenter.sh/nodepool": "team"}}
        return bare.add(head | {"metadata": metadata, "status": {"nodeName": name}})

    def pod(namespace):
        spec = {"nodeName": "ours", "containers": [{"name": "main", "image": "any"}]}
        metadata = {"name": "pod", "namespace": namespace}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    older, box = node_claim("older"), bare.sandbox(allow="expensive")
    pool = box.node_set = TeamPool(box, bare.pool("team"))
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
    assert pool.gave_back_another() == moved
