"""Our calls and filters, against moto and against the lab's EC2. Both are on loopback."""

import time
from datetime import UTC, datetime, timedelta

import boto3
import pytest
from moto.server import ThreadedMotoServer

from kubevet.audits.instances import Instances
from kubevet.cluster import kinds
from kubevet.cluster.names import INSTANCE_TYPE, POOL, ZONE
from kubevet.cluster.objects import timestamp
from kubevet.discovery import cloud as core
from kubevet.errors import Inconclusive, KubevetError
from kubevet.lab.standins import ec2 as labs
from kubevet.lab.standins.accounting import TAGS
from kubevet.lab.standins.inventory import Inventory, Resource
from kubevet.platforms.eks import cloud, ec2
from kubevet.platforms.eks.names import CLAIM_NAMESPACE_TAG, CREATED_TAG, INSTANCE_TAG
from kubevet.settings import validate


def ids(resources):
    return {each.id for each in resources}


def tagged(type, tags):
    listed = [{"Key": key, "Value": value} for key, value in tags.items()]
    return [{"ResourceType": type, "Tags": listed}]


@pytest.fixture(scope="module")
def moto():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


class Account:
    def __init__(self, bare, region):
        self.api, self.zone = boto3.Session().client("ec2", region), f"{region}a"
        self.cloud = cloud.Aws(bare.client, validate({"cloud": {"region": region}}))

    def instance(self, tags=TAGS):
        wish = {"MinCount": 1, "MaxCount": 1, "TagSpecifications": tagged("instance", tags)}
        return self.api.run_instances(ImageId="ami-12c6146b", **wish)["Instances"][0]

    def disk(self, tags):
        wish = {"AvailabilityZone": self.zone, "TagSpecifications": tagged("volume", tags)}
        return self.api.create_volume(Size=1, **wish)["VolumeId"]

    def interface(self, tags, **wish):
        wish |= {"SubnetId": self.api.describe_subnets()["Subnets"][0]["SubnetId"]}
        wish |= {"TagSpecifications": tagged("network-interface", tags)}
        return self.api.create_network_interface(**wish)["NetworkInterface"]


@pytest.fixture
def account(moto, bare, monkeypatch):
    """Given a region, which each test has to itself."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto)
    return lambda region: Account(bare, region)


@pytest.mark.long
def test_a_machine_and_its_parts_are_found_until_they_go(account):
    aws = account("us-east-1")
    id = aws.instance()["InstanceId"]
    data = aws.disk({"a": "b"})
    aws.api.attach_volume(VolumeId=data, InstanceId=id, Device="/dev/sdf")
    parts = aws.cloud.parts_of(id)
    assert sorted(each.sort for each in parts) == ["disk", "interface"]
    assert data not in ids(parts)
    assert ids(aws.cloud.find([id, "i-0123456789abcdef0", *ids(parts)])) == {id, *ids(parts)}
    assert not account("eu-west-1").cloud.knows([id])
    aws.api.stop_instances(InstanceIds=[id])
    assert [each.state for each in aws.cloud.find([id])] == ["stopped"]
    aws.api.terminate_instances(InstanceIds=[id])
    # moto keeps the first interface, which EC2 does not.
    assert aws.cloud.find([id, *ids(each for each in parts if each.sort == "disk")]) == []
    assert aws.cloud.knows([id])
    assert aws.cloud.denied() == []


@pytest.mark.long
def test_an_interface_has_its_groups_and_address(account):
    aws = account("us-east-2")
    group = aws.api.create_security_group(GroupName="g", Description="g")["GroupId"]
    made = aws.interface({"a": "b"}, Groups=[group])
    (found,) = aws.cloud.find([made["NetworkInterfaceId"]])
    assert (found.groups, found.addresses) == ({group}, {made["PrivateIpAddress"]})


@pytest.mark.long
def test_what_a_run_caused_is_found_by_its_tags(account):
    aws = account("us-west-1")
    ours = {
        aws.instance({"karpenter.sh/nodepool": "kubevet-run-1"})["InstanceId"],
        aws.disk({CLAIM_NAMESPACE_TAG: "kubevet-run-2"}),
        aws.interface({INSTANCE_TAG: "i-0a"})["NetworkInterfaceId"],
    }
    aws.instance({"karpenter.sh/nodepool": "kubevet-other-1"})
    aws.disk({CLAIM_NAMESPACE_TAG: "shop"})
    assert ids(aws.cloud.tagged_for(["i-0a"], "kubevet-run-")) == ours


@pytest.mark.long
def test_orphans_are_the_clusters_unknown_and_old(account, monkeypatch):
    aws = account("us-west-2")
    known = {aws.instance()["InstanceId"], aws.disk(TAGS)}
    young = {aws.instance()["InstanceId"], aws.disk(TAGS)}
    old = aws.interface(TAGS | {CREATED_TAG: "2020-01-01T00:00:00Z"})["NetworkInterfaceId"]
    undated = aws.interface(TAGS)["NetworkInterfaceId"]
    aws.instance({"kubernetes.io/cluster/another": "owned"})
    orphans = aws.cloud.orphans(known)
    assert (ids(orphans.found), ids(orphans.undated)) == ({old}, {undated})
    monkeypatch.setattr(cloud, "ORPHANED_AFTER", dict.fromkeys(ec2.CALLS, timedelta(-1)))
    assert ids(aws.cloud.orphans(known).found) == {old, *young}
    with pytest.raises(Inconclusive, match="the cluster's account"):
        account("eu-west-1").cloud.orphans(known)


@pytest.fixture
def lab(tmp_path, bare):
    """The lab's EC2, and our view of it."""
    server = labs.Ec2(Inventory(tmp_path))
    simulated = core.SimulatedCloud(server.server_port, server.key)
    yield server, cloud.Aws(bare.client, validate({}), simulated)
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("age", "deleted_since", "states"),
    [
        (-60, None, ["", "", ""]),
        (60, None, ["running", "available", "available"]),
        (60, -60, ["shutting-down", "available", "deleting"]),
        (60, 30, ["", "", ""]),
    ],
)
def test_the_labs_answers_lag(lab, age, deleted_since, states):
    (server, aws), now, every = lab, time.time(), ["i-0a", "eni-0a", "vol-0a"]
    for id in every:
        deleted = deleted_since and now - deleted_since
        server.inventory.put(Resource(id, created=now - age, deleted=deleted))
    found = {each.id: each.state for each in aws.find(every)}
    assert [found.get(id, "") for id in every] == states


