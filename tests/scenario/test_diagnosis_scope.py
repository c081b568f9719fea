"""A diagnosis claims no more than its objects show."""

import pytest

from kubevet.cluster import kinds
from kubevet.diagnosis.pods import pod_created
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.platforms.eks import network
from kubevet.platforms.eks.names import AUTO_POLICY, GROUP_POLICY, POD_ENI

LABELS = {"labels": {"app": "web"}}


def thing(kind, metadata=None, second=0, **body):
    usual = {"name": "web", "namespace": "box", "uid": kind.name}
    created = {"creationTimestamp": f"2026-01-01T00:00:0{second}Z"}
    return kind({"metadata": usual | created | LABELS | (metadata or {}), **body})


def broken(link, *objects):
    return [each.text for each in link(Snapshot(["box", "extra"], objects)) if not each.ok]


def test_only_a_workload_whose_pods_are_watched_can_lack_one():
    spec = {"replicas": 1, "template": {"metadata": LABELS}}
    inside = thing(kinds.DEPLOYMENT, spec=spec)
    assert broken(pod_created, thing(kinds.DEPLOYMENT, {"namespace": "shop"}, spec=spec)) == []
    assert broken(pod_created, inside, thing(kinds.POD)) == []
    namesake = thing(kinds.POD, {"namespace": "extra"})
    assert broken(pod_created, inside, namesake) == ["Deployment box/web has no pod"]


def test_a_job_that_is_suspended_or_over_needs_no_pod():
    spec = {"parallelism": 1, "template": {"metadata": LABELS}}
    over = {"conditions": [{"type": "Complete", "status": "True"}]}
    assert broken(pod_created, thing(kinds.JOB, spec=spec))
    assert not broken(pod_created, thing(kinds.JOB, spec=spec | {"suspend": True}))
    assert not broken(pod_created, thing(kinds.JOB, spec=spec, status=over))


@pytest.mark.parametrize("version", ["1", "9"])
@pytest.mark.parametrize(
    ("second", "older_pods", "due"),
    [(4, "", True), (5, "", True), (5, "Pod", False), (6, "", False)],
)
def test_whether_a_policy_came_first_is_not_read_from_versions(version, second, older_pods, due):
    metadata = {"resourceVersion": version, "annotations": {network.OLDER_PODS: older_pods}}
    spec = {"podSelector": {}, "securityGroups": {"groupIds": ["sg-1"]}}
    policy = thing(GROUP_POLICY, metadata, second, spec=spec)
    unmarked = thing(kinds.POD, {"resourceVersion": "5"}, 5)
    assert bool(broken(network.interface_requested, policy, unmarked)) == due


def test_a_name_that_does_not_resolve_says_nothing_about_the_groups():
    def reporting(message):
        status = {"name": "connect", "state": {"terminated": {"message": message}}}
        interface = {"annotations": {POD_ENI: '[{"eniId": "eni-1"}]'}}
        return thing(kinds.POD, interface, status={"initContainerStatuses": [status]})

    assert broken(network.groups_enforced, reporting("blocked db:1"))
    assert not broken(network.groups_enforced, reporting("unresolved db:1"))
    assert "cannot resolve" in broken(network.names_resolved, reporting("unresolved db:1"))[0]


def test_two_kinds_of_one_name_are_told_apart():
    policy = GROUP_POLICY({"metadata": {"name": "a", "uid": "1", "resourceVersion": "1"}})
    snapshot = Snapshot([], [policy])
    assert (snapshot.of(GROUP_POLICY), snapshot.of(AUTO_POLICY)) == ([policy], [])


def test_none_of_a_device_is_no_request_for_it():
    resources = {"limits": {"cpu": "1", "nvidia.com/gpu": "0"}}
    assert kinds.POD({"spec": {"containers": [{"resources": resources}]}}).requests == {"cpu": 1}
