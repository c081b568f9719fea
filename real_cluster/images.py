"""What is in each image, by its name. Every one is busybox, with at most one more program."""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from kubevet.cluster.objects import Node
from kubevet.errors import KubevetError
from kubevet.lab import catalog
from kubevet.lab.standins import cloud
from kubevet.lab.standins.decisions import decision
from real_cluster import nvidia
from real_cluster.setup import Setup

SCRIPTS = Path(__file__).with_name("scripts")
SANDBOX, COREDNS = "registry.lab.invalid/pause:1", "registry.lab.invalid/coredns:1"
IDLE = "/bin/idle"
# NVIDIA's runtime brings nvidia-smi and the driver's libraries, and these are what they link to.
_GLIBC = ("libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1", "libresolv.so.2")


@dataclass(frozen=True)
class Contents:
    entrypoint: tuple[str, ...] = ()
    command: tuple[str, ...] = (IDLE,)
    programs: Mapping[str, Path] = field(default_factory=dict)
    """Files of the host to copy, by their path in the image."""
    texts: Mapping[str, str] = field(default_factory=lambda: {IDLE: script("idle")})
    variables: Mapping[str, str] = field(default_factory=dict)
    stop_signal: str = "SIGTERM"


def script(name: str) -> str:
    return (SCRIPTS / f"{name}.sh").read_text()


@decision
def contents(name: str, node: Node, setup: Setup) -> Contents:
    """The image as that node gets it. An image that the lab does not know only sleeps."""
    if name == COREDNS:
        return _running("/coredns", setup.programs / "coredns")
    if "cni-init" in name:
        return Contents(command=("true",))
    if "kube-scheduler" in name:
        return Contents(texts=dict.fromkeys((IDLE, "/bin/kube-scheduler"), script("idle")))
    if name == catalog.LARGE_IMAGE:  # a thousandth of its size
        return Contents(
            texts={IDLE: script("idle"), "/model": "0" * (catalog.LARGE_IMAGE_GI << 20)}
        )
    if for_gpus := _for_gpus(name, node, setup):
        variables = nvidia.image_variables(setup) | dict(for_gpus.variables)
        loader = {"/etc/ld.so.conf": "include /etc/ld.so.conf.d/*.conf\n"}  # for NVIDIA's hook
        programs = {**_glibc(), **for_gpus.programs} if setup.nvidia else {}
        texts = {**for_gpus.texts, **loader}
        return replace(for_gpus, programs=programs, texts=texts, variables=variables)
    return Contents()


def _for_gpus(name: str, node: Node, setup: Setup) -> Contents | None:
    sample = "/cuda-samples/vectorAdd"
    errors = {"CUDA_ERRORS": "\n".join(cuda_errors(node))}
    if "cuda-sample" in name and setup.nvidia and setup.host_gpus:
        return _running(sample, setup.nvidia / "vectorAdd")
    if "cuda-sample" in name:
        return Contents((sample,), (), texts={sample: script("calculate")}, variables=errors)
    if name == catalog.TEAM_IMAGE:
        least = {"LEAST_DRIVER": str(catalog.TEAM_IMAGES_DRIVER)}
        return Contents(texts={"/bin/python": script("calculate")}, variables=errors | least)
    if not setup.nvidia:
        return None
    if "dcgm-exporter" in name:
        return Contents(("/bin/export",), (), texts={"/bin/export": script("export-metrics")})
    if nvidia.PLUGIN_IMAGE in name:
        plugin = _running("/usr/bin/nvidia-device-plugin", setup.nvidia / "nvidia-device-plugin")
        texts = {nvidia.SHARING: nvidia.sharing(cloud.image_on(node).shares)}
        return replace(plugin, texts=texts, variables={"CONFIG_FILE": nvidia.SHARING})
    if nvidia.CLAIM_DRIVER_IMAGE in name:
        driver = _running("/usr/bin/gpu-kubelet-plugin", setup.nvidia / "gpu-kubelet-plugin")
        return replace(driver, variables=nvidia.CLAIM_DRIVER_VARIABLES)
    return None


@decision
def cuda_errors(node: Node) -> list[str]:
    """What the stand-in for a calculation says on each of a container's GPUs, if it fails there."""
    return []


def _running(path: str, program: Path) -> Contents:
    return Contents((path,), (), {**_libraries(program), path: program}, {})


@cache
def _glibc() -> dict[str, Path]:
    loader_and_more = _linked(Path("/bin/sh"))
    home = next(path.parent for path in loader_and_more if path.name == _GLIBC[0])
    return {str(path): path for path in (*loader_and_more, *(home / name for name in _GLIBC))}


@cache
def _libraries(program: Path) -> dict[str, Path]:
    """The program's libraries, placed beside glibc. NVIDIA's runtime brings the driver's own."""
    home = next(path.parent for path in _glibc().values() if path.name == _GLIBC[0])
    needed = (p for p in _linked(program) if not p.name.startswith(("libcuda.so", "libnvidia-")))
    return _glibc() | {str(home / path.name): path for path in needed}


def _linked(program: Path) -> list[Path]:
    listed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    if missing := re.findall(r"(\S+) => not found", listed):
        raise KubevetError(f"{program} needs {', '.join(missing)}, which this host lacks.")
    return [Path(each) for each in re.findall(r"(/\S+) \(0x", listed)]
