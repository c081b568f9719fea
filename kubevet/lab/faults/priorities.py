"""Healthy variants in which the team has its own use for PriorityClasses."""

from functools import partial

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json
from kubevet.lab.faults.fault import Fault, Wrapper
from kubevet.lab.faults.rules import EXEMPT, NOT_EXEMPT
from kubevet.lab.faults.seeding import new, workload
from kubevet.lab.standins import endpoints, seed
from kubevet.lab.standins.world import World

_IMPOSED = "non-production"


def _priority_class(name: str, value: int, policy: str) -> Json:
    return new(kinds.PRIORITY_CLASS, {"name": name}, value=value, preemptionPolicy=policy)


def _policy_engine() -> list[Json]:
    configuration = seed.webhook("policy-engine", "", "pods", "CREATE")
    configuration["webhooks"][0] |= {
        "name": "mutate.kyverno.svc-fail",
        "reinvocationPolicy": "IfNeeded",
        "namespaceSelector": NOT_EXEMPT,
    }
    return [_priority_class(_IMPOSED, 100, "PreemptLowerPriority"), configuration]


def _imposes_class(dropped: list[str], real: Wrapper, world: World, request: Json) -> list[Json]:
    """The API server has filled in the `dropped` fields, from the class that the pod came with."""
    changes = list(real(world, request))
    if request["namespace"] not in EXEMPT:
        present = (each for each in dropped if each in request["object"]["spec"])
        changes += [{"op": "remove", "path": f"/spec/{each}"} for each in present]
        changes.append({"op": "add", "path": "/spec/priorityClassName", "value": _IMPOSED})
    return changes


def _balloons() -> list[Json]:
    resources = {"requests": {"cpu": "1500m", "memory": "4Gi"}}
    container = {"name": "pause", "image": "registry.lab.invalid/pause:1", "resources": resources}
    pod = {"priorityClassName": "balloon", "containers": [container]}
    deployment = workload(kinds.DEPLOYMENT, "balloon", pod, replicas=6)
    return [_priority_class("balloon", -10, "Never"), deployment]


FAULTS = [
    Fault(
        "policy-sets-priority",
        "A webhook replaces each pod's PriorityClass, but not its preemption policy",
        {endpoints.admission_patch: partial(_imposes_class, ["priority"])},
        "kyverno/policies#661",
        manifests=_policy_engine,
    ),
    Fault(
        "policy-levels-priorities",
        "A webhook replaces each pod's PriorityClass and its preemption policy",
        {endpoints.admission_patch: partial(_imposes_class, ["priority", "preemptionPolicy"])},
        manifests=_policy_engine,
    ),
    Fault(
        "balloon-pods",
        "Pods of priority -10 hold spare capacity, and give it up to any other pod",
        manifests=_balloons,
    ),
]
