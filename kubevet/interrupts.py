"""Ctrl-C and SIGTERM: note the first and stop at a safe point; leave at once on the second.

A step is interrupted wherever it is, as a team's own may never look at a flag. Requests and
waits are marked `deferred`: an exception in them could lose track of a create, or leave a lock
held.
"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FrameType

STOPS = {each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")}
received: int | None = None
exit_message = ""
"""What to print when leaving at once."""
_outright = False
_interruptible = ContextVar("interruptible", default=False)


class Interrupted(Exception):
    def __str__(self) -> str:
        return "Interrupted by a signal."


def install(*, second_leaves: bool = True) -> None:
    def handle(number: int, _: FrameType | None) -> None:
        global received
        if received is None:
            received = number
            if second_leaves:
                tell("\nStopping and cleaning up. A second signal leaves at once.")
            if _outright or _interruptible.get():
                raise Interrupted
        elif second_leaves and number != signal.SIGHUP:  # a closing terminal may send two
            tell(f"\n{exit_message}")
            os._exit(128 + number)

    on_stop(handle)


def on_stop(handler: Callable[[int, FrameType | None], object]) -> None:
    """SIGHUP stays ignored if it is, as under nohup."""
    for number in STOPS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def tell(line: str) -> None:
    """Straight to the terminal, which behave's capture hides and which may be gone."""
    with suppress(OSError):
        os.write(2, f"{line}\n".encode())


def check() -> None:
    if received:
        raise Interrupted


@contextmanager
def outright() -> Iterator[None]:
    """For work that has made nothing on a cluster yet."""
    global _outright
    _outright = True
    try:
        check()
        yield
    finally:
        _outright = False


@contextmanager
def in_step() -> Iterator[None]:
    with _marked(interruptible=True):
        yield


@contextmanager
def deferred() -> Iterator[None]:
    with _marked(interruptible=False):
        yield


@contextmanager
def _marked(*, interruptible: bool) -> Iterator[None]:
    token = _interruptible.set(interruptible)
    try:
        yield
    finally:
        _interruptible.reset(token)
