"""ValidatingAdmissionPolicies, which the real API server enforces."""

from kubevet.cluster.objects import Json

_EXEMPT = ["kube-system", "shop"]


def rule(name: str, resources: str, expression: str, message: str) -> list[Json]:
    """A policy and its binding, which refuse new objects for which the CEL expression is false."""
    every = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"]}
    others = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": _EXEMPT}
    policy = {
        "matchConstraints": {
            "resourceRules": [every | {"resources": resources.split()}],
            "namespaceSelector": {"matchExpressions": [others]},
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
