"""Holds the nodes' folder and cgroups, and removes them however the lab ends.

The keeper is a process in a session of its own, which acts when its input is closed. If the
keeper itself is killed, the next one removes what it left.
"""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kubevet.errors import KubevetError
from real_cluster import cgroups, host

PREFIX = "kubevet-nodes-"
RECORD = "cgroups.json"
"""A file in the nodes' folder. The keeper holds a lock on it for as long as the keeper runs."""
MEMORY_SHARE, THREAD_SHARE = 0.85, 0.33
"""The shares of the host's available memory and threads that all nodes may use together."""


@contextmanager
def kept_place() -> Iterator[tuple[Path, list[Path]]]:
    """A new folder, and the cgroups below which the nodes get theirs."""
    keeper = subprocess.Popen(
        [*cgroups.own_scope(), sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    assert keeper.stdin and keeper.stdout
    os.register_at_fork(after_in_child=keeper.stdin.close)
    said = keeper.stdout.readline()
    try:
        if said.startswith("["):
            folder, *groups = map(Path, json.loads(said))
            said = ""
            yield folder, groups
    finally:
        said += keeper.communicate()[0]
    if keeper.returncode:
        raise KubevetError(said.strip() or "The keeper of the nodes was killed.")


def _remove_abandoned() -> None:
    for record in host.DISK.glob(f"{PREFIX}*/{RECORD}"):
        with suppress(BlockingIOError, FileNotFoundError), record.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Anyone can write in that folder, so only root's record is believed.
            if os.fstat(held.fileno()).st_uid == 0 and (listed := held.read()):
                cgroups.remove([Path(each) for each in json.loads(listed)])
                shutil.rmtree(record.parent)


def _keep() -> None:
    _remove_abandoned()
    memory = int(host.available_memory() * MEMORY_SHARE)
    threads = int(host.most_threads() * THREAD_SHARE)
    with (
        tempfile.TemporaryDirectory(prefix=PREFIX, dir=host.DISK) as folder,
        Path(folder, RECORD).open("w") as record,
        cgroups.cluster_cgroups(Path(folder).name, memory, threads) as groups,
    ):
        fcntl.flock(record, fcntl.LOCK_EX)
        print(json.dumps([*map(str, groups)]), file=record, flush=True)
        print(json.dumps([folder, *map(str, groups)]), flush=True)
        sys.stdin.read()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("The keeper of the nodes was terminated."))
    try:
        _keep()
    except KubevetError as error:
        sys.exit(str(error))
