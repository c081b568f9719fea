"""What Helm makes of the chart, and whether a cluster's admission takes that."""

import json

import pytest
import yaml
from helm import CHART, IMAGE, NAMESPACE, helm, install, only, rendered
from sites import ROOT, kubevet, new_site

from kubevet import __version__
from kubevet.cluster import kinds
from kubevet.settings import Settings

GATE = {"kind": "Job"}


def roles(documents):
    return sorted(json.dumps(each, sort_keys=True) for each in documents if "Role" in each["kind"])


def job_of(analysis):
    (metric,) = analysis["spec"]["metrics"]
    return metric["provider"]["job"]["spec"]


def test_the_chart_passes_helms_lint_and_has_the_packages_version():
    done = helm("lint", "--strict", CHART, image=IMAGE, gate=GATE, alerts={"enabled": True})
    assert done.returncode == 0, done.stdout
    about = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert about["version"] == about["appVersion"] == __version__


@pytest.mark.parametrize("files", [["rbac"], ["rbac", "rbac-powerful"]])
def test_the_roles_are_the_shipped_ones_for_the_releases_namespace(files):
    text = "---\n".join((ROOT / f"deploy/{name}.yaml").read_text() for name in files)
    shipped = list(yaml.safe_load_all(text))
    for each in shipped:
        for subject in each.get("subjects", []):
            subject["namespace"] = NAMESPACE
    assert roles(rendered(rbac={"powerful": len(files) == 2})) == roles(shipped)


def test_the_alerts_are_the_tested_ones():
    documents = rendered(alerts={"enabled": True, "labels": {"release": "monitoring"}})
    rule = only(documents, "PrometheusRule", "kubevet")
    assert rule["spec"] == yaml.safe_load((ROOT / "examples/prometheus-alerts.yml").read_text())
    assert rule["metadata"]["labels"]["release"] == "monitoring"
    dashboard = only(documents, "ConfigMap", "kubevet-dashboard")["data"]["kubevet.json"]
    assert json.loads(dashboard) == json.loads((CHART / "files/dashboard.json").read_text())


@pytest.mark.parametrize("kind", ["AnalysisTemplate", "ClusterAnalysisTemplate"])
def test_every_gate_is_one_job_that_has_one_try_and_time_to_tear_down(kind):
    job = only(rendered(gate=GATE), "Job", "kubevet-gate")["spec"]
    analysis = only(rendered(gate={"kind": kind}), kind, "kubevet")
    assert analysis["spec"]["args"] == [{"name": "context"}]
    resolved = json.dumps(job_of(analysis)).replace("{{args.context}}", "in-cluster")
    assert json.loads(resolved) == job
    pod = job["template"]["spec"]
    assert (job["backoffLimit"], pod["restartPolicy"]) == (0, "Never")
    assert pod["terminationGracePeriodSeconds"] > Settings().timeouts.teardown


def test_a_pod_that_judges_another_cluster_has_no_rights_in_its_own():
    documents = rendered(kubeconfigSecret="staging", context="staging", rbac={"powerful": True})
    job = only(documents, "CronJob", "kubevet")["spec"]["jobTemplate"]["spec"]
    assert roles(documents) == []
    assert job["template"]["spec"]["automountServiceAccountToken"] is False


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"image": ""}, "Set `image`"),
        ({"tolerations": [{"operator": "Exists"}]}, "a node that kubevet drains"),
        ({"tolerations": [{"key": "kubevet.dev/pool"}]}, "a node that kubevet drains"),
        ({"kubeconfigSecret": "staging"}, "set `context`"),
        ({"gate": {"kind": "Kargo"}}, "AnalysisTemplate"),
        ({"reports": {"storageclass": "gp3"}}, "storageclass"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, words):
    done = helm("template", "kubevet", CHART, **{"image": IMAGE} | values)
    assert done.returncode == 1
    assert words in done.stderr


@pytest.mark.long
@pytest.mark.parametrize("lab", [{"restricted": True}, {"platform": "openshift"}])
def test_its_pods_are_admitted_and_a_new_image_can_be_installed(lab):
    with new_site(**lab) as site:
        for image in (IMAGE, f"{IMAGE}.1"):
            done = install(site.lab.kubeconfig, "--no-hooks", image=image, settings="max_nodes=2")
            assert done.returncode == 0, done.stderr
        (first_mount,) = site.client.each(kinds.JOB, NAMESPACE)
        path = f"/apis/batch/v1/namespaces/{NAMESPACE}/cronjobs/kubevet"
        nightly = site.client.request("GET", path)["spec"]["jobTemplate"]["spec"]
        for job in (first_mount.spec, nightly):
            metadata = {"name": "trial", "namespace": NAMESPACE}
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
            made = site.client.create(pod | {"spec": job["template"]["spec"]}, dry_run=True)
            assert made.images == [f"{IMAGE}.1"]


def test_the_command_path_finds_a_shipped_file_or_suggests_one():
    assert kubevet("path", "deploy/chart/").ends(0).output == f"{CHART}\n"
    assert "Did you mean 'deploy/rbac.yaml'?" in kubevet("path", "rbac.yaml").ends(2).output
