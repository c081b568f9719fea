"""The record of a run. It is stored as `run.json`, and every report is written from it.

Later versions must be able to read it: add fields with defaults, and see `migration.py`.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from kubevet.errors import SkipCause, SkipKind
from kubevet.report.outcomes import BY_SKIP_CAUSE, OUTCOMES, Effect

FORMAT = 1
LAB = "the lab"
SHIPPED = "kubevet"
"""The name of kubevet's own suite."""
PREVIEW = "preview"
"""The tag of the scenarios that judge a proposed change."""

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


class Replaced(Model):
    """A node that a proposed change would replace."""

    node: str
    node_claim: str
    instance_type: str = ""
    pods: int = 0
    """A drain would move so many."""
    gpus: int = 0
    causes: list[str]


class PoolChange(Model):
    """What a proposed change does to one NodePool."""

    name: str
    state: Literal["added", "changed", "removed", "unchanged"]
    fields: list[str] = Field(default_factory=list)
    nodes: int = 0
    replaced: list[Replaced] = Field(default_factory=list)
    pace: str = ""
    doubtful: int = 0
    """So many further nodes may or may not be replaced."""
    shed: int = 0
    """So many nodes go because a static NodePool gets fewer replicas."""
    drifted: int = 0
    """So many further nodes have drifted already."""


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


class Acceptance(Accepted):
    """The whole entry."""

    scenario: str
    objects: list[str] = Field(default_factory=list)


def _known(outcome: str) -> str:
    if outcome not in OUTCOMES:
        raise ValueError("this kubevet does not know that outcome")
    return outcome


Moment = Annotated[
    AwareDatetime,
    Field(gt=datetime(1999, 1, 1, tzinfo=UTC), lt=datetime(9001, 1, 1, tzinfo=UTC)),
]


@dataclass(frozen=True, slots=True)
class Result:
    """What one run says of one promise. A cluster's standing is made of these."""

    suite: str
    file: str
    name: str
    family: str
    outcome: Annotated[str, AfterValidator(_known)]
    run: str
    at: Moment
    status: Status | None = None
    """None if the run did not select it."""
    skip_kind: SkipKind | None = None
    feature: str = ""
    rule: str = ""
    why: str = ""
    objects: tuple[str, ...] = ()
    accepted: Accepted | None = None
    weighed: Moment | None = None
    """The start of the later run whose acceptances decided `accepted`, if one did."""
    since: Moment | None = None
    """For a failure, when it first failed after its last pass."""
    version: str = ""
    is_row: bool = False
    """Whether the cluster supplies it, as the row of an outline."""
    planned_skip: bool = False
    regressed: bool = False
    objected: bool = False
    is_proposed: bool = False
    """Whether it is about a preview or a candidate, and not about the cluster as it is."""

    @property
    def key(self) -> str:
        return f"{self.file}::{self.name}"

    @property
    def red(self) -> bool:
        return self.status in ("failed", "error")

    @property
    def effect(self) -> Effect:
        return OUTCOMES[self.outcome].effect

    @property
    def tone(self) -> str:
        return OUTCOMES[self.outcome].tone


