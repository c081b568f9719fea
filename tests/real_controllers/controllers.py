"""What the runs on real controllers share.

A real controller binds every interface, so each runs beside a lab with real nodes, in that lab's
network namespace.
"""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
import tomli_w
from sites import KUBEVET, Command, real_lab

from kubevet.lab.control_plane import CONTEXT

# Scenarios that need one of these judge Karpenter even where it launches nothing.
KARPENTERS_OWN = {"karpenter", "ec2", "node-pools", "mixed-machines", "gpu-pool", "team-pool"}
KARPENTERS_OWN |= {"proposed-change"}


def program(variable, what):
    """The binary that the variable names. Without one, the test skips."""
    if not (path := os.environ.get(variable)):
        pytest.skip(f"set {variable} to {what}")
    if not (Path(path).is_file() and os.access(path, os.X_OK)):
        pytest.fail(f"{variable}: {path} is not a program.", pytrace=False)
    return str(Path(path).resolve())


def met_karpenter(scenario):
    """Only a NodeClaim tells when a machine was launched, and what its image is."""
    launched = any("launching the machine" in each.phases for each in scenario.timings)
    ran_there = launched or any(each.image_id for each in scenario.machines)
    broken = scenario.diagnosis and scenario.diagnosis.broken
    refused = broken and "NodeClaim" in " ".join(broken.evidence)
    return bool(ran_there or refused or KARPENTERS_OWN & {*scenario.capabilities})


@contextmanager
def lab_without(replaced, folder, **options):
    """The logs of all its programs end up in that folder."""
    with real_lab(without=replaced, **options) as lab:
        try:
            yield lab
        finally:
            for log in lab.folder.glob("*.log"):
                shutil.copy(log, folder)


def run_suite(lab, folder, settings, *arguments):
    lab.write("settings.toml", tomli_w.dumps(settings | {"context": CONTEXT}))
    words = [*KUBEVET, "run", f"-Dsettings={lab.folder}/settings.toml", *arguments]
    return Command(*words, cwd=folder, KUBECONFIG=lab.kubeconfig).wait(3600)
