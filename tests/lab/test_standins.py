"""The stand-ins' decisions, and what they write. Kubelet figures are from a real 1.34.3."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from kubevet.cluster import kinds
from kubevet.cluster.names import DO_NOT_DISRUPT
from kubevet.cluster.objects import timestamp
from kubevet.cluster.quantities import MI
from kubevet.lab import catalog, images
from kubevet.lab.standins import cloud, evictions, provisioner, statuses, world
from kubevet.lab.standins.device_plugins import PLUGINS, SOCKETS, devices_offered
from kubevet.lab.standins.kubelet import Kubelet
from kubevet.lab.standins.termination import Termination
from kubevet.lab.standins.volumes import StorageDriver


def pod(name="p", priority=0, status=None, spec=None, **requests):
    container = {"name": "main", "image": "i", "resources": {"requests": requests}}
    body = {"priority": priority, "containers": [container], **(spec or {})}
    return kinds.POD({"metadata": {"name": name}, "spec": body, "status": status or {}})


def test_victims_are_ranked_as_the_kubelet_ranks_them():
    usages = [
        evictions.Usage(pod("within", -9, memory="500Mi"), 400 * MI),
        evictions.Usage(pod("far over", 0, memory="50Mi"), 900 * MI),
        evictions.Usage(pod("just over", 0), 10 * MI),
        evictions.Usage(pod("low", -1), MI),
        evictions.Usage(pod("critical", 2_000_000_000), 999 * MI),
    ]
    assert [each.pod.name for each in evictions.ranking(usages)] == [
        "low",
        "far over",
        "just over",
        "within",
    ]


@pytest.mark.parametrize(
    ("how", "reason", "container", "disrupted"),
    [
        ({"evicted": "words", "for_pressure": True}, "Evicted", "Error", True),
        ({"evicted": "words"}, "Evicted", "Error", False),
        ({"oom": True}, None, "OOMKilled", False),
    ],
)
def test_a_killed_pod_has_the_real_shape(how, reason, container, disrupted):
    dead = pod(status=statuses.killed(pod(), **how))
    assert (dead.phase, dead.status.get("reason")) == ("Failed", reason)
    assert (dead.ended("main")["exitCode"], dead.ended("main")["reason"]) == (137, container)
    usual = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
    assert list(dead.conditions) == ["DisruptionTarget"] * disrupted + usual
    assert dead.condition("Ready").reason == "PodFailed"


def plugin_pod(paths=(SOCKETS,)):
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    containers = [{"name": "plugin", "image": PLUGINS[0].image}]
    volumes = [{"hostPath": {"path": path}} for path in paths]
    return pod(status=status, spec={"containers": containers, "volumes": volumes})


@pytest.mark.parametrize(
    ("image", "pods", "offered"),
    [
        ("al2023", [], 0),
        ("al2023", [plugin_pod()], 4),
        ("al2023", [plugin_pod(paths=())], 0),
        ("al2023", [plugin_pod(), plugin_pod()], 0),
        ("bottlerocket", [], 4),
        ("windows2022", [plugin_pod()], 0),
    ],
)
def test_a_gpu_is_offered_only_by_one_plugin_that_could_work(image, pods, offered):
    machine = cloud.Machine(catalog.TYPES["g4dn.12xlarge"], images.ALIASES[image])
    node = kinds.NODE(cloud.node_manifest(machine, "v1"))
    assert devices_offered("nvidia.com/gpu", node, pods) == offered


@pytest.mark.parametrize(
    ("requests", "limits", "chosen"),
    [
        ({"nvidia.com/gpu": 1}, {}, ["g5g.xlarge"]),
        ({"nvidia.com/gpu": 1}, {"nvidia.com/gpu": 0}, []),
        ({"nvidia.com/gpu": 9}, {}, []),
        ({"cpu": "100m"}, {}, ["t3.medium"]),
        ({"vpc.amazonaws.com/pod-eni": 1}, {}, ["m6g.large"]),
    ],
)
def test_the_cheapest_type_that_fits_is_launched(requests, limits, chosen):
    spec = {"nodeClassRef": {"kind": "EC2NodeClass", "name": "c"}}
    pool = kinds.NODE_POOL(
        {"metadata": {"name": "p"}, "spec": {"limits": limits, "template": {"spec": spec}}}
    )
    assert [
        each.types[0].name for each in provisioner.launches([pod(**requests)], [pool], {})
    ] == chosen


def test_the_kubelet_refuses_loudly_what_it_does_not_model(site):
    (made,) = site.create("""
        {apiVersion: v1, kind: Pod, metadata: {name: odd, namespace: default},
         spec: {nodeName: system-1, containers: [{name: main, image: i, command: [make, all]}]}}
    """)
    (odd,) = site.until(
        kinds.POD, lambda pods: pods[0].statuses, "default", fields="metadata.name=odd"
    )
    site.client.delete(made, grace=0)
    assert "does not model this use of make" in odd.summary


@pytest.mark.parametrize(("ended", "vacated"), [(None, False), (1, False), (60, True)])
def test_a_machine_outlives_its_last_pod_so_that_the_log_can_be_read(site, ended, vacated):
    node = kinds.NODE({"metadata": {"name": f"leaving-{ended}".lower()}})
    spec = {"nodeName": node.name, "containers": [{"name": "main", "image": "i"}]}
    metadata = {"name": node.name, "namespace": "default"}
    made = site.client.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    )
    if ended:
        since = timestamp(datetime.now(UTC) - timedelta(seconds=ended))
        over = {"type": "Ready", "status": "False", "lastTransitionTime": since}
        status = {"phase": "Succeeded", "conditions": [over]}
        site.client.patch(made, {"status": status}, part="status")
    assert world.vacated(site.client, node) == vacated
    site.client.delete(made, grace=0)


def test_a_machine_outlasts_its_taint_so_that_the_scheduler_can_learn_of_it(site):
    (made,) = site.create("""
        {apiVersion: v1, kind: Pod, metadata: {name: brief, namespace: default},
         spec: {nodeSelector: {karpenter.sh/nodepool: default}, containers: [{name: m, image: i}]}}
    """)
    site.until(kinds.POD, lambda pods: pods[0].healthy, "default", fields="metadata.name=brief")
    (claim,) = site.client.each(kinds.NODE_CLAIM)
    began = time.monotonic()
    site.client.delete(claim)
    site.client.delete(made, grace=0)
    site.until(kinds.NODE, lambda nodes: not nodes, labels="karpenter.sh/nodepool=default")
    assert time.monotonic() - began >= 0.5


def test_no_kubelet_stands_behind_scenery(site):
    def create(name, labels):
        spec = {"providerID": f"test:///{name}", "unschedulable": True}
        node = {"metadata": {"name": name, "labels": labels}, "spec": spec}
        return site.client.create({"apiVersion": "v1", "kind": "Node", **node})

    scenery, later = create("scenery", {world.SCENERY: "true"}), create("later", {})
    try:
        site.until(kinds.NODE, lambda nodes: nodes[0].ready, fields="metadata.name=later")
        assert not site.client.find(kinds.NODE, "scenery").ready
    finally:
        site.client.delete(scenery)
        site.client.delete(later)


def test_a_pod_gets_its_gpu_though_the_watch_of_nodes_lags(bare):
    node = bare.add(
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": "lagging"},
            "spec": {"providerID": "lab://lagging"},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        }
    )
    gpu = {"nvidia.com/gpu": "1"}
    main = {"name": "main", "image": "i", "command": ["sleep", "1"]}
    asking = bare.add(
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "asking", "namespace": "default"},
            "spec": {"nodeName": node.name, "containers": [main | {"resources": {"limits": gpu}}]},
        }
    )
    with closing(world.World(bare.client, 0, [])) as stale:
        kubelet = Kubelet(stale)
    bare.client.patch(node, {"status": {"capacity": gpu, "allocatable": gpu}}, part="status")
    kubelet.reconcile()
    assert len(kubelet.runs[asking.uid].given.devices["nvidia.com/gpu"]) == 1


def test_a_volume_gets_its_nodes_zone_though_the_watch_of_nodes_lags(bare):
    def add_node(zone):
        metadata = {"name": f"in-{zone}", "labels": {catalog.ZONE_LABEL: zone}}
        return bare.add({"apiVersion": "v1", "kind": "Node", "metadata": metadata})

    add_node("old-zone")
    bare.add("""
        {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: zonal},
         provisioner: csi.lab.invalid, volumeBindingMode: WaitForFirstConsumer}
    """)
    volume_claim = bare.add("""
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: zonal
          namespace: default
          annotations:
            volume.kubernetes.io/selected-node: in-new-zone
            volume.kubernetes.io/storage-provisioner: csi.lab.invalid
        spec:
          storageClassName: zonal
          accessModes: [ReadWriteOnce]
          resources: {requests: {storage: 1Gi}}
    """)
    with closing(world.World(bare.client, 0, [])) as stale:
        driver = StorageDriver(stale)
    add_node("new-zone")
    driver.reconcile()
    volume = bare.client.find(kinds.VOLUME, f"pvc-{volume_claim.uid}")
    bare.client.delete(volume)
    (term,) = volume.spec["nodeAffinity"]["required"]["nodeSelectorTerms"]
    assert term["matchExpressions"][0]["values"] == ["new-zone"]


@pytest.mark.parametrize("mark", ["true", "false"])
def test_a_drain_heeds_do_not_disrupt_though_the_watch_of_pods_lags(bare, mark):
    # It is tainted already, since a patch from the stale copy could conflict with a controller's.
    bare.add("""
        {apiVersion: v1, kind: Node, metadata: {name: going},
         spec: {providerID: going, taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}]}}
    """)
    marked = bare.add("""
        {apiVersion: v1, kind: Pod, metadata: {name: marked, namespace: default},
         spec: {nodeName: going, containers: [{name: m, image: i}]}}
    """)
    node_claim = bare.add("""
        {apiVersion: karpenter.sh/v1, kind: NodeClaim,
         metadata: {name: going, finalizers: [karpenter.sh/termination]},
         spec: {nodeClassRef: {kind: EC2NodeClass, name: default}}, status: {providerID: going}}
    """)
    bare.client.delete(node_claim)
    with closing(world.World(bare.client, 0, [kinds.NODE_CLAIM])) as stale:
        termination = Termination(stale)
    bare.client.patch(node_claim, {"metadata": {"finalizers": None}})
    bare.client.patch(marked, {"metadata": {"annotations": {DO_NOT_DISRUPT: mark}}})
    termination.reconcile()
    assert bare.client.find(kinds.POD, "marked", "default").terminating == (mark != "true")
