"""Each platform as its vendor ships it, judged with nothing but its context."""

import pytest
import tomli_w
from platform_table import PLATFORMS, column, documented
from sites import GPU_SMOKE, ROOT, kubevet, new_site, upstream_crds

from kubevet.cluster import kinds

LEAKS = ["A pod that asks for no GPU sees none", "A container that asks for no GPU sees none"]
PROCESSES = "A pod cannot start processes without end"
ADDRESSES = "Every machine has an address for each pod that it admits"
FULL = "As many pods as it admits run on a new machine of the team's"
THRESHOLDS = [
    "Memory and disk both have a hard threshold",
    "Running out of inodes leads to an eviction",
]
DEFAULTS = {
    "eks-karpenter": (*LEAKS, PROCESSES, ADDRESSES, f'{FULL} own pool "general"'),
    "eks-node-groups": (*LEAKS, PROCESSES, ADDRESSES, f"{FULL} autoscaled group of machines"),
    **dict.fromkeys(("time-sliced", "mig", "claims"), (PROCESSES,)),
    "aks": LEAKS,
    "aks-nap": (*LEAKS, PROCESSES),
    "k3s": (*THRESHOLDS, PROCESSES),
}
IMAGES = {"aks": "AKSUbuntu-2204", "gke": "cos-v1."}
QUICK = ("gke",)


def lab_of(platform):
    return new_site(platform=platform, crds=upstream_crds("azure") if "nap" in platform else None)


def lasting(site):
    """All but machines and the pods on them, which an autoscaler may replace with others."""
    passing = ("Node ", "NodeClaim ", "Pod ", "ConfigMap kube-system/cluster-autoscaler-status")
    return {name: all for name, all in site.inventory().items() if not name.startswith(passing)}


def in_service(nodes):
    return sum(not node.parked for node in nodes)


@pytest.mark.parametrize(
    "platform",
    [each if each in QUICK else pytest.param(each, marks=pytest.mark.long) for each in PLATFORMS],
)
def test_the_smoke_passes_with_a_gpu_and_the_documented_scenarios_are_planned(platform):
    with lab_of(platform) as site:
        assert column(site) == documented(platform), "run `make generated`"
        run = site.command("run", "--jobs=4", "--tags=@smoke").ends(0).run
    passed = [each.name for each in run.scenarios if each.status == "passed"]
    assert "A workload gets its NVIDIA GPU" in passed
    images = {machine.image_id for each in run.scenarios for machine in each.machines}
    assert platform not in IMAGES or any(each.startswith(IMAGES[platform]) for each in images)
    assert {each.skip_kind for each in run.scenarios} <= {None, "not offered"}


@pytest.mark.long
@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_full_run_fails_only_on_known_defaults_and_leaves_the_cluster_as_it_was(platform):
    with lab_of(platform) as site:
        before, machines = lasting(site), in_service(site.client.each(kinds.NODE))
        run = site.run("--jobs=8").wait().run
        red = [each for each in run.scenarios if each.status not in ("passed", "skipped")]
        said = "\n".join(each.message for each in red)
        assert sorted(each.name for each in red) == sorted(DEFAULTS.get(platform, ())), said
        for each in red:
            assert each.diagnosis.platform_default
            assert f"[[accept]]\n  {tomli_w.dumps({'scenario': each.name})}" in each.message
        assert [e.message for e in run.scenarios if e.skip_kind == "inconclusive"] == []
        assert site.left_by(run.id) == []
        site.until(kinds.NODE, lambda nodes: in_service(nodes) == machines)
        assert lasting(site) == before


@pytest.mark.long
@pytest.mark.parametrize("fault", ["plugin-crashes", "plugin-offers-nothing"])
@pytest.mark.parametrize("platform", [each for each in PLATFORMS if each != "claims"])
def test_a_broken_plugin_turns_the_gpu_smoke_red(platform, fault):
    words = [f"-Dlab.platform={platform}", f"-Dfault={fault}", "-Dtimeouts.max=30s"]
    scenario = kubevet("run", GPU_SMOKE, *words).ends(1).only
    has_pod = fault == "plugin-crashes" and platform not in ("eks-auto", "time-sliced")
    assert scenario.diagnosis.broken.name == ("plugin-running" if has_pod else "resource-offered")
    assert ("NodeDiagnostic" in scenario.diagnosis.advice) == (platform == "eks-auto")


@pytest.mark.long
def test_the_shipped_manifests_are_admitted_on_openshift():
    with new_site(platform="openshift") as site:
        site.create("{apiVersion: v1, kind: Namespace, metadata: {name: my-namespace}}")
        for name in ("rbac", "janitor", "cronjob"):
            made = site.create((ROOT / f"deploy/{name}.yaml").read_text())
            for each in (each for each in made if each.kind.name in ("Deployment", "CronJob")):
                pod = (each.get("spec", "jobTemplate") or each.raw)["spec"]["template"]
                pod["metadata"] = {"name": name, "namespace": each.namespace}
                site.client.create({"apiVersion": "v1", "kind": "Pod", **pod})
        fixed = {"runAsUser": 65534}
        pod["metadata"]["name"], pod["spec"]["securityContext"] = "control", fixed
        with pytest.raises(Exception, match="security context constraint"):
            site.client.create({"apiVersion": "v1", "kind": "Pod", **pod})
