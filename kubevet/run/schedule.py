"""When each scenario may start, on which shared NodePool, and with how much of `max_nodes`.

A lane is a queue of scenarios that use one NodePool in turn. A lane starts when a job is free, no
running scenario has one of its locks, and the nodes of its largest scenario fit under `max_nodes`.
It never needs more than that, so no two lanes wait for each other. Lanes whose node is already up
go first, and then the longest. If a scenario cannot pass its node on, its NodePool is removed, and
the rest of the lane begins again with a new one.
"""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Protocol

from kubevet.planning.demand import Use
from kubevet.planning.needs import WHOLE_CLUSTER
from kubevet.planning.plan import Plan
from kubevet.run import groups
from kubevet.run.cases import Allotment, Case
from kubevet.run.lanes import guess, plan_lanes
from kubevet.run.lingering import Lingering
from kubevet.settings import Settings

MOST_SIDE_BY_SIDE = 3
"""Each scenario has a pod or two, and the smallest nodes have room for few."""
USED_UP = Plan(
    skip="nodes of earlier scenarios are still there, and have used up max_nodes; raise it",
    skip_kind="not allowed",
)


@dataclass(eq=False)
class Lane:
    waiting: list[Case]
    owner: int = 0
    """The number of the sandbox that owns its pool, while there is one."""
    since: float = 0
    spoiled: bool = False
    inside: list[Case] = field(default_factory=list)
    last_out: Case | None = None

    def admits(self, case: Case) -> bool:
        if not self.inside:
            return True
        all_share = all(each.plan.use is Use.SHARED for each in (case, *self.inside))
        room = len(self.inside) < MOST_SIDE_BY_SIDE
        return all_share and room and bool(self.last_out) and not self.spoiled

    @property
    def most_nodes(self) -> int:
        return max((each.plan.node_count for each in (*self.inside, *self.waiting)), default=0)


class Reservations(Protocol):
    """What a running scenario asks of the schedule. Cases and sandboxes go by their numbers."""

    def reserve(self, number: int) -> bool | None:
        """Try to reserve the nodes for a case's second try. None means that there never is room."""

    def leave(self, number: int, passed_on: bool) -> int:
        """Leave the lane. If the case must remove the shared NodePool, return its owner."""

    def free(self, owner: int) -> None:
        """End a reservation, since its nodes are gone."""

    def forfeit(self, owner: int, nodes: int) -> None:
        """End a reservation, of which so many nodes stay for the rest of the run."""


