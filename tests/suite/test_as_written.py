"""A manifest's copy has room that the original may lack, which must not make it pass."""

import pytest
import yaml
from sites import new_site
from test_safe_copies import (
    APART,
    ONE_TO_A_HOST,
    OWN_POOL,
    SCALER,
    START,
    SYSTEM,
    outcomes,
    thing,
    web,
)

from kubevet.cluster import kinds
from kubevet.cluster.names import HOSTNAME
from kubevet.cluster.quotas import QUOTA
from kubevet.cluster.selectors import REQUIRED
from kubevet.planning.defaults import default_class_name
from kubevet.scenario.outliving import still_there

RESTART = f"{OWN_POOL}\n{START}\nWhen the workload is restarted"
DRAIN = f"""Given machines that may be disturbed\n{START}
When its machine is drained\nThen the workload runs"""


@pytest.fixture(scope="module")
def site():
    with new_site(platform="eks-karpenter") as site:
        yield site


def under_quota(site, namespace, objects, hard, **scope):
    site.client.create(thing("v1", "Namespace", namespace))
    quota = thing("v1", "ResourceQuota", spec={"hard": hard, **scope})
    moved = [
        each | {"metadata": each["metadata"] | {"namespace": namespace}}
        for each in (quota, *objects)
    ]
    site.client.create(moved[0])
    site.until(kinds.SERVICE_ACCOUNT, bool, namespace)
    site.until(QUOTA, lambda found: any(each.status.get("used") for each in found), namespace)
    return moved[1:]


def near(app):
    term = ONE_TO_A_HOST | {"labelSelector": {"matchLabels": {"app": app}}}
    return {"podAffinity": {REQUIRED: [term]}}


def test_a_quota_counts_all_that_the_real_release_would_take(site, tmp_path):
    site.client.create(thing("scheduling.k8s.io/v1", "PriorityClass", "gold", value=10))
    gold = {"scopeName": "PriorityClass", "operator": "In", "values": ["gold"]}
    for_gold = {"scopeSelector": {"matchExpressions": [gold]}}
    scaler = yaml.safe_load(SCALER)
    scaler["spec"]["minReplicas"] = 3
    limited = {"resources": {"requests": {"memory": "64Mi"}, "limits": {"memory": "1Gi"}}}
    disk = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Gi"}}}
    claims = [thing("v1", "PersistentVolumeClaim", name, spec=disk) for name in "ab"]
    usual = default_class_name(site.client.each(kinds.STORAGE_CLASS))
    of_class = f"{usual}.storageclass.storage.k8s.io/requests.storage"
    ports = {"type": "NodePort", "ports": [{"port": 80}]}
    services = [thing("v1", "Service", name, spec=ports) for name in "ab"]
    quotas = {
        "class": ([web(replicas=3, priorityClassName="gold")], {"pods": 2}, for_gold),
        "other-class": ([web(replicas=2)], {"pods": 1}, for_gold),
        "lasting": ([web(replicas=3)], {"pods": 2}, {"scopes": ["NotTerminating"]}),
        "minimum": ([web(), scaler], {"pods": 2}, {}),
        "limits": ([web(replicas=3, container=limited)], {"limits.memory": "2Gi"}, {}),
        "disks": ([web(), *claims], {of_class: "3Gi"}, {}),
        "ports": ([web(), *services], {"services.nodeports": 1}, {}),
        "count": ([web(), web("api")], {"count/deployments.apps": 1}, {}),
    }
    cases = {
        name: (START, under_quota(site, name, objects, hard, **scope))
        for name, (objects, hard, scope) in quotas.items()
    }
    results = outcomes(site, tmp_path, cases)
    assert results.pop("other-class").status == "passed"
    for name, each in results.items():
        (exceeded,) = quotas[name][1]
        assert (each.status, f"{exceeded} left" in each.message) == ("failed", True), each


