"""Runs the node until its own input ends, then removes the node's processes, cgroups and files.

It is a process of its own so that this happens however the harness died.
Arguments: the folder of the node's programs, a kubeconfig, and a GPU set-up or an empty string.
The first line of output is the name that the node's folder and cgroups share.
"""

import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from node_cgroups import bounded_cgroups
from node_gpu import add_gpu_files
from node_image import sandbox_image

from kubevet.errors import KubevetError

HERE = Path(__file__).resolve().parent
MEMORY = 2 * 2**30
# No GPU scenario fills the node, and every process that uses CUDA is large.
GPU_MEMORY = 8 * 2**30
# /tmp is often a tmpfs, where whatever a pod wrote would count as memory.
DISK = "/var/tmp"
ISOLATED = """
    setpriv --pdeathsig KILL
    unshare --mount --pid --uts --fork --kill-child --mount-proc --propagation private"""
# Only process 1 joins the cgroups: on v2 it must empty its own, and it cannot see `unshare`.
JOIN = """
    for group in "${@:3}"; do echo 0 >"$group/cgroup.procs"; done
    exec unshare --cgroup bash "$1" "$2"
"""


def keep(programs: Path, kubeconfig: Path, gpu: str) -> bool:
    """Whether the node lasted for as long as it was wanted."""
    with (
        tempfile.TemporaryDirectory(prefix="kubevet-node-", dir=DISK) as folder,
        bounded_cgroups(Path(folder).name, GPU_MEMORY if gpu else MEMORY) as groups,
    ):
        print(Path(folder).name, flush=True)
        shutil.copytree(HERE / "config", Path(folder, "config"))
        shutil.copy(kubeconfig, Path(folder, "kubeconfig"))
        Path(folder, "images").mkdir()
        Path(folder, "images/busybox.tar").write_bytes(sandbox_image(programs / "busybox"))
        if gpu:
            add_gpu_files(Path(folder), gpu, programs / "busybox")
        init = ["bash", "-ec", JOIN, "join", HERE / "node_init.sh", programs, *groups]
        node = subprocess.Popen(
            [*ISOLATED.split(), *init],
            cwd=folder,
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            stdin=subprocess.DEVNULL,
            umask=0o022,
        )
        try:
            ended, _, _ = select.select([sys.stdin, os.pidfd_open(node.pid)], [], [])
            return ended == [sys.stdin]
        finally:
            node.kill()
            node.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated."))
    try:
        sys.exit(0 if keep(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]) else 1)
    except KubevetError as error:
        sys.exit(str(error))
