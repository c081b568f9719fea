"""Security groups under the CNI's settings, and on EKS Auto Mode."""

import pytest
from sites import CLOUD, kubevet, named

from kubevet.cluster import kinds
from kubevet.lab import catalog
from kubevet.settings import validate

COLD = named("Many selected pods")
AUTO = "-Dlab.platform=eks-auto", f"-Dsecurity_groups.ids={','.join(catalog.POD_GROUPS)}"
SMOKE = "--tags=@smoke and @security-groups"


def cni(site):
    return site.client.find(kinds.DAEMON_SET, "aws-node", "kube-system")


def set_cni(site, demux="true", **variables):
    spec = cni(site).spec["template"]["spec"]
    spec["initContainers"][0]["env"][0]["value"] = demux
    variables = {"ENABLE_POD_ENI": "true"} | variables
    spec["containers"][0]["env"] = [{"name": k, "value": v} for k, v in variables.items()]
    return site.client.patch(cni(site), {"spec": {"template": {"spec": spec}}}).spec


@pytest.mark.long
def test_switching_the_cni_on_causes_no_red_and_is_undone(site):
    before = set_cni(site, "false", ENABLE_POD_ENI="false")
    assert not any("To check more" in note for note in site.run(COLD).passes().only.notes)
    assert cni(site).spec == before


@pytest.mark.long
@pytest.mark.parametrize(("mode", "weaker"), [("strict", True), ("standard", False)])
def test_a_teams_cni_that_drops_tcp_probes_is_said_and_not_red(site, mode, weaker):
    set_cni(site, "false", POD_SECURITY_GROUP_ENFORCING_MODE=mode)
    notes = site.run(COLD, named("Nothing reaches"), "--jobs=2").passes().run.scenarios[0].notes
    assert any("DISABLE_TCP_EARLY_DEMUX is off" in note for note in notes) == weaker


@pytest.mark.long
def test_what_fails_without_the_groups_too_is_not_blamed_on_them(site):
    set_cni(site, NETWORK_POLICY_ENFORCING_MODE="strict")
    names, visit = site.run(COLD, named("Nothing reaches"), "--jobs=2").ends(3).run.scenarios
    assert "inconclusive, since a pod without the groups cannot resolve" in names.message
    assert "inconclusive, since the pod without the group was not reached" in visit.message


@pytest.mark.long
def test_auto_modes_own_kind_is_judged_by_the_same_features():
    more = [f"closed={catalog.CLOSED_GROUP}", f"target={next(iter(catalog.GUARDED))}"]
    settings = *AUTO, *(f"-Dsecurity_groups.{each}" for each in more), CLOUD
    settings += ("-Dtimeouts.max=2m",)
    selection = "--tags=@security-groups and not @upgrade"
    scenarios = kubevet("run", selection, "--jobs=6", *settings).ends(0).run.scenarios
    skipped = [each.message for each in scenarios if each.status != "passed"]
    assert (len(scenarios), len(skipped)) == (18, 10)
    assert all("on EKS Auto Mode" in each or "no Amazon VPC CNI" in each for each in skipped)


@pytest.mark.long
@pytest.mark.parametrize(
    ("selection", "setting", "link"),
    [
        (SMOKE, "security_groups.ids=sg-0unknown", "policy-resolved"),
        (SMOKE, f"security_groups.ids=sg-0unknown,{catalog.POD_GROUPS[0]}", "policy-resolved"),
        (SMOKE, "fault=policy-seen-late", "interface-requested"),
        (SMOKE, "fault=interface-never-attached", "interface-attached"),
        (named("The cloud shows"), "fault=other-groups-in-cloud", "interface-as-promised"),
    ],
)
def test_a_broken_auto_mode_is_red(selection, setting, link):
    settings = *AUTO, f"-D{setting}", CLOUD, "-Dtimeouts.max=20s"
    assert kubevet("run", selection, *settings).ends(1).only.diagnosis.broken.name == link


def test_the_cni_is_not_restarted_for_nodes_that_can_have_no_trunk(bare):
    bare.daemon_set("aws-node", "cni")
    settings = {"allow": "cni", "security_groups": {"ids": "sg-0a"}}
    bare.node("burstable", {"node.kubernetes.io/instance-type": "t3.large"})
    assert "trunk" in bare.plan("requires.pod-eni", **settings).skip
    bare.node("regular", {"node.kubernetes.io/instance-type": "trn1.2xlarge"})
    assert bare.plan("requires.pod-eni", **settings).skip == ""


def test_traffic_into_a_pod_needs_two_nodes(bare):
    bare.daemon_set("aws-node", "cni")
    settings = {"allow": "cni", "security_groups": {"ids": "sg-0a", "closed": "sg-0b"}}
    bare.node("one")
    assert "two nodes" in bare.plan("requires.closed-group", **settings).skip
    bare.node("two")
    assert bare.plan("requires.closed-group", **settings).skip == ""


def test_a_target_may_be_an_ipv6_address():
    written = {"security_groups": {"target": "[2001:db8::1]:5432"}}
    assert validate(written).security_groups.target == "[2001:db8::1]:5432"


@pytest.mark.long
@pytest.mark.parametrize(("platform", "offers"), [("eks-node-groups", 0), ("eks-karpenter", 1)])
def test_only_with_the_nodes_own_groups_is_a_setting_offered(platform, offers):
    result = kubevet("run", SMOKE, f"-Dlab.platform={platform}").passes().only
    assert len(result.offers) == offers, result.notes