class Schedule(Reservations):
    def __init__(
        self, cases: list[Case], settings: Settings, jobs: int, lingering: Lingering | None = None
    ) -> None:
        self._lingering = lingering
        self.jobs = jobs
        self.retired: dict[int, int] = {}
        """Each case here must remove the shared NodePool of that owner."""
        self._queue = [Lane(each) for each in plan_lanes(cases, jobs, settings.max_nodes)]
        self._with_pool: list[Lane] = []
        self._lanes = {case.number: lane for lane in self._queue for case in lane.waiting}
        self._cases = {case.number: case for case in cases}
        self._limit = settings.max_nodes
        self._reserved: dict[int, int] = {}
        """The keys are the numbers of the sandboxes that own the nodes."""
        self._owner_numbers = count(2 * len(cases) + 1)
        self._lifetime = settings.lifetime

    @property
    def has_waiting(self) -> bool:
        return any(lane.waiting for lane in chain(self._with_pool, self._queue))

    def put_longest_first(self, earlier: dict[str, float]) -> None:
        """Use the last run's times, or else a guess. Lanes with the same lock add their times."""
        known = all(earlier.get(case.result.key) for lane in self._queue for case in lane.waiting)
        lengths, by_lock = dict[Lane, float](), defaultdict[str, float](float)
        for lane in self._queue:
            lengths[lane] = sum(earlier[c.result.key] if known else guess(c) for c in lane.waiting)
            for lock in lane.waiting[0].plan.locks:
                by_lock[lock] += lengths[lane]

        def rank(lane: Lane) -> tuple[bool, int, float]:
            locks = lane.waiting[0].plan.locks
            length = max([lengths[lane], *map(by_lock.__getitem__, locks)])
            return WHOLE_CLUSTER in locks, groups.turn_of(lane.waiting[0]), -length

        self._queue.sort(key=rank)

    def start_next(self, alive: list[Case]) -> Case | None:
        """`alive` includes cases that have ended but are still being torn down.

        Lanes whose node is up come first. A lane keeps its job between two scenarios, or all jobs
        could be waiting for the nodes of lanes that wait for a job.
        """
        idle = [lane for lane in self._with_pool if not lane.inside]
        busy = len(idle) + sum(not case.ended for case in alive) >= self.jobs
        lanes = idle if busy else chain(idle, self._with_pool, self._queue)
        may_launch = False
        for case in (lane.waiting[0] for lane in lanes if lane.waiting):
            is_early = may_launch and case.plan.share and case.plan.awaits_removal
            if not is_early and _may_run_beside(case, alive) and self.start(case):
                return case
            may_launch |= bool(case.plan.share) and not case.plan.awaits_removal
        return None

    def start(self, case: Case) -> bool:
        """Give the case its allotment, if it can have that now."""
        if not (lane := self._lanes.get(case.number)):
            return True
        if case not in lane.waiting:  # a hook has put it after those that were to follow it
            lane = self._lanes[case.number] = Lane([case])
            self._queue.append(lane)
        later = lane.waiting[lane.waiting.index(case) + 1 :]
        owner = lane.owner or (next(self._owner_numbers) if later else 0)
        holders = [self._cases[each] for each in self._reserved if each in self._cases]
        if not (lane.admits(case) and groups.admits(case, holders, self._lingering)):
            return False
        if not self._reserve(owner or case.number, lane.most_nodes, groups.reused_by(case)):
            return False
        lane.waiting = later
        if not lane.owner:
            self._queue.remove(lane)
        if owner and not lane.owner:
            lane.owner, lane.since = owner, time.time()
            self._with_pool.append(lane)
        if owner:
            lane.inside.append(case)
        case.allotment = Allotment(owner, lane.since, bool(lane.last_out), bool(later))
        return True

    def reserve(self, number: int) -> bool | None:
        count = self._cases[number].plan.node_count
        return self._reserve(number, count) or (None if count > self._limit else False)

    def _reserve(self, owner: int, count: int, reused: str = "") -> bool:
        others = sum(held for each, held in self._reserved.items() if each != owner)
        if count > self._reserved.get(owner, 0):
            if (room := self._limit - others - count) < 0:
                return False
            if self._lingering and self._lingering.exceed(room, reused):
                if not others:
                    self._lower_limit(self._lingering.give_up(reused))
                return False
        self._reserved[owner] = count
        return True

    def leave(self, number: int, passed_on: bool) -> int:
        case, lane = self._cases[number], self._lanes.get(number)
        if not (lane and case in lane.inside):
            return 0
        lane.inside.remove(case)
        lane.last_out = case
        # The next scenario must have time enough before the NodePool's nodes expire.
        lane.spoiled |= not passed_on or time.time() - lane.since > self._lifetime / 2
        if lane.inside:
            return 0
        if lane.waiting and not lane.spoiled:
            self._reserve(lane.owner, lane.most_nodes)
            return 0
        return self._retire(lane, case)

    def give_up_idle_pools(self, but_for: Case | None = None) -> list[Case]:
        """Return the cases that must remove those NodePools."""
        idle = [
            lane for lane in self._with_pool if not (lane.inside or lane.waiting[:1] == [but_for])
        ]
        left = [(lane, lane.last_out) for lane in idle if lane.last_out]
        for lane, case in left:
            self._retire(lane, case)
        return [case for _, case in left]

    def start_no_more(self) -> None:
        for lane in chain(self._with_pool, self._queue):
            lane.waiting = []

    def free(self, owner: int) -> None:
        if self._reserved.pop(owner, 0) and self._lingering:
            self._lingering.forget()

    def forfeit(self, owner: int, nodes: int) -> None:
        self.free(owner)
        self._lower_limit(nodes)

    def _lower_limit(self, nodes: int) -> None:
        self._limit = max(0, self._limit - nodes)
        for lane in chain(self._with_pool, self._queue):
            for case in (each for each in lane.waiting if each.plan.node_count > self._limit):
                case.plan = USED_UP

    def _retire(self, lane: Lane, case: Case) -> int:
        owner = self.retired[case.number] = lane.owner
        lane.owner, lane.spoiled, lane.last_out = 0, False, None
        self._with_pool.remove(lane)
        self._queue.insert(0, lane)
        return owner


def _may_run_beside(case: Case, alive: list[Case]) -> bool:
    if any(WHOLE_CLUSTER in each.plan.locks for each in (case, *alive)):
        return not alive
    return not any(case.plan.locks & each.plan.locks for each in alive if not each.ended)
