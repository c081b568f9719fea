"""Scenarios side by side, each in a process forked from this one.

behave's `--jobs` does nothing, and behave-parallel is a fork that replaces behave. behavex runs
a whole behave, `before_all` included, for each unit of work, so they would share no lab, run id
or limit on nodes.
"""

import gc
import multiprocessing
import os
import resource
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Literal

from kubevet import interrupts
from kubevet.report import record
from kubevet.run.behave_adapter.workers import run_alone
from kubevet.run.cases import Case
from kubevet.run.run import Run
from kubevet.run.schedule import Reservations
from kubevet.scenario.session import Session
from kubevet.scenario.sweep import sweep_sandbox

FILES_PER_WORKER = 3
"""Every later worker inherits the pipes of an earlier one."""
FILES_FOR_A_SCENARIO = 52


@dataclass
class Worker:
    case: Case
    process: BaseProcess
    cleaner: bool
    cleaned: bool = False


@dataclass(frozen=True)
class Request:
    """A worker asks the parent to call that method of the schedule, and waits for the answer."""

    method: Literal["reserve", "leave", "free", "forfeit"]
    arguments: tuple[int, ...]


@dataclass(frozen=True)
class CleanedUp:
    """A worker's last message names what its teardown could not remove."""

    leftovers: list[str]


