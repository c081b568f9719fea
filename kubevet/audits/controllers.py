"""The controllers that the whole cluster rests on, where they run as its own Deployments."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Obj, Pod, dig
from kubevet.cluster.selectors import selects
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.inventory import NOT_OURS, UNFINISHED
from kubevet.upgrades.blockers import Blocker

_AUTOSCALER = re.compile(r"(^|/)(karpenter|cluster-autoscaler)([/:@]|$)")
_BETWEEN_CRASHES = timedelta(minutes=1)


def is_vital(deployment: Obj) -> bool:
    """A Deployment is vital if it has a system priority class, or runs a node autoscaler."""
    pod = pod_template(deployment)
    is_critical = pod.spec.get("priorityClassName", "").startswith("system-")
    return is_critical or any(map(_AUTOSCALER.search, pod.images))


def down(client: Client) -> Iterator[Blocker]:
    """Yield the vital Deployments that have no working pod, unless the cluster has no node."""
    if not client.first(kinds.NODE):
        return
    now = client.now()
    for each in filter(is_vital, client.each(kinds.DEPLOYMENT, labels=NOT_OURS)):
        if each.terminating or not each.spec.get("replicas"):
            continue
        labels = ",".join(map("=".join, each.spec["selector"].get("matchLabels", {}).items()))
        listed = client.each(kinds.POD, each.namespace, labels=labels, fields=UNFINISHED)
        pods = [pod for pod in listed if selects(each.spec["selector"], pod.labels)]
        if not any(pod.healthy and not _has_just_crashed(pod, now) for pod in pods):
            state = f"pod {pods[0].name} is {pods[0].summary}" if pods else "it has no pod"
            yield Blocker(each, f"has no pod that works: {state}", "Read that pod's log and events")


def _has_just_crashed(pod: Pod, now: datetime) -> bool:
    """A container with no readiness probe is ready between any two of its crashes."""
    ends = (dig(each, "lastState", "terminated", "finishedAt") for each in pod.statuses)
    recent = any(end and now - datetime.fromisoformat(end) < _BETWEEN_CRASHES for end in ends)
    return recent and pod.restarts > 2


def holding_back(facts: ClusterFacts) -> Iterator[Blocker]:
    for platform in facts.present:
        for obj, condition in platform.objections_to_upgrade(facts.inventory):
            name = f"{obj} {condition.type}"
            yield Blocker(obj, f"has {condition}", "Do what that condition says", (name,))
