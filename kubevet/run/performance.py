"""One scenario while it runs: its sandbox, its steps, and the result that it leaves."""

import time
from collections.abc import Callable
from typing import Any

from kubevet.errors import KubevetError
from kubevet.report.record import Status
from kubevet.run.cases import Case
from kubevet.run.failures import explain
from kubevet.run.observations import observe
from kubevet.scenario import interrupts
from kubevet.scenario.interrupts import Interrupted
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.scrubbing import scrubbed
from kubevet.scenario.session import Session
from kubevet.scenario.survey import Absent
from kubevet.scenario.waits import Unmet


class Performance:
    def __init__(self, session: Session, case: Case) -> None:
        self.case = case
        self.box = Sandbox(session, case.number, max(1, case.plan.machines))
        self._began = time.monotonic()
        self._status: Status | None = None
        self._message = ""

    def call_step(self, step: Callable[[], object]) -> None:
        """behave shows a traceback for all but an AssertionError, so our errors become one."""
        scenario = self.case.scenario
        try:
            interrupts.check()
            if self.case.plan.error:
                raise KubevetError(self.case.plan.error)
            self._attempt(step)
            return
        except Absent as absent:
            if absent.capability not in self.box.settings.expect:
                skip(scenario, str(absent))
                return
            self._status = "error"
            self._message = f"The settings expect {absent.capability}, but {absent}."
        except Interrupted as interruption:
            self._status, self._message = "interrupted", str(interruption)
        except KubevetError as error:
            self._status, self._message = "error", scrubbed(str(error))
        except AssertionError as failure:
            current = next(each for each in scenario.all_steps if each.status.is_untested())
            self._status, self._message = (
                "failed",
                explain(self.box, self.case.result, current.name, failure),
            )
        raise AssertionError(self._message) from None

    def _attempt(self, step: Callable[[], object]) -> None:
        try:
            interrupts.call(step)
        except Unmet:
            if node := self.box.machines.closing():
                why = f"the cluster is giving back node {node.name}, which takes no more pods"
                raise Absent(f"inconclusive, since {why}") from None
            raise

    def end(self) -> None:
        result = self.case.result
        self.box.stop_watching()
        take_result(self.case)
        if self._status:
            result.status, result.message = self._status, self._message
            for step in result.steps:
                step.status = result.status if step.status == "failed" else step.status
        result.seconds = time.monotonic() - self._began
        if self.kept:
            until = f"{self.box.expires:%H:%M} UTC"
            self.box.note(
                f"Kept for inspection until {until}: namespace {self.box.name}. "
                f"`kubevet sweep --run {self.box.session.id} --yes` removes it."
            )
        observe(self.box, result)

    @property
    def kept(self) -> bool:
        return self.case.result.red and self.box.settings.keep and bool(self.box.namespaces)


def skip(scenario: Any, reason: str) -> None:
    scenario.skip()
    scenario.skip_reason = reason  # given to skip(), it would also be logged as a warning


def take_result(case: Case) -> None:
    """Copy what behave knows into the record."""
    scenario, result = case.scenario, case.result
    case.ended = True
    messages = [scenario.error_message]
    for step, recorded in zip(scenario.all_steps, result.steps, strict=True):
        recorded.status, recorded.seconds = _status(step.status, "skipped"), step.duration
        undefined = step.status.name == "undefined"
        messages.append(
            f"No step matches: {step.keyword} {step.name}" if undefined else step.error_message
        )
    result.status = _status(scenario.status, "interrupted" if interrupts.received else "error")
    if result.status == "passed" and not result.steps:
        result.status, messages = "error", ["The scenario has no steps."]
    if result.status == "skipped":
        messages = [scenario.skip_reason or "a hook of the suite's own skipped it"]
    if result.status != "passed":
        result.message = scrubbed("\n".join(filter(None, messages))) or "It did not run."


def _status(status: Any, if_untested: Status) -> Status:
    known: dict[str, Status] = {
        "passed": "passed",
        "failed": "failed",
        "skipped": "skipped",
        "untested": if_untested,
    }
    return known.get(status.name, "error")
