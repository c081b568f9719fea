import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from written import READY

from kubevet.cluster import kinds
from kubevet.cluster.autoscaler import TO_BE_DELETED
from kubevet.cluster.objects import timestamp
from kubevet.discovery.freezes import next_opening
from kubevet.discovery.groups import zero_budgets
from kubevet.platforms.openshift import CONFIG_POOL, OpenShift
from kubevet.settings import validate
from kubevet.upgrades import stalls

MONDAY_NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def none_for(schedule, duration):
    return {"nodes": "0", "schedule": schedule, "duration": duration}


@pytest.mark.parametrize(
    ("budgets", "hours"),
    [
        ([], 0),
        ([{"nodes": "10%"}], 0),
        ([{"nodes": "0", "reasons": ["Underutilized", "Empty"]}], 0),
        ([{"nodes": "0"}, {"nodes": "100%", "reasons": ["Drifted"]}], None),
        ([{"nodes": "0%", "reasons": ["Drifted"]}], None),
        ([none_for("0 9 * * mon-fri", "8h")], 5),
        ([none_for("0 12 * * *", "1h")], 1),
        ([none_for("0 11 * * *", "1h")], 0),
        ([none_for("0 0 * * 1-5", "24h")], 108),
        ([none_for("@daily", "23h59m")], 12 - 1 / 60),
        ([none_for("@daily", "24h")], None),
        ([none_for("* * * * *", "1m")], None),
        ([none_for("0 6 * * *", "12h"), none_for("0 18 * * *", "12h")], None),
        ([none_for("0 6 * * *", "12h"), none_for("0 18 * * *", "11h")], 17),
    ],
)
def test_when_a_pool_next_allows_drift(budgets, hours):
    pool = kinds.NODE_POOL({"spec": {"disruption": {"budgets": budgets}}})
    opening = next_opening(zero_budgets(pool, "Drifted"), MONDAY_NOON)
    assert opening == (None if hours is None else MONDAY_NOON + timedelta(hours=hours))


def test_only_machines_past_their_limit_are_stuck(bare):
    bare.pool("weekends", outer={"disruption": {"budgets": [none_for("0 0 * * 1", "120h")]}})
    for name, pool, days in [
        ("fresh", "default", 0.5),
        ("old", "default", 3),
        ("waiting", "weekends", 3),
        ("overdue", "weekends", 9),
    ]:
        since = timestamp(datetime.now(UTC) - timedelta(days=days))
        drift = {"type": "Drifted", "status": "True", "reason": "AMIDrift"}
        bare.add(
            {
                "apiVersion": "karpenter.sh/v1",
                "kind": "NodeClaim",
                "metadata": {"name": name, "labels": {"karpenter.sh/nodepool": pool}},
                "spec": {},
                "status": {"conditions": [drift | {"lastTransitionTime": since}]},
            }
        )
    for name, value in (("going", time.time() - 60), ("held", time.time() - 7200), ("odd", 1e30)):
        taint = {"key": TO_BE_DELETED, "value": str(int(value)), "effect": "NoSchedule"}
        bare.node(name, taints=[taint])
    old, overdue, held = map(str, stalls.stuck(bare.client, bare.facts(), validate({})))
    assert old.startswith("NodeClaim old has been drifted for 3 days (AMIDrift). ")
    assert overdue.startswith("NodeClaim overdue has been drifted for 9 days")
    assert held.startswith("Node held has been terminating for 2h")
    patient = {"drifted_for": "240h", "terminating_for": "3h"}
    assert list(stalls.stuck(bare.client, bare.facts(), validate({"upgrade": patient}))) == []


@pytest.mark.parametrize(
    ("version", "too_old"),
    [("v1.32.0", False), ("v1.31.14-eks-113cf36", True), ("v1.9.11+k3s1", True), ("fake", False)],
)
def test_a_kubelet_may_trail_the_next_version_by_three(bare, version, too_old):
    status = READY | {"nodeInfo": {"kubeletVersion": version}}
    metadata = {"name": "n", "labels": {"eks.amazonaws.com/nodegroup": "batch"}}
    node = bare.add({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})
    found = stalls.behind(bare.facts(), node, 35)
    assert bool(found) == too_old
    if too_old:
        assert "1.35 supports none before 1.32. Upgrade its group" in str(found)
        assert "batch" in found.cure


@pytest.mark.parametrize(
    ("paused", "updated", "hours", "error", "trouble"),
    [
        (False, 3, 100, "", None),
        (True, 3, 100, "", None),
        (False, 1, 1, "", None),
        (True, 1, 1, "", "is paused, with 2 node(s) out of date"),
        (False, 1, 1, "bad file", "has NodeDegraded=True (bad file), with 2 node(s) out of date"),
        (False, 1, 72, "", "has 2 node(s) out of date after 3 days"),
    ],
)
def test_when_a_platforms_own_pool_is_stuck(paused, updated, hours, error, trouble):
    since = timestamp(MONDAY_NOON - timedelta(hours=hours))
    conditions = [
        {"type": "Updated", "status": str(updated == 3), "lastTransitionTime": since},
        {"type": "Degraded", "status": str(bool(error))},
        {"type": "NodeDegraded", "status": str(bool(error)), "message": error},
    ]
    status = {"machineCount": 3, "updatedMachineCount": updated, "conditions": conditions}
    pool = CONFIG_POOL({"spec": {"paused": paused}, "status": status})
    rollouts = OpenShift().rollouts(SimpleNamespace(team_objects=lambda _: [pool]))
    found = stalls.stuck_pools(rollouts, MONDAY_NOON, validate({}))
    assert [each.trouble for each in found] == ([trouble] if trouble else [])


def test_a_stuck_node_names_the_attachment_that_holds_it(bare):
    since = str(int(time.time() - 7200))
    bare.node("leaking", taints=[{"key": TO_BE_DELETED, "value": since, "effect": "NoSchedule"}])
    spec = {"attacher": "csi", "nodeName": "leaking", "source": {"persistentVolumeName": "pv-1"}}
    head = {"apiVersion": kinds.ATTACHMENT.api_version, "kind": kinds.ATTACHMENT.name}
    bare.add(head | {"metadata": {"name": "csi-1"}, "spec": spec})
    (stuck,) = map(str, stalls.stuck(bare.client, bare.facts(), validate({})))
    assert "VolumeAttachment csi-1 of volume pv-1 is still there" in stuck