class _Parent(Reservations):
    """A worker's end of its pipe. It stands in for the schedule, which the parent keeps."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._lock = pipe, threading.Lock()

    def reserve(self, number: int) -> bool | None:
        granted: bool | None = self._ask(Request("reserve", (number,)))
        return granted

    def leave(self, number: int, passed_on: bool) -> int:
        return int(self._ask(Request("leave", (number, passed_on))))

    def free(self, owner: int) -> None:
        self._ask(Request("free", (owner,)))

    def forfeit(self, owner: int, nodes: int) -> None:
        self._ask(Request("forfeit", (owner, nodes)))

    def send(self, message: record.Scenario | CleanedUp) -> None:
        with self._lock:
            self._pipe.send(message)

    def _ask(self, request: Request) -> Any:
        with self._lock:
            self._pipe.send(request)
            return self._pipe.recv()


def most_workers() -> int:
    """Raise the limit on open files as far as we may, and return how many workers it allows."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = os.sysconf("SC_OPEN_MAX")
    with suppress(ValueError, OSError):
        wanted = 4096 if hard == resource.RLIM_INFINITY else min(hard, 4096)
        if soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    return max(1, (soft - FILES_FOR_A_SCENARIO) // FILES_PER_WORKER)


class WorkerPool:
    """This process starts no thread, so that forking it stays safe."""

    def __init__(self, run: Run, session: Session) -> None:
        self.run, self.session, self.schedule = run, session, run.schedule
        self.workers: dict[Connection, Worker] = {}
        self._allotted: Case | None = None
        """This case has its allotment, but its worker could not be forked yet."""
        self._lifeline, self._held_end = os.pipe()

    def run_all(self) -> None:
        run, schedule = self.run, self.schedule
        for case in (each for each in run.cases if each.plan.skip):
            case.skip_as_planned()
            case.take_result()
            run.announce(case)
        schedule.put_longest_first(run.reports.earlier_seconds)
        if (most := most_workers()) < min(schedule.jobs, sum(not c.ended for c in run.cases)):
            run.warn(f"The limit on open files (ulimit -n) allows only {most} of the jobs at once.")
            schedule.jobs = most
        self.session.templates.compile_all()
        gc.freeze()  # or each worker's collector would copy every page
        told = False
        while self.workers or self._allotted or schedule.has_waiting:
            stops = run.suite.stops_at_first_failure and any(c.result.red for c in run.cases)
            if interrupts.received or stops:
                self._start_no_more()
            if interrupts.received and not told:
                told = True
                for worker in self.workers.values():
                    worker.process.terminate()
            while len(self.workers) < most and self._start_one():
                pass
            if self.workers or schedule.has_waiting:
                for ready in wait(list(self.workers), 0.25):
                    assert isinstance(ready, Connection)
                    self._receive(ready)

    def _start_one(self) -> bool:
        alive = [worker.case for worker in self.workers.values()]
        if not (case := self._allotted or self.schedule.start_next(alive)):
            return False
        self._allotted = None
        try:
            self._fork(case, partial(self._run_case, case))
        except OSError as error:
            if self.workers:  # there is room again once one of them has ended
                self._allotted = case
                return False
            self._fail(case, f"Its worker could not start: {error.strerror}.")
            self._clean_up_after(case, "no worker could start")
        return True

    def _start_no_more(self) -> None:
        self.schedule.start_no_more()
        for case in filter(None, [self._allotted, *self.schedule.give_up_idle_pools()]):
            self._clean_up_after(case, "no worker could start")
        self._allotted = None

    def _fork(
        self, case: Case, work: Callable[[_Parent], list[str]], cleaner: bool = False
    ) -> None:
        def child() -> None:
            interrupts.install(second_leaves=False)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, interrupts.STOPS)
            os.close(self._held_end)
            threading.Thread(target=self._follow_parent, daemon=True).start()
            parent = _Parent(theirs)
            parent.send(CleanedUp(work(parent)))

        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(target=child)
        signal.pthread_sigmask(signal.SIG_BLOCK, interrupts.STOPS)
        try:
            process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, interrupts.STOPS)
            theirs.close()
        self.workers[ours] = Worker(case, process, cleaner)

    def _follow_parent(self) -> None:
        os.read(self._lifeline, 1)
        os._exit(1)

    def _run_case(self, case: Case, pipe: _Parent) -> list[str]:
        run = self.run
        run.announce = lambda _: pipe.send(case.result)
        run.teardowns.reservations = pipe
        run.label_progress = True
        late_failure = run_alone(run.suite, case.entry) and case.result.status == "passed"
        if not case.ended or late_failure:
            case.take_result()
            if late_failure:
                case.result.status = "error"
                case.result.message = "A hook or cleanup of the suite's own failed."
            pipe.send(case.result)
        return run.teardowns.problems()

    def _clean_up_after(self, case: Case, otherwise: str) -> None:
        """Sweep the case's sandboxes, and its shared NodePool if no other scenario uses it."""
        self.schedule.leave(case.number, passed_on=False)
        numbers = (*self.run.sandbox_numbers(case), self.schedule.retired.get(case.number))

        def sweep(_: _Parent) -> list[str]:
            return [p for n in filter(None, numbers) for p in sweep_sandbox(self.session, n)]

        try:
            self._fork(case, sweep, cleaner=True)
        except OSError:
            self._give_up(case, otherwise)

    def _give_up(self, case: Case, why: str) -> None:
        self.run.record.leftovers.append(f"Cleaning up after {case.result.name!r} failed: {why}.")
        self._free(case)

    def _free(self, case: Case) -> None:
        self.schedule.free(case.number)
        self.schedule.free(self.schedule.retired.get(case.number, 0))

    def _receive(self, pipe: Connection) -> None:
        worker, run = self.workers[pipe], self.run
        case = worker.case
        try:
            message = pipe.recv()
        except (EOFError, OSError):
            self._reap(pipe)
            return
        match message:
            case record.Scenario():
                vars(case.result).update(vars(message))
                case.ended, case.entry.ended_at = True, time.time()
                run.announce(case)
            case Request(method, arguments):
                with suppress(OSError):  # The worker has died, as the next read shows.
                    pipe.send(getattr(self.schedule, method)(*arguments))
            case CleanedUp(leftovers):
                run.record.leftovers += leftovers
                worker.cleaned = True

    def _reap(self, pipe: Connection) -> None:
        worker = self.workers.pop(pipe)
        case = worker.case
        pipe.close()
        worker.process.join()
        death = f"its worker died (exit code {worker.process.exitcode})"
        worker.process.close()
        if not (case.ended or worker.cleaned or worker.cleaner):
            self._fail(case, f"{death.capitalize()}.")
        if worker.cleaner and not worker.cleaned:
            self._give_up(case, death)
        # A hook or a signal may have come before the scenario, which then never left its pool.
        elif not worker.cleaned or self.schedule.leave(case.number, passed_on=False):
            self._clean_up_after(case, death)
        else:
            self._free(case)

    def _fail(self, case: Case, message: str) -> None:
        case.ended, case.result.status, case.result.message = True, "error", message
        self.run.announce(case)
