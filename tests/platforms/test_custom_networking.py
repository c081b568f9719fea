import pytest

from kubevet.cluster import kinds
from kubevet.discovery.cloud import Resource
from kubevet.platforms.eks.custom_networking import EniConfigs
from kubevet.platforms.eks.names import ENI_CONFIG

CNI = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: aws-node, namespace: kube-system}
spec:
  selector: {matchLabels: {app: cni}}
  template:
    metadata: {labels: {app: cni}}
    spec:
      containers:
        - name: aws-node
          image: cni
          env: [{name: ENI_CONFIG_LABEL_DEF, value: example.com/podNet}]
"""


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({}, "the ENIConfig default, which does not exist"),
        ({"labels": {"example.com/podNet": "same"}}, ""),
        ({"labels": {"example.com/podNet": "no-groups"}}, ""),
        ({"labels": {"example.com/podNet": "other-subnet"}}, "names subnet-b"),
        ({"annotations": {"k8s.amazonaws.com/eniConfig": "other-groups"}}, "names sg-1, sg-2"),
        (
            {
                "labels": {"vpc.amazonaws.com/externalEniConfig": "same"},
                "annotations": {"k8s.amazonaws.com/eniConfig": "other-groups"},
            },
            "",
        ),
    ],
)
def test_an_interface_is_compared_with_the_config_that_the_cni_would_take(bare, metadata, words):
    bare.add(CNI)
    for name, spec in {
        "same": {"subnet": "subnet-a", "securityGroups": ["sg-1"]},
        "no-groups": {"subnet": "subnet-a"},
        "other-subnet": {"subnet": "subnet-b"},
        "other-groups": {"subnet": "subnet-a", "securityGroups": ["sg-2", "sg-1"]},
    }.items():
        head = {"apiVersion": ENI_CONFIG.api_version, "kind": ENI_CONFIG.name}
        bare.add(head | {"metadata": {"name": name}, "spec": spec})
    trunk = Resource("interface", "eni-1", "in-use", groups=frozenset({"sg-1"}), subnet="subnet-a")
    said = EniConfigs(bare.client).difference(kinds.NODE({"metadata": metadata}), trunk)
    assert said.endswith(words)
    assert bool(said) == bool(words)
