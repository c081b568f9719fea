"""A cluster's standing: for each promise, the last judged result on that cluster.

Runs may be added in any order, and more than once. A failure stays until the promise has passed
at a later time, or is accepted. A result about a preview or a candidate is no part of it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime

from kubevet.report.record import PREVIEW, Acceptance, Accepted, Result, Run
from kubevet.report.results import Id, selected, unnamed


def accepting(
    entries: Iterable[Acceptance], name: str, objects: Collection[str], day: date
) -> Accepted | None:
    """An entry applies through its last day, and covers only the objects that it names."""
    current = [each for each in entries if each.scenario == name and each.until >= day]
    needed: list[Acceptance] = []
    by_object = [[each for each in current if obj in each.objects] for obj in objects]
    for covering in by_object or [[each for each in current if not each.objects]]:
        if not covering:
            return None
        needed.append(max(covering, key=lambda each: each.until))
    reasons = "; ".join(dict.fromkeys(each.reason for each in needed))
    return Accepted(reason=reasons, until=min(each.until for each in needed))


def is_row_of(name: str, plain: str) -> bool:
    """Whether `name` is the outline's row `plain`, with the name of a pool or a group added."""
    return name.startswith(f'{plain} "')


def _later(one: Result | None, other: Result) -> Result:
    return max(one or other, other, key=lambda each: (each.at, each.weighed or each.at))


def _minor(version: str) -> list[str]:
    return version.split(".")[:2]


@dataclass(slots=True)
class _Trail:
    """The latest result of each sort for one promise."""

    passed: Result | None = None
    failed: Result | None = None
    skipped: Result | None = None
    untried: Result | None = None
    failed_at: list[datetime] = field(default_factory=list)

    def add(self, result: Result) -> None:
        if result.status == "passed":
            self.passed = _later(self.passed, result)
        elif result.red:
            self.failed = _later(self.failed, result)
            self.failed_at += {result.at, result.since or result.at}
        elif result.status == "skipped" or result.regressed:
            self.skipped = _later(self.skipped, result)
        else:
            self.untried = _later(self.untried, result)

    def join(self, other: "_Trail") -> None:
        self.failed_at += other.failed_at
        for result in filter(None, (other.passed, other.failed, other.skipped, other.untried)):
            self.add(result)

    def current(self, version: str) -> Result:
        passed, failed, skipped, untried = self.passed, self.failed, self.skipped, self.untried
        if failed and not (passed and passed.at > failed.at):
            since = min(at for at in self.failed_at if not passed or at >= passed.at)
            return replace(failed, since=since)
        if passed and skipped and skipped.at < passed.at:
            skipped = None
        if skipped and untried and untried.at > skipped.at:
            replanned = skipped.planned_skip and skipped.effect == "outside"
            if replanned or untried.outcome == "out of scope":
                skipped = untried
        if passed and not (skipped and (skipped.regressed or skipped.effect == "blocks")):
            if not (passed.version and version) or _minor(passed.version) == _minor(version):
                return passed
            latest = skipped or untried
            if latest and latest.effect == "outside" and latest.at > passed.at:
                return latest
            why = f"It passed on Kubernetes {passed.version}, and the cluster runs {version}."
            return replace(passed, outcome="passed on an earlier version", why=why)
        result = skipped or untried
        assert result
        return result


@dataclass(frozen=True, slots=True)
class _Listing:
    """A suite as a run found it."""

    at: datetime
    keys: frozenset[str]
    accept: list[Acceptance]


