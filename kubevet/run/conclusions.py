"""What the settings, the baseline and the rest of the suite make of a run's results."""

from kubevet.report.record import Run
from kubevet.run import acceptances, fail_on, objectives
from kubevet.run.behave_adapter.suite import Suite
from kubevet.scenario.scrubbing import scrubbed
from kubevet.settings import Settings


def conclude(run: Run, baseline: Run | None, suite: Suite, settings: Settings) -> None:
    if not run.signal:
        fail_on.mark_regressions(run, baseline)
        run.failed_on = list(fail_on.objections(run, baseline, settings))
    warnings = [
        *acceptances.stale(settings.accept, run, suite.has_scenario),
        *objectives.unmeasured(run, settings.objectives),
    ]
    if "regression" in settings.fail_on and not baseline:
        warnings.append("fail_on asks for regressions, but this run has no baseline.")
    run.warnings += map(scrubbed, warnings)
