"""Running the real commands, as a user would, against a lab or on their own."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import forked
import pytest
import tomli_w
import yaml

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import RUN
from kubevet.discovery.permissions import RBAC
from kubevet.lab.lab import Lab
from kubevet.prove.proof import shipped_scenarios
from kubevet.report.files import read_run
from kubevet.settings import schema
from real_cluster import host, setup
from real_cluster.lab import RealLab

ROOT = Path(__file__).resolve().parents[1]
KUBEVET = [sys.executable, "-m", "kubevet"]
ON_REAL_NODES = [sys.executable, "-m", "real_cluster"]
BEHAVE = [sys.executable, "-m", "behave"]
RUNNERS = {"kubevet": [*KUBEVET, "run"], "behave": BEHAVE}
GPU_SMOKE = "--tags=@smoke and @gpu"
CLOUD = "-Dcloud.provider=aws"
LONGEST = 900
_PASSING = ("events", "componentstatuses", "csinodes")
SHARES_A_PLANE = pytest.mark.xdist_group("plane")
"""For a module that adds no kind to its `plane`, and leaves no node and no fixed name there."""


def upstream_crds(below=""):
    folder = os.environ.get("KUBEVET_UPSTREAM_CRDS")
    if not folder:
        pytest.skip("set KUBEVET_UPSTREAM_CRDS to a folder with Karpenter's and EKS's real CRDs")
    return Path(folder, below).resolve()


def named(scenario):
    return f"--name=^{scenario}"


class Command:
    """A command under way, in a folder of its own unless one is given."""

    def __init__(self, *words, cwd=None, **environment):
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(cwd or self._scratch.name)
        self.reports = self.folder / "reports"
        self._log = Path(self._scratch.name, "output")
        environment = {name: str(value) for name, value in environment.items()}
        with self._log.open("w") as log:
            self.process = forked.start([*map(str, words)], self.folder, environment, log)

    @property
    def output(self):
        return self._log.read_text()

    def says(self, words):
        """Wait until it has printed that."""
        while words not in self.output:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(0.05)
                assert words in self.output, self.output
        return self

    def wait(self, seconds=LONGEST):
        try:
            self.status = self.process.wait(seconds)
        finally:
            self.process.kill()
        assert "Traceback" not in self.output, self.output
        return self

    def children(self):
        """Map the id of each of its child processes to its command line."""
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        found = (int(pid) for each in lists for pid in each.read_text().split())
        return {pid: Path(f"/proc/{pid}/cmdline").read_text() for pid in found}

    def lose_its_host(self):
        """Kill it together with its watchdog, so that only the cluster can clean up."""
        (watchdog,) = (pid for pid, words in self.children().items() if "watchdog" in words)
        os.kill(watchdog, signal.SIGKILL)
        self.process.kill()

    def ends(self, status):
        assert self.wait().status == status, self.output
        return self

    @property
    def run(self):
        return read_run(self.reports)

    @property
    def only(self):
        (scenario,) = self.run.scenarios
        return scenario

    def passes(self):
        """With none skipped."""
        self.ends(0)
        assert {each.status for each in self.run.scenarios} == {"passed"}, self.output
        return self


def kubevet(*words, **options):
    return Command(*KUBEVET, *words, **options)


def until(client, kind, holds, namespace=None, **selectors):
    """The objects, once `holds` says so of them."""
    changed, deadline = threading.Event(), time.monotonic() + 120
    objects = Informer(client, kind, namespace, changed=changed.set, **selectors)
    try:
        while not holds(found := objects()):
            assert changed.wait(deadline - time.monotonic()), found
            changed.clear()
    finally:
        objects.stop()
    return found


class Site:
    """A lab as `kubevet lab up` leaves it: a kubeconfig and a settings file."""

    def __init__(self, lab):
        self.lab, self.client = lab, lab.client
        self.settings = lab.folder / "settings.toml"
        ours = {"context": "kubevet-lab", "timeouts": {"max": "2m"}}
        ours["cloud"] = {}  # asking it costs every run some seconds; see CLOUD
        self.settings.write_text(tomli_w.dumps(lab.settings | ours))

    def run(self, *words, kubeconfig=None, cwd=None, runner=RUNNERS["kubevet"]):
        config = kubeconfig or self.lab.kubeconfig
        return Command(*runner, f"-Dsettings={self.settings}", *words, KUBECONFIG=config, cwd=cwd)

    def command(self, name, *words, kubeconfig=None):
        config = kubeconfig or self.lab.kubeconfig
        return kubevet(name, "--context=kubevet-lab", *words, KUBECONFIG=config)

    def create(self, text):
        return [self.client.create(each) for each in yaml.safe_load_all(text)]

    def until(self, kind, holds, namespace=None, **selectors):
        return until(self.client, kind, holds, namespace, **selectors)

    def inventory(self, labels=None):
        """Every object but events and CSINodes, with all that a run could change in it."""
        groups = self.client.request("GET", "/apis")["groups"]
        found = {}
        for version in ["v1", *(each["preferredVersion"]["groupVersion"] for each in groups)]:
            for served in self.client.served(version):
                if "list" in served["verbs"] and served["name"] not in _PASSING:
                    kind = self.client.kind_of({"apiVersion": version, "kind": served["kind"]})
                    for obj in self.client.each(kind, labels=labels):
                        spec = None if obj.kind is kinds.LEASE else obj.spec
                        essence = [obj.uid, obj.labels, obj.annotations, spec, obj.raw.get("data")]
                        found[str(obj)] = json.dumps([*essence, obj.terminating])
        return found

    def left_by(self, run):
        return sorted(self.inventory(labels=f"{RUN}={run}"))

    def account_with_both_roles(self, path):
        for name in ("rbac", "rbac-powerful"):
            self.create((ROOT / f"deploy/{name}.yaml").read_text())
        self.until(kinds.CONFIG_MAP, bool, "kubevet")
        role = self.client.kind_of({"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole"})

        def joined(roles):
            return all(part in str(roles[0].raw["rules"]) for part in ("proxy", "status"))

        self.until(role, joined, fields="metadata.name=kubevet-powerful")
        return self.kubeconfig_of("kubevet", "kubevet", path)

    def kubeconfig_of(self, namespace, account, path):
        tokens = kinds.SERVICE_ACCOUNT.path(namespace, account) + "/token"
        token = self.client.request("POST", tokens, {"spec": {}})["status"]["token"]
        document = json.loads(self.lab.kubeconfig.read_text())
        document["users"][0]["user"] = {"token": token}
        path.write_text(json.dumps(document))
        return path


@contextmanager
def new_site(*, faults=(), without=(), crds=None, restricted=False, **options):
    with Lab(schema.Lab(**options), faults, without, crds) as lab:
        flags = []
        if restricted:
            security = {
                "apiVersion": "pod-security.admission.config.k8s.io/v1",
                "kind": "PodSecurityConfiguration",
                "defaults": {"enforce": "restricted"},
                "exemptions": {"namespaces": ["kube-system", "shop"]},
            }
            plugins = [{"name": "PodSecurity", "configuration": security}]
            head = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration"}
            lab.write("admission.json", head | {"plugins": plugins})
            flags = ["--admission-control-config-file=admission.json"]
        lab.boot(*flags, settled=True)
        yield Site(lab)
        lab.check()


def require_real_nodes():
    try:
        host.check()
    except host.UnfitHost as error:
        pytest.skip(str(error))


@contextmanager
def real_lab(*, faults=(), without=(), crds=None, gpu_runtime=None, layouts=None, **options):
    """Booted. Meanwhile this thread, and whatever it starts, is in the lab's network."""
    require_real_nodes()
    with RealLab(schema.Lab(**options), faults, without, crds, gpu_runtime, layouts) as lab:
        lab.boot()
        yield lab
        lab.check()


