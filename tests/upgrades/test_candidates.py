import pytest
from written import GPU_TAINT, ONE_GPU, instance

from kubevet.errors import KubevetError
from kubevet.nodes.choices import OWN_POOL
from kubevet.planning.needs import Needs
from kubevet.platforms.eks.node_classes import with_image
from kubevet.settings import validate
from kubevet.upgrades import rows
from kubevet.upgrades.capabilities import UPGRADABLE_GPUS

OWN = {"userData": "x", "blockDeviceMappings": [{}], "role": "nodes"}


@pytest.mark.parametrize(
    ("image", "terms", "keeps", "family"),
    [
        ("al2023@v20261201", {"alias": "al2023@v20261201"}, True, None),
        ("ami-0123abcd", {"id": "ami-0123abcd"}, True, "AL2023"),
        ("bottlerocket@latest", {"alias": "bottlerocket@latest"}, False, None),
    ],
)
def test_only_another_family_loses_the_teams_user_data(cluster, image, terms, keeps, family):
    change = with_image(cluster.node_class(**OWN), image)
    assert (change.spec["amiSelectorTerms"], change.spec.get("amiFamily")) == ([terms], family)
    assert {*OWN} & {*change.spec} == ({*OWN} if keeps else {"role"})
    assert bool(change.note and "without that class" in change.note.text) != keeps


@pytest.mark.parametrize(
    ("upgrade", "words"),
    [
        ({"image": "al2023"}, "upgrade.image: 'al2023' is neither"),
        ({"image": "windows2022@latest"}, "alias of a Linux image"),
        ({"node_class": "nxet"}, "no class 'nxet'. Did you mean 'next'"),
        ({"candidates": "defualt=next"}, "no class 'defualt'. Did you mean 'default'"),
        ({"candidates": "default=nxet"}, "upgrade.candidates: 'nxet' is neither"),
        ({"node_class": "broken"}, "Karpenter cannot use the image of EC2NodeClass broken"),
    ],
)
def test_a_candidate_that_cannot_work_is_refused_before_any_launch(cluster, upgrade, words):
    unready = {"conditions": [{"type": "Ready", "status": "False", "reason": "AMINotFound"}]}
    cluster.node_class()
    cluster.node_class("next")
    cluster.node_class("broken", status=unready)
    cluster.pool("default")
    with pytest.raises(KubevetError, match=words):
        cluster.planner(upgrade=upgrade)


def test_there_is_one_candidate():
    with pytest.raises(KubevetError, match="set only one"):
        validate({"upgrade": {"image": "al2023@latest", "node_class": "next"}})


@pytest.mark.parametrize(
    ("image", "asked", "runs"),
    [("al2023@latest", [], True), ("ami-0123", [], False), ("ami-0123", ["gpu"], True)],
)
def test_an_id_is_tried_on_gpus_of_another_class_only_when_asked(cluster, image, asked, runs):
    for name in ("default", "gpu"):
        cluster.node_class(name)
    cluster.pool("default")
    cluster.pool("gpu", "gpu", taints=[GPU_TAINT], requirements=[instance("family", "In", "g5")])
    cluster.daemon_set("plugin", "nvcr.io/nvidia/k8s-device-plugin:v0.17.0")
    plan = cluster.plan("", UPGRADABLE_GPUS, selected=asked, upgrade={"image": image})
    assert not plan.error
    assert not plan.skip if runs else "upgrade.candidates=gpu=ami-0123" in plan.skip


@pytest.fixture
def team(cluster):
    for name in ("default", "gpu", "other"):
        cluster.node_class(name)
    cluster.pool("web")
    cluster.pool("batch", "other")
    cluster.pool(
        "named", "gpu", taints=[GPU_TAINT], requirements=[instance("family", "In", "g5", "p5")]
    )
    cluster.pool("open", "gpu", taints=[GPU_TAINT], requirements=[instance("category", "In", "g")])
    for name, pool, type, arch in [
        ("a", "open", "g6.xlarge", "amd64"),
        ("b", "web", "m6g.large", "arm64"),
    ]:
        labels = {"karpenter.sh/nodepool": pool, "kubernetes.io/arch": arch}
        offers = ONE_GPU if pool == "open" else {}
        cluster.node(name, labels | {"node.kubernetes.io/instance-type": type}, offers=offers)
    return cluster


def rehearsed(cluster, **upgrade):
    planner = cluster.planner(upgrade=upgrade)
    needs = Needs(planner.facts, planner.settings, candidate=planner.candidate)
    return [name for name, _ in (*rows.each_pool(needs), *rows.each_gpu_pool(needs))]


def test_each_pool_that_a_candidate_would_roll_has_a_row_and_so_has_each_gpu_family(team):
    on_gpus = [
        'an upgrade of "named" on g5',
        'an upgrade of "named" on p5',
        'an upgrade of "open" on g6',
    ]
    ordinary = ['a machine of "batch"', 'an arm64 machine of "web"']
    assert rehearsed(team) == []
    assert rehearsed(team, image="al2023@v20261201") == [*ordinary, *on_gpus]
    assert rehearsed(team, candidates="gpu=ami-0123") == on_gpus
    assert rehearsed(team, candidates="other=default") == ordinary[:1]


def test_any_pool_of_ours_is_launched_from_the_candidate_of_its_class(team):
    planned = team.nodes(OWN_POOL, upgrade={"candidates": "default=ami-0123"})
    assert planned.blueprint.node_class.spec["amiSelectorTerms"] == [{"id": "ami-0123"}]
    assert not team.nodes(OWN_POOL, upgrade={"candidates": "gpu=ami-0123"}).candidate
