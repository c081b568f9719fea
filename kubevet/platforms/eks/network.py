"""Links from a security group policy to a pod's own network interface.

Events and annotations are those of aws/amazon-vpc-resource-controller-k8s v1.7.19.
"""

import json
import re
from dataclasses import replace

from kubevet.cluster import kinds
from kubevet.cluster.names import SANDBOX
from kubevet.cluster.objects import Event, Json, Obj, Pod, events_about
from kubevet.diagnosis.links import Finding, Findings, broken, link, ok
from kubevet.diagnosis.pods import failing_probes
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.platforms.eks.names import AUTO_POLICY, GROUP_POLICY, POD_ENI
from kubevet.platforms.eks.policies import policy_groups

VISIT = "visit"
"""The probe that tries a pod whose group admits nothing."""
CALL = "call"
"""The probe that tries a pod whose groups admit the caller."""
OLDER_PODS = "kubevet.dev/older-pods"
"""This annotation on a policy lists the uids of the pods that existed before it."""


def interface(pod: Pod) -> Json:
    """Return the branch interface in the pod's annotation, or an empty dict."""
    try:
        return dict(json.loads(pod.annotations[POD_ENI])[0])
    except (KeyError, IndexError, TypeError, ValueError):
        return {}


def is_marked(pod: Pod) -> bool:
    """The pod must have asked for no device, since on Auto Mode the mark is a ResourceClaim."""
    return bool(POD_ENI in pod.requests or interface(pod) or pod.spec.get("resourceClaims"))


def groups_announced(pod: Pod, events: list[Event]) -> set[str] | None:
    """Return the groups in the pod's latest event: empty for the node's, None with no event."""
    if not (requested := events_about(events, pod, "SecurityGroupRequested")):
        return None
    latest = requested[-1]
    return set() if latest.warning else set(re.findall(r"sg-\w+", latest.message))


def uses_interface(pod: Pod) -> bool:
    addresses = {interface(pod).get(key) for key in ("privateIp", "ipv6Addr")}
    return bool(pod.status.get("podIP")) and pod.status["podIP"] in addresses


def _came_first(policy: Obj, pod: Pod) -> bool:
    """Creation times are whole seconds, so within one only the policy's annotation can tell."""
    return (
        policy.created <= pod.created
        and pod.uid not in policy.annotations.get(OLDER_PODS, "").split()
    )


def _policies(snapshot: Snapshot) -> list[Obj]:
    return [*snapshot.of(GROUP_POLICY), *snapshot.of(AUTO_POLICY)]


def _groups_due(snapshot: Snapshot, pod: Pod) -> set[str]:
    older = [policy for policy in _policies(snapshot) if _came_first(policy, pod)]
    account = f"{pod.namespace}/{pod.spec.get('serviceAccountName')}"
    labels = {each.qualified: each.labels for each in snapshot.of(kinds.SERVICE_ACCOUNT)}
    return policy_groups(older, pod, labels.get(account, {}))


@link(
    "interface-requested",
    "Look at vpc-resource-mutating-webhook, which marks pods, and fails open.",
)
def interface_requested(snapshot: Snapshot) -> Findings:
    if not _policies(snapshot):
        return
    auto = snapshot.of(AUTO_POLICY)
    for pod in snapshot.pods:
        due = _groups_due(snapshot, pod)
        marked = is_marked(pod) if auto else POD_ENI in pod.requests
        if due and marked:
            yield ok(f"pod {pod.name} was marked for its own interface")
        elif due:
            mark = "resource claim" if auto else f"{POD_ENI} limit"
            yield broken(f"a policy selects pod {pod.name}, but it has no {mark}")
        elif marked or interface(pod):
            yield broken(f"no policy selected pod {pod.name} when it was made, yet it was marked")


# Each pattern for the words of EC2 or the controller maps to a cause and its cure.
_CAUSES = {
    r"UnauthorizedOperation": (
        "EC2 refused for lack of rights",
        "Attach the policy AmazonEKSVPCResourceController to the cluster's IAM role.",
    ),
    r"InvalidGroup\.NotFound|InvalidSecurityGroupID": (
        "a security group does not exist",
        "Check the ids in security_groups.ids, and that they are in the cluster's VPC.",
    ),
    r"InsufficientFreeAddresses": ("the subnet is full", "Free some addresses in that subnet."),
    r"not supported (for trunk|yet by the vpc resource controller)": (
        "its instance type has no trunk interface",
        "Keep such types, as the whole t family, out of the pools for these pods.",
    ),
}