@contextmanager
def real_site(**options):
    with real_lab(**options) as lab:
        yield Site(lab)


@cache
def shipped():
    return [*shipped_scenarios().values()]


def places(chosen):
    """The shipped scenarios that a function chooses, as arguments of a run."""
    return [f"{ROOT / each.file}:{each.line}" for each in shipped() if chosen(each)]


def needing(*capabilities):
    """The shipped scenarios that need any of those, as arguments of a run."""
    return places(lambda each: {*capabilities} & {*each.capabilities})


def not_passed(run):
    return {each.name: each.status for each in run.scenarios if each.status != "passed"}


def skipped_for_lack_of_programs(run):
    """On real nodes, a scenario that needs NVIDIA's own programs skips unless they were given.

    One that needs a program of the team's, such as PyTorch, always skips.
    """

    def needs_them(scenario):
        reads_health = scenario.name == "The GPU that a pod got reports no fault"
        # Only the group that needs NVIDIA's driver for claims always has an autoscaled node.
        lacks_a_node = "no node is under an autoscaler at the moment" in scenario.message
        uses_them = "dra" in scenario.tags or "gpu-metrics" in scenario.capabilities
        return reads_health or lacks_a_node or uses_them

    lacking = [] if setup.nvidia_programs() else filter(needs_them, run.scenarios)
    programs = (
        each
        for each in run.scenarios
        if "exchange data" in each.name or any(c.endswith("-program") for c in each.capabilities)
    )
    return {each.name: "skipped" for each in (*lacking, *programs)}


def own_suite(folder, feature, **files):
    """A team's suite with that one feature. `templates_x` is written to templates/x.yaml.j2."""
    kubevet("init", folder).ends(0)
    (folder / "features" / "web.feature").write_text(feature)
    for key, text in files.items():
        place, _, name = key.partition("_")
        suffix = {"templates": ".yaml.j2", "steps": ".py"}[place]
        (folder / place / f"{name}{suffix}").write_text(text)
    return folder
