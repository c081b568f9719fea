"""From a scenario's tags to a plan: whether it can run here, and what it takes."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from kubevet.cluster import kinds
from kubevet.cluster.names import OS
from kubevet.errors import KubevetError, nearest
from kubevet.scenario import cni
from kubevet.scenario.hardware import GENERAL, NEURON, NVIDIA, SMALL_CPUS, Hardware
from kubevet.scenario.machines import linux_nodes
from kubevet.scenario.permissions import POWERFUL
from kubevet.scenario.plugins import installed_plugin
from kubevet.scenario.survey import Absent, Survey
from kubevet.settings import Settings

WHOLE_CLUSTER = "cluster"


@dataclass
class Plan:
    skip: str = ""
    error: str = ""
    machines: int = 0
    """How many machines it may cause to be launched."""
    launches: list[str] = field(default_factory=list)
    """What kind they are, for people."""
    holds: set[str] = field(default_factory=set)
    """Shared things that it needs to itself; with WHOLE_CLUSTER it runs alone."""


@dataclass
class _Guards:
    """Each public method is a capability, for `@requires.NAME` with hyphens for underscores."""

    survey: Survey
    plan: Plan
    hardware: list[Hardware]

    def _rights(self, name: str) -> None:
        if missing := self.survey.missing(POWERFUL[name]):
            raise Absent(f"it needs the right to {missing[0]}; bind the kubevet-powerful role")

    def _set(self, key: str) -> None:
        section, name = key.split(".")
        if not getattr(getattr(self.survey.settings, section), name):
            raise Absent(f"it needs the setting {key}")

    def _shared(self, thing: str, kind: str) -> None:
        self.plan.holds.add(thing)
        self.plan.launches.append(kind)

    def karpenter(self) -> None:
        for each in self.hardware or [GENERAL]:
            aws = self.survey.class_for(each).kind is kinds.EC2_CLASS
            families = each.families if aws else "kwok"
            self.plan.launches.append(f"{families} (up to {each.cpus} vCPUs)")

    def ec2(self) -> None:
        if self.survey.class_for([*self.hardware, GENERAL][0]).kind is not kinds.EC2_CLASS:
            raise Absent("it needs Karpenter's AWS provider (an EC2NodeClass)")
        self.karpenter()

    def linux(self) -> None:
        selector = linux_nodes(self.survey.settings)
        if not (self.survey.client.first(kinds.NODE, labels=selector) or self.survey.can_launch()):
            raise Absent(f"the cluster has no node with {selector}, and cannot launch one")
        self.plan.launches.append("whatever the cluster's autoscaler adds if its nodes are full")

    def gpu(self) -> None:
        way = gpu_way(self.survey)
        {"own": self.karpenter, "pool": self.gpu_pool, "selector": self.gpu_selector}[way]()

    def gpu_pool(self) -> None:
        pool = self.survey.team_pool("gpu.pool", self.survey.settings.gpu.pool)
        self._shared(f"pool-{pool.name}", f"whatever NodePool {pool.name} chooses")

    def gpu_selector(self) -> None:
        if not (selector := self.survey.settings.gpu.selector):
            raise Absent("no GPU nodes are named; set gpu.selector")
        self._shared("gpu-nodes", f"whatever the group {selector} scales up")

    def azure(self) -> None:
        settings = self.survey.settings
        named = "selector" in settings.azure.model_fields_set or settings.capi.cluster
        if not (named or self.survey.client.first(kinds.NODE, labels=settings.azure.selector)):
            raise Absent(
                "there is no AKS GPU node; to scale one up, or elsewhere, set azure.selector"
            )
        self._shared("azure-nodes", f"whatever the group {settings.azure.selector} scales up")

    def amd_image(self) -> None:
        self._set("amd.ami")
        self._set("amd.user_data")

    def gaudi_image(self) -> None:
        self._set("gaudi.ami")

    def private_subnets(self) -> None:
        terms = self.survey.class_for(NVIDIA).spec.get("subnetSelectorTerms", [])
        if not any("tags" in term for term in terms):
            self._set("efa.subnets")

    def neuron_plugin(self) -> None:
        if not installed_plugin(self.survey, NEURON):
            self._rights("component-roles")

    def neuron_scheduler(self) -> None:
        if not self.survey.neuron_scheduler:
            self.survey.require(
                "disruptive", "the cluster has no Neuron scheduler, so it installs one"
            )
            self._rights("component-roles")
            self.plan.holds.add(WHOLE_CLUSTER)

    def pod_eni(self) -> None:
        if not self.survey.client.serves(kinds.GROUP_POLICY):
            raise Absent("the cluster has no SecurityGroupPolicy kind, which EKS provides")
        if not cni.pod_eni_is_on(self.survey.client):
            self.survey.require("cni")
            self._rights("cni")
            self.plan.holds.add(WHOLE_CLUSTER)
        self.survey.security_groups()
        (self.ec2 if self.survey.can_launch() else self.linux)()

    def two_security_groups(self) -> None:
        if len(self.survey.security_groups()) < 2:
            raise Absent("it needs two security groups; set security_groups.ids")

    def guarded_target(self) -> None:
        self._set("security_groups.ids")
        self._set("security_groups.target")

    def kubelet_access(self) -> None:
        self._rights("kubelet-access")

    def node_access(self) -> None:
        self._rights("node-access")

    def spare_linux(self) -> None:
        if self.survey.classes_for("linux"):
            self.karpenter()
        else:
            self.linux()
            self.survey.require("disruptive", "it fills the memory of an existing node")
            self.plan.holds.add(WHOLE_CLUSTER)

    def spare_windows(self) -> None:
        if self.survey.can_launch("windows"):
            self.plan.launches.append(f"{GENERAL.families} with Windows (up to {SMALL_CPUS} vCPUs)")
        elif self.survey.client.first(kinds.NODE, labels=f"{OS}=windows"):
            self.survey.require("disruptive", "it fills the memory of an existing node")
            self.plan.holds.add("memory-windows")
        else:
            raise Absent("the cluster has no Windows node, and cannot launch one")

    def large_image(self) -> None:
        self._set("eviction.large_image")

    def kubelet_version(self) -> None:
        self._set("cleanup.kubelet_version")

    def team_pool(self) -> None:
        pool = self.survey.team_pool("cleanup.pool", self.survey.settings.cleanup.pool)
        if pool.get("spec", "disruption", "consolidateAfter") == "Never":
            raise Absent(f"{pool} has consolidateAfter: Never, so it promises no cleanup")
        self._shared(f"pool-{pool.name}", f"whatever NodePool {pool.name} chooses")

    def cluster_autoscaler(self) -> None:
        self._set("cleanup.selector")
        selector = self.survey.settings.cleanup.selector
        self._shared("node-group", f"whatever the group {selector} scales up")

    def storage(self) -> None:
        self.survey.storage_class()
        self.linux()

    def synthetic_nodes(self) -> None:
        self.survey.require("synthetic-nodes")
        self._rights("synthetic-nodes")


CAPABILITIES: dict[str, Callable[[_Guards], None]] = {
    name.replace("_", "-"): guard for name, guard in vars(_Guards).items() if name[0] != "_"
}


def gpu_way(survey: Survey) -> str:
    """Where the NVIDIA scenarios get their machines: `own`, `pool` or `selector`."""
    gpu = survey.settings.gpu
    fallback = "pool" if gpu.pool else "selector" if gpu.selector else "own"
    return gpu.machines or ("own" if gpu.node_class or survey.can_launch() else fallback)


def check_expectations(expected: Iterable[str]) -> None:
    for name in sorted(set(expected) - CAPABILITIES.keys()):
        hint = nearest(name, CAPABILITIES)
        raise KubevetError(f"Setting expect: there is no capability {name!r}. {hint}")


def judges_our_tools(tags: Collection[str], settings: Settings) -> bool:
    return "advisor" in tags or ("janitor" in tags and not settings.cleanup.controller)


def plan_for(survey: Survey, tags: Collection[str], hardware: list[Hardware]) -> Plan:
    """`hardware` is what the scenario's steps name."""
    settings = survey.settings
    plan = Plan()
    guards = _Guards(survey, plan, hardware)
    required = sorted(tag.removeprefix("requires.") for tag in tags if tag.startswith("requires."))
    skips = []
    for name in required:
        try:
            if name not in CAPABILITIES:
                raise KubevetError(f"Unknown tag @requires.{name}. {nearest(name, CAPABILITIES)}")
            CAPABILITIES[name](guards)
        except Absent as absent:
            for expected in sorted({name, absent.capability} & set(settings.expect)):
                return Plan(error=f"The settings expect {expected}, but {absent}.")
            skips.append(str(absent))
        except KubevetError as error:
            return Plan(error=str(error))
    try:
        if "expensive" in tags or any(each.expensive for each in hardware):
            survey.require("expensive")
        if "disruptive" in tags and not any(name.startswith("spare-") for name in required):
            survey.require("disruptive")
            plan.holds.add(WHOLE_CLUSTER)
        if settings.images.private and not settings.images.mirror and "read-only" not in tags:
            raise Absent("the cluster is private and no mirror is named; set images.mirror")
    except Absent as absent:
        skips.append(str(absent))
    if "alone" in tags:
        plan.holds.add(WHOLE_CLUSTER)
    counts = [int(n) for tag in tags if (n := tag.removeprefix("machines.")).isdigit()]
    plan.machines = max(counts, default=1) if plan.launches or hardware or counts else 0
    if plan.machines > settings.max_nodes:
        skips.append(f"it needs {plan.machines} nodes; raise max_nodes")
    return Plan(skip=skips[0]) if skips else plan
