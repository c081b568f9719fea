"""One scenario, between behave's model and our record."""

import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from behave.model_type import Status
from behave.runner import the_step_registry

from kubevet import interrupts
from kubevet.errors import SkipCause, SkipKind
from kubevet.planning.demand import UNDECLARED, Declaration, DeclaredStep
from kubevet.report import record
from kubevet.run.behave_adapter.steps import declared, no_match
from kubevet.scenario.scrubbing import scrubbed, scrubbed_table


class Entry:
    """One of behave's scenarios, with our record of it."""

    def __init__(self, scenario: Any, suite: str, file: str) -> None:
        self.scenario = scenario
        self.result = _blank_record(scenario, suite, file)
        self.ended_at = time.time()
        """When its worker sent the result, if a worker ran it."""

    @property
    def has_failed(self) -> bool:
        return bool(self.scenario.status.has_failed())

    @property
    def steps_so_far(self) -> list[record.Step]:
        """The steps that have begun. The last of them is under way."""
        untested = (n for n, s in enumerate(self.scenario.all_steps, 1) if s.status.is_untested())
        return self.result.steps[: next(untested, None)]

    @cached_property
    def _matches(self) -> list[tuple[Any, Any]]:
        return [(step, the_step_registry.find_match(step)) for step in self.scenario.all_steps]

    def declared_steps(self) -> Iterator[DeclaredStep]:
        for step, match in self._matches:
            # An undefined step has an error of its own, which no later step should add to.
            declaration = declared(match.func) if match else Declaration(UNDECLARED)
            arguments = {each.name: each.value for each in match.arguments or []} if match else {}
            yield DeclaredStep(f"{step.keyword} {step.name}", declaration, arguments)

    def undefined(self) -> list[str]:
        return [no_match(step) for step, match in self._matches if not match]

    @property
    def is_skipped(self) -> bool:
        return bool(self.scenario.should_skip)

    def skip(self, reason: str, kind: SkipKind | None = None, cause: SkipCause = "") -> None:
        self.scenario.skip()
        self.scenario.skip_reason = reason  # given to skip(), it would also be logged as a warning
        self.result.skip_kind, self.result.skip_cause = kind, cause

    def repeat_while(self, again: Callable[[], bool]) -> None:
        """Run it anew, hooks included, for as long as `again` says so after a run."""
        scenario, run_once = self.scenario, self.scenario.run

        def run(runner: Any) -> bool:
            failed = run_once(runner)
            while again():
                row = scenario._row
                scenario.reset()
                scenario._row = row
                failed = run_once(runner)
            return bool(failed)

        scenario.run = run

    def take_result(self) -> None:
        """Copy what behave knows into the record."""
        scenario, result = self.scenario, self.result
        messages = [scenario.error_message]
        for step, recorded in zip(scenario.all_steps, result.steps, strict=True):
            recorded.status, recorded.seconds = _status(step.status, "skipped"), step.duration
            undefined = step.status.name == "undefined"
            messages.append(no_match(step) if undefined else step.error_message)
        result.status = _status(scenario.status, "interrupted" if interrupts.received else "error")
        if result.status == "passed" and not result.steps:
            result.status, messages = "error", ["The scenario has no steps."]
        if result.status == "skipped":
            messages = [scenario.skip_reason or "a hook of the suite's own skipped it"]
        else:
            result.skip_kind = None
        if result.status != "passed":
            result.message = scrubbed("\n".join(filter(None, messages))) or "It did not run."

    def give_result(self) -> None:
        """Copy the record into behave's objects."""
        result = self.result
        for step, recorded in zip(self.scenario.all_steps, result.steps, strict=True):
            step.status = Status.__members__.get(recorded.status, Status.error)
            step.duration = recorded.seconds
            if step.status.has_failed():
                step.error_message, step.exception = result.message, AssertionError(result.message)
        self.scenario.set_status(Status.__members__.get(result.status, Status.error))


def _blank_record(scenario: Any, suite: str, file: str) -> record.Scenario:
    holder = (
        scenario.parent.parent if scenario.parent.type == "scenario_outline" else scenario.parent
    )
    return record.Scenario(
        name=scenario.name.partition(" -- @")[0],
        suite=suite,
        file=file,
        line=scenario.line,
        rule=holder.name if holder.type == "rule" else "",
        rule_description="\n".join(holder.description) if holder.type == "rule" else "",
        description="\n".join(scenario.description),
        tags=sorted(map(str, scenario.effective_tags)),
        steps=[
            record.Step(
                keyword=step.keyword,
                type=step.step_type,
                text=scrubbed(step.name),
                line=step.line,
                table=scrubbed_table([step.table.headings, *(row.cells for row in step.table)])
                if step.table
                else [],
                doc=scrubbed(str(step.text or "")),
            )
            for step in scenario.all_steps
        ],
    )


def _status(status: Any, if_untested: record.Status) -> record.Status:
    known: dict[str, record.Status] = {
        "passed": "passed",
        "failed": "failed",
        "skipped": "skipped",
        "untested": if_untested,
    }
    return known.get(status.name, "error")
