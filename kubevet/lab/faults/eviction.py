"""Faults in who is evicted, and when."""

from dataclasses import replace

from kubevet.cluster.names import MEMORY_PRESSURE
from kubevet.cluster.objects import Json, Node, Pod
from kubevet.lab.faults.fault import Fault, Wrapper, always, kubelets_with, pods_tolerating
from kubevet.lab.standins import cloud, disk_pressure, evictions, kubelet, seed, traffic
from kubevet.lab.standins.endpoints import admission_patch
from kubevet.lab.standins.evictions import Usage
from kubevet.lab.standins.lifecycle import Run
from kubevet.lab.standins.node_groups import STOPPED
from kubevet.lab.standins.world import World


def _punishes_a_neighbour(real: Wrapper, runs: list[tuple[Pod, Run]]) -> object:
    return [
        (other, words)
        for offender, words in real(runs)
        for other, _ in runs
        if other.namespace == offender.namespace and other is not offender
    ]


def _largest_request_first(_: Wrapper, usages: list[Usage]) -> list[Usage]:
    return sorted(usages, key=lambda each: -each.request)


def _silent_for_a_while(real: Wrapper, node: Node, since_breach: float) -> object:
    return [*real(node, since_breach), STOPPED if since_breach < 30 else kubelet.readiness(node)]


def _rejects_best_effort(real: Wrapper, pod: Pod, node: Node) -> object:
    refused = pod.status.get("qosClass") == "BestEffort" and not pod.controller
    return ("Evicted", "The node had condition: [MemoryPressure]. ") if refused else real(pod, node)


def _budgets(fault: str, summary: str, rewrite: Wrapper, *operations: str) -> Fault:
    def patch(real: Wrapper, world: World, request: Json) -> object:
        if request["kind"]["kind"] != "PodDisruptionBudget":
            return real(world, request)
        return [{"op": "add", "path": "/spec/minAvailable", "value": rewrite(request)}]

    def manifests() -> list[Json]:
        return [seed.webhook(fault, "policy", "poddisruptionbudgets", *operations)]

    return Fault(fault, summary, {admission_patch: patch}, manifests=manifests)


FAULTS = [
    Fault(
        "never-evicts",
        "The kubelet evicts nobody",
        {evictions.short_of_memory: always(False), evictions.storage_offences: always([])},
    ),
    Fault(
        "evicts-wrong-pod",
        "The kubelet evicts a pod that kept to its request or limit",
        {
            evictions.ranking: _largest_request_first,
            evictions.storage_offences: _punishes_a_neighbour,
        },
    ),
    Fault(
        "priority-ignored",
        "The kubelet evicts the largest offender, whatever its priority",
        {evictions.ranking: lambda _, usages: sorted(usages, key=lambda each: -each.excess)},
    ),
    Fault(
        "oom-kills-instead",
        "The kubelet notices too late, so the kernel kills the pod",
        {evictions.short_of_memory: lambda _, node, available: available < 0},
        "Azure/AKS#4154, #5434",
    ),
    Fault(
        "rejects-instead",
        "The kubelet refuses best-effort pods although there is no pressure",
        {kubelet.rejection: _rejects_best_effort},
    ),
    Fault(
        "goes-not-ready",
        "A node under memory pressure stops reporting for a while",
        {evictions.conditions: _silent_for_a_while},
        "awslabs/amazon-eks-ami#1145, #318",
    ),
    Fault(
        "pressure-not-reported",
        "The kubelet evicts, but reports no pressure",
        {evictions.conditions: always([])},
    ),
    Fault(
        "pressure-tolerated",
        "A webhook lets every pod tolerate memory pressure",
        {admission_patch: pods_tolerating(MEMORY_PRESSURE)},
    ),
    Fault(
        "never-recovers",
        "A node's memory or disk pressure never ends",
        {
            evictions.conditions: always([evictions.PRESSURE]),
            disk_pressure.conditions: always([disk_pressure.PRESSURE]),
        },
    ),
    Fault(
        "soft-without-grace",
        "Kubelets have soft thresholds, but no evictionMaxPodGracePeriod",
        {evictions.configuration: kubelets_with(evictionMaxPodGracePeriod=0)},
    ),
    Fault(
        "proxy-lags",
        "kube-proxy follows a change of endpoints only every minute",
        {traffic.proxy_lag: always(60)},
    ),
    Fault(
        "disk-threshold-missing",
        "Setting the memory threshold has dropped the disk ones",
        {evictions.configuration: kubelets_with(evictionHard={"memory.available": "100Mi"})},
        "Azure/karpenter-provider-azure#988",
    ),
    Fault(
        "hard-before-soft",
        "On large nodes a hard threshold of 5% comes before the soft one",
        {
            evictions.configuration: kubelets_with(
                evictionHard={"memory.available": "5%", "nodefs.available": "10%"}
            )
        },
        "kubernetes-sigs/karpenter#2852",
    ),
    Fault(
        "small-disk",
        "Nodes have the default 20Gi disk",
        {cloud.boot: lambda real, machine: real(replace(machine, disk_gi=20))},
        "aws/karpenter-provider-aws#4149",
    ),
    _budgets(
        "budgets-rewritten",
        "A webhook rewrites every disruption budget to protect nothing",
        always(0),
        "CREATE",
        "UPDATE",
    ),
    _budgets(
        "budgets-frozen",
        "A webhook undoes every change to a disruption budget",
        lambda request: request["oldObject"]["spec"].get("minAvailable"),
        "UPDATE",
    ),
    Fault(
        "taints-not-enforced",
        "NoExecute taints evict nobody",
        controller_off="taint-eviction-controller",
    ),
    Fault("no-preemption", "The scheduler never preempts", plugin_off="DefaultPreemption"),
]
