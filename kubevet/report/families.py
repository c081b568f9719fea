"""How each family of promises fared."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from kubevet.report.outcomes import BROKEN, OUTCOMES, PASSED
from kubevet.report.record import PREVIEW, Result, Run, Scenario

State = Literal["holds", "broken", "checked in part", "not checked", "out of scope", "not offered"]

FAMILIES = {
    "gpu": "GPU provisioning",
    "security-groups": "Security groups",
    "eviction": "Eviction",
    "autoscaler-cleanup": "Autoscaler cleanup",
}
"""The name of each family, by its tag."""
OTHER, OWN_TOOLS = "other", "kubevet"
GROUPS = {
    PREVIEW: "The proposed change",
    **FAMILIES,
    OTHER: "Other promises",
    OWN_TOOLS: "kubevet's own tools",
}
"""Every scenario is in one of these groups, and reports show them in this order."""

_TONES: dict[State, str] = {
    "holds": "passed",
    "broken": "failed",
    "checked in part": "partial",
    "not checked": "unchecked",
    "out of scope": "skipped",
    "not offered": "skipped",
}


@dataclass(frozen=True)
class Family:
    tag: str
    outcomes: dict[str, int]

    @property
    def name(self) -> str:
        return GROUPS[self.tag]

    @property
    def state(self) -> State:
        in_scope = {word for word in self.outcomes if OUTCOMES[word].effect != "outside"}
        if in_scope & BROKEN:
            return "broken"
        if in_scope & PASSED:
            return "holds" if in_scope == {"passed"} else "checked in part"
        if in_scope or not self.outcomes:
            return "not checked"
        lasting = self.outcomes.keys() - {"with nothing to check now"}
        return "not offered" if lasting == {"not offered"} else "out of scope"

    @property
    def tone(self) -> str:
        """The family's CSS class. A broken family is red only if it fails the verdict."""
        fails = any(OUTCOMES[word].effect == "fails" for word in self.outcomes)
        return "partial" if self.state == "broken" and not fails else _TONES[self.state]

    @property
    def detail(self) -> str:
        return _listed(self.outcomes) or "no scenario ran"

    def __str__(self) -> str:
        return f"{self.name}: {self.state} ({self.detail})"


def group_of(scenario: Scenario) -> str:
    if scenario.judges == "kubevet":
        return OWN_TOOLS
    return next((tag for tag in (PREVIEW, *FAMILIES) if tag in scenario.tags), OTHER)


def weaknesses(scenario: Scenario) -> list[str]:
    """The notes that say why a passed scenario checked less than it promises."""
    return scenario.weaknesses if scenario.status == "passed" else []


def is_absent(scenario: Scenario) -> bool:
    """Whether the cluster does not offer it. Reports fold those away."""
    return scenario.outcome == "not offered"


def tally(results: Iterable[Result]) -> dict[str, int]:
    found = Counter(each.outcome for each in results)
    return {word: found[word] for word in OUTCOMES if found[word]}


def counts(results: Iterable[Result]) -> str:
    return _listed(tally(results)) or "no scenarios"


def _listed(outcomes: dict[str, int]) -> str:
    return ", ".join(f"{count} {word}" for word, count in outcomes.items())


def families(results: list[Result]) -> list[Family]:
    """Each group that has a result. If none has, the four families are all not checked."""
    found = [Family(tag, tally(each for each in results if each.family == tag)) for tag in GROUPS]
    shown = [each for each in found if each.outcomes]
    if shown[1:] and shown[0].tag == PREVIEW and shown[0].tone == "skipped":
        return shown[1:]  # Most runs have no change to preview.
    return shown or [each for each in found if each.tag in FAMILIES]


def rank(scenario: Scenario) -> int:
    return list(GROUPS).index(group_of(scenario))


def arranged(run: Run) -> Run:
    """A copy with its features in the order of GROUPS."""
    ordered = sorted(run.features, key=lambda each: min(map(rank, each.scenarios), default=0))
    return run.model_copy(update={"features": ordered})
