"""The readiness of NodeClasses and NodePools, as in aws/karpenter-provider-aws v1.14.1."""

import re
from collections import Counter
from collections.abc import Iterator

from kubevet.cluster import kinds
from kubevet.cluster.names import CAPACITY_TYPE
from kubevet.cluster.objects import Json, Obj
from kubevet.lab.standins import hashes
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.providers import PROVIDERS, class_name, provider_of
from kubevet.lab.standins.world import Controller, Verdict, World, holds, with_conditions


def class_of(world: World, pool_or_node_claim: Obj) -> Obj | None:
    return world.by_name(provider_of(pool_or_node_claim).kind).get(class_name(pool_or_node_claim))


@decision
def is_looked_at(pool: Obj) -> bool:
    return bool(class_name(pool))


@decision
def class_conditions(node_class: Obj) -> list[Verdict]:
    conditions = [
        holds(type) if found else (type, "False", reason, "the selector matches nothing")
        for type, (found, reason) in PROVIDERS[node_class.kind.name].findings(node_class).items()
    ]
    return _with_readiness(conditions)


def _with_readiness(conditions: list[Verdict]) -> list[Verdict]:
    """Add the condition Ready, which is false if any of the others is."""
    failing = ", ".join(f"{type}=False" for type, status, *_ in conditions if status == "False")
    ready = ("Ready", "False", "UnhealthyDependents", failing) if failing else holds("Ready")
    return [*conditions, ready]


def node_classes(world: World) -> list[Obj]:
    return [each for provider in PROVIDERS.values() for each in world.all(provider.kind)]


class Readiness(Controller):
    watches = (*(each.kind for each in PROVIDERS.values()), kinds.NODE_POOL, kinds.NODE_CLAIM)
    period = 1

    def reconcile(self) -> None:
        world = self.world
        used = {class_name(node_claim) for node_claim in world.all(kinds.NODE_CLAIM)}
        for node_class in node_classes(world):
            finalizer = f"{node_class.kind.group}/termination"
            with world.tolerant():
                if node_class.terminating:
                    if node_class.name not in used:
                        world.set_finalizer(node_class, finalizer, False)
                else:
                    self._resolve(world.set_finalizer(self._hashed(node_class), finalizer, True))
        for pool in filter(is_looked_at, world.all(kinds.NODE_POOL)):
            with world.tolerant():
                pool = self._hashed(pool)
                if conditions := with_conditions(pool, *_pool_conditions(world, pool)):
                    world.set_status(pool, {"conditions": conditions})

    def _hashed(self, obj: Obj) -> Obj:
        due = hashes.annotations_for(obj)
        is_current = due.items() <= obj.annotations.items()
        return obj if is_current else self.world.patch(obj, {"metadata": {"annotations": due}})

    def _resolve(self, node_class: Obj) -> None:
        found = PROVIDERS[node_class.kind.name].status_of(node_class)
        if conditions := with_conditions(node_class, *class_conditions(node_class)):
            found["conditions"] = conditions
        if any(node_class.status.get(key, []) != value for key, value in found.items()):
            self.world.set_status(node_class, found)


def _pool_conditions(world: World, pool: Obj) -> list[Verdict]:
    node_class = class_of(world, pool)
    found = [holds("NodeClassReady"), holds("ValidationSucceeded")]
    if not (node_class and node_class.ready) or node_class.terminating:
        reason = "NodeClassReadinessUnknown" if node_class else "NodeClassNotFound"
        found[0] = ("NodeClassReady", "False", reason, "")
    if mistake := next(_mistakes(pool.spec["template"]["spec"]), ""):
        found[1] = ("ValidationSucceeded", "False", "NodePoolValidationFailed", mistake)
    return _with_readiness(found)


def _mistakes(spec: Json) -> Iterator[str]:
    """Three of the checks that Karpenter makes only at run time."""
    for each in spec.get("requirements", []):
        is_choice = (each["key"], each["operator"]) == (CAPACITY_TYPE, "In")
        if is_choice and not {"on-demand", "spot", "reserved"} & {*each.get("values", [])}:
            yield f"no valid values found in {each.get('values')} for {CAPACITY_TYPE}"
        for value in each.get("values", []):
            if not re.fullmatch(r"([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?", value):
                yield f"invalid value {value} for key {each['key']}"
    taints = [*spec.get("taints", []), *spec.get("startupTaints", [])]
    for (key, effect), count in Counter((each["key"], each["effect"]) for each in taints).items():
        if count > 1:
            yield f"duplicate taint Key/Effect pair {key}={effect}"
