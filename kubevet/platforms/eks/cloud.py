"""A cluster's instances, interfaces and disks in EC2.

Tags and collectors are those of aws/karpenter-provider-aws v1.14.1, amazon-vpc-cni-k8s b521883,
amazon-vpc-resource-controller-k8s b8d4251 and kubernetes-sigs/aws-ebs-csi-driver 429e202.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from itertools import islice

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.names import INSTANCE_TYPE, POOL, ZONE
from kubevet.cluster.objects import Json, Node, Obj, Pod, dig
from kubevet.discovery.cloud import Cloud, Orphans, Resource, SimulatedCloud, Sort
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import Inconclusive, KubevetError, NeedsSetting, NotNow
from kubevet.platforms.eks import network
from kubevet.platforms.eks.ec2 import RIGHTS, Ec2
from kubevet.platforms.eks.names import (
    CLAIM_NAMESPACE_TAG,
    CLUSTER_TAG,
    CNI_CLUSTER_TAG,
    CREATED_TAG,
    INSTANCE_TAG,
    OWNED_TAG,
    PARTITION,
    PLACEMENT_GROUP,
    TRUNK,
    ZONE_ID,
)
from kubevet.settings import Settings

SAMPLE = 20
# For each sort of resource: the prefix of its ids, the field with the id, and the filter for it.
_IDS: dict[Sort, tuple[str, str, str]] = {
    "instance": ("i-", "InstanceId", "instance-id"),
    "interface": ("eni-", "NetworkInterfaceId", "network-interface-id"),
    "disk": ("vol-", "VolumeId", "volume-id"),
}
_OF_THE_CNI = "aws-K8S-"
"""The prefix of the description of each interface that the CNI adds."""
_GONE = ("terminated", "deleted")
# An instance has 15 minutes to join, and Karpenter then collects every 2. The CNI sweeps hourly,
# and spares what is under 5 minutes old. Nothing collects a disk, but its volume may yet be made.
ORPHANED_AFTER: dict[Sort, timedelta] = {
    "instance": timedelta(minutes=20),
    "interface": timedelta(minutes=65),
    "disk": timedelta(minutes=10),
}


def runs_on_aws(facts: ClusterFacts) -> bool:
    node = facts.inventory.first_node()
    on_eks = any(each.name.startswith("EKS") for each in facts.present)
    return on_eks or bool(node and node.provider == "aws")


def require_boto3() -> None:
    if not find_spec("boto3"):
        raise KubevetError("cloud.provider = aws needs boto3: pip install boto3")


def region_of(client: Client, settings: Settings) -> str | None:
    """Take the region from the settings, a node's zone, or an EKS API server's address."""
    if named := settings.cloud.region:
        return named
    nodes = islice(client.each(kinds.NODE, limit=SAMPLE), SAMPLE)
    places = [*(node.spec.get("providerID", "") for node in nodes), client.connection.server]
    pattern = r"(?:^aws:///|\.(?=[a-z\d-]+\.eks\.amazonaws\.com))([a-z]+(?:-[a-z]+)+-\d+)"
    return next((found[1] for each in places if (found := re.search(pattern, each))), None)


class Aws(Cloud):
    def __init__(
        self, client: Client, settings: Settings, simulated: SimulatedCloud | None = None
    ) -> None:
        region = region_of(client, settings)
        self.name = f"EC2 in {region or 'the default region'}"
        if simulated:
            self.name = "the lab's EC2"
        self._ec2 = Ec2(region, simulated)
        self._cluster = settings.machines.cluster_name

    def id_of(self, obj: Obj) -> str:
        if isinstance(obj, Pod):
            return str(network.interface(obj).get("eniId", ""))
        named = (
            obj.spec.get("providerID")
            or obj.status.get("providerID")
            or obj.get("spec", "csi", "volumeHandle")
            or obj.get("spec", "awsElasticBlockStore", "volumeID", default="")
        )
        found = re.fullmatch(r"(?:aws://.*/)?((?:i|vol)-[0-9a-f]+)", named)
        return found[1] if found else ""

    def denied(self) -> list[str]:
        return [right for sort, right in RIGHTS.items() if not self._ec2.allows(sort)]

    def knows(self, ids: Collection[str]) -> bool:
        return bool(self._by_id("instance", _of("instance", ids)[:SAMPLE]))

    def find(self, ids: Collection[str]) -> list[Resource]:
        return [each for sort in _IDS for each in _existing(sort, self._by_id(sort, ids))]

    def parts_of(self, instance: str) -> list[Resource]:
        roots = [each.get("RootDeviceName") for each in self._by_id("instance", [instance])]

        def belongs(disk: Json) -> bool:
            """Tell the instance's own disks from attached PersistentVolumes."""
            own = (
                a["Device"] in roots or a.get("DeleteOnTermination") for a in disk["Attachments"]
            )
            return any(own) or POOL in _tags(disk)

        interfaces = self._ec2.describe("interface", "attachment.instance-id", [instance])
        disks = self._ec2.describe("disk", "attachment.instance-id", [instance])
        return [*_existing("interface", interfaces), *_existing("disk", [*filter(belongs, disks)])]

    def interface_of(self, pod: Pod, node: Node) -> list[Resource]:
        if named := self.id_of(pod):
            return self.find([named])
        # Auto Mode names no interface. The account's other VPCs may use the same address.
        address = pod.status["podIP"]
        by = "ipv6-addresses.ipv6-address" if ":" in address else "addresses.private-ip-address"
        found = []
        for host in self._by_id("instance", [self.id_of(node)]):
            found += self._ec2.describe("interface", by, [address], {"vpc-id": host["VpcId"]})
        return _existing("interface", found)

    def shared_interfaces(self, instances: Collection[str]) -> list[Resource]:
        attached = self._ec2.describe("interface", "attachment.instance-id", instances)
        added = [e for e in attached if e.get("Description", "").startswith((TRUNK, _OF_THE_CNI))]
        return _existing("interface", added)

    def tagged_for(self, ids: Collection[str], sandboxes: str = "") -> list[Resource]:
        searches: list[tuple[Sort, str, list[str]]] = [
            ("interface", INSTANCE_TAG, _of("instance", ids))
        ]
        if sandboxes:
            # A pool is named for its sandbox, with a prefix where it must rank last.
            searches += [(sort, POOL, [f"*{sandboxes}*"]) for sort in _IDS]
            searches.append(("disk", CLAIM_NAMESPACE_TAG, [f"{sandboxes}*"]))
        return [
            each
            for sort, tag, values in searches
            for each in _existing(sort, self._ec2.describe(sort, f"tag:{tag}", values))
        ]

    def orphans(self, known: Collection[str]) -> Orphans:
        cluster, result = self._cluster_of(known), Orphans()
        tags = {OWNED_TAG + cluster: "owned"} | dict.fromkeys(
            (CLUSTER_TAG, CNI_CLUSTER_TAG, "eks:cluster-name"), cluster
        )
        for sort in _IDS:
            for raw in self._unused(sort, tags):
                if (resource := _resource(sort, raw)).id in known:
                    continue
                if not (created := _created(raw)):
                    result.undated.append(resource)
                elif datetime.now(UTC) - created > ORPHANED_AFTER[sort]:
                    result.found.append(resource)
        disks = self._by_id("disk", _of("disk", known)[:SAMPLE])
        if disks and not any(tags.items() & _tags(each).items() for each in disks):
            result.blind_spot = (
                "the disks of deleted volumes, since the storage driver does not tag disks with "
                "the cluster's name; give it --k8s-tag-cluster-id"
            )
        return result

    def _unused(self, sort: Sort, tags: dict[str, str]) -> Iterator[Json]:
        """Yield instances that cost money, and interfaces and disks that are detached."""
        detached = {} if sort == "instance" else {"status": "available"}
        found = {
            raw[_IDS[sort][1]]: raw
            for tag, value in tags.items()
            for raw in self._ec2.describe(sort, f"tag:{tag}", [value], detached)
        }
        for raw in found.values():
            state = _resource(sort, raw).state
            in_warm_pool = state == "stopped" and "aws:autoscaling:groupName" in _tags(raw)
            if not (in_warm_pool or state in (*_GONE, "shutting-down")):
                yield raw

    def _cluster_of(self, known: Collection[str]) -> str:
        """Read the cluster's name from its instances' tags, which also confirms the account."""
        if not (instances := _of("instance", known)[:SAMPLE]):
            raise NotNow("the cluster has no instance just now, by which to know its account")
        if not (listed := self._by_id("instance", instances)):
            raise Inconclusive(self.not_the_clusters("the cluster's instances"))
        named = {
            value if tag == CLUSTER_TAG else tag.removeprefix(OWNED_TAG)
            for each in listed
            for tag, value in _tags(each).items()
            if tag == CLUSTER_TAG or (tag.startswith(OWNED_TAG) and value == "owned")
        }
        if self._cluster and named and self._cluster not in named:
            raise KubevetError(
                f"machines.cluster_name is {self._cluster!r}, but the cluster's instances "
                f"are tagged for {', '.join(sorted(named))}."
            )
        if not (self._cluster or len(named) == 1):
            raise NeedsSetting("its instances' tags name no one cluster; set machines.cluster_name")
        return self._cluster or named.pop()

    def _by_id(self, sort: Sort, ids: Collection[str]) -> list[Json]:
        return self._ec2.describe(sort, _IDS[sort][2], _of(sort, ids))


