"""Causes that no fault of the lab has, and states that only look like one."""

import pytest

from kubevet.cluster import kinds
from kubevet.diagnosis import links
from kubevet.diagnosis.chains import GPU_NODES, WORKLOAD
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.platforms.eks.names import EC2_CLASS
from kubevet.registry import EXTENSIONS


def walk(chain, snapshot):
    return links.walk(chain, snapshot, [each.links for each in EXTENSIONS])


def thing(kind, name, **body):
    metadata = {"name": name, "uid": name, "creationTimestamp": "2026-01-01T00:00:00Z"}
    return kind({"metadata": metadata | ({"namespace": "box"} if kind.namespaced else {}), **body})


def pod(waiting=None, message="", restarts=0, **status):
    state = {"waiting": {"reason": waiting, "message": message}}
    containers = [{"name": "main", "state": state, "restartCount": restarts}] if waiting else []
    spec = {"nodeName": "n", "containers": [{"name": "main", "image": "i"}]}
    return thing(kinds.POD, "p", spec=spec, status={"containerStatuses": containers, **status})


def event(reason, message):
    subject = {"kind": "Pod", "uid": "p"}
    return thing(
        kinds.EVENT, reason, reason=reason, message=message, type="Warning", involvedObject=subject
    )


def pool_with(reason):
    conditions = [{"type": "SubnetsReady", "status": "False", "reason": reason}]
    return [
        thing(
            kinds.NODE_POOL,
            "p",
            spec={"template": {"spec": {"nodeClassRef": {"kind": "EC2NodeClass"}}}},
        ),
        thing(EC2_CLASS, "c", status={"conditions": conditions}),
    ]


@pytest.mark.parametrize(
    ("objects", "link", "final"),
    [
        ([pod("SomethingNew", "never seen before")], "running", False),
        (
            [pod("ContainerCreating"), event("FailedCreatePodSandBox", "failed to assign an IP")],
            "running",
            False,
        ),
        ([pod("ErrImagePull", "i/o timeout")], "image-pulled", False),
        ([pod("ImagePullBackOff"), event("Failed", "manifest unknown")], "image-pulled", True),
        ([pod("CrashLoopBackOff", restarts=1)], "running", False),
        ([pod("CrashLoopBackOff", restarts=3)], "running", True),
        ([pod(phase="Failed", reason="OutOfcpu")], "scheduled", True),
        ([event("FailedCreate", "is forbidden: exceeded quota: compute")], "admitted", True),
        ([event("FailedCreate", "failed calling webhook: timeout")], "admitted", False),
        (pool_with("SubnetsNotFound"), "pool-ready", True),
        (pool_with("AwaitingReconciliation"), "pool-ready", False),
    ],
)
def test_the_first_broken_link(objects, link, final):
    last = walk(WORKLOAD, Snapshot(["box"], objects))[-1]
    assert (last.ok, last.link, last.final) == (False, link, final)


@pytest.mark.parametrize(
    "objects",
    [
        [],
        [pod(phase="Running", conditions=[{"type": "Ready", "status": "True"}])],
        [
            event(
                "FailedCreate", 'is forbidden: error looking up: serviceaccount "default" not found'
            )
        ],
    ],
)
def test_the_diagnosis_does_not_guess(objects):
    assert all(finding.ok for finding in walk(WORKLOAD, Snapshot(["box"], objects)))


@pytest.mark.parametrize("joined", [False, True])
def test_a_node_that_came_and_went_is_not_said_to_have_never_joined(joined):
    waiting = thing(kinds.POD, "p", spec={"containers": []})
    earlier = [(thing(kinds.POD, "old", spec={"nodeName": "n"}), True)] * joined
    snapshot = Snapshot(["box"], [waiting, event("TriggeredScaleUp", "[{gpu 0->1}]")], earlier)
    broken = [finding.link for finding in walk(WORKLOAD, snapshot) if not finding.ok]
    assert ("node-registered" in broken) != joined


def test_a_wrong_size_is_named_even_before_the_workload_has_a_pod():
    node = thing(kinds.NODE, "n", spec={"providerID": "azure:///n"})
    template = {"metadata": {"labels": {"app": "w"}}}
    workload = thing(kinds.DEPLOYMENT, "w", spec={"replicas": 1, "template": template})
    assert walk(GPU_NODES, Snapshot(["box"], [node, workload]))[-1].link == "pod-created"
    node.labels["node.kubernetes.io/instance-type"] = "Standard_D4s_v5"
    last = walk(GPU_NODES, Snapshot(["box"], [node, workload]))[-1]
    assert (last.link, last.text) == (
        "machine-size",
        "node n is a Standard_D4s_v5, which has no GPU",
    )


@pytest.mark.parametrize(
    ("mode", "volume", "node", "held"),
    [
        ("ReadWriteOnce", "v", "old", True),
        ("ReadWriteOnce", "v", "n", False),
        ("ReadWriteOnce", "another", "old", False),
        ("ReadWriteMany", "v", "old", False),
    ],
)
def test_a_volume_that_another_node_holds_is_named_before_any_event(mode, volume, node, held):
    moved = pod("ContainerCreating", phase="Pending")
    moved.spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "c"}}]
    volume_claim = thing(kinds.VOLUME_CLAIM, "c", spec={"volumeName": "v", "accessModes": [mode]})
    attachment = thing(
        kinds.ATTACHMENT,
        "a",
        spec={"nodeName": node, "source": {"persistentVolumeName": volume}},
        status={"detachError": {"message": "timed out"}},
    )
    last = walk(WORKLOAD, Snapshot(["box"], [moved, volume_claim, attachment]))[-1]
    assert last.link == ("volume-attached" if held else "running")
    assert ("it is still attached to old: timed out" in last.evidence) == held
