"""The capabilities that only EKS has."""

import re
from collections.abc import Mapping

from kubevet.discovery.facts import ClusterFacts, matching
from kubevet.discovery.permissions import rights
from kubevet.errors import Absent, BeyondKubevet, NeedsSetting
from kubevet.planning import defaults
from kubevet.planning.capabilities import karpenter, linux
from kubevet.planning.needs import WHOLE_CLUSTER, Capability, Needs
from kubevet.planning.requirements import (
    require_basic_rights,
    require_opt_in,
    require_rights,
    require_setting,
)
from kubevet.platforms.eks import auto_groups, cni
from kubevet.platforms.eks.names import (
    AUTO_CLASS,
    COMPUTE_TYPE,
    CUSTOM_NETWORKING,
    EC2_CLASS,
    ENI_CONFIG,
    GROUP_POLICY,
)
from kubevet.platforms.eks.pod_groups import MOST_GROUPS, groups_for_pods, groups_of_nodes
from kubevet.settings import Settings

POLICY_EDITS = rights("patch", GROUP_POLICY.plural, GROUP_POLICY.group)
ENI_CONFIG_LIST = rights("list", ENI_CONFIG.plural, ENI_CONFIG.group)


def ec2(needs: Needs) -> None:
    if needs.facts.provider.node_class not in (EC2_CLASS, AUTO_CLASS):
        raise Absent("it needs Karpenter's AWS provider (an EC2NodeClass), or EKS Auto Mode")
    karpenter(needs)


def pod_eni(needs: Needs) -> None:
    facts, settings = needs.facts, needs.settings
    if auto_groups.in_use(facts):
        auto_groups.require(facts)
    elif not facts.inventory.serves(GROUP_POLICY):
        raise Absent("the cluster has no SecurityGroupPolicy kind, which EKS provides")
    else:
        is_on = cni.pod_eni_is_on(facts.inventory)
        _require_trunks(facts, settings)
        if not is_on:
            require_opt_in(settings, "cni", cni.WHY_OPT_IN)
            require_rights(facts, "cni")
            needs.locks.add(WHOLE_CLUSTER)
    groups_for_pods(facts, settings)
    if defaults.can_have_own_pool(facts, settings):
        ec2(needs)
    linux(needs)


def _require_trunks(facts: ClusterFacts, settings: Settings) -> None:
    """Where there is no node to look at, the next one may have a trunk interface."""
    has_empty_group = any(not group.example for group in facts.groups)
    if defaults.can_have_own_pool(facts, settings) or facts.pools or has_empty_group:
        return
    able = (
        not re.match(r"t\d", node.instance_type) and node.labels.get(COMPUTE_TYPE) != "fargate"
        for node in matching(facts.inventory.team_nodes(), defaults.linux_nodes(settings))
    )
    if not any(able):
        raise Absent("none of its nodes can have a trunk interface, which the t family lacks")


def vpc_cni(needs: Needs) -> None:
    cni.daemon_set(needs.facts.inventory)


def custom_networking(needs: Needs) -> None:
    if not cni.is_on(needs.facts.inventory, CUSTOM_NETWORKING):
        raise Absent("the VPC CNI does not use custom networking")
    require_basic_rights(needs.facts, ENI_CONFIG_LIST)


def class_tags(needs: Needs) -> None:
    node_class = defaults.node_class(needs.facts, needs.settings)
    if node_class.kind is not EC2_CLASS:
        raise BeyondKubevet(f"nothing says on which resources {node_class} puts its tags")
    if not node_class.spec.get("tags"):
        raise Absent(f"{node_class} names no tags")


def vpc_controller(needs: Needs) -> None:
    auto_groups.refuse(needs.facts, "its documents do not promise this")


def two_security_groups(needs: Needs) -> None:
    auto_groups.refuse(needs.facts, "a pod that two policies select is refused")
    if len(groups_for_pods(needs.facts, needs.settings)) < 2:
        raise NeedsSetting("it needs two security groups; set security_groups.ids")


def policy_edits(needs: Needs) -> None:
    require_basic_rights(needs.facts, POLICY_EDITS)


def node_security_groups(needs: Needs) -> None:
    auto_groups.refuse(needs.facts, "its documents do not promise this")
    if not 0 < len(groups_of_nodes(needs.facts, needs.settings)) <= MOST_GROUPS:
        raise BeyondKubevet("the node class's status names no groups that one pod could have")


def guarded_target(needs: Needs) -> None:
    pod_eni(needs)  # This comes first, since no setting helps a cluster that lacks it.
    require_setting(needs.settings, "security_groups.ids")
    require_setting(needs.settings, "security_groups.target")


def closed_group(needs: Needs) -> None:
    facts, settings = needs.facts, needs.settings
    pod_eni(needs)
    require_setting(settings, "security_groups.closed")
    if defaults.can_grow(facts, settings):
        return
    if len(matching(facts.inventory.team_nodes(), defaults.linux_nodes(settings))) < 2:
        raise Absent("it needs two nodes, as groups may not apply to traffic within one")


CAPABILITIES: Mapping[str, Capability] = {
    "ec2": ec2,
    "pod-eni": pod_eni,
    "vpc-cni": vpc_cni,
    "custom-networking": custom_networking,
    "class-tags": class_tags,
    "vpc-controller": vpc_controller,
    "two-security-groups": two_security_groups,
    "policy-edits": policy_edits,
    "node-security-groups": node_security_groups,
    "guarded-target": guarded_target,
    "closed-group": closed_group,
}
