"""Faults in what the team has set up for its GPUs: the plugin, the pool and its nodes."""

from collections.abc import Callable
from dataclasses import replace

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster.names import INITIALIZED, POOL
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.lab import catalog
from kubevet.lab.faults.fault import Fault, Wrapper, pods_tolerating
from kubevet.lab.faults.seeding import editing, is_gpu_pool, is_plugin, without
from kubevet.lab.images import PINNED
from kubevet.lab.standins import cloud, consolidation, kubelet, seed
from kubevet.lab.standins.cloud import Machine
from kubevet.lab.standins.endpoints import admission_patch
from kubevet.platforms.eks.names import INSTANCE

EFS_TAINT = {"key": "efs.csi.aws.com/agent-not-ready", "effect": "NoExecute"}


def _template_with(chosen: Callable[[Json], bool], **fields: object) -> Wrapper:
    """Seeds the chosen objects with those fields in their template's spec."""
    return editing(chosen, lambda each: each["spec"]["template"]["spec"].update(fields))


def _efs_agent_is_awaited(real: Wrapper, machine: Machine) -> object:
    waits = NVIDIA_GPU in machine.type.devices and POOL not in machine.labels
    return real(replace(machine, taints=[*machine.taints, EFS_TAINT]) if waits else machine)


def _node_without_driver(real: Wrapper, *arguments: object) -> list[Json]:
    labels = {POOL: "gpu", INITIALIZED: "true", "nvidia.com/gpu.present": "true"}
    image = PINNED[catalog.STANDARD_IMAGE]
    machine = Machine(catalog.TYPES["g6.xlarge"], image, labels, [cloud.GPU_TAINT])
    return [*real(*arguments), cloud.node_manifest(machine, "v1.34.3", "gpu-without-driver")]


def _has_gpus(node: Node) -> bool:
    type = cloud.hardware(node)
    return type is not None and NVIDIA_GPU in type.devices


def _keeps_gpus(real: Wrapper, pool: Obj, *situation: object) -> bool:
    return pool.name != "gpu" and bool(real(pool, *situation))


FAULTS = [
    Fault(
        "plugin-deleted",
        "The cluster has a GPU pool, and no device plugin",
        {seed.objects: without(is_plugin)},
        "aws/karpenter-provider-aws#1914",
    ),
    Fault(
        "plugin-selects-nothing",
        "The device plugin selects a node label that nothing sets",
        {
            seed.objects: _template_with(
                is_plugin, nodeSelector={"feature.node.kubernetes.io/pci-10de.present": "true"}
            )
        },
        "aws/karpenter-provider-aws#3862",
    ),
    Fault(
        "startup-taint-stays",
        "GPU nodes wait for an agent that never comes to remove their start-up taint",
        {
            seed.objects: _template_with(is_gpu_pool, startupTaints=[EFS_TAINT]),
            cloud.boot: _efs_agent_is_awaited,
        },
    ),
    Fault(
        "gpu-pool-admits-nothing",
        "The GPU pool asks for an instance family that the region lacks",
        {
            seed.objects: _template_with(
                is_gpu_pool,
                requirements=[{"key": f"{INSTANCE}family", "operator": "In", "values": ["g7e"]}],
            )
        },
    ),
    Fault(
        "gpu-node-offers-none",
        "One node of the GPU pool has no driver, and so offers no GPU",
        {seed.objects: _node_without_driver},
    ),
    Fault(
        "gpu-nodes-not-ready",
        "Nodes with GPUs are not Ready",
        {
            kubelet.readiness: lambda real, node: (
                ("Ready", "False", "KubeletNotReady", "PLEG is not healthy")
                if _has_gpus(node)
                else real(node)
            )
        },
    ),
    Fault(
        "gpu-pool-untainted",
        "No taint keeps ordinary pods off the GPU pool",
        {seed.objects: _template_with(is_gpu_pool, taints=[])},
    ),
    Fault(
        "gpu-taint-tolerated",
        "A webhook lets every pod tolerate the GPU taint",
        {admission_patch: pods_tolerating(NVIDIA_GPU)},
    ),
    Fault(
        "idle-gpus-stay",
        "Karpenter never removes an empty node of the GPU pool",
        {consolidation.dispensable: _keeps_gpus},
    ),
]
