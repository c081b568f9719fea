"""Stored runs, grouped by cluster. Only a cluster's last two are kept as more than a digest."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from kubevet.errors import KubevetError
from kubevet.report import origin
from kubevet.report.changes import MACHINE_LABELS, met_by, plugin_judged
from kubevet.report.families import group_of
from kubevet.report.files import RECORD, read_run
from kubevet.report.record import Run, Scenario
from kubevet.report.text import printable, tidied
from kubevet.report.verdict import verdict

Facts = frozenset[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Result:
    status: str
    met: Facts

    @property
    def judged(self) -> bool:
        return self.status in ("passed", "failed", "error")


@dataclass(frozen=True, slots=True)
class Digest:
    """What a history shows of one run."""

    started: datetime
    word: str
    tone: str
    surroundings: Facts
    results: dict[str, Result]
    gpu_seconds: float | None
    """The longest time that a scenario of the run waited for a GPU."""


@dataclass
class History:
    name: str
    by_run: dict[tuple[datetime, str], Digest] = field(default_factory=dict)
    scenarios: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The group and the name of every scenario of any run, by scenario key."""
    recent: list[tuple[Run, Path]] = field(default_factory=list)
    """The last two runs, without their steps, each with the path of its record."""
    uids: set[str] = field(default_factory=set)

    @property
    def runs(self) -> list[Digest]:
        """The runs, oldest first."""
        return [self.by_run[key] for key in sorted(self.by_run)]

    def add(self, run: Run, path: Path) -> None:
        if _identity(run) in self.by_run:
            return
        self.by_run[_identity(run)] = _digest(run)
        for each in run.scenarios:
            self.scenarios[sys.intern(each.key)] = group_of(each), each.name
            each.steps = []
        self.recent = sorted([*self.recent, (run, path)], key=lambda e: _identity(e[0]))[-2:]
        if run.target.uid and not run.target.embedded:
            self.uids.add(run.target.uid)

    def latest(self, count: int) -> list[Run]:
        return [tidied(run) for run, _ in self.recent[-count:]]


def flips(runs: Iterable[Digest], key: str) -> int:
    """How often the scenario flipped between pass and fail while no recorded fact changed.

    A scenario that fails early sees fewer nodes and images, which does not count as a change.
    """
    judged = [(run, got) for run in runs if (got := run.results.get(key)) and got.judged]
    return sum(
        (old.status == "passed") != (new.status == "passed")
        and _agree(before.surroundings, after.surroundings)
        and _agree(old.met, new.met)
        for (before, old), (after, new) in pairwise(judged)
    )


def _agree(one: Facts, other: Facts) -> bool:
    known = dict(one)
    return all(known.get(label, value) == value for label, value in other)


def gather(places: Iterable[Path], *begun: History) -> tuple[list[History], list[str]]:
    """The runs in and below the folders, and a message for each path that could not be read."""
    histories, problems = {each.name: each for each in begun}, list[str]()
    for path in (path for place in places for path in _records(place, problems)):
        try:
            run = read_run(path, "record")
            name = printable(run.cluster)
            histories.setdefault(name, History(name)).add(run, path)
        except KubevetError as error:
            problems.append(str(error))
    return list(histories.values()), list(dict.fromkeys(map(printable, problems)))


def _records(place: Path, problems: list[str]) -> list[Path]:
    """A folder's own record comes before its copy in `history/`."""
    found, before = [], len(problems)

    def unreadable(error: OSError) -> None:
        if isinstance(error, NotADirectoryError):
            found.append(place)  # the record itself
        else:
            problems.append(f"Cannot read the folder {error.filename}: {error.strerror}.")

    for folder, below, files in os.walk(place, onerror=unreadable):
        below[:] = sorted(set(below) - {"evidence", "lost+found"})
        if RECORD in files:
            found.append(Path(folder, RECORD))
    if not found and len(problems) == before:
        problems.append(f"There is no {RECORD} in or below {place}. Name a run's reports folder.")
    return found


def _identity(run: Run) -> tuple[datetime, str]:
    return run.started.astimezone(UTC), run.id


def _digest(run: Run) -> Digest:
    found, target = verdict(run), run.target
    facts = {
        "cluster": "" if target.embedded else target.uid,
        "Kubernetes": target.version,
        "kubevet": run.kubevet,
        "lab": repr((target.simulated, target.faults)),
        "add-ons": "" if run.add_ons is None else repr(sorted(origin.add_ons(run).items())),
        **{key: f"={text}" for key, text in origin.bearing_settings(run).items()},
    }
    return Digest(
        started=_identity(run)[0],
        word=found.word,
        tone=found.tone,
        surroundings=_shared(frozenset(fact for fact in facts.items() if fact[1])),
        results={sys.intern(each.key): _result(each.status, _met(each)) for each in run.scenarios},
        gpu_seconds=max((s for each in run.scenarios for s in _gpu_waits(each)), default=None),
    )


def _met(scenario: Scenario) -> Facts:
    """The nodes, images and plugin that it saw, except the instance type, which varies by run."""
    met = {label: repr(sorted(values)) for label, values in met_by(scenario).items()}
    met |= {MACHINE_LABELS["instance_type"]: "", "plugin": plugin_judged(scenario)}
    return frozenset(fact for fact in met.items() if fact[1])


def _gpu_waits(scenario: Scenario) -> list[float]:
    return [each.seconds for each in scenario.timings if each.objective == "gpu"]


# Most runs repeat the one before, and so can share its objects.
_result = lru_cache(4096)(Result)


@lru_cache(256)
def _shared(facts: Facts) -> Facts:
    return facts
