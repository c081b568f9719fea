"""The kinds by which a network plugin may allow a connection that NetworkPolicies do not."""

from kubevet.cluster.objects import Kind, Obj


def policy_kind(api_version: str, name: str, *, namespaced: bool = False) -> Kind[Obj]:
    return Kind(api_version, name, f"{name.lower().removesuffix('y')}ies", namespaced, Obj)


WIDER_POLICIES = (
    policy_kind("policy.networking.k8s.io/v1alpha1", "AdminNetworkPolicy"),
    policy_kind("policy.networking.k8s.io/v1alpha2", "ClusterNetworkPolicy"),
    policy_kind("cilium.io/v2", "CiliumClusterwideNetworkPolicy"),
    policy_kind("cilium.io/v2", "CiliumNetworkPolicy", namespaced=True),
    policy_kind("crd.projectcalico.org/v1", "GlobalNetworkPolicy"),
    policy_kind("crd.projectcalico.org/v1", "NetworkPolicy", namespaced=True),
    policy_kind("crd.antrea.io/v1beta1", "ClusterNetworkPolicy"),
)
