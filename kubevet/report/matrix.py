"""The matrix of clusters and families that index.html, summary.md and the terminal show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby

from kubevet.report import verdict
from kubevet.report.changes import compare
from kubevet.report.families import GROUPS, OTHER, OWN_TOOLS, Family, families
from kubevet.report.gaps import Gap, gaps
from kubevet.report.history import Digest, History, flips
from kubevet.report.html import anchor
from kubevet.report.record import Result, Run
from kubevet.report.results import in_suite
from kubevet.report.text import counted, few, one_line, printable

_WORST_FIRST = (2, 1, 3, 0)


@dataclass(frozen=True, slots=True)
class Stretch:
    """Runs in a row in which a scenario had one result."""

    status: str
    runs: int
    when: str


@dataclass(frozen=True, slots=True)
class Line:
    """One promise of one cluster."""

    result: Result
    past: list[Stretch]
    flips: int

    @property
    def folded(self) -> bool:
        return self.result.outcome == "not offered" and not self.flips


@dataclass(frozen=True)
class Row:
    name: str
    run: Run
    """The cluster's latest run, without its results."""
    verdict: verdict.Verdict
    families: dict[str, Family]
    gaps: list[Gap]
    remarks: list[str]
    changes: dict[str, list[str]]
    groups: dict[str, list[Line]]
    runs: list[Digest]
    pages: Mapping[str, str]
    """The link to each run's report, by the run's id."""

    @property
    def link(self) -> str:
        return self.pages.get(self.runs[-1].id, "")

    @property
    def lines(self) -> list[Line]:
        return [line for lines in self.groups.values() for line in lines]

    @property
    def broken(self) -> list[Line]:
        return [e for e in self.lines if e.result.effect == "fails" or e.result.objected]

    def link_to(self, result: Result) -> str:
        """The scenario in the report of the run that gave this result."""
        page = self.pages.get(result.run) if result.status else ""
        return f"{page}#{anchor(result.key)}" if page else ""

    def family(self, tag: str) -> Family:
        return self.families.get(tag) or Family(tag, {})


@dataclass(frozen=True)
class Matrix:
    rows: list[Row]
    problems: list[str]
    """What could not be read, and so is missing from the rows."""

    @property
    def columns(self) -> dict[str, str]:
        shown = {tag for row in self.rows for tag in row.families} - {OWN_TOOLS}
        return {tag: name for tag, name in GROUPS.items() if tag in shown}

    @property
    def exit_status(self) -> int:
        return verdict.EXIT_STATUSES[self.verdict.word]

    @property
    def verdict(self) -> verdict.Verdict:
        def named(word: str) -> list[str]:
            return [one_line(row.name, 80) for row in self.rows if row.verdict.word == word]

        more = tuple(
            f"{word}: {', '.join(few(names, 6))}"
            for word in verdict.EXIT_STATUSES
            if word != "Passed" and (names := named(word))
        )
        if self.problems:
            more += (f"{counted(len(self.problems), 'result')} could not be read",)
        of_all = f"of {counted(len(self.rows), 'cluster')}"
        if failed := named("Failed"):
            sentence = f"Do not sign off: {len(failed)} {of_all} failed"
            return verdict.Verdict("Failed", sentence, "failed", more)
        passed = f"{len(self.rows) - len(named('Incomplete'))} {of_all} passed"
        if named("Incomplete") or self.problems:
            sentence = f"Do not sign off yet: {passed}"
            return verdict.Verdict("Incomplete", sentence, "unchecked", more)
        if more:
            sentence = f"Sign off if you accept the reservations: {passed}"
            return verdict.Verdict("Passed with reservations", sentence, "partial", more)
        return verdict.Verdict("Passed", f"Ready to sign off: {passed}", "passed")


def severity(status: int) -> tuple[int, int]:
    """A sort key with the worst exit status first, in the order that a single run goes by."""
    return (_WORST_FIRST.index(status) if status in _WORST_FIRST else -1), -status


def row_of(history: History, name: str, results: list[Result], pages: Mapping[str, str]) -> Row:
    *before, run = history.latest(2)
    if (changes := run.changes) is None:
        comparison = compare(run, before[0]) if before else None
        changes = comparison.lines if comparison else {}
    runs = history.runs
    groups: dict[str, list[Line]] = {tag: [] for tag in GROUPS}
    for each in results:
        line = Line(each, list(_stretches(runs, each.key)), flips(runs, each.key))
        groups.get(each.family, groups[OTHER]).append(line)
    remarks = [f"{each.title}: {one_line(each.text)}" for each in verdict.problems(run)]
    return Row(
        name=one_line(name),
        run=run.model_copy(update={"features": [], "left_out": None, "earlier": None}),
        verdict=verdict.verdict_on_standing(results, run),
        families={each.tag: each for each in families(results)},
        gaps=gaps(results),
        remarks=[*remarks, *verdict.fine_print(run)],
        changes=changes,
        groups={tag: lines for tag, lines in groups.items() if lines},
        runs=runs,
        pages=pages,
    )


def readable(history: History, day: date) -> list[Result]:
    """The cluster's standing, with its text made printable."""

    def tidy(text: str) -> str:
        return one_line(printable(text), 800)

    return [
        replace(
            each,
            name=tidy(each.name),
            feature=tidy(each.feature),
            rule=tidy(each.rule),
            why=tidy(each.why),
            accepted=each.accepted
            and each.accepted.model_copy(update={"reason": tidy(each.accepted.reason)}),
        )
        for each in history.standing.with_last_rehearsal(day)
    ]


def broken_promise(result: Result) -> str:
    """What no longer works and since when, in the feature's own words."""
    since = f"since {result.since or result.at:%d %b %Y}"
    suite = printable(in_suite(result))
    state = "cannot be checked" if result.objected else "does not hold"
    return f'"{result.rule or result.feature or result.name}" {state}, {since}{suite}'


def _stretches(runs: Sequence[Digest], key: str) -> Iterator[Stretch]:
    def status(run: Digest) -> str:
        return run.results[key].status if key in run.results else "absent"

    for each, group in groupby(runs, status):
        first, *rest = group
        until = f" to {rest[-1].started:%d %b %Y}" if rest else ""
        yield Stretch(each, 1 + len(rest), f"{first.started:%d %b %Y}{until}")
