"""The node's cgroups: in each hierarchy, one child of the cgroup that this process is in."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kubevet.errors import KubevetError

NEEDED = {"cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids"}
EXIT_SECONDS = 60


def own_cgroups() -> dict[str, Path]:
    """This process's cgroups, by the name of their hierarchy's mount point."""
    found = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        name = controllers.removeprefix("name=") or "unified"
        if (group := Path("/sys/fs/cgroup", name, path.lstrip("/"))).is_dir():
            found[name] = group
    if missing := NEEDED.difference(*(name.split(",") for name in found)):
        raise KubevetError(
            "The real node needs cgroup v1 or the hybrid layout, and this process has no v1 cgroup "
            f"under /sys/fs/cgroup for {', '.join(sorted(missing))}. Hosts with cgroup v2 alone "
            "are not supported."
        )
    return found


@contextmanager
def bounded_cgroups(name: str, memory: int) -> Iterator[list[Path]]:
    """New cgroups that hold `memory` bytes at most. Kill their processes before leaving."""
    with ExitStack() as stack:
        groups = {hierarchy: parent / name for hierarchy, parent in own_cgroups().items()}
        for group in groups.values():
            group.mkdir()
            stack.callback(_remove, group)
        stack.callback(_thaw, groups["freezer"])
        for setting in ("cpuset.cpus", "cpuset.mems"):
            (groups["cpuset"] / setting).write_text((groups["cpuset"].parent / setting).read_text())
        (groups["memory"] / "memory.limit_in_bytes").write_text(str(memory))
        # On a host with swap, the node would page out instead of running short.
        (groups["memory"] / "memory.swappiness").write_text("0")
        yield list(groups.values())


def _thaw(group: Path) -> None:
    """runc freezes a container to signal it, and a frozen process outlives SIGKILL."""
    for folder, _, _ in os.walk(group):
        with suppress(OSError):
            Path(folder, "freezer.state").write_text("THAWED")


def _remove(group: Path) -> None:
    """A cgroup is busy until its killed processes have exited, and v1 has no event for that."""
    deadline = time.monotonic() + EXIT_SECONDS
    while group.exists():
        try:
            for folder, _, _ in os.walk(group, topdown=False):
                Path(folder).rmdir()
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.ENOENT) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
