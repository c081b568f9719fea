"""Kueue's admission of a Job that names a queue, as in kubernetes-sigs/kueue ff69552.

Only one Job in a queue is modelled, with no cohort, no preemption and no webhook.
"""

from collections.abc import Iterator
from decimal import Decimal

from kubevet.cluster import kinds
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Obj
from kubevet.cluster.quantities import Amounts, quantity
from kubevet.lab.kueue import CLUSTER_QUEUE, LOCAL_QUEUE, WORKLOAD
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.world import Controller, with_conditions

_LABEL = "kueue.x-k8s.io/queue-name"


@decision
def shortages(pod: Amounts, count: int, quota: Amounts) -> Iterator[str]:
    for name, amount in pod.items():
        if amount * count > quota.get(name, Decimal(0)):
            yield f"insufficient quota for {name}"


class Queue(Controller):
    watches = (CLUSTER_QUEUE, LOCAL_QUEUE)

    def reconcile(self) -> None:
        world = self.world
        for local in world.all(LOCAL_QUEUE):
            if not (queue := world.by_name(CLUSTER_QUEUE).get(local.spec["clusterQueue"])):
                continue
            with world.tolerant():
                queued = f"{_LABEL}={local.name}"
                for job in world.client.each(kinds.JOB, local.namespace, labels=queued):
                    if job.spec["suspend"]:
                        self._consider(job, queue)

    def _consider(self, job: Obj, queue: Obj) -> None:
        world, name = self.world, f"job-{job.name}"
        owner = job.reference | {"controller": True}
        metadata = {"name": name, "namespace": job.namespace, "ownerReferences": [owner]}
        workload = world.by_name(WORKLOAD).get(f"{job.namespace}/{name}") or world.create(
            {"apiVersion": WORKLOAD.api_version, "kind": WORKLOAD.name, "metadata": metadata}
        )
        flavors = (each for group in queue.spec["resourceGroups"] for each in group["flavors"])
        quota = {r["name"]: quantity(r["nominalQuota"]) for f in flavors for r in f["resources"]}
        pod = pod_template(job)
        if short := ", ".join(shortages(pod.requests, job.spec["parallelism"], quota)):
            verdict = "False", "Pending", f"couldn't assign flavors to pod set main: {short}"
        else:
            verdict = "True", "QuotaReserved", f"Quota reserved in ClusterQueue {queue.name}"
            world.client.patch(job, {"spec": {"suspend": False}})
        if conditions := with_conditions(workload, ("QuotaReserved", *verdict)):
            world.set_status(workload, {"conditions": conditions})
