"""The image that buildah makes of the Dockerfile, installed by Helm on real nodes."""

import shutil
import subprocess

import pytest
import tomli_w
from helm import IMAGE, NAMESPACE, helm, install, only, rendered
from sites import ROOT, real_site, require_real_nodes

from kubevet.cluster import kinds
from kubevet.cluster.names import RUN
from kubevet.lab.catalog import MISSING_IMAGES
from kubevet.report.files import read_run

pytestmark = [pytest.mark.real, pytest.mark.heavy, pytest.mark.long]
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
GPU_SMOKE = "A workload gets its NVIDIA GPU"


@pytest.fixture(scope="module")
def layout():
    require_real_nodes()
    if not (shutil.which("buildah") and shutil.which("debootstrap")):
        pytest.skip("install Debian's buildah and debootstrap")
    subprocess.run(["sh", ROOT / ".ci/image"], check=True)
    return ROOT / "build/image/layout"


class Release:
    def __init__(self, site):
        self.site, self.client = site, site.client
        self.values = {
            "settings": tomli_w.dumps(site.lab.settings | {"timeouts": {"max": "1m"}}),
            "reports": {"storageClass": "gp3"},
        }

    def upgrade(self, **values):
        words = ["--wait", "--wait-for-jobs", "--timeout=5m"]
        return install(self.site.lab.kubeconfig, *words, **self.values | values)

    def next_night(self):
        """Let the CronJob start one Job, and return that Job's name once it has ended."""

        def nightly(jobs):
            return {job.name for job in jobs if job.controller.get("kind") == "CronJob"} - before

        before = {job.name for job in self.client.each(kinds.JOB, NAMESPACE)}
        assert self.upgrade(nightly={"schedule": "* * * * *"}).returncode == 0
        (name,) = nightly(self.site.until(kinds.JOB, nightly, NAMESPACE))
        assert self.upgrade().returncode == 0
        return name

    def pod_of(self, job):
        """Return the Job's only pod, once the Job has ended."""

        def has_ended(jobs):
            return jobs[0].condition("Complete").true or jobs[0].condition("Failed").true

        self.site.until(kinds.JOB, has_ended, NAMESPACE, fields=f"metadata.name={job}")
        (pod,) = self.client.each(kinds.POD, NAMESPACE, labels=f"job-name={job}")
        return pod

    def ending_of(self, job):
        (container,) = self.pod_of(job).status["containerStatuses"]
        return container["state"]["terminated"]

    def left_by_runs(self):
        """Kubernetes collects a DaemonSet's pod only some time after its node has gone."""
        self.site.until(kinds.POD, lambda pods: not any(p.terminating for p in pods), labels=RUN)
        return self.site.inventory(labels=RUN)

    def kept_runs(self):
        """A volume of the lab's is a folder on this host."""
        kept = sorted((self.site.lab.setup.folder / "volumes").glob("*/history/*"))
        assert all((each / "report.html").exists() for each in kept)
        return [read_run(each) for each in kept]


@pytest.fixture
def release(layout):
    with real_site(platform="eks-karpenter", layouts={IMAGE: layout}) as site:
        yield Release(site)


def test_the_gate_and_the_cron_job_go_green_and_red_and_keep_their_reports(release):
    site, client = release.site, release.client
    gp3 = client.find(kinds.STORAGE_CLASS, "gp3")
    client.patch(gp3, {"metadata": {"annotations": {DEFAULT_CLASS: None}}})
    assert "no default StorageClass" in install(site.lab.kubeconfig).stderr

    done = release.upgrade(gate={"kind": "Job"})
    assert done.returncode == 0, (done.stderr, release.ending_of("kubevet-gate"))
    assert release.ending_of(release.next_night())["exitCode"] == 0

    (plugin,) = (each for each in client.each(kinds.DAEMON_SET) if "nvidia" in each.name)
    pod = plugin.spec["template"]["spec"]
    pod["containers"][0]["image"] = f"{MISSING_IMAGES}nvidia/k8s-device-plugin:1"
    client.patch(plugin, {"spec": {"template": {"spec": pod}}})

    assert "kubevet-gate" in release.upgrade(gate={"kind": "Job"}).stderr
    assert release.ending_of("kubevet-gate")["exitCode"] == 1
    assert release.ending_of(release.next_night())["exitCode"] == 1

    assert helm("uninstall", "kubevet", "--wait", kubeconfig=site.lab.kubeconfig).returncode == 0
    assert not client.find(kinds.VOLUME_CLAIM, "kubevet-reports", NAMESPACE).terminating
    runs = release.kept_runs()
    red = [[each.name for each in run.scenarios if each.red] for run in runs]
    assert red == [[], [], [GPU_SMOKE], [GPU_SMOKE]]
    assert {each.status for run in runs[:2] for each in run.scenarios} == {"passed"}
    assert {run.origin.cluster_user for run in runs} == {
        f"system:serviceaccount:{NAMESPACE}:kubevet"
    }
    assert release.left_by_runs() == {}


def test_a_gate_that_is_deleted_tears_down_and_reports(release):
    site = release.site
    assert release.upgrade().returncode == 0
    gate = only(rendered(gate={"kind": "Job"}, **release.values), "Job", "kubevet-gate")
    job = site.client.create(gate)
    site.until(kinds.NODE_CLAIM, bool, labels=RUN)
    site.client.delete(job)
    site.until(kinds.POD, lambda pods: not pods, NAMESPACE, labels="job-name=kubevet-gate")
    (run,) = release.kept_runs()
    assert (run.exit_status, run.leftovers) == (143, [])
    assert release.left_by_runs() == {}
