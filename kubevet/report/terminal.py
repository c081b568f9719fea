"""The summary that a run prints at its end."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from textwrap import indent

from kubevet.report import verdict
from kubevet.report.changes import Comparison, compare
from kubevet.report.families import arranged, families
from kubevet.report.origin import rerun_command
from kubevet.report.record import Run
from kubevet.report.text import few, one_line, printable, tidied
from kubevet.settings.values import format_duration


def closing_words(run: Run, folder: Path | None, baseline: Run | None = None) -> str:
    """`folder` is None if the reports could not be written."""
    run = arranged(tidied(run))
    report = [f"Report: {printable(str(folder / 'report.html'))}"] if folder else []
    if run.error:
        return "\n".join([run.error, *report])
    found, rerun = verdict.verdict(run), rerun_command(run)
    totals = f"{verdict.counts(run.scenarios)} in {format_duration(run.seconds)}"
    return "\n\n".join(
        [
            *_changes(compare(run, baseline and tidied(baseline))),
            *_failures(run),
            *_skips(run),
            *(_under(f"{each.title}:", [each.text]) for each in verdict.problems(run)),
            *([_under("To rerun only what failed:", [rerun])] if rerun else []),
            _under(
                f"{found.word.upper()}: {found.headline} ({totals}).",
                (f"{each.name:20}{each.state:17}{each.detail}" for each in families(run)),
            ),
            "\n".join([*verdict.fine_print(run), *report]),
        ]
    )


def _changes(comparison: Comparison | None) -> Iterator[str]:
    if comparison:
        groups = [_under(f"{heading}:", few(lines)) for heading, lines in comparison.lines.items()]
        yield _under(comparison.against, groups)


def _failures(run: Run) -> Iterator[str]:
    for each in verdict.failures(run):
        heading = f"{each.status.upper()} {each.file}:{each.line}  {each.name}"
        notes = [f"Note: {one_line(remark)}" for remark in verdict.remarks(each)]
        yield _under(heading, [verdict.with_acceptance(each).rstrip(), *notes])


def _skips(run: Run) -> Iterator[str]:
    if absent := verdict.skips(run, offered=False):
        lines = [f"{len(group):2} {one_line(why, 200)}" for why, group in absent.items()]
        yield _under(
            f"Not offered by this cluster: {sum(map(len, absent.values()))}", few(lines, 8)
        )
    for reason, scenarios in verdict.skips(run).items():
        yield _under(f"Skipped {len(scenarios)}: {reason}", few([s.name for s in scenarios], 5))
    if weaker := verdict.weaker_passes(run):
        lines = [f"{len(group):2} {note}" for note, group in weaker.items()]
        yield _under("Passed on a weaker check:", few(lines, 12))


def _under(heading: str, lines: Iterable[str]) -> str:
    return "\n".join([heading, *(indent(line, "  ") for line in lines)])
