"""Keeps the previous run in a reports folder from being mistaken for this run's result.

Its record and evidence are set aside until a later run is complete enough to be a baseline.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kubevet.errors import KubevetError
from kubevet.report.files import MARKS, RECORD, cannot_write, is_foreign, read_run
from kubevet.report.record import Run

ASIDE = "last-complete-run"


def is_complete(run: Run) -> bool:
    return run.exit_status in (0, 1) and all(s.status != "interrupted" for s in run.scenarios)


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
        if (run := _run_in(folder)) and is_complete(run):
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
