"""`kubevet path`"""

from argparse import ArgumentParser, Namespace
from pathlib import PurePath

from kubevet.errors import KubevetError, nearest
from kubevet.scenario.bundle import ROOT

FOLDERS = ("deploy", "examples")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a file or a folder in deploy/ or examples/")
    parser.epilog = 'For example: kubectl apply -f "$(kubevet path deploy/rbac.yaml)"'


def execute(arguments: Namespace) -> int:
    below = (path.relative_to(ROOT) for folder in FOLDERS for path in (ROOT / folder).rglob("*"))
    shipped = [*FOLDERS, *(path.as_posix() for path in below)]
    name = PurePath(arguments.name).as_posix()
    if name not in shipped:
        raise KubevetError(f"kubevet ships no file {arguments.name!r}. {nearest(name, shipped)}")
    print(ROOT / name)
    return 0