class Standing:
    def __init__(self, runs: Iterable[Run] = ()) -> None:
        self._trails = defaultdict[Id, _Trail](_Trail)
        self._suites: dict[str, _Listing] = {}
        self._version = (datetime.min.replace(tzinfo=UTC), "")
        self._older: list[Result] = []
        """The results of the latest record that does not name what it left out."""
        self._rehearsed: tuple[datetime, list[Result]] = (self._version[0], [])
        """The start of the latest run, and its results on a candidate."""
        for run in runs:
            self.add(run)

    def add(self, run: Run) -> None:
        started, own = run.started.astimezone(UTC), [*selected(run), *(run.left_out or [])]
        for result in (*(run.earlier or []), *own):
            self.note(result)
        if run.target.version:
            self._version = max(self._version, (started, run.target.version))
        if run.is_preview:
            return
        if started >= self._rehearsed[0]:
            on_candidate = (e for e in selected(run) if e.is_proposed and e.family != PREVIEW)
            self._rehearsed = started, list(on_candidate)
        if run.candidate:
            return  # Its rows are the candidate's, so it does not list the suite's promises.
        if run.left_out is not None:
            for suite in {each.suite for each in own}:
                if suite not in self._suites or self._suites[suite].at <= started:
                    keys = frozenset(each.key for each in own if each.suite == suite)
                    self._suites[suite] = _Listing(started, keys, run.accept or [])
        elif own and not (self._older and self._older[0].at > started):
            self._older = [*own, *unnamed(run)]

    def note(self, result: Result) -> None:
        if result.file and not result.is_proposed:
            self._trails[result.suite, result.key].add(result)

    def results(self, day: date) -> list[Result]:
        """`day` decides which acceptances still apply."""
        found = [
            self._under_acceptance(replace(trail.current(self._version[1]), suite=suite), day)
            for (suite, _), trail in self._by_suite().items()
        ]
        found = [each for each in found if not self._has_left_its_suite(each, found)]
        if not self._suites:
            for family in dict.fromkeys(each.family for each in self._older):
                whole = [each for each in self._older if each.family == family]
                found += [
                    each
                    for each in whole[sum(each.family == family for each in found) :]
                    if not each.file
                ]
        return found

    def with_last_rehearsal(self, day: date) -> list[Result]:
        """If the last run was on a candidate, its results stand in for any that do not fail."""
        found = {(each.suite, each.key): each for each in self.results(day) if each.file}
        for each in self._rehearsed[1]:
            if (key := (each.suite, each.key)) not in found or not found[key].red:
                found[key] = each
        return [*found.values()] if self._rehearsed[1] else self.results(day)

    def to_carry(self, run: Run) -> list[Result]:
        """What the run's record needs beside its own results, to give this standing by itself.

        A promise's last pass is included, or an older record could revive a failure from before it.
        """
        current, trails = self.results(run.started.date()), self._by_suite()
        named = [each for each in current if each.file]
        passes = (
            replace(passed, suite=each.suite)
            for each in named
            if each.status != "passed" and (passed := trails[each.suite, each.key].passed)
        )
        return [
            each
            for each in (*named, *passes)
            if each.run != run.id or (each.red and each.since != each.at)
        ]

    def _by_suite(self) -> dict[Id, _Trail]:
        """A result that names no suite belongs to each suite that has its feature file."""
        owners = defaultdict[str, set[str]](set)
        for suite, key in self._trails:
            owners[key.partition("::")[0]] |= {suite} - {""}
        joined = defaultdict[Id, _Trail](_Trail)
        for (suite, key), trail in self._trails.items():
            for owner in [suite] if suite else sorted(owners[key.partition("::")[0]]) or [""]:
                joined[owner, key].join(trail)
        return joined

    def _under_acceptance(self, result: Result, day: date) -> Result:
        """The entries that count are those with which the promise's suite last ran."""
        if not result.red:
            lapsed = result.accepted and result.accepted.until < day
            if lapsed and result.outcome == "unchecked and accepted":
                return replace(result, outcome="inconclusive", accepted=None)
            return result
        accepted = result.accepted if result.accepted and result.accepted.until >= day else None
        listing = self._suites.get(result.suite)
        if listing and listing.at > (result.weighed or result.at):
            accepted = accepting(listing.accept, result.name, result.objects, day)
            result = replace(result, weighed=listing.at)
        red = "failed" if result.status == "failed" else "in error"
        return replace(
            result, accepted=accepted, outcome="failed and accepted" if accepted else red
        )

    def _has_left_its_suite(self, result: Result, others: list[Result]) -> bool:
        """Whether the suite no longer has the promise, and no open failure of it remains."""
        listing = self._suites.get(result.suite)
        if not listing or listing.at < result.at or result.key in listing.keys:
            return False
        successors = [
            each
            for each in others
            if result.is_row and each.key in listing.keys and is_row_of(each.key, result.key)
        ]
        if result.objected and not result.red:  # its NodePool or node group is lost
            accepted = accepting(listing.accept, result.name, (), listing.at.date())
            renamed = any(is_row_of(result.key, e.key) and e.effect == "holds" for e in others)
            return bool(accepted or successors or renamed)
        judged = (
            each.at > result.at and (each.red or each.status == "passed") for each in successors
        )
        if not result.red or (successors and all(judged)):
            return True
        # A failure that can never pass again ends with its acceptance.
        was_accepted = accepting(listing.accept, result.name, result.objects, date.min)
        return bool(was_accepted and not result.accepted)
