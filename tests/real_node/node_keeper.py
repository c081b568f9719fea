"""Runs the node until its own input ends, then removes the node's processes, cgroups and files.

It is a process of its own so that this happens however the harness died.
Arguments: the folder of the node's programs, and a kubeconfig.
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
from node_image import image_archive

HERE = Path(__file__).resolve().parent
MEMORY = 2 * 2**30
# /tmp is often a tmpfs, where whatever a pod wrote would count as memory.
DISK = "/var/tmp"
ISOLATED = """
    setpriv --pdeathsig KILL
    unshare --mount --pid --uts --cgroup --fork --kill-child --mount-proc --propagation private"""


def keep(programs: Path, kubeconfig: Path) -> bool:
    """Whether the node lasted for as long as it was wanted."""
    with (
        tempfile.TemporaryDirectory(prefix="kubevet-node-", dir=DISK) as folder,
        bounded_cgroups(Path(folder).name, MEMORY) as groups,
    ):
        print(Path(folder).name, flush=True)
        shutil.copytree(HERE / "config", Path(folder, "config"))
        shutil.copy(kubeconfig, Path(folder, "kubeconfig"))
        Path(folder, "image.tar").write_bytes(image_archive(programs / "busybox"))

        def join_cgroups() -> None:
            for group in groups:
                (group / "cgroup.procs").write_text("0")

        node = subprocess.Popen(
            [*ISOLATED.split(), "bash", HERE / "node_init.sh", programs],
            cwd=folder,
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            stdin=subprocess.DEVNULL,
            preexec_fn=join_cgroups,
        )
        try:
            ended, _, _ = select.select([sys.stdin, os.pidfd_open(node.pid)], [], [])
            return ended == [sys.stdin]
        finally:
            node.kill()
            node.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated."))
    sys.exit(0 if keep(*map(Path, sys.argv[1:])) else 1)
