"""kubevet's rules, called directly, on a control plane where the test writes every object."""

import secrets
import threading
from contextlib import ExitStack, contextmanager

import yaml

from kubevet.accelerators.names import GPU_POLICY
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.informer import Informer
from kubevet.discovery.facts import ClusterFacts
from kubevet.extensions import EXTENSIONS
from kubevet.lab.definitions import definitions, established, minimal
from kubevet.lab.platforms import named
from kubevet.planning.demand import demand_of
from kubevet.planning.plan import plan_for
from kubevet.scenario import Sandbox
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.session import Session
from kubevet.scenario.templates import Templates
from kubevet.settings import validate

READY = {"conditions": [{"type": "Ready", "status": "True"}]}

GPU_TAINT = {"key": "nvidia.com/gpu", "value": "true", "effect": "NoSchedule"}
ONE_GPU = {"nvidia.com/gpu": "1"}


def instance(label, operator, *values):
    return {"key": f"karpenter.k8s.aws/instance-{label}", "operator": operator, "values": [*values]}


class Bare:
    def __init__(self, plane, undo):
        self.client, self._undo = plane.client, undo

    def add(self, manifest):
        """An object of the team's, with its status, until the test ends."""
        manifest = yaml.safe_load(manifest) if isinstance(manifest, str) else manifest
        made = self.client.create({k: v for k, v in manifest.items() if k != "status"})
        self._undo.callback(self.client.delete, made, grace=0)
        if "status" in manifest:
            made = self.client.patch(made, {"status": manifest["status"]}, part="status")
        return made

    def node_class(self, name="default", image="al2023@latest", status=None, **spec):
        term = {"alias": image} if "@" in image else {"id": image}
        subnets = [{"tags": {"karpenter.sh/discovery": "c"}}]
        return self.add(
            {
                "apiVersion": "karpenter.k8s.aws/v1",
                "kind": "EC2NodeClass",
                "metadata": {"name": name},
                "spec": {"amiSelectorTerms": [term], "subnetSelectorTerms": subnets, **spec},
                "status": READY | (status or {}),
            }
        )

    def pool(self, name, node_class="default", *, labels=None, outer=None, **spec):
        """`spec` is that of its template, and `outer` the pool's own."""
        reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": node_class}
        template = {
            "metadata": {"labels": labels or {}},
            "spec": {"nodeClassRef": reference, "requirements": [], **spec},
        }
        return self.add(
            {
                "apiVersion": "karpenter.sh/v1",
                "kind": "NodePool",
                "metadata": {"name": name},
                "spec": {"template": template, **(outer or {})},
                "status": READY,
            }
        )

    def node(self, name, labels=None, taints=(), offers=None, memory="8Gi"):
        amounts = {"cpu": "2", "memory": memory, **(offers or {})}
        usual = {"kubernetes.io/os": "linux", "kubernetes.io/hostname": name}
        return self.add(
            {
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": name, "labels": usual | (labels or {})},
                "spec": {"taints": list(taints)},
                "status": READY | {"capacity": amounts, "allocatable": amounts},
            }
        )

    def daemon_set(self, name, image, **spec):
        labels = {"app": name}
        pod = {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "main", "image": image}], **spec},
        }
        return self.add(
            {
                "apiVersion": "apps/v1",
                "kind": "DaemonSet",
                "metadata": {"name": name, "namespace": "kube-system"},
                "spec": {"selector": {"matchLabels": labels}, "template": pod},
            }
        )

    def operator(self, **spec):
        head = {"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy"}
        return self.add(head | {"metadata": {"name": "policy"}, "spec": spec})

    def facts(self, **settings):
        return ClusterFacts(
            Client(self.client.connection).contact(), validate(settings), EXTENSIONS
        )

    def plan(self, tags, *named, asked=(), **settings):
        demand = demand_of([], tags.split(), list)
        return plan_for(self.facts(**settings), tags.split(), demand, list(named), asked)

    def sandbox(self, node_limit=1, **settings):
        facts, templates = self.facts(**settings), Templates([ROOT / "templates"])
        session = Session(secrets.token_hex(4), facts.client, facts.settings, facts, templates)
        box = Sandbox(session, 1, node_limit)
        self._undo.callback(box.stop_watching)
        return box


def serve_the_custom_kinds(plane):
    for each in [*definitions(named("mixed").kinds, None), minimal(GPU_POLICY)]:
        plane.client.create(each)
        plane.wait(lambda: established(plane.client, each["metadata"]["name"]), "kinds")  # noqa: B023
    plane.wait(lambda: plane.client.find(kinds.SERVICE_ACCOUNT, "default", "default"), "accounts")


@contextmanager
def bare_cluster(plane):
    """All that stands in for Karpenter here is that a pool of kubevet's becomes Ready."""
    changed, over = threading.Event(), threading.Event()
    pools = Informer(plane.client, kinds.NODE_POOL, labels="kubevet.dev/run", changed=changed.set)

    def approve():
        while changed.wait() and not over.is_set():
            changed.clear()
            for pool in (each for each in pools() if not each.status):
                plane.client.patch(pool, {"status": READY}, part="status")

    threading.Thread(target=approve, daemon=True).start()
    try:
        with ExitStack() as undo:
            yield Bare(plane, undo)
    finally:
        over.set()
        changed.set()
        pools.stop()
