"""Which nodes count as GPU nodes, and what is wrong with each."""

import pytest
from written import GPU_TAINT, ONE_GPU

from kubevet.accelerators import health
from kubevet.cluster import kinds
from kubevet.settings import validate

GROUP = {"eks.amazonaws.com/nodegroup": "gpu", "node.kubernetes.io/instance-type": "big"}


def node(name, offers, registered=None, ready="True", taint=None, **labels):
    status = {
        "allocatable": {"nvidia.com/gpu": offers},
        "capacity": {"nvidia.com/gpu": registered or offers},
        "conditions": [{"type": "Ready", "status": ready}],
    }
    spec = {"taints": [{"key": taint, "effect": "NoExecute"}] if taint else [], "providerID": name}
    metadata = {"name": name, "labels": GROUP | labels}
    return kinds.NODE({"metadata": metadata, "spec": spec, "status": status})


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (node("n", 4), None),
        (node("n", 0, taint="karpenter.sh/disrupted"), None),
        (node("n", 0, ready="Unknown", taint="node.cloudprovider.kubernetes.io/shutdown"), None),
        (node("n", 1, **{"node.kubernetes.io/instance-type": "small"}), None),
        (node("n", 16, **{"nvidia.com/device-plugin.config": "sliced"}), None),
        (node("n", 4, ready="False"), "has Ready=False"),
        (node("n", 4, taint="efs.csi.aws.com/agent-not-ready"), "start-up taint efs.csi.aws.com/"),
        (node("n", 0, 4), "offers no GPU"),
        (node("n", 3, 4), "offers 3 of its 4 GPUs"),
        (node("n", 3, **{"node.kubernetes.io/instance-type": "g5.12xlarge"}), "g5.12xlarge has 4"),
        (node("n", 2), "offers 2 GPU(s), and sound of the same group offers 4"),
    ],
)
def test_ailments(other, words):
    found = health.ailments([node("sound", 4), other], [])
    assert [words in text for text in found.values()] == ([True] if words else [])


def test_a_node_claim_says_how_many_there_should_be_and_which_taints_are_for_the_start():
    def claim(name):
        status = {"providerID": name, "allocatable": {"nvidia.com/gpu": "4"}}
        return kinds.NODE_CLAIM({"spec": {"startupTaints": [{"key": "custom"}]}, "status": status})

    found = health.ailments([node("a", 1), node("b", 4, taint="custom")], [claim("a"), claim("b")])
    assert list(found.values()) == [
        "node a offers 1 GPU(s), and a big has 4",
        "node b still has the start-up taint custom:NoExecute",
    ]


def test_a_node_that_offers_none_is_known_by_its_peers_its_pool_or_the_selector(bare):
    bare.pool("gpu", taints=[GPU_TAINT])
    bare.node("first", GROUP, offers=ONE_GPU)
    bare.node("peer", GROUP)
    bare.node("pooled", {"karpenter.sh/nodepool": "gpu"})
    bare.node("selected", {"rack": "gpus"})
    bare.node("other-type", GROUP | {"node.kubernetes.io/instance-type": "plain"})
    bare.node("ordinary")
    for name, offers in (("gpu", ONE_GPU), ("db", None)):
        bare.node(name, None, [{"key": "dedicated", "value": name, "effect": "NoSchedule"}], offers)
    bare.node("ours", {"kubevet.dev/sandbox": "s"}, offers=ONE_GPU)
    nodes, _ = health.gpu_nodes(
        bare.client, bare.facts(), validate({"gpu": {"selector": "rack=gpus"}})
    )
    assert [each.name for each in nodes] == ["first", "gpu", "peer", "pooled", "selected"]
