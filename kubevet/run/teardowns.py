"""What follows a scenario: its teardown, in the background, and passing its machine on."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from kubevet import interrupts
from kubevet.errors import KubevetError
from kubevet.machines.handing_over import hand_over
from kubevet.machines.pools import OwnPool
from kubevet.run.behave_adapter.errors import cause_of
from kubevet.run.cases import Case, Seat
from kubevet.run.scenario_run import ScenarioRun
from kubevet.run.schedule import Schedule
from kubevet.scenario.scrubbing import scrubbed
from kubevet.scenario.session import Session
from kubevet.scenario.sweep import sweep_sandbox
from kubevet.scenario.teardown import Then, tear_down


class Teardowns:
    def __init__(self, session: Session, schedule: Schedule) -> None:
        self.session, self.schedule = session, schedule
        self._threads = ThreadPoolExecutor(64)
        self._futures: dict[Future[list[str]], Case] = {}

    @property
    def busy(self) -> bool:
        return not all(each.done() for each in self._futures)

    def has(self, case: Case) -> bool:
        return case in self._futures.values()

    def problems(self, only: Case | None = None) -> list[str]:
        """Waits for them."""
        problems = []
        for teardown, case in self._futures.items():
            if only is None or case is only:
                error = teardown.exception()
                problems += [f"Teardown failed: {cause_of(error)}"] if error else teardown.result()
        return problems

    def follow(self, running: ScenarioRun) -> None:
        case, seat, pool = running.case, running.seat, running.box.host.machines
        fit = seat.passes_on > 0 and case.result.status in ("passed", "skipped")
        fit = fit and not case.deserves_second_try
        # One that skipped before it came to the pool leaves that as it was.
        passed_on = fit and seat.inherits
        if running.kept:
            self.schedule.forfeit(case.number)
        if fit and isinstance(pool, OwnPool):
            if why_not := self._pass_on(running, pool):
                case.result.notes.append(scrubbed(f"Its machine was not passed on: {why_not}."))
            passed_on = not why_not
        else:
            self._tear_down(running)
        if seat.host and (host := self.schedule.leave(case.number, passed_on)):
            self.retire(case, host)
        case.seat = Seat(case.plan.machines)  # should it run again, then in a pool of its own

    def retire(self, case: Case, host: int) -> None:
        self._submit(case, host, lambda freed: sweep_sandbox(self.session, host, freed))

    def _pass_on(self, running: ScenarioRun, pool: OwnPool) -> str:
        try:
            try:
                pool.keep_its_machines()
            finally:
                vacated = self._tear_down(running)
            while not vacated.wait(0.25):
                interrupts.check()
            return hand_over(pool, running.seat.passes_on)
        except (KubevetError, interrupts.Interrupted) as error:
            return str(error).rstrip(".")

    def _tear_down(self, running: ScenarioRun) -> threading.Event:
        def work(freed: Then) -> list[str]:
            awaited = freed if running.case.plan.machines else None
            return tear_down(running.box, keep=running.kept, freed=awaited)

        return self._submit(running.case, running.case.number, work)

    def _submit(self, case: Case, owner: int, work: Callable[[Then], list[str]]) -> threading.Event:
        """The event is set once the pods and machines are gone, or will not go."""
        gone = threading.Event()

        def free() -> None:
            if not gone.is_set():
                self.schedule.free(owner)
                gone.set()

        def task() -> list[str]:
            try:
                return work(free)
            finally:
                free()

        self._futures[self._threads.submit(task)] = case
        return gone
