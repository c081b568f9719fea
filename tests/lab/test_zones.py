"""The stand-ins' decisions about zones, spreading and static NodePools."""

import pytest

from kubevet.cluster import kinds
from kubevet.cluster.names import HOSTNAME
from kubevet.cluster.selectors import PREFERRED, REQUIRED
from kubevet.lab.catalog import ZONE_LABEL, ZONES
from kubevet.lab.standins import fitting, provisioner, static_pools

A, B, C = ZONES["aws"]
WEB = {"labelSelector": {"matchLabels": {"app": "web"}}}


def pool(*zones, **spec):
    requirements = [{"key": ZONE_LABEL, "operator": "In", "values": [*zones]}] if zones else []
    template = {"nodeClassRef": {"kind": "EC2NodeClass", "name": "c"}, "requirements": requirements}
    spec["template"] = {"spec": template}
    return kinds.NODE_POOL({"metadata": {"name": "p"}, "spec": spec})


def web(count, **spec):
    metadata = {"name": "web", "labels": {"app": "web"}}
    return [kinds.POD({"metadata": metadata, "spec": spec}) for _ in range(count)]


def spread(key, when="DoNotSchedule"):
    rule = WEB | {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": when}
    return {"topologySpreadConstraints": [rule]}


def apart(key, *, preferred=False):
    term = WEB | {"topologyKey": key}
    rules = {PREFERRED: [{"podAffinityTerm": term}]} if preferred else {REQUIRED: [term]}
    return {"affinity": {"podAntiAffinity": rules}}


@pytest.mark.parametrize(
    ("spec", "zones", "launched"),
    [
        ({}, (), [(A, 4)]),
        ({}, (C,), [(C, 4)]),
        ({"nodeSelector": {ZONE_LABEL: B}}, (), [(B, 4)]),
        ({"nodeSelector": {ZONE_LABEL: B}}, (A, C), []),
        (spread(ZONE_LABEL), (), [(A, 2), (B, 1), (C, 1)]),
        (spread(ZONE_LABEL), (B, C), [(B, 2), (C, 2)]),
        (spread(HOSTNAME, "ScheduleAnyway"), (A,), [(A, 1)] * 4),
        (apart(ZONE_LABEL), (), [(A, 1), (B, 1), (C, 1)]),
        (apart(ZONE_LABEL, preferred=True), (), [(A, 2), (B, 1), (C, 1)]),
    ],
)
def test_karpenter_launches_where_four_pods_may_run(spec, zones, launched):
    planned = provisioner.launches(web(4, **spec), [pool(*zones)], {})
    assert [(each.zone, len(each.pods)) for each in planned] == launched


@pytest.mark.parametrize(
    "spec", [spread(HOSTNAME, "ScheduleAnyway"), apart(HOSTNAME, preferred=True)]
)
@pytest.mark.parametrize("preferences", [False, True])
def test_a_preference_prevents_a_merge_only_where_it_is_heeded(spec, preferences):
    staying, moving = web(2, **spec)
    node = fitting.Bin("n", {}, [], {"pods": 10}, [staying])
    assert (fitting.place(moving, [node], preferences=preferences) is None) == preferences


@pytest.mark.parametrize(
    ("spec", "staying", "terminating", "missing"),
    [
        ({"replicas": 3}, 1, 0, 2),
        ({"replicas": 1}, 3, 0, -2),
        ({"replicas": 2}, 1, 1, 1),
        ({"replicas": 2, "limits": {"nodes": "2"}}, 1, 1, 0),
    ],
)
def test_a_static_pool_keeps_its_replicas_within_its_limit(spec, staying, terminating, missing):
    metadata = [{}] * staying + [{"deletionTimestamp": "2026-01-01T00:00:00Z"}] * terminating
    node_claims = [kinds.NODE_CLAIM({"metadata": each}) for each in metadata]
    assert static_pools.missing(pool(**spec), node_claims) == missing
