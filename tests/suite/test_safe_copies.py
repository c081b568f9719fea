"""A team's manifest is judged as it is written, and then runs as a copy that harms nobody."""

import json
from copy import deepcopy

import pytest
import yaml
from cookbook import OPEN, OPENER, with_manifests
from mesh import mutating
from sites import GPU_SMOKE, ROOT, new_site

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import POOL, RUN
from kubevet.cluster.objects import Kind, Obj
from kubevet.cluster.selectors import REQUIRED, wants_node
from kubevet.discovery.policy_kinds import policy_kind
from kubevet.errors import NeedsSetting
from kubevet.lab.definitions import established, minimal
from kubevet.scenario import fence

WEB = yaml.safe_load((ROOT / "examples/manifests/web/deployment.yaml").read_text())
CHAT = (ROOT / "examples/manifests/chat.yaml").read_text()
START = 'Given the manifest "{}.yaml" is started as the workload'
NO_FENCE = "Given something else allows all egress"
SCALER = """{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 50}}"""
HOOK = {"host": "db.shop", "port": 80}
SYSTEM = {"eks.amazonaws.com/nodegroup": "system"}
ONE_TO_A_HOST = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}}
APART = {"podAntiAffinity": {REQUIRED: [ONE_TO_A_HOST]}}
OWN_POOL = "Given machines for ordinary workloads"


def web(name="web", replicas=1, container=None, **pod):
    made = deepcopy(WEB)
    made["metadata"]["name"], spec = name, made["spec"]
    spec["replicas"], spec["selector"]["matchLabels"]["app"] = replicas, name
    spec["template"]["metadata"]["labels"]["app"] = name
    spec["template"]["spec"]["containers"][0] |= container or {}
    spec["template"]["spec"] |= pod
    return made


def thing(api_version, kind, name="it", **body):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **body}


@pytest.fixture(scope="module")
def site():
    with new_site(platform="eks-karpenter") as site:
        yield site


def outcomes(site, folder, cases, *words, manifests=None, **files):
    """Each case has its steps, and the objects of the manifest that has its name."""
    scenarios = [f"Scenario: {name}\n{steps.format(name)}" for name, (steps, _) in cases.items()]
    with_manifests(folder, *scenarios, **files)
    for name, objects in ({n: o for n, (_, o) in cases.items()} | (manifests or {})).items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump_all(objects))
    run = site.run("--jobs=6", *words, cwd=folder).wait().run
    assert run.leftovers == []
    return {each.name: each for each in run.scenarios}


