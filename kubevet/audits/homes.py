"""Whether a NodePool or a node group would give a pod a new node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from functools import cached_property

from kubevet.cluster import kinds
from kubevet.cluster.names import ARCH, INSTANCE_TYPE, OS, POOL, ZONE
from kubevet.cluster.objects import Json, Node, Obj, Pod
from kubevet.cluster.quantities import GI, MI, Amounts, amounts, largest
from kubevet.cluster.selectors import satisfies, satisfies_all
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts, group_of, group_words
from kubevet.discovery.placement import taint_in_the_way
from kubevet.discovery.pool_labels import normalised, unmet, with_normalised_keys
from kubevet.discovery.shapes import Device

_ANY_NODE = kinds.NODE(
    {
        "status": {
            "allocatable": {"cpu": "1", "memory": "1Gi", "ephemeral-storage": "5Gi"},
            "capacity": {"cpu": "4", "memory": "16Gi"},
        }
    }
)
"""Any NodePool is taken to have an instance type that offers this much, and is no larger."""


class Fit(IntEnum):
    NO = 0
    UNKNOWN = 1
    YES = 2


@dataclass(frozen=True)
class Answer:
    fit: Fit
    why: str = ""
    """The rest of a sentence that begins with the NodePool or node group."""


@dataclass(frozen=True)
class Term:
    """One set of labels that would suit a pod."""

    own: Sequence[Json]
    volumes: Sequence[tuple[str, Json]] = ()
    """Each requirement of the pod's volumes, with the volume's name."""

    @property
    def requirements(self) -> list[Json]:
        return [*self.own, *(each for _, each in self.volumes)]

    def lacking(self, key: str) -> Answer:
        """Say that the label with that key cannot be had."""

        def about(each: Json) -> bool:
            return normalised(each["key"]) == normalised(key)

        needs = [f"{_written(each)}, which it selects" for each in self.own if about(each)]
        needs += [f"{_written(e)}, which its {name} needs" for name, e in self.volumes if about(e)]
        return Answer(Fit.NO, f"gives no new node {', and '.join(needs)}")


def _written(requirement: Json) -> str:
    key, operator, values = requirement["key"], requirement["operator"], requirement.get("values")
    if operator == "In" and values and len(values) == 1:
        return f"{key}={values[0]}"
    return f"{key} {operator}" + (f" ({', '.join(values)})" if values else "")


def _amount(name: str, amount: Decimal) -> str:
    if name not in ("memory", "ephemeral-storage"):
        return f"{amount.normalize():f} {name}"
    return f"{amount // GI}Gi {name}" if amount % GI == 0 else f"{amount // MI}Mi {name}"


def _short_of(pod: Pod, offered: Amounts) -> str:
    return next((name for name, n in pod.requests.items() if n > offered.get(name, 0)), "")


def home_name(facts: ClusterFacts, node: Node) -> str:
    """Name the node's NodePool or node group, or the node itself if it is in neither."""
    label, _ = group_of(node, facts.platforms)
    return group_words(node, facts.platforms) if label else f"node {node.name}"


class GroupHome:
    """A node group's next node is like one that it has. A fixed node is upgraded in place."""

    def __init__(self, facts: ClusterFacts, node: Node) -> None:
        self.name, self.node = home_name(facts, node), node
        group_label, _ = group_of(node, facts.platforms)
        is_replaced = bool(group_label)
        own_names = (node.name, node.hostname) if is_replaced else ()
        self.labels = {k: "*" if v in own_names else v for k, v in node.labels.items()}
        self.labels["metadata.name"] = "*" if is_replaced else node.name
        self.taints = groups.reserving(node.taints, facts.startup_taints)

    def answer(self, pod: Pod, term: Term, runs_on: Node) -> Answer:
        if why := taint_in_the_way(pod, self.taints):
            return Answer(Fit.NO, why)
        for each in term.requirements:
            if not satisfies(self.labels, each):
                return term.lacking(each["key"])
        if runs_on is not self.node and (name := _short_of(pod, self.node.allocatable)):
            return Answer(Fit.NO, f"has nodes with less than {_amount(name, pod.requests[name])}")
        if pod.resource_claims and runs_on is not self.node:
            return Answer(Fit.UNKNOWN, "may or may not have the devices that it claims")
        return Answer(Fit.YES)


