"""What a pod's report says of its driver and of its GPU's health."""

import pytest

from kubevet.accelerators import fitness
from kubevet.cluster import kinds


def pod_that_reported(probe, words):
    ended = {"terminated": {"exitCode": 0, "message": f"{probe}: {words}"}}
    status = {"initContainerStatuses": [{"name": probe, "state": ended}]}
    return kinds.POD({"metadata": {"name": "p"}, "spec": {"nodeName": "n"}, "status": status})


@pytest.mark.parametrize(
    ("seen", "advertised", "least", "wrong"),
    [
        ("580.95.05", "580.95.5", "580", None),
        ("580.95.05", "", "570.200", None),
        ("550.120", "550.120.0", "550.90", None),
        ("550.90.07", "550.90.07", "550.120", "gpu.min_driver is 550.120"),
        ("580.95.05", "580.65.06", None, "node n advertises 580.65.06"),
        ("", "", None, "sees no driver"),
    ],
)
def test_drivers_are_compared_as_numbers(seen, advertised, least, wrong):
    found = fitness.wrong_driver(pod_that_reported("driver", seen), advertised, least)
    assert found.endswith(wrong) if wrong else found is None


@pytest.mark.parametrize(
    "labels",
    [
        {"cuda.driver-version.full": "580.95.05"},
        {"cuda.driver.major": "580", "cuda.driver.minor": "95", "cuda.driver.rev": "05"},
    ],
)
def test_the_labels_of_old_and_new_feature_discovery_are_read(labels):
    metadata = {"name": "n", "labels": {f"nvidia.com/{k}": v for k, v in labels.items()}}
    assert fitness.advertised_driver(kinds.NODE({"metadata": metadata}), []) == "580.95.05"


@pytest.mark.parametrize(
    ("words", "ailments"),
    [
        ("ecc=0 remap=No remap-failure=No slowdown=NotActive", []),
        ("ecc= remap= remap-failure= slowdown=NotActive", []),
        ("ecc=10 remap=No", ["uncorrected memory errors (10)"]),
        ("remap=Yes slowdown=Active", ["a pending row remap", "a hardware slowdown"]),
    ],
)
def test_a_sign_that_is_not_reported_is_no_ailment(words, ailments):
    assert fitness.ailments(pod_that_reported("health", words)) == ailments
