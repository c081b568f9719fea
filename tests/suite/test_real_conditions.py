"""Clusters as they are: troubled, guarded, reached indirectly, and differently equipped."""

import base64
import itertools
import json
import random
import threading
from contextlib import suppress

import pytest
import yaml
from proxy import (
    EXPIRE,
    HANG_UP,
    LOSE_REPLY,
    PASS,
    STALL,
    THROTTLE,
    UNAUTHORIZED,
    UNAVAILABLE,
    TroubleProxy,
)
from sites import GPU_SMOKE, ROOT, kubevet, named, needing, new_site, own_suite

from kubevet.accelerators.names import GPU_POLICY
from kubevet.cluster import kinds
from kubevet.cluster.names import RUN
from kubevet.errors import KubevetError
from kubevet.housekeeping.janitor import Janitor
from kubevet.lab.definitions import established, minimal

EVICTION_SMOKE = "--tags=@smoke and @eviction"


@pytest.mark.long
def test_the_verdict_stands_through_a_troubled_connection(site, tmp_path):
    seeded, stalls = random.Random(1), iter([STALL] * 2)

    def trouble(request):
        if request.watch:
            return seeded.choice([EXPIRE, HANG_UP, PASS, PASS]) or next(stalls, PASS)
        first_contact = request.path in ("/version", "/api")
        return (
            PASS
            if first_contact
            else seeded.choice([THROTTLE, UNAVAILABLE, LOSE_REPLY, *[PASS] * 20])
        )

    with TroubleProxy(site.lab) as proxy:
        proxy.trouble = trouble
        config = proxy.kubeconfig(tmp_path / "config")
        done = site.run(
            "-Dcontext=proxied", "--jobs=4", "--tags=@smoke", kubeconfig=config
        ).passes()
    assert site.left_by(done.run.id) == []


@pytest.mark.long
def test_the_verdict_stands_through_an_api_server_restart():
    with new_site(launch_delay=3) as site:
        command = site.run(GPU_SMOKE)
        site.until(kinds.NODE_CLAIM, bool, labels=RUN)
        site.lab.start("kube-apiserver")
        command.passes()


@pytest.mark.long
def test_the_verdict_stands_when_a_plugins_token_is_refused_mid_run(site, tmp_path):
    status = {"token": site.lab.user["token"]}
    answer = json.dumps({"kind": "ExecCredential", "status": status})
    calls = tmp_path / "calls"
    user = {"exec": {"command": "sh", "args": ["-c", f"echo >>{calls}; echo '{answer}'"]}}
    with TroubleProxy(site.lab) as proxy:
        count = itertools.count(1)
        proxy.trouble = lambda _: UNAUTHORIZED if next(count) == 20 else PASS
        done = site.run(
            "-Dcontext=proxied", GPU_SMOKE, kubeconfig=proxy.kubeconfig(tmp_path / "k", user)
        )
        done.passes()
    assert len(calls.read_text()) == 2
    assert not any(status["token"] in path.read_text() for path in done.reports.iterdir())


@pytest.mark.long
def test_settings_satisfy_an_admission_policy():
    with new_site(faults=["pods-denied"]) as site:
        site.create("""
            {apiVersion: v1, kind: Secret, metadata: {name: mirror, namespace: shop},
             type: Opaque, data: {key: c2VjcmV0}}
        """)
        assert (
            "every pod needs a cost-centre label" in site.run(EVICTION_SMOKE).ends(3).only.message
        )
        command = site.run(
            EVICTION_SMOKE,
            "-Dworkloads.labels=cost-centre=42",
            "-Dworkloads.annotations=owner=platform",
            "-Dworkloads.tolerations=spot:NoSchedule",
            "-Dworkloads.pull_secrets=shop/mirror",
            "-Dimages.mirror=mirror.example/cache",
            "-Dimages.private=true",
        )
        pod = site.until(kinds.POD, bool, labels=RUN)[0]
        assert site.client.find(kinds.SECRET, "mirror", pod.namespace).raw["data"] == {
            "key": "c2VjcmV0"
        }
        assert pod.annotations["owner"] == "platform"
        assert {"key": "spot", "operator": "Exists", "effect": "NoSchedule"} in pod.spec[
            "tolerations"
        ]
        assert pod.spec["imagePullSecrets"] == [{"name": "mirror"}]
        assert command.passes().only.images == [
            "mirror.example/cache/e2e-test-images/busybox:1.36.1-1"
        ]


