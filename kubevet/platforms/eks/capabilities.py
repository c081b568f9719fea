"""The capabilities that only EKS has."""

import re
from itertools import islice

from kubevet.cluster import kinds
from kubevet.discovery.facts import ClusterFacts, linux_nodes
from kubevet.errors import Absent, NotAllowed
from kubevet.planning import capabilities
from kubevet.planning.plan import WHOLE_CLUSTER, Needs, capability
from kubevet.platforms.eks import auto_groups, cni
from kubevet.platforms.eks.names import AUTO_CLASS, COMPUTE_TYPE, EC2_CLASS, GROUP_POLICY


@capability("ec2")
def ec2(needs: Needs) -> None:
    if needs.facts.provider.node_class not in (EC2_CLASS, AUTO_CLASS):
        raise Absent("it needs Karpenter's AWS provider (an EC2NodeClass), or EKS Auto Mode")
    capabilities.karpenter(needs)


@capability("amd-image")
def amd_image(needs: Needs) -> None:
    needs.setting("amd.ami")
    needs.setting("amd.user_data")


@capability("gaudi-image")
def gaudi_image(needs: Needs) -> None:
    needs.setting("gaudi.ami")


@capability("private-subnets")
def private_subnets(needs: Needs) -> None:
    section = "gpu" if needs.facts.settings.gpu.node_class else "machines"
    terms = needs.facts.node_class(section=section).spec.get("subnetSelectorTerms", [])
    if not any("tags" in term for term in terms):
        needs.setting("efa.subnets")


@capability("pod-eni")
def pod_eni(needs: Needs) -> None:
    facts = needs.facts
    if auto_groups.in_use(facts):
        auto_groups.require(facts)
    elif not facts.client.serves(GROUP_POLICY):
        raise Absent("the cluster has no SecurityGroupPolicy kind, which EKS provides")
    else:
        is_on = cni.pod_eni_is_on(facts.client)
        _require_trunks(facts)
        if not is_on:
            facts.require("cni", cni.WHY_OPT_IN)
            needs.rights("cni")
            needs.plan.holds.add(WHOLE_CLUSTER)
    facts.security_groups()
    (ec2 if facts.can_launch() else capabilities.linux)(needs)


def _require_trunks(facts: ClusterFacts) -> None:
    """Where there is no node to look at, the next one may have a trunk."""
    if facts.can_launch() or facts.pools or any(not g.example for g in facts.groups):
        return
    nodes = facts.client.each(kinds.NODE, labels=linux_nodes(facts.settings))
    able = (
        not re.match(r"t\d", node.instance_type) and node.labels.get(COMPUTE_TYPE) != "fargate"
        for node in nodes
    )
    if not any(able):
        raise Absent("none of its nodes can have a trunk interface, which the t family lacks")


@capability("vpc-controller")
def vpc_controller(needs: Needs) -> None:
    auto_groups.refuse(needs.facts, "its documents do not promise this")


@capability("two-security-groups")
def two_security_groups(needs: Needs) -> None:
    auto_groups.refuse(needs.facts, "a pod that two policies select is refused")
    if len(needs.facts.security_groups()) < 2:
        raise NotAllowed("it needs two security groups; set security_groups.ids")


@capability("guarded-target")
def guarded_target(needs: Needs) -> None:
    pod_eni(needs)  # first, since no setting helps a cluster that lacks it
    needs.setting("security_groups.ids")
    needs.setting("security_groups.target")


@capability("closed-group")
def closed_group(needs: Needs) -> None:
    facts = needs.facts
    pod_eni(needs)
    needs.setting("security_groups.closed")
    if not facts.can_grow():
        nodes = facts.client.each(kinds.NODE, labels=linux_nodes(facts.settings), limit=2)
        if len([*islice(nodes, 2)]) < 2:
            raise Absent("it needs two nodes, as groups may not apply to traffic within one")
