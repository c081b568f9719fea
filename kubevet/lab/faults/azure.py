"""How launches fail on Azure. The words are those of Azure/karpenter-provider-azure 352646f."""

import time

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Node
from kubevet.lab.catalog import InstanceType
from kubevet.lab.faults.fault import Fault, Wrapper, always
from kubevet.lab.faults.seeding import editing, is_pool
from kubevet.lab.standins import cloud, node_claims, providers, seed
from kubevet.lab.standins.cloud import Machine

SOLD_OUT = (
    "unable to allocate resources in the selected zone (westus2-1). "
    "(will try a different zone to fulfill your request)"
)
NO_QUOTA = (
    "subscription level on-demand vCPU quota for Standard_NC4as_T4_v3 has been reached "
    "(may try provision an alternative instance type)"
)
NO_DISK_KEY = (
    "failed to create AKS machine during LRO, unhandled provisioning error: "
    "code=KeyVaultAccessForbidden, message=Unable to access the key of the disk encryption set"
)
_first_of_pool: dict[str, str] = {}


def _first_zone_sold_out(_: Wrapper, node_claim: Node) -> str | None:
    first = _first_of_pool.setdefault(node_claim.labels[POOL], node_claim.uid)
    return SOLD_OUT if first == node_claim.uid else None


def _no_quota_at_first(real: Wrapper, node_claim: Node, *rest: object) -> object:
    """The provider then leaves the size out, so that the next try finds no size at all."""
    is_first_try = time.time() - node_claim.created.timestamp() < 3
    return ("SubscriptionQuotaReached", NO_QUOTA) if is_first_try else real(node_claim, *rest)


def _no_quota_for_gpus(_: Wrapper, type: InstanceType) -> bool:
    return NVIDIA_GPU not in type.devices


def _admit_family_d(pool: Json) -> None:
    for requirement in pool["spec"]["template"]["spec"]["requirements"]:
        if requirement.get("values") == ["N"]:
            requirement["values"] = ["D", "N"]


def _never_joins(real: Wrapper, machine: Machine) -> object:
    return None if POOL in machine.labels else real(machine)


FAULTS = [
    Fault(
        "azure-zone-sold-out",
        "Azure cannot allocate a pool's first VM, and allocates the next in another zone",
        {node_claims.allocation_error: _first_zone_sold_out},
    ),
    Fault(
        "azure-region-sold-out",
        "Azure accepts every VM, and then allocates none",
        {node_claims.allocation_error: always(SOLD_OUT)},
    ),
    Fault(
        "azure-quota-used-up",
        "The quota for GPU sizes is used up, so Karpenter leaves them out and tries no launch",
        {providers.has_quota_for: _no_quota_for_gpus},
    ),
    Fault(
        "azure-quota-leaves-others",
        "The quota for GPU sizes is used up, and the GPU pool admits ordinary sizes too",
        {
            providers.has_quota_for: _no_quota_for_gpus,
            seed.objects: editing(is_pool, _admit_family_d),
        },
    ),
    Fault(
        "azure-quota-refuses",
        "Azure refuses a launch for lack of quota, which only the NodeClaim's condition tells",
        {
            node_claims.launch_problem: _no_quota_at_first,
            cloud.refusal: always("all requested instance types were unavailable during launch"),
        },
    ),
    Fault(
        "azure-vm-fails",
        "Azure accepts every VM, and then cannot read the key for its disk",
        {node_claims.allocation_error: always(NO_DISK_KEY)},
    ),
    Fault(
        "azure-next-vm-never-joins",
        "One zone is sold out, and the VM in the next zone never joins",
        {node_claims.allocation_error: _first_zone_sold_out, cloud.boot: _never_joins},
    ),
]
