"""What every format says about a run, so that they cannot disagree."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kubevet.report import usage
from kubevet.report.families import families, is_not_offered, weaknesses
from kubevet.report.record import CloudAudit, Run, Scenario, Status
from kubevet.report.text import counted, few, one_line

OWN_TOOL = "Judges kubevet's own tool, not the cluster."
CLOUD_CAVEAT = (
    "A node or volume that is gone from the Kubernetes API does not show "
    "that the cloud's instance or disk is gone."
)
STATUS_WORDS: dict[Status, str] = {
    "failed": "failed",
    "error": "in error",
    "interrupted": "interrupted",
    "passed": "passed",
    "skipped": "skipped",
}


@dataclass(frozen=True)
class Problem:
    """Something that makes the run red and belongs to no scenario."""

    title: str
    text: str


@dataclass(frozen=True)
class Verdict:
    word: str
    sentence: str
    tone: str
    """The verdict's CSS class."""
    reservations: tuple[str, ...] = ()
    """What the sentence does not cover. They are part of every headline."""

    @property
    def headline(self) -> str:
        return ". ".join([self.sentence, *self.reservations])


def verdict(run: Run) -> Verdict:
    if run.signal:
        return Verdict("Interrupted", "The run was stopped before its end", "interrupted")
    if run.error:
        return Verdict("Could not start", "Nothing about the cluster was checked", "failed")
    if run.exit_status == 3:
        return Verdict("Nothing ran", "Nothing about the cluster was checked", "interrupted")
    reserved = tuple(_reservations(run))
    if run.exit_status:
        return Verdict("Failed", _why_it_failed(run), "failed", reserved)
    if reserved:
        sentence = "Nothing new is broken" if failures(run) else "What was checked holds"
        return Verdict("Passed with reservations", sentence, "partial", reserved)
    return Verdict("Passed", "Every promise that the cluster makes holds", "passed")


def _why_it_failed(run: Run) -> str:
    if failed := [each for each in failures(run) if not each.accepted]:
        ran = sum(scenario.status != "skipped" for scenario in run.scenarios)
        verb = "did not pass" if "error" in tally(failed) else "failed"
        return f"{len(failed)} of {counted(ran, 'scenario')} {verb}"
    if run.leftovers:
        return "The run could not clean up after itself"
    if run.left_in_cloud:
        return "The cloud still has something that the run caused"
    if run.failed_on:
        return f"{counted(len(run.failed_on), 'scenario')} could not be checked"
    return "Some scenarios did not finish"


def _reservations(run: Run) -> Iterator[str]:
    found = families(run)
    if accepted := sum(bool(each.accepted) for each in failures(run)):
        yield f"{counted(accepted, 'scenario')} failed and accepted"
    for state in ("not checked", "checked in part"):
        if names := [each.name for each in found if each.state == state]:
            yield f"{state.capitalize()}: {', '.join(names)}"
    if weaker := sum(each.outcomes.get("passed on a weaker check", 0) for each in found):
        yield f"{counted(weaker, 'scenario')} passed on a weaker check"


def problems(run: Run) -> list[Problem]:
    found = []
    if run.error:
        found.append(Problem("The run could not start", run.error))
    if run.signal:
        text = f"Signal {run.signal} stopped it. A scenario that did not finish shows nothing."
        found.append(Problem("The run was interrupted", text))
    if run.leftovers:
        found.append(Problem("Teardown left something behind", _leftovers(run)))
    if run.cloud and run.cloud.left:
        collectors = run.cloud.collectors
        left = [f"{e}; {collectors[e]}" if e in collectors else e for e in run.cloud.left]
        lines = [*map(one_line, few(left)), "", "kubevet deletes nothing in a cloud."]
        found.append(Problem("Gone from Kubernetes, but still in the cloud", "\n".join(lines)))
    if run.failed_on:
        lines = few([one_line(each, 800) for each in run.failed_on])
        found.append(Problem("The setting fail_on fails this run", "\n".join(lines)))
    if run.exit_status == 3:
        found.append(Problem("Nothing ran", _why_nothing_ran(run)))
    return found


def _leftovers(run: Run) -> str:
    lines = [one_line(leftover) for leftover in few(run.leftovers)]
    if not run.target.embedded:
        lines += [
            "",
            "This lists what is left, and with --yes removes it:",
            f"  {sweep_command(run)}",
        ]
    return "\n".join(lines)


def _why_nothing_ran(run: Run) -> str:
    if not run.scenarios:
        return "No scenario was selected. Check the tags, names and paths that were given."
    if any(scenario.status != "skipped" for scenario in run.scenarios):
        return "The only scenarios that ran judge kubevet's own tools, not the cluster."
    return "Every selected scenario was skipped."


def failures(run: Run) -> list[Scenario]:
    """The failed scenarios, with the accepted ones last."""
    return sorted((each for each in run.scenarios if each.red), key=lambda s: bool(s.accepted))


def acceptance(scenario: Scenario) -> str:
    if not (scenario.red and (accepted := scenario.accepted)):
        return ""
    return f"Failed and accepted until {accepted.until}: {one_line(accepted.reason)}"


def with_acceptance(scenario: Scenario) -> str:
    """The reason, for a format that has no other place to say that a failure is accepted."""
    return "\n\n".join(filter(None, [acceptance(scenario), reason(scenario)]))


