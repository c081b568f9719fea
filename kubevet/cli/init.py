"""`kubevet init`"""

import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from kubevet.errors import KubevetError

STARTER = Path(__file__).resolve().parents[1] / "starter"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where to write the suite")


def execute(arguments: Namespace) -> int:
    folder: Path = arguments.folder
    sources = (p for p in sorted(STARTER.rglob("*")) if p.is_file() and p.suffix != ".pyc")
    files = {folder / source.relative_to(STARTER): source for source in sources}
    if taken := [str(path) for path in files if path.exists()]:
        raise KubevetError(f"Nothing was written, since these exist: {', '.join(taken)}")
    try:
        for path, source in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, path)
    except OSError as error:
        raise KubevetError(f"Cannot write {error.filename}: {error.strerror}.") from None
    print("Wrote", *files, sep="\n  ")
    print(f"Try it on the lab: cd {folder} && kubevet run")
    return 0
