"""`doctor`'s estimate beside the run that follows it, with and without earlier runs to go by.

Usage: python -m benchmarks.estimates [PLATFORM...] [-- ARGUMENTS OF THE RUN]
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

from benchmarks.meter import KUBEVET
from kubevet.cluster.objects import Json
from kubevet.lab.control_plane import CONTEXT
from kubevet.lab.lab import Lab
from kubevet.report.files import read_run
from kubevet.report.record import Run
from kubevet.report.usage import machine_minutes
from kubevet.settings import schema

PLATFORMS = ("eks-karpenter", "eks-node-groups", "aks", "gke")
TOLERANCE = 0.3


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
        settings = lab.settings | {"context": CONTEXT, "max_nodes": 10}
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


def compare(what: str, estimate: Json, run: Run) -> bool:
    minutes = sum(sum(machine_minutes(run, accelerated=each)) for each in (False, True))
    in_time = is_near(what, estimate["seconds"], run.seconds, "s")
    return in_time & is_near(what, sum(estimate["machine_minutes"].values()), minutes, "minutes")


def on_platform(name: str, words: list[str]) -> bool:
    with Lab(schema.Lab(platform=name, launch_delay=20)) as lab, TemporaryDirectory() as scratch:
        lab.boot(settled=True)
        trial = Trial(lab, Path(scratch), words)
        unaided = trial.estimate()
        trial.run("--tags=@smoke")
        after_smoke, first = trial.estimate(), trial.run()
        results = [
            compare(f"{name}, with no earlier run", unaided, first),
            compare(f"{name}, after a smoke run", after_smoke, first),
            compare(f"{name}, after the same run", trial.estimate(), trial.run()),
        ]
    print(f"The load over the last 15 minutes was {os.getloadavg()[2]:.1f}.", flush=True)
    return all(results)


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    results = [on_platform(each, words[split + 1 :]) for each in words[:split] or PLATFORMS]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
