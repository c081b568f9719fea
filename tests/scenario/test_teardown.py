"""What goes with a sandbox, in which order, and what is said of the rest."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from proxy import DROP, PASS, UNAVAILABLE, Refuse, TroubleProxy, in_turn
from sites import kubevet, until

from kubevet.accelerators.vendors.nvidia import GPU
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.cluster.names import EXPIRES, POOL, RESTORE, SANDBOX
from kubevet.errors import KubevetError
from kubevet.nodes.choices import OWN_POOL
from kubevet.registry import EXTENSIONS
from kubevet.scenario import Sandbox, teardown
from kubevet.scenario.leases import find_lease, release_lease, set_variable, take_lease
from kubevet.scenario.providing import provide_nodes
from kubevet.scenario.sweep import leftovers, release_all
from kubevet.scenario.teardown import tear_down

SHARED = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: shared, namespace: default}
spec:
  selector: {matchLabels: {app: shared}}
  template:
    metadata: {labels: {app: shared}}
    spec: {containers: [{name: main, image: shared, env: [{name: SWITCH, value: "off"}]}]}
"""
ON = {"name": "SWITCH", "value": "on"}


@pytest.fixture
def proxy(plane):
    with TroubleProxy(plane) as proxy:
        proxy.client = Client(Connection(proxy.cluster, plane.user)).contact()
        yield proxy


def config_map(text, namespace=None):
    metadata = {"name": "twin"} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": text}}


def switch(bare):
    found = bare.client.find(kinds.DAEMON_SET, "shared", "default")
    return found.spec["template"]["spec"]["containers"][0]["env"][0]["value"]


def test_a_class_outlasts_its_machines_and_the_teams_objects_stay(bare):
    theirs = [bare.node_class(image="ami-0pinned", amiFamily="AL2023"), bare.pool("theirs")]
    box = bare.sandbox()
    provide_nodes(box, replace(OWN_POOL, shape=GPU.shape))
    pool = box.node_set
    take_lease(box, "thing")
    metadata = {"name": pool.name, "labels": box.labels}
    claim = bare.add({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata})
    with ThreadPoolExecutor() as thread:
        problems = thread.submit(tear_down, box)
        until(bare.client, kinds.LEASE, lambda found: not found, "default")
        assert bare.client.find(kinds.NODE_POOL, pool.name) is None
        assert bare.client.find(pool.node_class.kind, pool.name)
        bare.client.delete(claim)
        assert problems.result() == []
    assert bare.client.find(pool.node_class.kind, pool.name) is None
    assert bare.client.find(kinds.NAMESPACE, box.name) is None
    assert [bare.client.find(each.kind, each.name).uid for each in theirs] == [
        each.uid for each in theirs
    ]


def test_what_will_not_go_is_named_and_keeps_its_finalizer(bare):
    bare.node_class()
    box = bare.sandbox(timeouts={"teardown": "1s"})
    provide_nodes(box, OWN_POOL)
    (pool,) = box.node_set.pools
    box.patch(pool, {"metadata": {"finalizers": ["example.com/hold"]}})
    assert f"{pool} is still there, held by the finalizer example.com/hold." in tear_down(box)
    assert bare.client.find(pool.kind, pool.name).finalizers == ["example.com/hold"]


def test_a_kept_sandbox_gives_up_only_its_leases(bare):
    box = bare.sandbox()
    box.apply("service-account", name="kept")
    take_lease(box, "other-thing")
    assert tear_down(box, keep=True) == []
    assert find_lease(bare.client, "other-thing") is None
    assert not bare.client.find(kinds.NAMESPACE, box.name).terminating


def test_teardown_outlasts_an_outage_that_no_single_request_does(bare, proxy, monkeypatch):
    monkeypatch.setattr(teardown, "REQUEST_SECONDS", 1)  # in which a request is sent five times
    box = bare.sandbox()
    box.apply("service-account", name="any")
    box.client, proxy.client.patience = proxy.client, 1
    proxy.trouble = in_turn(*[DROP] * 7, Refuse(403))
    assert tear_down(box) == []
    assert bare.client.find(kinds.NAMESPACE, box.name) is None


