"""What a team reads on its pull request."""

import json
from copy import deepcopy

import pytest
import yaml
from sites import ROOT, kubevet, named, new_site, upstream_crds

from kubevet.cluster import kinds
from kubevet.cluster.names import DO_NOT_DISRUPT, POOL
from kubevet.platforms.aks.names import AKS_CLASS
from kubevet.platforms.eks.names import AUTO_CLASS, EC2_CLASS
from kubevet.preview.pace import pace
from kubevet.report.preview import pools_of

NIGHTLY = {"nodes": "0", "schedule": "0 9 * * *", "duration": "8h"}
POOL_A = "---\n{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: a}, spec: %d}\n"
WEB = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: main, image: "registry.lab.invalid/web:1", resources: {requests: {cpu: 3900m}}}
"""


def exported(site, kind, name):
    return deepcopy(site.client.find(kind, name).raw)


def preview(site, folder, *objects, words=()):
    (folder / "change.yaml").write_text(yaml.safe_dump_all(objects))
    return site.command("preview", folder / "change.yaml", *words).wait()


def failures(done):
    return {each.diagnosis.broken.name: each.message for each in done.run.scenarios if each.red}


def replaced(done):
    return {
        pool.name: [n.causes for n in pool.replaced] for pool in pools_of(done.run) if pool.replaced
    }


@pytest.fixture(scope="module")
def site():
    """The workload `web` is too large for the system nodes, and so runs in `general`."""
    with new_site(platform="eks-karpenter", crds=upstream_crds()) as site:
        site.create(WEB)
        site.until(
            kinds.POD, lambda pods: sum(p.healthy for p in pods) == 3, "shop", labels="app=web"
        )
        site.until(kinds.NODE_CLAIM, lambda claims: all(each.ready for each in claims))
        yield site


@pytest.mark.parametrize(
    ("budgets", "words"),
    [
        (None, "2 at a time, in 4 rounds"),
        ([{"nodes": "100%"}], "all at once"),
        ([{"nodes": "5"}, {"nodes": "0", "reasons": ["Empty"]}], "5 at a time, in 2 rounds"),
        (
            [{"nodes": "1"}, NIGHTLY],
            "1 at a time, in 7 rounds; none for 8h on the schedule 0 9 * * *",
        ),
        ([{"nodes": "0%", "reasons": ["Drifted"]}], "never, under a budget of 0"),
    ],
)
def test_the_pace_is_that_of_the_lowest_budget_for_drift(budgets, words):
    assert pace(kinds.NODE_POOL({"spec": {"disruption": {"budgets": budgets}}}), 11, 7) == words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (WEB, "There is no NodePool or node class in it.yaml, so there is nothing to preview"),
        ("", "Found: nothing"),
        ("resources: [pool.yaml]", "must be rendered first"),
        (None, "'it.yaml' does not exist"),
        (POOL_A % 1 + POOL_A % 2, "two different versions of the NodePool a"),
    ],
)
def test_files_that_propose_nothing_end_the_preview_before_it_connects(tmp_path, text, words):
    if text is not None:
        (tmp_path / "it.yaml").write_text(text)
    done = kubevet("preview", "--context=nowhere", "it.yaml", cwd=tmp_path).ends(2)
    assert words in done.output
    assert words in (done.reports / "summary.md").read_text()


def test_a_new_taint_is_red_with_the_answer_first_and_nothing_is_touched(site, tmp_path):
    before = site.inventory()
    done = site.command("preview", ROOT / "examples/preview").ends(1)
    assert site.inventory() == before
    summary = (done.reports / "summary.md").read_text()
    assert "this change replaces 1 of" in summary.splitlines()[0]
    assert "with 1 pod and 1 GPU" in summary.splitlines()[0]
    named_nodes = [n.labels.get(POOL) for n in site.client.each(kinds.NODE) if n.name in summary]
    assert named_nodes == ["gpu"]
    assert [*failures(done)] == ["comes-back"]
    assert {*done.run.scenarios[2].objects} == {
        "Deployment shop/recommender",
        "DaemonSet kube-system/nvidia-device-plugin",
    }


@pytest.mark.long
def test_an_export_of_the_cluster_changes_nothing_and_plainly_passes(site, tmp_path):
    items = [
        each.raw | {"apiVersion": kind.api_version, "kind": kind.name}
        for kind in (kinds.NODE_POOL, EC2_CLASS)
        for each in site.client.each(kind)
    ]
    done = preview(site, tmp_path, {"apiVersion": "v1", "kind": "List", "items": items}).passes()
    assert "PASSED: " in done.output
    assert {each.state for each in pools_of(done.run)} == {"unchanged"}


@pytest.mark.long
def test_a_node_group_that_would_take_the_pods_must_have_room_for_them(site, tmp_path):
    """The system nodes have no taint, and each could hold one such pod if it were empty."""
    pool = exported(site, kinds.NODE_POOL, "general")
    pool["spec"]["template"]["spec"]["taints"] = [{"key": "new", "effect": "NoSchedule"}]
    assert (
        "node group system would run out of cpu"
        in failures(preview(site, tmp_path, pool))["comes-back"]
    )


def spec_with(obj, **fields):
    return obj | {"spec": obj["spec"] | fields}


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "fields", "link", "words"),
    [
        (kinds.NODE_POOL, {"weight": 1000}, "change-accepted", "spec.weight"),
        (kinds.NODE_POOL, {"limit": {"cpu": 1}}, "change-accepted", "unknown field"),
        (kinds.NODE_POOL, {"replicas": 1}, "change-accepted", "Cannot transition"),
        (
            EC2_CLASS,
            {"subnetSelectorTerms": [{"id": "subnet-0gone"}]},
            "change-usable",
            "SubnetsNot",
        ),
        (
            EC2_CLASS,
            {"securityGroupSelectorTerms": [{"id": "sg-0x"}]},
            "change-usable",
            "GroupsNot",
        ),
        (
            EC2_CLASS,
            {"amiFamily": "AL2023", "amiSelectorTerms": [{"id": "ami-0arm"}]},
            "change-usable",
            "images only for arm64",
        ),
    ],
)
def test_what_the_cluster_would_refuse_or_could_not_use_is_red(
    site, tmp_path, kind, fields, link, words
):
    done = preview(site, tmp_path, spec_with(exported(site, kind, "general"), **fields))
    assert (done.status, words in failures(done)[link]) == (1, True)


@pytest.mark.long
def test_only_what_is_in_the_way_of_this_rollout_blocks_it(site, tmp_path):
    budget = {"minAvailable": 3, "selector": {"matchLabels": {"app": "web"}}}
    head = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    made = site.client.create(
        head | {"metadata": {"name": "web", "namespace": "shop"}, "spec": budget}
    )
    (node,) = site.client.each(kinds.NODE, labels=f"{POOL}=gpu")
    general, gpu = (
        spec_with(exported(site, EC2_CLASS, n), tags={"a": "b"}) for n in ("general", "gpu")
    )
    try:
        assert replaced(preview(site, tmp_path, gpu).passes()) == {
            "gpu": [["EC2NodeClass gpu: spec.tags.a"]]
        }
        site.client.patch(node, {"metadata": {"annotations": {DO_NOT_DISRUPT: "true"}}})
        pool = spec_with(exported(site, kinds.NODE_POOL, "general"), limits={"cpu": 2})
        said = failures(preview(site, tmp_path, general, gpu, pool))["rollout-possible"]
    finally:
        site.client.delete(made)
        site.client.patch(node, {"metadata": {"annotations": {DO_NOT_DISRUPT: None}}})
    assert "shop/web has minAvailable: 3" in said
    assert f"would keep {node.name}" in said
    assert "has more cpu than its limit" in said


@pytest.mark.long
def test_a_removed_pool_loses_all_its_nodes_and_counts_against_the_limit(site):
    done = site.command("preview", "-Dpreview.removed=gpu", "-Dpreview.max_replaced=99%").ends(1)
    assert replaced(done) == {"gpu": [["its NodePool is removed"]]}
    assert {*failures(done)} == {"comes-back", "replacements-few"}
    without_class = site.command("preview", "-Dpreview.removed=EC2NodeClass/gpu").ends(1)
    assert "names the class gpu, which would not exist" in failures(without_class)["change-usable"]


@pytest.mark.long
def test_without_the_cloud_a_dropped_subnet_is_not_judged(site, tmp_path):
    change = spec_with(
        exported(site, EC2_CLASS, "gpu"), subnetSelectorTerms=[{"id": "subnet-0public"}]
    )
    done = preview(site, tmp_path, change).passes()
    assert (replaced(done), "may replace 1" in done.output) == ({}, True)
    assert "PASSED WITH RESERVATIONS" in done.output
    assert preview(site, tmp_path, change, words=["-Dpreview.max_replaced=0"]).status == 3


@pytest.mark.long
def test_a_field_that_was_set_by_hand_stays_as_under_kubectl_apply(site, tmp_path):
    live = site.client.find(EC2_CLASS, "gpu")
    written = {k: v for k, v in live.spec.items() if k != "blockDeviceMappings"}
    change = {
        "apiVersion": EC2_CLASS.api_version,
        "kind": EC2_CLASS.name,
        "metadata": {"name": "gpu"},
    }
    assert replaced(preview(site, tmp_path, change | {"spec": written}))
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"spec": written})}
    site.client.patch(live, {"metadata": {"annotations": applied}})
    try:
        assert not replaced(preview(site, tmp_path, change | {"spec": written}))
    finally:
        site.client.patch(live, {"metadata": {"annotations": dict.fromkeys(applied)}})


@pytest.mark.long
def test_a_failed_preview_is_no_part_of_the_standing_and_loses_nothing_of_it(tmp_path):
    with new_site(platform="eks-karpenter", faults=["budget-allows-nothing"]) as site:
        site.run(named("Every disruption budget can allow"), cwd=tmp_path).ends(1)
        words = ["preview", "--context=kubevet-lab", ROOT / "examples/preview"]
        assert (
            "failed earlier"
            not in kubevet(*words, cwd=tmp_path, KUBECONFIG=site.lab.kubeconfig).ends(1).output
        )
        later = site.run(named("Every pool can launch"), cwd=tmp_path).passes().run
    assert [each.name for each in later.earlier if each.red] == [
        "Every disruption budget can allow an eviction"
    ]


@pytest.mark.long
def test_the_documented_upgrade_passes_while_a_budget_of_none_holds_the_nodes(tmp_path):
    with new_site(platform="eks-karpenter", crds=upstream_crds()) as site:
        files = [exported(site, kinds.NODE_POOL, name) for name in ("general", "gpu")]
        held = {"budgets": [{"nodes": "0", "reasons": ["Drifted"]}]}
        for pool in site.client.each(kinds.NODE_POOL):
            site.client.patch(pool, {"spec": {"disruption": held}})
        for each in site.client.each(EC2_CLASS):  # as if the control plane had been upgraded
            site.client.patch(each, {"spec": {"amiSelectorTerms": [{"alias": "al2023@v20260801"}]}})
        site.until(kinds.NODE_CLAIM, lambda claims: claims[0].condition("Drifted").true)
        released = preview(site, tmp_path, *files).passes()
        assert "it has drifted already" in str(replaced(released)["gpu"])
        image = {"amiSelectorTerms": [{"alias": "al2023@v20261201"}]}
        files += [
            spec_with(exported(site, EC2_CLASS, name), **image) for name in ("general", "gpu")
        ]
        account = site.account_with_both_roles(tmp_path / "config")
        (tmp_path / "change.yaml").write_text(yaml.safe_dump_all(files))
        words = [tmp_path / "change.yaml", "--rehearse", "--jobs=4"]
        done = site.command("preview", *words, kubeconfig=account).passes()
    assert len(done.run.scenarios) == 5 + 3
    assert (done.reports / "summary.md").read_text().count("ami-0al202320261201") == 3


@pytest.mark.long
@pytest.mark.parametrize(
    ("platform", "kind", "drifts", "stays"),
    [
        ("eks-auto", AUTO_CLASS, {"ephemeralStorage": {"size": "200Gi"}}, None),
        ("aks-nap", AKS_CLASS, {"osDiskSizeGB": 256}, {"tags": {"a": "b"}}),
    ],
)
def test_a_managed_karpenter_is_asked_too(tmp_path, platform, kind, drifts, stays):
    with new_site(platform=platform) as site:
        site.create(WEB.replace("3900m", "5").replace("shop", "default"))
        site.until(
            kinds.POD, lambda pods: sum(p.healthy for p in pods) == 3, "default", labels="app=web"
        )
        live = exported(site, kind, "default")
        causes = str(replaced(preview(site, tmp_path, spec_with(live, **drifts)).passes()))
        assert f"spec.{next(iter(drifts))}" in causes
        assert not (stays and replaced(preview(site, tmp_path, spec_with(live, **stays)).passes()))


@pytest.mark.long
def test_a_cluster_with_no_karpenter_is_told_so():
    done = kubevet("preview", "-Dlab.platform=k3s", ROOT / "examples/preview").ends(3)
    assert "the cluster has no Karpenter v1" in (done.reports / "summary.md").read_text()


def test_the_example_workflow_gives_a_fork_no_credentials():
    workflow = yaml.safe_load((ROOT / "examples/github-actions-preview.yml").read_text())
    assert [*workflow[True]] == ["pull_request"]  # YAML reads the key `on` as true.
    assert all(
        "head.repo.full_name == github.repository" in j["if"] for j in workflow["jobs"].values()
    )
