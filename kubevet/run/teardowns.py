"""What follows a scenario: its teardown, in the background, and passing its node on."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from kubevet import interrupts
from kubevet.errors import Absent, KubevetError
from kubevet.nodes.handing_over import hand_over
from kubevet.nodes.launched_for_us import await_other_launches
from kubevet.nodes.own_pool import OwnPool
from kubevet.run.behave_adapter.errors import cause_of
from kubevet.run.cases import Allotment, Case
from kubevet.run.scenario_run import ScenarioRun
from kubevet.run.schedule import Reservations
from kubevet.scenario.scrubbing import scrubbed
from kubevet.scenario.session import Session
from kubevet.scenario.sweep import sweep_sandbox
from kubevet.scenario.teardown import Freed, tear_down


class Teardowns:
    def __init__(self, session: Session, reservations: Reservations) -> None:
        self.session, self.reservations = session, reservations
        self._threads = ThreadPoolExecutor(64)
        self._futures: dict[Future[list[str]], Case] = {}

    @property
    def busy(self) -> bool:
        return not all(each.done() for each in self._futures)

    def has(self, case: Case) -> bool:
        return case in self._futures.values()

    def problems(self, only: Case | None = None) -> list[str]:
        """Wait for the teardowns, and return what they could not remove."""
        problems = []
        for teardown, case in self._futures.items():
            if only is None or case is only:
                error = teardown.exception()
                problems += [f"Teardown failed: {cause_of(error)}"] if error else teardown.result()
        return problems

    def follow(self, running: ScenarioRun) -> None:
        case, allotment, pool = running.case, running.allotment, running.box.pool_owner.node_set
        fit = allotment.passes_on and case.result.status in ("passed", "skipped")
        fit = fit and not case.deserves_second_try
        # A scenario that skipped before it came to the NodePool leaves that as it was.
        passed_on = fit and allotment.inherits
        if running.kept:
            self.reservations.forfeit(case.number, case.plan.node_count)
        if fit and isinstance(pool, OwnPool):
            why_not, gone = self._pass_on(running, pool)
            if why_not:
                case.result.notes.append(scrubbed(f"Its node was not passed on: {why_not}."))
            passed_on = not why_not
        else:
            gone = self._tear_down(running)
        if allotment.owner and (owner := self.reservations.leave(case.number, passed_on)):
            self.retire(case, owner, gone)
        case.allotment = Allotment()  # A second try has a NodePool of its own.

    def retire(self, case: Case, owner: int, case_gone: threading.Event | None = None) -> None:
        """Remove a shared NodePool. Its reservation also covers the case's other NodePools,
        so it is freed only after `case_gone`.
        """

        def free(spared: int) -> None:
            if case_gone:
                case_gone.wait()
            self.reservations.forfeit(owner, spared)

        self._submit(case, partial(sweep_sandbox, self.session, owner), free)

    def _pass_on(self, running: ScenarioRun, pool: OwnPool) -> tuple[str, threading.Event]:
        """Return why the node cannot be passed on, if so, and the event of the teardown."""
        try:
            try:
                pool.keep_its_nodes()
            finally:
                gone = self._tear_down(running)
            while not gone.wait(0.25):
                interrupts.check()
            return hand_over(pool), gone
        except (KubevetError, Absent, interrupts.Interrupted) as error:
            return str(error).rstrip("."), gone

    def _tear_down(self, running: ScenarioRun) -> threading.Event:
        case = running.case
        needed_again = case.deserves_second_try

        def work(freed: Freed) -> list[str]:
            if case.plan.share and case.result.status == "passed":
                with suppress(KubevetError):
                    await_other_launches(running.box)
            awaited = freed if case.plan.node_count else None
            return tear_down(running.box, keep=running.kept, freed=awaited)

        def free(spared: int) -> None:
            # Nothing shows when a node that has yet to join is gone again.
            if spared or not needed_again:
                self.reservations.forfeit(case.number, spared + running.nodes_to_come)

        return self._submit(case, work, free)

    def _target_is_lost(self) -> bool:
        """Say whether the embedded lab has broken down. The run reports the cause when it ends."""
        try:
            self.session.check_target()
        except KubevetError:
            return True
        return False

    def _submit(
        self, case: Case, work: Callable[[Freed], list[str]], free: Callable[[int], None]
    ) -> threading.Event:
        """`free` is called, and the event set, once pods and nodes are gone or will not go."""
        gone = threading.Event()

        def free_once(spared: int = 0) -> None:
            if not gone.is_set():
                free(spared)
                gone.set()

        def task() -> list[str]:
            try:
                return [] if self._target_is_lost() else work(free_once)
            finally:
                free_once()

        self._futures[self._threads.submit(task)] = case
        return gone
