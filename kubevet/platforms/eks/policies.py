"""Which security groups the policies give to a pod."""

from collections.abc import Iterable, Mapping

from kubevet.cluster.objects import Obj
from kubevet.cluster.selectors import selects


def is_selected(policy: Obj, pod: Obj, account: Mapping[str, str]) -> bool:
    """Say whether the policy selects a pod whose ServiceAccount has those labels.

    As in aws/amazon-vpc-resource-controller-k8s v1.7.19, pkg/utils/helper.go.
    """
    pairs = (("podSelector", pod.labels), ("serviceAccountSelector", account))
    verdicts = [selects(policy.spec[key], labels) for key, labels in pairs if key in policy.spec]
    return policy.namespace == pod.namespace and bool(verdicts) and all(verdicts)


def groups_named(policy: Obj) -> list[str]:
    """List the group ids in a policy of either kind, or in a node class."""
    terms = policy.spec.get("securityGroupSelectorTerms", [])
    ids = policy.get("spec", "securityGroups", "groupIds", default=[])
    return [*ids, *(term["id"] for term in terms if "id" in term)]


def policy_groups(policies: Iterable[Obj], pod: Obj, account: Mapping[str, str]) -> set[str]:
    return {id for each in policies if is_selected(each, pod, account) for id in groups_named(each)}
