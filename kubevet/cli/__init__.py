"""The `kubevet` command. Each subcommand is a module with `add_arguments` and `execute`."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from kubevet import __version__, windows
from kubevet.errors import BadUsage, KubevetError

COMMANDS = {
    "run": "run the suite, on the lab or on each cluster named with --context NAME",
    "preview": "say which nodes a change to NodePools or node classes would replace",
    "report": "join stored runs into a matrix of clusters, with each one's history",
    "doctor": "say what a run would do on a cluster, changing nothing",
    "sweep": "list or remove what killed runs left behind",
    "lab": "run a lab in the foreground, or list its platforms and faults",
    "prove": "show that each fault is caught and each scenario can fail",
    "janitor": "remove stuck pods and detached volume claims",
    "capacity": "say why pods are pending, and what capacity a pool needs",
    "init": "start a suite of your own that reuses these steps",
    "path": "print where a shipped file is installed, such as deploy/chart",
}
_WRITE_REPORTS = ("run", "preview")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if self.prog.removeprefix("kubevet ") in _WRITE_REPORTS:
            raise BadUsage(message)
        super().error(message)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        try:
            status = _dispatch(words)
            sys.stdout.flush()
            return status
        except BadUsage as error:
            print(f"kubevet: {error}", file=sys.stderr)
            if words[0] in _WRITE_REPORTS:
                from kubevet.run.false_start import report_false_start

                report_false_start(words[1:], str(error))
            return 2
    except KubevetError as error:
        print(f"kubevet: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _dispatch(words: list[str]) -> int:
    parser = _Parser(prog="kubevet", description="Acceptance tests for Kubernetes clusters.")
    parser.add_argument("--version", action="version", version=f"kubevet {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    if words[:1] and words[0] in windows.UNSUPPORTED:
        windows.refuse(f"`kubevet {words[0]}`")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if words[:1] == [name]:  # only the chosen command pays for its imports
            module = import_module(f"kubevet.cli.{name}")
            module.add_arguments(command)
    arguments, others = parser.parse_known_args(words)
    if "others" in arguments:
        arguments.others = others
    elif others:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    return int(module.execute(arguments))