def test_what_cannot_be_deployed_is_red_and_what_is_too_much_is_not_started(site, tmp_path):
    large = {"resources": {"requests": {"cpu": 40}}}
    one_cpu = {"resources": {"requests": {"cpu": 1}}}
    on_own = f"{OWN_POOL}\n{START}"
    untolerated = [*yaml.safe_load_all(CHAT)]
    untolerated[1]["spec"]["template"]["spec"].pop("tolerations", None)
    restricted = thing("v1", "Namespace", "shop")
    restricted["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    indented = thing("v1", "Secret") | {"metadata": {"name": "it", "stringData": {"a": "b"}}}
    configured = {"envFrom": [{"configMapRef": {"name": "it"}}]}
    elsewhere = thing("v1", "ConfigMap") | {"metadata": {"name": "it", "namespace": "default"}}
    limits = thing("v1", "LimitRange", spec={"limits": [{"type": "Container", "max": {"cpu": 9}}]})
    in_tight = web(replicas=4) | {"metadata": {"name": "web", "namespace": "tight"}}
    beside_it = web("other") | {"metadata": {"name": "other", "namespace": "tight"}}
    site.client.create(thing("v1", "Namespace", "tight"))
    quota = thing("v1", "ResourceQuota", spec={"hard": {"pods": 2}})
    site.client.create(quota | {"metadata": {"name": "it", "namespace": "tight"}})
    site.until(kinds.SERVICE_ACCOUNT, bool, "tight")
    idle = web("idle", replicas=0) | {"metadata": {"name": "idle", "namespace": "tight"}}
    site.client.create(idle)
    cases = {
        "toleration": (f"Given NVIDIA GPU machines\n{START}", untolerated),
        "pool": (on_own, [web(nodeSelector={"karpenter.sh/nodepool": "gone"})]),
        "priority": (on_own, [web(priorityClassName="gone")]),
        "ingress": (START, [web(), thing("extensions/v1beta1", "Ingress")]),
        "misspelt": (START, [web(container={"imagePullPolcy": "Always"})]),
        "indented": (START, [web(), indented]),
        "secured": (START, [restricted, web(container={"securityContext": {}})]),
        "elsewhere": (START, [web(container=configured), elsewhere]),
        "crowded": (on_own, [web(replicas=3, nodeSelector=SYSTEM, affinity=APART)]),
        "quota": (START, [in_tight]),
        "grown": (START, [idle | {"spec": web("idle", replicas=5)["spec"]}]),
        "together": (START, [in_tight | {"spec": web(replicas=2)["spec"]}, beside_it]),
        "immutable": (START, [web("storefront") | {"spec": web("other")["spec"]}]),
        "quantity": (START, [web(container={"resources": {"requests": {"cpu": "100mi"}}})]),
        "defaults": (START, [limits, web(replicas=14, container={"resources": {}})]),
        "large": (START, [web(replicas=12, container=large)]),
        "many": (f"{START}", [web(replicas=12, container=one_cpu)]),
        "host": (START, [web(hostPID=True, container={"securityContext": {"privileged": True}})]),
        "template": ('When the template "heavy" is applied', []),
        "preempting": ('When the template "pushy" is applied', []),
        "outside": ('When the template "canary" is applied', []),
        "named": ('When the template "payments" is applied', []),
        "disk": ("Given a neighbour is running within a storage limit of 90000 MiB", []),
        "called": (START, [web(container={"lifecycle": {"preStop": {"httpGet": HOOK}}})]),
    }
    heavy, pushy = web(replicas=3, container=one_cpu), web(priorityClassName="system-node-critical")
    for each in (heavy, pushy):
        del each["metadata"]["namespace"]
    pods = Informer(site.client, kinds.POD, labels=RUN)
    templates = {"templates_heavy": yaml.safe_dump(heavy), "templates_pushy": yaml.safe_dump(pushy)}
    templates["templates_payments"] = yaml.safe_dump(thing("v1", "Namespace", "payments"))
    results = outcomes(
        site, tmp_path, cases, **templates, templates_canary=yaml.safe_dump_all([web(), restricted])
    )
    pods.stop()
    expected = {
        "toleration": ("failed", "NodePool gpu has the taint nvidia.com/gpu=true:NoSchedule"),
        "pool": ("failed", "NodePool general does not match its node selector"),
        "priority": ("failed", "no PriorityClass with name gone"),
        "ingress": ("failed", "no Ingress in extensions/v1beta1"),
        "misspelt": ("failed", "imagePullPolcy"),
        "indented": ("failed", "metadata.stringData"),
        "secured": ("failed", "violates PodSecurity"),
        "elsewhere": ("failed", "needs the ConfigMap it in shop, and that is in default"),
        "crowded": ("failed", "room for 2 of its 3 pods"),
        "quota": ("failed", "has 2 pods left, and the manifest needs 4"),
        "grown": ("failed", "has 2 pods left, and the manifest needs 5"),
        "together": ("failed", "has 2 pods left, and the manifest needs 3"),
        "immutable": ("failed", "field is immutable"),
        "quantity": ("error", "'quantity.yaml' has a faulty amount: '100mi'"),
        "defaults": ("skipped", "it needs 14 nodes"),
        "large": ("skipped", "allow=expensive"),
        "many": ("skipped", "it needs 12 nodes; raise max_nodes"),
        "host": ("skipped", "workloads.allow=hostPID,privileged"),
        "outside": ("skipped", "Deployment web in the namespace shop"),
        "named": ("skipped", "put `sandbox` in its name"),
        "disk": ("error", "could fill a shared node's disk"),
        "called": ("skipped", "workloads.allow=host"),
        "template": ("skipped", "@machines.3"),
        "preempting": ("skipped", "could preempt other teams' pods"),
    }
    for name, (status, words) in expected.items():
        assert (results[name].status, words in results[name].message) == (status, True), results[
            name
        ]
    assert [pod for pod in pods.ever() if not pod.daemon] == []


def exported(site, *of_kinds):
    """The namespace `shop`, as `kubectl get -o yaml` writes it."""
    items = [
        obj.raw | {"apiVersion": kind.api_version, "kind": kind.name}
        for kind in of_kinds
        for obj in site.client.each(kind, "shop")
    ]
    return [{"apiVersion": "v1", "kind": "List", "items": json.loads(json.dumps(items))}]


@pytest.mark.long
def test_charts_exports_and_priorities(site, tmp_path):
    service = {"selector": {"app": "storefront"}, "ports": [{"port": 80}], "type": "NodePort"}
    metadata = {"metadata": {"name": "front", "namespace": "shop"}}
    site.client.create(thing("v1", "Service", spec=service) | metadata)
    every = kinds.POD, kinds.SERVICE, kinds.DEPLOYMENT, kinds.REPLICA_SET
    site.client.create(thing("v1", "ServiceAccount") | metadata)
    site.client.create(thing("v1", "ConfigMap") | metadata)
    beside = ONE_TO_A_HOST | {"labelSelector": {"matchLabels": {"app": "storefront"}}}
    at_home = web(
        container={"envFrom": [{"configMapRef": {"name": "front"}}]},
        serviceAccountName="front",
        affinity={"podAffinity": {REQUIRED: [beside]}},
    )
    at_home["spec"]["template"]["metadata"]["finalizers"] = ["example.com/never"]
    budget = {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "governed"}}}
    site.client.create(thing("policy/v1", "PodDisruptionBudget", spec=budget) | metadata)
    classless = web("workload", priorityClassName="") | {"metadata": {"name": "workload"}}
    meshed = web("meshed", terminationGracePeriodSeconds=86400)
    kept = {"checksum/config": "1", "linkerd.io/inject": "disabled"}
    dropped = {"consul.hashicorp.com/connect-inject": "true", "prometheus.io/scrape": "true"}
    meshed["spec"]["template"]["metadata"]["annotations"] = kept | dropped
    chart = [web("front"), web("api", replicas=2), web("idle", replicas=0)]
    urgent = thing("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=1000)
    cases = {
        "export": (START, exported(site, *every, kinds.CONFIG_MAP, kinds.SERVICE_ACCOUNT)),
        "chart": (f'{START}\nWhen "api" is restarted', chart),
        "upgraded": (
            f"Given machines that can be upgraded\n{START}\nWhen the upgrade is rolled out\n"
            "Then the workload comes back on the new image",
            chart,
        ),
        "ambiguous": (f"{START}\nAnd its budget demands 1 available replica", chart),
        "picked": (
            'Given the manifest "{}.yaml" is started with "api" as the workload\n'
            "And its budget demands 2 available replicas\nWhen one of its pods is asked to leave\n"
            "Then the request is refused because of the budget",
            chart,
        ),
        "open": (f"{NO_FENCE}\n{START}", [web()]),
        "opened": (f'{START}\nWhen the template "open" is applied', [web()]),
        "scaled": (f'{START}\nWhen the template "scaler" is applied', [web()]),
        "at-home": (START, [at_home]),
        "governed": (
            f"{START}\nWhen one of its pods is asked to leave\n"
            "Then the request is refused because of the budget\n"
            'And the Deployment "governed" keeps "status.readyReplicas" at least "1" for 1s',
            [web("governed")],
        ),
        "classless": ('When the template "classless" is applied\nThen the workload runs', []),
        "meshed": (START, [meshed]),
        "ranked": (f'{START}\nAnd the manifest "high.yaml" is started as "high"', [web("low")]),
    }
    pods = Informer(site.client, kinds.POD, labels=RUN)
    high = {"high": [urgent, web("high", priorityClassName="urgent")]}
    results = outcomes(
        site,
        tmp_path,
        cases,
        manifests=high,
        templates_open=OPEN,
        steps_opener=OPENER,
        templates_scaler=SCALER,
        templates_classless=yaml.safe_dump(classless),
    )
    pods.stop()
    assert '"front" as the workload' in results.pop("ambiguous").message
    assert "would open the fence" in results.pop("opened").message
    assert "may take 5 nodes" in results.pop("scaled").message
    assert "nothing would keep them from production" in results.pop("open").message
    (weaker,) = (note for note in results.pop("meshed").notes if "Weaker" in note)
    (pod,) = (each for each in pods.ever() if each.labels["app"] == "meshed")
    assert "annotations for consul.hashicorp.com" in weaker
    assert pod.annotations.keys() & (kept | dropped) == kept.keys()
    assert pod.spec["terminationGracePeriodSeconds"] == 600
    upgraded = results.pop("upgraded")
    (weaker,) = (note for note in upgraded.notes if "Weaker" in note)
    assert upgraded.status == "passed" and "no image changed" in weaker
    for each in results.values():
        assert (each.status, [n for n in each.notes if "Weaker" in n]) == ("passed", []), each
    (pod,) = (each for each in pods.ever() if each.labels["app"] == "workload")
    assert pod.spec["preemptionPolicy"] == "Never"
    assert not wants_node(pod.spec, {POOL: "general", "karpenter.k8s.aws/instance-cpu": "48"})
    priorities = {pod.labels["app"]: pod.spec["priority"] for pod in pods.ever()}
    assert (priorities["low"], priorities["high"], priorities["api"]) == (-2, -1, 0)


@pytest.mark.long
def test_the_fence_does_not_expire_before_the_pods_have_stopped(site, tmp_path):
    policies = Informer(site.client, kinds.NETWORK_POLICY, labels="kubevet.dev/run")
    assert outcomes(site, tmp_path, {"fenced": (START, [web()])})["fenced"].status == "passed"
    owners = {each.name: each.metadata.get("ownerReferences") for each in policies.ever()}
    policies.stop()
    assert "kubevet-fence" in owners and not any(owners.values())


@pytest.mark.long
@pytest.mark.parametrize(("ports", "status"), [([], "skipped"), ([{"port": 53}], "passed")])
def test_a_policy_that_the_cluster_adds_may_not_open_the_fence(site, tmp_path, ports, status):
    with_manifests(tmp_path, f"Scenario: S\n{START.format('web')}\nThen the workload keeps running")
    (tmp_path / "web.yaml").write_text(yaml.safe_dump(web()))
    run = site.run("-Dhold.quiet=8s", cwd=tmp_path)
    (ours, *_) = site.until(kinds.NETWORK_POLICY, bool, labels=RUN)
    spec = {"podSelector": {}, "egress": [{"to": [{"namespaceSelector": {}}], "ports": ports}]}
    baseline = thing("networking.k8s.io/v1", "NetworkPolicy", "baseline", spec=spec)
    baseline["metadata"]["namespace"] = ours.namespace
    site.client.create(baseline)
    result = run.wait().only
    assert (result.status, "baseline lets them out" in result.message) == (status, not ports)


@pytest.mark.long
def test_no_pod_starts_that_a_cluster_wide_policy_would_let_out(tmp_path):
    with new_site(platform="k3s") as site:
        kind = policy_kind("cilium.io/v2", "CiliumClusterwideNetworkPolicy")
        definition = site.client.create(minimal(kind))
        site.lab.wait(lambda: established(site.client, definition.name), "the kind")
        spec = {"endpointSelector": {"matchLabels": {"app": "web"}}}
        spec["egress"] = [{"toCIDR": ["192.0.2.0/24"]}]
        site.client.create(thing(kind.api_version, kind.name, "database", spec=spec))
        with_manifests(tmp_path, f"Scenario: S\n{START.format('web')}\nThen the workload runs")
        (tmp_path / "web.yaml").write_text(yaml.safe_dump(web()))
        pods = Informer(site.client, kinds.POD, labels=RUN)
        account = site.account_with_both_roles(tmp_path / "account.json")
        result = site.run(cwd=tmp_path, kubeconfig=account).ends(3).only
        assert "database lets them out" in result.message and pods.ever() == []
        pods.stop()


@pytest.mark.long
def test_the_fence_is_lifted_by_its_opt_in(site, tmp_path):
    cases = {"open": (f"{NO_FENCE}\n{START}", [web()])}
    results = outcomes(site, tmp_path, cases, "-Dworkloads.allow=egress", steps_opener=OPENER)
    assert results["open"].status == "passed"


@pytest.mark.long
def test_a_pod_that_only_a_lasting_node_could_hold_skips_and_launches_none(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        never = {"spec": {"disruption": {"consolidateAfter": "Never"}}}
        site.client.patch(site.client.find(kinds.NODE_POOL, "general"), never)
        three = web(replicas=3, container={"resources": {"requests": {"cpu": 3}}})
        steps = '@machines.3\nScenario: T\nWhen the template "three" is applied'
        del three["metadata"]["namespace"]
        cases = {
            "manifest": (
                f'{START}\n{steps}\nThen the Deployment "web" comes to have '
                '"status.readyReplicas" equal to "3"',
                [three],
            )
        }
        results = outcomes(site, tmp_path, cases, "-j1", templates_three=yaml.safe_dump(three))
        for each in results.values():
            assert "NodePool general launches nodes that are large or would stay" in each.message
        assert not site.client.first(kinds.NODE_CLAIM, labels=f"{POOL}=general")


JOB_SET = Kind("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets", True, Obj)
LEADERS = Kind("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets", True, Obj)
CONTROLLER = """
from behave import when
from kubevet.cluster.pod_templates import pod_sets
from kubevet.scenario import sandbox

@when("its controller makes all its pods but {missing:d}")
def make(context, missing):
    box = sandbox(context)
    (owner,) = box.workloads["workload"]
    pods = [template for template, count in pod_sets(owner.raw) for _ in range(count)]
    for pod in pods[missing:]:
        metadata = pod["metadata"] | {"generateName": "pod-", "namespace": box.namespace}
        box.client.create(pod | {"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
"""


@pytest.mark.long
def test_a_job_set_and_a_leader_worker_set_run(site, tmp_path):
    """A step stands in for their controllers."""
    for definition in map(minimal, (JOB_SET, LEADERS)):
        site.client.create(definition)
        site.lab.wait(lambda: established(site.client, definition["metadata"]["name"]), "kinds")  # noqa: B023
    pod = WEB["spec"]["template"]
    jobs = [{"name": "a", "replicas": 2, "template": {"spec": {"parallelism": 2, "template": pod}}}]
    group = {"size": 3, "leaderTemplate": pod, "workerTemplate": deepcopy(pod)}
    job_set = thing(JOB_SET.api_version, JOB_SET.name, spec={"replicatedJobs": jobs})
    leaders = thing(LEADERS.api_version, LEADERS.name, spec={"leaderWorkerTemplate": group})
    steps = START.replace("Given", "When") + "\nAnd its controller makes all its pods but "
    cases = {
        "jobs": (f"{steps}0\nThen the workload runs", [job_set]),
        "leaders": (f"{steps}0\nThen the workload runs", [leaders]),
        "short": (f"{steps}1\nThen the workload runs", [leaders]),
    }
    results = outcomes(site, tmp_path, cases, "-Dtimeouts.max=10s", steps_controller=CONTROLLER)
    assert [each.status for each in results.values()] == ["passed", "passed", "failed"]
    assert "there are 2 of 3" in results["short"].message


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("suspend", True, "is suspended"),
        pytest.param("ttlSecondsAfterFinished", 86400, "Finished=86400", marks=pytest.mark.long),
    ],
)
def test_no_pod_starts_unless_its_expiry_is_armed(site, field, value, words):
    change = [{"op": "add", "path": f"/spec/{field}", "value": value}]
    pods = Informer(site.client, kinds.POD, labels=RUN)
    with mutating(site, change, group="batch", resource="jobs"):
        result = site.run(GPU_SMOKE).ends(3).only
    pods.stop()
    assert (result.skip_kind, words in result.message) == ("not allowed", True)
    assert pods.ever() == []


