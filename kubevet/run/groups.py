"""When a scenario may start on a node group that other scenarios use too."""

import time

from kubevet.planning.needs import NODE_GROUPS
from kubevet.run.cases import Case
from kubevet.run.lingering import Lingering

HANDOVER_SECONDS = 3
"""A teardown that takes longer is waiting for another scenario's launch, or for a slow pod."""


def reused_by(case: Case) -> str:
    """Return the selector of the group whose idle nodes suit all of the case's pods, if any.

    A pod with a volume or a manifest's placement may need a new node while another is idle.
    """
    is_choosy = "storage" in case.demand.capabilities or case.plan.manifests
    return case.plan.share.selector if case.plan.share and not is_choosy else ""


def turn_of(case: Case) -> int:
    """Scenarios that wait for a scale-down come last, since each scale-up puts that off.

    Those that may not be able to use an idle node come first, while there is none.
    """
    plan = case.plan
    if plan.awaits_removal and (plan.share or plan.locks - {NODE_GROUPS}):
        return 2
    return int(bool(reused_by(case)))


def admits(case: Case, holders: list[Case], lingering: Lingering | None) -> bool:
    """`holders` are the cases that have nodes reserved. An estimate has no `lingering`."""
    if not (share := case.plan.share):
        return NODE_GROUPS not in case.plan.locks or not any(each.plan.share for each in holders)
    if any(NODE_GROUPS in each.plan.locks for each in holders):
        return False
    beside = [each for each in holders if each.plan.share == share]
    if not beside:
        return True
    # The nodes of a scenario that has ended are about to be free, which saves a launch.
    if all(each.ended for each in beside) or (lingering and any(map(_has_just_ended, beside))):
        return False
    left = lingering.count_in(share.selector, reused_by(case)) if lingering else 0
    return left + sum(each.plan.node_count for each in (case, *beside)) <= share.room


def _has_just_ended(case: Case) -> bool:
    return case.ended and time.time() < case.entry.ended_at + HANDOVER_SECONDS
