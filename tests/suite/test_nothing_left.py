import itertools
import json
import os
import random
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from proxy import DROP, LOSE_REPLY, PASS, TroubleProxy
from sites import (
    BEHAVE,
    GPU_SMOKE,
    KUBEVET,
    ROOT,
    named,
    needing,
    new_site,
    own_suite,
    places,
)

from kubevet.cluster import kinds
from kubevet.cluster.names import RESTORE, RUN

REQUESTS_IN_A_RUN = 130
"""A few less than the scenarios below make, teardown included."""
ENDINGS = {
    "Ctrl-C": signal.SIGINT,
    "termination": signal.SIGTERM,
    "kill": signal.SIGKILL,
    "closed output": signal.SIGINT,
    "pause": signal.SIGTERM,
    "outage": signal.SIGHUP,
}
"""What befalls a run, and the signal that comes with it."""
WAITS_FOR_EVER = """Feature: F
  Scenario: Waits
    Given machines for ordinary workloads
    And a workload is running with 1 replica
    Then the Deployment "workload" comes to have "spec.replicas" equal to "2"
"""


def run_id(command):
    return re.search(r"kubevet run (\w+)", command.says("judges").output)[1]


@pytest.mark.heavy
@pytest.mark.long
def test_twenty_stops_at_random_moments_leave_nothing_and_harm_nothing(tmp_path):
    seeded = random.Random(6)
    endings = itertools.cycle(ENDINGS)
    stops = [
        (next(endings), seeded.randint(1, REQUESTS_IN_A_RUN), seeded.choice([1, 3]))
        for _ in range(20)
    ]

    def stop(number, ending, moment, jobs):
        sent = ENDINGS[ending]
        with TroubleProxy(site.lab) as proxy:
            counter, started = itertools.count(1), threading.Event()
            sandboxes, stopped_at = set(), {}

            def at_the_moment(request):
                """A run may make fewer requests, so its last teardown is the latest moment."""
                count = next(counter)
                if (
                    request.method == "DELETE"
                    and request.path.count("/") == 4
                    and "/namespaces/" in request.path
                ):
                    sandboxes.add(request.path)
                is_due = count == moment or len(sandboxes) == 3
                if is_due and stopped_at.setdefault("count", count) == count and started.wait():
                    if ending == "closed output":
                        os.close(reader)
                    if ending == "pause":
                        command.process.send_signal(signal.SIGSTOP)
                        os.waitid(os.P_PID, command.process.pid, os.WSTOPPED | os.WNOWAIT)
                    if ending in ("pause", "outage"):
                        proxy.cut_watches()
                    command.process.send_signal(sent)
                    command.process.send_signal(signal.SIGCONT)
                since = count - stopped_at.get("count", count + 1)
                return DROP if ending == "outage" and 0 <= since < 6 else PASS

            proxy.trouble = at_the_moment
            scenarios = "A workload gets (its NVIDIA GPU$|a Neuron core of generation 2|its EFA)"
            words = ["-Dcontext=proxied", f"-j{jobs}", named(scenarios)]
            options = {"kubeconfig": proxy.kubeconfig(tmp_path / str(number))}
            if ending == "pause":  # only a child can be waited for, and a forked run is none
                options["runner"] = ["env", *KUBEVET, "run"]
            if ending == "closed output":  # as Ctrl-C does to `behave | tee`
                os.mkfifo(pipe := tmp_path / f"pipe-{number}")
                reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
                piped = ["sh", "-c", 'exec "$@" >"$0" 2>&1', pipe]
                options["runner"] = [*piped, *BEHAVE, ROOT / "features", "--no-skipped"]
            command = site.run(*words, **options)
            started.set()
            run = command.ends(-sent if sent == signal.SIGKILL else 128 + sent).run
        if sent == signal.SIGKILL:
            assert run.exit_status == 1
            site.command("sweep", f"--run={run.id}", "--yes").ends(0)
        else:
            assert (run.signal, run.leftovers) == (sent, [])
        assert site.left_by(run.id) == [], (ending, moment, jobs)

    with new_site() as site:
        before = site.inventory()
        with ThreadPoolExecutor(7) as pool:
            list(pool.map(stop, range(20), *zip(*stops, strict=True)))
        site.until(kinds.POD, lambda pods: all(str(pod) in before for pod in pods))
        assert site.inventory() == before