@pytest.mark.long
def test_a_restart_or_a_move_needs_room_as_the_workload_is_written(site, tmp_path):
    one_by_one = web(replicas=2)
    one_by_one["spec"]["strategy"] = {"rollingUpdate": {"maxUnavailable": 1}}
    node = next(site.client.each(kinds.NODE, labels="eks.amazonaws.com/nodegroup=system"))
    apart = web(replicas=2, nodeSelector=SYSTEM, affinity=APART)
    cases = {
        "full": (RESTART, under_quota(site, "full", [web(replicas=2)], {"pods": 2})),
        "roomy": (RESTART, under_quota(site, "roomy", [web(replicas=2)], {"pods": 3})),
        "one-by-one": (RESTART, under_quota(site, "one-by-one", [one_by_one], {"pods": 2})),
        "apart": (RESTART, [apart]),
        "pinned": (DRAIN, [web(nodeSelector={HOSTNAME: node.labels[HOSTNAME]})]),
        "named": (DRAIN, [web(nodeName=node.name)]),
        "free": (DRAIN, [web()]),
        "lonely": (f"{OWN_POOL}\n{START}", [web(affinity=near("gone"))]),
        "beside": (f"{OWN_POOL}\n{START}", [web(affinity=near("storefront"))]),
    }
    results = outcomes(site, tmp_path, cases)
    for name, words in {
        "full": "has 2 pods left, and the manifest needs 3",
        "apart": "leaves room for only 2 pod(s)",
        "lonely": "podAffinity that selects no pod",
    }.items():
        each = results.pop(name)
        assert (each.status, words in each.message) == ("failed", True), each
    assert {each.status for each in results.values()} == {"passed"}, results
    weaker = {name for name, each in results.items() if each.weaknesses}
    assert weaker == {"pinned", "named", "beside"}


def test_a_node_that_the_team_has_come_to_use_is_not_said_to_be_going(site):
    pod = site.until(kinds.POD, lambda pods: any(each.node for each in pods), "shop")[0]
    (line,) = still_there(site.client, [f"node/{pod.node}"], "some-run")
    assert "which is now the team's" in line


def test_what_is_deployed_must_allow_the_update_and_fixed_nodes_must_hold_it(site, tmp_path):
    def in_shop(obj):
        return obj | {"metadata": obj["metadata"] | {"namespace": "shop"}}

    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}
    binding = thing("rbac.authorization.k8s.io/v1", "RoleBinding", roleRef=role)
    frozen = thing("v1", "ConfigMap", immutable=True, data={"a": "b"})
    service = thing("v1", "Service", spec={"ports": [{"port": 80}]})
    rolling = web("rolling", replicas=0)
    for each in (binding, frozen, service, rolling):
        site.client.create(in_shop(each))
    recreated = web("rolling")
    recreated["spec"]["strategy"] = {"type": "Recreate"}
    hook = {"name": "it", "annotations": {"helm.sh/hook": "pre-install"}}
    changed = {
        "role": binding | {"roleRef": role | {"name": "edit"}},
        "frozen": frozen | {"data": {"a": "c"}},
        "headless": service | {"spec": service["spec"] | {"clusterIP": "None"}},
        "same": frozen,
        "hook": frozen | {"metadata": hook, "data": {"a": "c"}},
        "recreated": recreated,
    }
    cases = {name: (START, [web(), in_shop(each)]) for name, each in changed.items()}
    large = {"resources": {"requests": {"cpu": "1400m"}}}
    too_many = web(replicas=5, container=large, nodeSelector=SYSTEM)
    cases["fixed"] = f"{OWN_POOL}\n{START}", [too_many]
    results = outcomes(site, tmp_path, cases)
    assert "the size of its nodes leaves room for 4 of its 5 pods" in results.pop("fixed").message
    refused = {name for name, each in results.items() if "cannot replace" in each.message}
    assert refused == {"role", "frozen", "headless"}
    assert {results[name].status for name in results.keys() - refused} == {"passed"}
