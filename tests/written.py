"""A cluster that a test writes down object by object, and its plans. No API server is needed."""

from copy import copy

import yaml

from kubevet import registry
from kubevet.cluster import autoscaler, kinds
from kubevet.discovery.extension import custom_kinds
from kubevet.discovery.facts import ClusterFacts, matching
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.permissions import Denial
from kubevet.lab.platforms import named
from kubevet.planning.demand import Declaration, DeclaredStep, Need, demand_of
from kubevet.planning.plan import Planner
from kubevet.settings import validate
from kubevet.upgrades.candidates import candidate_for
from kubevet.upgrades.proposal import Proposal

READY = {"conditions": [{"type": "Ready", "status": "True"}]}

GPU_TAINT = {"key": "nvidia.com/gpu", "value": "true", "effect": "NoSchedule"}
ONE_GPU = {"nvidia.com/gpu": "1"}


def instance(label, operator, *values):
    return {"key": f"karpenter.k8s.aws/instance-{label}", "operator": operator, "values": [*values]}


class Cluster:
    """The builders of a team's objects. A subclass says where they go, in `add` and `inventory`."""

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

    def pool(
        self, name, node_class="default", *, labels=None, annotations=None, outer=None, **spec
    ):
        """`spec` is that of its template, and `outer` the pool's own."""
        reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": node_class}
        template = {
            "metadata": {"labels": labels or {}, "annotations": annotations or {}},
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

    def facts(self):
        return ClusterFacts(self.inventory(), registry.EXTENSIONS)

    def plan(self, tags="", *node_needs, **options):
        """Plan a scenario with those tags, and with a step for each of those needs."""
        steps = [DeclaredStep("", Declaration(Need(), None, lambda _, w=w: w)) for w in node_needs]
        return self.plan_steps(steps, tags, **options)

    def plan_steps(self, steps, tags="", selected=(), **settings):
        return self.planner(selected, **settings).plan(demand_of(steps, tags.split(), list))

    def planner(self, selected=(), **settings):
        facts, given = self.facts(), validate(settings)
        candidate = candidate_for(facts, given, selected, Proposal)
        return Planner(facts, given, registry.capabilities(), selected, candidate=candidate)

    def nodes(self, wanted, **settings):
        """Return the NodePlan for one need, which must have one."""
        plan = self.plan("", wanted, **settings)
        assert (plan.skip, plan.error) == ("", "")
        return plan.nodes[wanted]


class Written(Cluster, Inventory):
    """It serves Kubernetes' own kinds, and those of Karpenter on EKS."""

    version, server, authority = "v1.34.0", "https://cluster.invalid", b""

    def __init__(self):
        self.objects, self.denied_resources = [], set()
        self.kinds = [*kinds.KNOWN.values(), *named("mixed").kinds]

    def add(self, manifest):
        manifest = yaml.safe_load(manifest) if isinstance(manifest, str) else manifest
        metadata = manifest["metadata"]
        metadata["uid"] = f"{len(self.objects):04}"
        metadata.setdefault("name", metadata.get("generateName", "") + metadata["uid"])
        self.objects.append(self.kind_of(manifest)(manifest))
        return self.objects[-1]

    def inventory(self):
        return copy(self)

    def serves(self, kind):
        return kind in self.kinds

    def kind_of(self, manifest):
        known = (*kinds.KNOWN.values(), *custom_kinds(registry.EXTENSIONS))
        wanted = manifest["apiVersion"], manifest["kind"]
        return next(each for each in known if (each.api_version, each.name) == wanted)

    def team_objects(self, kind):
        return sorted((o for o in self.objects if o.kind == kind), key=lambda o: o.qualified)

    def team_nodes(self):
        return self.team_objects(kinds.NODE)

    def first_node(self, selector=None):
        nodes = self.team_nodes()
        return next(iter(matching(nodes, selector) if selector else nodes), None)

    def find(self, kind, name, namespace=None):
        found = (o for o in self.team_objects(kind) if (o.name, o.namespace) == (name, namespace))
        return next(found, None)

    def autoscaler_status(self):
        return self.find(kinds.CONFIG_MAP, autoscaler.STATUS, "kube-system")

    def denied(self, rights):
        return {
            r: Denial("", outright=False) for r in rights if r.resource in self.denied_resources
        }
