import secrets

import pytest

from kubevet.audits.spare import SpareCapacity
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Kind, Obj
from kubevet.lab.definitions import established, minimal

BUFFER = Kind("autoscaling.x-k8s.io/v1beta1", "CapacityBuffer", "capacitybuffers", True, Obj)


def troubles(bare):
    return [each.trouble for each in SpareCapacity(bare.client).shortfalls()]


@pytest.mark.parametrize(
    ("priority", "container", "is_one"),
    [
        (-1, {"image": "registry.k8s.io/pause:3.10"}, True),
        (-100, {"image": "busybox", "command": ["sleep", "infinity"]}, True),
        (-1, {"image": "pause.example.com/batch-worker"}, False),
        (0, {"image": "registry.k8s.io/pause:3.10"}, False),
    ],
)
def test_only_an_idle_deployment_of_negative_priority_holds_places(
    bare, priority, container, is_one
):
    name = f"spare-{secrets.token_hex(4)}"
    head = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    bare.add(head | {"metadata": {"name": name}, "value": priority})
    pod = {"priorityClassName": name, "containers": [{"name": "main", **container}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template}
    metadata = {"name": name, "namespace": "default"}
    bare.add({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
    found = SpareCapacity(bare.client).shortfalls()
    assert [each.trouble for each in found] == ["holds 0 of its 2 places"] * is_one
    assert any("cluster-autoscaler ignores" in each.cure for each in found) == (priority < -10)


@pytest.mark.parametrize(("replicas", "found"), [(1, []), (2, ["has 1 of its 2 nodes"])])
def test_a_static_pool_needs_as_many_ready_nodes_as_replicas(bare, replicas, found):
    bare.pool("static", outer={"replicas": replicas})
    for ready in ("True", "Unknown"):
        metadata = {"name": f"static-{ready.lower()}", "labels": {POOL: "static"}}
        head = {"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata}
        bare.add(head | {"status": {"conditions": [{"type": "Ready", "status": ready}]}})
    assert troubles(bare) == found


@pytest.fixture(scope="module")
def buffers(plane):
    name = plane.client.create(minimal(BUFFER)).name
    plane.wait(lambda: established(plane.client, name), "CapacityBuffers")


@pytest.mark.usefixtures("buffers")
@pytest.mark.parametrize(
    ("resolved", "provided", "replicas", "words"),
    [
        ("True", "True", 3, ""),
        ("True", "False", 0, ""),
        ("True", "False", 3, "has Provisioning=False"),
        ("False", "False", 0, "has ReadyForProvisioning=False"),
    ],
)
def test_a_buffer_is_judged_by_its_conditions(bare, resolved, provided, replicas, words):
    said = {"ReadyForProvisioning": resolved, "Provisioning": provided}
    conditions = [{"type": type, "status": status} for type, status in said.items()]
    head = {"apiVersion": BUFFER.api_version, "kind": BUFFER.name}
    metadata = {"name": "spare", "namespace": "default"}
    bare.add(
        head | {"metadata": metadata, "status": {"replicas": replicas, "conditions": conditions}}
    )
    assert [each[: len(words)] for each in troubles(bare)] == [words] * bool(words)
