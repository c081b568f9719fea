"""Skips that earlier results make worse, and those that fail a run under `fail_on`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC

from kubevet.report.reasons import reason
from kubevet.report.record import Result, Run, Scenario
from kubevet.report.standing import accepting, is_row_of
from kubevet.settings import Settings


def _once_passed(result: Result) -> bool:
    return result.status == "passed" or result.regressed


def mark_skips(
    run: Run, scenarios: Iterable[Scenario], before: list[Result], settings: Settings
) -> None:
    """`before` has the last judged results that the scenarios are held against."""
    strict = "regression" in settings.fail_on
    # Without an opt-in the scope is smaller. That is a regression only to one who asked to compare.
    harmless = ("moment",) if strict or settings.baseline else ("moment", "setting")
    for each in (s for s in scenarios if s.status == "skipped"):
        last = [r for r in before if r.key == each.key and r.suite in ("", each.suite)]
        last = [] if each.is_proposed else last
        counts = each.in_scope is not False
        each.regressed = counts and each.skip_cause not in harmless and any(map(_once_passed, last))
        each.failed_earlier = any(
            r.red and not accepting(run.accept or [], r.name, r.objects, run.started.date())
            for r in last
        )
        inconclusive = "inconclusive" in settings.fail_on and each.skip_kind == "inconclusive"
        worse = strict and (each.regressed or each.failed_earlier)
        each.objected = (worse or (inconclusive and counts)) and not each.accepted


def objection(scenario: Scenario) -> str:
    if scenario.regressed or scenario.failed_earlier:
        was = "failed" if scenario.failed_earlier else "passed"
        return f'"{scenario.name}" {was} before, and is now skipped, {reason(scenario)}'
    return f'"{scenario.name}" is {reason(scenario)}'


def lost_rows(run: Run, known: list[Result], before: list[Result]) -> Iterator[Result]:
    """An outline's row disappears with its NodePool or node group, so it is not even skipped."""
    suites, keys = {"", *(each.suite for each in known)}, {each.key for each in known}
    files = {each.file: each.suite for each in known}
    for each in {r.key: r for r in before if r.is_row and r.suite in suites}.values():
        if each.key in keys or each.file not in files or not _once_passed(each):
            continue
        # A node group that has scaled to zero may be known only by the row's plain name.
        renamed = any(is_row_of(key, each.key) for key in keys) or any(
            is_row_of(each.key, other.key) and other.effect != "outside" and not other.regressed
            for other in known
        )
        if not (renamed or accepting(run.accept or [], each.name, [], run.started.date())):
            yield replace(
                each,
                suite=files[each.file],
                outcome="no longer checked",
                why="Its nodes are no longer found. If that is right, accept it once.",
                run=run.id,
                at=run.started.astimezone(UTC),
                status=None,
                regressed=True,
                objected=True,
            )
