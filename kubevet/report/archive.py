"""`keep_runs`: copies of each cluster's latest runs, in `history/` below the reports folder."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from pathlib import Path

from kubevet.errors import KubevetError
from kubevet.report.earlier import evidence_of, is_complete, is_same_cluster
from kubevet.report.files import INDEX, MARKS, RECORD, cannot_write, is_in_a_matrix, read_run
from kubevet.report.html import placed
from kubevet.report.record import Run

HISTORY = "history"
_OURS = re.compile(r"\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{8}")


def keep(run: Run, folder: Path, most: int, baseline: str | None = None) -> None:
    """Copy the run into `history/`. Old copies are deleted first, to make room on a full disk."""
    history = folder / HISTORY
    started = f"{run.started.astimezone(UTC):%Y%m%dT%H%M%S.%f}"[:-3]
    copy = history / f"{started}Z-{run.id}"
    try:
        history.mkdir(exist_ok=True)
        for path in list(_copies_like(run, history))[most - 1 :]:
            is_named = baseline and Path(baseline).resolve().is_relative_to(path.resolve())
            if not (is_named or _was_added_to(path)):
                shutil.rmtree(path)
        # The record comes last, so that a copy that was cut short is not taken for a run.
        for name in (*evidence_of(run, folder), *MARKS.keys() - {INDEX}):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, copy / name)
        page = copy / "report.html"
        matrix = f"../../../{INDEX}" if is_in_a_matrix(folder, run) else ""
        text = placed(page.read_text(encoding="utf-8"), matrix, latest="../../report.html")
        page.write_text(text, encoding="utf-8")
        shutil.copyfile(folder / RECORD, copy / RECORD)
    except OSError as error:
        raise cannot_write(history, error.strerror) from None


def _was_added_to(copy: Path) -> bool:
    ours = {copy / name for name in (*evidence_of(read_run(copy / RECORD), copy), *MARKS, RECORD)}
    return any(each.is_file() and each not in ours for each in copy.rglob("*"))


def _copies_like(run: Run, history: Path) -> Iterator[Path]:
    """The copies that count towards `keep_runs` together with this run, the newest first.

    Each cluster's complete runs are counted apart from its others. A copy that was cut short
    is deleted, and one that cannot be read is left alone.
    """
    for path in sorted(history.iterdir(), reverse=True):
        if not _OURS.fullmatch(path.name):
            continue
        if not (path / RECORD).exists():
            shutil.rmtree(path)
        with suppress(KubevetError):
            other = read_run(path / RECORD)
            if is_same_cluster(other, run) and is_complete(other) == is_complete(run):
                yield path
