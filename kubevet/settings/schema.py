"""Every setting and its default. The defaults suit a real cloud; docs/settings.md explains them."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from kubevet.errors import KubevetError, nearest
from kubevet.settings.values import (
    Command,
    Day,
    Delay,
    Duration,
    Gateway,
    Listed,
    Name,
    Names,
    Pairs,
    Paths,
    Selector,
    Share,
    Toleration,
    Version,
    parse_duration,
)

MINUTE = 60.0
CANDIDATES = ("node_class", "image", "candidates")
"""Each of these keys under [upgrade] names what is to be rehearsed."""
OptIn = Literal["disruptive", "expensive", "cni", "synthetic-nodes"]


def literal_duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise KubevetError(f"{error}.") from None


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Timeouts(Section):
    max: Duration | None = None
    reaction: Duration = 2 * MINUTE
    provisioning: Duration = 10 * MINUTE
    driver_install: Duration = 25 * MINUTE
    node_group: Duration = 25 * MINUTE
    device_plugin: Duration = 5 * MINUTE
    start: Duration = 5 * MINUTE
    job: Duration = 5 * MINUTE
    kubelet: Duration = 5 * MINUTE
    interface: Duration = 3 * MINUTE
    eviction: Duration = 10 * MINUTE
    recovery: Duration = 10 * MINUTE
    scale_down: Duration = 10 * MINUTE
    group_scale_down: Duration = 30 * MINUTE
    volume: Duration = 5 * MINUTE
    volume_move: Duration = 5 * MINUTE
    cloud: Duration = 5 * MINUTE
    repair: Duration = 40 * MINUTE
    lease: Duration = 30 * MINUTE
    teardown: Duration = 15 * MINUTE

    def seconds(self, name: str, plus: float = 0) -> float:
        """Return the deadline of that name, or a literal one such as `30s`, under the cap."""
        if name[:1].isdigit():
            wanted = literal_duration(name)
        elif name in (names := set(Timeouts.model_fields) - {"max"}):
            wanted = getattr(self, name)
        else:
            raise KubevetError(f"There is no deadline named {name!r}. {nearest(name, names)}")
        if self.max is None:
            return wanted + plus
        # Kubernetes takes seconds to delete a namespace, so a tight cap would fail each teardown.
        return min(wanted + plus, max(self.max, MINUTE) if name == "teardown" else self.max)


class Hold(Section):
    """Windows in which something must not happen. `timeouts.max` never shortens them."""

    quiet: Duration = 15.0
    consolidation: Duration = 90.0
    expiry: Duration = 5 * MINUTE
    grace: Duration = MINUTE


class Objectives(Section):
    """The longest that something may take. Unlike a deadline, an objective ends no wait."""

    gpu: Duration | None = None
    provisioning: Duration | None = None
    scale_down: Duration | None = None
    volume_move: Duration | None = None
    replacements: Annotated[int, Field(ge=0)] | None = None
    """The most nodes that consolidation may launch for one NodePool in an hour."""

    @property
    def durations(self) -> dict[str, float]:
        return {name: limit for name, limit in self if limit and name != "replacements"}


class Images(Section):
    mirror: Name | None = None
    private: bool = False
    busybox: Name = "registry.k8s.io/e2e-test-images/busybox:1.36.1-1"
    windows: Name = "registry.k8s.io/e2e-test-images/resource-consumer:1.13"
    cuda: Name = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0"
    gaudi: Name = (
        "vault.habana.ai/gaudi-docker/1.17.0/ubuntu22.04/habanalabs/pytorch-installer-2.3.1:latest"
    )
    nvidia_plugin: Name = "nvcr.io/nvidia/k8s-device-plugin:v0.20.0"
    neuron_plugin: Name = "public.ecr.aws/neuron/neuron-device-plugin:2.31.0.0"
    neuron_scheduler: Name = "public.ecr.aws/neuron/neuron-scheduler:2.31.0.0"
    kube_scheduler: Name = "registry.k8s.io/kube-scheduler:v1.34.3"
    amd_plugin: Name = "docker.io/rocm/k8s-device-plugin:1.31.0.9"
    gaudi_plugin: Name = "vault.habana.ai/docker-k8s-device-plugin/docker-k8s-device-plugin:latest"
    efa_plugin: Name = (
        "602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/aws-efa-k8s-device-plugin:v0.5.20"
    )

    def resolved(self) -> dict[str, str]:
        """Return the images by name. The mirror replaces the registry of each default."""
        images: dict[str, str] = self.model_dump(exclude={"mirror", "private"})
        if self.mirror:
            for name in images.keys() - self.model_fields_set:
                images[name] = f"{self.mirror.rstrip('/')}/{images[name].partition('/')[2]}"
        return images


class Machines(Section):
    node_class: Name | None = None
    selector: Selector | None = None
    architecture: Literal["amd64", "arm64"] = "amd64"
    capacity_type: Literal["on-demand", "spot"] = "on-demand"
    cluster_name: Name | None = None
    cluster_endpoint: Name | None = None


class Program(Section):
    """The team's own image for an accelerator, and a command that computes on one device."""

    image: Name | None = None
    command: Command = ()

    @field_validator("command")
    @classmethod
    def _has_an_image(cls, command: tuple[str, ...], earlier: ValidationInfo) -> tuple[str, ...]:
        if command and not earlier.data.get("image"):
            raise ValueError("it runs in the team's image; set the image beside it too")
        return command


