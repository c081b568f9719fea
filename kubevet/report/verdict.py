"""What every format says about a run, so that they cannot disagree."""

import shlex
from dataclasses import dataclass

from kubevet.report import usage
from kubevet.report.families import OWN_TOOLS, families
from kubevet.report.gaps import gaps
from kubevet.report.outcomes import OUTCOMES, PASSED
from kubevet.report.reasons import reason
from kubevet.report.record import CloudAudit, Result, Run, Scenario
from kubevet.report.results import results_of
from kubevet.report.text import counted, few, one_line

CLOUD_CAVEAT = (
    "A node or volume that is gone from the Kubernetes API does not show "
    "that the cloud's instance or disk is gone."
)
EXIT_STATUSES = {"Failed": 1, "Incomplete": 3, "Passed with reservations": 0, "Passed": 0}
"""The four words, the worst first."""
INCOMPLETE = "The run is incomplete"
_NOTHING = "Nothing about the cluster was checked"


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
        return Verdict("Could not start", _NOTHING, "failed")
    results = results_of(run)
    failure = ""
    if run.exit_status == 1:
        failure = _failures(results) or _left_behind(run) or _objections(run)
    return _weighed(results, failure, "" if run.judged_something else _NOTHING)


def verdict_on_standing(results: list[Result], last: Run) -> Verdict:
    """The verdict on a cluster. It also counts what went wrong in the last run as a whole."""
    failure = _failures(results) or _left_behind(last)
    objected = sum(each.objected for each in results)
    if not failure and (objected or last.failed_on):
        failure = f"{counted(objected or len(last.failed_on), 'scenario')} could not be checked"
    doubt = ""
    if last.signal or last.error:
        doubt = f"Its last run {'was interrupted' if last.signal else 'could not start'}"
    elif not last.scenarios:
        doubt = "Its last run selected no scenario"
    elif not any(
        (each.red or each.outcome in PASSED) and (each.family != OWN_TOOLS or last.target.embedded)
        for each in results
    ):
        doubt = _NOTHING
    return _weighed(results, failure, doubt)


def _weighed(results: list[Result], failure: str, doubt: str) -> Verdict:
    reserved = tuple(each.title for each in gaps(results) if each.qualifies)
    if failure:
        return Verdict("Failed", failure, "failed", reserved)
    if doubt or any(each.effect == "blocks" for each in results):
        sentence = doubt or "Not everything in scope could be checked"
        return Verdict("Incomplete", sentence, "unchecked", reserved)
    if reserved:
        accepted = any(each.outcome == "failed and accepted" for each in results)
        sentence = "Nothing new is broken" if accepted else "What was checked holds"
        return Verdict("Passed with reservations", sentence, "partial", reserved)
    return Verdict("Passed", "Every promise in scope holds", "passed")


def _failures(results: list[Result]) -> str:
    if not (failed := [each for each in results if each.effect == "fails"]):
        return ""
    ran = sum(
        each.status not in ("skipped", None) and each.outcome != "failed earlier and not selected"
        for each in results
    )
    verb = "did not pass" if any(each.status == "error" for each in failed) else "failed"
    return f"{len(failed)} of {counted(ran, 'scenario')} {verb}"


def _left_behind(run: Run) -> str:
    if run.leftovers:
        return "The run could not clean up after itself"
    return "The cloud still has something that the run caused" if run.left_in_cloud else ""


def _objections(run: Run) -> str:
    if run.failed_on:
        return f"{counted(len(run.failed_on), 'scenario')} could not be checked"
    return "Some scenarios did not finish"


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
    if run.exit_status == 3 and not run.judged_something:
        found.append(Problem("Nothing ran", _why_nothing_ran(run)))
    elif run.exit_status == 3:
        blocked = (each for each in run.scenarios if OUTCOMES[each.outcome].effect == "blocks")
        lines = few([one_line(f'"{each.name}": {reason(each)}', 800) for each in blocked], 10)
        found.append(Problem(INCOMPLETE, "\n".join(lines)))
    return found


def _leftovers(run: Run) -> str:
    lines = [one_line(leftover) for leftover in few(run.leftovers)]
    if not run.target.embedded:
        lines += [
            "",
            "This lists what is left, and with --yes removes what is safe to remove:",
            f"  {sweep_command(run)}",
        ]
    return "\n".join(lines)


def _why_nothing_ran(run: Run) -> str:
    if not run.scenarios:
        return "No scenario was selected. Check the tags, names and paths that were given."
    if any(scenario.status != "skipped" for scenario in run.scenarios):
        return "The only scenarios that ran judge kubevet's own tools, not the cluster."
    reasons = list(dict.fromkeys(one_line(each.message) for each in run.scenarios))
    return "Every selected scenario was skipped" + ("." if reasons[1:] else f": {reasons[0]}.")


def failures(run: Run) -> list[Scenario]:
    """The failed scenarios, with the accepted ones last."""
    return sorted((each for each in run.scenarios if each.red), key=lambda s: bool(s.accepted))


def circumstances(run: Run) -> dict[str, str]:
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
    found += [f"Made for this run, and still there: {one_line(m)}." for m in run.outliving]
    audited = run.cloud and not run.cloud.unknown
    if not audited and any("autoscaler-cleanup" in scenario.tags for scenario in run.scenarios):
        found.append(CLOUD_CAVEAT)
    return found


def fine_print(run: Run) -> list[str]:
    """The circumstances and the caveats, as lines of plain text."""
    return [*(f"{label}: {text}" for label, text in circumstances(run).items()), *caveats(run)]


def lead(run: Run) -> list[str]:
    """The verdict and a line for each family, as plain text."""
    found = verdict(run)
    return [f"{found.word}: {found.headline}.", *map(str, families(results_of(run)))]


def sweep_command(run: Run) -> str:
    return shlex.join(["kubevet", "sweep", *run.target.selecting_options, "--run", run.id])
