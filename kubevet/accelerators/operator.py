"""NVIDIA's GPU operator, as of v26.7.0, api/nvidia/v1/clusterpolicy_types.go."""

from collections.abc import Callable

from kubevet.accelerators.names import GPU_POLICY
from kubevet.cluster.objects import Kind, Obj

APPS = (
    "gpu-operator",
    "nvidia-driver-daemonset",
    "nvidia-container-toolkit-daemonset",
    "nvidia-device-plugin-daemonset",
    "nvidia-operator-validator",
    "nvidia-cuda-validator",
    "gpu-feature-discovery",
    "nvidia-dcgm-exporter",
)
"""By their `app` label: the chart's release label is missing from most of its pods."""


def runs(teams: Callable[[Kind[Obj]], list[Obj]], accelerator: str, part: str = "") -> bool:
    """Whether it is there, with that part switched on, as each is by default.

    The policy's state proves nothing: it is `ready` on a cluster with no GPU node.
    """
    policies = teams(GPU_POLICY) if accelerator == "nvidia" else []
    return any(policy.get("spec", part, "enabled", default=True) for policy in policies)
