"""Deleting a namespace, so that its pods stop soon and keep their fence until then."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError, is_rule
from kubevet.cluster.informer import Informer
from kubevet.cluster.objects import Obj, Pod
from kubevet.diagnosis.nodes import version_numbers
from kubevet.scenario import fence

EXPIRY_JOB = "kubevet-expiry"
LAST_GRACE_SECONDS = 10
_PODS_GO_FIRST_SINCE = (1, 33)
"""An older namespace controller deletes NetworkPolicies whether or not the pods have stopped."""
_SECONDS_TO_COLLECT = 10
"""A pod that is not terminating by then has a workload that the garbage collector cannot delete."""
_SECONDS_TO_STOP = 120
"""A pod that is still there by then is on a node that has to be removed first."""


def delete_namespace(client: Client, namespace: Obj, seconds_left: float) -> None:
    """If a rule refuses that, its workloads are ended all the same."""
    seconds = min(_SECONDS_TO_STOP, seconds_left / 2)
    if version_numbers(client.version) < _PODS_GO_FIRST_SINCE:
        with suppress(ApiError):  # Whatever is refused here, the namespace must still go.
            if any(client.each(kinds.POD, namespace.name, labels=fence.LABEL)):
                _end_workloads(client, namespace.name, seconds)
    try:
        client.delete(namespace)
    except ApiError as error:
        if is_rule(error.message):
            _end_workloads(client, namespace.name, seconds)
        raise
    # The namespace controller would get to them only after five seconds.
    left = client.request("DELETE", kinds.POD.path(namespace.name))
    _cut_grace(client, map(kinds.POD, left.get("items") or []))


def _end_workloads(client: Client, namespace: str, seconds: float) -> None:
    """The expiry Job owns the workloads and their claims, and not the fence."""
    if expiry := client.find(kinds.JOB, EXPIRY_JOB, namespace):
        client.delete(expiry)
    began, changed = time.monotonic(), threading.Event()
    left = Informer(client, kinds.POD, namespace, changed=changed.set)
    try:
        while (pods := left()) and (waited := time.monotonic() - began) < seconds:
            stopping = [pod for pod in pods if pod.terminating]
            if not stopping and waited > _SECONDS_TO_COLLECT:
                return
            _cut_grace(client, stopping)
            changed.wait(1)
            changed.clear()
    finally:
        left.stop()


def _cut_grace(client: Client, pods: Iterable[Pod]) -> None:
    """A team's pod may be waiting for their room."""
    for pod in pods:
        asked = pod.spec.get("terminationGracePeriodSeconds", 0)
        if pod.get("metadata", "deletionGracePeriodSeconds", default=asked) > LAST_GRACE_SECONDS:
            client.delete(pod, grace=LAST_GRACE_SECONDS)
