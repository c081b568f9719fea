"""The summary that a run prints at its end."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from textwrap import indent

from kubevet.report import preview, reasons, verdict
from kubevet.report.changes import Comparison, compare
from kubevet.report.families import arranged, families
from kubevet.report.gaps import Gap, gaps, offers
from kubevet.report.origin import rerun_command
from kubevet.report.outcomes import OUTCOMES
from kubevet.report.record import Result, Run
from kubevet.report.results import results_of
from kubevet.report.text import few, one_line, printable, tidied
from kubevet.settings.values import format_duration

_ONLY_IN_REPORTS = ("Reference", "Run by")


def closing_words(run: Run, folder: Path | None, baseline: Run | None = None) -> str:
    """`folder` is None if the reports could not be written."""
    run = arranged(tidied(run))
    report = [f"Report: {printable(str(folder / 'report.html'))}"] if folder else []
    if run.error:
        return "\n".join([run.error, *report])
    found, rerun, results = verdict.verdict(run), rerun_command(run), results_of(run)
    problems = (each for each in verdict.problems(run) if each.title != verdict.INCOMPLETE)
    return "\n\n".join(
        [
            *_changes(compare(run, baseline and tidied(baseline))),
            *_gaps(results),
            *filter(None, ["\n".join(offers(run))]),
            *_preview(run),
            *_failures(run),
            *(_under(f"{each.title}:", [each.text]) for each in problems),
            *([_under("To rerun only what failed:", [rerun])] if rerun else []),
            "\n".join([*_fine_print(run), *report]),
            "\n".join(
                f"  {each.name:21}{each.state:17}{each.detail}" for each in families(results)
            ),
            f"{found.word.upper()}: {found.headline} ({_totals(run)}).",
        ]
    )


def _totals(run: Run) -> str:
    """The lines above give the outcomes, so this counts only by status."""
    statuses = Counter(each.outcome if each.red else each.status for each in run.scenarios)
    counts = ", ".join(f"{statuses[word]} {word}" for word in OUTCOMES if statuses[word])
    took = format_duration(run.seconds)
    return f"{counts} in {took}" if counts else f"no scenario was selected; the run took {took}"


def _fine_print(run: Run) -> list[str]:
    """The reports have the rest."""
    facts = verdict.circumstances(run).items()
    lines = (f"{label}: {text}" for label, text in facts if label not in _ONLY_IN_REPORTS)
    return [*lines, *verdict.caveats(run)]


def _changes(comparison: Comparison | None) -> Iterator[str]:
    if comparison:
        groups = [_under(f"{heading}:", few(lines)) for heading, lines in comparison.lines.items()]
        yield _under(comparison.against, groups)


def _preview(run: Run) -> Iterator[str]:
    if pools := preview.pools_of(run):
        yield _under(f"{preview.answer(pools)}:", few(preview.lines(pools), 60))


def _failures(run: Run) -> Iterator[str]:
    for each in verdict.failures(run):
        heading = f"{each.status.upper()} {each.file}:{each.line}  {each.name}"
        notes = [f"Note: {one_line(remark)}" for remark in reasons.remarks(each)]
        yield _under(heading, [reasons.with_acceptance(each).rstrip(), *notes])


def _gaps(results: list[Result]) -> Iterator[str]:
    """The least important come first, as the eye starts at the end."""
    for gap in reversed(gaps(results)):
        if not gap.qualifies:
            gap = Gap(gap.word, [each for each in gap.results if each.status])
        if gap.word == "not selected" or not gap.results:
            continue
        lines = [
            _under(why, few([each.name for each in group], 5))
            if gap.qualifies
            else f"{len(group):2} {one_line(why, 300)}"
            for why, group in gap.by_reason.items()
        ]
        yield _under(f"{gap.title}:", few(lines, 12 if gap.qualifies else 8))


def _under(heading: str, lines: Iterable[str]) -> str:
    return "\n".join([heading, *(indent(line, "  ") for line in lines)])
