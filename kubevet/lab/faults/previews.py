"""Clusters on which the change that the platform `mixed` proposes would go wrong."""

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Json, Obj
from kubevet.lab.faults.fault import Fault, Wrapper
from kubevet.lab.faults.rules import rule
from kubevet.lab.faults.seeding import budget, workload
from kubevet.lab.standins import node_pools


def _on_the_batch_pool(*tolerated: str) -> Json:
    pod = {
        "nodeSelector": {POOL: "batch"},
        "tolerations": [{"key": key, "operator": "Exists"} for key in tolerated],
        "containers": [{"name": "main", "image": "registry.lab.invalid/reports:1"}],
    }
    return workload(kinds.DEPLOYMENT, "reports", pod)


def _under_a_budget() -> list[Json]:
    strict = budget({"name": "reports"}, {"app": "reports"}, minAvailable=1)
    return [_on_the_batch_pool("workload", "cost-center"), strict]


def _no_private_subnet(real: Wrapper, node_class: Obj) -> object:
    if "internal-elb" not in str(node_class.spec["subnetSelectorTerms"]):
        return real(node_class)
    return real(node_class.kind({"spec": node_class.spec | {"subnetSelectorTerms": []}}))


FAULTS = [
    Fault(
        "cost-center-unknown",
        "A policy refuses a node class whose cost center it does not know",
        manifests=lambda: rule(
            "cost-centers",
            "ec2nodeclasses",
            "!has(object.spec.tags) || object.spec.tags['cost-center'] != 'research'",
            "there is no such cost center",
        ),
    ),
    Fault(
        "private-subnets-untagged",
        "No subnet has the tag that marks a private one",
        {node_pools.class_conditions: _no_private_subnet},
    ),
    Fault(
        "batch-work-intolerant",
        "A workload on the batch pool tolerates only the taint that the pool has today",
        manifests=lambda: [_on_the_batch_pool("workload")],
        must_settle=True,
    ),
    Fault(
        "batch-work-immovable",
        "A workload on the batch pool has a budget that allows no eviction",
        manifests=_under_a_budget,
        must_settle=True,
        settings={"preview": {"max_replaced": 0}},
    ),
]
