"""A rule that protects objects from deletion never gets to keep a disk or a pod of kubevet's."""

import time

import pytest
from sites import new_site, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import PROBE, RUN

PROTECTION = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: protection}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ["", apps, karpenter.sh]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [%s, configmaps]
  validations:
    - {expression: "oldObject.kind != 'ConfigMap' && (%s)", message: it is protected}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: protection}
spec:
  policyName: protection
  validationActions: [Deny]
  matchResources: {objectSelector: {matchExpressions: [{key: kubevet.dev/run, operator: Exists}]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: canary, namespace: default, labels: {kubevet.dev/run: none}}
"""
STATEFUL = """
Feature: Disks
  Scenario: It has one
    Given a stateful workload is running with 1 replica
"""
FROM_A_MANIFEST = """
Feature: Ours
  Scenario: It runs
    When the manifest "web.yaml" is started as the workload
    Then the workload runs
"""
PROTECTED = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {protected: "true"}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: web}]}
"""


def protect(site, resource, unless="false"):
    *_, canary = site.create(PROTECTION % (resource, unless))

    deadline = time.monotonic() + 60
    with pytest.raises(ApiError, match="it is protected"):  # No object shows that it is in force.
        while time.monotonic() < deadline:
            site.client.delete(canary, dry_run=True)


@pytest.mark.long
def test_no_volume_is_made_whose_claim_could_not_be_deleted(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        protect(site, "persistentvolumeclaims")
        volumes = Informer(site.client, kinds.VOLUME)
        before, suite = {each.name for each in volumes()}, own_suite(tmp_path, STATEFUL)
        for _ in range(2):
            result = site.run(cwd=suite).ends(3).only
            assert result.status == "skipped"
            assert "could never be deleted" in result.message and "protection" in result.message
        assert {each.name for each in volumes.ever()} == before
        (probe,) = site.client.each(kinds.VOLUME_CLAIM, labels=RUN)
        assert PROBE in probe.labels and probe.status["phase"] == "Pending"
        volumes.stop()


@pytest.mark.long
def test_a_rule_that_protects_only_bound_claims_keeps_no_second_volume(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        protect(site, "persistentvolumeclaims", unless="oldObject.status.phase != 'Bound'")
        suite = own_suite(tmp_path, STATEFUL)
        assert site.run("-Dtimeouts.teardown=20s", cwd=suite).wait().run.leftovers
        result = site.run(cwd=suite).ends(3).only
        assert "could never be deleted" in result.message and "protection" in result.message
        assert len([*site.client.each(kinds.VOLUME_CLAIM, labels=RUN)]) == 1


@pytest.mark.long
def test_a_rule_that_exempts_the_controllers_is_not_in_the_way(tmp_path):
    with new_site(platform="eks-karpenter") as site:
        # The lab's controllers are the same user as kubevet, but they delete whole collections.
        protect(site, "persistentvolumeclaims", unless="!has(request.name) || request.name == ''")
        site.run(cwd=own_suite(tmp_path, STATEFUL)).passes()
        assert [*site.client.each(kinds.NAMESPACE, labels=RUN)] == []


@pytest.mark.long
def test_a_workload_that_could_not_expire_is_ended_at_once(tmp_path):
    with new_site(platform="k3s") as site:
        protect(site, "deployments", unless="!('protected' in oldObject.metadata.labels)")
        (own_suite(tmp_path, FROM_A_MANIFEST) / "web.yaml").write_text(PROTECTED)
        result = site.run("-Dtimeouts.teardown=8s", cwd=tmp_path).wait().only
        assert (result.status, "could never expire" in result.message) == ("skipped", True)
        assert [*site.client.each(kinds.POD, labels=f"{RUN},app=web")] == []


IN_A_POOL = """
Feature: Pools
  Scenario: It has one
    Given an empty pool that keeps empty machines
    And a stateful workload is running with 1 replica
    Then the Namespace "default" keeps "kind" equal to "Namespace"
"""


@pytest.mark.long
@pytest.mark.parametrize("kind", [kinds.NAMESPACE, kinds.NODE_POOL], ids=lambda kind: kind.name)
def test_a_rule_that_keeps_namespaces_or_pools_gets_one_that_is_empty(tmp_path, kind):
    with new_site(platform="eks-karpenter") as site:
        protect(site, kind.plural)
        suite, node_claims = own_suite(tmp_path, IN_A_POOL), Informer(site.client, kinds.NODE_CLAIM)
        for _ in range(2):
            result = site.run(cwd=suite).ends(3).only
            assert f"its {kind.name} could never be deleted" in result.message
        assert len([*site.client.each(kind, labels=RUN)]) == 1
        assert [each for each in node_claims.ever() if RUN in each.labels] == []
        node_claims.stop()


@pytest.mark.long
@pytest.mark.parametrize("resource", ["namespaces", "nodepools"])
def test_what_comes_to_be_protected_keeps_no_pod_disk_or_node(tmp_path, resource):
    with new_site(platform="eks-karpenter") as site:
        run = site.run("-Dhold.quiet=100s", cwd=own_suite(tmp_path, IN_A_POOL))
        run.says("checking that it stays so")
        protect(site, resource)
        run.process.terminate()
        assert "until a rule lets it go" in run.ends(143).output
        assert run.run.leftovers
        for kind in (kinds.VOLUME_CLAIM, kinds.NODE_CLAIM):
            assert [*site.client.each(kind, labels=RUN)] == []
