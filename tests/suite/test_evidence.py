"""Clusters on which a scenario must not pass, though nothing that it waits for is missing."""

import pytest
from sites import kubevet, named, new_site, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.names import NOT_READY
from kubevet.lab import catalog
from kubevet.lab.standins import cloud
from kubevet.lab.standins.node_claims import UNREGISTERED

GROUPS_SMOKE = "--tags=@smoke and @security-groups"
STEPS = """
from behave import when

from kubevet.cluster import kinds
from kubevet.scenario import Every, checks, sandbox
from kubevet.scenario.workloads import MAIN


@when("someone evicts a pod that has no controller")
def evict(context):
    box = sandbox(context)
    (pod,) = box.apply("pod", name=MAIN)
    box.client.evict(pod)


@when("another team makes the group grow")
def grow(context):
    box = sandbox(context)
    alone = [  # On a second try too, where the first one's pod has a machine already.
        {"topologyKey": "kubernetes.io/hostname", "namespaceSelector": {},
         "labelSelector": {"matchLabels": labels}}
        for labels in ({"app": "workload"}, {"grows": "it"})
    ]
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": alone}
    spec = {
        "nodeSelector": {"eks.amazonaws.com/nodegroup": "workers"},
        "affinity": {"podAntiAffinity": apart},
        "containers": [{"name": "main", "image": "theirs"}],
    }
    metadata = {"name": box.name, "namespace": "shop", "labels": {"grows": "it"}}
    box.client.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    box.eventually(box.named(kinds.POD, box.name, "shop"), Every(checks.healthy()), within="start")
"""
FEATURE = """Feature: F
  Scenario: Grown
    Given the team's autoscaled group of machines
    When a workload needs a machine that the group does not have yet
    Then the workload runs
    When another team makes the group grow
    And the workload is removed
    Then the group is back to its former size

  Scenario: No pool
    Given NVIDIA GPU machines
    And a workload is running with 1 replica
    Then its machine is given back

  Scenario: Deleted
    Given machines for ordinary workloads
    When someone evicts a pod that has no controller
    Then the workload runs
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return own_suite(tmp_path_factory.mktemp("suite"), FEATURE, steps_grow=STEPS)


@pytest.mark.long
def test_a_group_that_has_grown_is_not_back_to_its_former_size(site, suite):
    scenario = site.run(named("Grown"), "-Dtimeouts.group_scale_down=4s", cwd=suite).ends(3).only
    for pod in site.client.each(kinds.POD, "shop", labels="grows=it"):
        site.client.delete(pod)
    assert scenario.message.startswith("inconclusive, since Pod shop/kubevet-")


def test_a_pod_that_nothing_replaces_is_not_waited_for(site, suite):
    message = site.run(named("Deleted"), cwd=suite).ends(1).only.message
    assert "as waiting cannot help" in message
    assert "pod workload was deleted, with DisruptionTarget=True (EvictionByEvictionAPI" in message


def test_no_pod_can_land_on_a_labs_node_just_as_karpenter_registers_it(site):
    """The taint controller could delete such a pod, since its view of the node may be older."""

    def has_both_not_ready_taints(nodes):
        return sum(taint["key"] == NOT_READY for taint in nodes[0].taints) == 2

    machine = cloud.Machine(catalog.TYPES["m5.large"], taints=[UNREGISTERED])
    site.client.create(cloud.node_manifest(machine, site.client.version, "joining"))
    (node,) = site.until(kinds.NODE, has_both_not_ready_taints, fields="metadata.name=joining")
    site.client.delete(node)
    assert node.condition("Ready").reason == "KubeletNotReady"


def test_giving_back_a_machine_of_no_pool_is_a_clear_error(site, suite):
    message = site.run(named("No pool"), cwd=suite).ends(1).only.message
    assert "needs an earlier step that sets up nodes that are given back" in message


@pytest.mark.long
def test_a_machine_that_goes_by_our_own_expiry_was_not_given_back():
    words = ["-Dfault=empty-nodes-stay", "-Dtimeouts.scale_down=45s", "-Dlifetime=12s"]
    scenario = kubevet("run", "--tags=@smoke and @autoscaler-cleanup", *words).ends(3).only
    assert "its objects expired after 12s" in scenario.message


@pytest.mark.long
def test_lost_events_are_inconclusive_and_red_where_the_capability_is_expected():
    with new_site() as site:
        site.create("""
            apiVersion: admissionregistration.k8s.io/v1
            kind: ValidatingAdmissionPolicy
            metadata: {name: lose}
            spec:
              matchConstraints:
                resourceRules:
                  - {apiGroups: [""], apiVersions: [v1], resources: [events], operations: [CREATE]}
              validations: [{expression: "object.reason != 'SecurityGroupRequested'"}]
        """)
        site.create("""
            {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
             metadata: {name: lose}, spec: {policyName: lose, validationActions: [Deny]}}
        """)
        words = [GROUPS_SMOKE, "-Dtimeouts.reaction=8s"]
        done = site.run(*words).ends(3)
        assert (done.only.skip_kind, "never came" in done.only.message) == ("inconclusive", True)
        assert site.run(*words, "-Dexpect=pod-eni").ends(1).only.status == "failed"


@pytest.mark.long
def test_a_missing_vpc_webhook_is_named():
    with new_site() as site:
        path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
        site.client.send("DELETE", f"{path}/vpc-resource-mutating-webhook")
        diagnosis = site.run(GROUPS_SMOKE, "-Dtimeouts.reaction=5s").ends(1).only.diagnosis
    assert diagnosis.broken.name == "interface-requested"
    assert "Look at vpc-resource-mutating-webhook" in diagnosis.advice


@pytest.mark.long
def test_fixed_gpus_that_others_hold_are_inconclusive(site):
    (theirs,) = site.create("""
        {apiVersion: v1, kind: Pod, metadata: {name: training, namespace: shop},
         spec: {nodeName: aks-gpu-1,
                containers: [{name: main, image: i, resources: {limits: {nvidia.com/gpu: 4}}}]}}
    """)
    done = site.run(named("A calculation on an Azure"), "-Dtimeouts.reaction=1s").ends(3)
    site.client.delete(theirs)
    assert "pods such as shop/training hold the nvidia.com/gpu" in done.only.message
