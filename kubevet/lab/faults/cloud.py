"""Faults that only the cloud's own records show."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from kubevet.lab import catalog
from kubevet.lab.faults.fault import Fault, Wrapper, always, once
from kubevet.lab.standins import accounting, branches
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.inventory import BRANCH, Resource, new_id
from kubevet.lab.standins.world import World
from kubevet.platforms.eks.names import CLAIM_NAMESPACE_TAG, CREATED_TAG


def _stays(chosen: Callable[[Resource], object]) -> dict["decision[..., Any]", Wrapper]:
    return {accounting.goes: lambda real, each: real(each) and not chosen(each)}


def _is_part(prefix: str) -> Callable[[Resource], object]:
    return lambda each: each.id.startswith(prefix) and each.instance and not each.description


def _last_weeks_leaks(world: World) -> None:
    then = time.time() - 7 * 86400
    tags = accounting.TAGS | {CREATED_TAG: datetime.fromtimestamp(then, UTC).isoformat()}
    for sort in ("i", "eni", "vol"):
        world.inventory.put(Resource(new_id(sort, "orphan"), tags, created=then))


FAULTS = [
    Fault(
        "instance-left-running",
        "A node and its NodeClaim go, and the instance runs on",
        _stays(lambda each: each.id.startswith("i-")),
    ),
    Fault(
        "interface-outlives-machine",
        "A terminated instance's interface is only detached",
        _stays(_is_part("eni-")),
        "aws/karpenter-provider-aws#5582, aws/amazon-vpc-cni-k8s#69",
    ),
    Fault("root-disk-kept", "Root disks have deleteOnTermination off", _stays(_is_part("vol-"))),
    Fault(
        "disk-outlives-volume",
        "A volume is deleted, and its disk stays",
        _stays(lambda each: CLAIM_NAMESPACE_TAG in each.tags),
    ),
    Fault(
        "interface-outlives-pod",
        "A deleted pod's interface is never freed",
        _stays(lambda each: each.description == BRANCH),
    ),
    Fault(
        "other-groups-in-cloud",
        "An interface has its node's groups, whatever the controller announced",
        {branches.groups_given: always(list(catalog.NODE_GROUPS))},
    ),
    Fault(
        "orphans-in-cloud",
        "An instance, an interface and a disk were left behind last week",
        extra_controller=once(_last_weeks_leaks),
    ),
]
