"""A full run on each platform: its time, its launches, and `doctor`'s estimate of it.

Usage: python -m benchmarks.platforms [PLATFORM...] [-- ARGUMENTS OF THE RUN]
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

from benchmarks.meter import KUBEVET, within
from kubevet.cluster.objects import Json
from kubevet.lab.control_plane import CONTEXT
from kubevet.lab.lab import Lab
from kubevet.report.files import read_run
from kubevet.report.record import Run
from kubevet.report.usage import machine_minutes
from kubevet.scenario.bundle import ROOT
from kubevet.settings import schema

PLATFORMS = ("eks-karpenter", "eks-node-groups", "aks", "gke")
TOLERANCE, MAX_NODES = 0.3, 10


def is_near(what: str, estimated: float, measured: float, unit: str) -> bool:
    met = abs(estimated - measured) <= TOLERANCE * measured
    error = f", {estimated / measured - 1:+.0%}" if measured else ""
    figures = f"{estimated:.1f} against {measured:.1f} {unit}{error}"
    print(f"{'ok' if met else 'MISSED':8}{what}: {figures}", flush=True)
    return met


class Trial:
    """The commands of a team that has one lab, and one folder for its reports."""

    def __init__(self, lab: Lab, folder: Path, words: list[str]) -> None:
        self._lab, self._folder, self._words = lab, folder, words
        settings = lab.settings | {"context": CONTEXT, "max_nodes": MAX_NODES}
        (folder / "kubevet.toml").write_text(tomli_w.dumps(settings))

    def estimate(self) -> Json:
        return dict(json.loads(self._kubevet("doctor", "--json"))["estimate"])

    def run(self, *selection: str) -> Run:
        """It may be red, since some defaults of each platform break a promise."""
        self._kubevet("run", *selection)
        return read_run(self._folder / "reports")

    def _kubevet(self, *words: str) -> str:
        done = subprocess.run(
            [*KUBEVET, *words, "--jobs=10", *self._words],
            cwd=self._folder,
            env=os.environ | {"KUBECONFIG": str(self._lab.kubeconfig)},
            capture_output=True,
            text=True,
        )
        if done.returncode == 2:
            sys.exit(done.stdout + done.stderr)
        return done.stdout


def minutes_of_each_node(run: Run) -> list[float]:
    return [*machine_minutes(run, accelerated=False), *machine_minutes(run, accelerated=True)]


def is_quick(name: str, trial: Trial, run: Run) -> bool:
    """The slowest scenario is timed again in a run of its own, where nothing slows it down."""
    slowest = max(run.scenarios, key=lambda each: each.seconds)
    (alone,) = trial.run(f"{ROOT / slowest.file}:{slowest.line}").scenarios
    print(f"The slowest is {slowest.name!r}: {slowest.seconds:.0f} s among the others.")
    floor = 60 * sum(minutes_of_each_node(run)) / MAX_NODES
    by_slowest = within(f"{name}, to the slowest", run.seconds, alone.seconds, "s", at_most=2)
    by_floor = within(f"{name}, to the nodes' floor", run.seconds, floor, "s", at_most=1.2)
    return by_slowest or by_floor


def is_thrifty(name: str, run: Run) -> bool:
    launched, users = len(minutes_of_each_node(run)), sum(bool(s.usage) for s in run.scenarios)
    print(f"The scenarios used a node {sum(len(s.usage) for s in run.scenarios)} times.")
    return within(f"{name}, nodes to scenarios on new nodes", launched, users, "", at_most=0.5)


def compare(what: str, estimate: Json, run: Run) -> bool:
    minutes = sum(minutes_of_each_node(run))
    in_time = is_near(what, estimate["seconds"], run.seconds, "s")
    return in_time & is_near(what, sum(estimate["machine_minutes"].values()), minutes, "minutes")


def on_platform(name: str, words: list[str]) -> bool:
    with Lab(schema.Lab(platform=name, launch_delay=20)) as lab, TemporaryDirectory() as scratch:
        lab.boot(settled=True)
        trial = Trial(lab, Path(scratch), words)
        unaided = trial.estimate()
        trial.run("--tags=@smoke")
        after_smoke, first = trial.estimate(), trial.run()
        print(f"{name}: {Counter(each.status for each in first.scenarios)}")
        results = [
            is_thrifty(name, first),
            compare(f"{name}, with no earlier run", unaided, first),
            compare(f"{name}, after a smoke run", after_smoke, first),
            compare(f"{name}, after the same run", trial.estimate(), trial.run()),
            is_quick(name, trial, first),
        ]
    print(f"The load over the last 15 minutes was {os.getloadavg()[2]:.1f}.", flush=True)
    return all(results)


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    results = [on_platform(each, words[split + 1 :]) for each in words[:split] or PLATFORMS]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
