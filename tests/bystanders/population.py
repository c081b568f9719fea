"""A team that goes about its business while kubevet runs. Nothing of its own removes its pods."""

import random
import threading
from contextlib import contextmanager

import yaml

from kubevet.accelerators.names import GPU_POLICY
from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import RUN
from kubevet.lab.definitions import established, minimal

NAMESPACE = "team"
RELEASE = {"app.kubernetes.io/instance": "monitoring"}
FROZEN = "frozen"
MOST_PODS = 14
FIXTURES = """
- {apiVersion: v1, kind: Namespace, metadata: {name: team}}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: batch}, value: -5,
   preemptionPolicy: Never}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000,
   preemptionPolicy: Never}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: pushy}, value: 2000}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: till, namespace: team},
   spec: {minAvailable: 1, selector: {matchLabels: {app: till}}}}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: static},
   provisioner: kubernetes.io/no-provisioner}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: keep},
   provisioner: ebs.csi.aws.com, reclaimPolicy: Retain}
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    name: ledger
    labels: {data: ledger}
    annotations: {pv.kubernetes.io/provisioned-by: ebs.csi.aws.com}
  spec: {storageClassName: static, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
         persistentVolumeReclaimPolicy: Delete, csi: {driver: ebs.csi.aws.com, volumeHandle: v-1}}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: exporter, namespace: kube-system}
  spec:
    selector: {matchLabels: &labels {app.kubernetes.io/instance: monitoring, role: exporter}}
    template:
      metadata: {labels: *labels}
      spec:
        nodeSelector: {kubernetes.io/os: linux}
        containers: [{name: main, image: registry.k8s.io/e2e-test-images/busybox:1.36.1-1,
                      command: [sleep, "9999"]}]
        terminationGracePeriodSeconds: 0
"""
OPERATOR = {"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "metadata": {"name": "gpus"}}
GPU = [{"key": "nvidia.com/gpu", "operator": "Exists"}]
EVERYTHING = [{"operator": "Exists"}]
OWNERS = [
    {},
    {"statefulset.kubernetes.io/pod-name": "db-0"},
    {"pod-template-hash": "5d4f"},
    {"batch.kubernetes.io/job-name": "report"},
]


def settle_in(site, *, operator):
    """Give the cluster the team's lasting objects, with a NodePool that keeps its nodes."""
    client = site.client
    for each in yaml.safe_load(FIXTURES):
        client.create(each)
    if operator:
        client.create(definition := minimal(GPU_POLICY))
        site.lab.wait(lambda: established(client, definition["metadata"]["name"]), "kinds")
        client.create(OPERATOR | {"spec": {"driver": {"enabled": False}}})
    if general := client.find(kinds.NODE_POOL, "general"):
        spec = general.spec | {"weight": 50, "disruption": {"consolidateAfter": "Never"}}
        head = {"apiVersion": general.kind.api_version, "kind": general.kind.name}
        client.create(head | {"metadata": {"name": FROZEN}, "spec": spec})
    site.until(kinds.SERVICE_ACCOUNT, bool, NAMESPACE)
    site.until(kinds.VOLUME, lambda found: all(v.status["phase"] != "Pending" for v in found))


def pod(seeded, name, near=None):
    """It has no controller and asks not to be disrupted, so no autoscaler moves it."""
    on_gpu = seeded.random() < (0.6 if near and near.requests.get("nvidia.com/gpu") else 0.05)
    tolerations = seeded.choice([GPU, GPU, EVERYTHING] if on_gpu else [[], [], GPU, EVERYTHING])
    labels = {"app": seeded.choice(["till", "workload", "neighbour"])} | seeded.choice(OWNERS)
    labels |= seeded.choice([RELEASE, RELEASE, {}])
    resources = {"limits": {"nvidia.com/gpu": 1}} if on_gpu else {}
    elsewhere = {"key": "karpenter.sh/nodepool", "operator": "NotIn", "values": [FROZEN]}
    affinity = {
        "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchExpressions": [elsewhere]}]
        }
    }
    if near and near.node:  # The scheduler likes an emptier node anyway.
        there = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [near.node]}]}
        wish = [{"weight": 100, "preference": there}]
        affinity["preferredDuringSchedulingIgnoredDuringExecution"] = wish
    image = "registry.k8s.io/e2e-test-images/busybox:1.36.1-1"
    container = {"name": "main", "image": image, "command": ["sleep", "9999"]}
    spec = {
        "containers": [container | {"resources": resources}],
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "affinity": {"nodeAffinity": affinity},
        "tolerations": tolerations,
        "priorityClassName": seeded.choice(["batch", "urgent", ""]),
        "terminationGracePeriodSeconds": 0,
    }
    metadata = {"name": name, "namespace": NAMESPACE, "labels": labels}
    metadata["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@contextmanager
def arrivals(client, seed):
    """Pods arrive now and then, and when a pod of kubevet's has got a node or wants a GPU."""
    seeded, woken, over = random.Random(seed), threading.Event(), threading.Event()
    ours = Informer(client, kinds.POD, labels=RUN, changed=woken.set)
    names, followed = (f"s{seed}-{number}" for number in range(MOST_PODS)), set()

    def send(near=None):
        if name := next(names, None):
            client.create(pod(seeded, name, near))

    def keep_coming():
        while not over.is_set():
            if not woken.wait(seeded.uniform(1, 4)):
                send()
            woken.clear()
            for each in ours():
                due = each.node or "nvidia.com/gpu" in each.requests
                if due and not each.daemon and (each.uid, each.node) not in followed:
                    followed.add((each.uid, each.node))
                    if seeded.random() < (0.5 if each.node else 1):
                        send(each)

    send(), send()
    thread = threading.Thread(target=keep_coming)
    thread.start()
    try:
        yield
    finally:
        over.set()
        woken.set()
        thread.join()
        ours.stop()


def go_home(site):
    site.client.send("DELETE", kinds.POD.path(NAMESPACE), {"gracePeriodSeconds": 0})
    site.until(kinds.POD, lambda pods: not pods, NAMESPACE)
