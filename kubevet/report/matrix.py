"""The matrix of clusters and families that index.html, summary.md and the terminal show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from kubevet.report import verdict
from kubevet.report.changes import compare
from kubevet.report.families import GROUPS, Family, families, is_not_offered, outcome, weaknesses
from kubevet.report.history import Digest, History, flips
from kubevet.report.html import anchor, gist
from kubevet.report.record import Run, Scenario
from kubevet.report.text import counted, few, one_line, printable

_WORST_FIRST = (2, 1, 3, 0)
_TONES = {
    "failed and accepted": "partial",
    "passed on a weaker check": "partial",
    "no longer checked": "unchecked",
}


@dataclass(frozen=True, slots=True)
class Stretch:
    """Runs in a row in which a scenario had one result."""

    status: str
    runs: int
    when: str


@dataclass(frozen=True, slots=True)
class Line:
    """One scenario of one cluster."""

    name: str
    anchor: str
    outcome: str
    tone: str
    why: str
    folded: bool
    past: list[Stretch]
    flips: int


@dataclass(frozen=True)
class Row:
    name: str
    link: str
    run: Run
    """The cluster's latest run, without its scenarios."""
    exit_status: int
    verdict: verdict.Verdict
    families: dict[str, Family]
    remarks: list[str]
    changes: dict[str, list[str]]
    groups: dict[str, list[Line]]
    runs: list[Digest]

    @property
    def lines(self) -> list[Line]:
        return [line for lines in self.groups.values() for line in lines]

    def family(self, tag: str) -> Family:
        return self.families.get(tag) or Family(tag, {})


@dataclass(frozen=True)
class Matrix:
    rows: list[Row]
    problems: list[str]
    """What could not be read, and so is missing from the rows."""

    @property
    def columns(self) -> dict[str, str]:
        shown = {tag for row in self.rows for tag in row.families}
        return {tag: name for tag, name in GROUPS.items() if tag in shown}

    @property
    def verdict(self) -> verdict.Verdict:
        def named(*words: str) -> list[str]:
            return [one_line(row.name, 80) for row in self.rows if row.verdict.word in words]

        failed, reserved = named("Failed"), named("Passed with reservations")
        unjudged = named("Could not start", "Interrupted", "Nothing ran")
        more = tuple(
            f"{label}: {', '.join(few(names, 6))}"
            for label, names in (
                ("Failed", failed),
                ("Not judged", unjudged),
                ("Passed with reservations", reserved),
            )
            if names
        )
        if self.problems:
            more += (f"{counted(len(self.problems), 'result')} could not be read",)
        of_all = f"of {counted(len(self.rows), 'cluster')}"
        if failed:
            return verdict.Verdict("Failed", f"{len(failed)} {of_all} failed", "failed", more)
        if unjudged or self.problems:
            sentence = f"{len(self.rows) - len(unjudged)} {of_all} passed"
            return verdict.Verdict("Incomplete", sentence, "failed", more)
        sentence = f"{len(self.rows)} {of_all} passed"
        if reserved:
            return verdict.Verdict("Passed with reservations", sentence, "partial", more)
        return verdict.Verdict("Passed", sentence, "passed")


def severity(status: int) -> tuple[int, int]:
    """A sort key with the worst exit status first, in the order that a single run goes by."""
    return (_WORST_FIRST.index(status) if status in _WORST_FIRST else -1), -status


def row_of(history: History, link: str) -> Row:
    run = history.latest(1)[0]
    if (changes := run.changes) is None:
        changes = {}
        if len(history.recent) > 1 and (comparison := compare(run, history.latest(2)[0])):
            changes = comparison.lines
    runs, now = history.runs, {each.key: each for each in run.scenarios}
    groups: dict[str, list[Line]] = {tag: [] for tag in GROUPS}
    for key in dict.fromkeys([*now, *history.scenarios]):
        if key in history.scenarios:
            group, name = history.scenarios[key]
            groups[group].append(_line(key, name, now.get(key), runs))
    remarks = [f"{each.title}: {one_line(each.text)}" for each in verdict.problems(run)]
    if len(history.uids) > 1:
        remarks.append(
            f"These runs met {len(history.uids)} different clusters of this name. "
            "Unless one replaced the other, give each a display_name."
        )
    return Row(
        name=one_line(history.name),
        link=link,
        run=run.model_copy(update={"features": []}),
        exit_status=run.exit_status,
        verdict=verdict.verdict(run),
        families={each.tag: each for each in families(run)},
        remarks=[*remarks, *verdict.fine_print(run)],
        changes=changes,
        groups={tag: lines for tag, lines in groups.items() if lines},
        runs=runs,
    )


def _line(key: str, name: str, now: Scenario | None, runs: Sequence[Digest]) -> Line:
    word = outcome(now) if now else "not in the last run"
    flipped = flips(runs, key)
    return Line(
        name=one_line(printable(name)),
        anchor=anchor(key) if now else "",
        outcome=word,
        tone=_TONES.get(word, now.status if now else "skipped"),
        why=_why(now) if now else "",
        folded=bool(now and is_not_offered(now) and not flipped),
        past=list(_stretches(runs, key)),
        flips=flipped,
    )


def _why(scenario: Scenario) -> str:
    passed = scenario.status == "passed"
    return one_line(" ".join(weaknesses(scenario))) if passed else gist(scenario)


def _stretches(runs: Sequence[Digest], key: str) -> Iterator[Stretch]:
    def status(run: Digest) -> str:
        return run.results[key].status if key in run.results else "absent"

    for each, group in groupby(runs, status):
        first, *rest = group
        until = f" to {rest[-1].started:%d %b %Y}" if rest else ""
        yield Stretch(each, 1 + len(rest), f"{first.started:%d %b %Y}{until}")
