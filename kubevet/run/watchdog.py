"""A process that sweeps up after a killed run, which could no longer give way or lift a cordon."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from kubevet.cluster.kubeconfig import kubeconfig_files

_UNLESS_DISMISSED = 'read -r _ || "$@" || echo "$0" >&2'


@contextmanager
def watchdog(cluster_options: Sequence[str], run: str, seconds: float) -> Iterator[None]:
    """Start a process that sweeps if its input ends with no line, as when the run is killed.

    It has a session of its own, so a signal to the run's process group spares it. Whatever kills
    the run may delete its files too, so it reads no settings, and holds the kubeconfig open.
    """
    sweep = ["kubevet", "sweep", *cluster_options, f"--run={run}", "--yes"]
    failed = f"The run was killed, and its watchdog has not removed it all: {shlex.join(sweep)}"
    settings = [f"-Dsettings={os.devnull}", f"-Dtimeouts.teardown={seconds:f}s"]
    python = [sys.executable, "-P", "-m"]
    reading, writing = os.pipe()
    with ExitStack() as files:
        files.callback(os.close, reading)
        paths = kubeconfig_files()
        readable = (each for each in paths if os.access(each, os.R_OK) and each.is_file())
        held = [files.enter_context(each.open("rb")).fileno() for each in readable]
        kubeconfig = os.pathsep.join([*map(str, paths), *(f"/dev/fd/{each}" for each in held)])
        process = subprocess.Popen(
            ["sh", "-c", _UNLESS_DISMISSED, failed, *python, *sweep, *settings],
            stdin=reading,
            stdout=2,
            env=os.environ | {"KUBECONFIG": kubeconfig},
            pass_fds=held,
            start_new_session=True,
        )
    try:
        yield
    finally:
        with suppress(BrokenPipeError):
            os.write(writing, b"\n")
        os.close(writing)
        process.wait()
