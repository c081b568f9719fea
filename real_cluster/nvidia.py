"""NVIDIA's runtime and tools on a GPU machine, over NVIDIA's mock NVML or the host's own driver."""

import json
import os
from pathlib import Path

import tomli_w

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster.objects import Json, Node
from kubevet.lab.standins import cloud, device_plugins
from kubevet.lab.standins.decisions import decision
from real_cluster.disk import BootDisk
from real_cluster.setup import Setup

PLUGIN_IMAGE, CLAIM_DRIVER_IMAGE = "nvidia/k8s-device-plugin", "dra-driver-nvidia-gpu"
SHARING = "/etc/nvidia-sharing.yaml"
LABELS = "/var/lib/gpu-features"
PLUGIN_SOCKET = "var/lib/kubelet/device-plugins/nvidia-gpu.sock"
HOOK = "/opt/nvidia/nvidia-cdi-hook"
NULL_DEVICE = (1, 3)
_LIBRARIES = "/usr/lib/x86_64-linux-gnu"
# The runtime mounts only a driver's files into a container, so the mock's two go by such names.
_MOCK = {
    "MOCK_NVML_CONFIG": "/usr/bin/nvidia-debugdump",
    "MOCK_NVML_OVERRIDES": "/usr/bin/nvidia-persistenced",
}
_MOCK_EXPORTS = "".join(f"export {name}={path}\n" for name, path in _MOCK.items())
CLAIM_DRIVER_VARIABLES = {name: f"/driver-root{path}" for name, path in _MOCK.items()}
_OVERRIDES = "gpu-overrides.yaml"


