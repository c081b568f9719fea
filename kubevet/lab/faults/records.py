"""Faults in which the cluster declares one thing, and the cloud or a driver does another."""

from collections import defaultdict
from copy import deepcopy
from datetime import UTC, datetime, timedelta

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Node, Obj, Pod, timestamp
from kubevet.lab import catalog
from kubevet.lab.faults.fault import Fault, Wrapper, always, once
from kubevet.lab.faults.seeding import without
from kubevet.lab.standins import accounting, device_plugins, fitting, seed, volumes, vpc
from kubevet.lab.standins.inventory import new_id
from kubevet.lab.standins.world import SCENERY, World
from kubevet.platforms.eks.names import PLACEMENT_GROUP

_attached: dict[str, set[str]] = defaultdict(set)
_first_plugin: dict[str, str] = {}


def _labelled_for_a_group(real: Wrapper, *arguments: object) -> list[Json]:
    found: list[Json] = deepcopy(real(*arguments))
    node = next(each for each in found if each["kind"] == kinds.NODE.name)
    node["metadata"]["labels"][PLACEMENT_GROUP] = new_id("pg", "training")
    return found


def _node_with_no_instance(world: World) -> None:
    since = timestamp(datetime.now(UTC) - timedelta(days=2))
    silent = {"type": "Ready", "status": "Unknown", "lastTransitionTime": since}
    world.client.create(
        {
            "apiVersion": "v1",
            "kind": kinds.NODE.name,
            "metadata": {"name": "ip-gone", "labels": {SCENERY: ""}},
            "spec": {"providerID": f"aws:///{catalog.ZONE}/{new_id('i', 'gone')}"},
            "status": {"conditions": [silent]},
        }
    )


def _two_slots_are_taken(real: Wrapper, attachment: Obj) -> object:
    there = _attached[attachment.spec["nodeName"]]
    if attachment.name not in there and len(there) >= catalog.VOLUME_LIMIT - 2:
        return "AttachmentLimitExceeded: the instance has no room for another attachment"
    there.add(attachment.name)
    return real(attachment)


def _only_the_first_registers(real: Wrapper, resource: str, node: Node, pods: list[Pod]) -> object:
    first = (pod for pod in pods if _first_plugin.setdefault(node.uid, pod.uid) == pod.uid)
    return real(resource, node, list(first))


FAULTS = [
    Fault(
        "plugin-registers-once",
        "A device plugin that restarts does not register with the kubelet again",
        {device_plugins.devices_offered: _only_the_first_registers},
    ),
    Fault(
        "disks-untagged",
        "A node's disk does not get the tags of its node class",
        {accounting.tags_of_disk: always(accounting.TAGS)},
    ),
    Fault(
        "outside-its-placement-group",
        "A node's label names a placement group that its instance is not in",
        {seed.objects: _labelled_for_a_group},
    ),
    Fault(
        "node-outlives-instance",
        "The Node of an instance that was terminated two days ago is still there",
        extra_controller=once(_node_with_no_instance),
    ),
    Fault(
        "eni-config-ignored",
        "A trunk gets its node's security groups, whatever the ENIConfig names",
        {vpc.trunk_network: lambda real, _, pods: real([], pods)},
    ),
    Fault(
        "interface-unguarded",
        "Nothing validates the annotation that names a pod's interface",
        {seed.objects: without(lambda each: each["metadata"]["name"] == "interface-guard")},
    ),
    Fault(
        "volume-limit-overstated",
        "A node attaches two volumes fewer than its driver declares",
        {volumes.attach_error: _two_slots_are_taken},
    ),
    Fault(
        "volume-limit-unseen",
        "The autoscaler does not count volumes, and so sees room on a node that is full of them",
        {fitting.has_attachments_for: always(True)},
    ),
]
