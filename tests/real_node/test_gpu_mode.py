"""What needs no GPU of the harness's GPU mode. Shell scripts stand in for NVIDIA's programs."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import node_gpu
import pytest

from kubevet.errors import KubevetError

HERE = Path(__file__).resolve().parent
UNCHECKED = "import harness, sys; harness.check_gpu = lambda: None; sys.exit(harness.main())"


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    for name in node_gpu.PROGRAMS:
        script(tmp_path / name, "exit 1")
    monkeypatch.setenv(node_gpu.VARIABLE, str(tmp_path))
    return tmp_path


def test_the_folder_must_be_named(monkeypatch):
    monkeypatch.delenv(node_gpu.VARIABLE, raising=False)
    with pytest.raises(KubevetError, match=r"KUBEVET_GPU_PROGRAMS .* It is not set"):
        node_gpu.gpu_programs()


def test_every_missing_program_is_named(programs):
    (programs / "nvidia-cdi-hook").unlink()
    (programs / "vectorAdd").chmod(0o644)
    with pytest.raises(KubevetError, match=r"has no executable nvidia-cdi-hook, vectorAdd\.$"):
        node_gpu.gpu_programs()


@pytest.mark.parametrize(
    ("device", "tool", "message"),
    [
        ("absent", "echo GPU 0", "this host has no .*absent"),
        (".", None, "nvidia-smi is not on the PATH"),
        (".", "echo No devices found.", "nvidia-smi says: No devices found"),
        (".", "echo version mismatch >&2; exit 18", "nvidia-smi says: version mismatch"),
        (".", "echo GPU 0; echo '  MIG 1g.5gb Device 0'", "split by MIG"),
    ],
)
def test_a_host_without_a_whole_gpu_is_refused(device, tool, message, tmp_path, monkeypatch):
    monkeypatch.setattr(node_gpu, "DEVICES", [str(tmp_path / device)])
    monkeypatch.setenv("PATH", str(tmp_path))
    if tool:
        script(tmp_path / "nvidia-smi", tool)
    with pytest.raises(KubevetError, match=message):
        node_gpu.check_gpu()


@pytest.mark.skipif(
    os.environ.get("KUBEVET_REAL_NODE") != "1",
    reason="starts a real kubelet as root; opt in with `make test-real-node` (KUBEVET_REAL_NODE=1)",
)
@pytest.mark.parametrize(
    ("setup", "told", "by_variable"),
    [
        ("stock", "told:\n", True),
        ("time-sliced", "replicas: 4", True),
        ("hardened", "told:volume-mounts\n", False),
    ],
)
def test_the_plugin_runs_through_the_runtime_with_its_set_up(setup, told, by_variable, programs):
    shutil.copy("/bin/true", programs / "vectorAdd")
    script(
        programs / "nvidia-container-runtime",
        f'cp "$XDG_CONFIG_HOME/nvidia-container-runtime/config.toml" {programs}; exec runc "$@"',
    )
    script(
        programs / "nvidia-device-plugin",
        'echo "told:$DEVICE_LIST_STRATEGY"; cat $CONFIG_FILE; exit 3',
    )
    done = subprocess.run(
        [sys.executable, "-c", UNCHECKED, f"--gpu={setup}", "--", "true"],
        cwd=HERE,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 125
    assert "The device plugin ended with exit code 3" in done.stderr
    assert told in done.stderr
    runtime = tomllib.loads((programs / "config.toml").read_text())
    assert runtime["nvidia-container-runtime"]["mode"] == "jit-cdi"
    assert (
        runtime.get("accept-nvidia-visible-devices-envvar-when-unprivileged", True) == by_variable
    )