def image_variables(setup: Setup) -> dict[str, str]:
    """The environment of a GPU image. The NVIDIA_* variables are as in NVIDIA's own images."""
    asked = {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
    return asked | (_MOCK if setup.mock_gpus else {})


def sharing(shares: int) -> str:
    """The device plugin's configuration."""
    sliced = {"timeSlicing": {"resources": [{"name": NVIDIA_GPU, "replicas": shares}]}}
    return json.dumps({"version": "v1"} | ({"sharing": sliced} if shares > 1 else {}))


@decision
def has_toolkit(node: Node) -> bool:
    return bool(cloud.gpus_in(node)) and cloud.has_driver(node, NVIDIA_GPU)


def runtimes(node: Node, setup: Setup) -> Json:
    """The runtimes in containerd's configuration."""
    runc = {"runtime_type": "io.containerd.runc.v2"}
    if not (setup.nvidia and has_toolkit(node)):
        return {"default_runtime_name": "runc", "runtimes": {"runc": runc, "nvidia": runc}}
    nvidia = runc | {"options": {"BinaryName": "/etc/nvidia-container-runtime/runtime"}}
    default = "runc" if cloud.image_on(node).gpus_shown == "by-class" else "nvidia"
    return {"default_runtime_name": default, "runtimes": {"runc": runc, "nvidia": nvidia}}


@decision
def runtime_settings(node: Node) -> Json:
    image = cloud.image_on(node)
    hardened = image.gpus_shown == "hardened" or NVIDIA_GPU in image.plugins
    return {
        "accept-nvidia-visible-devices-envvar-when-unprivileged": not hardened,
        "accept-nvidia-visible-devices-as-volume-mounts": hardened,
        # This mode needs no libnvidia-container.
        "nvidia-container-runtime": {"mode": "jit-cdi", "runtimes": ["/opt/programs/runc"]},
        "nvidia-ctk": {"path": HOOK},
    }


@decision
def mock_gpus(node: Node) -> Json:
    """What the mock NVML says of the machine's GPUs."""
    driver = cloud.image_on(node).gpu_driver
    return {
        "version": "1.0",
        "system": {
            "driver_version": driver,
            "nvml_version": f"13.{driver}",
            "cuda_version": "13.0",
            "cuda_version_major": 13,
        },
        "device_defaults": {
            "name": "Simulated GPU",
            "brand": "nvidia",
            "architecture": "ampere",
            "compute_capability": {"major": 8, "minor": 6},
            "memory": {"total_bytes": 16 << 30, "free_bytes": 16 << 30},
            "ecc": {"mode_current": "enabled", "mode_pending": "enabled"},
            "remapped_rows": {},
            "clocks_throttle_reasons": {},
            "utilization": {},
            "mig": {"mode_current": "disabled", "mode_pending": "disabled"},
        },
        "devices": [
            {
                "index": n,
                "minor_number": n,
                "uuid": id,
                "pci": {"bus_id": f"0000:{n + 16:02X}:00.0"},
            }
            for n, id in enumerate(cloud.gpu_ids(node))
        ],
    }


def install(disk: BootDisk, node: Node, setup: Setup, folder: Path) -> None:
    if not (setup.nvidia and has_toolkit(node)):
        return
    exports = _MOCK_EXPORTS if setup.mock_gpus else ""
    # It is kept off the PATH, since the runtime mounts nvidia-smi at the path where it finds it.
    disk.binds["/opt/nvidia"] = setup.nvidia
    disk.files |= {
        "/etc/nvidia-container-runtime/config.toml": tomli_w.dumps(runtime_settings(node)),
        "/etc/nvidia-container-runtime/runtime": (
            f'#!/bin/sh\n{exports}exec /opt/nvidia/nvidia-container-runtime "$@"\n'
        ),
    }
    if setup.host_gpus:
        _share_the_hosts_driver(disk)
        return
    _install_mock_driver(disk, node, setup.nvidia, folder)
    disk.files[SHARING] = sharing(cloud.image_on(node).shares)
    # A service that exits would stop the machine, and these may fail as on any broken node.
    if device_plugins.built_in(node, NVIDIA_GPU):
        plugin = f"/opt/nvidia/nvidia-device-plugin --config-file={SHARING}"
        plugin += " --device-list-strategy=volume-mounts"
        awaited = f"until [ -S {device_plugins.SOCKETS}/kubelet.sock ]; do sleep 0.2; done"
        disk.add_service("device-plugin", f"{exports}{awaited}\n{plugin}\nexec sleep infinity")
    else:
        discovery = f"/opt/nvidia/gpu-feature-discovery --config-file={SHARING} --oneshot"
        discovery += f" --output={LABELS} --use-node-feature-api=false --machine-type-file="
        disk.add_service("feature-discovery", f"{exports}{discovery}\nexec sleep infinity")


def _install_mock_driver(disk: BootDisk, node: Node, programs: Path, folder: Path) -> None:
    """Install the mock driver. Its device files are the null device, so they reach no real GPU."""
    gpus = mock_gpus(node)
    names = [f"nvidia{each['index']}" for each in gpus["devices"]]
    disk.devices |= dict.fromkeys([*names, "nvidiactl", "nvidia-uvm"], NULL_DEVICE)
    disk.add(_MOCK["MOCK_NVML_CONFIG"], gpus)
    (folder / _OVERRIDES).touch(0o755)
    disk.binds[_MOCK["MOCK_NVML_OVERRIDES"]] = folder / _OVERRIDES
    disk.binds["/usr/bin/nvidia-smi"] = programs / "nvidia-smi"
    if cloud.image_on(node).has_gpu_library:
        library = f"libnvidia-ml.so.{gpus['system']['driver_version']}"
        disk.binds[f"{_LIBRARIES}/{library}"] = programs / "libnvidia-ml.so"
        disk.links[f"{_LIBRARIES}/libnvidia-ml.so.1"] = library


def _share_the_hosts_driver(disk: BootDisk) -> None:
    """Add the host's GPU devices. The driver's files are in /usr, which every machine sees."""
    for file in (each for each in Path("/dev").glob("nvidia*") if each.is_char_device()):
        disk.devices[file.name] = os.major(file.stat().st_rdev), os.minor(file.stat().st_rdev)
    for path in ("/etc/ld.so.cache", "/etc/alternatives"):
        if Path(path).exists():
            disk.binds[path] = Path(path)


@decision
def gpus_are_lost(offered: bool, users: int) -> bool:
    """Whether the GPUs fail now. `offered`: a plugin offers them. `users`: healthy GPU pods."""
    return False


def lose_gpus(folder: Path) -> None:
    """The mock reads this file again every second."""
    if (file := folder / _OVERRIDES).exists() and not file.stat().st_size:
        file.write_text(json.dumps({"version": 1, "all": {"failure": {"mode": "lost"}}}))


def discovered_labels(root: Path) -> dict[str, str]:
    """What feature discovery has found on the machine with that root folder, if it has run."""
    file = root / LABELS.lstrip("/")
    lines = file.read_text().splitlines() if file.exists() else []
    return {key: value for key, _, value in (line.partition("=") for line in lines)}
