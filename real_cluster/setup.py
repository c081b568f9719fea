"""What a real cluster is made of. The lab writes it down for the process that runs the nodes."""

import os
import shutil
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from kubevet.errors import KubevetError

FILE = "real-cluster.json"
NVIDIA, ENFORCER = "KUBEVET_GPU_PROGRAMS", "KUBEVET_POLICY_ENFORCER"
_NVIDIAS = ("nvidia-container-runtime", "nvidia-cdi-hook", "nvidia-device-plugin")
ON_MOCK_GPUS = (
    *(*_NVIDIAS, "gpu-feature-discovery", "gpu-kubelet-plugin"),
    *("nvidia-smi", "libnvidia-ml.so"),
)
ON_HOST_GPUS = (*_NVIDIAS, "vectorAdd")
GpuRuntime = Literal["stock", "time-sliced", "hardened"]
GPU_RUNTIMES = get_args(GpuRuntime)


class Setup(BaseModel):
    programs: Path
    folder: Path
    """The parent of every machine's folder."""
    cgroups: list[Path]
    """Each machine has a cgroup below each of these."""
    most_machines: int
    nvidia: Path | None
    """The folder of NVIDIA's programs, if they were given."""
    enforcer: Path | None
    """kube-router, if it was given."""
    host_gpus: GpuRuntime | None
    """If set, the only node has this host's GPUs, with NVIDIA's runtime set up in that way."""
    layouts: dict[str, Path] = {}
    """The registry serves each of these images from a folder in the OCI layout."""

    @property
    def mock_gpus(self) -> bool:
        return bool(self.nvidia) and not self.host_gpus


def nvidia_programs(*, for_host_gpus: bool = False) -> Path | None:
    names = ON_HOST_GPUS if for_host_gpus else ON_MOCK_GPUS
    wanted = f"{NVIDIA} must name a folder with {', '.join(names)}."
    if not os.environ.get(NVIDIA):
        if for_host_gpus:
            raise KubevetError(f"{wanted} It is not set.")
        return None
    folder = Path(os.environ[NVIDIA]).resolve()
    if missing := [name for name in names if not _is_usable(folder / name)]:
        raise KubevetError(f"{wanted} {folder} has no executable {', '.join(missing)}.")
    return folder


def policy_enforcer() -> Path | None:
    if not os.environ.get(ENFORCER):
        return None
    program = Path(os.environ[ENFORCER]).resolve()
    if not _is_usable(program):
        raise KubevetError(f"{ENFORCER} must name a binary of kube-router. {program} is none.")
    return program


def _is_usable(file: Path) -> bool:
    return file.is_file() if file.suffix == ".so" else bool(shutil.which(file))
