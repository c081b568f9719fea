"""A run's record as a result for each promise, whether or not the run selected it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, timedelta

from kubevet.report.families import FAMILIES, GROUPS, group_of
from kubevet.report.reasons import gist
from kubevet.report.record import SHIPPED, Result, Run, Scenario
from kubevet.report.text import one_line

Id = tuple[str, str]
"""A promise's suite and key."""


def result_of(run: Run, feature: str, scenario: Scenario) -> Result:
    at = run.started.astimezone(UTC) + timedelta(seconds=scenario.ended_after)
    return Result(
        suite=scenario.suite,
        file=scenario.file,
        name=scenario.name,
        family=group_of(scenario),
        outcome=scenario.outcome,
        run=run.id,
        at=at,
        status=scenario.status,
        skip_kind=scenario.skip_kind,
        feature=feature,
        rule=scenario.rule,
        why=gist(scenario),
        objects=tuple(scenario.objects),
        accepted=scenario.accepted,
        since=at if scenario.red else None,
        version=run.target.version,
        is_row=scenario.is_row,
        planned_skip=scenario.planned_skip,
        regressed=scenario.regressed,
        objected=scenario.objected,
        is_proposed=scenario.is_proposed,
    )


def in_suite(result: Result) -> str:
    return "" if result.suite in ("", SHIPPED) else f" (in the suite {one_line(result.suite)})"


def selected(run: Run) -> list[Result]:
    return [result_of(run, f.name, each) for f in run.features for each in f.scenarios]


def results_of(run: Run) -> list[Result]:
    """What the run's own reports show. Earlier failures that it did not select are among them."""
    own = selected(run)
    if run.is_preview:
        return own
    if run.left_out is None:
        return [*own, *unnamed(run)]
    chosen = {(each.suite, each.key) for each in own}
    others = {(each.suite, each.key): each for each in run.left_out}
    for each in (r for r in run.earlier or [] if (r.suite, r.key) not in chosen):
        if each.effect == "fails":
            why = each.why + in_suite(each)
            others[each.suite, each.key] = replace(
                each, outcome="failed earlier and not selected", why=why
            )
        elif each.red:
            others[each.suite, each.key] = each
        elif each.regressed:
            others[each.suite, each.key] = replace(each, outcome="no longer checked")
    return [*own, *others.values()]


def unnamed(run: Run) -> Iterator[Result]:
    """Stand-ins for what an older record left out.

    The oldest records do not even count them. There, a family with no scenario is one gap.
    """
    left_out, present = run.unselected, set(map(group_of, run.scenarios))
    if not run.origin.command and present & FAMILIES.keys():
        left_out = dict.fromkeys(FAMILIES.keys() - present, 1) | left_out
    for family in GROUPS:
        for _ in range(min(left_out.get(family, 0), 1000)):
            name = "A scenario that the record does not name"
            at = run.started.astimezone(UTC)
            yield Result("", "", name, family, "not selected", run.id, at)
