"""`[[accept]]`: failures that the team knows of, and entries that no longer do their job."""

from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches

from kubevet.report import record
from kubevet.scenario.scrubbing import scrubbed
from kubevet.settings.schema import Acceptance


def in_force(
    entries: Sequence[Acceptance], run: record.Run, scenario: record.Scenario
) -> record.Accepted | None:
    """An entry applies through its last day, in UTC."""
    mine = (e for e in entries if e.scenario == scenario.name and e.until >= run.started.date())
    if entry := max(mine, key=lambda each: each.until, default=None):
        return record.Accepted(reason=scrubbed(entry.reason), until=entry.until)
    return None


def stale(
    entries: Sequence[Acceptance], run: record.Run, in_suite: Callable[[str], bool]
) -> Iterator[str]:
    """Yield a warning for each entry that should be renewed, corrected or removed."""
    for entry in entries:
        named = [each for each in run.scenarios if each.name == entry.scenario]
        subject = f'The [[accept]] entry for "{entry.scenario}"'
        if not (named or in_suite(entry.scenario)):
            close = get_close_matches(entry.scenario, [each.name for each in run.scenarios], n=1)
            yield f"{subject} names no scenario." + (
                f" Did you mean {close[0]!r}?" if close else ""
            )
        elif named and all(each.status == "passed" for each in named):
            yield f"{subject} is no longer needed, as the scenario passes."
        elif entry.until < run.started.date():
            yield f"{subject} ran out on {entry.until}. Renew it or remove it."
