"""The prediction that a workload comes back, against what happens once its node is deleted."""

import re

import pytest
from comeback_cases import CASES
from either_karpenter import REAL, site_with
from sites import named

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL, ZONE

HOME = "shop"
NOT_MODELLED = ("old-label-for-arch", "spot-no-more")
"""The stand-in knows no beta label, and no pod can choose its capacity type there."""


def pool_of(case, name, labels=(), limits=(), node_class="default", **spec):
    """Its budget of none keeps the node until the test deletes it."""
    reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": node_class}
    template = {
        "metadata": {"labels": {"case": case.name, **dict(labels)}},
        "spec": {"nodeClassRef": reference, "requirements": [], **spec},
    }
    disruption = {"consolidateAfter": "Never", "budgets": [{"nodes": "0"}]}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": template, "limits": dict(limits), "disruption": disruption},
    }


def objects_of(case):
    def made(kind, **body):
        metadata = {"name": case.name} | ({"namespace": HOME} if kind.namespaced else {})
        return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **body}

    main = {"name": "main", "image": "registry.lab.invalid/web:1"}
    pod = case.pod | {
        "terminationGracePeriodSeconds": 0,
        "containers": [main | {"resources": {"requests": case.requests}}],
        "nodeSelector": {"case": case.name} | case.pod.get("nodeSelector", {}),
    }
    if "priorityClassName" in pod:
        yield made(kinds.PRIORITY_CLASS, value=1)
    if "runtimeClassName" in pod:
        yield made(kinds.RUNTIME_CLASS, handler="runc")
    if "serviceAccountName" in pod:
        yield made(kinds.SERVICE_ACCOUNT)
    if case.volume_in:
        common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        zone = {"key": ZONE, "operator": "In", "values": [case.volume_in]}
        disk = {
            "capacity": {"storage": "1Gi"},
            "hostPath": {"path": "/tmp"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
        }
        yield made(kinds.VOLUME, spec=common | disk)
        size = {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": case.name}
        yield made(kinds.VOLUME_CLAIM, spec=common | size)
        pod["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": case.name}}]
    labels = {"case": case.name}
    template = {"metadata": {"labels": labels}, "spec": pod}
    yield made(kinds.DEPLOYMENT, spec={"selector": {"matchLabels": labels}, "template": template})


def placed(pods):
    return {pod.labels["case"]: pod.node for pod in pods if pod.node and not pod.terminating}


def change(site, case):
    site.client.apply(pool_of(case, case.name, **case.before | case.after))
    if case.spare is not None:
        site.client.apply(pool_of(case, f"{case.name}-spare", **case.spare))
    for kind in (each for each in kinds.KNOWN.values() if each.name == case.loses):
        site.client.delete(site.client.find(kind, case.name, HOME))


def have_settled(pools):
    return all(pool.condition("Ready").status == str(pool.name != "class-gone") for pool in pools)


def refused(site):
    """The cases for which the ReplicaSet or Karpenter has said that there will be no pod."""

    def said(events):
        refusals = (
            e for e in events if e.reason == "FailedCreate" or (e.warning and e.from_karpenter)
        )
        return {re.sub(r"-[a-z0-9]{7,10}(-\w{5})?$", "", e.subject["name"]) for e in refusals}

    return said(site.client.each(kinds.EVENT, HOME))


@pytest.mark.long
@pytest.mark.parametrize("karpenter", [REAL, "stand-in"])
@pytest.mark.parametrize("half", [0, 1])
def test_the_prediction_is_what_happens(karpenter, half, tmp_path):
    cases = [c for c in CASES[half::2] if karpenter == "real" or c.name not in NOT_MODELLED]
    names, returning = {c.name for c in cases}, {c.name for c in cases if not c.why_not}
    with site_with(karpenter, tmp_path) as site:
        for case in cases:
            site.client.apply(pool_of(case, case.name, **case.before))
        site.until(kinds.NODE_POOL, lambda pools: all(pool.ready for pool in pools))
        for manifest in (each for case in cases for each in objects_of(case)):
            site.client.create(manifest)
        site.until(kinds.POD, lambda pods: placed(pods).keys() == names, HOME, labels="case")
        site.until(kinds.NODE_CLAIM, lambda claims: all(each.ready for each in claims))
        old = {*placed(site.client.each(kinds.POD, HOME, labels="case")).values()}
        for case in cases:
            change(site, case)
        site.until(kinds.NODE_POOL, have_settled)

        predicted = site.run(named("Every running workload has somewhere to go")).ends(1).only
        site.client.send("DELETE", kinds.EVENT.path(HOME))
        for node_claim in site.client.each(
            kinds.NODE_CLAIM, labels=f"{POOL} in ({','.join(names)})"
        ):
            site.client.delete(node_claim)
        site.until(kinds.NODE, lambda nodes: not old & {node.name for node in nodes})
        site.until(kinds.POD, lambda pods: placed(pods).keys() >= returning, HOME, labels="case")
        site.until(kinds.EVENT, lambda _: refused(site) >= names - returning, HOME)
        assert placed(site.client.each(kinds.POD, HOME, labels="case")).keys() == returning

    assert {*predicted.objects} == {f"Deployment {HOME}/{name}" for name in names - returning}
    # Only another case's node could show that the new family has a type that is large enough.
    assert {*re.findall(f"{HOME}/(\\S+)", str(predicted.weaknesses))} <= {"other-family"}
    for case in (each for each in cases if each.why_not):
        (line,) = re.findall(f"{HOME}/{case.name} could not come back: .*", predicted.message)
        assert case.why_not in line.partition("(nor would")[0]
