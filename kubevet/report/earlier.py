"""Keeps the previous run in a reports folder from being mistaken for this run's result.

Its record and evidence are set aside until a later run is complete enough to be a baseline.
Its record also waits in `standing/`, until a later run of its cluster has taken its results over.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from kubevet.errors import KubevetError
from kubevet.report.files import (
    MARKS,
    RECORD,
    cannot_write,
    context_folder,
    folder_for,
    is_foreign,
    is_in_a_matrix,
    read_run,
)
from kubevet.report.record import Run
from kubevet.report.text import tidied

ASIDE, STANDING = "last-complete-run", "standing"


def is_complete(run: Run) -> bool:
    stopped = run.error or run.signal or any(s.status == "interrupted" for s in run.scenarios)
    return not (stopped or run.is_preview) and (run.judged_something or run.exit_status == 1)


def read_baseline(path: Path) -> Run:
    """Read the run at `path`. If that run is incomplete, prefer the complete one set aside."""
    run = read_run(path)
    aside = (path.parent if path.name == RECORD else path) / ASIDE
    return run if is_complete(run) else _run_in(aside) or run


def clear(folder: Path) -> None:
    """Delete the previous run's reports, and set its record aside if that run was complete."""
    try:
        # Delete the reports first, to make room on a full disk.
        for path in (folder / name for name in MARKS):
            if path.exists() and not is_foreign(path):
                path.unlink()
        if run := _run_in(folder):
            hold(tidied(run), folder)
        if run and is_complete(run):
            aside = folder / ASIDE
            discard(aside)
            if is_foreign(aside / RECORD):
                raise cannot_write(folder, f"kubevet did not write the {ASIDE}/{RECORD} there")
            for name in (RECORD, *evidence_of(run, folder)):
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).rename(aside / name)
            _prune(run, folder)
        elif run:
            _remove(run, folder)
    except OSError as error:
        stale = ", so any report there is an earlier run's" if folder.is_dir() else ""
        raise cannot_write(folder, f"{error.strerror}{stale}") from None


def held(run: Run, folder: Path) -> Path:
    return folder / STANDING / folder_for(run.id) / RECORD


def hold(run: Run, folder: Path) -> None:
    """Store the record in `standing/`, if it has any result."""
    if run.earlier or any(each.status != "interrupted" for each in run.scenarios):
        copy = held(run, folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        draft = copy.with_suffix(".draft")
        draft.write_text(run.model_dump_json(), encoding="utf-8")
        draft.replace(copy)


def hold_if_another(run: Run, folder: Path) -> None:
    """A run that shares the folder may have ended since this one began."""
    with suppress(OSError):
        if (other := _run_in(folder)) and other.id != run.id:
            hold(tidied(other), folder)


def runs_before(run: Run, folder: Path) -> dict[Path, Run]:
    """The records in a reports folder that give the standing of the run's cluster."""
    folders = [folder, folder / context_folder(run)]
    if is_in_a_matrix(folder, run):
        folders.append(folder.parent)

    def among(*patterns: str) -> dict[Path, Run]:
        places = (path for each in folders for pattern in patterns for path in each.glob(pattern))
        found = ((path, _run_in(path.parent)) for path in places)
        return {p: r for p, r in found if r and r.id != run.id and is_same_cluster(r, run)}

    found = among(RECORD, f"{ASIDE}/{RECORD}", f"{STANDING}/*/{RECORD}")
    if all(each.earlier is None for each in found.values()):  # older records carry nothing on
        found |= among(f"history/*/{RECORD}")
    return found


def is_same_cluster(one: Run, other: Run) -> bool:
    if one.cluster_id and other.cluster_id:
        return one.cluster_id == other.cluster_id
    return (one.cluster, one.target.server) == (other.cluster, other.target.server)


def release(records: Iterable[Path], folder: Path) -> None:
    """Delete the records that are in `standing/`, since the new record has their results."""
    for path in (each for each in records if each.parent.parent == folder / STANDING):
        with suppress(OSError):
            path.unlink()
            path.parent.rmdir()
            path.parent.parent.rmdir()


def discard(aside: Path) -> None:
    with suppress(OSError):
        if run := _run_in(aside):
            _remove(run, aside)
            aside.rmdir()


def _run_in(folder: Path) -> Run | None:
    try:
        return read_run(folder / RECORD)
    except KubevetError:
        return None


def evidence_of(run: Run, folder: Path) -> Iterator[str]:
    """The evidence files that the record names and that exist in the evidence folder."""
    for name in dict.fromkeys(name for each in run.scenarios for name in each.evidence):
        if _is_evidence(name) and (folder / name).is_file():
            yield name


def _is_evidence(name: str) -> bool:
    parts = Path(name).parts
    return len(parts) == 3 and parts[0] == "evidence" and ".." not in parts


def _remove(run: Run, folder: Path) -> None:
    for name in (*evidence_of(run, folder), RECORD):
        (folder / name).unlink()
    _prune(run, folder)


def _prune(run: Run, folder: Path) -> None:
    names = (name for each in run.scenarios for name in each.evidence if _is_evidence(name))
    for emptied in (*{(folder / name).parent for name in names}, folder / "evidence"):
        with suppress(OSError):  # the folder still holds files that kubevet did not write
            emptied.rmdir()
