"""Faults that only reading the team's own workloads, nodes and controllers shows."""

from collections.abc import Callable

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.lab import catalog
from kubevet.lab.faults.fault import Fault, Wrapper, kubelets_with, once
from kubevet.lab.faults.seeding import backdated, editing, forgotten_node_claim, new, workload
from kubevet.lab.platforms import CLUSTER_VERSION
from kubevet.lab.standins import cloud, evictions, seed
from kubevet.lab.standins.world import Verdict, World, holds, with_conditions
from kubevet.platforms.eks.names import HARDWARE_READY, POD_ENI

_BY_PREFIX = {"name": "ENABLE_PREFIX_DELEGATION", "value": "true"}
_HUGE = {"requests": {"cpu": "64"}}
_OLD_API = "storage.k8s.io/v1alpha1"


def _changed(name: str, change: Callable[[Json], object]) -> Wrapper:
    """Seeds the workload of that name with a change to its first container."""
    return editing(
        lambda each: each["metadata"]["name"] == name and "spec" in each,
        lambda each: change(each["spec"]["template"]["spec"]["containers"][0]),
    )


def _forgotten_node(world: World, memory: str = "") -> Node:
    """Add an empty node to the NodePool `default`. It has been Ready for three days."""
    machine = cloud.Machine(catalog.TYPES["m5.large"], labels={POOL: "default"})
    node = kinds.NODE(world.create(cloud.node_manifest(machine, world.client.version)).raw)
    node_claim = forgotten_node_claim(world, "default-7hq9d")
    status = {
        "nodeName": node.name,
        "conditions": backdated(3, holds("Initialized"), holds("Ready")),
        "allocatable": machine.type.allocatable | ({"memory": memory} if memory else {}),
    }
    world.set_status(node_claim, status)
    return node


def _stranded_ledger(world: World) -> None:
    """The pod runs on an old node, whose label the NodePool no longer gives."""
    node = _forgotten_node(world)
    world.patch(node, {"metadata": {"labels": {"team": "ledger"}}}, locked=False)
    containers = [{"name": "ledger", "image": "registry.lab.invalid/ledger:1"}]
    pod = {"nodeSelector": {POOL: "default", "team": "ledger"}, "containers": containers}
    world.create(workload(kinds.DEPLOYMENT, "ledger", pod))


def _replacements(world: World) -> None:
    for number in range(12):
        node_claim = kinds.NODE_CLAIM(
            {"metadata": {"name": f"default-{number:05}", "uid": str(number)}}
        )
        world.say(
            "karpenter", node_claim, "DisruptionLaunching", "Launching NodeClaim: Underutilized"
        )


def _set_condition(world: World, obj: Obj | None, condition: Verdict) -> None:
    assert obj
    world.client.rewrite(
        obj, lambda now: {"status": {"conditions": with_conditions(now, condition)}}, part="status"
    )


def _no_node_joins(world: World) -> None:
    failed = ("NodeRegistrationHealthy", "False", "RegistrationFailed", "Failed to register node")
    _set_condition(world, world.client.find(kinds.NODE_POOL, "batch"), failed)


def _sick_gpu(world: World) -> None:
    sick = (HARDWARE_READY, "False", "NvidiaXID79Error", "GPU has fallen off the bus")
    _set_condition(world, world.client.find(kinds.NODE, "shared-gpu-1"), sick)


def _not_upgradeable(world: World) -> None:
    version = world.create(new(CLUSTER_VERSION, {"name": "version"}, spec={}))
    said = ("Upgradeable", "False", "AdminAckRequired", "The next version removes several APIs")
    world.set_status(version, {"conditions": with_conditions(version, said)})


