"""`fail_on`: skips that fail a run."""

from collections.abc import Iterator

from kubevet.report.record import Run
from kubevet.report.verdict import reason
from kubevet.run.acceptances import in_force
from kubevet.settings import Settings


def mark_regressions(run: Run, baseline: Run | None) -> None:
    passed = (
        {each.key for each in baseline.scenarios if each.status == "passed"} if baseline else ()
    )
    for each in run.scenarios:
        each.regressed = each.status == "skipped" and each.key in passed


def objections(run: Run, baseline: Run | None, settings: Settings) -> Iterator[str]:
    """Yield each skip that fails the run. A scenario under [[accept]] never does."""
    regression = "regression" in settings.fail_on
    for each in (s for s in run.scenarios if not in_force(settings.accept, run, s)):
        if regression and each.regressed:
            yield f'"{each.name}" passed in the baseline, and is now skipped, {reason(each)}'
        elif "inconclusive" in settings.fail_on and each.skip_kind == "inconclusive":
            yield f'"{each.name}" is {reason(each)}'
    if regression and baseline and baseline.origin.selection == run.origin.selection:
        # An outline's row disappears with its NodePool or node group, so it is not even skipped.
        now = {each.key for each in run.scenarios}
        for each in (s for s in baseline.scenarios if s.status == "passed" and s.key not in now):
            if any(t.startswith("each.") for t in each.tags) and not in_force(
                settings.accept, run, each
            ):
                yield f'"{each.name}" passed in the baseline, and its nodes are no longer found'
