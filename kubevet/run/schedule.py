"""When each scenario may start, on whose machine, and with how much of `max_nodes`."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain, count

from kubevet.planning.plan import SIDE_BY_SIDE, WHOLE_CLUSTER, Plan
from kubevet.run.budget import Budget
from kubevet.run.cases import Case, Seat
from kubevet.run.lanes import guess, plan_lanes
from kubevet.settings import Settings

MOST_SIDE_BY_SIDE = 3
"""Each has a pod or two, and the smallest machines have room for few."""


@dataclass(eq=False)
class Lane:
    waiting: list[Case]
    host: int = 0
    """The number of the sandbox that owns its pool, while there is one."""
    since: float = 0
    spoiled: bool = False
    inside: list[Case] = field(default_factory=list)
    last_out: Case | None = None

    def admits(self, case: Case) -> bool:
        if not self.inside:
            return True
        sociable = all(each.plan.reuse == SIDE_BY_SIDE for each in (case, *self.inside))
        room = len(self.inside) < MOST_SIDE_BY_SIDE
        return sociable and room and bool(self.last_out) and not self.spoiled

    @property
    def wanted(self) -> int:
        """By the next in line. Without `one_later`, its machines may be of several pools."""
        return sum(each.plan.at_first if each.plan.one_later else 1 for each in self.waiting[:1])

    def most(self, *more: Case) -> int:
        return max((each.plan.machines for each in (*more, *self.waiting)), default=1)


class Schedule:
    """A worker calls `reserve`, `leave`, `free` and `forfeit` too, so those take plain values."""

    def __init__(self, cases: list[Case], settings: Settings, jobs: int) -> None:
        self.jobs = jobs
        self.retired: dict[int, int] = {}
        """By the number of a case, the host that it was left to tear down."""
        self._queue = [Lane(each) for each in plan_lanes(cases, jobs, settings.max_nodes)]
        self._hosted: list[Lane] = []
        self._lanes = {case.number: lane for lane in self._queue for case in lane.waiting}
        self._cases = {case.number: case for case in cases}
        self._budget = Budget(settings.max_nodes)
        self._asking: list[int] = []
        self._host_numbers = count(2 * len(cases) + 1)
        self._lifetime = settings.lifetime

    @property
    def has_waiting(self) -> bool:
        return any(lane.waiting for lane in chain(self._hosted, self._queue))

    def put_longest_first(self, earlier: dict[str, float]) -> None:
        """By the last run's times, or else by a guess. Lanes that need one thing count as one."""
        known = all(earlier.get(case.result.key) for lane in self._queue for case in lane.waiting)
        lengths, by_thing = dict[Lane, float](), defaultdict[str, float](float)
        for lane in self._queue:
            lengths[lane] = sum(earlier[c.result.key] if known else guess(c) for c in lane.waiting)
            for thing in lane.waiting[0].plan.holds:
                by_thing[thing] += lengths[lane]

        def rank(lane: Lane) -> tuple[bool, float]:
            holds = lane.waiting[0].plan.holds
            return WHOLE_CLUSTER in holds, -max([lengths[lane], *map(by_thing.__getitem__, holds)])

        self._queue.sort(key=rank)

    def start_next(self, alive: list[Case]) -> Case | None:
        """`alive` includes cases that have ended but are still being torn down.

        Machines that are up come first. A lane keeps its job between two scenarios, or all jobs
        could be waiting for the machines of lanes that wait for a job.
        """
        for number in list(self._asking):
            self.reserve(number)
        idle = [lane for lane in self._hosted if not lane.inside]
        busy = len(idle) + sum(not case.ended for case in alive) >= self.jobs
        lanes = idle if busy else chain(idle, self._hosted, self._queue)
        for case in (lane.waiting[0] for lane in lanes if lane.waiting):
            if _can_stand(case, alive) and self.start(case):
                return case
        return None

    def start(self, case: Case) -> bool:
        """Give it its seat, if it can have that now."""
        if case.plan.machines > self._budget.limit:
            why = "kept sandboxes have used up max_nodes; raise it, or unset keep"
            case.plan = Plan(skip=why, skip_kind="not allowed")
        if not (lane := self._lanes.get(case.number)):
            return True
        later = lane.waiting[lane.waiting.index(case) + 1 :]
        host = lane.host or (next(self._host_numbers) if later else 0)
        machines = case.plan.at_first if self.jobs > 1 else case.plan.machines
        if not (
            lane.admits(case) and self._budget.take(host or case.number, machines, lane.most())
        ):
            return False
        lane.waiting = later
        if not lane.host:
            self._queue.remove(lane)
        if host and not lane.host:
            lane.host, lane.since = host, time.time()
            self._hosted.append(lane)
        if host:
            lane.inside.append(case)
        case.seat = Seat(machines, host, lane.since, bool(lane.last_out), lane.wanted)
        return True

    def reserve(self, number: int) -> bool:
        """All of that case's machines. Until it has them, it goes before any that would start."""
        case, lane = self._cases[number], self._lanes[number]
        owner, most = (lane.host, lane.most(case)) if case in lane.inside else (number, 0)
        granted = self._budget.take(owner, case.plan.machines, max(most, case.plan.machines))
        if granted and number in self._asking:
            self._asking.remove(number)
        elif not (granted or number in self._asking):
            self._asking.append(number)
        return granted

    def leave(self, number: int, passed_on: bool) -> int:
        """Returns the host, if that case is to tear it down."""
        case, lane = self._cases[number], self._lanes.get(number)
        if number in self._asking:
            self._asking.remove(number)
        if not (lane and case in lane.inside):
            return 0
        lane.inside.remove(case)
        lane.last_out = case
        # The next scenario must have time enough before the pool's machines expire.
        lane.spoiled |= not passed_on or time.time() - lane.since > self._lifetime / 2
        if lane.inside:
            return 0
        if lane.waiting and not lane.spoiled:
            self._budget.take(lane.host, lane.wanted, lane.most())
            return 0
        return self._retire(lane, case)

    def give_up_idle_hosts(self, but_for: Case | None = None) -> list[Case]:
        """Returns the cases that are left to tear them down."""
        idle = [lane for lane in self._hosted if not (lane.inside or but_for in lane.waiting)]
        left = [(lane, lane.last_out) for lane in idle if lane.last_out]
        for lane, case in left:
            self._retire(lane, case)
        return [case for _, case in left]

    def start_no_more(self) -> None:
        for lane in chain(self._hosted, self._queue):
            lane.waiting = []

    def free(self, owner: int) -> None:
        self._budget.free(owner)

    def forfeit(self, owner: int) -> None:
        self._budget.forfeit(owner)

    def _retire(self, lane: Lane, case: Case) -> int:
        host = self.retired[case.number] = lane.host
        self._budget.settle(host)
        lane.host, lane.spoiled, lane.last_out = 0, False, None
        self._hosted.remove(lane)
        self._queue.insert(0, lane)
        return host


def _can_stand(case: Case, alive: list[Case]) -> bool:
    if any(WHOLE_CLUSTER in each.plan.holds for each in (case, *alive)):
        return not alive
    return not any(case.plan.holds & each.plan.holds for each in alive if not each.ended)