def _with_cause(finding: Finding, *, final: bool) -> Finding:
    """None of these causes passes, so it is `final` unless the pod may get another node."""
    for words, (cause, advice) in _CAUSES.items():
        if re.search(words, " ".join(finding.evidence)):
            return replace(finding, text=f"{finding.text}: {cause}", advice=advice, final=final)
    return finding


@link("resource-offered", "Look at ENABLE_POD_ENI in the aws-node pod on that node.", kinds.NODE)
def trunk_attached(snapshot: Snapshot) -> Findings:
    if any(POD_ENI in pod.requests for pod in snapshot.pending):
        for node in (each for each in snapshot.of(kinds.NODE) if not each.allocatable.get(POD_ENI)):
            said = snapshot.events(
                node, "TrunkENICreationFailed", "NodeTrunkFailedInit", "Unsupported"
            )
            text = f"node {node.name} ({node.instance_type}) offers no {POD_ENI}"
            yield _with_cause(broken(text, *said[-3:]), final=SANDBOX in node.labels)


@link(
    "interface-attached",
    "Read the VPC resource controller's events for that pod and its node.",
    kinds.NODE,
)
def interface_attached(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if interface(pod):
            yield ok(f"pod {pod.name} got {interface(pod).get('eniId')}")
        elif pod.node and POD_ENI in pod.requests:
            events = snapshot.events(pod, "BranchAllocationFailed") or snapshot.warnings(pod)
            yield _with_cause(broken(f"pod {pod.name} got no interface", *events[-1:]), final=True)


@link("groups-assigned", "Compare the policies in that namespace with the controller's log.")
def groups_assigned(snapshot: Snapshot) -> Findings:
    if not snapshot.of(GROUP_POLICY):
        return
    for pod in snapshot.pods:
        announced = groups_announced(pod, snapshot.events(pod))
        if announced is not None and announced != (due := _groups_due(snapshot, pod)):
            yield broken(
                f"pod {pod.name} was given other groups than {' '.join(sorted(due))}",
                snapshot.events(pod, "SecurityGroupRequested")[-1],
            )


@link("interface-used", "Look at ENABLE_POD_ENI in the aws-node pod on that node.")
def interface_used(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if interface(pod) and pod.status.get("podIP") and not uses_interface(pod):
            addresses = f"it has {pod.status['podIP']}, not {interface(pod).get('privateIp')}"
            yield broken(f"pod {pod.name} does not use its interface", addresses)


@link("probe-answered", "With pod security groups in strict mode, see DISABLE_TCP_EARLY_DEMUX.")
def probe_answered(snapshot: Snapshot) -> Findings:
    return failing_probes(snapshot, [pod for pod in snapshot.pods if POD_ENI in pod.requests])


@link("names-resolved", "Look at port 53 in the groups of the pod and of the DNS pods.")
def names_resolved(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if (report := pod.ended("resolve").get("message", "")).startswith("unresolved"):
            yield broken(f"pod {pod.name} cannot resolve names", report.strip())
        if (report := pod.ended("connect").get("message", "")).startswith("unresolved"):
            text = f"pod {pod.name} cannot resolve the target's name, so it tried no connection"
            advice = "Check the name in security_groups.target, and that port 53 is open for DNS."
            yield replace(broken(text, report.strip()), advice=advice)


@link(
    "groups-enforced",
    "Check the target's inbound rules. A pod's groups do not govern traffic that leaves the VPC "
    "under POD_SECURITY_GROUP_ENFORCING_MODE=standard, nor IPv4 on an IPv6 cluster.",
)
def groups_enforced(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        report = pod.ended("connect").get("message", "").strip()
        if report.startswith("blocked" if is_marked(pod) else "connected"):
            having = "with" if is_marked(pod) else "without"
            yield broken(f"pod {pod.name}, {having} the groups, reports: {report}")


@link("groups-enforced", "Check that the group in security_groups.closed has no inbound rule.")
def way_in_closed(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if (report := pod.ended(VISIT).get("message", "").strip()).startswith("connected"):
            yield broken(f"pod {pod.name} got into a pod whose group admits nothing", report)


@link(
    "way-in-open",
    "A pod that gets the same groups from its node is reached, so the groups are not the cause. "
    "Read the aws-node log on the called pod's node, and look at the routes of the trunk's VLANs.",
)
def way_in_open(snapshot: Snapshot) -> Findings:
    for pod in snapshot.pods:
        if (report := pod.ended(CALL).get("message", "").strip()).startswith("blocked"):
            yield broken(f"pod {pod.name} cannot get into a pod whose groups admit it", report)
