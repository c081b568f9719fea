"""Runs a kubevet command, and compares a figure with its target."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from kubevet.cluster.client import Client
from kubevet.lab.control_plane import ControlPlane
from kubevet.report.files import read_run
from kubevet.report.record import Run

KUBEVET = [sys.executable, "-m", "kubevet"]

# A child's peak memory starts at its parent's, so a small process stands in between.
_METER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(usage.ru_utime + usage.ru_stime, peak / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Reading:
    seconds: float
    cpu_seconds: float
    """The processor time, including that of the command's workers."""
    megabytes: float
    output: str
    run: Run | None


def measure(*words: object, plane: ControlPlane | None = None, cwd: Path | None = None) -> Reading:
    """A command that must succeed, in an empty folder unless one is given."""
    command = [sys.executable, "-S", "-c", _METER, *KUBEVET, *map(str, words)]
    environment = os.environ | {"KUBECONFIG": str(plane.kubeconfig) if plane else os.devnull}
    with tempfile.TemporaryDirectory() as scratch:
        environment |= {"TMPDIR": scratch}
        folder, start = cwd or Path(scratch), time.monotonic()
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        seconds = time.monotonic() - start
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        output, _, usage = done.stdout.rstrip().rpartition("\n")
        cpu_seconds, megabytes = map(float, usage.split())
        run = read_run(folder / "reports") if words[0] in ("run", "preview") else None
        return Reading(seconds, cpu_seconds, megabytes, output, run)


def start_api(plane: ControlPlane, *flags: str) -> Client:
    """Only etcd and the API server, so that no controller takes a share of the processor."""
    plane.start_api(*flags)
    plane.wait_for_api()
    return plane.client


def within(what: str, ours: float, theirs: float, unit: str, *, at_most: float) -> bool:
    met = ours <= at_most * theirs
    figures = f"{ours:.4g} against {theirs:.4g} {unit}, {ours / theirs:.3g} times"
    print(f"{'ok' if met else 'MISSED':8}{what}: {figures} (at most {at_most:.3g})", flush=True)
    return met
