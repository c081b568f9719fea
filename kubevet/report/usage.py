"""What a run cost, in machines and their minutes."""

from kubevet.report.record import Run
from kubevet.report.text import counted


def machine_minutes(run: Run, *, accelerated: bool) -> list[float]:
    """One figure for each machine, however many scenarios used it."""
    uses = sorted((use for each in run.scenarios for use in each.usage), key=lambda use: use.until)
    of_that_kind = {use.name for use in uses if use.accelerated}
    last = {use.name: use for use in uses if (use.name in of_that_kind) == accelerated}
    return [max(0, (use.until - use.began).total_seconds()) / 60 for use in last.values()]


def in_words(run: Run) -> str:
    """Empty if it launched none."""
    return "; ".join(
        f"{counted(len(minutes), kind)} for {sum(minutes):.1f} machine-minutes"
        for kind, accelerated in (("ordinary machine", False), ("accelerator machine", True))
        if (minutes := machine_minutes(run, accelerated=accelerated))
    )
