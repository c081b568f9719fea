"""A namespace and a pool of kubelet-less nodes on the shared control plane, for one test."""

import secrets

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL


def containers(**requests):
    limits = {name: amount for name, amount in requests.items() if "/" in name}
    return [
        {"name": "main", "image": "pause", "resources": {"requests": requests, "limits": limits}}
    ]


def mounts(*claims):
    return [
        {"name": f"v{index}", "persistentVolumeClaim": {"claimName": claim}}
        for index, claim in enumerate(claims)
    ]


class Site:
    """`name` is that of both the namespace and the pool."""

    def __init__(self, plane, security="baseline"):
        self.plane, self.client = plane, plane.client
        self.name = f"tidy-{secrets.token_hex(4)}"
        self.made = []
        labels = {"pod-security.kubernetes.io/enforce": security}
        self.create(kinds.NAMESPACE, self.name, {"labels": labels})
        self.until(lambda: self.find(kinds.SERVICE_ACCOUNT, "default"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for obj in self.made:
            if not obj.namespace:
                self.client.delete(obj)
        self.client.send("DELETE", kinds.POD.path(self.name), gracePeriodSeconds=0)

    def until(self, condition):
        self.plane.wait(condition, "expected state")

    def create(self, kind, name, metadata=None, **body):
        home = {"namespace": self.name} if kind.namespaced else {}
        header = {"apiVersion": kind.api_version, "kind": kind.name}
        return self.add(header | {"metadata": {"name": name, **home, **(metadata or {})}, **body})

    def add(self, manifest):
        self.made.append(self.client.create(manifest))
        return self.made[-1]

    def find(self, kind, name):
        return self.client.find(kind, name, self.name)

    def node(self, suffix, *, labels=None, **allocatable):
        """Tainted, so that no other test's pod lands on it."""
        name = f"{self.name}-{suffix}"
        amounts = {"cpu": "4", "memory": "16Gi", "pods": "110"} | allocatable
        status = {"capacity": amounts, "conditions": [{"type": "Ready", "status": "True"}]}
        labels = {POOL: self.name, "kubernetes.io/hostname": name} | (labels or {})
        spec = {"taints": [{"key": self.name, "effect": "NoSchedule"}]}
        node = self.create(kinds.NODE, name, {"labels": labels}, spec=spec, status=status)
        self.client.patch(node, {"spec": spec})  # drops the not-ready taint of a new node
        return name

    def spec(self, **changes):
        return {
            "containers": containers(),
            "nodeSelector": {POOL: self.name},
            "tolerations": [{"key": self.name, "operator": "Exists"}],
        } | changes

    def pod(self, name, metadata=None, **changes):
        return self.create(kinds.POD, name, metadata, spec=self.spec(**changes))

    def workload(self, kind, name, spec=None, **changes):
        template = {"metadata": {"labels": {"app": name}}, "spec": self.spec(**changes)}
        selector = {} if kind is kinds.JOB else {"selector": {"matchLabels": {"app": name}}}
        return self.create(kind, name, spec={"template": template, **selector, **(spec or {})})

    def judged(self, count):
        """Wait until there are so many pods, each one bound or refused by the scheduler."""

        def settled():
            pods = list(self.client.each(kinds.POD, self.name))
            return len(pods) == count and all(pod.node or pod.unschedulable for pod in pods)

        self.until(settled)

    def claim(self, name, policy=None):
        """A claim that the controllers have done with; given a reclaim policy, a bound one."""
        spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        size = {"storage": "1Gi"}
        if policy:
            volume = {
                "capacity": size,
                "csi": {"driver": "test.kubevet.dev", "volumeHandle": name},
                "persistentVolumeReclaimPolicy": policy,
                "claimRef": {"namespace": self.name, "name": name},
            }
            self.create(kinds.VOLUME, f"{self.name}-{name}", spec=spec | volume)
            self.until(
                lambda: (
                    self.find(kinds.VOLUME, f"{self.name}-{name}").status["phase"] == "Available"
                )
            )
        self.create(kinds.VOLUME_CLAIM, name, spec=spec | {"resources": {"requests": size}})
        if policy:
            self.until(lambda: self.find(kinds.VOLUME_CLAIM, name).status["phase"] == "Bound")
        return self.find(kinds.VOLUME_CLAIM, name)

    def claims(self):
        """The names of those that nobody has deleted."""
        found = self.client.each(kinds.VOLUME_CLAIM, self.name)
        return {claim.name for claim in found if not claim.terminating}

    def stuck_pod(self, name="web", claims=("missing",)):
        """A StatefulSet's pod that the scheduler has refused for its first claim."""
        if not any(obj.kind is kinds.NODE for obj in self.made):
            self.node(name)  # with no node at all, the scheduler does not look at claims
        self.workload(kinds.STATEFUL_SET, name, volumes=mounts(*claims))
        return self.refused(f"{name}-0", "not found")

    def refused(self, name, words, *, other_than=None):
        def verdict():
            pod = self.find(kinds.POD, name)
            fresh = pod and (other_than is None or pod.uid != other_than.uid)
            return fresh and words in pod.condition("PodScheduled").message

        self.until(verdict)
        return self.find(kinds.POD, name)
