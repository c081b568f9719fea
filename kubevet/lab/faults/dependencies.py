"""Faults in what a promise depends on: a class, a webhook, a controller, a certificate."""

import time

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.lab.faults.fault import Fault, Wrapper, always
from kubevet.lab.faults.seeding import editing, is_plugin
from kubevet.lab.standins import device_plugins, endpoints, node_pools, programs, seed
from kubevet.lab.standins.world import World

CERTIFICATE_SECONDS = 12


def _class_fails_validation(real: Wrapper, node_class: Obj) -> object:
    if node_class.name != "gpu":
        return real(node_class)
    why = "Controller isn't authorized to call ec2:RunInstances"
    return [
        ("ValidationSucceeded", "False", "RunInstancesAuthCheckFailed", why),
        ("Ready", "False", "UnhealthyDependents", "ValidationSucceeded=False"),
    ]


def _name_a_runtime_class(plugin: Json) -> None:
    plugin["spec"]["template"]["spec"]["runtimeClassName"] = "nvidia"


def _webhook_with_no_service() -> list[Json]:
    configuration = seed.webhook("policies", "", "pods", "CREATE")
    system = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]}
    configuration["webhooks"][0] |= {
        "failurePolicy": "Fail",
        "namespaceSelector": {"matchExpressions": [system]},
        "clientConfig": {"service": {"name": "policies", "namespace": "kube-system"}},
    }
    return [configuration]


def _karpenter_crashes(real: Wrapper, container: Json, given: programs.Surroundings) -> object:
    if "karpenter/controller" not in container["image"]:
        return real(container, given)
    return programs.Behaviour(2, "panic: operation error STS: AssumeRoleWithWebIdentity")


def _certificate_comes_late(_: Wrapper, node: Node) -> bool:
    return time.time() - node.created.timestamp() > CERTIFICATE_SECONDS


def _queue_webhook(group: str, resource: str) -> list[Json]:
    configuration = seed.webhook(f"queue-{resource}", group, resource, "CREATE")
    ours = {"key": "kubevet.dev/run", "operator": "Exists"}
    configuration["webhooks"][0]["objectSelector"] = {"matchExpressions": [ours]}
    return [configuration]


def _queued(real: Wrapper, world: World, request: Json) -> object:
    if request["kind"]["kind"] == kinds.JOB.name:
        return [{"op": "add", "path": "/spec/suspend", "value": True}]
    if "kubevet.dev/run" not in request["object"]["metadata"].get("labels", {}):
        return real(world, request)
    gates = [{"name": "kueue.x-k8s.io/admission"}]
    return [{"op": "add", "path": "/spec/schedulingGates", "value": gates}]


FAULTS = [
    Fault(
        "class-fails-validation",
        "The GPU pool's node class fails Karpenter's validation",
        {node_pools.class_conditions: _class_fails_validation},
    ),
    Fault(
        "gpus-unhealthy",
        "The device plugin marks every GPU unhealthy",
        {device_plugins.devices_healthy: lambda real, name, n: 0 if name == NVIDIA_GPU else n},
    ),
    Fault(
        "runtime-class-missing",
        "The device plugin names a RuntimeClass that does not exist",
        {seed.objects: editing(is_plugin, _name_a_runtime_class)},
    ),
    Fault(
        "webhook-down",
        "A webhook on pods fails closed, and its Service is gone",
        manifests=_webhook_with_no_service,
    ),
    Fault(
        "karpenter-crashes",
        "Karpenter's pod crashes as it starts, so no new NodePool becomes ready",
        {
            programs.behaviour: _karpenter_crashes,
            node_pools.is_looked_at: lambda _, pool: "kubevet.dev/run" not in pool.labels,
        },
    ),
    Fault(
        "certificates-unapproved",
        "Nothing approves the kubelets' serving certificates",
        {endpoints.has_certificate: always(False)},
    ),
    Fault(
        "certificates-late",
        "A new kubelet gets its serving certificate some time after its node is Ready",
        {endpoints.has_certificate: _certificate_comes_late},
    ),
    Fault(
        "queue-holds-all",
        "A queue gates every pod and suspends every Job",
        {endpoints.admission_patch: _queued},
        manifests=lambda: [*_queue_webhook("", "pods"), *_queue_webhook("batch", "jobs")],
    ),
    Fault(
        "queue-gates-pods",
        "A queue gates every pod",
        {endpoints.admission_patch: _queued},
        manifests=lambda: _queue_webhook("", "pods"),
    ),
]
