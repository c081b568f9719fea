"""The team's pods and PodDisruptionBudgets, as a drain of every node would meet them.

The rules are those of kubernetes/kubernetes 1.34, in pkg/controller/disruption/disruption.go and
pkg/registry/core/pod/storage/eviction.go.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import timedelta

from kubevet.cluster import kinds, webhooks
from kubevet.cluster.client import Client
from kubevet.cluster.names import DO_NOT_DISRUPT
from kubevet.cluster.objects import Json, Obj, Pod
from kubevet.cluster.quantities import share_of
from kubevet.cluster.selectors import selects
from kubevet.discovery.inventory import NOT_OURS, UNFINISHED
from kubevet.upgrades.blockers import Blocker, some

_AS_A_NUMBER = "Give minAvailable as a number"
_SURGED = ("ownedBy", "EvictionAutoScaler")
"""A budget with this annotation gets a further replica while one of its nodes is cordoned."""


@dataclass(frozen=True, slots=True, eq=False)
class PodSummary:
    """The census keeps only this much of each pod, to save memory."""

    name: str
    labels: dict[str, str]
    evicted: bool
    """Whether a drain must ask the pod's budget. DaemonSet pods and pending pods are exempt."""
    node: str
    controller: str
    """The uid of the pod's controller."""
    custom_kind: str
    """The API version and kind of that controller, if it is an operator's custom resource."""
    workload: str
    will_end: bool
    """Whether it is a recent pod that runs to completion, owned by a Job or by nothing."""


