"""What the settings, earlier runs and the rest of the suite make of a run's results."""

from collections import Counter
from dataclasses import replace

from kubevet.report.record import Result, Run, Scenario
from kubevet.report.results import result_of, selected
from kubevet.report.standing import Standing
from kubevet.run import acceptances, fail_on, objectives
from kubevet.run.scope import apply_scope
from kubevet.scenario.scrubbing import scrubbed
from kubevet.settings import Settings


def conclude(
    run: Run,
    unselected: list[tuple[str, Scenario]],
    standing: Standing,
    baseline: Run | None,
    settings: Settings,
) -> None:
    """`standing` is the cluster's before this run. The baseline may be another cluster's."""
    for each in [scenario for scenario in run.scenarios if scenario.pools][1:]:
        each.pools = []  # The record needs the forecast only once.
    if run.is_preview:
        _conclude_preview(run, standing, settings)
        return
    day, others = run.started.date(), [scenario for _, scenario in unselected]
    before = standing.results(day)
    compared = [r for r in Standing([baseline]).results(day) if not r.red] if baseline else []
    held_against = _held_against(before, compared)
    apply_scope(settings.scope, [*run.scenarios, *others])
    for each in (s for s in [*run.scenarios, *others] if s.status == "skipped"):
        each.accepted = acceptances.in_force(run, each)
    if not run.signal:
        fail_on.mark_skips(run, run.scenarios, held_against, settings)
        passes = [each for each in before if not each.red]
        fail_on.mark_skips(run, filter(_is_unavailable, others), passes, settings)
    for each in (s for s in run.scenarios if s.status == "skipped"):
        if each.outcome != "unchecked and accepted":
            each.accepted = None
    run.left_out = [_left_out(run, feature, scenario) for feature, scenario in unselected]
    run.unselected = Counter(each.family for each in run.left_out if each.effect != "outside")
    run.failed_on = [fail_on.objection(each) for each in run.scenarios if each.objected]
    if "regression" in settings.fail_on and not (run.signal or run.candidate):
        _object_to_lost_rows(run, held_against)
    standing.add(run)
    run.earlier = standing.to_carry(run)
    names = {each.name for each in (*selected(run), *run.left_out, *before)}
    warnings = [*acceptances.stale(run, names), *objectives.unmeasured(run, settings.objectives)]
    if "regression" in settings.fail_on and not (baseline or before):
        warnings.append("fail_on asks for regressions, but this run has no baseline.")
    run.warnings += map(scrubbed, warnings)


def _conclude_preview(run: Run, standing: Standing, settings: Settings) -> None:
    """A preview is held against no earlier run and no scope. It only hands the standing on."""
    fail_on.mark_skips(run, run.scenarios, [], settings)
    run.failed_on = [fail_on.objection(each) for each in run.scenarios if each.objected]
    run.left_out, run.earlier = [], standing.to_carry(run)


def _held_against(before: list[Result], compared: list[Result]) -> list[Result]:
    failing = {each.key for each in before if each.red}
    return [*before, *(each for each in compared if each.key not in failing)]


def _is_unavailable(scenario: Scenario) -> bool:
    """A missing opt-in is no regression for a scenario that the run did not select."""
    return scenario.skip_kind == "not offered"


def _left_out(run: Run, feature: str, scenario: Scenario) -> Result:
    result = replace(result_of(run, feature, scenario), status=None, accepted=None)
    if result.effect == "outside":
        return result
    if result.regressed:
        return replace(result, outcome="no longer checked")
    return replace(result, outcome="not selected", why="")


def _object_to_lost_rows(run: Run, before: list[Result]) -> None:
    """A lost row fails the standing. It fails the run only if that selected its feature's rows."""
    own, left_out = selected(run), run.left_out or []
    lost = list(fail_on.lost_rows(run, [*own, *left_out], before))
    passed_over = {each.file for each in left_out if each.is_row}
    chosen = {each.file for each in own if each.is_row or each.file not in passed_over}
    run.left_out = [*left_out, *lost]
    run.failed_on += [
        f'"{each.name}" passed before, and its nodes are no longer found'
        for each in lost
        if each.file in chosen
    ]