class PoolHome:
    """No API lists a cloud's instance types, so those of the cluster's nodes are the evidence."""

    def __init__(self, facts: ClusterFacts, pool: Obj, nodes: Sequence[Node]) -> None:
        self.name, self._facts, self._pool = str(pool), facts, pool
        self._provider = facts.provider_of(pool)
        self._own = {node for node in nodes if node.labels.get(POOL) == pool.name}
        self._used = groups.counted_against_limits(self._own)
        self._limits = amounts(pool.spec.get("limits"))
        by_type = {(n.instance_type, n.labels[POOL]): n for n in nodes if POOL in n.labels}
        self._examples = [node for node in by_type.values() if self._could_launch(node)]

    @cached_property
    def _of_class(self) -> list[Json]:
        """The requirements that follow from the NodePool's class."""
        for os in ("linux", "windows"):
            if self._provider and (node_class := self._facts.class_of(self._pool, os)):
                known = {
                    OS: [os] if self._provider.system(node_class) else [],
                    ZONE: self._provider.zones(node_class),
                    ARCH: self._provider.architectures(node_class),
                }
                return [{"key": k, "operator": "In", "values": v} for k, v in known.items() if v]
        return []

    def _is_of_instance(self, requirement: Json) -> bool:
        key = normalised(requirement["key"])
        of_provider = self._provider is not None and self._provider.chooses_instances(key)
        return of_provider or key in (ARCH, INSTANCE_TYPE)

    def _meets(self, node: Node, requirements: Sequence[Json]) -> bool:
        of_instance = filter(self._is_of_instance, requirements)
        return satisfies_all(node.labels, with_normalised_keys(of_instance))

    def _could_launch(self, node: Node) -> bool:
        return self._meets(node, [*groups.requirements(self._pool), *self._of_class])

    def answer(self, pod: Pod, term: Term, runs_on: Node) -> Answer:
        if refusal := next(self._refusals(pod, term, runs_on), None):
            return refusal
        if pod.resource_claims:
            return Answer(Fit.UNKNOWN, "may or may not launch a node for a ResourceClaim")
        is_at_home = runs_on.labels.get(POOL) == self._pool.name
        can_relaunch = (
            is_at_home and self._could_launch(runs_on) and self._has_room_for(runs_on, runs_on)
        )
        if can_relaunch and self._meets(runs_on, term.requirements):
            return Answer(Fit.YES)
        for node in (*self._examples, _ANY_NODE):
            suits = self._meets(node, term.requirements) and not _short_of(pod, node.allocatable)
            if suits and self._has_room_for(node, runs_on):
                return Answer(Fit.YES)
        return Answer(Fit.UNKNOWN, "may or may not have an instance type that suits it")

    def _refusals(self, pod: Pod, term: Term, runs_on: Node) -> Iterator[Answer]:
        pool = self._pool
        if why := taint_in_the_way(pod, groups.template(pool).get("taints", [])):
            yield Answer(Fit.NO, why)
        if key := unmet(self._facts, pool, term.requirements, self._of_class):
            yield term.lacking(key)
        if self._excludes_named_types(term):
            yield term.lacking(INSTANCE_TYPE)
        if (ready := pool.condition("Ready")).status == "False":
            yield Answer(Fit.NO, f"launches nothing, as it has {ready}")
        if pool.spec.get("replicas") == 0:
            yield Answer(Fit.NO, "has 0 replicas")
        yield from self._too_small(pod, runs_on)
        # Any node has some CPUs and memory, even if the pod asks for none.
        least = {"cpu": Decimal("0.001"), "memory": Decimal(1), "nodes": Decimal(1)}
        for name, wanted in largest([pod.requests, least]).items():
            if self._left(name, runs_on) < wanted:
                limit = _amount(name, self._limits[name])
                yield Answer(Fit.NO, f"has no room under its limit of {limit}")

    def _excludes_named_types(self, term: Term) -> bool:
        """The pod may name instance types that the NodePool excludes by family or size."""
        if not self._provider:
            return False
        for each in term.own:
            if normalised(each["key"]) == INSTANCE_TYPE and each["operator"] == "In":
                implied = (self._provider.labels_of_type(name).items() for name in each["values"])
                if not any(all(groups.admits(self._pool, *label) for label in e) for e in implied):
                    return True
        return False

    def _too_small(self, pod: Pod, runs_on: Node) -> Iterator[Answer]:
        if not self._provider or (runs_on in self._own and self._could_launch(runs_on)):
            return
        for name, most in self._provider.size_ceiling(self._pool).items():
            # A kubelet keeps some of each for itself.
            if (wanted := pod.requests.get(name, Decimal(0))) >= most:
                sizes = f"at most {_amount(name, most)}, too small for {_amount(name, wanted)}"
                yield Answer(Fit.NO, f"launches nodes of {sizes}")
        for each in self._facts.accelerators_requested_by(pod):
            if not (
                self._provider.may_launch(self._pool, Device.whole(each).shape)
                or self._pool in self._facts.pools_with(each.name)
            ):
                yield Answer(Fit.NO, f"launches no node with {each.resource}")

    def _left(self, name: str, runs_on: Node) -> Decimal:
        """What the limit leaves once the pod's own node has gone."""
        if name not in self._limits:
            return Decimal("Infinity")
        is_at_home = runs_on.labels.get(POOL) == self._pool.name
        freed = groups.counted_against_limits([runs_on]).get(name, 0) if is_at_home else 0
        return self._limits[name] - self._used.get(name, 0) + freed

    def _has_room_for(self, node: Node, runs_on: Node) -> bool:
        return all(node.capacity.get(name, 0) <= self._left(name, runs_on) for name in self._limits)
