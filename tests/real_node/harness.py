"""Usage: python tests/real_node/harness.py [--gpu=stock|time-sliced|hardened] -- COMMAND...

Runs COMMAND beside a real control plane and one real 2 GiB node, in a private network namespace.
KUBECONFIG names the context kubevet-lab, and node.log lies next to it. The only image is
localhost/busybox:1. The exit status is COMMAND's, or 125 if the cluster itself failed.
Needs root, Debian or a derivative, and cgroup v1 or v2.

With --gpu the node has 8 GiB, and offers this host's NVIDIA GPUs. KUBEVET_GPU_PROGRAMS names a
folder with nvidia-device-plugin, nvidia-container-runtime, nvidia-cdi-hook and vectorAdd, which
becomes the image localhost/cuda-sample:1.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from node_cgroups import own_scope
from node_gpu import SETUPS, check_gpu, gpu_programs, start_plugin
from node_keeper import DISK
from node_programs import KUBERNETES, node_programs

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.errors import KubevetError
from kubevet.lab.binaries import binaries
from kubevet.lab.control_plane import ControlPlane

CLONE_NEWNET = 0x40000000
TOOLS = ("apt-get", "dpkg-deb", "ip", "setpriv", "unshare")
NETWORK = """
link set lo up
link add node type bridge
address add 192.0.2.1/24 dev node
link set node up
"""


def check_host(gpu: str) -> None:
    if sys.platform != "linux":
        raise KubevetError(f"The real node needs Linux, and this is {sys.platform}.")
    if os.geteuid():
        raise KubevetError("The real node needs root, to make namespaces and cgroups.")
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        raise KubevetError(f"The real node needs {', '.join(missing)} on the PATH.")
    if gpu:
        gpu_programs()
        check_gpu()
    elif subprocess.check_output(["stat", "-f", "--format=%T", DISK], text=True) == "overlayfs\n":
        raise KubevetError(f"containerd cannot work in {DISK}, an overlay. Mount a volume there.")
    disk = shutil.disk_usage(DISK)
    if disk.free < disk.total * 0.1 + 2**30:
        raise KubevetError(
            f"Only {disk.free / disk.total:.0%} of {DISK} is free, and the node reports disk "
            "pressure under 10%. Free 1 GiB more than that."
        )


def enter_private_network() -> None:
    """Moves this thread, and so whatever it starts, off the host's network for good."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        raise KubevetError(f"Cannot make a network namespace: {os.strerror(ctypes.get_errno())}.")
    subprocess.run(["ip", "-batch", "-"], input=NETWORK, text=True, check=True)


@contextmanager
def node(plane: ControlPlane, programs: Path, gpu: str) -> Iterator[subprocess.Popen[bytes]]:
    log = plane.folder / "node.log"
    with log.open("wb") as output:
        keeper = subprocess.Popen(
            [
                *own_scope(),
                sys.executable,
                Path(__file__).with_name("node_keeper.py"),
                programs,
                plane.kubeconfig,
                gpu,
            ],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        try:
            yield keeper
        finally:
            keeper.communicate()
        if keeper.returncode:
            raise KubevetError("The node stopped early, or could not be removed.")
    except KubevetError as error:
        last = log.read_text(errors="replace")[-4000:]
        raise KubevetError(f"{error}\nThe node's log ends:\n{last}") from None


@contextmanager
def cluster(gpu: str) -> Iterator[Path]:
    """The kubeconfig of a cluster that is ready for pods."""
    check_host(gpu)
    control_programs, programs = binaries(KUBERNETES), node_programs()
    enter_private_network()
    with ControlPlane(control_programs, real_nodes=True) as plane:
        plane.start_api()
        plane.wait_for_api()
        plane.start("kube-scheduler")
        # The upstream default, so that a kubelet that falls silent makes its node NotReady.
        plane.start("kube-controller-manager", "--node-monitor-grace-period=50s")
        with node(plane, programs, gpu) as keeper:
            plane.wait(lambda: keeper.poll() is not None or takes_pods(plane.client), "real node")
            if keeper.returncode is None:
                if gpu:
                    start_plugin(plane, gpu)
                yield plane.kubeconfig


def takes_pods(client: Client) -> bool:
    client.send("GET", "/api/v1/namespaces/default/serviceaccounts/default")
    return any(each.ready and not each.taints for each in client.each(kinds.NODE))


def run(command: list[str], kubeconfig: Path) -> int:
    """COMMAND decides how to end on a signal, and has its cluster until then."""
    child = subprocess.Popen(
        ["setpriv", "--pdeathsig", "TERM", "--", *command],
        env=os.environ | {"KUBECONFIG": str(kubeconfig)},
    )
    # Ctrl-C reaches COMMAND from the terminal; passing it on would count as a second one.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    status = child.wait()
    return status if status >= 0 else 128 - status


def main() -> int:
    arguments, gpu = sys.argv[1:], ""
    if arguments and arguments[0] in (f"--gpu={each}" for each in SETUPS):
        gpu = arguments.pop(0).removeprefix("--gpu=")
    if len(arguments) < 2 or arguments[0] != "--":
        print(__doc__, file=sys.stderr)
        return 2
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        with cluster(gpu) as kubeconfig:
            return run(arguments[1:], kubeconfig)
    except KubevetError as error:
        print(error, file=sys.stderr)
        return 125


if __name__ == "__main__":
    sys.exit(main())
