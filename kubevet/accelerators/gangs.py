"""Whatever starts a workload's pods all together: Kueue, or a scheduler of their own."""

import re
from collections.abc import Iterable

from kubevet.cluster.objects import Kind, Obj, Pod
from kubevet.discovery.inventory import Inventory
from kubevet.errors import BeyondKubevet
from kubevet.planning.needs import Needs
from kubevet.planning.requirements import require_rights
from kubevet.scenario.queues import GROUP, QUEUE_NAME, VERSIONS

_NAMES_A_GROUP = re.compile(r"pod-?group|group-name|task-group|gang")
"""A gang scheduler, or a plugin in the default one, finds a pod's group by such a key."""


def kueue_workloads(cluster: Inventory) -> Kind[Obj] | None:
    served = (Kind(each, "Workload", "workloads", True, Obj) for each in VERSIONS)
    return next(filter(cluster.serves, served), None)


def has_kueue(needs: Needs) -> None:
    if not kueue_workloads(needs.facts.inventory):
        raise BeyondKubevet(
            f"the cluster has no {GROUP}; for another gang scheduler, start a manifest of your own"
        )
    require_rights(needs.facts, "queue-access")


def is_managed(workloads: Iterable[Obj], pods: Iterable[Pod]) -> bool:
    """Say whether a queue or a group could hold some of the pods back for the others."""
    queued = any(QUEUE_NAME in each.labels or each.spec.get("suspend") for each in workloads)
    return queued or any(
        pod.gates
        or pod.spec.keys() & {"workloadRef", "schedulingGroup"}
        or any(map(_NAMES_A_GROUP.search, pod.labels | pod.annotations))
        for pod in pods
    )
