"""Which instance types a node group may launch with no opt-in."""

import pytest
from written import ONE_GPU, Written

from kubevet.cluster.names import INSTANCE_TYPE
from kubevet.cluster.selectors import selects
from kubevet.discovery import sizes

EKS = {"eks.amazonaws.com/nodegroup": "group"}
AKS = {"kubernetes.azure.com/cluster": "c", "kubernetes.azure.com/agentpool": "group"}
GKE = {"cloud.google.com/gke-nodepool": "group"}
MODEL = "cloud.google.com/gke-accelerator"


def admitted(cluster, names, labels=None):
    wanted = {"matchExpressions": sizes.only_small(cluster.facts())}
    return [n for n in names.split() if selects(wanted, {INSTANCE_TYPE: n} | (labels or {}))]


def cluster_with(labels):
    cluster = Written()
    if labels is not EKS:
        cluster.kinds = []
    cluster.node("system", labels)
    return cluster


@pytest.mark.parametrize(
    ("labels", "small", "others"),
    [
        (
            EKS,
            "t3.medium m5.large c7i-flex.4xlarge r8g.xlarge g4dn.xlarge g6e.4xlarge inf2.xlarge",
            "m5.8xlarge m7i.metal-24xl gr6.8xlarge g5g.16xlarge p5.4xlarge inf1.6xlarge g99.xlarge",
        ),
        (
            AKS,
            "Standard_D4s_v5 standard_d2s_v4 Standard_DS2_v2 Standard_D16ads_v6 Standard_B2ms "
            "Standard_NC4as_T4_v3 standard_nc6s_v3",
            "Standard_D32s_v5 Standard_DS15_v2 Standard_NC12s_v3 standard_nc24ads_a100_v4 "
            "Standard_ND128isr_NDR_GB200_v6 Standard_E32-8s_v5 m5.large",
        ),
        (
            GKE,
            "e2-medium e2-standard-4 n2d-highmem-16 t2a-standard-1 n1-standard-4 g2-standard-8",
            "n2-standard-32 g2-standard-24 g2-standard-96 a2-highgpu-1g n2-custom-64-65536",
        ),
        ({}, "m5.large Standard_D4s_v5 e2-medium", "p4d.24xlarge cx99"),
    ],
)
def test_an_empty_group_may_launch_only_a_type_that_is_known_to_be_small(labels, small, others):
    assert admitted(cluster_with(labels), f"{small} {others}") == small.split()


def test_an_empty_group_whose_template_names_no_type_is_not_launched():
    assert not selects({"matchExpressions": sizes.only_small(cluster_with({}).facts())}, {})


@pytest.mark.parametrize(
    ("attached", "small"),
    [
        ({MODEL: "nvidia-tesla-t4"}, True),
        ({MODEL: "nvidia-tesla-t4", f"{MODEL}-count": "4"}, False),
        ({MODEL: "nvidia-tesla-v100"}, False),
    ],
)
def test_gpus_that_are_attached_to_a_small_type_count(attached, small):
    assert bool(admitted(cluster_with(GKE), "n1-standard-8", attached)) == small


def test_the_clusters_own_ordinary_nodes_show_further_small_types():
    cluster = cluster_with({INSTANCE_TYPE: "cx22"})
    cluster.node("large", {INSTANCE_TYPE: "cx99"}, offers={"cpu": "48"})
    cluster.node("gpu", {INSTANCE_TYPE: "gx1"}, offers=ONE_GPU)
    assert admitted(cluster, "cx22 cx99 gx1") == ["cx22"]


@pytest.mark.parametrize(("name", "small"), [("g5.4xlarge", True), ("p5.4xlarge", False)])
def test_few_cpus_do_not_make_a_groups_gpu_node_small(name, small):
    cluster = cluster_with(EKS)
    node = cluster.node("gpu", EKS | {INSTANCE_TYPE: name}, offers=ONE_GPU | {"cpu": "16"})
    assert sizes.is_small(cluster.facts(), node) == small
