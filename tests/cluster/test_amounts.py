from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubevet.cluster.kinds import POD
from kubevet.cluster.quantities import GI, MI, quantity, threshold_bytes
from kubevet.errors import KubevetError

SUFFIXES = {
    **{name: Fraction(1000) ** n for n, name in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{name}i": 1024**n for n, name in enumerate("KMGTPE", 1)},
    "e3": 1000,
    "E-2": Fraction(1, 100),
}


@given(st.decimals(0, 9999, places=3), st.sampled_from(list(SUFFIXES)))
def test_quantities_are_exact(number, suffix):
    assert Fraction(quantity(f"{number}{suffix}")) == Fraction(number) * SUFFIXES[suffix]


@pytest.mark.parametrize("text", ["", "Mi", "1MB", "1mi", "1,5", "half"])
def test_what_is_no_quantity(text):
    with pytest.raises(KubevetError, match="not a Kubernetes quantity"):
        quantity(text)


@pytest.mark.parametrize(
    ("threshold", "expected"), [("100Mi", 100 * MI), ("12.5%", GI), ("0%", 0), ("100%", 0)]
)
def test_eviction_thresholds(threshold, expected):
    assert threshold_bytes(threshold, 8 * GI) == expected


def asks(cpu, **others):
    return {"resources": {"requests": {"cpu": cpu, **others}}}


def sidecar(cpu):
    return asks(cpu) | {"restartPolicy": "Always"}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"containers": [{}]}, {}),
        ({"containers": [asks("100m"), asks(0.2, memory="1Mi")]}, {"cpu": "0.3", "memory": MI}),
        (
            {
                "containers": [
                    {"resources": {"requests": {"cpu": 1}, "limits": {"cpu": 2, "gpu": 1}}}
                ]
            },
            {"cpu": 1, "gpu": 1},
        ),
        (
            {"initContainers": [asks(3), asks(2)], "containers": [asks(1, memory=5)]},
            {"cpu": 3, "memory": 5},
        ),
        ({"initContainers": [sidecar(1), sidecar(2)], "containers": [asks(4)]}, {"cpu": 7}),
        ({"initContainers": [sidecar(1), asks(5)], "containers": [asks(1)]}, {"cpu": 6}),
        ({"initContainers": [asks(5), sidecar(1)], "containers": [asks(1)]}, {"cpu": 5}),
        (
            {"overhead": {"cpu": 1}, "initContainers": [asks(3)], "containers": [asks(1)]},
            {"cpu": 4},
        ),
        (
            asks(4) | {"overhead": {"cpu": 1}, "containers": [asks(1, memory=5)]},
            {"cpu": 5, "memory": 5},
        ),
    ],
    ids=[
        "nothing",
        "containers add up",
        "a limit stands in for a request",
        "init containers run one by one",
        "sidecars keep running",
        "an init container beside a sidecar",
        "an init container before a sidecar",
        "overhead comes on top",
        "the pod's own request wins",
    ],
)
def test_what_a_pod_requests(spec, expected):
    assert POD({"spec": spec}).requests == {name: Decimal(n) for name, n in expected.items()}