@pytest.mark.long
def test_doctor_changes_nothing_and_missing_rights_are_named(tmp_path):
    with new_site() as site:
        site.create((ROOT / "deploy/rbac.yaml").read_text())
        site.until(kinds.CONFIG_MAP, bool, "kubevet")
        site.until(kinds.SERVICE_ACCOUNT, lambda accounts: len(accounts) == 2, "kubevet")
        before = site.inventory()
        admin = site.command("doctor").ends(0).output
        assert site.inventory() == before
        for words in (
            "Will run",
            "allow=synthetic-nodes",
            "accelerators=amd",
            "g4dn (up to 8 vCPUs)",
            "at most 10 at a time",
        ):
            assert words in admin

        basic = site.kubeconfig_of("kubevet", "kubevet", tmp_path / "basic")
        assert (
            "bind the kubevet-powerful role"
            in site.command("doctor", kubeconfig=basic).ends(0).output
        )
        site.run("--jobs=4", "--tags=@smoke", kubeconfig=basic).passes()

        nobody = site.kubeconfig_of("shop", "default", tmp_path / "nobody")
        assert "create namespaces" in site.command("doctor", kubeconfig=nobody).ends(1).output
        assert (
            "is forbidden: User" in site.run(EVICTION_SMOKE, kubeconfig=nobody).ends(1).only.message
        )


@pytest.mark.long
def test_a_workload_cluster_is_reached_through_its_management_cluster(site, plane):
    def store(name, document):
        data = {"value": base64.b64encode(json.dumps(document).encode()).decode()}
        metadata = {"name": f"{name}-kubeconfig", "namespace": "default"}
        plane.client.create(
            {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
        )

    def run(name):
        return site.run("--tags=@azure", f"-Dcapi.cluster={name}", kubeconfig=plane.kubeconfig)

    document = json.loads(site.lab.kubeconfig.read_text())
    store("gpu", document)
    done = run("gpu").passes()
    assert done.run.target.server == site.lab.cluster["server"]
    assert done.run.target.name == "default/gpu through kubevet-lab"
    assert site.lab.user["token"] not in done.output + done.run.model_dump_json()
    assert "no secret default/other-kubeconfig" in run("other").ends(2).output
    document["users"][0]["user"] = {"exec": {"command": "false"}}
    store("odd", document)
    assert "only embedded credentials" in run("odd").ends(2).output


@pytest.mark.long
def test_each_listed_family_gets_a_node_and_a_result(site):
    families = "-Dgpu.families=g6,g5g,p4d"
    run = site.run("--jobs=3", "--tags=@each.gpu-family", families, "-Dallow=").ends(0).run
    assert [[m.instance_type for m in each.machines] for each in run.scenarios] == [
        ["g6.xlarge"],
        ["g5g.xlarge"],
        [],
    ]
    assert "allow=expensive" in run.scenarios[2].message


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--tags=@disruptive -Dallow=", "allow=disruptive"),
        ("--tags=@expensive -Dallow= -Dexpect=ec2", "allow=expensive"),
        ("--tags=@advisor -Dallow=", "allow=synthetic-nodes"),
        ("--tags=@smoke -Dimages.private=true", "images.mirror"),
        ("--name=^Two.underused -Dmax_nodes=2", "max_nodes"),
    ],
)
@pytest.mark.long
def test_guards_skip_with_what_would_make_it_run(site, words, reason):
    done = site.run(*words.split()).ends(3)
    assert all(reason in each.message for each in done.run.scenarios)
    assert reason in (done.reports / "junit.xml").read_text()


@pytest.mark.long
def test_steps_ask_for_their_opt_in_even_without_a_tag(tmp_path):
    feature = """Feature: F
      Scenario: expensive
        When nothing announces it
      Scenario: synthetic-nodes
        Given 1 synthetic machines with 1 CPUs each
      Scenario: disruptive
        Given the Neuron scheduler is in place
      Scenario: disruptive too
        Given a Windows machine that may be filled, where a modest pod uses less than its 500 MiB
    """
    steps = """from behave import when
@when("nothing announces it")
def _(context): context.execute_steps("Given an empty pool of Gaudi accelerator machines")
"""
    with new_site(without=["neuron-scheduler"]) as site:
        done = site.run("-Dallow=", cwd=own_suite(tmp_path, feature, steps_hidden=steps)).ends(3)
    for each in done.run.scenarios:
        assert f"allow={each.name.split()[0]}" in each.message


@pytest.mark.long
def test_large_hardware_in_any_given_skips_before_the_first_step(site, tmp_path, runner):
    feature = """Feature: F
      Scenario: S
        Given a neighbour is running
        And an empty pool of Gaudi accelerator machines
    """
    done = site.run("-Dallow=", cwd=own_suite(tmp_path, feature), runner=runner).ends(3)
    assert "allow=expensive" in done.only.message
    assert [step.status for step in done.only.steps] == ["skipped", "skipped"]


