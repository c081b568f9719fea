"""What makes the node a GPU node: NVIDIA's runtime and device plugin, from ready binaries."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from node_image import image_archive

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json
from kubevet.errors import KubevetError
from kubevet.lab.control_plane import ControlPlane
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.templates import Templates

VARIABLE = "KUBEVET_GPU_PROGRAMS"
RUNTIME = ("nvidia-container-runtime", "nvidia-cdi-hook")
PROGRAMS = ("nvidia-device-plugin", *RUNTIME, "vectorAdd")
DEVICES = ("/dev/nvidiactl", "/dev/nvidia-uvm")
CONFIG = Path(__file__).resolve().parent / "config/gpu"

CUDA_IMAGE = "localhost/cuda-sample:1"
# The suite knows a device plugin by its image's name.
PLUGIN_IMAGE = "localhost/nvidia/k8s-device-plugin:1"
# As in NVIDIA's own images.
IMAGE_ENV = [
    "PATH=/usr/bin:/bin",
    "NVIDIA_VISIBLE_DEVICES=all",
    "NVIDIA_DRIVER_CAPABILITIES=compute,utility",
]
# The runtime brings nvidia-smi and the driver's libraries, and these are what they link to.
GLIBC = ("libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1")

SLICES = "/etc/time-slicing.yaml"
PLUGIN_ENV = {
    "stock": [],
    "time-sliced": [{"name": "CONFIG_FILE", "value": SLICES}],
    "hardened": [{"name": "DEVICE_LIST_STRATEGY", "value": "volume-mounts"}],
}
SETUPS = tuple(PLUGIN_ENV)


def gpu_programs() -> Path:
    wanted = f"GPU mode needs {VARIABLE} to name a folder with {', '.join(PROGRAMS)}."
    if not os.environ.get(VARIABLE):
        raise KubevetError(f"{wanted} It is not set.")
    folder = Path(os.environ[VARIABLE]).resolve()
    if missing := [name for name in PROGRAMS if not shutil.which(folder / name)]:
        raise KubevetError(f"{wanted} {folder} has no executable {', '.join(missing)}.")
    return folder


def check_gpu() -> None:
    wanted = "GPU mode needs an NVIDIA GPU and its driver"
    # Checked first: where these are missing, NVIDIA's programs load modules and make them.
    if missing := [each for each in DEVICES if not Path(each).exists()]:
        raise KubevetError(f"{wanted}, and this host has no {' or '.join(missing)}.")
    if not shutil.which("nvidia-smi"):
        raise KubevetError(f"{wanted}, and nvidia-smi is not on the PATH.")
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True)
    if listed.returncode or not listed.stdout.startswith("GPU"):
        raise KubevetError(f"{wanted}. nvidia-smi says: {(listed.stdout + listed.stderr).strip()}")
    if re.search(r"^\s+MIG ", listed.stdout, re.MULTILINE):
        raise KubevetError("GPU mode needs whole GPUs, and one of this host's is split by MIG.")


def add_gpu_files(folder: Path, setup: str, busybox: Path) -> None:
    """Adds the runtime, its configuration and two images to the node's folder."""
    programs = gpu_programs()
    (folder / "nvidia").mkdir()
    for name in RUNTIME:
        shutil.copy(programs / name, folder / "nvidia")
    with (folder / "config/containerd.toml").open("a") as containerd:
        containerd.write((CONFIG / "containerd.toml").read_text())
    (runtime := folder / "config/nvidia-container-runtime").mkdir()
    hardening = (CONFIG / "hardened.toml").read_text() if setup == "hardened" else ""
    (runtime / "config.toml").write_text((CONFIG / "runtime.toml").read_text() + hardening)

    loader = {"/etc/ld.so.conf": b"include /etc/ld.so.conf.d/*.conf\n"}  # for the runtime's hook
    slices = {SLICES: (CONFIG / "time-slicing.yaml").read_bytes()}
    for image, path, more in (
        (CUDA_IMAGE, Path("/cuda-samples/vectorAdd"), {}),
        (PLUGIN_IMAGE, Path("/usr/bin/nvidia-device-plugin"), slices),
    ):
        program = programs / path.name
        files = {str(path): program.read_bytes(), **_libraries(program), **loader, **more}
        archive = image_archive(image, busybox, files, Env=IMAGE_ENV, Entrypoint=[str(path)])
        (folder / f"images/{path.name}.tar").write_bytes(archive)


def _libraries(program: Path) -> dict[str, bytes]:
    """The host's loader and glibc, and whatever else the program links to but the driver."""
    paths = _linked(Path("/bin/sh"))
    glibc = next(path.parent for path in paths if path.name == GLIBC[0])
    paths |= {glibc / name for name in GLIBC}
    files = {str(path): path.read_bytes() for path in paths}
    # The loader looks beside glibc, wherever the host keeps the others.
    return files | {
        str(glibc / path.name): path.read_bytes()
        for path in _linked(program)
        if not path.name.startswith(("libcuda.so", "libnvidia-"))
    }


def _linked(program: Path) -> set[Path]:
    listed = subprocess.run(["ldd", program], capture_output=True, text=True)
    if missing := re.findall(r"(\S+) => not found", listed.stdout):
        raise KubevetError(f"{program} needs {', '.join(missing)}, which this host lacks.")
    return set(map(Path, re.findall(r"(/\S+) \(0x", listed.stdout)))


def start_plugin(plane: ControlPlane, setup: str) -> None:
    """Returns once the node offers its GPUs."""
    client = plane.client
    values = {
        "images": {"nvidia_plugin": PLUGIN_IMAGE},
        "place": {"affinity": {}, "tolerations": []},
        "env": PLUGIN_ENV[setup],
    }
    for manifest in Templates([ROOT / "templates"]).render("nvidia-plugin", values):
        manifest["metadata"]["namespace"] = "kube-system"
        client.create(manifest)

    def offered() -> bool:
        return any(node.allocatable.get("nvidia.com/gpu") for node in client.each(kinds.NODE))

    def ended() -> Json:
        if not (pod := client.first(kinds.POD, "kube-system")):
            raise KubevetError("It has no pod.")
        if not (ending := pod.ended("plugin")):
            raise KubevetError(f"Its pod is {pod.summary}, and the node offers no GPU.")
        return ending

    plane.wait(lambda: offered() or ended(), "device plugin")
    if not offered():
        ending = ended()
        raise KubevetError(
            f"The device plugin ended with exit code {ending['exitCode']}:\n"
            + ending.get("message", "")
        )
