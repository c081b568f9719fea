"""When a NodePool's scheduled budgets of 0 nodes let a node go."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from croniter import croniter

from kubevet.cluster.objects import Json
from kubevet.settings import parse_duration

WEEK = timedelta(days=7)
MOST_WINDOWS = 11_000
"""More than a week of one-minute windows, and a year of hourly ones."""


def next_opening(
    budgets: Sequence[Json], now: datetime, within: timedelta = 53 * WEEK
) -> datetime | None:
    """Return the first time when no budget is active, or None if that is not `within` reach.

    A schedule that cannot be read raises ValueError.
    """
    if any("schedule" not in each for each in budgets):
        return None
    windows = [(croniter(each["schedule"]), parse_duration(each["duration"])) for each in budgets]
    moment = float(int(now.timestamp()))
    for _ in range(MOST_WINDOWS):
        just_after = datetime.fromtimestamp(moment + 1, UTC)
        ends = (starts.get_prev(float, just_after) + lasts for starts, lasts in windows)
        if (end := max(ends, default=moment)) <= moment:
            return datetime.fromtimestamp(moment, UTC)
        if (moment := end) > (now + within).timestamp():
            break
    return None


def last_over(budgets: Sequence[Json], seconds: float, now: datetime) -> bool:
    """Say whether the budgets allow no removal for that long, from now or from a next start.

    Windows that follow one another without a gap count as one.
    """
    with suppress(KeyError, ValueError):
        starts = [now, *(croniter(each["schedule"], now).get_next(datetime) for each in budgets)]
        return not all(next_opening(budgets, each, timedelta(seconds=seconds)) for each in starts)
    return any(parse_duration(each.get("duration", "0s")) > seconds for each in budgets)
