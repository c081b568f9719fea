"""Printing to an output that may go away: a closed pipe or terminal, or a log on a full disk."""

import io
import sys
from collections.abc import Callable
from functools import partial
from typing import Any


def say(text: str) -> None:
    """Print to the real stdout, which behave does not capture."""
    print(text, file=sys.__stdout__, flush=True)


def outlast_output() -> None:
    """From now on, what cannot be printed is dropped, so that it cannot stop a teardown."""
    for stream in (sys.__stdout__, sys.__stderr__):
        if isinstance(stream, io.TextIOWrapper):
            # The streams are changed in place, since behave's formatters already hold them.
            file: Any = getattr(stream.buffer, "raw", stream.buffer)
            file.write = partial(_write_or_drop, file.write)
            stream.reconfigure(errors="backslashreplace")


def _write_or_drop(write: Callable[[bytes], int], data: bytes) -> int:
    try:
        return write(data)
    except OSError:
        return len(data)