@pytest.mark.parametrize(
    ("status", "code", "said"),
    [(403, "UnauthorizedOperation", "denied"), (503, "RequestLimitExceeded", "throttled")],
)
def test_a_refused_call_is_inconclusive_and_names_the_right(lab, monkeypatch, status, code, said):
    def refusal(call):
        return labs.Refusal(status, code, "No") if call == "DescribeVolumes" else None

    monkeypatch.setattr(labs, "refusal", refusal)
    with pytest.raises(Inconclusive, match=f"EC2 {said} ec2:DescribeVolumes"):
        lab[1].find(["vol-0a"])
    if said == "denied":
        assert lab[1].denied() == ["ec2:DescribeVolumes"]


def test_the_lab_answers_only_its_own_key_whatever_the_users_profile(lab, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "missing")
    lab[0].key = "another"
    with pytest.raises(Inconclusive, match="AuthFailure"):
        lab[1].find(["i-0a"])


def test_a_profile_that_is_missing_is_named(bare, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "missing")
    with pytest.raises(Inconclusive, match=r"profile \(missing\)"):
        cloud.Aws(bare.client, validate({})).denied()


def test_a_cluster_name_that_is_not_on_its_instances_is_refused(lab):
    server, aws = lab
    server.inventory.put(Resource("i-0a", TAGS, created=0))
    aws._cluster = "production"
    with pytest.raises(KubevetError, match="tagged for kubevet-lab"):
        aws.orphans(["i-0a"])


def test_one_stale_answer_is_not_gone():
    thing = core.Resource("instance", "i-0a", "running")
    answers = iter([[], [thing], [], []])
    remains = core.Remains(lambda: next(answers), [thing])
    assert [bool(remains()) for _ in range(4)] == [True, True, True, False]


@pytest.mark.parametrize(
    ("spec", "id"),
    [
        ({"csi": {"volumeHandle": "vol-0a1"}}, "vol-0a1"),
        ({"awsElasticBlockStore": {"volumeID": "aws://us-east-1a/vol-0a1"}}, "vol-0a1"),
        ({"csi": {"volumeHandle": "fs-0a1::fsap-0b"}}, ""),
    ],
)
def test_only_a_disk_of_ec2s_has_an_id(lab, spec, id):
    assert lab[1].id_of(kinds.VOLUME({"metadata": {}, "spec": spec})) == id


@pytest.mark.long
def test_a_node_is_compared_with_its_instance(account, bare):
    aws = account("eu-north-1")
    since = timestamp(datetime.now(UTC) - timedelta(hours=1))
    silent = {"type": "Ready", "status": "Unknown", "lastTransitionTime": since}

    def node_of(instance, labels):
        place = f"aws:///{aws.zone}/{instance['InstanceId']}"
        metadata = {"name": instance["InstanceId"], "labels": labels}
        head = {"apiVersion": "v1", "kind": "Node", "metadata": metadata}
        return bare.add(head | {"spec": {"providerID": place}, "status": {"conditions": [silent]}})

    true, false, parked, stopped = (aws.instance() for _ in range(4))
    node_of(true, {ZONE: aws.zone, INSTANCE_TYPE: true["InstanceType"]})
    mislabelled = node_of(false, {ZONE: "eu-north-1c"})
    node_of(parked, {})
    dead = node_of(stopped, {POOL: "general"})
    aws.api.stop_instances(InstanceIds=[parked["InstanceId"], stopped["InstanceId"]])
    found = Instances(bare.client, aws.cloud)
    assert [each.subject.name for each in found.mislabelled()] == [mislabelled.name]
    assert [each.subject.name for each in found.outlived(timedelta(minutes=10))] == [dead.name]
    assert list(found.outlived(timedelta(hours=2))) == []
    with pytest.raises(Inconclusive, match="the cluster's account"):
        Instances(bare.client, account("eu-west-3").cloud)
