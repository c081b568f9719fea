"""A process that sweeps up after a killed run, which could no longer give way or lift a cordon."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

_UNLESS_DISMISSED = 'read -r _ || exec "$@"'


@contextmanager
def watchdog(cluster_options: Sequence[str], run: str) -> Iterator[None]:
    """Start a process that sweeps if its input ends with no line, as when the run is killed.

    It has a session of its own, so a signal to the run's process group spares it.
    """
    sweep = [sys.executable, "-m", "kubevet", "sweep", *cluster_options, f"--run={run}", "--yes"]
    reading, writing = os.pipe()
    process = subprocess.Popen(
        ["sh", "-c", _UNLESS_DISMISSED, "kubevet-watchdog", *sweep],
        stdin=reading,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.close(reading)
    try:
        yield
    finally:
        with suppress(BrokenPipeError):
            os.write(writing, b"\n")
        os.close(writing)
        process.wait()
