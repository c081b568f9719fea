"""Ctrl-C and SIGTERM: the first signal stops the run at a safe point, the second exits.

A step is interrupted wherever it is, since a team's own step may never check a flag. Requests and
waits are marked `deferred`: an exception in them could lose track of a created object, or leave a
lock held.
"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from types import FrameType

STOPS = {each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")}
received: int | None = None
exit_message = ""
"""The message to print when a second signal forces an exit."""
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

    def go_on(*_: object) -> None:
        os.killpg(0, signal.SIGCONT)  # The terminal has stopped the rest of the pipeline too.
        if second_leaves:
            tell("\nA run cannot pause, since the team may need its nodes. Ctrl-C ends it.")

    on_stop(handle)
    if hasattr(signal, "SIGTSTP"):
        signal.signal(signal.SIGTSTP, go_on)


def on_stop(handler: Callable[[int, FrameType | None], object]) -> None:
    """Install the handler for every stop signal. An ignored SIGHUP (nohup) stays ignored."""
    for number in STOPS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def tell(line: str) -> None:
    """Write straight to stderr, past behave's capture. The terminal may already be gone."""
    with suppress(OSError):
        os.write(2, f"{line}\n".encode())


def check() -> None:
    if received:
        raise Interrupted


@contextmanager
def outright() -> Iterator[None]:
    """Let a signal interrupt anywhere in the block, which must create nothing in a cluster."""
    global _outright
    _outright = True
    try:
        check()
        yield
    finally:
        _outright = False


@contextmanager
def _marked(*, interruptible: bool) -> Iterator[None]:
    token = _interruptible.set(interruptible)
    try:
        yield
    finally:
        _interruptible.reset(token)


in_step = partial(_marked, interruptible=True)
deferred = partial(_marked, interruptible=False)