class Census:
    def __init__(
        self, client: Client, patience: float, drained: Container[str] | None = None
    ) -> None:
        """A pod that runs to completion is waited for while it is under `patience` seconds old.

        With `drained`, only the nodes of those names are drained.
        """
        self._client, self._drained = client, drained
        self.long_ago = client.now() - timedelta(seconds=patience)
        self._on_evictions: dict[str, list[str]] = {}
        """The webhooks that see an eviction, by namespace."""
        self.pods = 0
        self.unowned: list[str] = []
        self.marked: list[Pod] = []
        """The do-not-disrupt pods on nodes that have no terminationGracePeriod."""
        self._index = defaultdict[tuple[str | None, ...], list[PodSummary]](list)
        self._ready_on = defaultdict[str, set[str]](set)
        """The nodes on which a controller has a healthy pod, by its uid or its custom kind."""
        self._endless = {
            each.status.get("nodeName")
            for each in client.each(kinds.NODE_CLAIM)
            if "terminationGracePeriod" not in each.spec
        }
        deployments = client.each(kinds.DEPLOYMENT, labels=NOT_OURS)
        self._replicas = {str(each): each.spec["replicas"] for each in deployments}
        for pod in client.each(kinds.POD, labels=NOT_OURS, fields=UNFINISHED):
            if not pod.terminating:
                self._count(pod, pod.node in self._endless)
        # After the pods, so that a budget's status is no older than they are.
        budgets = client.each(kinds.BUDGET, labels=NOT_OURS)
        self.budgets = [(each, self._covered(each)) for each in budgets if not each.terminating]

    def _count(self, pod: Pod, endless_drain: bool) -> None:
        self.pods += 1
        is_drained = self._drained is None or pod.node in self._drained
        is_movable, controller = pod.running and not pod.daemon, pod.controller.get("uid", "")
        is_batch = pod.spec["restartPolicy"] != "Always" and pod.workload[0] in ("Pod", "Job")
        will_end = is_batch and pod.created > self.long_ago
        summary = PodSummary(
            pod.name,
            pod.labels,
            is_movable and is_drained,
            pod.node,
            controller,
            _custom_kind(pod),
            sys.intern(pod.workload_words),
            will_end,
        )
        if is_movable and pod.ready:
            self._ready_on[controller].add(pod.node)
            self._ready_on[summary.custom_kind].add(pod.node)
        for key in [(), *pod.labels.items()]:
            self._index[pod.namespace, *key].append(summary)
        if summary.evicted and not pod.controller:
            self.unowned.append(pod.qualified)
        is_marked = pod.annotations.get(DO_NOT_DISRUPT) == "true"
        if pod.running and endless_drain and is_drained and is_marked:
            self.marked.append(pod)

    def _covered(self, budget: Obj) -> list[PodSummary]:
        """Only the pods with the selector's rarest label are tried."""
        if (selector := budget.spec.get("selector")) is None:
            return []
        wanted = [(key, [value]) for key, value in (selector.get("matchLabels") or {}).items()]
        expressions = selector.get("matchExpressions") or []
        wanted += [(e["key"], e["values"]) for e in expressions if e["operator"] == "In"]
        choices = [[(key, value) for value in dict.fromkeys(values)] for key, values in wanted]
        lists = [
            [self._index[budget.namespace, *key] for key in keys] for keys in choices or [[()]]
        ]
        rarest = min(lists, key=lambda each: sum(map(len, each)))
        return [pod for pods in rarest for pod in pods if selects(selector, pod.labels)]

    def _why_never(self, budget: Obj, pods: list[PodSummary]) -> tuple[str, str] | None:
        """Pods that a Deployment has beyond its replicas, during a rollout, do not count."""
        counts = Counter(pod.workload for pod in pods)
        size = sum(min(count, self._replicas.get(name, count)) for name, count in counts.items())
        return _why_never_at_size(budget, size)

    def in_the_way(self) -> list[tuple[Obj, list[PodSummary]]]:
        return [
            (budget, pods)
            for budget, pods in self.budgets
            if any(pod.evicted and not pod.will_end for pod in pods)
        ]

    def awaited(self) -> list[str]:
        """Name the budgets that allow no eviction, and whose pods will all finish by themselves."""
        return [
            budget.qualified
            for budget, pods in self.budgets
            if pods and all(pod.will_end for pod in pods) and self._why_never(budget, pods)
        ]

    def never_allowing(self) -> Iterator[Blocker]:
        for budget, pods in self.in_the_way():
            if found := self._why_never(budget, pods):
                trouble, cure = found
                if self._is_operated(budget, pods):
                    yield from self._never_drained(budget, pods, trouble)
                    continue
                if owner := budget.controller:
                    cure += f"; change it in {owner['kind']} {owner['name']}, which owns it"
                yield Blocker(budget, trouble, cure)

    def left_to_operators(self) -> list[str]:
        """Name the budgets that allow no eviction until an operator has seen a drain begin."""
        return [
            budget.qualified
            for budget, pods in self.in_the_way()
            if self._why_never(budget, pods)
            and self._is_operated(budget, pods)
            and not any(pod.node in self._endless for pod in pods)
        ]

    def _is_operated(self, budget: Obj, pods: list[PodSummary]) -> bool:
        """Say whether a controller keeps the budget, and has a way to free the pods' nodes.

        A database's operator owns both its primary and that pod's budget. It can promote a
        healthy replica on another node, and the budget's selector then follows the role.
        """
        if budget.annotations.get(_SURGED[0]) == _SURGED[1] or self._owner_sees_evictions(budget):
            return True
        owner, (pod, *others) = budget.controller.get("uid"), pods
        if others:
            return False
        has_replica = pod.controller == owner and bool(self._ready_on[owner] - {pod.node})
        return has_replica or self._guards_its_node(budget, pod)

    def _guards_its_node(self, budget: Obj, pod: PodSummary) -> bool:
        """An operator's agent cannot move, so a budget that names the agent's node is a gate.

        The operator opens it once its agents on other nodes have taken the work over.
        """
        names_node = pod.node in (budget.spec["selector"].get("matchLabels") or {}).values()
        return bool(names_node and pod.custom_kind and self._ready_on[pod.custom_kind] - {pod.node})

    def _owner_sees_evictions(self, budget: Obj) -> bool:
        """An operator with a webhook on evictions moves the pod itself, and then lets it go.

        A webhook is that operator's if it is named in the domain of the owner's API group.
        """
        owners = budget.metadata.get("ownerReferences") or []
        groups = {each["apiVersion"].rpartition("/")[0] for each in owners} - {""}
        namespace = budget.namespace
        if not (groups and namespace):
            return False
        if namespace not in self._on_evictions:
            self._on_evictions[namespace] = [
                name
                for kind in kinds.WEBHOOK_CONFIGURATIONS
                for name in webhooks.called_for(self._client, kind, "pods/eviction", namespace)
            ]
        domains = (name[name.index(".") :] for name in self._on_evictions[namespace])
        return any(f".{group}".endswith(domain) for domain in domains for group in groups)

    def _never_drained(self, budget: Obj, pods: list[PodSummary], why: str) -> Iterator[Blocker]:
        """Karpenter reads the budgets before it taints a node (1.14.1, disruption/types.go)."""
        if nodes := sorted({pod.node for pod in pods} & self._endless):
            yield Blocker(
                budget,
                f"{why}. Its operator makes way once a drain begins, but Karpenter begins none on "
                f"{some(nodes)} while a budget allows no eviction",
                "Cordon those nodes during the rollout, or give their NodePool a "
                "terminationGracePeriod",
            )

    def spent(self) -> list[str]:
        """Name the budgets that allow no eviction until their pods are healthy again."""
        return [
            budget.qualified
            for budget, pods in self.in_the_way()
            if _is_current(budget)
            and not (budget.status.get("disruptionsAllowed") or self._why_never(budget, pods))
        ]

    def overlapping(self) -> Iterator[Blocker]:
        under = defaultdict[PodSummary, list[Obj]](list)
        for budget, pods in self.budgets:
            for pod in (each for each in pods if each.evicted):
                under[pod].append(budget)
        shared = defaultdict[tuple[Obj, ...], list[str]](list)
        for pod, budgets in under.items():
            if budgets[1:]:
                shared[tuple(budgets)].append(f"{budgets[0].namespace}/{pod.name}")
        for (first, *others), names in shared.items():
            rivals = some([each.qualified for each in others])
            cure = "Kubernetes evicts no such pod: remove a budget, or narrow its selector"
            yield Blocker(
                first,
                f"shares with {rivals} the pods {some(names)}",
                cure,
                tuple(map(str, (first, *others))),
            )


