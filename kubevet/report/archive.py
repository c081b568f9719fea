"""`keep_runs`: copies of a folder's latest runs, in `history/` below it."""

import re
import shutil
from datetime import UTC
from pathlib import Path

from kubevet.report.earlier import evidence_of
from kubevet.report.files import INDEX, MARKS, RECORD, cannot_write
from kubevet.report.record import Run

HISTORY = "history"
_OURS = re.compile(r"\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{8}")


def keep(run: Run, folder: Path, most: int) -> None:
    """Copy the run into `history/`. Old copies are deleted first, to make room on a full disk."""
    history = folder / HISTORY
    started = f"{run.started.astimezone(UTC):%Y%m%dT%H%M%S.%f}"[:-3]
    copy = history / f"{started}Z-{run.id}"
    try:
        history.mkdir(exist_ok=True)
        earlier = sorted(path for path in history.iterdir() if _OURS.fullmatch(path.name))
        for path in earlier[::-1][most - 1 :]:
            shutil.rmtree(path)
        # The record comes last, so that a copy that was cut short is not taken for a run.
        for name in (*evidence_of(run, folder), *MARKS.keys() - {INDEX}, RECORD):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, copy / name)
    except OSError as error:
        raise cannot_write(history, error.strerror) from None
