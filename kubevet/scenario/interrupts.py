"""Ctrl-C and SIGTERM: note the first and stop at a safe point; leave at once on the second.

An exception raised at any moment could lose track of a create, or leave a lock held. So our
own code looks at a flag, and only a team's code and the start-up are interrupted outright.
"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

_OURS = str(Path(__file__).resolve().parents[1]) + os.sep
STOPS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
received: int | None = None
farewell = ""
"""What to print when leaving at once."""
_outright = False


class Interrupted(Exception):
    def __str__(self) -> str:
        return "Interrupted by a signal."


def install(*, second_leaves: bool = True) -> None:
    def handle(number: int, frame: FrameType | None) -> None:
        global received
        if received is None:
            received = number
            if second_leaves:
                tell("\nStopping and cleaning up. A second signal leaves at once.")
            if _outright or _in_foreign_step(frame):
                raise Interrupted
        elif second_leaves and number != signal.SIGHUP:  # a closing terminal may send two
            tell(f"\n{farewell}")
            os._exit(128 + number)

    for number in STOPS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, handle)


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


def call(step: Callable[[], object]) -> None:
    """Run a step function, which a signal interrupts outright while it is in a team's code."""
    step()


def _in_foreign_step(frame: FrameType | None) -> bool:
    """Whether the innermost frame of ours is the call of a step function."""
    innermost = frame
    while frame and not frame.f_code.co_filename.startswith(_OURS):
        frame = frame.f_back
    return frame is not None and frame is not innermost and frame.f_code is call.__code__
