"""What the runs on real controllers share.

A test starts a `with_*.py` script in a network namespace that has only loopback, since a real
controller binds every interface. The script puts the controller beside a lab, and runs the suite.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import tomli_w
from sites import KUBEVET, ROOT, Command

from kubevet.lab.control_plane import CONTEXT
from kubevet.lab.lab import Lab
from kubevet.planning.plan import required

SIOCGIFFLAGS, SIOCSIFFLAGS, IFF_UP = 0x8913, 0x8914, 1
# Scenarios that need one of these judge Karpenter even where it launches nothing.
KARPENTERS_OWN = {"karpenter", "ec2", "node-pools", "mixed-machines", "gpu-pool", "team-pool"}


def program(variable, what):
    """The binary that the variable names. Without one, the test skips."""
    if not (path := os.environ.get(variable)):
        pytest.skip(f"set {variable} to {what}")
    if not (Path(path).is_file() and os.access(path, os.X_OK)):
        pytest.fail(f"{variable}: {path} is not a program.", pytrace=False)
    return Path(path).resolve()


def met_karpenter(scenario):
    """A timeline is that of a NodeClaim, and only a NodeClaim tells a machine's image."""
    ran_there = scenario.timelines or any(each.image_id for each in scenario.machines)
    broken = scenario.diagnosis and scenario.diagnosis.broken
    refused = broken and "NodeClaim" in " ".join(broken.evidence)
    return bool(ran_there or refused or KARPENTERS_OWN & {*required(scenario.tags)})


def isolated(script, *words, cwd):
    """That script of this folder's, under way in a network of its own."""
    as_root = ["--map-root-user"] * bool(os.geteuid())
    python = [sys.executable, Path(__file__).with_name(script)]
    homes = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
    return Command("unshare", "--net", *as_root, *python, *words, cwd=cwd, PYTHONPATH=homes)


@contextmanager
def isolated_lab(options, without, crds=None):
    """Not yet booted. The logs of all its programs end up in the current folder."""
    with socket.socket() as any_socket:
        # A new namespace's loopback is down, and beside it are at most the kernel's idle tunnels.
        for _, name in socket.if_nameindex():
            asked = fcntl.ioctl(any_socket, SIOCGIFFLAGS, struct.pack("16s24x", name.encode()))
            if struct.unpack_from("H", asked, 16)[0] & IFF_UP:
                sys.exit("Run this in a new network namespace of its own.")
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    with Lab(options, without=without, crds=crds) as lab:
        try:
            yield lab
        finally:
            for log in lab.folder.glob("*.log"):
                shutil.copy(log, log.name)


def run_suite(lab, settings, *arguments):
    """Its exit status. Raises if a controller has stopped meanwhile."""
    lab.write("settings.toml", tomli_w.dumps(settings | {"context": CONTEXT}))
    command = [*KUBEVET, "run", f"-Dsettings={lab.folder}/settings.toml", *arguments]
    environment = {"KUBECONFIG": str(lab.kubeconfig), "PYTHONPATH": str(ROOT)}
    status = subprocess.call(command, env=environment)
    lab.check()
    return status
