"""A cluster of one node that has this host's NVIDIA GPUs."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster.objects import Json
from kubevet.errors import KubevetError
from kubevet.lab import catalog
from kubevet.lab.images import Image
from kubevet.lab.standins import cloud
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.templates import Templates
from kubevet.settings import Settings
from real_cluster.setup import GpuRuntime

NODE = "gpu-host"
DEVICES = ("/dev/nvidiactl", "/dev/nvidia-uvm")


def check() -> int:
    """Returns the number of GPUs."""
    wanted = "A node with this host's GPUs needs an NVIDIA GPU and its driver"
    # Checked first: where these are missing, NVIDIA's programs load modules and make them.
    if missing := [each for each in DEVICES if not Path(each).exists()]:
        raise KubevetError(f"{wanted}, and this host has no {' or '.join(missing)}.")
    if not shutil.which("nvidia-smi"):
        raise KubevetError(f"{wanted}, and nvidia-smi is not on the PATH.")
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True)
    if listed.returncode or not listed.stdout.startswith("GPU"):
        raise KubevetError(f"{wanted}. nvidia-smi says: {(listed.stdout + listed.stderr).strip()}")
    if re.search(r"^\s+MIG ", listed.stdout, re.MULTILINE):
        raise KubevetError("That node needs whole GPUs, and one of this host's is split by MIG.")
    return len(listed.stdout.splitlines())


def model() -> str:
    """The model of the first GPU, with its driver's version."""
    asked = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    return subprocess.check_output(asked, text=True).strip().replace(", ", " with driver ")


def objects(runtime: GpuRuntime, version: str) -> list[Json]:
    """The node, and NVIDIA's plugin as kubevet's own template has it."""
    type = replace(catalog.TYPES["server"], name=NODE, devices={NVIDIA_GPU: check()})
    catalog.TYPES[type.name] = type
    image = Image(
        system="Linux",
        drivers=(NVIDIA_GPU,),
        gpus_shown="hardened" if runtime == "hardened" else "all",
        shares=4 if runtime == "time-sliced" else 1,
    )
    values = {
        "images": Settings().images.resolved(),
        "place": {"affinity": {}, "tolerations": []},
        "hardened": runtime == "hardened",
    }
    plugin = Templates([ROOT / "templates"]).render("nvidia-plugin", values)
    for manifest in plugin:
        manifest["metadata"]["namespace"] = "kube-system"
    return [cloud.node_manifest(cloud.Machine(type, image, cloud="metal"), version, NODE), *plugin]