def _custom_kind(pod: Pod) -> str:
    if not pod.has_custom_controller:
        return ""
    return sys.intern(f"{pod.controller['apiVersion']} {pod.controller['kind']}")


def _is_current(budget: Obj) -> bool:
    return bool(budget.status.get("observedGeneration") == budget.metadata.get("generation"))


def _why_never_at_size(budget: Obj, pods: int) -> tuple[str, str] | None:
    """Say why the budget would allow no eviction even with every pod healthy, and the cure."""
    spec: Json = budget.spec
    if (allowed := budget.condition("DisruptionAllowed")).reason == "SyncFailed":
        return f"cannot be worked out: {allowed.message}", _AS_A_NUMBER
    if "maxUnavailable" not in spec and "minAvailable" not in spec:
        return "sets neither minAvailable nor maxUnavailable", "Set maxUnavailable: 1"
    least, most = spec.get("minAvailable"), spec.get("maxUnavailable")
    if not isinstance(least, int) and _is_current(budget):
        pods = budget.status.get("expectedPods", 0)  # the number that their controllers want
        if not pods:
            return "counts only pods that have a controller, and finds none", _AS_A_NUMBER
    if least is None:
        return (
            None if share_of(most or 0, pods) else (f"has maxUnavailable: {most}", "Raise it to 1")
        )
    if share_of(least, pods) < pods:
        return None
    cure = "Use maxUnavailable: 1" if least == "100%" else "Add a replica, or use maxUnavailable: 1"
    return f"has minAvailable: {least} for {pods} pod(s)", cure