@pytest.mark.long
def test_a_second_signal_leaves_at_once_and_sweep_takes_only_what_is_named(site, tmp_path):
    command = site.run(cwd=own_suite(tmp_path, WAITS_FOR_EVER))
    run = run_id(command)
    site.until(kinds.POD, lambda pods: any(pod.healthy for pod in pods), labels=f"{RUN}={run}")
    (guard,) = site.create(f"""
        apiVersion: v1
        kind: ConfigMap
        metadata: {{name: stuck, namespace: kubevet-{run}-1, finalizers: [example.com/hold]}}
    """)
    command.process.send_signal(signal.SIGINT)
    by_name = {"fields": f"metadata.name={guard.namespace}"}
    site.until(kinds.NAMESPACE, lambda found: found[0].conditions, **by_name)
    command.says("A second signal").process.send_signal(signal.SIGINT)
    assert f"kubevet sweep --context kubevet-lab --run {run} --yes" in command.ends(130).output

    assert f"Run {run} may still be running" in site.command("sweep", "--yes").ends(0).output
    assert f"Namespace kubevet-{run}-1" in site.command("sweep", f"--run={run}").ends(0).output
    stuck = site.command("sweep", f"--run={run}", "--yes", "-Dtimeouts.teardown=2s").ends(1)
    assert (
        f"ConfigMap kubevet-{run}-1/stuck is still there, held by the finalizer example.com/hold"
        in stuck.output
    )
    site.client.patch(guard, {"metadata": {"finalizers": None}})
    site.command("sweep", f"--run={run}", "--yes").ends(0)
    assert site.left_by(run) == []


@pytest.mark.long
def test_after_sigkill_workloads_and_even_uninitialized_nodes_go_by_themselves():
    with new_site(faults=["plugin-offers-nothing"]) as site:
        command = site.run(GPU_SMOKE, "-Dlifetime=15s")
        ours = {"labels": f"{RUN}={run_id(command)}"}
        site.until(kinds.NODE, bool, **ours)
        command.lose_its_host()
        site.until(kinds.DEPLOYMENT, lambda found: not found, **ours)
        for kind in (kinds.POD, kinds.NODE, kinds.NODE_CLAIM, kinds.NODE_POOL):
            site.until(kind, lambda found: not found, **ours)
        assert "Namespace" in site.command("sweep", "--yes").ends(0).output
        assert site.left_by(run_id(command)) == []


@pytest.mark.long
def test_keep_leaves_a_failed_sandbox_only(site, tmp_path):
    feature = """Feature: F
      Scenario: Fails
        Given a workload is running with 1 replica
        Then the Deployment "workload" keeps "spec.replicas" equal to "2"
      Scenario: Passes
        Given a workload is running with 1 replica
    """
    run = site.run("-Dkeep=true", cwd=own_suite(tmp_path, feature)).ends(1).run
    kept = [name for name in site.left_by(run.id) if name.startswith("Namespace")]
    assert kept == [f"Namespace kubevet-{run.id}-1"]
    assert f"namespace kubevet-{run.id}-1" in run.scenarios[0].notes[0]
    site.command("sweep", f"--run={run.id}", "--yes").ends(0)


@pytest.mark.long
def test_creates_whose_replies_are_lost_are_cleaned_up(site, tmp_path):
    with TroubleProxy(site.lab) as proxy:
        losing = itertools.cycle([LOSE_REPLY, PASS])
        proxy.trouble = lambda request: next(losing) if request.method == "POST" else PASS
        config = proxy.kubeconfig(tmp_path / "config")
        done = site.run("-Dcontext=proxied", GPU_SMOKE, kubeconfig=config).passes()
    assert site.left_by(done.run.id) == []


def test_a_worker_that_dies_fails_its_scenario_and_is_cleaned_up_after(site, tmp_path):
    feature = """Feature: F
      Scenario: Dies
        Given machines for ordinary workloads
        And a workload is running with 1 replica
        When the worker dies
      Scenario: Lives
        Given a workload is running with 1 replica
    """
    steps = "import os, behave\nbehave.when('the worker dies')(lambda _: os.kill(os.getpid(), 9))"
    run = site.run("--jobs=2", cwd=own_suite(tmp_path, feature, steps_death=steps)).ends(1).run
    assert [each.status for each in run.scenarios] == ["error", "passed"]
    assert "worker died" in run.scenarios[0].message
    assert site.left_by(run.id) == []


@pytest.mark.long
def test_a_signal_interrupts_a_teams_own_step_and_none_pauses_it(site, tmp_path, runner):
    feature = "Feature: F\n  Scenario: S\n    Given a neighbour is running\n    When we doze\n"
    steps = (
        "import os, time, behave\n"
        "@behave.when('we doze')\n"
        "def _(_):\n"
        "    os.write(2, b'dozing')\n"
        "    while True: time.sleep(1)"  # Python misses a signal that comes just as a sleep begins
    )
    command = site.run(cwd=own_suite(tmp_path, feature, steps_doze=steps), runner=runner)
    command.says("dozing").process.send_signal(signal.SIGTSTP)
    command.says("A run cannot pause").process.terminate()
    assert command.ends(143).only.status == "interrupted"
    assert site.left_by(command.run.id) == []


def test_a_template_cannot_take_over_or_delete_what_exists(site, tmp_path):
    feature = """Feature: F
      Scenario: Takes over
        When the template "grab" is applied
      Scenario: Deletes
        When the Deployment "shop/storefront" is deleted
    """
    grab = """
        apiVersion: storage.k8s.io/v1
        kind: StorageClass
        metadata: {name: gp3}
        provisioner: other
    """
    before = site.inventory()
    folder = own_suite(tmp_path, feature, templates_grab=grab)
    done = site.run("--jobs=2", "-Dworkloads.allow=StorageClass", cwd=folder).ends(1)
    assert all("left alone" in each.message for each in done.run.scenarios)
    after = site.inventory()
    assert all(
        after[name] == before[name] for name in ("StorageClass gp3", "Deployment shop/storefront")
    )


