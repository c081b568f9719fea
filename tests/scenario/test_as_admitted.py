"""The guards hold for what admission makes of an object, in the cluster as it is at that moment."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from mesh import mutating
from sites import until

from kubevet.cluster import kinds
from kubevet.cluster.names import RUN
from kubevet.cluster.selectors import REQUIRED
from kubevet.errors import KubevetError, NotAllowed
from kubevet.nodes.choices import OWN_POOL
from kubevet.planning.defaults import DEFAULT_MARKS, storage_class
from kubevet.registry import EXTENSIONS
from kubevet.scenario import Every, allowed, checks
from kubevet.scenario.doorkeeper import ensure_doorkeeper
from kubevet.scenario.foreign_volumes import FINALIZER, retained_volumes
from kubevet.scenario.providing import provide_nodes
from kubevet.scenario.sweep import leftovers, sweep
from kubevet.scenario.teardown import tear_down
from kubevet.scenario.workloads import count_successor

DISK = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
ON_PODS = [
    {"op": "remove", "path": "/spec/priority"},
    {"op": "remove", "path": "/spec/preemptionPolicy"},
    {"op": "add", "path": "/spec/priorityClassName", "value": "standard"},
]


def thing(kind, name, metadata=None, **body):
    head = {"apiVersion": kind.api_version, "kind": kind.name}
    return head | {"metadata": {"name": name, **(metadata or {})}, **body}


def a_class(bare, name, policy="Delete", default=False):
    marks = {"annotations": {DEFAULT_MARKS[0]: "true"}} if default else {}
    bare.add(thing(kinds.STORAGE_CLASS, name, marks, provisioner="a.b", reclaimPolicy=policy))


def a_volume(bare, name, **spec):
    """Each test has a class of its own, since a bound volume outlasts the test."""
    source = {"csi": {"driver": "a.b", "volumeHandle": name}, "capacity": {"storage": "50Gi"}}
    usual = {"accessModes": ["ReadWriteOnce"], "persistentVolumeReclaimPolicy": "Delete"}
    return bare.add(
        thing(kinds.VOLUME, name, spec=source | usual | {"storageClassName": name} | spec)
    )


def await_phase(bare, volume, *phases):
    named = f"metadata.name={volume}"
    until(bare.client, kinds.VOLUME, lambda all_: all_[0].status["phase"] in phases, fields=named)


def sets(path, value):
    return [{"op": "add", "path": path, "value": value}]


@pytest.fixture
def policy(plane):
    site = SimpleNamespace(lab=plane, client=plane.client)
    return lambda patch, **rule: mutating(site, patch, **rule)


@pytest.fixture
def standard(bare):
    bare.add(thing(kinds.PRIORITY_CLASS, "standard", value=1000))


def stored(box, kind):
    return list(box.client.each(kind, box.namespace))


@pytest.mark.parametrize(
    ("template", "rule", "patch"),
    [
        ("workload", {}, ON_PODS),
        ("pod", {}, ON_PODS),
        (
            "workload",
            {"group": "apps", "resource": "deployments"},
            sets("/spec/template/spec/priorityClassName", "standard"),
        ),
    ],
)
def test_an_imposed_class_that_preempts_starts_no_pod(
    bare, standard, policy, template, rule, patch
):
    bare.node_class()
    provide_nodes(box := bare.sandbox(), OWN_POOL)  # Even there, another team's pod may land.
    with policy(patch, **rule), pytest.raises(NotAllowed, match="with standard, so they could pre"):
        box.apply(template, name="it")
    assert stored(box, kinds.DEPLOYMENT) == stored(box, kinds.POD) == []


def test_an_imposed_class_that_never_preempts_is_accepted(bare, policy):
    bare.add(thing(kinds.PRIORITY_CLASS, "standard", value=1000, preemptionPolicy="Never"))
    patch = sets("/spec/template/spec/priorityClassName", "standard")
    with policy(patch, group="apps", resource="deployments"):
        assert bare.sandbox().apply("workload", name="it")


def test_a_class_that_is_imposed_later_ends_the_workload(bare, standard, policy):
    (workload,) = (box := bare.sandbox()).apply("workload", name="it")
    (first,) = until(bare.client, kinds.POD, bool, box.namespace)
    with policy(ON_PODS):
        with pytest.raises(NotAllowed, match="could preempt"):
            box.patch(workload, {"spec": {"replicas": 2}})
        bare.client.delete(first)
        until(bare.client, kinds.POD, lambda pods: any(p.spec["priority"] for p in pods), box.name)
    box.refresh()
    with pytest.raises(NotAllowed, match="could preempt"):
        box._keep_up()
    assert stored(box, kinds.DEPLOYMENT) == []


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ([{"op": "remove", "path": "/metadata/ownerReferences"}], "the owner"),
        ([{"op": "remove", "path": "/metadata/labels/kubevet.dev~1run"}], "the label"),
        (sets("/spec/replicas", 5000), "it has reserved 1"),
    ],
)
def test_admission_makes_no_workload_immortal_or_large(bare, policy, patch, words):
    bare.node_class()
    box = bare.sandbox()
    with (
        policy(patch, group="apps", resource="deployments"),
        pytest.raises(NotAllowed, match=words),
    ):
        box.apply("workload", name="it")


@pytest.mark.parametrize("template", ["volume-claim", "stateful-workload"])
@pytest.mark.parametrize(
    ("field", "words"), [("storageClassName", "retains its disks"), ("volumeName", "an existing")]
)
def test_admission_gives_no_claim_a_lasting_volume(bare, policy, template, field, words):
    a_class(bare, "plain"), a_class(bare, "keep", "Retain")
    box, rule = (
        bare.sandbox(),
        policy(sets(f"/spec/{field}", "keep"), resource=kinds.VOLUME_CLAIM.plural),
    )
    with rule, pytest.raises(NotAllowed, match=words):
        box.apply(template, name="it", storage_class="plain")
    assert stored(box, kinds.VOLUME_CLAIM) == stored(box, kinds.STATEFUL_SET) == []


def test_a_volume_that_came_after_the_plan_is_not_bound(bare):
    a_class(bare, "restored", default=True)
    box = bare.sandbox()
    assert storage_class(box.facts, box.settings).name == "restored"
    (workload,) = box.apply("stateful-workload", name="none", storage_class="restored", replicas=0)
    a_volume(bare, "restored")
    with pytest.raises(NotAllowed, match="has the unbound PersistentVolume restored"):
        box.apply("volume-claim", name="it", storage_class="restored")
    with pytest.raises(NotAllowed, match="has the unbound"):
        box.patch(workload, {"spec": {"replicas": 1}})


def test_the_default_class_is_judged_and_named_as_a_claim_is_sent(bare):
    a_class(bare, "usual", default=True)
    box = bare.sandbox()
    (workload,) = box.render("stateful-workload", name="it", storage_class=None, replicas=0)
    (made,) = box.submit([workload])
    assert made.spec["volumeClaimTemplates"][0]["spec"]["storageClassName"] == "usual"
    bare.client.delete(bare.client.find(kinds.STORAGE_CLASS, "usual"))
    a_class(bare, "keep", "Retain", default=True)
    with pytest.raises(NotAllowed, match="retains its disks"):
        box.submit([thing(kinds.VOLUME_CLAIM, "it", spec=dict(DISK))])


@pytest.mark.parametrize("ending", ["wait", "step", "teardown", "sweep"])
def test_a_claim_that_has_bound_a_teams_volume_outlasts_every_deletion(bare, ending):
    a_class(bare, ending)
    box, client = bare.sandbox(), bare.client
    (claim,) = box.apply("volume-claim", name="it", storage_class=ending)
    volume = a_volume(bare, ending)
    await_phase(bare, ending, "Available", "Bound")
    client.patch(claim, {"metadata": {"labels": {"nudged": "yes"}}})  # or it waits for a resync
    until(client, kinds.VOLUME_CLAIM, lambda found: found[0].status["phase"] == "Bound", box.name)
    box.refresh()
    if ending == "teardown":
        (said,) = tear_down(box)
    elif ending == "sweep":
        objects = leftovers(client, EXTENSIONS)[box.session.id]
        (said,) = sweep(client, f"kubevet.dev/run={box.session.id}", objects, 60)
    else:
        with pytest.raises(KubevetError) as raised:
            box._keep_up() if ending == "wait" else box.remove(claim)
        said = str(raised.value)
    assert f"bound {volume}, which the run did not make" in said
    client.delete(claim)
    assert FINALIZER in client.find(claim.kind, claim.name, claim.namespace).finalizers


def test_a_sweep_names_a_volume_that_was_retained(bare):
    gone = {"namespace": "kubevet-0123abcd-1", "name": "data", "uid": "1"}
    a_volume(bare, "left", claimRef=gone, persistentVolumeReclaimPolicy="Retain")
    await_phase(bare, "left", "Released")
    (line,) = retained_volumes(bare.client, "0123abcd")
    assert "its reclaim policy is Retain" in line
    assert retained_volumes(bare.client, "another") == []


def test_the_bound_on_disks_is_for_the_whole_scenario(bare):
    box = bare.sandbox()
    box.apply("volume-claim", name="one", storage_class="none", size="900Gi")
    with pytest.raises(NotAllowed, match="1 TiB"):
        box.apply("volume-claim", name="two", storage_class="none", size="900Gi")


@pytest.mark.parametrize("field", ["completions", "backoffLimit"])
def test_the_disks_of_a_jobs_finished_pods_count(bare, field):
    box = bare.sandbox()
    (job,) = box.render("job", name="it")
    disk = {"ephemeral": {"volumeClaimTemplate": {"spec": DISK | {"storageClassName": "none"}}}}
    job["spec"][field] = 2000
    job["spec"]["template"]["spec"]["volumes"] = [disk | {"name": "disk"}]
    with pytest.raises(NotAllowed, match="1 TiB"):
        box.submit([job])


def test_a_freeze_that_came_after_the_plan_stops_a_launch(bare):
    bare.node_class()
    pool, box = bare.pool("general"), bare.sandbox()
    box.apply("workload", name="before")
    bare.client.patch(pool, {"spec": {"disruption": {"budgets": [{"nodes": "0"}]}}})
    with pytest.raises(NotAllowed, match="a node launched there would stay"):
        box.apply("workload", name="after")


@pytest.mark.parametrize("template", ["job", "pod"])
def test_a_refused_change_is_not_quoted(bare, template):
    box = bare.sandbox()
    box.apply(template, name="it", command=["CANARY", "1"])
    with pytest.raises(KubevetError, match="is invalid") as raised:
        box.apply(template, name="it", command=["CANARY", "2"])
    assert "CANARY" not in str(raised.value)


def test_a_workload_is_judged_with_a_class_that_comes_after_it(bare):
    bare.node_class()
    bare.pool("general")
    box = bare.sandbox()
    (workload,) = box.render("workload", name="it", replicas=10, runtime_class=box.name)
    heavy = thing(
        kinds.RUNTIME_CLASS, box.name, handler="runc", overhead={"podFixed": {"cpu": "7"}}
    )
    workload["metadata"]["namespace"] = box.namespace
    box.budget.spend([workload], "the template")
    with pytest.raises(NotAllowed, match="may take 10 nodes"):
        box.submit([workload, heavy])
    assert not box.client.find(kinds.DEPLOYMENT, "it", box.namespace)


def test_nothing_lifts_a_refusal_from_pods_that_were_never_judged(bare):
    box = bare.sandbox()
    box.admission.teams_own = True
    full = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"}}
    (quota,) = box.submit([full | {"spec": {"hard": {"count/pods": "0"}}}])
    until(box.client, quota.kind, lambda found: found[0].status.get("hard"), box.namespace)
    (workload,) = box.apply("workload", name="it")
    with pytest.raises(NotAllowed, match="could let them start unjudged"):
        box.remove(quota)
    box.remove(workload)
    box.remove(quota)


def with_a_large_disk(box, template, **values):
    (workload,) = box.render(template, name="it", **values)
    claim = DISK | {"storageClassName": "none", "resources": {"requests": {"storage": "900Gi"}}}
    disk = {"name": "disk", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}
    workload["spec"]["template"]["spec"]["volumes"] = [disk]
    return workload


RESTART = {"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}}


def test_the_disks_of_a_rollouts_further_pods_count(bare):
    box = bare.sandbox()
    (workload,) = box.submit([with_a_large_disk(box, "workload")])
    with pytest.raises(NotAllowed, match="1 TiB"):
        box.change(workload, RESTART)


def test_the_nodes_of_a_rollouts_further_pods_count(bare):
    bare.node_class()
    bare.pool("general")
    box = bare.sandbox(node_limit=4)
    (workload,) = box.apply("workload", name="it", replicas=4, requests={"cpu": "1"})
    with pytest.raises(NotAllowed, match="may take 8 nodes"):
        box.change(workload, RESTART)


@pytest.mark.parametrize("scaler_comes", ["first", "last"])
def test_the_disks_of_an_autoscalers_replicas_count(bare, scaler_comes):
    box = bare.sandbox()
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "it"}
    head = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
    scaler = head | {
        "metadata": {"name": "it"},
        "spec": {"scaleTargetRef": target, "maxReplicas": 5},
    }
    first, last = [scaler, with_a_large_disk(box, "workload")][
        :: 1 if scaler_comes == "first" else -1
    ]
    box.submit([first])
    with pytest.raises(NotAllowed, match="1 TiB"):
        box.submit([last])


def test_a_job_that_forgives_its_failures_has_no_bound_on_its_disks(bare):
    box = bare.sandbox()
    job = with_a_large_disk(box, "job")
    rule = {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [1]}}
    job["spec"]["podFailurePolicy"] = {"rules": [rule]}
    with pytest.raises(NotAllowed, match="1 TiB"):
        box.submit([job])


@pytest.mark.parametrize("kind", ["Deployment", "deployment"])
def test_an_autoscaler_in_a_later_manifest_is_counted(bare, kind):
    bare.node_class()
    bare.pool("general")
    box = bare.sandbox()
    box.budget.add_manifest(box.render("workload", name="it", requests={"cpu": "1"}), "the first")
    spec = {"scaleTargetRef": {"kind": kind, "name": "it"}, "maxReplicas": 6}
    scaler = {"kind": "HorizontalPodAutoscaler", "metadata": {"name": "it"}, "spec": spec}
    with pytest.raises(NotAllowed, match="may take 6 nodes"):
        box.budget.add_manifest([scaler], "the second")


@pytest.mark.parametrize(
    ("kind", "is_the_teams"),
    [(kinds.DEPLOYMENT, True), (kinds.POD, True), (kinds.DEPLOYMENT, False)],
    ids=["scaled to 0", "an operator's", "a shipped step's"],
)
@pytest.mark.parametrize("reach", [{}, {"namespaceSelector": {}}])
def test_a_lookalike_keeps_none_of_the_teams_pods_away(bare, reach, kind, is_the_teams):
    labels = {"app": "ingest"}
    rule = {"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {"matchLabels": labels}}
    affinity = {"podAntiAffinity": {REQUIRED: [rule | reach]}}
    spec = {"affinity": affinity, "containers": [{"name": "main", "image": "i"}]}
    if kind is kinds.DEPLOYMENT:
        template = {"metadata": {"labels": labels}, "spec": spec}
        spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    bare.add(thing(kind, "ingest", {"namespace": "default"}, spec=spec))
    box = bare.sandbox()
    box.admission.teams_own = is_the_teams
    with pytest.raises(NotAllowed, match="default/ingest avoids") if reach else nullcontext():
        assert box.apply("workload", name="ingest")


def test_an_operators_pod_that_came_after_the_runs_start_counts_for_a_teams_workload(bare):
    box = bare.sandbox()
    box.apply("workload", name="first")
    rule = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "ingest"}}}
    affinity = {"podAntiAffinity": {REQUIRED: [rule | {"namespaceSelector": {}}]}}
    spec = {"affinity": affinity, "containers": [{"name": "main", "image": "i"}]}
    bare.add(thing(kinds.POD, "late", {"namespace": "default"}, spec=spec))
    box.admission.teams_own = True
    with pytest.raises(NotAllowed, match="default/late avoids"):
        box.apply("workload", name="ingest")


def test_a_cron_jobs_rule_about_a_controllers_label_counts(bare):
    selector = {"matchLabels": {"batch.kubernetes.io/job-name": "etl"}}
    rule = {"topologyKey": "zone", "labelSelector": selector, "namespaceSelector": {}}
    spec = {"affinity": {"podAntiAffinity": {REQUIRED: [rule]}}, "restartPolicy": "Never"}
    job = {"template": {"spec": spec | {"containers": [{"name": "main", "image": "i"}]}}}
    nightly = {"schedule": "@yearly", "jobTemplate": {"spec": job}}
    bare.add(thing(kinds.CRON_JOB, "nightly", {"namespace": "default"}, spec=nightly))
    box = bare.sandbox()
    box.admission.teams_own = True
    assert box.apply("job", name="other")
    with pytest.raises(NotAllowed, match="default/nightly avoids"):
        box.apply("job", name="etl")


def test_a_listed_claim_can_be_judged_like_a_watched_one(bare):
    box = bare.sandbox()
    box.apply("volume-claim", name="data", storage_class="any")
    (listed,) = bare.client.each(kinds.VOLUME_CLAIM, box.namespace)
    assert list(allowed.volume_claims(listed.raw)) == [listed.raw]


def test_disks_that_no_dry_run_has_shown_end_the_scenario(bare):
    box = bare.sandbox()
    (workload,) = box.submit([with_a_large_disk(box, "workload")])
    bare.client.patch(workload, {"spec": {"replicas": 2}})
    with pytest.raises(NotAllowed, match="1 TiB"):
        box.eventually(lambda: [], Every(checks.present()), within="30s", patient=True)
    found = bare.client.find(kinds.DEPLOYMENT, "it", box.namespace)
    assert not found or found.terminating


def test_a_runtime_class_does_not_send_a_pod_to_a_pool_that_keeps_its_nodes(bare):
    bare.node_class()
    bare.pool("general")
    bare.pool(
        "never", labels={"runs": "gvisor"}, outer={"disruption": {"consolidateAfter": "Never"}}
    )
    head = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "gvisor"}}
    bare.add(head | {"handler": "runsc", "scheduling": {"nodeSelector": {"runs": "gvisor"}}})
    with pytest.raises(NotAllowed, match=r"NodePool never .* allow=expensive"):
        bare.sandbox().apply("workload", name="it", runtime_class="gvisor")


@pytest.mark.parametrize(
    ("key", "confined"), [("karpenter.sh/nodepool", True), ("a.b/team", False)]
)
def test_only_a_label_that_kubevet_sets_confines_a_pod(bare, key, confined):
    box = bare.sandbox()
    assert box.session.confines(kinds.POD({"spec": {"nodeSelector": {key: box.name}}})) == confined


def test_pods_that_admission_spreads_are_counted_again(bare, policy):
    bare.node_class()
    bare.pool("general")
    rule = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}, "maxSkew": 1}
    rule["whenUnsatisfiable"] = "DoNotSchedule"
    spread = [{"op": "add", "path": "/spec/topologySpreadConstraints", "value": [rule]}]
    box = bare.sandbox()
    box.admission.teams_own = True
    with policy(spread), pytest.raises(NotAllowed, match="may take 4 nodes"):
        box.apply("workload", name="it", replicas=4)


def test_pods_whose_volumes_choose_their_zones_are_counted_again(bare):
    bare.node_class()
    bare.pool("general")
    a_class(bare, "at-once")
    box = bare.sandbox()
    box.admission.teams_own = True
    (workload,) = box.render("workload", name="it", replicas=3)
    claim = {"volumeClaimTemplate": {"spec": DISK | {"storageClassName": "at-once"}}}
    workload["spec"]["template"]["spec"]["volumes"] = [{"name": "disk", "ephemeral": claim}]
    workload["metadata"]["namespace"] = box.namespace
    box.budget.spend([workload], "it")
    with pytest.raises(NotAllowed, match="may take 3 nodes"):
        box.submit([workload])


@pytest.mark.parametrize(
    ("rule", "path"),
    [
        ({}, "/spec/nodeSelector"),
        ({"group": "apps", "resource": "daemonsets"}, "/spec/template/spec/nodeSelector"),
    ],
)
def test_no_doorkeeper_is_made_that_admission_would_put_on_the_teams_nodes(
    bare, policy, rule, path
):
    box = bare.sandbox()
    ours = {"labels": f"{RUN}={box.session.id}"}
    with policy(sets(path, {"pool": "shared"}), **rule):
        ensure_doorkeeper(box)
    assert [*box.client.each(kinds.DAEMON_SET, **ours)] == []
    assert "admission moves its pods" in str(box.notes)
    ensure_doorkeeper(box)
    (doorkeeper,) = box.client.each(kinds.DAEMON_SET, **ours)
    box.client.delete(doorkeeper)


def test_the_successor_of_a_templates_evicted_pod_counts(bare):
    bare.node_class()
    bare.pool("general")
    box = bare.sandbox(node_limit=2)
    box.apply_for_a_feature("workload", {"name": "workload", "replicas": 2, "requests": {"cpu": 1}})
    pod, *_ = until(bare.client, kinds.POD, bool, box.namespace)
    with pytest.raises(NotAllowed, match=f"successor of pod {pod.name}, its pods may take 3 nodes"):
        count_successor(box, pod)