def _of(sort: Sort, ids: Collection[str]) -> list[str]:
    return sorted(each for each in ids if each.startswith(_IDS[sort][0]))


def _tags(raw: Json) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in raw.get("Tags") or raw.get("TagSet") or []}


def _created(raw: Json) -> datetime | None:
    """EC2 does not date an interface, but the CNI tags its own with the time."""
    with suppress(KeyError, ValueError):
        return datetime.fromisoformat(_tags(raw)[CREATED_TAG]).astimezone(UTC)
    return raw.get("LaunchTime") or raw.get("CreateTime")


def _existing(sort: Sort, listed: list[Json]) -> list[Resource]:
    return [each for raw in listed if (each := _resource(sort, raw)).state not in _GONE]


def _resource(sort: Sort, raw: Json) -> Resource:
    attachments = raw.get("Attachments") or [raw.get("Attachment") or {}]
    addresses = [each["Ipv6Address"] for each in raw.get("Ipv6Addresses", [])]
    return Resource(
        sort,
        raw[_IDS[sort][1]],
        dig(raw, "State", "Name") or raw.get("State") or raw["Status"],
        attachments[0].get("InstanceId", ""),
        frozenset(each["GroupId"] for each in raw.get("Groups", [])),
        frozenset(filter(None, [raw.get("PrivateIpAddress"), *addresses])),
        _collector(sort, raw),
        raw.get("SubnetId", ""),
        _tags(raw),
        _labels(raw) if "Placement" in raw else {},
    )


def _labels(instance: Json) -> dict[str, str]:
    """Return the node labels that follow from the instance's type and placement."""
    place = instance["Placement"]
    told = {
        ZONE: place.get("AvailabilityZone"),
        ZONE_ID: place.get("AvailabilityZoneId"),
        INSTANCE_TYPE: instance.get("InstanceType"),
        PLACEMENT_GROUP: place.get("GroupId"),
        PARTITION: place.get("PartitionNumber"),
    }
    none = {} if place.get("GroupName") else {PLACEMENT_GROUP: "", PARTITION: ""}
    return none | {key: str(value) for key, value in told.items() if value}


def _collector(sort: Sort, raw: Json) -> str:
    description = raw.get("Description", "")
    if sort == "instance" and POOL in _tags(raw):
        return "Karpenter collects unclaimed instances every 2 minutes"
    if description == "aws-k8s-branch-eni":
        return "the VPC resource controller sweeps detached interfaces every 30 minutes"
    return "the CNI sweeps detached interfaces every hour" if _OF_THE_CNI in description else ""