def _metrics_api() -> list[Json]:
    spec = {
        "group": "metrics.k8s.io",
        "version": "v1beta1",
        "service": {"name": "metrics-server", "namespace": "kube-system"},
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    return [new(kinds.API_SERVICE, {"name": "v1beta1.metrics.k8s.io"}, spec=spec)]


def _large_daemon() -> list[Json]:
    container = {"name": "scanner", "image": "registry.lab.invalid/scanner:1"}
    pod = {
        "nodeSelector": {"eks.amazonaws.com/nodegroup": "system"},
        "containers": [container | {"resources": {"requests": {"cpu": "4"}}}],
    }
    return [workload(kinds.DAEMON_SET, "scanner", pod, "kube-system")]


def _scanner_waits(_: Wrapper, world: World) -> bool:
    return any(pod.app == "scanner" and pod.unschedulable for pod in world.all(kinds.POD))


def _has_a_trunk(_: Wrapper, world: World) -> bool:
    return POD_ENI in world.by_name(kinds.NODE)["system-1"].capacity


def _ledger_runs(_: Wrapper, world: World) -> bool:
    return any(pod.app == "ledger" and pod.node for pod in world.all(kinds.POD))


FAULTS = [
    Fault(
        "label-left-the-pool",
        "A workload selects a label that only an old node still has",
        {seed.settled: _ledger_runs},
        "kubernetes-sigs/karpenter#2816",
        extra_controller=once(_stranded_ledger),
        must_settle=True,
    ),
    Fault(
        "placeholders-unplaced",
        "The placeholder pods ask for more than their nodes have",
        {seed.objects: _changed("placeholder", lambda c: c.update(resources=_HUGE))},
    ),
    Fault("metrics-api-gone", "An aggregated API's Service is gone", manifests=_metrics_api),
    Fault(
        "upgrade-held-back",
        "OpenShift's version operator reports that the cluster may not be upgraded",
        extra_controller=once(_not_upgradeable),
    ),
    Fault(
        "pool-registers-no-node",
        "Karpenter reports that a NodePool's instances do not join",
        extra_controller=once(_no_node_joins),
    ),
    Fault(
        "old-api-in-use",
        "A client uses an API that Kubernetes 1.35 removes",
        api_on=_OLD_API,
        extra_controller=once(
            lambda world: world.client.send("GET", f"/apis/{_OLD_API}/volumeattributesclasses")
        ),
    ),
    Fault(
        "karpenter-is-old",
        "Karpenter's release does not support the next Kubernetes version",
        {
            seed.objects: _changed(
                "karpenter", lambda c: c.update(image="public.ecr.aws/karpenter/controller:1.1.0")
            )
        },
    ),
    Fault(
        "no-interruption-queue",
        "NodePools may launch spot instances, and Karpenter has no interruption queue",
        {seed.objects: _changed("karpenter", lambda container: container.pop("env"))},
        "aws/karpenter-provider-aws#3005",
    ),
    Fault(
        "empty-node-stays",
        "A node of a consolidating NodePool has been empty for three days",
        seen_in="aws/karpenter-provider-aws#3745",
        extra_controller=once(_forgotten_node),
    ),
    Fault(
        "nodes-churn",
        "Consolidation has replaced a dozen nodes of one NodePool within the hour",
        seen_in="aws/karpenter-provider-aws#7146",
        extra_controller=once(_replacements),
    ),
    Fault(
        "daemon-finds-no-room",
        "A DaemonSet asks for more CPUs than its nodes have left",
        {seed.settled: _scanner_waits},
        "aws/karpenter-provider-aws#7406",
        manifests=_large_daemon,
        must_settle=True,
    ),
    Fault(
        "node-smaller-than-reckoned",
        "A node offers less memory than its NodeClaim says",
        seen_in="aws/karpenter-provider-aws#7060",
        extra_controller=once(lambda world: _forgotten_node(world, memory="8Gi")),
    ),
    Fault(
        "trunk-takes-addresses",
        "The CNI assigns single addresses, and maxPods does not count the trunk interface",
        {
            seed.objects: _changed(
                "aws-node", lambda container: container["env"].remove(_BY_PREFIX)
            ),
            seed.settled: _has_a_trunk,
        },
        "aws/karpenter-provider-aws#7318",
        must_settle=True,
    ),
    Fault(
        "monitor-reports-gpu-fault",
        "A Ready node's monitoring agent reports that a GPU has fallen off the bus",
        seen_in="kubernetes-sigs/karpenter#2833",
        extra_controller=once(_sick_gpu),
    ),
    Fault(
        "processes-unlimited",
        "No kubelet limits its pods' processes",
        {evictions.configuration: kubelets_with(podPidsLimit=-1)},
        "kubernetes/kubernetes#98206",
    ),
    Fault(
        "images-collected-late",
        "Unused images are collected only after the disk's threshold has been crossed",
        {evictions.configuration: kubelets_with(imageGCHighThresholdPercent=95)},
    ),
]
