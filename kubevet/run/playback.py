"""How long a run takes, found by playing the run's own schedule through on a clock of ours."""

import heapq
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count

from kubevet.run.cases import Case
from kubevet.run.schedule import Schedule
from kubevet.settings import Settings


class Playback:
    """Every scenario passes here, and passes its node on if the schedule wants that."""

    def __init__(
        self,
        cases: list[Case],
        settings: Settings,
        jobs: int,
        seconds_of: Callable[[Case, float], float],
        removal_seconds: float,
    ) -> None:
        """`seconds_of` is given each case as it starts, with its allotment, and the time."""
        # The schedule writes to its cases, and the run has yet to use these.
        self.cases = [replace(case) for case in cases if not case.plan.skip]
        self.schedule = Schedule(self.cases, settings, jobs)
        self._seconds_of, self._removal_seconds = seconds_of, removal_seconds
        self._now = 0.0
        self._alive: list[Case] = []
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    def play(self) -> float:
        """Return the seconds until the last scenario's nodes are gone."""
        self._start_all()
        while self._due:
            self._now, _, happen = heapq.heappop(self._due)
            happen()
            self._start_all()
        return self._now

    def _start_all(self) -> None:
        while case := self._next():
            self._alive.append(case)
            self._after(self._seconds_of(case, self._now), partial(self._end, case))

    def _next(self) -> Case | None:
        """With one job, scenarios keep the order of their files."""
        if self.schedule.jobs > 1:
            return self.schedule.start_next(self._alive)
        case = next((each for each in self.cases if not each.ended), None)
        return case if case and case not in self._alive and self.schedule.start(case) else None

    def _end(self, case: Case) -> None:
        case.ended = True
        retired = self.schedule.leave(case.number, passed_on=True)
        is_shared = case.allotment and case.allotment.owner
        removes_nodes = retired or (case.plan.has_own_pool and not is_shared)
        # On a shared node group, it keeps its nodes until other scenarios' launches are over.
        wait = self._removal_seconds if removes_nodes or case.plan.share else 0
        self._after(wait, partial(self._free, case, retired))

    def _free(self, case: Case, retired: int) -> None:
        self._alive.remove(case)
        self.schedule.free(case.number)
        self.schedule.free(retired)

    def _after(self, seconds: float, happen: Callable[[], None]) -> None:
        heapq.heappush(self._due, (self._now + seconds, next(self._order), happen))
