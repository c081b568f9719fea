"""Whole runs on the embedded lab: how soon they start, and what `--jobs` gains.

Usage: python -m benchmarks.runs [start] [cloud] [serial]
"""

import sys
import tempfile
import time
from statistics import median
from subprocess import PIPE, Popen

from benchmarks.meter import KUBEVET, measure, start_api, within
from kubevet.cluster import kinds
from kubevet.lab.binaries import binaries
from kubevet.lab.control_plane import ControlPlane

ROUNDS = 5
JOBS = 24
"""The number of jobs that `make run` uses."""


def bare_start() -> float:
    """The seconds until a bare control plane has made its first ServiceAccount."""
    began = time.monotonic()
    with ControlPlane(binaries("1.34")) as plane:
        client = start_api(plane)
        plane.start("kube-scheduler")
        plane.start("kube-controller-manager")
        plane.wait(lambda: client.find(kinds.SERVICE_ACCOUNT, "default", "default"), "controllers")
        return time.monotonic() - began


def first_result() -> float:
    command, began = [*KUBEVET, "run"], time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        Popen(command, cwd=folder, stdout=PIPE, stderr=PIPE, text=True) as run,
    ):
        assert run.stdout
        seconds = next(time.monotonic() - began for line in run.stdout if line.startswith("passed"))
        run.terminate()
        run.communicate()
        return seconds


def start() -> bool:
    ours, bare = zip(*((first_result(), bare_start()) for _ in range(ROUNDS)), strict=True)
    return within("first result, to a bare start", median(ours), median(bare), "s", at_most=1.5)


def cloud() -> bool:
    """The slowest scenario is timed again in a run of its own, where nothing slows it down."""
    slow = "-Dlab.launch_delay=20s"
    everything = measure("run", "--jobs=100", slow)
    assert everything.run
    slowest = max(everything.run.scenarios, key=lambda each: each.seconds)
    print(f"The slowest is {slowest.name!r}: {slowest.seconds:.1f} s among the others")
    alone = measure("run", slow, f"{slowest.file}:{slowest.line}")
    return within("all, to the slowest alone", everything.seconds, alone.seconds, "s", at_most=1.3)


def serial() -> bool:
    together, in_turn = measure("run", f"--jobs={JOBS}"), measure("run")
    return within(f"{JOBS} jobs, to one", together.seconds, in_turn.seconds, "s", at_most=1 / 3)


if __name__ == "__main__":
    binaries("1.34")
    measures = {each.__name__: each for each in (start, cloud, serial)}
    results = [measures[name]() for name in sys.argv[1:] or measures]
    sys.exit(not all(results))
