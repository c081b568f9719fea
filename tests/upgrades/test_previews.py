"""What a team reads on its pull request."""

import json
from copy import deepcopy
from datetime import UTC, datetime

import pytest
import yaml
from sites import ROOT, kubevet, named, new_site, upstream_crds

from kubevet.cluster import kinds
from kubevet.cluster.names import CAPACITY_TYPE, DO_NOT_DISRUPT, INSTANCE_TYPE, OS, POOL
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
        ([NIGHTLY | {"duration": "24h"}], "never, under a budget of 0"),
    ],
)
def test_the_pace_is_that_of_the_lowest_budget_for_drift(budgets, words):
    pool = kinds.NODE_POOL({"spec": {"disruption": {"budgets": budgets}}})
    assert pace(pool, 11, 7, datetime(2027, 1, 1, tzinfo=UTC)) == words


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


def requiring(pool, key, value):
    spec = pool["spec"]["template"]["spec"]
    others = [each for each in spec["requirements"] if each["key"] != key]
    spec["requirements"] = [*others, {"key": key, "operator": "In", "values": [value]}]
    return pool


@pytest.mark.long
@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        (OS, "windows", "images only for linux"),
        (OS, "Linux", "images only for linux"),
        (CAPACITY_TYPE, "ondemand", "would be invalid"),
    ],
)
def test_a_requirement_that_no_node_of_the_class_meets_is_red(site, tmp_path, key, value, words):
    pool = requiring(exported(site, kinds.NODE_POOL, "general"), key, value)
    assert words in failures(preview(site, tmp_path, pool))["change-usable"]


@pytest.mark.long
def test_a_renamed_pool_must_get_the_device_plugin_of_the_old_one(site, tmp_path):
    pool = exported(site, kinds.NODE_POOL, "gpu") | {"metadata": {"name": "gpu-2"}}
    renamed = ["-Dpreview.removed=gpu"]
    preview(site, tmp_path, pool, words=renamed).passes()
    pool["spec"]["template"]["metadata"] = {}
    for words in (renamed, []):
        said = failures(preview(site, tmp_path, pool, words=words))["comes-back"]
        assert "nvidia-device-plugin would not run on the next nodes of NodePool gpu-2" in said


@pytest.mark.long
def test_an_added_ordinary_pool_needs_no_device_plugin(site, tmp_path):
    pool = exported(site, kinds.NODE_POOL, "general") | {"metadata": {"name": "batch"}}
    assert "PASSED: " in preview(site, tmp_path, pool).passes().output


@pytest.mark.long
def test_a_budget_may_not_release_nodes_onto_a_template_that_loses_the_plugin(tmp_path):
    with new_site(platform="eks-karpenter", crds=upstream_crds()) as site:
        pool = site.client.find(kinds.NODE_POOL, "gpu")
        unlabelled = {"template": {"metadata": None}, "disruption": {"budgets": [{"nodes": "0"}]}}
        site.client.patch(pool, {"spec": unlabelled})
        site.until(kinds.NODE_CLAIM, lambda claims: claims[0].condition("Drifted").true)
        lifted = exported(site, kinds.NODE_POOL, "gpu")
        lifted["spec"]["disruption"]["budgets"] = [{"nodes": "1"}]
        done = preview(site, tmp_path, lifted, words=["--rehearse", "-Dtimeouts.max=30s"])
    assert "nvidia-device-plugin would not run" in failures(done)["comes-back"]
    assert [each for each in done.run.scenarios if each.on_candidate]


@pytest.mark.long
def test_a_workload_with_no_pod_at_the_moment_needs_its_pool_too(site, tmp_path):
    def pod(**spec):
        main = {"name": "main", "image": "registry.lab.invalid/web:1"}
        spec |= {"containers": [main], "nodeSelector": {POOL: "spare"}}
        return {"metadata": {"labels": {"app": "idle"}}, "spec": spec}

    nightly = {"spec": {"template": pod(restartPolicy="Never")}}
    idle = {"replicas": 0, "selector": {"matchLabels": {"app": "idle"}}, "template": pod()}
    head = {"metadata": {"name": "idle", "namespace": "shop"}}
    objects = [
        exported(site, kinds.NODE_POOL, "general") | {"metadata": {"name": "spare"}},
        head
        | {"apiVersion": "batch/v1", "kind": "CronJob"}
        | {"spec": {"schedule": "0 0 29 2 *", "jobTemplate": nightly}},
        head | {"apiVersion": "apps/v1", "kind": "Deployment", "spec": idle},
    ]
    made = [site.client.create(each) for each in objects]
    try:
        done = site.command("preview", "-Dpreview.removed=spare").ends(1)
    finally:
        for each in made:
            site.client.delete(each)
    assert "CronJob shop/idle could not start its next pod" in failures(done)["comes-back"]
    assert "Deployment shop/idle (it wants no pod now" in str(done.run.scenarios[2].notes)


@pytest.mark.long
@pytest.mark.parametrize("slip", [{"kind": "Nodepool"}, {"apiVersion": "karpenter.io/v1"}])
def test_a_slip_in_a_kind_is_refused_beside_a_sound_pool(site, tmp_path, slip):
    sound, other = (exported(site, kinds.NODE_POOL, name) for name in ("general", "gpu"))
    said = failures(preview(site, tmp_path, sound, other | slip))["change-accepted"]
    assert "gpu is refused: The cluster has no" in said


@pytest.mark.long
def test_a_removal_of_what_is_not_there_is_a_mistake_in_the_settings(site):
    assert "Did you mean 'gpu'" in site.command("preview", "-Dpreview.removed=gpuu").ends(2).output


@pytest.mark.long
def test_a_refused_class_is_not_quoted_with_its_user_data(site, tmp_path):
    fields = {"userData": 'join "x9f3k"', "kubelet": {"maxPod": 5}}
    done = preview(site, tmp_path, spec_with(exported(site, EC2_CLASS, "general"), **fields))
    assert 'unknown field "spec.kubelet.maxPod"' in failures(done)["change-accepted"]
    written = [path.read_text() for path in done.reports.rglob("*") if path.is_file()]
    assert not any("x9f3k" in text for text in written)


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


@pytest.mark.long
def test_a_taint_that_keeps_the_device_plugin_off_ends_the_rehearsal_long_before_its_deadline():
    words = ["--rehearse", "-j2", "-Dlab.platform=eks-karpenter", ROOT / "examples/preview"]
    failed = [s for s in kubevet("preview", *words).ends(1).run.scenarios if s.on_candidate]
    assert [each.diagnosis.broken.name for each in failed] == ["replacement-ready"] * 2
    for each in failed:
        assert "does not tolerate team=research:NoSchedule" in each.message
        assert "waiting cannot help" in each.message


@pytest.mark.long
@pytest.mark.parametrize(("instance_type", "exists"), [("m5.2xlarge", True), ("m5.larg", False)])
def test_a_change_of_instance_types_is_rehearsed_on_those(tmp_path, instance_type, exists):
    with new_site(platform="eks-karpenter") as site:
        pool = exported(site, kinds.NODE_POOL, "general")
        only = {"key": INSTANCE_TYPE, "operator": "In", "values": [instance_type]}
        pool["spec"]["template"]["spec"]["requirements"].append(only)
        done = preview(site, tmp_path, pool, words=["--rehearse", "-Dtimeouts.max=20s"])
    launched = {node.instance_type for each in done.run.scenarios for node in each.usage}
    assert (done.status == 0, instance_type in launched) == (exists, exists), done.output
