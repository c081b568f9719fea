import os
import select
import signal
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from sites import SHARES_A_PLANE

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.errors import KubevetError
from kubevet.lab import supervisor
from kubevet.lab.binaries import PROGRAMS, binaries
from kubevet.lab.control_plane import ControlPlane

pytestmark = SHARES_A_PLANE

# Its forked child outlives it, and must not keep the lab alive.
OWNER = """
import os, sys
from kubevet.lab.binaries import binaries
from kubevet.lab.control_plane import ControlPlane

plane = ControlPlane(binaries("1.34"))
plane.start_api()
plane.spawn("last", ["/bin/sh", "-c", "echo > last; exec /bin/sleep 600"], {})
plane.wait((plane.folder / "last").exists, "last program")
if os.fork():
    print(plane.folder, flush=True)
sys.stdin.read()
"""


def processes_in(folder):
    """The id of each process that works in that folder, by its program's name."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == folder:
                found[(process / "exe").readlink().name] = int(process.name)
    return found


def listeners(pids):
    """The local addresses, as the kernel writes them, of their listening TCP sockets."""
    owned = set()
    for descriptor in (each for pid in pids for each in Path(f"/proc/{pid}/fd").iterdir()):
        with suppress(FileNotFoundError):
            owned.add(str(descriptor.readlink()))
    tables = [each.read_text().splitlines()[1:] for each in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table]
    return {row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in owned}


def assert_all_end(handles):
    for handle in handles:
        assert select.select([handle], [], [], 60)[0]
        os.close(handle)


def test_it_is_closed_to_other_users_and_machines(plane):
    default = lambda: plane.client.find(kinds.SERVICE_ACCOUNT, "default", "default")  # noqa: E731
    plane.wait(default, "controller manager")
    processes = processes_in(plane.folder)
    assert processes.keys() >= set(PROGRAMS)
    port = int(plane.cluster["server"].rpartition(":")[2])
    assert listeners(processes.values()) == {f"0100007F:{port:04X}"}
    assert stat.S_IMODE(plane.folder.stat().st_mode) == 0o700
    assert (plane.folder / "etcd.sock:0").is_socket()
    assert (plane.folder / "peer.sock:0").is_socket()
    with pytest.raises(KubevetError, match="401"):
        Client(Connection(plane.cluster, {})).send("GET", "/version")


def test_two_run_side_by_side(plane):
    with ControlPlane(binaries("1.34")) as other:
        other.start_api()
        client = Client(Connection(other.cluster, other.user))
        other.wait(lambda: client.find(kinds.NAMESPACE, "default"), "API server")
        ours = plane.client.find(kinds.NAMESPACE, "default")
        assert client.find(kinds.NAMESPACE, "default").uid != ours.uid
        with pytest.raises(KubevetError, match="401"):
            Client(Connection(other.cluster, plane.user)).contact()
        pids = processes_in(other.folder).values()
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids)
    assert not other.folder.exists()
    assert plane.client.send("GET", "/readyz") == b"ok"


def test_nothing_outlives_a_killed_parent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER], **pipes) as owner:
        folder = Path(owner.stdout.readline().strip())
        processes = processes_in(folder)
        assert len(processes) == 4 and processes.keys() > {"etcd", "kube-apiserver"}
        handles = [os.pidfd_open(pid) for pid in processes.values()]
        owner.kill()
        assert_all_end(handles)
        assert not folder.exists()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_outlives_a_killed_supervisor(ending):
    with ControlPlane(binaries("1.34")) as plane:
        plane.start("etcd")
        plane.wait((plane.folder / "etcd.sock:0").exists, "etcd")
        handles = [os.pidfd_open(pid) for pid in processes_in(plane.folder).values()]
        assert len(handles) == 2
        plane._supervisor.send_signal(ending)
        assert_all_end(handles)
        with pytest.raises(KubevetError, match="supervisor was killed"):
            plane.check()
    assert not plane.folder.exists()


def test_a_program_that_exits_early_gives_its_log():
    with ControlPlane(binaries("1.34")) as plane:
        plane.start("kube-scheduler", "--no-such-flag")
        with pytest.raises(KubevetError, match=r"(?s)kube-scheduler stopped.*no-such-flag"):
            plane.wait(lambda: False, "scheduler")


def test_a_program_that_cannot_be_started_says_why(tmp_path):
    with ControlPlane(tmp_path) as plane, pytest.raises(KubevetError, match="No such file"):
        plane.start_api()


def test_the_supervisor_removes_no_other_folder(tmp_path):
    (tmp_path / "work").touch()
    done = subprocess.run(
        [sys.executable, "-I", supervisor.__file__], cwd=tmp_path, input=b"", capture_output=True
    )
    assert b"not a lab's folder" in done.stderr
    assert (tmp_path / "work").exists()
