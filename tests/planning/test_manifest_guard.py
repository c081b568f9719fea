"""Which parts of a team's manifest are made, and when its scenario may run."""

import pytest
import yaml
from sites import ROOT

from kubevet.errors import KubevetError, NotAllowed
from kubevet.manifests.manifest import can_be_made, read_manifest
from kubevet.planning.needs import Needs
from kubevet.settings import validate

QUEUE = (ROOT / "examples/manifests/queue.yaml").read_text()
POD = {"spec": {"containers": [{"name": "main", "image": "any"}]}}


@pytest.fixture
def read(tmp_path):
    """Read the queue's manifest, with further objects, or with changes to its storage."""

    def with_changes(*more, claim=None, volume=None, allow=()):
        queue = yaml.safe_load(QUEUE)
        queue["spec"]["volumeClaimTemplates"][0]["spec"] |= claim or {}
        queue["spec"]["template"]["spec"]["volumes"] = [{"name": "v", **volume}] if volume else []
        (tmp_path / "it.yaml").write_text(yaml.safe_dump_all([queue, *more]))
        return read_manifest(tmp_path, "it.yaml", allow)

    return with_changes


def thing(api_version, kind, annotations=None, **body):
    metadata = {"name": "it", "annotations": annotations or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def storage_class(cluster, **fields):
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    usual = {"provisioner": "disks.example", "reclaimPolicy": "Delete"}
    cluster.add(thing("storage.k8s.io/v1", "StorageClass", default, **usual | fields))


def check(cluster, manifest, **settings):
    can_be_made(manifest, Needs(cluster.facts(), validate(settings)))


@pytest.mark.parametrize(
    ("obj", "opt_in"),
    [
        (thing("traefik.io/v1alpha1", "IngressRoute"), "IngressRoute"),
        (thing("rbac.authorization.k8s.io/v1", "ClusterRole"), "ClusterRole"),
        (thing("karpenter.sh/v1", "NodePool"), "NodePool"),
        (thing("serving.knative.dev/v1", "Service"), "Service"),
        (
            thing("batch/v1", "Job", {"helm.sh/hook": "pre-install"}, spec={"template": POD}),
            "hooks",
        ),
    ],
)
def test_what_is_not_listed_is_made_only_if_it_is_named(read, obj, opt_in):
    careful, allowed = read(obj), read(obj, allow=[opt_in])
    assert (careful.left_out, careful.opt_ins) == ([obj], [opt_in])
    assert (allowed.objects[0], allowed.opt_ins) == (obj, [])


def test_an_argo_hook_with_no_name_is_a_hook_and_a_repeated_object_is_one(read):
    hook = thing("batch/v1", "Job", spec={"template": POD})
    hook["metadata"] = {
        "generateName": "up-",
        "annotations": {"argocd.argoproj.io/hook": "PreSync"},
    }
    manifest = read(hook, thing("v1", "ConfigMap"), thing("v1", "ConfigMap"))
    assert (manifest.opt_ins, len(manifest.objects)) == (["hooks"], 2)


def test_a_route_and_a_test_are_left_out_and_not_missed(read):
    test = thing("v1", "Pod", {"helm.sh/hook": "test"}, **POD)
    manifest = read(thing("networking.k8s.io/v1", "Ingress"), test)
    assert (len(manifest.left_out), manifest.opt_ins) == (2, [])


@pytest.mark.parametrize(
    "spec",
    [{"volumeName": "theirs"}, {"selector": {"matchLabels": {"a": "b"}}}, {"storageClassName": ""}],
)
def test_no_kind_of_claim_may_ask_for_an_existing_volume(read, spec):
    alone = thing("v1", "PersistentVolumeClaim", spec=spec)
    ephemeral = {"ephemeral": {"volumeClaimTemplate": {"spec": spec}}}
    for more, changes in ([[], {"claim": spec}], [[alone], {}], [[], {"volume": ephemeral}]):
        with pytest.raises(KubevetError, match="teardown could delete"):
            read(*more, **changes)


@pytest.mark.parametrize(
    ("fields", "volume", "words"),
    [
        ({"provisioner": "kubernetes.io/no-provisioner"}, None, "has only existing volumes"),
        ({"reclaimPolicy": "Retain"}, None, "retains its disks"),
        ({}, {"storageClassName": "it"}, "has the unbound PersistentVolume it"),
    ],
)
def test_a_class_must_make_a_new_volume_and_delete_it(cluster, read, fields, volume, words):
    storage_class(cluster, **fields)
    if volume:
        cluster.add(thing("v1", "PersistentVolume", spec=volume))
    with pytest.raises(NotAllowed, match=words):
        check(cluster, read())
    assert words in cluster.plan("requires.storage").skip


def test_the_beta_annotations_count_as_kubernetes_counts_them(cluster, read):
    storage_class(cluster)
    volume = thing("v1", "PersistentVolume", {"volume.beta.kubernetes.io/storage-class": "it"})
    cluster.add(volume)
    with pytest.raises(NotAllowed, match="unbound"):
        check(cluster, read())
    marked = {"storageclass.beta.kubernetes.io/is-default-class": "true"}
    newer = {"name": "kept", "annotations": marked, "creationTimestamp": "2030-01-01T00:00:00Z"}
    cluster.add(
        thing("storage.k8s.io/v1", "StorageClass", reclaimPolicy="Retain") | {"metadata": newer}
    )
    with pytest.raises(NotAllowed, match="retains"):
        check(cluster, read())


@pytest.mark.parametrize("type", ["hostPath", "nfs", "csi"])
def test_a_volume_with_outside_data_needs_its_opt_in(cluster, read, type):
    storage_class(cluster)
    cluster.add(
        thing("v1", "PersistentVolume", spec={"storageClassName": "it", "claimRef": {"a": 1}})
    )
    manifest = read(volume={type: {"path": "/"}})
    with pytest.raises(NotAllowed, match=f"set workloads.allow={type}"):
        check(cluster, manifest)
    check(cluster, manifest, workloads={"allow": type})
