"""Faults that show only on a full node, in one zone, or in Karpenter's choice of a node."""

from dataclasses import fields, replace

from kubevet.cluster.names import CAPACITY_TYPE, POOL, ZONE
from kubevet.cluster.objects import Node
from kubevet.cluster.quantities import quantity
from kubevet.lab import catalog
from kubevet.lab.faults.fault import Fault, Wrapper, always, once
from kubevet.lab.faults.seeding import backdated, forgotten_node_claim
from kubevet.lab.standins import cloud, consolidation, node_claims, providers, provisioner, vpc
from kubevet.lab.standins.world import World, holds


def _overestimates(real: Wrapper, type: catalog.InstanceType) -> object:
    return real(type) | {"memory": str(int(quantity(real(type)["memory"])) * 11 // 10)}


class _Reserved(catalog.InstanceType):
    @property
    def allocatable(self) -> dict[str, str]:
        return super().allocatable | {"cpu": "1m"}


def _all_cpus_reserved(real: Wrapper, machine: cloud.Machine) -> object:
    own = {each.name: getattr(machine.type, each.name) for each in fields(machine.type)}
    return real(replace(machine, type=_Reserved(**own)) if POOL in machine.labels else machine)


def _first_subnet_is_full(real: Wrapper, node_claim: Node) -> object:
    is_there = node_claim.labels.get(ZONE) == catalog.ZONES["aws"][0]
    full = "InsufficientFreeAddressesInSubnet: There are not enough free addresses in the subnet"
    return full if is_there else real(node_claim)


def _no_role_for_spot(real: Wrapper, node_claim: Node) -> object:
    spot = {"key": CAPACITY_TYPE, "operator": "In", "values": ["spot"]}
    denied = (
        "AuthFailure.ServiceLinkedRoleCreationNotPermitted: The provided credentials do not have "
        "permission to create the service-linked role for EC2 Spot Instances."
    )
    return denied if spot in node_claim.spec["requirements"] else real(node_claim)


def _launched_days_ago(world: World) -> None:
    node_claim = forgotten_node_claim(world, "default-9zt4m")
    unjoined = "Registered", "Unknown", "NodeNotFound", "Node not registered with cluster"
    world.set_status(node_claim, {"conditions": backdated(2, holds("Launched"), unjoined)})


FAULTS = [
    Fault(
        "size-overestimated",
        "Karpenter reckons with a tenth more memory than a new node offers",
        {node_claims.reckoned: _overestimates},
        "aws/karpenter-provider-aws#7060",
    ),
    Fault(
        "launches-run-away",
        "New nodes of a NodePool offer no CPU to pods, so Karpenter launches one after another",
        {cloud.boot: _all_cpus_reserved, consolidation.quiet_long_enough: always(False)},
        "aws/karpenter-provider-aws#1959",
    ),
    Fault(
        "addresses-run-out",
        "A node has addresses for only 10 pods",
        {vpc.has_address_for: lambda real, *given: real(*given) and len(given[-1]) < 10},
        "aws/karpenter-provider-aws#3989",
    ),
    Fault(
        "kubelet-settings-lost",
        "A node's user data overrides the kubelet settings of its class",
        {providers.with_kubelet: lambda _, image, settings: image},
    ),
    Fault(
        "one-subnet-full",
        "The subnet of one zone has no free address",
        {node_claims.refusal: _first_subnet_is_full},
        "aws/karpenter-provider-aws#3380",
    ),
    Fault(
        "spot-role-missing",
        "The account lacks the service-linked role for Spot",
        {node_claims.refusal: _no_role_for_spot},
    ),
    Fault(
        "weights-ignored",
        "Karpenter chooses a NodePool by its name alone",
        {provisioner.preference: lambda _, pool: (0, pool.name)},
    ),
    Fault(
        "never-downsizes",
        "Karpenter knows no prices, and so replaces no node with a cheaper one",
        {consolidation.is_cheaper: always(False)},
    ),
    Fault(
        "downsizes-without-end",
        "Karpenter keeps replacing a node with one of the same size",
        {consolidation.is_cheaper: lambda real, type, than: real(type, than) or type == than},
        "aws/karpenter-provider-aws#7146",
    ),
    Fault(
        "unjoined-instance-stays",
        "An instance that never joined has been running for two days",
        extra_controller=once(_launched_days_ago),
    ),
]
