"""A team's own manifests, capabilities and steps, on the lab."""

import json

import pytest
from cookbook import CODE, RECIPES, with_manifests
from sites import ROOT, kubevet, new_site

from kubevet.cluster import kinds

START = 'When the manifest "manifests/{}" is started as the workload'
WEB = (ROOT / "examples/manifests/web/deployment.yaml").read_text()
QUEUE = (ROOT / "examples/manifests/queue.yaml").read_text()
JOB = (ROOT / "examples/manifests/training.yaml").read_text()
SLEEPER = JOB.replace("echo loss converged", "sleep 999")


def suite(folder, scenarios, manifests=None, **files):
    with_manifests(folder, *scenarios, **files)
    for name, text in (manifests or {}).items():
        (folder / "manifests" / name).write_text(text)
    return folder


@pytest.mark.long
def test_the_cookbook_under_the_shipped_roles(tmp_path):
    with new_site(restricted=True) as site:
        account = site.account_with_both_roles(tmp_path / "kubeconfig")
        folder = suite(tmp_path / "ours", RECIPES)
        run = site.run("--jobs=6", cwd=folder, kubeconfig=account).ends(0).run
        assert [each.status for each in run.scenarios] == ["passed"] * 3 + ["skipped"] * 3
        assert all("the lab does not model" in each.message for each in run.scenarios[3:])
        assert site.left_by(run.id) == []


@pytest.mark.long
@pytest.mark.parametrize(
    "manifest", [WEB, QUEUE, SLEEPER], ids=["Deployment", "StatefulSet", "Job"]
)
def test_every_kind_works_with_every_step_about_the_workload(site, tmp_path, manifest):
    start = START.format("it.yaml").replace("When", "And")
    scenarios = [
        f"""@machines.3 @requires.spare-linux
        Scenario: Moved
          Given machines that may be disturbed
          {start}
          And its budget demands 9 available replicas
          When one of its pods is asked to leave
          Then the request is refused because of the budget
          And the workload keeps running
          When the budget is relaxed to 0 available replicas
          And its machine is retired
          Then the workload runs on another machine""",
        f"""@requires.autoscaling
        Scenario: Given back
          Given machines that are given back once they are empty
          {start}
          When the workload is removed
          Then its machine is given back""",
        f"""@machines.2 @requires.rollout
        Scenario: Upgraded
          Given machines that can be upgraded
          {start}
          When the upgrade is rolled out
          Then the workload comes back on the new image""",
    ]
    patient = manifest.replace("backoffLimit: 0", "backoffLimit: 9").replace(": 3", ": 1")
    site.run("--jobs=3", cwd=suite(tmp_path, scenarios, {"it.yaml": patient})).passes()


@pytest.mark.long
def test_the_clock_starts_when_the_workload_is_asked_for(tmp_path):
    steps = f"Given machines for ordinary workloads\n{START.format('web')}\nThen the workload runs"
    scenarios = [
        f"Scenario: {limit}\n{steps}\nAnd it was running within {limit} of being asked for"
        for limit in ("5s", "2m")
    ]
    done = kubevet("run", "-j2", "-Dlab.launch_delay=8s", cwd=suite(tmp_path, scenarios)).ends(1)
    late, in_time = done.run.scenarios
    assert (late.status, in_time.status) == ("failed", "passed")
    assert "but: it took" in late.message


@pytest.mark.long
def test_pods_that_start_in_part_are_red(site, tmp_path):
    def job(cpu):
        return SLEEPER.replace(
            "          image:",
            f"          resources: {{requests: {{cpu: {cpu}}}}}\n          image:",
        )

    manifests = {"all.yaml": job("10m"), "some.yaml": job(3), "none.yaml": job(99)}
    in_a_group = "  template:\n    metadata: {labels: {scheduling.x-k8s.io/pod-group: it}}\n"
    manifests = {
        name: text.replace("  template:\n", in_a_group) for name, text in manifests.items()
    }
    manifests["lucky.yaml"] = job("10m")
    together = "Then the pods of the workload start all together or not at all within 10s"
    scenarios = [f"Scenario: {name}\n{START.format(name)}\n{together}" for name in manifests]
    run = site.run(cwd=suite(tmp_path, scenarios, manifests)).ends(1).run
    every, some, none, lucky = run.scenarios
    assert lucky.diagnosis.broken.name == "gang-scheduled"
    assert [each.status for each in (every, some, none)] == ["passed", "failed", "passed"]
    assert "2 have one" in some.message
    assert "none of its 3 pods" in str(none.notes)