@pytest.mark.long
def test_two_runs_at_once_pass_while_someone_else_scales():
    with new_site() as site:
        (theirs,) = site.create("""
            apiVersion: apps/v1
            kind: Deployment
            metadata: {name: batch, namespace: shop}
            spec:
              replicas: 0
              selector: {matchLabels: {app: batch}}
              template:
                metadata: {labels: {app: batch}}
                spec:
                  nodeSelector: {karpenter.sh/nodepool: default}
                  containers: [{name: main, image: batch, resources: {requests: {cpu: "1"}}}]
        """)
        before = site.inventory()
        shared = places(lambda each: "smoke" in each.tags)
        shared += needing("team-pool", "gpu-pool", "azure")
        runs = [site.run("--jobs=8", *shared) for _ in range(2)]

        def scale(replicas):
            site.client.patch(theirs, {"spec": {"replicas": replicas}})
            site.until(
                kinds.POD,
                lambda pods: sum(p.healthy for p in pods) == replicas,
                "shop",
                labels="app=batch",
            )
            pool = "karpenter.sh/nodepool=default"
            site.until(kinds.NODE, lambda nodes: bool(nodes) == bool(replicas), labels=pool)

        while any(run.process.poll() is None for run in runs):
            scale(3)
            scale(0)
        for run in runs:
            assert site.left_by(run.passes().run.id) == []
        after = site.inventory()
        fixed = {name: state for name, state in before.items() if "shop/batch" not in name}
        assert {name: after[name] for name in fixed} == fixed


@pytest.mark.xdist_group("pod-eni")  # it has a lab of its own, so another worker may take it
@pytest.mark.long
class TestSwitchingPodEniOn:
    SMOKE = "--tags=@smoke and @security-groups"

    @pytest.fixture(scope="class")
    @classmethod
    def site(cls):
        with new_site() as site:
            site.create("""
                {apiVersion: v1, kind: ConfigMap, metadata: {name: cni, namespace: kube-system},
                 data: {eni: "false"}}
            """)
            yield site

    @pytest.fixture(autouse=True)
    def off(self, site):
        source = {"configMapKeyRef": {"name": "cni", "key": "eni"}}
        return self.set_env(site, [{"name": "ENABLE_POD_ENI", "valueFrom": source}])

    def cni(self, site):
        return site.client.find(kinds.DAEMON_SET, "aws-node", "kube-system")

    def env(self, site):
        return self.cni(site).spec["template"]["spec"]["containers"][0]["env"]

    def set_env(self, site, env):
        containers = [self.cni(site).spec["template"]["spec"]["containers"][0] | {"env": env}]
        site.client.patch(
            self.cni(site), {"spec": {"template": {"spec": {"containers": containers}}}}
        )
        return env

    def test_it_needs_the_opt_in(self, site):
        assert "allow=cni" in site.run(self.SMOKE, "-Dallow=").ends(3).only.message

    def test_it_is_put_back_where_no_tag_announced_the_change(self, site, off, tmp_path):
        feature = "Feature: F\nScenario: S\nGiven pods can have security groups of their own"
        assert "switched on" in site.run(cwd=own_suite(tmp_path, feature)).passes().only.notes[0]
        assert self.env(site) == off

    def test_two_runs_take_turns_and_the_old_entry_is_put_back(self, site, off):
        for run in [site.run(self.SMOKE), site.run(self.SMOKE, "--jobs=2")]:
            assert "switched on for this run" in run.passes().only.notes[0]
        assert self.env(site) == off
        assert list(site.client.each(kinds.LEASE, "default")) == []

    @pytest.mark.parametrize("meanwhile", [None, [{"name": "ENABLE_POD_ENI", "value": "1"}]])
    def test_sweep_restores_a_stored_record_unless_the_value_is_no_longer_ours(
        self, site, off, meanwhile
    ):
        lease = json.loads(Path(__file__).with_name("lease-format-1.json").read_text())
        annotations = lease["metadata"]["annotations"]
        annotations[RESTORE] = annotations[RESTORE].replace("UID", self.cni(site).uid)
        site.client.create(lease)
        self.set_env(site, meanwhile or [{"name": "ENABLE_POD_ENI", "value": "true"}])
        assert "with a value to restore" in site.command("sweep", "--yes").ends(0).output
        assert self.env(site) == (meanwhile or off)

    def test_sweep_restores_after_sigkill(self, site, off):
        command = site.run(self.SMOKE)
        site.until(kinds.DAEMON_SET, lambda _: self.env(site) != off, "kube-system")
        os.kill(command.process.pid, signal.SIGKILL)
        site.command("sweep", f"--run={run_id(command.wait())}", "--yes").ends(0)
        assert self.env(site) == off
