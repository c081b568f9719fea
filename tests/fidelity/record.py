"""What a run on real components leaves in records/, to be committed."""

import datetime
import hashlib
import os
import subprocess
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Literal

import tomli_w
from pydantic import BaseModel
from sites import shipped

from kubevet.report.record import Status
from real_cluster import setup

FOLDER = Path(__file__).with_name("records")
Role = Literal["machines", "interfaces", "pods", "gpu_software", "gpu"]
"""A part is credited with its own work only: whatever launched a GPU machine computed nothing."""


class Strict(BaseModel, extra="forbid"):
    pass


class Part(Strict):
    name: str
    version: str


class Result(Strict):
    status: Status
    link: str = ""
    """The broken one that the diagnosis named."""
    real: list[Role] = []
    """The run's parts that had a hand in these scenarios."""
    scenarios: list[str]


class Record(Strict):
    about: str
    """What kind of run it was."""
    commit: str
    date: datetime.date | None = None
    transcribed: bool = False
    """Its run wrote no record. These are the results that the page gave at that commit."""
    kubernetes: str
    must_fail: bool = False
    """Something was made to go wrong, which `about` says."""
    parts: dict[Role, Part]
    results: list[Result]


def records():
    paths = sorted(FOLDER.glob("*.toml"))
    return {path.stem: Record(**tomllib.loads(path.read_text())) for path in paths}


def part(name, variable, file=""):
    """Of the binary in that variable, or of that `file` in the folder that it names.

    Such builds do not know their version, so it is asked for.
    """
    with Path(os.environ[variable], file).open("rb") as binary:
        digest = hashlib.file_digest(binary, "sha256").hexdigest()[:12]
    return Part(name=name, version=os.environ.get(f"{variable}_VERSION", f"sha256:{digest}"))


def _commit():
    def git(*words):
        return subprocess.check_output(["git", *words], cwd=FOLDER.parents[2], text=True).strip()

    changed = git("status", "--porcelain", "--", ".", ":!docs", ":!tests/fidelity")
    return git("rev-parse", "--short", "HEAD") + "-dirty" * bool(changed)


def ran_on_a_real_kubelet(scenario):
    return any(each.runtime.startswith("containerd://") for each in scenario.machines)


def _parts_of_real_nodes(run):
    parts = {"pods": Part(name="kubelet", version=run.target.version.removeprefix("v"))}
    if any(each.startswith("NVIDIA's") for each in run.target.real):
        parts["gpu_software"] = part("NVIDIA's", setup.NVIDIA, "nvidia-device-plugin")
    return parts


def _as_written(scenario):
    """A rehearsal's row for one pool counts for the row that the feature has."""
    if "rehearsal" not in scenario.tags:
        return scenario.name
    return next(e.name for e in shipped() if (e.file, e.line) == (scenario.file, scenario.line))


def keep(name, run, about, others=None, real_in=lambda _: (), must_fail=False):
    """Of a run on the lab with real nodes. `others` are its real parts beside those nodes' own.

    `real_in` gives, for a scenario's result, the roles of the others that had a hand in it.
    """
    parts, grouped = (others or {}) | _parts_of_real_nodes(run), defaultdict(list)
    for each in run.scenarios:
        broken, met = each.diagnosis and each.diagnosis.broken, {*real_in(each)}
        if ran_on_a_real_kubelet(each):
            met |= {"pods", "gpu_software"} if {"nvidia", "dra"} & {*each.tags} else {"pods"}
        real = () if each.status == "skipped" else tuple(role for role in parts if role in met)
        grouped[each.status, broken.name if broken else "", real].append(_as_written(each))
    results = [
        Result(status=status, link=link, real=real, scenarios=[*dict.fromkeys(names)])
        for (status, link, real), names in sorted(grouped.items())
    ]
    when = {"commit": _commit(), "date": run.started.date(), "kubernetes": run.target.version}
    record = Record(**when, about=about, must_fail=must_fail, parts=parts, results=results)
    (FOLDER / f"{name}.toml").write_text(tomli_w.dumps(record.model_dump(exclude_defaults=True)))
