"""Writes the matrix as index.html, as summary.md and as text for the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from kubevet.report import verdict
from kubevet.report.copies import SHOWN, Copies
from kubevet.report.families import GROUPS
from kubevet.report.files import INDEX, write_files
from kubevet.report.history import History
from kubevet.report.html import render
from kubevet.report.markdown import heading
from kubevet.report.markup import MARKS, bullets, escaped, fitted, table
from kubevet.report.matrix import Matrix, Row, broken_promise, readable, row_of
from kubevet.report.text import aligned, few, one_line, printable


def write_matrix(
    histories: Sequence[History], problems: list[str], out: Path, option: str
) -> Matrix:
    """`option` is how the user chooses another folder."""
    rows, copies, today = [], Copies(out, option), datetime.now(UTC).date()
    for history, name in zip(histories, _distinct_names(histories), strict=True):
        results = readable(history, today)
        pages = copies.pages_of(history, name, {each.run for each in results if each.red})
        rows.append(row_of(history, name, results, pages))
    rows.sort(key=lambda row: (list(verdict.EXIT_STATUSES).index(row.verdict.word), row.name))
    matrix = Matrix(rows, [*problems, *copies.problems])
    ending = f"The scenarios are in `{INDEX}`, and each cluster's evidence in `report.html`."
    page = render(
        "index.html.j2",
        matrix=matrix,
        groups=GROUPS,
        broken_promise=broken_promise,
        shown_runs=SHOWN,
    )
    write_files({INDEX: page, "summary.md": fitted(_summary(matrix), ending)}, out, option)
    return matrix


def _distinct_names(histories: Sequence[History]) -> Iterator[str]:
    uses = Counter(each.name for each in histories)
    for each in histories:
        mark = printable(each.uid[:8] or f"run {each.runs[-1].id}")
        yield each.name if uses[each.name] == 1 else f"{each.name} ({mark})"


def _broken(row: Row) -> list[str]:
    return [
        f"{broken_promise(each.result)}. {each.result.name}: {each.result.why}"
        for each in row.broken
    ]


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
        flipping = (each.result.name for each in row.lines if each.flips)
        changes = (
            f"{title}: {line}"
            for title, lines in row.changes.items()
            for line in few(lines, 12 if title == "What it ran on" else 3)
        )
        lines = [
            f"{row.verdict.headline}.",
            *few(_broken(row), 10),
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
    found = matrix.verdict
    broken = [
        f"{row.name}: {one_line(line)}"
        for row in matrix.rows
        if verdict.EXIT_STATUSES[row.verdict.word]
        for line in _broken(row) or [f"{row.verdict.headline}."]
    ]
    parts = [few(broken, 20), aligned(lines), [f"Report: {printable(str(out / INDEX))}"]]
    ending = f"{found.word.upper()}: {found.headline}."
    return "\n\n".join([*("\n".join(part) for part in parts if part), ending])
