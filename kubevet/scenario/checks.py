"""Matchers for pods, nodes and other objects that steps of several subjects share."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from hamcrest import anything, described_as, greater_than_or_equal_to
from hamcrest.core.matcher import Matcher

from kubevet.cluster.objects import Obj, Pod
from kubevet.diagnosis.eviction import not_an_eviction
from kubevet.scenario.matchers import Final, matcher


@matcher("a healthy pod")
def healthy(pod: Pod) -> str | None:
    return None if pod.healthy else f"{pod.name} is {pod.summary}"


@matcher("every replica to be healthy, or to have done its work")
def enough_up(pods: Sequence[Pod], replicas: Mapping[str, int]) -> str | None:
    """`replicas` has a count for each workload, which may also have further or failed pods."""
    down = [pod for pod in pods if not (pod.healthy or pod.phase == "Succeeded")]
    up = Counter(pod.app for pod in pods if pod not in down)
    if up and all(up[app] >= count for app, count in replicas.items()):
        return None
    states = "; ".join(f"{pod.name} is {pod.summary}" for pod in down[:5])
    return states or f"there are {len(pods)} of {sum(replicas.values())}"


@matcher("a pod that has been given a node")
def placed(pod: Pod) -> str | None:
    return None if pod.node else f"{pod.name} is {pod.summary}"


@matcher("a pod that has started")
def started(pod: Pod) -> str | None:
    return f"{pod.name} is {pod.summary}" if pod.phase == "Pending" else None


@matcher("a pod that keeps running, without a restart")
def undisturbed(pod: Pod, earlier: Mapping[str, int] | None = None) -> str | None:
    """`earlier` maps a pod's uid to the restarts that do not count."""
    if restarts := pod.restarts - (earlier or {}).get(pod.uid, 0):
        return Final(f"{pod.name} has restarted {restarts} time(s), and is {pod.summary}")
    return None if pod.healthy else Final(f"{pod.name} is {pod.summary}")


@matcher("a pod that the scheduler turns away for {words!r}")
def turned_away(pod: Pod, words: str) -> str | None:
    if pod.node:
        return Final(f"{pod.name} was placed on {pod.node}")
    return None if pod.unschedulable and words in pod.summary else f"{pod.name} is {pod.summary}"


@matcher("Ready")
def ready(obj: Obj) -> str | None:
    return None if obj.ready else f"{obj} has {obj.condition('Ready')}"


@matcher("no {what} left")
def none_left(objects: Sequence[Obj], what: str) -> str | None:
    states = (f"{obj} is {'terminating' if obj.terminating else 'still there'}" for obj in objects)
    return "; ".join(states) or None


@matcher("a pod that takes the place of {old.name}")
def replaces(pod: Pod, old: Pod) -> str | None:
    return f"{pod.name} is still the same pod, {pod.summary}" if pod.uid == old.uid else None


def present() -> Matcher[Obj]:
    """Match anything. Inside `Every`, this checks only that the list is not empty."""
    return anything("there")


@matcher("a budget that its controller has seen")
def in_force(budget: Obj, generation: int) -> str | None:
    seen = budget.status.get("observedGeneration", 0) >= generation
    return None if seen else f"{budget} has not been processed"


@matcher("a pod that the kubelet has evicted for {cause}")
def evicted(pod: Pod, message: str, cause: str) -> str | None:
    """`message` is a pattern for the kubelet's words."""
    if instead := not_an_eviction(pod):
        return Final(instead)
    if not pod.finished:
        return f"{pod.name} is still {pod.summary}"
    return None if re.search(message, pod.summary) else Final(f"{pod.name} is {pod.summary}")


@matcher("a healthy pod on another node than {node}")
def away_from(pod: Pod, node: str) -> str | None:
    return f"{pod.name} is still on {node}" if pod.node == node else healthy().objection(pod)


def no_sooner_than(least: float) -> Matcher[float]:
    return described_as(f"it to take at least {least:g} seconds", greater_than_or_equal_to(least))