def skips(run: Run, *, offered: bool = True) -> dict[str, list[Scenario]]:
    """Skipped scenarios by reason: the commonest first, and those of our own tools last."""
    groups: dict[str, list[Scenario]] = {}
    for scenario in run.scenarios:
        if scenario.status == "skipped" and is_not_offered(scenario) != offered:
            groups.setdefault(one_line(reason(scenario), 800), []).append(scenario)

    def order(why: str) -> tuple[int, int]:
        own = sum(each.judges == "kubevet" for each in groups[why])
        return own - len(groups[why]), own

    return {why: groups[why] for why in sorted(groups, key=order)}


def weaker_passes(run: Run) -> dict[str, list[Scenario]]:
    """The scenarios that passed on a weaker check, by the note that says what was not checked."""
    groups: dict[str, list[Scenario]] = {}
    for scenario in run.scenarios:
        for note in few(weaknesses(scenario)):
            groups.setdefault(one_line(note), []).append(scenario)
    return groups


def reason(scenario: Scenario) -> str:
    """Why the scenario did not pass. A skip's reason starts with the kind of skip."""
    if scenario.status == "skipped" and (kind := scenario.skip_kind):
        # The message of an inconclusive scenario says so itself.
        return scenario.message if kind == "inconclusive" else f"{kind}: {scenario.message}"
    unfinished = scenario.status == "interrupted"
    fallback = "The run ended before this scenario did." if unfinished else "No reason was given."
    return scenario.message if scenario.message.strip() else fallback


def remarks(scenario: Scenario) -> list[str]:
    """What qualifies one scenario's result."""
    return ([OWN_TOOL] if scenario.judges == "kubevet" else []) + few(scenario.notes)


def tally(scenarios: Iterable[Scenario]) -> dict[Status, int]:
    counts = Counter(scenario.status for scenario in scenarios)
    return {status: counts[status] for status in STATUS_WORDS if counts[status]}


def counts(scenarios: Iterable[Scenario]) -> str:
    scenarios = list(scenarios)
    counting = tally(each for each in scenarios if not each.accepted)
    parts = [f"{count} {STATUS_WORDS[status]}" for status, count in counting.items()]
    if accepted := sum(bool(each.accepted) for each in scenarios):
        parts.append(f"{accepted} failed and accepted")
    return ", ".join(parts) or "no scenarios"


def scope(run: Run) -> dict[str, str]:
    """Which cluster was judged, how much of it was real, and for whom."""
    target = run.target
    version = target.version and f", Kubernetes {target.version}"
    facts = {"Cluster": target.name + version + (target.server and f", at {target.server}")}
    if target.real:
        facts["Real"] = ", ".join(target.real)
    if target.simulated or target.version:  # unknown if the cluster never answered
        facts["Simulated"] = ", ".join(target.simulated) or "nothing"
    if target.faults:
        facts["Faults injected"] = ", ".join(target.faults)
    if launched := usage.in_words(run):
        facts["Launched"] = launched
    if run.cloud:
        facts["After teardown"] = _in_the_cloud(run.cloud)
    if run.origin.reference:
        facts["Reference"] = run.origin.reference
    if users := [each for each in (run.origin.user, run.origin.cluster_user) if each]:
        facts["Run by"] = ", as ".join(users)
    return {label: one_line(text, 1000) for label, text in facts.items()}


def _in_the_cloud(audit: CloudAudit) -> str:
    if audit.unknown:
        return f"what is left in {audit.cloud} is not known, since {audit.unknown}"
    parts = [
        f"{', '.join(few(things, 6))}, which Kubernetes {how}"
        for things, how in ((audit.left, "has forgotten"), (audit.in_use, "still has"))
        if things
    ]
    if not parts:
        return f"nothing that this run caused still exists in {audit.cloud}"
    return f"of what this run caused, {audit.cloud} still has {'; and '.join(parts)}"


def caveats(run: Run) -> list[str]:
    """What the result does not show."""
    found = []
    if run.target.embedded:
        found.append("This run used kubevet's lab, so it says nothing about a real cluster.")
    if own := sum(s.judges == "kubevet" and s.status != "skipped" for s in run.scenarios):
        found.append(f"{counted(own, 'scenario')} judged kubevet's own tools, not the cluster.")
    found += few([*dict.fromkeys(one_line(text) for s in run.scenarios for text in s.caveats)])
    found += few([f"Warning: {one_line(text)}" for text in run.warnings])
    found += [f"Launched for this run, and still there: {one_line(m)}." for m in run.outliving]
    audited = run.cloud and not run.cloud.unknown
    if not audited and any("autoscaler-cleanup" in scenario.tags for scenario in run.scenarios):
        found.append(CLOUD_CAVEAT)
    return found


def fine_print(run: Run) -> list[str]:
    """The scope and the caveats, as lines of plain text."""
    return [*(f"{label}: {text}" for label, text in scope(run).items()), *caveats(run)]


def lead(run: Run) -> list[str]:
    """The verdict and a line for each family, as plain text."""
    found = verdict(run)
    return [f"{found.word}: {found.headline}.", *map(str, families(run))]


def sweep_command(run: Run) -> str:
    options = run.target.options or ["--context", run.target.name]
    return shlex.join(["kubevet", "sweep", *options, "--run", run.id])
