"""The node's cgroups: in each hierarchy, one child of the cgroup that this process is in."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from kubevet.errors import KubevetError

ROOT = Path("/sys/fs/cgroup")
NEEDED_V1 = {"cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids"}
NEEDED_V2 = {"cpu", "cpuset", "memory", "pids"}
ASIDE = "kubevet-aside"
BUSY_SECONDS = 60


def is_v2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def own_scope() -> list[str]:
    """A prefix for the command that makes the cgroups.

    On v2, systemd gives controllers only to the units that ask, and a login session does not.
    """
    if is_v2() and Path("/run/systemd/system").is_dir():
        return ["systemd-run", "--quiet", "--scope", "--collect", "--property=Delegate=yes", "--"]
    return []


def bounded_cgroups(name: str, memory: int) -> AbstractContextManager[list[Path]]:
    """New cgroups that hold `memory` bytes at most. Kill their processes before leaving.

    They may not swap, or the node would page out instead of running short.
    """
    return _bounded_v2(name, memory) if is_v2() else _bounded_v1(name, memory)


def _own_cgroups() -> dict[str, str]:
    """This process's cgroups, by their hierarchy's controllers. That of v2 names none."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controllers: path.lstrip("/") for _, controllers, path in lines}


def _require(needed: set[str], found: set[str], where: Path) -> None:
    if missing := needed - found:
        raise KubevetError(
            f"The real node needs the cgroup controllers {', '.join(sorted(missing))}, and this "
            f"process has none of them under {where}."
        )


@contextmanager
def _bounded_v1(name: str, memory: int) -> Iterator[list[Path]]:
    groups = {}
    for controllers, path in _own_cgroups().items():
        hierarchy = controllers.removeprefix("name=") or "unified"
        if (parent := ROOT / hierarchy / path).is_dir():
            groups[hierarchy] = parent / name
    _require(NEEDED_V1, {each for hierarchy in groups for each in hierarchy.split(",")}, ROOT)
    with ExitStack() as stack:
        for group in groups.values():
            _make(group, stack)
        stack.callback(_thaw, groups["freezer"])
        for setting in ("cpuset.cpus", "cpuset.mems"):
            (groups["cpuset"] / setting).write_text((groups["cpuset"].parent / setting).read_text())
        (groups["memory"] / "memory.limit_in_bytes").write_text(str(memory))
        (groups["memory"] / "memory.swappiness").write_text("0")
        yield list(groups.values())


@contextmanager
def _bounded_v2(name: str, memory: int) -> Iterator[list[Path]]:
    parent = ROOT / _own_cgroups()[""]
    _require(NEEDED_V2, _words(parent / "cgroup.controllers"), parent)
    with _controllers_below(parent), ExitStack() as stack:
        _make(group := parent / name, stack)
        (group / "memory.max").write_text(str(memory))
        if (swap := group / "memory.swap.max").exists():
            swap.write_text("0")
        elif "SwapTotal: 0 kB" not in " ".join(Path("/proc/meminfo").read_text().split()):
            raise KubevetError("This kernel cannot keep a cgroup from swapping. Turn swap off.")
        yield [group]


@contextmanager
def _controllers_below(parent: Path) -> Iterator[None]:
    """On v2 only the host's root can both hold processes and give controllers to its children.

    In any other cgroup, such as a container's root, the processes wait in a child meanwhile.
    """
    aside, control = parent / ASIDE, parent / "cgroup.subtree_control"
    if parent.name == ASIDE or aside.exists():
        raise KubevetError(
            f"Another real node is using {parent}, as the cgroup {ASIDE} shows. Run one at a time."
        )
    added = NEEDED_V2 - _words(control)
    with ExitStack() as stack:
        _make(aside, stack)
        stack.callback(_move, aside, parent)
        if (parent / "cgroup.type").exists():  # the host's root has none
            _move(parent, aside)
        control.write_text(" ".join(f"+{each}" for each in added))
        stack.callback(control.write_text, " ".join(f"-{each}" for each in added))
        yield


def _words(file: Path) -> set[str]:
    return set(file.read_text().split())


def _move(source: Path, target: Path) -> None:
    """Until none is left, since a process may fork meanwhile."""
    deadline = time.monotonic() + BUSY_SECONDS
    while processes := _words(source / "cgroup.procs"):
        # A process of another PID namespace is listed as 0.
        if "0" in processes or time.monotonic() > deadline:
            raise KubevetError(f"Cannot move the processes of {source} to {target}.")
        for process in processes:
            with suppress(ProcessLookupError):
                (target / "cgroup.procs").write_text(process)


def _make(group: Path, stack: ExitStack) -> None:
    try:
        group.mkdir()
    except OSError as error:
        raise KubevetError(
            f"Cannot make the cgroup {group}: {error.strerror}. A container must be privileged."
        ) from None
    stack.callback(_remove, group)


def _thaw(group: Path) -> None:
    """runc freezes a container to signal it, and on v1 a frozen process outlives SIGKILL."""
    for folder, _, _ in os.walk(group):
        with suppress(OSError):
            Path(folder, "freezer.state").write_text("THAWED")


def _remove(group: Path) -> None:
    """A cgroup is busy until its killed processes have exited, and v1 has no event for that."""
    deadline = time.monotonic() + BUSY_SECONDS
    while group.exists():
        try:
            for folder, _, _ in os.walk(group, topdown=False):
                Path(folder).rmdir()
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.ENOENT) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