def test_teardown_outlasts_a_credential_plugin_that_fails_for_a_while(bare, plane, tmp_path):
    calls, plugin = tmp_path / "calls", tmp_path / "plugin"
    status = plane.user | {"expirationTimestamp": "2000-01-01T00:00:00Z"}
    lasting = json.dumps({"status": plane.user})
    plugin.write_text(f"""#!/bin/sh
        echo >> {calls}
        case $(wc -l < {calls}) in
          1) echo '{json.dumps({"status": status})}' ;;
          [2-9]) exit 1 ;;
          *) echo '{lasting}' ;;
        esac""")
    plugin.chmod(0o755)
    box = bare.sandbox()
    box.apply("service-account", name="any")
    box.client = Client(Connection(plane.cluster, {"exec": {"command": str(plugin)}}))
    assert tear_down(box) == []
    assert bare.client.find(kinds.NAMESPACE, box.name) is None


@pytest.mark.long
def test_teardown_outlasts_an_identity_provider_that_fails_for_a_while(bare, proxy):
    box = bare.sandbox()
    box.apply("service-account", name="any")
    box.client, proxy.trouble = proxy.client, in_turn(*[Refuse(401)] * 8)
    assert tear_down(box) == []
    assert bare.client.find(kinds.NAMESPACE, box.name) is None


@pytest.mark.parametrize(
    ("trouble", "words"), [(DROP, "did not come back"), (UNAVAILABLE, "(503)")]
)
def test_an_outage_that_lasts_ends_teardown_at_its_deadline(bare, proxy, trouble, words):
    box = bare.sandbox(timeouts={"teardown": "0.1s"})
    box.apply("service-account", name="any")
    box.client, proxy.trouble = proxy.client, lambda _: trouble
    assert words in tear_down(box)[0]
    assert len(proxy.seen) < 25  # one request with the usual patience is sent over 30 times


def test_a_node_pool_stays_while_the_pods_on_its_nodes_cannot_be_seen(bare, proxy):
    bare.node_class()
    provide_nodes(box := bare.sandbox(), OWN_POOL)
    (pool,) = box.node_set.pools
    bare.node("ours", {POOL: pool.name})
    box.client = proxy.client
    proxy.trouble = lambda request: Refuse(403) if request.path == "/api/v1/pods" else PASS
    assert "another team's pod may be on its nodes" in tear_down(box)[-1]
    assert not bare.client.find(kinds.NODE_POOL, pool.name).terminating
    assert not bare.client.find(kinds.NAMESPACE, box.name).terminating
    box.client, proxy.trouble = bare.client, lambda _: PASS
    assert tear_down(box) == []


