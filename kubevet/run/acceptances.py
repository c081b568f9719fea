"""`[[accept]]`: failures that the team knows of, and entries that no longer do their job."""

from collections.abc import Collection, Iterable, Iterator
from datetime import date, timedelta
from difflib import get_close_matches
from textwrap import indent

import tomli_w

from kubevet.report import record
from kubevet.report.standing import accepting, is_row_of
from kubevet.scenario.scrubbing import scrubbed
from kubevet.settings.schema import Acceptance


def recorded(entries: Iterable[Acceptance], names: Collection[str]) -> list[record.Acceptance]:
    """An entry for an outline's row need not name the pool or group while there is only one."""

    def meant(name: str) -> str:
        rows = [each for each in names if is_row_of(each, name)]
        return rows[0] if len(rows) == 1 and name not in names else name

    return [
        record.Acceptance(
            scenario=meant(each.scenario),
            objects=list(each.objects),
            reason=scrubbed(each.reason),
            until=each.until,
        )
        for each in entries
    ]


def in_force(run: record.Run, scenario: record.Scenario) -> record.Accepted | None:
    objects = scenario.objects if scenario.red else []
    return accepting(run.accept or [], scenario.name, objects, run.started.date())


def offer_entry(run: record.Run, scenario: record.Scenario) -> None:
    """Add the entry to write to a failure that a team may well want to accept."""
    diagnosis, day = scenario.diagnosis, run.started.date()
    if not (diagnosis and (scenario.objects or diagnosis.platform_default)):
        return
    new = [o for o in scenario.objects if not accepting(run.accept or [], scenario.name, [o], day)]
    entry = {
        "scenario": scenario.name,
        **({"objects": new} if new else {}),
        "reason": diagnosis.platform_default or "Say why, and who will mend it",
        "until": date.today() + timedelta(days=180),
    }
    text = indent(f"[[accept]]\n{tomli_w.dumps(entry)}".strip(), "  ")
    advice = f"\nOr acknowledge it, in the settings:\n{text}"
    diagnosis.closing += advice
    scenario.message += advice


def stale(run: record.Run, names: Collection[str]) -> Iterator[str]:
    """Yield a warning for each entry that should be renewed, corrected or removed."""
    for entry in run.accept or []:
        named = [each for each in run.scenarios if each.name == entry.scenario]
        subject = f'The [[accept]] entry for "{entry.scenario}"'
        listed = {name for each in named if each.red for name in each.objects}
        if entry.scenario not in names:
            close = get_close_matches(entry.scenario, names, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            yield f"{subject} names no scenario.{hint}"
        elif named and all(each.status == "passed" for each in named):
            yield f"{subject} is no longer needed, as the scenario passes."
        elif entry.until < run.started.date():
            yield f"{subject} ran out on {entry.until}. Renew it or remove it."
        elif listed and not entry.objects:
            yield f"{subject} names no objects, and so covers none of those that fail."
        elif listed and (spare := [each for each in entry.objects if each not in listed]):
            yield f"{subject} names {', '.join(spare)}, which the scenario does not object to."
