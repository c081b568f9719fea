"""Less common ways to serve GPUs, all of them healthy."""

from dataclasses import replace

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster.objects import Obj
from kubevet.cluster.quantities import Amounts
from kubevet.lab.catalog import InstanceType
from kubevet.lab.faults.fault import Fault, Wrapper, gpu_nodes_with
from kubevet.lab.standins import cloud, node_claims, programs, provisioner
from kubevet.lab.standins.programs import Surroundings

SHARES = 4
MPS_CAPABLE = "nvidia.com/mps.capable"
GKE_STRATEGY = "cloud.google.com/gke-gpu-sharing-strategy"


def _overlaid(type: InstanceType) -> dict[str, int]:
    return {name: n * SHARES if name == NVIDIA_GPU else n for name, n in type.devices.items()}


def _limits_count_shares(real: Wrapper, pool: Obj, used: Amounts, type: InstanceType) -> object:
    return real(pool, used, replace(type, devices=_overlaid(type)))


def _needs_host_ipc(real: Wrapper, given: Surroundings, index: int = 0) -> object:
    refusal = "MPS client failed to connect to the MPS control daemon or the MPS server"
    return real(given, index) if given.pod.spec.get("hostIPC") else refusal


def _another_user_is_served(real: Wrapper, given: Surroundings, index: int = 0) -> object:
    is_root = not given.pod.get("spec", "securityContext", "runAsUser")
    return real(given, index) if is_root else "MPS server is not ready to accept new MPS clients"


FAULTS = [
    Fault(
        "overlay-counts-shares",
        "A NodeOverlay tells Karpenter that each time-sliced GPU is offered four times",
        {
            node_claims.counted_devices: lambda _, type: _overlaid(type),
            provisioner.within_limits: _limits_count_shares,
        },
    ),
    Fault(
        "mps-serves-one-user",
        "MPS shares the GPUs, and its server belongs to root, as which the team's pods run",
        {
            cloud.boot: gpu_nodes_with({MPS_CAPABLE: "true"}, shares=SHARES),
            programs.cuda_error: _another_user_is_served,
        },
    ),
    Fault(
        "mps-needs-host-ipc",
        "GKE's MPS shares the GPUs, and serves only pods with hostIPC",
        {
            cloud.boot: gpu_nodes_with({GKE_STRATEGY: "mps"}, shares=SHARES),
            programs.cuda_error: _needs_host_ipc,
        },
    ),
]
