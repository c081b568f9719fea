"""ValidatingAdmissionPolicies, which the real API server enforces."""

from kubevet.cluster.objects import Json

EXEMPT = ["kube-system", "shop"]
"""Admission leaves the lab's own workloads alone."""
NOT_EXEMPT = {
    "matchExpressions": [
        {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": EXEMPT}
    ]
}


def rule(name: str, resources: str, expression: str, message: str) -> list[Json]:
    """A policy and its binding, which refuse new objects for which the CEL expression is false."""
    every = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"]}
    policy = {
        "matchConstraints": {
            "resourceRules": [every | {"resources": resources.split()}],
            "namespaceSelector": NOT_EXEMPT,
        },
        "validations": [{"expression": expression, "message": message}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    head = {"apiVersion": "admissionregistration.k8s.io/v1"}
    return [
        head | {"kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": policy},
        head
        | {"kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": binding},
    ]
