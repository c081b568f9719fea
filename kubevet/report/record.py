"""The record of a run. It is stored as `run.json`, and every report is written from it.

Later versions must be able to read it: add fields with defaults, and see `migration.py`.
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
    """The links that held, then the first broken one. If none is broken, no cause was found."""
    advice: str = ""
    """The next thing to check."""
    cloud_refused: bool = False
    """Whether the cloud refused a launch (quota, capacity), which is no fault of the cluster."""
    platform_default: str = ""
    """The platform's default behaviour, if that is the cause."""
    headline: str = ""
    """The scenario's message is the headline, the links, `mismatch`, the default, `closing`."""
    mismatch: str = ""
    closing: str = ""

    @property
    def broken(self) -> Link | None:
        return next((link for link in self.links if not link.ok), None)


class Timing(Model):
    """How long something took, by the cluster's clock."""

    objective: str
    """The key under `[objectives]` that limits this timing; empty if there is none."""
    title: str
    phases: dict[str, float]
    """The seconds that each phase took, in order."""
    limit: float | None = None

    @property
    def seconds(self) -> float:
        return sum(self.phases.values())


class Machine(Model):
    """A kind of node that a scenario used."""

    instance_type: str = ""
    os_image: str = ""
    image_id: str = ""
    kernel: str = ""
    kubelet: str = ""
    runtime: str = ""
    driver: str = ""
    """The version of the GPU driver, as a pod saw it."""


class Usage(Model):
    """A node that was launched for the run, from its start until a scenario last used it."""

    name: str
    instance_type: str = ""
    accelerated: bool = False
    began: AwareDatetime
    until: AwareDatetime


class Trait(Model):
    """One property of a node before and after an upgrade. An unknown value is empty."""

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
    """The step's table, with the headings as the first row."""
    doc: str = ""


class Accepted(Model):
    """An `[[accept]]` entry of the settings that was in force."""

    reason: str
    until: date


class Scenario(Model):
    name: str
    """The name is unique in its feature, and the same in every run."""
    file: str
    """Relative to the suite's folder, such as `features/eviction/storage.feature`."""
    line: int
    rule: str = ""
    rule_description: str = ""
    description: str = ""
    tags: list[str] = Field(default_factory=list)
    """The tags without their `@`, including inherited ones."""
    capabilities: list[str] = Field(default_factory=list)
    """The capabilities that the steps and the `@requires` tags need."""
    judges: Literal["cluster", "kubevet"] = "cluster"
    """`kubevet`: it judges our janitor or advisor, and so says nothing about the cluster."""
    status: Status = "interrupted"
    skip_kind: SkipKind | None = None
    """Why it was skipped. None if a hook of the suite's own or `--stop` skipped it."""
    seconds: float = 0
    steps: list[Step] = Field(default_factory=list)
    message: str = ""
    """Why it was skipped or did not pass; for a failure, the whole text with its diagnosis."""
    diagnosis: Diagnosis | None = None
    accepted: Accepted | None = None
    """Set if the failure is accepted, and so does not affect the exit status."""
    regressed: bool = False
    """Whether the scenario was skipped although it passed in the baseline."""
    notes: list[str] = Field(default_factory=list)
    """What qualifies the result: the plugin used, a weaker check, a kept sandbox."""
    caveats: list[str] = Field(default_factory=list)
    """The notes that apply to the whole run."""
    weaknesses: list[str] = Field(default_factory=list)
    """The notes that say that a check was weaker than promised."""
    device_plugins: list[str] = Field(default_factory=list)
    """The device plugins that it judged."""
    launched: list[str] = Field(default_factory=list)
    """Nodes launched for it in the team's own pools, as `nodeclaim/NAME` or `node/NAME`."""
    cloud_ids: list[str] = Field(default_factory=list)
    """The ids of the instances, interfaces and disks that it created, if `cloud.provider` is set.
    """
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
    """The scenarios that the run selected."""


class Target(Model):
    name: str = "no cluster"
    server: str = ""
    uid: str = ""
    """The uid of the namespace `kube-system`, which tells two clusters of one name apart."""
    version: str = ""
    real: list[str] = Field(default_factory=list)
    """The parts of a lab that were real; empty for a real cluster, where all are."""
    simulated: list[str] = Field(default_factory=list)
    """The parts that were stand-ins; empty for a real cluster."""
    faults: list[str] = Field(default_factory=list)
    options: list[str] = Field(default_factory=list)
    """The options that select this cluster, if `--context NAME` is not enough."""
    embedded: bool = False
    """Whether the run started its own lab, in which case it says nothing about a real cluster."""


class AddOn(Model):
    role: str
    name: str
    """The add-on's workload, as `NAMESPACE/NAME`."""
    version: str


class Origin(Model):
    """Who asked for the run, and how. What looks like a credential is left out."""

    command: list[str] = Field(default_factory=list)
    user: str = ""
    cluster_user: str = ""
    """The user's name as the API server knows it."""
    reference: str = ""
    settings: dict[str, str] = Field(default_factory=dict)
    """Every setting of the run, including defaults."""
    selection: list[str] = Field(default_factory=list)
    """The tags, names and paths that chose the scenarios."""
    program: list[str] = Field(default_factory=lambda: ["kubevet"])
    """The words that start kubevet in a rerun command."""
    rerun_options: list[str] = Field(default_factory=list)
    suite: str = ""
    """The suite's folder, if a command must name it."""


class CloudAudit(Model):
    """Which of the run's cloud resources still existed after teardown."""

    cloud: str
    unknown: str = ""
    """Why the cloud could not be checked, if it could not."""
    left: list[str] = Field(default_factory=list)
    """Resources that were gone from Kubernetes, and were not deleted from the cloud in time."""
    collectors: dict[str, str] = Field(default_factory=dict)
    """For some of `left`, what should have removed it."""
    in_use: list[str] = Field(default_factory=list)
    """Resources that Kubernetes still used, such as a node that the team's autoscaler launched."""


class Run(Model):
    format: int = FORMAT
    id: str
    kubevet: str
    started: Annotated[datetime, Field(gt=datetime(2000, 1, 1), lt=datetime(9000, 1, 1))]
    seconds: float = 0
    target: Target = Field(default_factory=Target)
    origin: Origin = Field(default_factory=Origin)
    add_ons: list[AddOn] | None = None
    """None if the add-ons are not known."""
    features: list[Feature] = Field(default_factory=list)
    unselected: dict[str, int] = Field(default_factory=dict)
    """By family, how many of the suite's scenarios the run left out."""
    failed_on: list[str] = Field(default_factory=list)
    """The skips that fail the run because of the setting `fail_on`."""
    changes: dict[str, list[str]] | None = None
    """The changes since the baseline, by heading. None if there was no baseline."""
    error: str = ""
    """Why the run could not start."""
    warnings: list[str] = Field(default_factory=list)
    """Possible mistakes in the suite or the command that did not stop the run."""
    signal: int | None = None
    leftovers: list[str] = Field(default_factory=list)
    """What teardown could not remove or restore."""
    outliving: list[str] = Field(default_factory=list)
    """The nodes in the scenarios' `launched` that still existed when the run ended."""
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
        """The name by which runs are grouped. Each platform of the lab counts as a cluster."""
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
