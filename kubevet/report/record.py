"""The record of a run. It is stored as `run.json`, and every report is written from it.

Later releases must open it: add fields with defaults, and see `migration.py`.
"""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from kubevet.errors import SkipKind

FORMAT = 1

Status = Literal["passed", "failed", "error", "skipped", "interrupted"]
"""`failed`: an assertion did not hold. `error`: anything else went wrong, such as a refused
request, an undefined step or a dead worker. `interrupted`: a signal came first."""


class Model(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Link(Model):
    """One link of the chain that a diagnosis walked."""

    name: str
    ok: bool
    text: str
    evidence: list[str] = Field(default_factory=list)
    after: float | None = None
    """Seconds from the pod's creation."""


class Diagnosis(Model):
    links: list[Link] = Field(default_factory=list)
    """Those that held, then the first broken one. With none broken, the cause was not found."""
    advice: str = ""
    """The next thing to check."""
    cloud_refused: bool = False
    """The cloud said no (quota, capacity), which is not a broken cluster."""
    platform_default: str = ""
    """What the platform does as it is shipped, if that is the cause."""
    headline: str = ""
    """The scenario's message has this, the links, `mismatch`, the default, and `closing`."""
    mismatch: str = ""
    closing: str = ""

    @property
    def broken(self) -> Link | None:
        return next((link for link in self.links if not link.ok), None)


class Timing(Model):
    """How long something took, by the cluster's clock."""

    objective: str
    """The key under `[objectives]` that bounds it; empty if none can."""
    title: str
    phases: dict[str, float]
    """In order, the seconds that each took."""
    limit: float | None = None

    @property
    def seconds(self) -> float:
        return sum(self.phases.values())


class Machine(Model):
    """A kind of node that a scenario met."""

    instance_type: str = ""
    os_image: str = ""
    image_id: str = ""
    kernel: str = ""
    kubelet: str = ""
    runtime: str = ""
    driver: str = ""
    """Of its GPU, as a pod saw it."""


class Usage(Model):
    """A machine that was launched for the run, from its start until a scenario last had it."""

    name: str
    instance_type: str = ""
    accelerated: bool = False
    began: AwareDatetime
    until: AwareDatetime


class Trait(Model):
    """Of a machine that an upgrade replaced, and of its successor. Empty where it is not known."""

    name: str
    old: str
    new: str


class Step(Model):
    keyword: str
    """As written: Given, When, Then, And, But."""
    type: str
    """`given`, `when` or `then`, whatever the keyword."""
    text: str
    line: int
    status: Status = "skipped"
    seconds: float = 0
    table: list[list[str]] = Field(default_factory=list)
    """Headings first."""
    doc: str = ""


class Accepted(Model):
    """An `[[accept]]` entry of the settings that was in force."""

    reason: str
    until: date


class Scenario(Model):
    name: str
    """Unique in its feature, and the same in every run."""
    file: str
    """Relative to the suite's folder, such as `features/eviction/storage.feature`."""
    line: int
    rule: str = ""
    rule_description: str = ""
    description: str = ""
    tags: list[str] = Field(default_factory=list)
    """Inherited ones included, without the `@`."""
    capabilities: list[str] = Field(default_factory=list)
    """Those that its steps and its `@requires` tags need."""
    judges: Literal["cluster", "kubevet"] = "cluster"
    """`kubevet`: it judges our janitor or advisor, and so says nothing about the cluster."""
    status: Status = "interrupted"
    skip_kind: SkipKind | None = None
    """For a skip, unless a hook of the suite's own or `--stop` caused it."""
    seconds: float = 0
    steps: list[Step] = Field(default_factory=list)
    message: str = ""
    """Why it was skipped or did not pass; for a failure, the whole text with its diagnosis."""
    diagnosis: Diagnosis | None = None
    accepted: Accepted | None = None
    """It did not pass, and that leaves the exit status alone."""
    regressed: bool = False
    """It was skipped, and passed in the baseline."""
    notes: list[str] = Field(default_factory=list)
    """What qualifies the result: the plugin used, a weaker check, a kept sandbox."""
    caveats: list[str] = Field(default_factory=list)
    """Those of its notes that qualify the whole run."""
    weaknesses: list[str] = Field(default_factory=list)
    """Those of its notes that make a pass a weaker one."""
    device_plugins: list[str] = Field(default_factory=list)
    """The device plugins that it judged."""
    launched: list[str] = Field(default_factory=list)
    """Machines of the team's that were launched for it, as `nodeclaim/NAME` or `node/NAME`."""
    cloud_ids: list[str] = Field(default_factory=list)
    """Of the instances, interfaces and disks that it caused, if `cloud.provider` was set."""
    timings: list[Timing] = Field(default_factory=list)
    machines: list[Machine] = Field(default_factory=list)
    usage: list[Usage] = Field(default_factory=list)
    old_and_new: list[Trait] = Field(default_factory=list)
    images: list[str] = Field(default_factory=list)
    evidence: list[str] = Field(default_factory=list)
    """Text files, relative to the reports folder."""

    @property
    def key(self) -> str:
        return f"{self.file}::{self.name}"

    @property
    def red(self) -> bool:
        return self.status in ("failed", "error")


class Feature(Model):
    name: str
    file: str
    line: int
    description: str = ""
    tags: list[str] = Field(default_factory=list)
    scenarios: list[Scenario] = Field(default_factory=list)
    """Only those that the run selected."""


class Target(Model):
    name: str = "no cluster"
    server: str = ""
    uid: str = ""
    """That of its namespace `kube-system`, which tells two clusters of one name apart."""
    version: str = ""
    real: list[str] = Field(default_factory=list)
    """The parts of a lab that were real; empty for a real cluster, where all are."""
    simulated: list[str] = Field(default_factory=list)
    """The parts that were stand-ins; empty for a real cluster."""
    faults: list[str] = Field(default_factory=list)
    options: list[str] = Field(default_factory=list)
    """How a command names it, if `--context NAME` is not enough."""
    embedded: bool = False
    """The run started its own lab, so there is no cluster that a green result could vouch for."""


class AddOn(Model):
    role: str
    name: str
    """Its workload, as `NAMESPACE/NAME`."""
    version: str


class Origin(Model):
    """Who asked for the run, and how. What looks like a credential is left out."""

    command: list[str] = Field(default_factory=list)
    user: str = ""
    cluster_user: str = ""
    """As the API server knows them."""
    reference: str = ""
    settings: dict[str, str] = Field(default_factory=dict)
    """All that were in force, defaults included."""
    selection: list[str] = Field(default_factory=list)
    """The tags, names and paths that chose the scenarios."""
    program: list[str] = Field(default_factory=lambda: ["kubevet"])
    """What a rerun begins with."""
    rerun_options: list[str] = Field(default_factory=list)
    suite: str = ""
    """The suite's folder, if a command must name it."""


class CloudAudit(Model):
    """What the cloud still had, after teardown, of all that the run caused."""

    cloud: str
    unknown: str = ""
    """Why that could not be told."""
    left: list[str] = Field(default_factory=list)
    """Kubernetes no longer had these, and they did not go in time."""
    collectors: dict[str, str] = Field(default_factory=dict)
    """For some of `left`, what should have removed it."""
    in_use: list[str] = Field(default_factory=list)
    """Kubernetes still had these, such as a machine that the team's autoscaler launched."""


class Run(Model):
    format: int = FORMAT
    id: str
    kubevet: str
    started: Annotated[datetime, Field(gt=datetime(2000, 1, 1), lt=datetime(9000, 1, 1))]
    seconds: float = 0
    target: Target = Field(default_factory=Target)
    origin: Origin = Field(default_factory=Origin)
    add_ons: list[AddOn] | None = None
    """None if they are not known."""
    features: list[Feature] = Field(default_factory=list)
    unselected: dict[str, int] = Field(default_factory=dict)
    """By family, how many of the suite's scenarios the run left out."""
    failed_on: list[str] = Field(default_factory=list)
    """What the setting `fail_on` objects to."""
    changes: dict[str, list[str]] | None = None
    """Since the baseline, by heading. None if there was no baseline."""
    error: str = ""
    """Why the run could not start."""
    warnings: list[str] = Field(default_factory=list)
    """What may be a slip in the suite or the command, and did not stop the run."""
    signal: int | None = None
    leftovers: list[str] = Field(default_factory=list)
    """What teardown could not remove or restore."""
    outliving: list[str] = Field(default_factory=list)
    """Those of the scenarios' `launched` that were still there when the run ended."""
    cloud: CloudAudit | None = None
    """None if the cloud was not asked."""

    @property
    def left_in_cloud(self) -> list[str]:
        return self.cloud.left if self.cloud else []

    @property
    def scenarios(self) -> list[Scenario]:
        return [scenario for feature in self.features for scenario in feature.scenarios]

    @property
    def cluster(self) -> str:
        """What runs of one cluster have in common. Each platform of the lab is a cluster."""
        platform = self.origin.settings.get("lab.platform", "mixed")
        unnamed = self.target.embedded and not self.origin.settings.get("display_name")
        return self.target.name + (f" ({platform})" if unnamed and platform != "mixed" else "")

    @property
    def exit_status(self) -> int:
        if self.signal:
            return 128 + self.signal
        if self.error:
            return 2
        ran = [s for s in self.scenarios if s.status != "skipped"]
        broken = any(s.status != "passed" and not s.accepted for s in ran)
        if broken or self.leftovers or self.left_in_cloud or self.failed_on:
            return 1
        return 0 if any(s.judges == "cluster" or self.target.embedded for s in ran) else 3