class Scenario(Model):
    name: str
    """The name is unique in its feature, and the same in every run."""
    suite: str = ""
    """SHIPPED, or the name of a team's suite's folder. Older records have none."""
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
    skip_cause: SkipCause = ""
    """A closer reason than the kind, if there is one. `errors.py` describes each."""
    planned_skip: bool = False
    on_candidate: bool = False
    """Whether its nodes were to run the candidate."""
    in_scope: bool | None = None
    """None unless the setting `scope` overrules what the cluster offers and the settings allow."""
    seconds: float = 0
    ended_after: Annotated[float, Field(ge=0, lt=1e9)] = 0
    """The seconds from the start of the run."""
    steps: list[Step] = Field(default_factory=list)
    message: str = ""
    """Why it was skipped or did not pass; for a failure, the whole text with its diagnosis."""
    diagnosis: Diagnosis | None = None
    objects: list[str] = Field(default_factory=list)
    """The team's objects, if it failed by listing some. An acceptance must name each."""
    accepted: Accepted | None = None
    """Set if the failure or the skip is accepted, and so does not affect the exit status."""
    regressed: bool = False
    """Whether it was skipped although its last judged result, or the baseline's, was a pass."""
    failed_earlier: bool = False
    """Whether it was skipped, and its last judged result is a failure that is not accepted."""
    objected: bool = False
    """Whether the setting `fail_on` makes its skip fail the run."""
    notes: list[str] = Field(default_factory=list)
    """What qualifies the result: the plugin used, a weaker check, a kept sandbox."""
    caveats: list[str] = Field(default_factory=list)
    """The notes that apply to the whole run."""
    weaknesses: list[str] = Field(default_factory=list)
    """The notes that say that a check was weaker than promised."""
    offers: list[str] = Field(default_factory=list)
    """The notes that name a setting with which it would check more."""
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
    pools: list[PoolChange] = Field(default_factory=list)
    """What a preview has found."""
    images: list[str] = Field(default_factory=list)
    evidence: list[str] = Field(default_factory=list)
    """Text files, relative to the reports folder."""

    @property
    def key(self) -> str:
        return f"{self.file}::{self.name}"

    @property
    def red(self) -> bool:
        return self.status in ("failed", "error")

    @property
    def is_row(self) -> bool:
        """Whether the cluster supplies it, as the row of an outline."""
        return any(tag.startswith("each.") for tag in self.tags)

    @property
    def is_proposed(self) -> bool:
        return self.on_candidate or PREVIEW in self.tags

    @property
    def outcome(self) -> str:
        """One of the words of OUTCOMES."""
        counts = self.judges == "cluster" and self.in_scope is not False
        if self.red and self.accepted:
            return "failed and accepted"
        if self.status == "passed" and self.weaknesses and counts:
            return "passed on a weaker check"
        if self.status != "skipped":
            return "in error" if self.status == "error" else self.status
        if self.failed_earlier:
            return "failed earlier and now skipped"
        word = BY_SKIP_CAUSE.get(self.skip_cause) or self.skip_kind or "skipped"
        if self.on_candidate and counts and OUTCOMES[word].effect == "outside":
            word = "not rehearsed"
        elif self.in_scope and OUTCOMES[word].effect == "outside":
            word = "in scope and missing"
        elif self.regressed and OUTCOMES[word].effect != "blocks":
            word = "no longer checked"
        if OUTCOMES[word].effect == "outside":
            return word
        if not counts:
            return "out of scope"
        return "unchecked and accepted" if self.accepted else word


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

    @property
    def selecting_options(self) -> list[str]:
        return self.options or ["--context", self.name]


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
    candidate: str = ""
    """The setting that named a candidate, if one did."""
    add_ons: list[AddOn] | None = None
    """None if the add-ons are not known."""
    features: list[Feature] = Field(default_factory=list)
    unselected: dict[str, int] = Field(default_factory=dict)
    """By family, how many of the suite's scenarios the run left out."""
    left_out: list[Result] | None = None
    """The suite's promises that the run did not select. Older records only count them."""
    earlier: list[Result] | None = None
    """What earlier runs add to the cluster's standing. None if they were not looked for."""
    accept: list[Acceptance] | None = None
    """The `[[accept]]` entries of the settings."""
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
    def is_preview(self) -> bool:
        """Whether it was about a proposed change alone, and so covers only what it selected."""
        previews = [PREVIEW in each.tags for each in self.scenarios]
        return self.candidate == "preview.files" or (bool(previews) and all(previews))

    @property
    def cluster(self) -> str:
        """The cluster's name. Each platform of the lab counts as a cluster."""
        platform = self.origin.settings.get("lab.platform", "mixed")
        unnamed = self.target.embedded and not self.origin.settings.get("display_name")
        return self.target.name + (f" ({platform})" if unnamed and platform != "mixed" else "")

    @property
    def cluster_id(self) -> str:
        """The key by which runs are grouped. It is empty if the run did not learn the uid.

        The lab starts anew for each run, and so goes by its name and by what started it.
        """
        if self.target.embedded:
            return " ".join([self.cluster, *self.origin.program[1:]])
        return self.target.uid

    @property
    def judged_something(self) -> bool:
        ran = (each for each in self.scenarios if each.status != "skipped")
        return any(each.judges == "cluster" or self.target.embedded for each in ran)

    @property
    def exit_status(self) -> int:
        if self.signal:
            return 128 + self.signal
        if self.error:
            return 2
        effects = {OUTCOMES[each.outcome].effect for each in self.scenarios}
        unfinished = any(each.status == "interrupted" for each in self.scenarios)
        left = self.leftovers or self.left_in_cloud
        if "fails" in effects or unfinished or left or self.failed_on:
            return 1
        return 0 if self.judged_something and "blocks" not in effects else 3
