"""Writes the matrix as index.html, as summary.md and as text for the terminal."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from kubevet.errors import KubevetError
from kubevet.report import verdict
from kubevet.report.families import GROUPS, arranged
from kubevet.report.files import INDEX, folder_for, is_foreign, read_run, write_files
from kubevet.report.history import History
from kubevet.report.html import render, report_html
from kubevet.report.markdown import heading
from kubevet.report.markup import MARKS, bullets, escaped, fitted, table
from kubevet.report.matrix import Matrix, Row, row_of, severity
from kubevet.report.text import few, one_line, printable, tidied

COPIES = "cluster-reports"


def write_matrix(
    histories: Iterable[History], problems: list[str], out: Path, option: str
) -> Matrix:
    """`option` is how the user chooses another folder."""
    rows = []
    for history in histories:
        try:
            link = _report_of(history, out, option)
        except KubevetError as error:
            link, problems = "", [*problems, printable(str(error))]
        rows.append(row_of(history, link))
    rows.sort(key=lambda row: (severity(row.exit_status), row.name))
    matrix = Matrix(rows, problems)
    ending = f"The scenarios are in `{INDEX}`, and each cluster's evidence in `report.html`."
    page = render("index.html.j2", matrix=matrix, groups=GROUPS)
    write_files({INDEX: page, "summary.md": fitted(_summary(matrix), ending)}, out, option)
    return matrix


def _report_of(history: History, out: Path, option: str) -> str:
    """A link to the cluster's last report, copied below `out` so that the folder is complete."""
    record = history.recent[-1][1]
    stored = record.resolve().with_name("report.html")
    usable = stored.is_file() and stored.stat().st_size and not is_foreign(stored)
    if not (usable and stored.is_relative_to(out.resolve())):
        if usable:
            page = stored.read_text(encoding="utf-8", errors="replace")
        else:
            page = report_html(arranged(tidied(read_run(record, "record"))), None, record.parent)
        stored = out.resolve() / COPIES / folder_for(history.name) / "report.html"
        write_files({stored.name: page}, stored.parent, option)
    return quote(os.fsencode(stored.relative_to(out.resolve()).as_posix()))


def _summary(matrix: Matrix) -> Iterator[str]:
    def cells(row: Row) -> list[str]:
        found = map(row.family, matrix.columns)
        result = f"{MARKS[row.verdict.tone]} {row.verdict.word}"
        return [escaped(row.name), result, *(f"{MARKS[f.tone]} {f.state}" for f in found)]

    found = matrix.verdict
    yield heading(verdict.Verdict(found.word, found.sentence, found.tone))
    yield bullets(found.reservations)
    yield table(["Cluster", "Result", *matrix.columns.values()], map(cells, matrix.rows[:200]))
    yield bullets(few(matrix.problems))
    for row in matrix.rows:
        broken = (
            f"{each.name}: {each.why}" for each in row.lines if each.tone in ("failed", "error")
        )
        flipping = (each.name for each in row.lines if each.flips)
        changes = (
            f"{title}: {line}"
            for title, lines in row.changes.items()
            for line in few(lines, 12 if title == "What it ran on" else 3)
        )
        lines = [
            f"{row.verdict.headline}.",
            *few([*broken], 10),
            *changes,
            *few([f"Flips with nothing changed: {name}" for name in flipping], 10),
            *row.remarks,
        ]
        yield f"### {MARKS[row.verdict.tone]} {escaped(row.name)}\n\n{bullets(lines)}"


def matrix_words(matrix: Matrix, out: Path) -> str:
    lines = [["", *matrix.columns.values(), ""]]
    for row in matrix.rows:
        states = (row.family(tag).state for tag in matrix.columns)
        lines.append([one_line(row.name, 100), *states, row.verdict.word])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    grid = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    found = matrix.verdict
    ending = [f"{found.word.upper()}: {found.headline}.", f"Report: {printable(str(out / INDEX))}"]
    return "\n".join([*grid, "", *ending])
