"""What a run cost, in nodes and minutes."""

from kubevet.report.record import Run
from kubevet.report.text import counted


def machine_minutes(run: Run, *, accelerated: bool) -> list[float]:
    """One figure for each node, however many scenarios used it.

    A parked node keeps its name, and counts again each time that it is started.
    """
    uses = sorted((use for each in run.scenarios for use in each.usage), key=lambda use: use.until)
    of_that_kind = {use.name for use in uses if use.accelerated}
    last = {(use.name, use.began): use for use in uses if (use.name in of_that_kind) == accelerated}
    return [max(0, (use.until - use.began).total_seconds()) / 60 for use in last.values()]


def in_words(run: Run) -> str:
    """The run's usage as a phrase; empty if the run launched no node."""
    return "; ".join(
        f"{counted(len(minutes), kind)} for {sum(minutes):.1f} machine-minutes"
        for kind, accelerated in (("ordinary node", False), ("accelerator node", True))
        if (minutes := machine_minutes(run, accelerated=accelerated))
    )
