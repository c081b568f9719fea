"""The scenario layer's pure decisions."""

import pytest
from hamcrest import assert_that, equal_to
from hypothesis import given
from hypothesis import strategies as st

from kubevet.cluster import kinds
from kubevet.cluster.quantities import GI, MI
from kubevet.diagnosis.eviction import late_soft_thresholds, missing_thresholds
from kubevet.platforms.eks.node_classes import on_private_subnets
from kubevet.scenario import Every, Final, matcher, memory
from kubevet.scenario.fields import RELATIONS
from kubevet.scenario.scrubbing import scrubbed
from kubevet.scenario.waits import Progress
from kubevet.settings import validate


def kubelet(capacity="16Gi", **config):
    status = {"capacity": {"memory": capacity, "ephemeral-storage": "100Gi"}}
    return kinds.KUBELET({"metadata": {"name": "n"}, "spec": config, "status": status})


@matcher("a number under {limit}")
def under(number, limit):
    return (
        None if number < limit else Final(f"{number} never") if number > 99 else f"{number} not yet"
    )


def test_every_rejects_nothing_and_keeps_each_mismatch():
    assert Every(under(3)).objection([]) == "there is none"
    assert Every(under(3), 2).objection([1]) == "there are 1"
    assert Every(equal_to(1)).objection([1, 2]) == "was <2>"
    assert isinstance(Every(under(3)).objection([4, 100]), Final)
    with pytest.raises(
        AssertionError, match=r"each to be a number under 3\n.*4 not yet; 5 not yet"
    ):
        assert_that([1, 4, 5], Every(under(3)))


def test_the_cap_shortens_deadlines_but_no_window_and_no_teardown():
    settings = validate({"timeouts": {"max": "5s"}})
    assert [settings.timeouts.seconds(name, 9) for name in ("job", "1s", "teardown")] == [5, 5, 60]
    assert settings.hold.quiet == 15


@given(
    st.integers(0, 800 * GI), st.integers(0, 800 * GI), st.sampled_from(["100Mi", "750Mi", "5%"])
)
def test_ballast_stays_within_its_request_and_short_of_the_threshold(available, room, hard):
    node = kubelet("768Gi", evictionHard={"memory.available": hard})
    ballast = memory.ballast_for(node, available, room)
    if used := ballast.steps * (ballast.step_mi + 1) * MI:
        assert min(used, room - 17 * MI) <= ballast.request_mi * MI <= room
        assert available - used >= memory.threshold(node, "Hard", memory.SIGNAL) + memory.MARGIN


def test_pace_and_chunks_are_the_recorded_ones():
    assert memory.hog_pace_mi(kubelet(evictionHard={"memory.available": "100Mi"})) == 3
    assert memory.windows_chunks(kubelet(evictionHard={"memory.available": "500Mi"})) == 55
    assert memory.windows_chunks(kubelet(evictionHard={"memory.available": "25%"})) == 43


def test_a_pods_memory_counts_once_the_node_has_counted_it():
    def statistics(node):
        pods = [{"podRef": {"uid": "u"}, "memory": {"workingSetBytes": 400}}]
        together = {"name": "pods", "memory": {"workingSetBytes": node, "availableBytes": 7}}
        readings = {
            "memory": {"workingSetBytes": node + 50, "availableBytes": 9},
            "systemContainers": [together],
        }
        return memory.Statistics({"node": readings, "pods": pods})

    assert [statistics(node).held_by("u") for node in (0, 400)] == [0, 400]
    assert statistics(0).available == 7


@pytest.mark.parametrize(("capacity", "late"), [("8Gi", False), ("64Gi", True)])
def test_thresholds_are_compared_in_bytes(capacity, late):
    node = kubelet(
        capacity,
        evictionHard={"memory.available": "5%"},
        evictionSoft={"memory.available": "500Mi"},
    )
    assert bool(late_soft_thresholds(node)) == late


@pytest.mark.parametrize("disk", ["0%", "100%", "0"])
def test_a_threshold_that_is_switched_off_is_missing(disk):
    assert "nodefs" in missing_thresholds(
        kubelet(evictionHard={"memory.available": "1Mi", "nodefs.available": disk})
    )


@pytest.mark.parametrize(("soft", "late"), [("15%", False), ("5%", True), ("1Gi", False)])
def test_percentages_hold_on_a_node_that_reports_no_disk(soft, late):
    node = kubelet(
        evictionHard={"memory.available": "1Mi", "nodefs.available": "10%"},
        evictionSoft={"nodefs.available": soft},
    )
    node = kinds.KUBELET(node.raw | {"status": {"capacity": {"memory": "8Gi"}}})
    assert missing_thresholds(node) is None
    assert bool(late_soft_thresholds(node)) == late


def test_a_progress_line_shows_no_credential(capfd, monkeypatch):
    monkeypatch.setattr(Progress, "elapsed", 10)
    Progress("", 60).report("so far postgres://app:hunter2-hunter2@db")
    assert capfd.readouterr().err == "    ... 10s of 1m, so far postgres://(left out)@db\n"


def test_private_subnets():
    spec = {"subnetSelectorTerms": [{"tags": {"a": "b"}}, {"id": "subnet-1"}]}
    assert on_private_subnets(spec, ()) == {
        "subnetSelectorTerms": [{"tags": {"a": "b", "kubernetes.io/role/internal-elb": "*"}}],
        "associatePublicIPAddress": False,
    }
    assert on_private_subnets(spec, ("subnet-2",))["subnetSelectorTerms"] == [{"id": "subnet-2"}]


@pytest.mark.parametrize(
    ("found", "relation", "text", "holds"),
    [
        (True, "equal to", "true", True),
        (1, "equal to", "true", False),
        ("2", "equal to", "2", True),
        ("1.1", "equal to", "1.10", False),
        ("500m", "equal to", "0.5", True),
        ("10m", "other than", "0.01", False),
        (["True"], "equal to", "True", True),
        (["True", "False"], "equal to", "True", False),
        ([], "equal to", "True", False),
        (["2", "3"], "at least", "2", True),
        (None, "other than", "x", False),
        (["True"], "other than", "True", False),
        (["False"], "other than", "True", True),
        ([], "other than", "True", False),
        (False, "other than", "False", False),
        ("1Gi", "at least", "1000Mi", True),
        (None, "at most", "1", False),
        (["ab"], "containing", "a", False),
    ],
)
def test_relations(found, relation, text, holds):
    assert RELATIONS[relation](found, text) == holds


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer s3cr3t-s3cr3t",
        "password=s3cr3t-s3cr3t",
        "SECRET_KEY=s3cr3t-s3cr3t",
        "license_key: s3cr3t-s3cr3t",
        "AccountKey=s3cr3t-s3cr3t;",
        "https://blob.example/x?sig=s3cr3t-s3cr3t",
        "Authorization: Basic s3cr3t-s3cr3t",
        "agent --token s3cr3t-s3cr3t",
        '"api_key": "s3cr3t-s3cr3t"',
        "https://bob:s3cr3t@registry.example/v2",
        "eyJs3cr3ts3cr3t.abc.def",
        "-----BEGIN EC PRIVATE KEY-----\ns3cr3t\n-----END EC PRIVATE KEY-----",
    ],
)
def test_credentials_are_scrubbed(text):
    assert "s3cr3t" not in scrubbed(text)