def test_a_teams_copy_of_our_object_is_not_ours(bare):
    box = bare.sandbox()
    box.apply("service-account", name="any")
    metadata = {"name": "the-teams-copy", "labels": box.labels}
    copy = bare.add({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    assert tear_down(box) == []
    assert not leftovers(bare.client, EXTENSIONS)[box.session.id]
    assert not bare.client.find(kinds.NAMESPACE, copy.name).terminating


def test_a_shared_value_is_put_back_after_a_refusal_that_passes(bare, proxy):
    box = bare.sandbox()
    set_variable(
        box.client, take_lease(box, "switch", for_the_run=True), bare.add(SHARED), "main", ON
    )
    proxy.trouble = in_turn(Refuse(403), when=lambda request: request.method == "PATCH")
    assert release_all(proxy.client, box.session.id, 60) == []
    assert (switch(bare), find_lease(bare.client, "switch")) == ("off", None)


@pytest.mark.parametrize("overtaken_at", ["GET leases", "GET daemonsets", "PATCH daemonsets"])
def test_the_slower_of_two_runs_at_an_expired_lease_undoes_nothing(bare, proxy, overtaken_at):
    shared, faster = bare.add(SHARED), bare.sandbox()
    set_variable(bare.client, take_lease(bare.sandbox(), "switch"), shared, "main", ON)
    long_ago = {"metadata": {"annotations": {EXPIRES: "2020-01-01T00:00:00Z"}}}
    expired = bare.client.patch(find_lease(bare.client, "switch"), long_ago)

    def overtake(request):
        if f"{request.method} {request.path.split('/')[-2]}" == overtaken_at:
            proxy.trouble = lambda _: PASS
            lease = take_lease(faster, "switch")
            restored = bare.client.find(shared.kind, shared.name, shared.namespace)
            set_variable(bare.client, lease, restored, "main", ON)

    proxy.trouble = overtake
    release_lease(proxy.client, expired)
    lease = find_lease(bare.client, "switch")
    assert (switch(bare), lease.spec["holderIdentity"]) == ("on", faster.name)
    assert json.loads(lease.annotations[RESTORE])["old"]["value"] == "off"
    assert tear_down(faster, keep=True) == []


@pytest.mark.parametrize("hours", [-2, 2])
def test_expiry_goes_by_the_servers_clock(bare, proxy, tmp_path, hours):
    def sandbox():
        session = bare.sandbox(timeouts={"lease": "0.1s"}).session
        return Sandbox(replace(session, client=client), 1)

    proxy.hours_ahead = hours
    client = Client(proxy.client.connection)
    lease = take_lease(box := sandbox(), "clock")
    left = datetime.fromisoformat(lease.annotations[EXPIRES]) - datetime.now(UTC)
    assert timedelta(minutes=80) < left - timedelta(hours=hours) <= timedelta(minutes=90)
    assert 80 * 60 < box.seconds_left <= 90 * 60
    with pytest.raises(AssertionError, match=f"run {box.session.id} holds it"):
        take_lease(sandbox(), "clock")
    swept = kubevet("sweep", "--context=proxied", KUBECONFIG=proxy.kubeconfig(tmp_path / "config"))
    assert f"Run {box.session.id} may still be running" in swept.ends(0).output
    assert tear_down(box, keep=True) == []


def test_what_is_written_outside_is_said_listed_and_expires(bare):
    box = bare.sandbox()
    wide = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "none"}
    made = box.submit([config_map("x"), wide | {"metadata": {"name": box.name}}], "kube-public")
    assert list(box.notes_on_outside()) == [
        "It made ConfigMap kube-public/twin, outside its own namespaces.",
        f"It made StorageClass {box.name}, outside its own namespaces. "
        "If a run is killed, that stays until a sweep.",
    ]
    assert set(map(str, made)) < set(map(str, leftovers(bare.client, EXTENSIONS)[box.session.id]))
    job = bare.client.find(kinds.JOB, f"{box.name}-expiry", "kube-public")
    bare.client.patch(job, {"spec": {"activeDeadlineSeconds": 1}})
    until(
        bare.client,
        kinds.CONFIG_MAP,
        lambda found: not found,
        "kube-public",
        labels="kubevet.dev/run",
    )


def test_one_name_in_two_namespaces_is_two_objects(bare):
    box = bare.sandbox()
    other = box.extra_namespace("other")
    for text in ("first", "second"):
        box.submit([config_map(f"{text} there", other), config_map(f"{text} here")])
    assert box.made["ConfigMap", "twin"].namespace == box.name
    assert box.made["ConfigMap", f"{other}/twin"].namespace == other
    stored = [bare.client.find(kinds.CONFIG_MAP, "twin", each) for each in (box.name, other)]
    assert [each.raw["data"]["a"] for each in stored] == ["second here", "second there"]


def test_a_name_that_was_ours_outside_is_not_taken_back_from_its_new_owner(bare):
    box = bare.sandbox()
    box.remove(*box.submit([config_map("ours", "default")]))
    bare.add(config_map("theirs", "default"))
    with pytest.raises(KubevetError, match="left alone"):
        box.submit([config_map("ours again", "default")])


def test_a_pod_does_not_hold_its_room_for_a_long_grace_period(bare):
    box = bare.sandbox()
    spec = {"nodeName": bare.node("busy").name, "containers": [{"name": "main", "image": "slow"}]}
    head = {"apiVersion": "v1", "kind": "Pod"}
    for name, seconds in (("slow", 600), ("quick", 1)):
        metadata = {"name": name, "namespace": box.namespace}
        grace = {"terminationGracePeriodSeconds": seconds}
        bare.client.create(head | {"metadata": metadata, "spec": spec | grace})
    ending = teardown.Teardown(bare.client, f"{SANDBOX}={box.name}", 0)
    ending.persist(lambda: ending.remove([]))
    pods = bare.client.each(kinds.POD, box.namespace)
    graces = {pod.name: pod.metadata["deletionGracePeriodSeconds"] for pod in pods}
    bare.client.send("DELETE", kinds.POD.path(box.namespace), gracePeriodSeconds=0)
    assert graces == {"slow": 10, "quick": 1}
