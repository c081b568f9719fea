import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubevet.cluster.kinds import POD, VOLUME_CLAIM
from kubevet.housekeeping.claims import DETACHED, detached_since, due, mark, stuck_for, used_by

NOW = datetime(2030, 1, 1, tzinfo=UTC)
OLD = 'persistentvolumeclaim "{}" not found'
TODAY = '0/1 nodes are available: persistentvolumeclaim "{}" not found. not found'
NAMES = ["queue-a", "queue-b", "queue-c", "other"]


def pod(claims=(), message="", owner="StatefulSet", phase="Pending", node="", leaving=False):
    verdict = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
    return POD(
        {
            "metadata": {"name": "queue", "ownerReferences": [{"kind": owner, "controller": True}]}
            | ({"deletionTimestamp": NOW.isoformat()} if leaving else {}),
            "spec": {"nodeName": node, "volumes": [*volumes, {"name": "tmp", "emptyDir": {}}]},
            "status": {"phase": phase, "conditions": [verdict | {"message": message}]},
        }
    )


def claim(name="queue-a", clock=None, volume="pv"):
    metadata = {"name": name, "creationTimestamp": "2029-01-01T00:00:00Z"}
    annotations = {} if clock is None else {DETACHED: clock}
    return VOLUME_CLAIM(
        {"metadata": metadata | {"annotations": annotations}, "spec": {"volumeName": volume}}
    )


def clock(since, **more):
    return json.dumps({"since": since, "volume": "pv"} | more)


@pytest.mark.parametrize("wording", [OLD, TODAY])
def test_a_stuck_pod_holds_only_its_other_claims(wording):
    stuck = pod(["queue-a", "queue-b"], wording.format("queue-a"))
    assert (stuck_for(stuck), used_by(stuck)) == ("queue-a", {"queue-b"})


@pytest.mark.parametrize(
    "change",
    [
        {"message": ""},
        {"message": "0/1 nodes are available: 1 Insufficient cpu."},
        {"message": 'persistentvolumeclaim "queue-a" is being deleted. not found'},
        {"message": 'persistentvolumeclaim "queue-a" bound to non-existent volume "v". not found'},
        {"owner": "ReplicaSet"},
        {"phase": "Failed"},
        {"node": "a-node"},
        {"leaving": True},
    ],
    ids=str,
)
def test_no_other_pod_is_stuck(change):
    assert stuck_for(pod(["queue-a"], **{"message": OLD.format("queue-a")} | change)) is None


def test_an_ephemeral_volume_uses_its_claim():
    raw = {"metadata": {"name": "queue"}, "spec": {"volumes": [{"name": "a", "ephemeral": {}}]}}
    assert (used_by(POD(raw)), used_by(POD({}))) == ({"queue-a"}, set())


def test_the_stored_format_is_read_and_written_as_documented():
    stored = '{"since": "2030-01-01T00:00:00+00:00", "volume": "pv"}'
    assert mark(claim(), NOW) == stored
    assert due(claim(clock=stored), set(), "queue-", 60, NOW + timedelta(seconds=60))
    assert not due(claim(clock=stored), set(), "queue-", 60, NOW + timedelta(seconds=59.999))


@pytest.mark.parametrize(
    "value",
    [
        *("", "0", "null", "[]", '"since"', "{}", "2029-06-01T00:00:00Z"),
        pytest.param("[" * 100_000, id="nested"),
        clock(0),
        clock("soon"),
        clock("2029-06-01T00:00:00"),  # no zone
        clock("2030-01-01T00:00:01Z"),  # still to come
        clock("2028-01-01T00:00:00Z"),  # before the claim was made
        clock("0001-01-01T00:00:00+23:00"),
        clock("2029-06-01T00:00:00Z", volume="another"),
        clock("2029-06-01T00:00:00Z", version=2),
    ],
)
def test_a_clock_that_cannot_be_trusted_has_not_started(value):
    assert detached_since(claim(clock=value), NOW) is None
    assert not due(claim(clock=value), set(), "queue-", 0.001, NOW)


@given(st.text() | st.text().map(clock), st.floats(0.001, 1e6))
def test_garbage_never_brings_a_deletion_forward(value, delay):
    assert not due(claim(clock=value), set(), "queue-", delay, NOW)


pods = st.fixed_dictionaries(
    {
        "claims": st.lists(st.sampled_from(NAMES), max_size=3),
        "message": st.sampled_from(["", *(w.format(n) for w in (OLD, TODAY) for n in NAMES)]),
        "owner": st.sampled_from(["StatefulSet", "Job"]),
        "phase": st.sampled_from(["Pending", "Running", "Succeeded", "Failed", "Unknown"]),
        "node": st.sampled_from(["", "a-node"]),
        "leaving": st.booleans(),
    }
)


@given(st.lists(pods, max_size=4), st.integers(0, 100), st.integers(0, 100))
def test_a_claim_is_due_exactly_when_it_is_ours_unused_and_old_enough(drawn, age, delay):
    def holds(each, name):
        state = (each["owner"], each["phase"], each["node"], each["leaving"])
        excused = state == ("StatefulSet", "Pending", "", False) and f'"{name}"' in each["message"]
        return name in each["claims"] and not excused

    used = set().union(*(used_by(pod(**each)) for each in drawn))
    since = mark(claim(), NOW - timedelta(seconds=age))
    for name in NAMES:
        expected = name != "other" and age >= delay and not any(holds(p, name) for p in drawn)
        assert due(claim(name, since), used, "queue-", delay, NOW) == expected
