"""Stored runs, grouped by cluster. Of each run only a digest stays in memory."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from kubevet.cluster.kubeconfig import IN_CLUSTER
from kubevet.errors import KubevetError
from kubevet.report import origin
from kubevet.report.changes import MACHINE_LABELS, met_by, plugin_judged
from kubevet.report.files import RECORD, read_run
from kubevet.report.record import Run, Scenario
from kubevet.report.standing import Standing
from kubevet.report.text import printable, tidied
from kubevet.report.verdict import verdict

Facts = frozenset[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Seen:
    status: str
    met: Facts

    @property
    def judged(self) -> bool:
        return self.status in ("passed", "failed", "error")


@dataclass(frozen=True, slots=True)
class Digest:
    """What a history shows of one run."""

    id: str
    path: Path
    """Where its record is."""
    started: datetime
    word: str
    tone: str
    surroundings: Facts
    results: dict[str, Seen]
    gpu_seconds: float | None
    """The longest time that a scenario of the run waited for a GPU."""


@dataclass
class History:
    uid: str = ""
    name: str = ""
    """The name that its latest run gave it."""
    by_run: dict[tuple[datetime, str], Digest] = field(default_factory=dict)
    standing: Standing = field(default_factory=Standing)
    names: set[str] = field(default_factory=set)
    """Each name and context under which a run met the cluster."""
    servers: set[str] = field(default_factory=set)
    folders: set[Path] = field(default_factory=set)

    @property
    def runs(self) -> list[Digest]:
        """The runs, oldest first."""
        return [self.by_run[key] for key in sorted(self.by_run)]

    def add(self, run: Run, path: Path) -> None:
        if _identity(run) in self.by_run:
            return
        self.by_run[_identity(run)] = _digest(run, path)
        if _identity(run) == max(self.by_run):
            self.name = printable(run.cluster)
        self.standing.add(run)
        self.names |= _names(run)
        self.servers |= {run.target.server} - {""}
        self.folders.add(_reports_folder(path))

    def latest(self, count: int) -> list[Run]:
        return [tidied(read_run(each.path, "record")) for each in self.runs[-count:]]


def _names(run: Run) -> set[str]:
    return {run.cluster, run.origin.settings.get("context") or run.cluster}


def _reports_folder(record: Path) -> Path:
    folder = record.parent
    if folder.parent.name in ("history", "standing"):
        return folder.parent.parent
    return folder.parent if folder.name == "last-complete-run" else folder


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


def gather(places: Iterable[Path]) -> tuple[list[History], list[str]]:
    """The runs in and below the folders, and a message for each path that could not be read."""
    histories: dict[str, History] = {}
    problems: list[str] = []
    without_uid: list[tuple[bool, Path]] = []  # Those that name a server sort first.
    for path in (path for place in places for path in _records(place, problems)):
        try:
            run = read_run(path, "record")
        except KubevetError as error:
            problems.append(str(error))
            continue
        if key := run.cluster_id:
            uid = "" if run.target.embedded else key
            histories.setdefault(key, History(uid)).add(run, path)
        else:
            without_uid.append((not run.target.server, path))
    found = list(histories.values())
    for _, path in sorted(without_uid):
        run = read_run(path, "record")
        history = _history_of(run, path, found)
        if not history:
            history = History()
            found.append(history)
        history.add(run, path)
    return found, list(dict.fromkeys(map(printable, problems)))


def _history_of(run: Run, path: Path, histories: list[History]) -> History | None:
    """The cluster of a run that learnt no uid, if its name, server and folder leave no doubt."""
    server = run.target.server
    named = [
        each
        for each in histories
        if (run.cluster in each.names) and (not server or server in each.servers)
    ]
    beside = [each for each in named if _reports_folder(path) in each.folders]
    if server and not beside and run.origin.settings.get("context") == IN_CLUSTER:
        return None  # many clusters give their API server the same in-cluster address
    likely = beside or named
    return likely[0] if len(likely) == 1 else next((e for e in likely if not e.uid), None)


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


def _digest(run: Run, path: Path) -> Digest:
    found, target = verdict(run), run.target
    facts = {
        "Kubernetes": target.version,
        "kubevet": run.kubevet,
        "lab": repr((target.simulated, target.faults)),
        "add-ons": "" if run.add_ons is None else repr(sorted(origin.add_ons(run).items())),
        **{key: f"={text}" for key, text in origin.bearing_settings(run).items()},
    }
    return Digest(
        id=run.id,
        path=path,
        started=_identity(run)[0],
        word=found.word,
        tone=found.tone,
        surroundings=_shared(frozenset(fact for fact in facts.items() if fact[1])),
        results={sys.intern(each.key): _seen(each.status, _met(each)) for each in run.scenarios},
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
_seen = lru_cache(4096)(Seen)


@lru_cache(256)
def _shared(facts: Facts) -> Facts:
    return facts
