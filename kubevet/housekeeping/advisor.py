"""Reads a pool, and says why its pods wait and how many nodes it needs. Writes nothing."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cache

from kubevet.cluster.client import Client
from kubevet.cluster.kinds import JOB, NODE, POD
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Obj
from kubevet.cluster.quantities import Amounts, total
from kubevet.errors import KubevetError
from kubevet.housekeeping.capacity import limited_capacity, wanted_capacity
from kubevet.housekeeping.pool import PoolNode, Shape, belongs, judge, obstacle, waits_for_node

WAITING = "waiting for node scaling"
# Yelp/clusterman, signals/pending_pods_signal.py: more pods tend to follow those that wait.
PENDING_WEIGHT = 2
START_UP = timedelta(minutes=15)
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_WORD = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"


@dataclass(frozen=True)
class Pending:
    namespace: str
    name: str
    short_of_resources: bool
    reason: str


@dataclass(frozen=True)
class Advice:
    pool: str
    nodes: int
    target: int
    requested: Amounts
    allocatable: Amounts
    pending: list[Pending]
    jobs: dict[str, str]


def advise(
    client: Client,
    pool: str,
    *,
    label: str = POOL,
    namespace: str | None = None,
    minimum: int = 0,
    maximum: int | None = None,
    previous_nodes: int | None = None,
) -> Advice:
    """`namespace` limits the pods and Jobs that are read.

    A pool that has fewer nodes than `previous_nodes` is not advised to shrink.
    """
    if not re.fullmatch(_WORD, pool):
        raise KubevetError(f"{pool!r} is not the name of a pool: it must be a label's value.")
    if not re.fullmatch(rf"([a-z0-9.-]+/)?{_WORD}", label):
        raise KubevetError(f"{label!r} is not a label's key, such as {POOL}.")

    members = {n.name: PoolNode.of(n) for n in client.each(NODE, labels=f"{label}={pool}")}
    staying = [member for member in members.values() if not member.leaving]
    joined = [member for member in staying if member.allocatable]

    unbound, waiting = [], 0
    states: defaultdict[str, set[str]] = defaultdict(set)  # of the pool's pods, by owner
    for pod in client.each(POD, namespace, fields=_UNFINISHED):
        owner = pod.controller.get("uid", "")
        if pod.node in members:
            members[pod.node].host(pod)
        elif not pod.node and not pod.terminating and belongs(pod.spec, label, pool):
            waiting += waits_for_node(pod)
            message = pod.condition("PodScheduled").message
            unbound.append(
                (pod.namespace or "", pod.name, owner, Shape.of(pod), obstacle(pod), message)
            )
            continue
        elif not belongs(pod.spec, label, pool):
            continue
        if not pod.terminating:
            states[owner].add("running" if pod.running else "starting")

    pending, unmet = [], []
    verdict = cache(lambda shape: judge(shape, joined))
    for pod_namespace, name, owner, shape, blocked, message in unbound:
        short, reason = (False, blocked) if blocked else verdict(shape)
        pending.append(Pending(pod_namespace, name, short, reason or message))
        states[owner].add(WAITING if short else f"pending: {reason or message}")
        if short:
            unmet.append({resource: PENDING_WEIGHT * amount for resource, amount in shape.demand})

    # DaemonSet pods take room on every node, but are no reason to have one.
    busy = unmet or any(member.taken != member.daemons for member in members.values())
    requested = total([*(member.taken for member in members.values()), *unmet]) if busy else {}
    allocatable = total(member.allocatable for member in joined)
    nodes = len(staying)
    wanted = wanted_capacity(
        requested or {"pods": Decimal(0)}, allocatable, target=nodes, joined=len(joined)
    )
    # A start-up taint, or a device not yet on offer, looks just like a node that will never fit.
    starting = sum(client.now() - member.created < START_UP for member in staying)
    awaited = min(waiting, nodes, max(starting, 1))
    limited = limited_capacity(
        max(wanted, awaited),
        target=nodes,
        minimum=minimum,
        maximum=math.inf if maximum is None else maximum,
        max_add=math.inf,
        max_remove=math.inf,
        nodes_lost=(previous_nodes or 0) - nodes,
        loss_threshold=None if previous_nodes is None else 0,
    )
    jobs = {
        job.qualified: _job_state(job, states.get(job.uid, set()))
        for job in client.each(JOB, namespace)
        if job.uid in states or belongs(job.get("spec", "template", "spec"), label, pool)
    }
    return Advice(pool, nodes, math.ceil(limited), requested, allocatable, pending, jobs)


def _job_state(job: Obj, pods: set[str]) -> str:
    """The Job's own conditions say whether it has ended: a failed pod may yet be retried."""
    for ending in map(job.condition, ("Failed", "FailureTarget")):
        if ending.true:
            return f"failed: {ending.reason}"
    if job.condition("Complete").true or job.condition("SuccessCriteriaMet").true:
        return "succeeded"
    if job.spec.get("suspend"):
        return "suspended"
    # In alphabetical order, pending comes before running, and running before starting.
    return WAITING if WAITING in pods else min(pods, default="no pod yet")
