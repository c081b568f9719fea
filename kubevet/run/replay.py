"""Telling behave's own formatters and reporters about scenarios that ran in other processes."""

from typing import Any

from behave.matchers import NoMatch
from behave.model_type import Status
from behave.runner import the_step_registry

from kubevet.run.cases import Case


def replay(
    features: list[Any], cases: list[Case], formatters: list[Any], reporters: list[Any]
) -> None:
    def tell(method: str, *arguments: object) -> None:
        for formatter in formatters:
            getattr(formatter, method)(*arguments)

    for feature in features:
        chosen = [case for case in cases if case.scenario.feature is feature]
        for scenario in feature.walk_scenarios():
            if not any(case.scenario is scenario for case in chosen):
                scenario.skip()
        if ended := [case for case in chosen if case.ended]:
            tell("uri", feature.filename)
            tell("feature", feature)
            for case in ended:
                tell("scenario", case.scenario)
                steps = _restore(case)
                for step in steps:
                    tell("step", step)
                for step in (each for each in steps if each.status != Status.skipped):
                    tell("match", the_step_registry.find_match(step) or NoMatch())
                    tell("result", step)
            tell("eof")
        for reporter in reporters:
            reporter.feature(feature)
    tell("close")
    for reporter in reporters:
        reporter.end()


def _restore(case: Case) -> list[Any]:
    result, steps = case.result, list(case.scenario.all_steps)
    for step, recorded in zip(steps, result.steps, strict=True):
        step.status = Status.__members__.get(recorded.status, Status.error)
        step.duration = recorded.seconds
        if step.status.has_failed():
            step.error_message, step.exception = result.message, AssertionError(result.message)
    case.scenario.set_status(Status.__members__.get(result.status, Status.error))
    return steps
