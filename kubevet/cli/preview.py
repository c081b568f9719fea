"""`kubevet preview`"""

import json
from argparse import ArgumentParser, Namespace

from kubevet.cli.options import add_settings_option
from kubevet.cli.run import positive
from kubevet.errors import BadUsage


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="a file or a folder with the proposed NodePools and node classes; - reads a pipe",
    )
    parser.add_argument(
        "--context",
        action="append",
        default=[],
        metavar="NAME",
        help="the cluster to ask; without it, the lab",
    )
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="also replace a node of kubevet's own as the change would, for each pool it touches",
    )
    parser.add_argument(
        "--tags",
        metavar="EXPRESSION",
        help="with --rehearse, also run these scenarios on nodes that have the change",
    )
    parser.add_argument(
        "-j", "--jobs", type=positive, default=1, metavar="N", help="scenarios to run side by side"
    )
    add_settings_option(parser)
    parser.set_defaults(others=[])
    parser.epilog = "Exit status: 0 passed, 1 failed, 2 could not start, 3 incomplete."


def execute(arguments: Namespace) -> int:
    from kubevet.run.command import execute

    if options := [each for each in arguments.others if each.startswith("-") and each != "-"]:
        raise BadUsage(f"unrecognized arguments: {' '.join(options)}")
    paths = [*arguments.paths, *arguments.others]
    if not (paths or any(each.startswith("preview.") for each in arguments.defines)):
        raise BadUsage("name the files of the proposed change, as in: kubevet preview pools/")
    if len(arguments.context) > 1:
        raise BadUsage("a change is previewed on one cluster; give --context once")
    if arguments.tags and not arguments.rehearse:
        raise BadUsage("--tags chooses scenarios that launch nodes, so it needs --rehearse")
    tags = ["@preview", "@rehearsal"] if arguments.rehearse else ["@preview"]
    if arguments.tags:
        tags.append(f"({arguments.tags})")
    defines = [
        *arguments.defines,
        f"preview.files={json.dumps(paths) if paths else ''}",
        f"preview.rehearse={str(arguments.rehearse).lower()}",
        "with_shipped=true",
    ]
    words = [f"--tags={' or '.join(tags)}", *(f"-D{each}" for each in defines)]
    return execute(words, [name.strip() for name in arguments.context], arguments.jobs)