class Gpu(Program):
    machines: Literal["own", "pool", "selector"] | None = None
    node_class: Name | None = None
    pool: Name | None = None
    selector: Selector | None = None
    extra_selector: Selector | None = None
    request: Literal["resource", "claim"] | None = None
    shares: PositiveInt | None = None
    runtime_class: Name | None = None
    families: Names = ()
    systems: Annotated[frozenset[Literal["al2023", "bottlerocket"]], Listed] = frozenset()
    min_driver: Version | None = None


class Neuron(Program):
    scheduler: Name = "my-scheduler"


class CustomImage(Program):
    ami: Annotated[str, StringConstraints(pattern=r"^ami-[0-9a-z]+$")] | None = None
    user_data: Path | None = None


class Efa(Section):
    subnets: Names = ()
    image: Name | None = None


class Azure(Section):
    selector: Selector = "kubernetes.azure.com/accelerator=nvidia"


class ClusterApi(Section):
    cluster: Name | None = None
    namespace: Name = "default"


class Cloud(Section):
    provider: Literal["aws"] | None = None
    region: Annotated[str, StringConstraints(pattern=r"^[a-z]+(-[a-z]+)+-\d+$")] | None = None


GroupId = Annotated[str, StringConstraints(pattern=r"^sg-[0-9a-z]+$")]
HostAndPort = Annotated[str, StringConstraints(pattern=r"^([\w.-]+|\[[0-9a-fA-F:]+\]):\d+$")]


class SecurityGroups(Section):
    ids: Annotated[tuple[GroupId, ...], Listed] = ()
    target: HostAndPort | None = None
    closed: GroupId | None = None


class Eviction(Section):
    remove_pods: Selector | None = None
    large_image: Name | None = None


KubeletVersion = Annotated[str, StringConstraints(pattern=r"^v?1\.\d\d+(\.\d+)?$")]


class Cleanup(Section):
    pool: Name | None = None
    selector: Selector | None = None
    storage_class: Name | None = None
    volume_size: Annotated[str, StringConstraints(pattern=r"^[1-9]\d{0,5}[MGT]i$")] = "10Gi"
    controller: bool = False
    claim_prefix: Name = "queue-"
    claim_delay: Delay = MINUTE
    kubelet_version: KubeletVersion | None = None


class Upgrade(Section):
    node_class: Name | None = None
    image: Name | None = None
    candidates: Pairs = Field(default_factory=dict)
    node_repair: bool = False
    drifted_for: Duration = 24 * 60 * MINUTE
    terminating_for: Duration = 60 * MINUTE

    @model_validator(mode="after")
    def _one_candidate(self) -> Self:
        if len(named := [key for key in CANDIDATES if getattr(self, key)]) > 1:
            raise ValueError(f"{' and '.join(named)} each name a candidate; set only one")
        return self


class Preview(Section):
    files: Paths = ()
    removed: Names = ()
    max_replaced: Share | None = None
    rehearse: bool = False


class Workloads(Section):
    labels: Pairs = Field(default_factory=dict)
    annotations: Pairs = Field(default_factory=dict)
    tolerations: Annotated[tuple[Toleration, ...], Listed] = ()
    pull_secrets: Names = ()
    cluster_queue: Name | None = None
    allow: Names = ()


class Lab(Section):
    platform: Name = "mixed"
    version: Name = "1.34"
    binaries: Path | None = None
    mirror: Annotated[str, StringConstraints(pattern=r"^https?://\S+$")] | None = None
    launch_delay: Delay = 0.0


class Acceptance(Section):
    scenario: Name
    objects: Names = ()
    reason: Name
    until: Day


class Settings(Section):
    context: Name | None = None
    allow: Annotated[frozenset[OptIn], Listed] = frozenset()
    scope: Name | None = None
    with_shipped: bool = False
    expect: Names = ()
    accelerators: Names = ()
    fail_on: Annotated[frozenset[Literal["regression", "inconclusive"]], Listed] = frozenset()
    accept: tuple[Acceptance, ...] = ()
    reports: Name = "reports"
    baseline: Name | None = None
    keep_runs: PositiveInt | None = None
    reference: Name | None = None
    display_name: Name | None = None
    pushgateway: Gateway = None
    fault: Names = ()
    keep: bool = False
    lifetime: Duration = 90 * MINUTE
    max_nodes: PositiveInt = 10

    timeouts: Timeouts = Timeouts()
    hold: Hold = Hold()
    objectives: Objectives = Objectives()
    images: Images = Images()
    machines: Machines = Machines()
    gpu: Gpu = Gpu()
    neuron: Neuron = Neuron()
    amd: CustomImage = CustomImage()
    gaudi: CustomImage = CustomImage()
    efa: Efa = Efa()
    azure: Azure = Azure()
    capi: ClusterApi = ClusterApi()
    cloud: Cloud = Cloud()
    security_groups: SecurityGroups = SecurityGroups()
    eviction: Eviction = Eviction()
    cleanup: Cleanup = Cleanup()
    upgrade: Upgrade = Upgrade()
    preview: Preview = Preview()
    workloads: Workloads = Workloads()
    lab: Lab = Lab()