@pytest.mark.long
@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_nodes_that_the_teams_pool_keeps_count_against_max_nodes(tmp_path, jobs):
    def sized(cpu):
        return START, [web(container={"resources": {"requests": {"cpu": cpu}}})]

    with new_site(platform="eks-karpenter") as site:
        pool = site.client.find(kinds.NODE_POOL, "general")
        site.client.patch(pool, {"spec": {"disruption": {"consolidateAfter": "30m"}}})
        before = len([*site.client.each(kinds.NODE_CLAIM)])
        words = jobs, "-Dmax_nodes=1", "-Dtimeouts.group_scale_down=3s"
        results = outcomes(site, tmp_path, {"one": sized(7), "two": sized(7)}, *words)
        assert len([*site.client.each(kinds.NODE_CLAIM)]) == before + 1
    passed, skipped = sorted(results.values(), key=lambda each: each.status)
    assert (passed.status, "used up max_nodes" in skipped.message) == ("passed", True)


@pytest.mark.long
def test_a_limit_range_in_the_manifests_namespace_counts(site, tmp_path):
    site.client.create(thing("v1", "Namespace", "limited"))
    limits = [
        {"type": "Container", "default": {"cpu": "500"}},
        {"type": "PersistentVolumeClaim", "max": {"storage": "5Gi"}},
    ]
    metadata = {"name": "it", "namespace": "limited"}
    site.client.create(thing("v1", "LimitRange", metadata=metadata, spec={"limits": limits}))
    site.until(kinds.SERVICE_ACCOUNT, bool, "limited")
    plain = web(container={"resources": {}}) | {"metadata": metadata}
    disk = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}
    volume_claims = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": disk}]}
    spec = {key: plain["spec"][key] for key in ("selector", "template")} | volume_claims
    stateful = plain | {"kind": "StatefulSet", "spec": spec}
    results = outcomes(site, tmp_path, {"plain": (START, [plain]), "disk": (START, [stateful])})
    assert "without the defaults of its namespace" in " ".join(results["plain"].weaknesses)
    assert "maximum storage usage per PersistentVolumeClaim is 5Gi" in results["disk"].message


def test_an_init_container_that_got_out_shows_that_no_policy_is_enforced():
    def pod(code):
        ended = {"name": fence.CONTAINER, "state": {"terminated": {"exitCode": code}}}
        return kinds.POD({"status": {"initContainerStatuses": [ended]}})

    fence.require_enforced([pod(0)])
    with pytest.raises(NeedsSetting, match="does not enforce NetworkPolicies"):
        fence.require_enforced([pod(0), pod(3)])
