"""summary.md, for a job summary or a pull request."""

import shlex
from collections.abc import Iterator

from kubevet.report import conformance, origin, preview_markdown, reasons, verdict
from kubevet.report.changes import Comparison
from kubevet.report.families import counts, families, is_absent
from kubevet.report.gaps import Gap, gaps
from kubevet.report.markup import MARKS, bullets, code, escaped, fenced, fitted, folded, table
from kubevet.report.record import Run
from kubevet.report.results import result_of, results_of
from kubevet.report.text import bounded, few, one_line
from kubevet.report.upgrades import old_and_new
from kubevet.settings.values import format_duration

_FOR_MESSAGES = 30_000


def summary_md(run: Run, comparison: Comparison | None) -> str:
    blocks = _comment(run) if run.is_preview else _blocks(run, comparison)
    return fitted(blocks, "Steps, evidence and timelines are in `report.html`.")


def heading(found: verdict.Verdict) -> str:
    return f"## {MARKS[found.tone]} {found.word}: {found.headline[0].lower()}{found.headline[1:]}"


def _blocks(run: Run, comparison: Comparison | None) -> Iterator[str]:
    yield heading(verdict.verdict(run))
    results = results_of(run)
    rows = ([f.name, f"{MARKS[f.tone]} {f.state}", f.detail] for f in families(results))
    yield table(["Family", "Result", "Scenarios"], rows)
    yield f"**{counts(results).capitalize()}** in {format_duration(run.seconds)}."
    yield bullets(verdict.fine_print(run))
    yield from _problems(run)
    if comparison:
        yield f"### What changed\n\n{escaped(comparison.against)}"
        for title, lines in comparison.lines.items():
            yield f"**{title}**\n\n{bullets(few(lines, 15))}"
    if rerun := origin.rerun_command(run):
        yield f"To rerun only what failed:\n\n{fenced(rerun)}"
    yield from _failures(run)
    yield from preview_markdown.pools(run)
    yield from _upgrade(run)
    yield _features(run)
    if found := gaps(results):
        yield from ["### What was not checked", *map(_gap, found)]
    yield _notes(run)
    yield _conformance(run)
    yield folded("Command, add-ons and settings", _origin(run))


def _comment(run: Run) -> Iterator[str]:
    """A preview reads as a pull request's comment: the answer, what is wrong, and the nodes."""
    yield preview_markdown.heading(run)
    yield preview_markdown.checks(run)
    yield from _problems(run)
    yield from preview_markdown.failures(run)
    yield from preview_markdown.pools(run)
    yield from _upgrade(run)
    yield preview_markdown.unknowns(run)
    yield folded(
        "Cluster, command and settings", f"{bullets(verdict.fine_print(run))}\n\n{_origin(run)}"
    )


def _problems(run: Run) -> Iterator[str]:
    for problem in verdict.problems(run):
        yield f"### {problem.title}\n\n{fenced(bounded(problem.text, 4000))}"


def _failures(run: Run) -> Iterator[str]:
    failures = verdict.failures(run)
    for each in failures:
        own = f" {reasons.OWN_TOOL}" if each.judges == "kubevet" else ""
        message = bounded(reasons.with_acceptance(each), max(_FOR_MESSAGES // len(failures), 300))
        place = code(one_line(f"{each.file}:{each.line}"))
        mark = MARKS["partial" if each.accepted else "failed"]
        yield f"### {mark} {escaped(each.name)}\n\n{place}{own}\n\n{fenced(message)}"


def _upgrade(run: Run) -> Iterator[str]:
    for kind, traits in old_and_new(run).items():
        rows = (
            [
                escaped(t.name),
                escaped(t.old),
                "the same" if t.old == t.new else f"**{escaped(t.new)}**",
            ]
            for t in traits
        )
        yield f"### {escaped(kind)}: the old and the new image\n\n{table(['', 'Old', 'New'], rows)}"


def _conformance(run: Run) -> str:
    if not (found := conformance.evidence(run)):
        return ""
    rows = (
        [
            code(each.id),
            *(escaped("; ".join(few([s.name for s in part]))) for part in each.parts.values()),
        ]
        for each in found
    )
    body = table(["Requirement", *found[0].parts], rows)
    return folded(conformance.TITLE, f"{conformance.DISCLAIMER}\n\n{body}")


def _features(run: Run) -> str:
    rows = []
    for feature in (f for f in run.features if not all(map(is_absent, f.scenarios))):
        ran = [each for each in feature.scenarios if each.status != "skipped"]
        broken = [each for each in ran if each.status != "passed"]
        tone = "partial" if all(each.accepted for each in broken) else "failed"
        mark = MARKS[tone if broken else "passed"] if ran else ""
        own = any(scenario.judges == "kubevet" for scenario in feature.scenarios)
        name = escaped(feature.name) + (" (judges kubevet's own tool)" if own else "")
        results = (result_of(run, feature.name, each) for each in feature.scenarios)
        rows.append([mark, name, counts(results)])
    return f"### Features\n\n{table(['', 'Feature', 'Scenarios'], rows)}" if rows else ""


def _gap(gap: Gap) -> str:
    parts = [
        f"{escaped(why)}\n\n{bullets(few([each.name for each in results], 8))}"
        for why, results in gap.by_reason.items()
    ]
    body = "\n\n".join([f"{gap.outcome.meaning} {escaped(gap.outcome.cure)}", *parts])
    if gap.outcome.tone == "skipped" or gap.word == "not selected":
        return folded(gap.title, body)
    return f"**{MARKS[gap.outcome.tone]} {gap.title}**\n\n{body}"


def _notes(run: Run) -> str:
    noted: dict[str, list[str]] = {}
    for scenario in run.scenarios:
        for note in few(scenario.notes):
            noted.setdefault(one_line(note), []).append(scenario.name)
    lines = [f"{note} ({'; '.join(few(names, 2))})" for note, names in noted.items()]
    return f"### Notes\n\n{bullets(few(lines))}" if lines else ""


def _origin(run: Run) -> str:
    lines = [
        *(f"{name}: {version}" for name, version in origin.add_ons(run).items()),
        *(f"{key} = {text}" for key, text in origin.chosen_settings(run).items()),
    ]
    command = fenced(bounded(shlex.join(run.origin.command), 2000)) if run.origin.command else ""
    return "\n\n".join(filter(None, [command, bullets(few(lines, 60))]))
