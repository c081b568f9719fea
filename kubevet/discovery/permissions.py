"""The rights that the suite needs: checked by guards and `doctor`, shipped as deploy/rbac.yaml."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from kubevet.cluster.client import Client
from kubevet.cluster.objects import Kind, Obj

READ = "get list watch"
OWN = f"{READ} create patch delete"
LEASE_NAMESPACE = "default"
RBAC = "rbac.authorization.k8s.io"
ADMISSION = "admissionregistration.k8s.io"


@dataclass(frozen=True)
class Right:
    verb: str
    resource: str
    group: str
    namespace: str = ""
    name: str = ""

    @property
    def is_for_a_url(self) -> bool:
        return self.resource.startswith("/")

    def __str__(self) -> str:
        what = ".".join(filter(None, (self.resource, self.group)))
        where = f" in {self.namespace}" if self.namespace else ""
        return f"{self.verb} {what}{f' {self.name}' if self.name else ''}{where}"


def rights(verbs: str, resources: str, group: str = "", **where: str) -> list[Right]:
    return [Right(v, r, group, **where) for r in resources.split() for v in verbs.split()]


def for_previews(node_class: Kind[Obj]) -> list[Right]:
    """A preview makes copies of a class, and its dry run of a change needs the right to patch."""
    return rights("create patch delete", node_class.plural, node_class.group)


BASIC = [
    *rights(OWN, "namespaces pods persistentvolumeclaims"),
    *rights("deletecollection", "pods"),
    *rights("create", "pods/eviction"),
    *rights("get", "pods/log"),
    *rights("get list create", "serviceaccounts"),
    *rights("get", "configmaps"),
    *rights(READ, "nodes events persistentvolumes"),
    *rights("create", "events"),  # the janitor records each stuck pod that it deletes
    *rights(OWN, "deployments statefulsets", "apps"),
    *rights(f"{READ} create delete", "daemonsets", "apps"),
    *rights(f"{READ} create", "jobs", "batch"),
    *rights(OWN, "poddisruptionbudgets", "policy"),
    *rights(f"{READ} create delete", "priorityclasses", "scheduling.k8s.io"),
    *rights(READ, "storageclasses volumeattachments", "storage.k8s.io"),
    *rights(OWN, "nodepools", "karpenter.sh"),
    *rights(f"{READ} delete", "nodeclaims", "karpenter.sh"),
    *rights(OWN, "leases", "coordination.k8s.io", namespace=LEASE_NAMESPACE),
]

FOR_MANIFESTS = [
    *rights(f"{READ} create", "services configmaps"),
    *rights("create", "secrets"),
    *rights("list", "resourcequotas"),
    *rights("delete", "jobs", "batch"),
    *rights("list", "cronjobs", "batch"),
    *rights(f"{READ} create", "horizontalpodautoscalers", "autoscaling"),
    *rights(f"{READ} create", "networkpolicies", "networking.k8s.io"),
    *rights("create", "roles rolebindings", RBAC),
    *rights(f"{READ} create delete", "jobsets", "jobset.x-k8s.io"),
    *rights(f"{READ} create delete", "leaderworkersets", "leaderworkerset.x-k8s.io"),
]
"""The basic role has these for the usual kinds in a team's manifest."""

FOR_DIAGNOSIS = [
    *rights("list", "certificatesigningrequests", "certificates.k8s.io"),
    *rights("list", "csidrivers", "storage.k8s.io"),
    *rights("list", "endpointslices", "discovery.k8s.io"),
    *rights("list", "runtimeclasses", "node.k8s.io"),
    *rights("list", "mutatingwebhookconfigurations", ADMISSION),
    *rights("list", "validatingwebhookconfigurations", ADMISSION),
]
"""The basic role has these too. Without one, a diagnosis leaves out what it would have shown."""

FOR_AUDITS = {
    "extension-list": [
        *rights("list", "mutatingwebhookconfigurations validatingwebhookconfigurations", ADMISSION),
        *rights("list", "endpointslices", "discovery.k8s.io"),
        *rights("list", "services"),
        *rights("list", "apiservices", "apiregistration.k8s.io"),
    ],
    "class-list": rights("list", "runtimeclasses", "node.k8s.io"),
    "buffer-list": rights("list", "capacitybuffers", "autoscaling.x-k8s.io"),
    "volume-limits": rights("get", "csinodes", "storage.k8s.io"),
    "server-metrics": rights("get", "/metrics"),
}
"""The basic role has these too. Each key is the capability of the scenarios that need them."""

FOR_POOL_EXPIRY = rights("get", "ipaddresses", "networking.k8s.io")
"""The basic role has this too. Without it, a killed run's NodePools stay until a sweep."""

FOR_QUEUES = rights("create", "localqueues", "kueue.x-k8s.io")
"""The basic role has this for `workloads.cluster_queue`."""

POWERFUL = {
    "pod-access": [
        *rights("get create", "pods/exec"),
        *rights("patch", "pods/ephemeralcontainers"),
    ],
    # It also opens the kubelet's exec endpoints; no narrower right reaches configz.
    "kubelet-access": rights("get", "nodes/proxy"),
    "node-access": rights("patch", "nodes"),
    "queue-access": [
        *rights(OWN, "clusterqueues resourceflavors", "kueue.x-k8s.io"),
        *rights("list watch", "workloads", "kueue.x-k8s.io"),
    ],
    "node-status": rights("patch", "nodes/status"),
    "synthetic-nodes": [
        *rights("create patch delete", "nodes"),
        *rights("patch", "nodes/status"),
    ],
}

FOR_PULL_SECRETS = rights("get create", "secrets")
"""Neither role has these. They are needed only if `workloads.pull_secrets` names one to copy."""


@dataclass(frozen=True)
class Denial:
    reason: str
    """The API server's own words, if it gave any."""
    outright: bool
    """An authorizer forbids it, as opposed to no role granting it."""


def denials(client: Client, wanted: list[Right]) -> dict[Right, Denial | None]:
    def review(right: Right) -> Denial | None:
        resource, _, subresource = right.resource.partition("/")
        attributes = vars(right) | {"resource": resource, "subresource": subresource}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        spec = {"resourceAttributes": attributes}
        if right.is_for_a_url:
            spec = {"nonResourceAttributes": {"verb": right.verb, "path": right.resource}}
        status = client.request("POST", path, {"spec": spec})["status"]
        if status["allowed"]:
            return None
        return Denial(status.get("reason", ""), status.get("denied", False))

    with ThreadPoolExecutor(8) as pool:
        return dict(zip(wanted, pool.map(review, wanted), strict=True))
