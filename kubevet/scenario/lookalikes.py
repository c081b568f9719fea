"""A scenario's pods may have the labels of a team's real ones, and so meet rules about those."""

from collections.abc import Iterable
from functools import cached_property

from kubevet.cluster import kinds
from kubevet.cluster.names import HOSTNAME
from kubevet.cluster.objects import Json, Obj
from kubevet.cluster.pod_templates import pod_parts
from kubevet.cluster.selectors import anti_affinity_by_namespace, selects
from kubevet.discovery.inventory import NOT_OURS
from kubevet.errors import NotAllowed
from kubevet.scenario.constrained import constrained_pods
from kubevet.scenario.session import Session

_WORKLOADS = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.CRON_JOB)
_POD_NAME, _POD_INDEX = "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"
_Rules = list[tuple[str, Json]]


def _rules_of(holders: Iterable[Obj]) -> _Rules:
    """List the required anti-affinities that select namespaces, each with its holder."""
    return [
        (str(holder), rule)
        for holder in holders
        for pod in pod_parts(holder.raw)
        for rule in anti_affinity_by_namespace(pod["spec"])
    ]


def _added_labels(workload: Obj) -> list[Json]:
    """List the labels that its controller adds to each pod, as far as they can be foreseen."""
    if workload.kind is kinds.JOB:
        return [dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), workload.name)]
    if workload.kind is not kinds.STATEFUL_SET:
        return [{}]
    first = workload.get("spec", "ordinals", "start", default=0)
    return [
        {_POD_NAME: f"{workload.name}-{index}", _POD_INDEX: str(index)}
        for index in range(first, first + max(1, workload.spec["replicas"]))
    ]


class Lookalikes:
    def __init__(self, session: Session) -> None:
        self._session, self._client = session, session.client

    @cached_property
    def _of_workloads(self) -> _Rules:
        return _rules_of(o for kind in _WORKLOADS for o in self._client.each(kind, labels=NOT_OURS))

    @cached_property
    def _of_present_pods(self) -> _Rules:
        """A team's own workload has real labels, so the list from the run's start will not do."""
        return _rules_of(constrained_pods(self._client))

    def require_nobody_kept_away(
        self, workload: Obj, labels: Json, *, on_own_nodes: bool, is_the_teams: bool
    ) -> None:
        """Raise NotAllowed if the team's pods could not be scheduled near a pod with the labels."""
        of_each_pod = [labels | added for added in _added_labels(workload)]
        cure = "give them other labels" if is_the_teams else "limit that rule to its namespaces"
        at_the_start = self._session.constrained_pods
        of_pods = self._of_present_pods if is_the_teams else _rules_of(at_the_start)
        for holder, rule in [*self._of_workloads, *of_pods]:
            is_harmless = on_own_nodes and rule["topologyKey"] == HOSTNAME
            is_met = any(selects(rule.get("labelSelector"), each) for each in of_each_pod)
            if is_harmless or not is_met:
                continue
            namespace = self._client.find(kinds.NAMESPACE, workload.namespace or "")
            if namespace and selects(rule["namespaceSelector"], namespace.labels):
                raise NotAllowed(
                    f"{holder} avoids pods with the labels of the scenario's {workload.kind.name} "
                    f"{workload.name}, by {rule['topologyKey']} and in every namespace, so they "
                    f"could keep its pods from being scheduled; {cure}"
                )
