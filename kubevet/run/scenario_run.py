"""One scenario while it runs: its sandbox, its steps, and the result that it leaves."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from kubevet import interrupts
from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError
from kubevet.errors import Absent, BeyondKubevet, GaveWay, KubevetError
from kubevet.interrupts import Interrupted
from kubevet.lab.components import NOT_MODELLED
from kubevet.notes import NoteKind
from kubevet.planning.demand import DeclaredStep
from kubevet.report.record import Status
from kubevet.report.text import counted
from kubevet.run import cloud_audit, objectives
from kubevet.run.behave_adapter.errors import is_about_sub_step
from kubevet.run.cases import Allotment, Case
from kubevet.run.demands import steps_demand
from kubevet.run.failures import explain
from kubevet.run.observations import observe
from kubevet.run.timings import Stopwatch
from kubevet.scenario import evidence
from kubevet.scenario.admission import Refused
from kubevet.scenario.doorkeeper import ensure_doorkeeper
from kubevet.scenario.outliving import settle_launches
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.scrubbing import scrubbed
from kubevet.scenario.session import Session


class _Abandoned(BaseException):
    """Carries a sub-step's skip to the outermost step, past all that catches an Exception."""

    def __init__(self, cause: Absent | Interrupted) -> None:
        self.cause = cause


