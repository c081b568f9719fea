"""When a kubelet rejects a pod, its ReplicaSet replaces it at once, and never backs off."""

from collections.abc import Iterable

from kubevet.cluster.objects import Pod
from kubevet.diagnosis.chains import WORKLOAD
from kubevet.scenario.judging import LinkCheck
from kubevet.scenario.waits import Waiter

MOST_REJECTED = 50


def require_no_flood(box: Waiter, pods: Iterable[Pod]) -> None:
    if len(rejected := [pod for pod in pods if pod.rejected]) > MOST_REJECTED:
        last = rejected[-1]
        said = f"kubelets have rejected over {MOST_REJECTED} pods, such as on {last.node}"
        advice = "Mend what the kubelet objects to. A pod with a nodeName skips the scheduler."
        objection = f"{said}: {last.status['message']}"
        LinkCheck("kubelet-admitted", "no flood of pods", advice, lambda: objection).now(
            box, after=WORKLOAD
        )
