"""`kubevet janitor`: one pass, or passes until it is told to stop."""

import argparse
import signal
import sys
import time
from collections.abc import Iterator

from kubevet.cluster.client import connect
from kubevet.errors import KubevetError
from kubevet.housekeeping.janitor import Janitor
from kubevet.settings.values import parse_duration

PATIENCE_SECONDS = 5  # one object on which the server keeps failing must not hold up the rest


class _Stopped(BaseException):
    """Raised on SIGTERM."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--context", required=True, metavar="NAME", help="a kubeconfig context, or in-cluster")
    add("--namespace", required=True, metavar="NS", help="the one namespace to tidy")
    add("--claim-prefix", required=True, metavar="P", help="only PVCs with this name prefix")
    add(
        "--delay",
        type=_duration,
        default="1m",
        metavar="D",
        help="how long a PVC must stay detached (default: %(default)s)",
    )
    add("--once", action="store_true", help="make one pass and exit")
    add("--yes", action="store_true", help="act; without this, only list and write nothing")
    add(
        "--destroy-volumes",
        action="store_true",
        help="also delete PVCs whose volume, and its data, would be destroyed with them",
    )


def execute(arguments: argparse.Namespace) -> int:
    failed = False
    previous = signal.signal(signal.SIGTERM, _stop)
    try:
        client = connect(arguments.context)
        client.patience = PATIENCE_SECONDS
        janitor = Janitor(
            client,
            arguments.namespace,
            arguments.claim_prefix,
            arguments.delay,
            act=arguments.yes,
            destroy_volumes=arguments.destroy_volumes,
        )
        for error in _passes(janitor, once=arguments.once):
            failed = True
            print(f"kubevet: {error}", file=sys.stderr, flush=True)
    except _Stopped:
        if arguments.once:
            return 128 + signal.SIGTERM
    finally:
        signal.signal(signal.SIGTERM, previous)
    return int(failed)


def _passes(janitor: Janitor, *, once: bool) -> Iterator[str]:
    """Prints what is new in each pass and yields its errors. Only the first pass's are fatal."""
    told: set[str] | None = None
    while True:
        lines = set()
        try:
            for action in janitor.actions():
                line = str(action)
                lines.add(line)
                if action.error:
                    yield line
                elif action.done or line not in (told or ()):
                    print(line, flush=True)
        except KubevetError as error:
            if told is None:
                raise
            yield str(error)
        if told is None and not lines:
            print(f"Nothing to tidy in {janitor.namespace}.", flush=True)
        elif told is None and not janitor.act:
            print("Nothing was changed. Add --yes to act.", flush=True)
        if once:
            return
        told = lines
        # Poll often enough to notice a PVC that is used again within its delay.
        time.sleep(min(max(janitor.delay / 10, 1), 10))


def _stop(*_: object) -> None:
    raise _Stopped


def _duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
