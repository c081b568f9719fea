"""A team's templates are guarded together, in whatever order they come."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml

from kubevet.cluster import kinds
from kubevet.cluster.selectors import REQUIRED
from kubevet.errors import KubevetError, NotAllowed
from kubevet.manifests.safe_copy import make_safe
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.team_templates import needed_opt_ins, require_harmless
from kubevet.scenario.templates import Templates

POD = {"containers": [{"name": "main", "image": "any"}], "restartPolicy": "Never"}


def thing(api_version, kind, name="it", **body):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **body}


def test_a_class_that_comes_after_its_workload_may_not_let_it_preempt(bare):
    box = bare.sandbox()
    waiting = {"template": {"spec": POD | {"priorityClassName": box.name + "-later"}}}
    box.submit([thing("batch/v1", "Job", spec=waiting)])
    later = thing("scheduling.k8s.io/v1", "PriorityClass", box.name + "-later", value=1000)
    with pytest.raises(NotAllowed, match="could preempt"):
        require_harmless(box.session, [later], box.made, "it")
    require_harmless(box.session, [later | {"preemptionPolicy": "Never"}], box.made, "it")


@pytest.mark.parametrize(
    ("policy", "size", "words"), [("Retain", "1Gi", "retains"), ("Delete", "16Ti", "1 TiB")]
)
def test_a_claim_of_its_own_class_is_guarded_too(bare, policy, size, words):
    own = thing("storage.k8s.io/v1", "StorageClass", provisioner="a.b", reclaimPolicy=policy)
    spec = {"storageClassName": "it", "resources": {"requests": {"storage": size}}}
    claim = thing("v1", "PersistentVolumeClaim", spec=spec)
    with pytest.raises(NotAllowed, match=words):
        require_harmless(bare.sandbox().session, [own, claim], {}, "it")


def test_a_class_that_comes_after_its_claim_may_not_retain_its_disk(bare):
    spec = {"storageClassName": "it", "resources": {"requests": {"storage": "1Gi"}}}
    claim = kinds.VOLUME_CLAIM(thing("v1", "PersistentVolumeClaim", spec=spec))
    later = thing("storage.k8s.io/v1", "StorageClass", provisioner="a.b", reclaimPolicy="Retain")
    with pytest.raises(NotAllowed, match="retains"):
        require_harmless(bare.sandbox().session, [later], {("claim", "it"): claim}, "it")


@pytest.mark.parametrize(
    ("kind", "part", "fields", "entry"),
    [
        ("ConfigMap", "metadata", {"finalizers": ["a.example/b"]}, "finalizers"),
        ("Namespace", "spec", {"finalizers": ["a.example/b"]}, "finalizers"),
        ("Secret", "metadata", {"annotations": {"a.example/replicate-to": "team"}}, "annotations"),
        ("Service", "metadata", {"labels": {"mirror.linkerd.io/exported": "true"}}, "labels"),
        ("ConfigMap", "metadata", {"labels": {"app": "a", "grafana_dashboard": "1"}}, "labels"),
    ],
)
def test_what_would_outlive_or_leave_the_sandbox_needs_an_opt_in(bare, kind, part, fields, entry):
    manifest = thing("v1", kind)
    manifest[part] = manifest.get(part, {}) | fields
    assert list(needed_opt_ins(bare.sandbox().session, manifest)) == [entry]


def test_a_cron_jobs_runs_do_not_pile_up(bare):
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": {"spec": POD}}}}
    (stored,) = bare.sandbox().submit([thing("batch/v1", "CronJob", spec=spec)])
    assert stored.spec["concurrencyPolicy"] == "Forbid"


def job(**pod):
    return thing("batch/v1", "Job", spec={"template": {"spec": POD | pod}})


def service(**spec):
    return thing("v1", "Service", spec={"ports": [{"port": 80}]} | spec)


def applied(box, folder, *objects, name="it"):
    (folder / f"{name}.yaml.j2").write_text(yaml.safe_dump_all(objects))
    box.session = replace(box.session, templates=Templates([folder, ROOT / "templates"]))
    return box.apply(name)


ROUTE = {"defaultBackend": {"service": {"name": "it", "port": {"number": 80}}}}
PUBLISHED = {"name": "it", "annotations": {"external-dns.alpha.kubernetes.io/hostname": "a.test"}}
APART = {"topologyKey": "topology.kubernetes.io/zone", "namespaces": ["shop"], "labelSelector": {}}
FOR_THE_SHOP = {
    "roleRef": {"kind": "ClusterRole", "name": "view"},
    "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": "shop"}],
}
ON_EVERY_NODE = {
    "selector": {"matchLabels": {"a": "b"}},
    "template": {"metadata": {"labels": {"a": "b"}}, "spec": POD | {"restartPolicy": "Always"}},
}


@pytest.mark.parametrize(
    ("entry", "obj"),
    [
        ("Ingress", thing("networking.k8s.io/v1", "Ingress", spec=ROUTE)),
        ("DaemonSet", thing("apps/v1", "DaemonSet", spec=ON_EVERY_NODE)),
        ("NodePort", service(type="NodePort")),
        ("externalIPs", service(externalIPs=["192.0.2.1"])),
        ("annotations", service() | {"metadata": PUBLISHED}),
        ("hostPID", job(hostPID=True)),
        ("subjects", thing("rbac.authorization.k8s.io/v1", "RoleBinding", **FOR_THE_SHOP)),
        (
            "finalizers",
            job()
            | {
                "spec": {
                    "template": job()["spec"]["template"] | {"metadata": {"finalizers": ["a.b/c"]}}
                }
            },
        ),
        ("finalizers", job() | {"metadata": {"name": "it", "finalizers": ["example.com/hold"]}}),
        ("hostPath", job(volumes=[{"name": "host", "hostPath": {"path": "/"}}])),
        ("podAntiAffinity", job(affinity={"podAntiAffinity": {REQUIRED: [APART]}})),
    ],
)
@pytest.mark.parametrize("name", ["it", "workload"])
def test_what_could_act_outside_needs_its_entry(bare, tmp_path, entry, obj, name):
    box = bare.sandbox()
    with pytest.raises(NotAllowed, match=f"workloads.allow={entry}$"):
        applied(box, tmp_path, thing("v1", "ConfigMap"), obj, name=name)
    assert not bare.client.find(kinds.CONFIG_MAP, "it", box.namespace)
    assert applied(bare.sandbox(workloads={"allow": [entry]}), tmp_path, obj, name=name)


def test_a_pod_on_the_scenarios_own_nodes_may_use_its_host(bare, tmp_path):
    box = bare.sandbox()
    confined = job(hostPID=True, nodeSelector={"karpenter.sh/nodepool": f"0-{box.name}"})
    assert applied(box, tmp_path, confined)
    confined["spec"]["template"]["spec"]["nodeName"] = "the-teams"
    with pytest.raises(NotAllowed, match="hostPID"):
        applied(box, tmp_path, confined, name="pinned")


def test_nothing_is_sent_beside_an_object_that_the_guards_cannot_read(bare, tmp_path):
    box, malformed = bare.sandbox(), thing("v1", "LimitRange", spec={"limits": "none"})
    with pytest.raises(KubevetError, match=r"spec\.limits"):
        applied(box, tmp_path, job(), malformed)
    assert not bare.client.find(kinds.JOB, "it", box.namespace)


def test_a_changed_workload_is_counted_again(bare, tmp_path):
    bare.node_class()
    bare.pool("general")
    box = bare.sandbox()
    queue = thing("batch/v1", "Job", spec={"parallelism": 1, "template": {"spec": POD}})
    (made,) = applied(box, tmp_path, queue)
    with pytest.raises(NotAllowed, match="may take 50 nodes"):
        box.change(made, {"spec": {"parallelism": 500}})
    assert box.change(made, {"spec": {"parallelism": 2}}).spec["parallelism"] == 2


def test_namesakes_in_two_namespaces_are_both_counted(bare, tmp_path):
    bare.node_class()
    bare.pool("general")
    box = bare.sandbox()
    large = job(containers=[{"name": "main", "image": "any", "resources": {"limits": {"cpu": 1}}}])
    applied(box, tmp_path, large)
    with pytest.raises(NotAllowed, match="may take 2 nodes"):
        box.apply("it", into=box.extra_namespace("tenant"))


def test_a_long_grace_period_is_cut(bare, tmp_path):
    (made,) = applied(bare.sandbox(), tmp_path, job(terminationGracePeriodSeconds=86400))
    assert made.spec["template"]["spec"]["terminationGracePeriodSeconds"] == 600


def of_its_pods(**spec):
    return {"spec": {"template": {"spec": spec}}}


@pytest.mark.parametrize(
    ("kind", "change", "words"),
    [
        (kinds.DEPLOYMENT, of_its_pods(priorityClassName="system-node-critical"), "preempt"),
        (kinds.DEPLOYMENT, of_its_pods(priorityClassName=None), "preempt"),
        (kinds.DEPLOYMENT, of_its_pods(affinity=None), "could launch any node"),
        (kinds.DEPLOYMENT, of_its_pods(hostNetwork=True), "workloads.allow=hostNetwork"),
        (kinds.DEPLOYMENT, {"metadata": {"ownerReferences": None}}, "keeps its owner"),
        (kinds.DEPLOYMENT, {"metadata": {"labels": None}}, "keeps kubevet's labels"),
        (kinds.SERVICE, {"spec": {"type": "LoadBalancer"}}, "workloads.allow=LoadBalancer"),
        (kinds.JOB, {"spec": {"suspend": True}}, "one of kubevet's guards"),
    ],
)
def test_a_change_does_nothing_that_a_template_could_not(bare, tmp_path, kind, change, words):
    bare.node_class()
    bare.pool("general")
    box = bare.sandbox()
    applied(box, tmp_path, service(), thing("apps/v1", "Deployment", spec=ON_EVERY_NODE))
    (listed,) = bare.client.each(kind, box.namespace)
    with pytest.raises((NotAllowed, KubevetError), match=words):
        box.change(listed, change)
    (stored,) = bare.client.each(kind, box.namespace)
    assert (stored.spec, stored.labels) == (listed.spec, listed.labels)
    if kind is not kinds.JOB:
        assert box.change(listed, {"metadata": {"labels": {"a": "c"}}}).labels["a"] == "c"


def in_zone(zone, **spec):
    pod = POD | {"restartPolicy": "Always", "nodeSelector": {"topology.kubernetes.io/zone": zone}}
    template = {"metadata": {"labels": {"a": "b"}}, "spec": pod}
    return thing("apps/v1", "Deployment", spec=ON_EVERY_NODE | {"template": template} | spec)


def test_the_nodes_of_a_deleted_namesake_still_count(bare, tmp_path):
    bare.node_class()
    bare.pool("general")
    box = bare.sandbox()
    applied(box, tmp_path, in_zone("a"), name="first")
    box.remove(*applied(box, tmp_path, in_zone("a"), name="again"))
    with pytest.raises(NotAllowed, match="may take 2 nodes"):
        applied(box, tmp_path, in_zone("b"), name="second")


def test_the_nodes_of_a_workload_that_was_scaled_down_still_count(bare, tmp_path):
    bare.node_class()
    bare.pool("general")
    box = bare.sandbox()
    (first,) = applied(box, tmp_path, in_zone("a"), name="first")
    box.change(first, {"spec": {"replicas": 0}})
    with pytest.raises(NotAllowed, match="may take 2 nodes"):
        applied(box, tmp_path, in_zone("b") | {"metadata": {"name": "other"}}, name="second")


def test_the_devices_of_kubevets_own_steps_count_too(bare):
    bare.node_class()
    bare.pool("general")
    with pytest.raises(NotAllowed, match="may take 5 nodes"):
        bare.sandbox().apply("workload", name="it", replicas=5, limits={"nvidia.com/gpu": 1})


def test_on_its_own_nodes_a_pod_could_still_preempt_a_daemon(bare, tmp_path):
    box = bare.sandbox()
    own = {"karpenter.sh/nodepool": f"0-{box.name}"}
    with pytest.raises(NotAllowed, match="could preempt"):
        applied(box, tmp_path, job(priorityClassName="system-cluster-critical", nodeSelector=own))


@pytest.mark.parametrize("order", list(itertools.permutations(["template", "manifest", "step"])))
def test_pods_from_every_source_count_together(bare, order):
    bare.node_class()
    bare.pool("general")
    box, gpu = bare.sandbox(node_limit=2), {"limits": {"nvidia.com/gpu": 1}}

    def send(source):
        (workload,) = box.render("workload", name=source, **gpu)
        if source == "manifest":
            box.budget.add_manifest([workload], source)
        else:
            box.budget.spend([workload], source, is_ours=source == "step")

    send(order[0])
    send(order[1])
    with pytest.raises(NotAllowed, match="may take 3 nodes"):
        send(order[2])


def test_a_class_with_the_sandboxs_very_name_is_not_the_one_of_its_other_pods(bare):
    box = bare.sandbox()
    (earlier,) = box.apply("pod", name="earlier")
    box.apply_for_a_feature("priority-class", {"name": box.name, "value": 7, "preempts": False})
    (later,) = box.apply("pod", name="later")
    assert later.spec["priority"] == earlier.spec["priority"] != 7


@pytest.mark.parametrize("form", ["itself", "by ordinal", "ephemeral"])
@pytest.mark.parametrize("part", ["labels", "annotations"])
def test_an_add_ons_mark_on_a_claim_of_any_form_is_named_or_dropped(bare, form, part):
    claim = {"metadata": {"name": "data", part: {"nfs.io/storage-path": "live"}}, "spec": {}}
    volumes = [{"name": "data", "ephemeral": {"volumeClaimTemplate": claim}}]
    spec = {"template": {"metadata": {}, "spec": POD | {"volumes": volumes}}}
    if form == "by ordinal":
        spec = {"template": {"metadata": {}, "spec": dict(POD)}, "volumeClaimTemplates": [claim]}
    written = thing("apps/v1", "StatefulSet", spec=spec)
    if form == "itself":
        written = thing("v1", "PersistentVolumeClaim") | claim
    box = bare.sandbox()
    assert [*needed_opt_ins(box.session, written)] == [part]
    list(make_safe(box, written, SimpleNamespace(objects=[written])))
    assert "storage-path" not in str(written)


@pytest.mark.parametrize(
    ("annotations", "needed"),
    [
        ({"consul.hashicorp.com/connect-service": "web"}, ["annotations"]),
        ({"cni.projectcalico.org/ipAddrs": '["192.0.2.1"]'}, ["annotations"]),
        ({"sidecar.istio.io/inject": "false", "prometheus.io/scrape": "true"}, []),
        ({"checksum/config": "1", "karpenter.sh/do-not-disrupt": "true"}, []),
    ],
)
def test_a_pods_annotation_for_an_add_on_is_named(bare, annotations, needed):
    pod = {"metadata": {"name": "it", "annotations": annotations}, "spec": POD}
    session = bare.sandbox().session
    for written in (thing("v1", "Pod") | pod, thing("batch/v1", "Job", spec={"template": pod})):
        assert [*needed_opt_ins(session, written)] == needed