class ScenarioRun:
    def __init__(self, session: Session, case: Case, sandbox_number: int) -> None:
        self.case = case
        self.allotment = allotment = case.allotment or Allotment()
        self.box = box = Sandbox(session, sandbox_number, case.plan)
        box.gave_way_before = GaveWay.WORDS in case.first_try
        if allotment.owner:
            box.pool_owner = Sandbox(session, allotment.owner)
            box.inherits_pool = allotment.inherits
            box.pool_owner.admission = box.admission
            # Otherwise, after SIGKILL, its pods would get a new node in place of the expired one.
            box.expire_sooner(time.time() - allotment.since)
        if allotment.inherits:
            box.note("It began on a node that an earlier scenario of the run had used.")
        self.nodes_to_come = 0
        """So many nodes were still being launched for it when it ended."""
        self._began = time.monotonic()
        self._stopwatch = Stopwatch(self.box)
        self._status: Status | None = None
        self._message = ""
        self._in_step = False
        self._steps_run: list[DeclaredStep] = []
        self._sub_step_failure: Exception | None = None
        self.box.look_closer = partial(evidence.collect, box)
        self.box.upkeep += [session.check_target, self._stop_if_beyond_the_lab]
        if case.first_try:
            self.box.note(
                f"Tried once more, in a fresh sandbox. The first try was {case.first_try}"
            )
            for caveat in case.result.caveats:
                self.box.note(caveat, NoteKind.INFO, caveat=True)

    def _stop_if_beyond_the_lab(self) -> None:
        """Steps cannot tell the lab from a cluster, so they would wait out their deadline."""
        if not self.box.admission.teams_own:
            return
        for event in self.box.ever(kinds.EVENT):
            if beyond := _beyond_the_lab(event.message):
                raise beyond

    def _require_room_for(self, declared: DeclaredStep) -> None:
        """Only the steps of a team's `execute_steps`, which no plan foresees, can fail here."""
        box, case = self.box, self.case
        self._steps_run.append(declared)
        count = steps_demand(self._steps_run, (), box.session.folder, box.settings).node_count
        if count > max(box.node_limit, case.demand.declared_count):
            raise KubevetError(
                f"With the steps of `execute_steps`, the scenario needs {count} nodes, and it has "
                f"reserved {case.plan.node_count}. Tag it @machines.{count}."
            )

    def call_step(self, function: Callable[[], object], declared: DeclaredStep) -> None:
        """behave shows a traceback for all but an AssertionError, so our errors become one."""

        def step() -> None:
            self._require_room_for(declared)
            function()

        if self._in_step:
            self._call_sub_step(step)
            return
        if self.case.entry.is_skipped:  # a hook's sub-steps would go on regardless
            return
        try:
            self._call_outermost(step)
            self._stopwatch.after_step()
            cloud_audit.note_ids(self.box)
            return
        except Absent as absent:
            outcome = self._judge_absence(absent)
        except Interrupted as interruption:
            outcome = "interrupted", str(interruption)
        except KubevetError as error:
            beyond = _beyond_the_lab(str(error))
            if isinstance(error, ApiError) and error.shows_a_fault:
                outcome = self._judge_failure(Refused(error.message))
            else:
                outcome = self._judge_absence(beyond) if beyond else ("error", str(error))
        except AssertionError as failure:
            outcome = self._judge_failure(failure)
        if outcome:
            self._status, self._message = outcome[0], scrubbed(outcome[1])
            raise AssertionError(self._message) from None

    def _call_outermost(self, step: Callable[[], object]) -> None:
        interrupts.check()
        if self.case.plan.error:
            raise KubevetError(self.case.plan.error)
        self._in_step, self._sub_step_failure = True, None
        try:
            if self.case.plan.has_own_pool and not self._steps_run:
                ensure_doorkeeper(self.box)
            with interrupts.in_step():
                step()
        except _Abandoned as abandoned:
            raise abandoned.cause from None
        except Exception as error:
            raise self._cause_of(error)  # noqa: B904 (mostly the error itself)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # such as sys.exit, which would end behave on the spot
            raise KubevetError(f"The step raised {error!r}, which may not end a run.") from None
        finally:
            self._in_step = False

    def _call_sub_step(self, step: Callable[[], object]) -> None:
        """Run a step of `execute_steps`. Its caller may catch a failure, so none is judged yet."""
        try:
            interrupts.check()
            self._sub_step_failure = None
            step()
        except (Absent, Interrupted) as cause:
            raise _Abandoned(cause) from None
        except Exception as error:
            self._sub_step_failure = self._cause_of(error)
            raise

    def _cause_of(self, error: Exception) -> Exception:
        return (self._sub_step_failure or error) if is_about_sub_step(error) else error

    @property
    def _expected(self) -> str:
        """The first of its capabilities that the settings expect, if there is one."""
        names = self.case.result.capabilities
        return next((name for name in names if name in self.box.settings.expect), "")

    def _may_be_due_to_a_used_node(self, absent: Absent) -> bool:
        """If so, only the second try, which has a new node, is held to `expect`."""
        return self.allotment.inherits and absent.kind == "inconclusive"

    def _judge_absence(self, absent: Absent) -> tuple[Status, str] | None:
        if self._may_be_due_to_a_used_node(absent):
            self.case.entry.skip(scrubbed(str(absent)), "inconclusive")
            return None
        lacking = absent.capability if absent.capability in self.box.settings.expect else ""
        if absent.kind == "inconclusive" and (expected := self._expected or lacking):
            return "failed", f"The settings expect {expected}, but the result is {absent}"
        if lacking:
            return "error", f"The settings expect {lacking}, but {absent}."
        self.case.entry.skip(scrubbed(str(absent)), absent.kind, absent.due_to)
        return None

    def _judge_failure(self, failure: AssertionError) -> tuple[Status, str] | None:
        entry = self.case.entry
        message, excuse = explain(self.box, self.case.result, entry.steps_so_far, failure)
        if not excuse:
            return "failed", message
        if (expected := self._expected) and not self._may_be_due_to_a_used_node(excuse):
            self.box.note(f"It would have skipped, but the settings expect {expected}: {excuse}")
            return "failed", message
        entry.skip(scrubbed(str(excuse)), excuse.kind, excuse.due_to)
        return None

    def end(self) -> None:
        result = self.case.result
        if not (self.box.settings.keep and self._status) and not interrupts.received:
            with suppress(KubevetError, Absent):  # Teardown meets the same error, and reports it.
                settle_launches(self.box)
        self.box.stop_watching()
        self.box.pool_owner.stop_watching()
        self.case.take_result()
        if self._status:
            result.status, result.message, result.skip_kind = self._status, self._message, None
            for step in result.steps:
                step.status = result.status if step.status == "failed" else step.status
        result.seconds += time.monotonic() - self._began
        self._judge_times()
        if self.kept:
            until = f"{self.box.expires:%H:%M} UTC"
            self.box.note(
                f"Kept for inspection until {until}: namespace {self.box.name}. "
                "Its pods hold their room against any pod that cannot preempt them. "
                f"`kubevet sweep --run {self.box.session.id} --yes` removes it."
            )
        self._note_launches_under_way()
        cloud_audit.note_ids(self.box)
        result.cloud_ids = sorted({*result.cloud_ids, *self.box.cloud_ids})
        observe(self.box, result)

    def _note_launches_under_way(self) -> None:
        with suppress(KubevetError):
            self.nodes_to_come = self.box.node_set.on_their_way()
        if self.nodes_to_come:
            self.box.note(
                f"{counted(self.nodes_to_come, 'node')} with {self.box.node_set.selector} had yet "
                f"to join when {self.case.result.name!r} ended. cluster-autoscaler removes such a "
                "node once it finds it unneeded.",
                caveat=True,
            )

    def _judge_times(self) -> None:
        result = self.case.result
        try:
            result.timings = self._stopwatch.timings() if result.status != "skipped" else []
        except KubevetError as error:
            if self.box.settings.objectives.durations:
                self.box.note(
                    f"its objectives, as its times are unknown: {error}", NoteKind.NOT_JUDGED
                )
        objectives.judge(result, self.box.settings.objectives)

    @property
    def kept(self) -> bool:
        return self.case.result.red and self.box.settings.keep and bool(self.box.namespaces)


def _beyond_the_lab(words: str) -> Absent | None:
    found = re.search(f'{NOT_MODELLED}[^\\n"}}]*', words)
    return BeyondKubevet(f"{found[0]}; run it on a real cluster") if found else None
