"""How each family of promises fared in a run."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from kubevet.report.record import Run, Scenario

State = Literal["holds", "broken", "checked in part", "not checked", "not offered"]

FAMILIES = {
    "gpu": "GPU provisioning",
    "security-groups": "Security groups",
    "eviction": "Eviction",
    "autoscaler-cleanup": "Autoscaler cleanup",
}
"""The name of each family, by its tag."""
OTHER, OWN_TOOLS = "other", "kubevet"
GROUPS = FAMILIES | {OTHER: "Other promises", OWN_TOOLS: "kubevet's own tools"}
"""Every scenario is in one of these groups, and reports show them in this order."""

_TONES: dict[State, str] = {
    "holds": "passed",
    "broken": "failed",
    "checked in part": "partial",
    "not checked": "unchecked",
    "not offered": "skipped",
}
_OUTCOMES = (
    "failed",
    "in error",
    "failed and accepted",
    "interrupted",
    "passed",
    "passed on a weaker check",
    "no longer checked",
    "inconclusive",
    "not allowed",
    "skipped",
    "not selected",
    "not offered",
)


@dataclass(frozen=True)
class Family:
    tag: str
    outcomes: dict[str, int]

    @property
    def name(self) -> str:
        return GROUPS[self.tag]

    @property
    def state(self) -> State:
        offered = self.outcomes.keys() - {"not offered"}
        if offered & {"failed", "in error", "failed and accepted"}:
            return "broken"
        if offered == {"passed"}:
            return "holds"
        if offered & {"passed", "passed on a weaker check"}:
            return "checked in part"
        return "not offered" if self.outcomes and not offered else "not checked"

    @property
    def tone(self) -> str:
        """The family's CSS class. A broken family is red unless all its failures are accepted."""
        accepted = self.state == "broken" and not self.outcomes.keys() & {"failed", "in error"}
        return "partial" if accepted else _TONES[self.state]

    @property
    def detail(self) -> str:
        return ", ".join(f"{n} {word}" for word, n in self.outcomes.items()) or "no scenario ran"

    def __str__(self) -> str:
        return f"{self.name}: {self.state} ({self.detail})"


def group_of(scenario: Scenario) -> str:
    if scenario.judges == "kubevet":
        return OWN_TOOLS
    return next((tag for tag in FAMILIES if tag in scenario.tags), OTHER)


def weaknesses(scenario: Scenario) -> list[str]:
    """The notes that say why a passed scenario checked less than it promises."""
    return scenario.weaknesses if scenario.status == "passed" else []


def is_not_offered(scenario: Scenario) -> bool:
    """Whether it was skipped as not offered. One that passed in the baseline does not count."""
    return scenario.skip_kind == "not offered" and not scenario.regressed


def outcome(scenario: Scenario) -> str:
    if scenario.status == "skipped":
        return "no longer checked" if scenario.regressed else scenario.skip_kind or "skipped"
    if scenario.red and scenario.accepted:
        return "failed and accepted"
    if weaknesses(scenario):
        return "passed on a weaker check"
    return "in error" if scenario.status == "error" else scenario.status


def families(run: Run) -> list[Family]:
    """The four families, then "Other promises" if there are any.

    A team's own suite that has only other promises is shown without the four.
    """
    counts = {tag: Counter({"not selected": run.unselected.get(tag, 0)}) for tag in GROUPS}
    for scenario in run.scenarios:
        counts[group_of(scenario)][outcome(scenario)] += 1
    found = {
        tag: Family(tag, {word: counts[tag][word] for word in _OUTCOMES if counts[tag][word]})
        for tag in GROUPS
    }
    four = [found[tag] for tag in FAMILIES]
    if not found[OTHER].outcomes:
        return four
    return [*(four if any(each.outcomes for each in four) else []), found[OTHER]]


def rank(scenario: Scenario) -> int:
    return list(GROUPS).index(group_of(scenario))


def arranged(run: Run) -> Run:
    """A copy with its features in the order of GROUPS."""
    ordered = sorted(run.features, key=lambda each: min(map(rank, each.scenarios), default=0))
    return run.model_copy(update={"features": ordered})