EXPORTED = """
kind: List
apiVersion: v1
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
- {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: front},
   spec: {defaultBackend: {service: {name: front, port: {number: 80}}}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: test-connection, annotations: {helm.sh/hook: test}}
  spec: {containers: [{name: c, image: i}]}
- apiVersion: v1
  kind: Service
  metadata: {name: front, namespace: shop, uid: "1", resourceVersion: "7"}
  spec: {type: LoadBalancer, clusterIP: 10.96.0.1, ports: [{port: 80, nodePort: 30080}]}
  status: {loadBalancer: {}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: storefront, namespace: shop}
  spec:
    selector: {matchLabels: {app: storefront}}
    template: {metadata: {labels: {app: storefront}}, spec: {containers: [{name: c, image: i}]}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: worker, namespace: shop}
  spec:
    selector: {matchLabels: {app.kubernetes.io/managed-by: Helm}}
    template:
      metadata: {labels: {app.kubernetes.io/managed-by: Helm}}
      spec:
        priorityClassName: system-cluster-critical
        nodeSelector: {karpenter.sh/nodepool: default}
        containers: [{name: c, image: i}]
"""


def test_a_manifest_from_production_harms_nobody(site, tmp_path):
    theirs = site.client.find(kinds.DEPLOYMENT, "storefront", "shop")
    scenario = f"""Scenario: S
      Given machines for ordinary workloads
      {START.format("it.yaml")}
      Then the workload runs
      And the Service "front" keeps "spec.type" equal to "ClusterIP" for 1s
      And the Deployment "storefront" keeps "status.unavailableReplicas" at most "0" for 1s"""
    (note,) = (
        n
        for n in site.run(cwd=suite(tmp_path, [scenario], {"it.yaml": EXPORTED}))
        .passes()
        .only.notes
        if n.startswith("In manifests/it.yaml")
    )
    assert all(words in note for words in ("Ingress front", "test-connection", "lowered", "nodes"))
    assert site.client.find(kinds.DEPLOYMENT, "storefront", "shop").spec == theirs.spec


ROLE = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: view}\n"
BAD = {
    "wbe": (None, "Did you mean 'web'?"),
    "values.yaml": ("replicas: 2", "is not a manifest"),
    "chart.yaml": ("a: {{ .Values.a }} b", "must be rendered first"),
    "empty.yaml": ("# nothing", "has no workload"),
    "role.yaml": (f"{WEB}---\n{ROLE}", "ClusterRole view, which is in no namespace and exists"),
}


def test_a_bad_manifest_is_named_before_anything_is_made(site, tmp_path):
    scenarios = [
        f"Scenario: {name}\nGiven a neighbour is running\n{START.format(name)}" for name in BAD
    ]
    folder = suite(tmp_path, scenarios, {name: text for name, (text, _) in BAD.items() if text})
    done = site.run("-Dworkloads.allow=ClusterRole", cwd=folder).ends(1)
    dry = kubevet("run", "--dry-run", cwd=folder).ends(1)
    for (name, (_, words)), result in zip(BAD.items(), done.run.scenarios, strict=True):
        assert (result.status, result.steps[0].status) == ("error", "error")
        assert words in result.message
        assert (words in dry.output) == (name != "role.yaml")


def doctor(site, folder, kubeconfig=None):
    config = kubeconfig or site.lab.kubeconfig
    words = "doctor", "--context=kubevet-lab", "--json"
    return json.loads(kubevet(*words, cwd=folder, KUBECONFIG=config).ends(1).output)


