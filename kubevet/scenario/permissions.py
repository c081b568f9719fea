"""The rights that the suite needs: checked by guards and `doctor`, shipped as deploy/rbac.yaml."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from kubevet.cluster.client import Client

READ = "get list watch"
OWN = f"{READ} create patch delete"
LEASE_NAMESPACE = "default"
_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Right:
    verb: str
    resource: str
    group: str
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        what = ".".join(filter(None, (self.resource, self.group)))
        where = f" in {self.namespace}" if self.namespace else ""
        return f"{self.verb} {what}{f' {self.name}' if self.name else ''}{where}"


def _rights(verbs: str, resources: str, group: str = "", **where: str) -> list[Right]:
    return [Right(v, r, group, **where) for r in resources.split() for v in verbs.split()]


BASIC = [
    *_rights(OWN, "namespaces pods persistentvolumeclaims"),
    *_rights("deletecollection", "pods"),
    *_rights("create", "pods/eviction"),
    *_rights("get", "pods/log"),
    *_rights("get list create", "serviceaccounts"),
    *_rights("get", "configmaps"),
    *_rights(READ, "nodes events persistentvolumes"),
    *_rights("create", "events"),  # the janitor's record of what it has remade
    *_rights(OWN, "deployments statefulsets", "apps"),
    *_rights(f"{READ} create delete", "daemonsets", "apps"),
    *_rights(f"{READ} create", "jobs", "batch"),
    *_rights(OWN, "poddisruptionbudgets", "policy"),
    *_rights(f"{READ} create delete", "priorityclasses", "scheduling.k8s.io"),
    *_rights(READ, "storageclasses volumeattachments", "storage.k8s.io"),
    *_rights(OWN, "nodepools", "karpenter.sh"),
    *_rights(f"{READ} delete", "nodeclaims", "karpenter.sh"),
    *_rights(f"{READ} create delete", "ec2nodeclasses", "karpenter.k8s.aws"),
    *_rights(READ, "kwoknodeclasses", "karpenter.kwok.sh"),
    *_rights("get list create", "securitygrouppolicies", "vpcresources.k8s.aws"),
    *_rights("list", "clusterpolicies", "nvidia.com"),
    *_rights(OWN, "leases", "coordination.k8s.io", namespace=LEASE_NAMESPACE),
]

POWERFUL = {
    # It also opens the kubelet's exec endpoints; no narrower right reaches configz.
    "kubelet-access": _rights("get", "nodes/proxy"),
    "node-access": _rights("patch", "nodes"),
    "synthetic-nodes": [
        *_rights("create patch delete", "nodes"),
        *_rights("patch", "nodes/status"),
    ],
    "cni": _rights("patch", "daemonsets", "apps", namespace="kube-system", name="aws-node"),
    # Neuron's plugin and scheduler come with roles of their own.
    "component-roles": [
        *_rights(f"{READ} create delete", "clusterroles clusterrolebindings", _RBAC),
        *_rights("bind escalate", "clusterroles", _RBAC),
        *_rights("create", "configmaps"),
    ],
}

FOR_PULL_SECRETS = _rights("get create", "secrets")
"""In neither role: needed only where `workloads.pull_secrets` names one to copy."""


def missing_rights(client: Client, rights: list[Right]) -> list[Right]:
    def allowed(right: Right) -> bool:
        resource, _, subresource = right.resource.partition("/")
        attributes = vars(right) | {"resource": resource, "subresource": subresource}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        review = client.request("POST", path, {"spec": {"resourceAttributes": attributes}})
        return bool(review["status"]["allowed"])

    with ThreadPoolExecutor(8) as pool:
        return [r for r, yes in zip(rights, pool.map(allowed, rights), strict=True) if not yes]
