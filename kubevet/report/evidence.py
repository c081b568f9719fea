"""Evidence files, read for embedding: however large they are, the page stays small."""

import os
from pathlib import Path

from kubevet.report.record import Run
from kubevet.report.text import printable

MOST_PER_FILE = 64_000
MOST_IN_ALL = 2_000_000


def excerpts(run: Run, folder: Path) -> dict[str, str]:
    """The text of each file that can be read, by its name in the record."""
    names = {name for scenario in run.scenarios for name in scenario.evidence}
    sizes = {name: size for name in names if (size := _size(folder, name)) is not None}
    found, room = {}, MOST_IN_ALL
    # Smallest first, so that large files share what the small ones do not need.
    for index, name in enumerate(sorted(sizes, key=lambda name: (sizes[name], name))):
        share = min(sizes[name], MOST_PER_FILE, room // (len(sizes) - index))
        try:
            found[name] = printable(_ends(folder / name, sizes[name], share))
        except OSError:
            continue
        room -= share
    return found


def _size(folder: Path, name: str) -> int | None:
    path = Path(os.path.realpath(folder / name))
    try:
        inside = path.is_relative_to(folder.resolve()) and path.is_file()
        return path.stat().st_size if inside else None
    except OSError:
        return None


def _ends(path: Path, size: int, share: int) -> str:
    with path.open("rb") as file:
        if size <= share:
            return file.read(share).decode(errors="replace")
        head = file.read(share // 2)
        file.seek(size - len(head))
        gap = f"\n[{size - 2 * len(head):,} bytes left out; the file holds them]\n"
        return (head + gap.encode() + file.read(len(head))).decode(errors="replace")