def test_a_step_that_cannot_change_an_earlier_pod_says_so(site, tmp_path):
    twice = """Scenario: Twice
      Given machines for ordinary workloads
      And a neighbour is running
      And a neighbour is running within a storage limit of 20 MiB"""
    result = site.run(cwd=suite(tmp_path, [twice])).wait().only
    assert (result.status, "An earlier step has made Pod" in result.message) == ("error", True)


def test_an_undefined_step_is_named_with_the_nearest(site, tmp_path):
    folder = suite(
        tmp_path, [f"Scenario: S\n{START.format('web')}\nThen the workload keeps on running"]
    )
    said = "the workload keeps on running\nThe nearest is: Then the <Role> keeps running"
    assert said in kubevet("run", "--dry-run", cwd=folder).ends(1).output.replace("\n  ", "\n")
    (scenario,) = doctor(site, folder)["scenarios"]
    assert (scenario["will"], said in scenario["reason"]) == ("fail", True)


@pytest.mark.long
def test_doctor_names_the_rights_that_a_manifest_needs(tmp_path):
    quota = "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: q}\n"
    folder = suite(
        tmp_path / "ours",
        [f"Scenario: S\n{START.format('it.yaml')}"],
        {"it.yaml": f"{WEB}---\n{quota}"},
    )
    with new_site() as site:
        answer = doctor(site, folder, site.account_with_both_roles(tmp_path / "kubeconfig"))
    assert answer["missing_permissions"] == ["create resourcequotas"]
    assert answer["scenarios"][0]["will"] == "skip"


STEPS = """
from behave import given, then
from hamcrest import all_of, instance_of
from kubernetes.client import CoreV1Api
from kubevet.scenario import Absent, Final, capability, matcher, sandbox

class Names(list): pass

@capability("moon")
def moon(needs):
    raise Absent("it is not on the moon")

@given("our namespaces are listed")
def listed(context):
    box = sandbox(context)
    box.remember(Names(CoreV1Api(box.api_client()).list_namespace().items))

@matcher("none")
def hopeless(names):
    return Final(f"there is {names[0].metadata.name}")

@then("there are none")
def none(context):
    box = sandbox(context)
    box.eventually(lambda: box.recall(Names), all_of(instance_of(list), hopeless()), within="1m")

@then("the workload completes")
def ours(context):
    raise Absent("it is the team's own step")
"""


def test_a_team_has_capabilities_skips_state_and_the_official_client(site, tmp_path):
    scenarios = [
        "@requires.shop\nScenario: Final\nGiven our namespaces are listed\nThen there are none",
        "@requires.moon\nScenario: Guarded\nThen there are none",
        "Scenario: Replaced\nThen the workload completes",
    ]
    folder = suite(tmp_path, scenarios, steps_ours=STEPS, steps_shop=CODE[-1])
    allure = "-f", "kubevet.report.allure:Allure", "-o", "allure"
    final, guarded, replaced = site.run("--jobs=2", *allure, cwd=folder).ends(1).run.scenarios
    assert "as waiting cannot help" in final.message
    assert "there is default" in final.message
    assert (guarded.message, replaced.message) == (
        "it is not on the moon",
        "it is the team's own step",
    )
    results = [json.loads(path.read_text()) for path in folder.glob("allure/*-result.json")]
    (result,) = (each for each in results if each["name"] == "Final")
    assert result["status"] == "failed"
    took = [(each["stop"] - each["start"]) / 1000 for each in (result, *result["steps"])]
    assert took == pytest.approx([each.seconds for each in (final, *final.steps)], abs=0.002)


def test_a_dry_run_writes_the_promises_and_leaves_the_last_reports(tmp_path):
    (reports := tmp_path / "reports").mkdir()
    (reports / "run.json").write_text("earlier")
    for _ in range(2):
        kubevet("run", "--dry-run", cwd=tmp_path).ends(0)
    page = (reports / "promises.html").read_text()
    assert all(words in page for words in ("62% used", "PodDisruptionBudget", "only just gone"))
    assert (reports / "run.json").read_text() == "earlier"