@pytest.mark.long
def test_our_own_tools_alone_do_not_make_a_cluster_green(site):
    scenario = site.run(named("A half-used pool")).ends(3).only
    assert (scenario.status, scenario.judges) == ("passed", "kubevet")


@pytest.mark.long
def test_a_clusters_own_cleanup_controller_is_judged(site):
    theirs = (
        "--jobs=2",
        "--tags=@janitor",
        "-Dcleanup.controller=true",
        "-Dcleanup.claim_delay=2s",
    )
    done = threading.Event()

    def controller():
        while not done.wait(0.3):
            for namespace in site.client.each(kinds.NAMESPACE, labels=RUN):
                with suppress(KubevetError):
                    Janitor(
                        site.client, namespace.name, "queue-", 2, act=True, destroy_volumes=True
                    ).tidy()

    absent = site.run(*theirs, "-Dtimeouts.max=15s").ends(1).run.scenarios
    assert [each.diagnosis.broken.name for each in absent] == ["pod-remade", "volume-claim-removed"]
    threading.Thread(target=controller, daemon=True).start()
    try:
        assert {each.judges for each in site.run(*theirs).passes().run.scenarios} == {"cluster"}
    finally:
        done.set()


@pytest.mark.long
def test_without_settings_the_groups_are_the_nodes_and_the_report_says_so(site):
    words = ["-Dcontext=kubevet-lab", named("Two policies")]
    done = kubevet("run", *words, KUBECONFIG=site.lab.kubeconfig).passes()
    assert done.only.notes[0].startswith("To check more")


@pytest.mark.long
def test_under_the_gpu_operator_the_teams_own_nodes_are_judged():
    with new_site() as site:
        site.client.create(definition := minimal(GPU_POLICY))
        site.lab.wait(lambda: established(site.client, definition["metadata"]["name"]), "kinds")
        site.create("{apiVersion: nvidia.com/v1, kind: ClusterPolicy, metadata: {name: p}}")
        assert "whatever the cluster runs" in site.run(GPU_SMOKE).passes().only.notes[0]


@pytest.mark.long
def test_our_neuron_scheduler_is_installed_only_when_allowed():
    with new_site(restricted=True) as site:
        site.client.delete(site.client.find(kinds.DEPLOYMENT, "my-scheduler", "kube-system"))
        (scenario,) = needing("neuron-scheduler")
        assert "allow=disruptive" in site.run(scenario, "-Dallow=").ends(3).only.message
        done = site.run(scenario).passes()
        assert "Neuron scheduler: kubevet's own, since the cluster has none." in done.only.notes
        assert site.left_by(done.run.id) == []


@pytest.mark.long
def test_the_gpu_operators_logs_are_attached_and_secrets_are_not():
    with new_site(faults=["cuda-fails"]) as site:
        site.create("""
            apiVersion: v1
            kind: Pod
            metadata: {name: validator, namespace: shop, labels: {app: nvidia-cuda-validator}}
            spec:
              restartPolicy: Never
              nodeName: aks-gpu-1
              containers:
                - name: cuda
                  image: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0
                  env: [{name: LICENCE, value: hunter2-hunter2}]
        """)
        site.until(
            kinds.POD, lambda pods: pods[0].finished, "shop", labels="app=nvidia-cuda-validator"
        )
        done = site.run(named("A calculation on an Azure GPU")).ends(1)
    saved = {path.name: path.read_text() for path in (done.reports / "evidence").glob("*/*")}
    assert "CUDA driver version is insufficient" in saved["shop_validator_cuda.log"]
    assert "validator" in [
        each["metadata"]["name"] for each in yaml.safe_load_all(saved["objects.yaml"])
    ]
    assert "hunter2" not in "".join(saved.values())


@pytest.mark.long
def test_an_existing_node_is_filled_only_when_allowed_and_only_named_pods_are_removed():
    with new_site(without=["provisioner"]) as site:
        scenario = (
            named("A greedy pod is evicted on Linux"),
            "-Dmachines.selector=kubernetes.io/hostname=system-1",
        )
        assert "come from the group" in site.run(*scenario, "-Dallow=").passes().only.notes[0]
        (bare,) = site.create("""
            {apiVersion: v1, kind: Pod,
             metadata: {name: bare, namespace: shop, labels: {k8s-app: aws-node}},
             spec: {nodeName: system-1, containers: [{name: main, image: puller}]}}
        """)
        notes = site.run(*scenario, "-Deviction.remove_pods=k8s-app=aws-node").passes().only.notes
        assert [note.split()[:2] for note in notes] == [["It", "filled"], ["Removed", "Pod"]]
        assert site.client.find(kinds.POD, "bare", "shop").uid == bare.uid
