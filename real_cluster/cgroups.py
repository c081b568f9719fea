"""The cgroups of the cluster and of each node, on cgroup v1 and v2."""

import os
import signal
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kubevet.errors import KubevetError

ROOT = Path("/sys/fs/cgroup")
NEEDED_V1 = {"cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids"}
NEEDED_V2 = {"cpu", "cpuset", "memory", "pids"}
ASIDE = "kubevet-aside"
BUSY_SECONDS = 60
WEIGHT = 8


def is_v2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def own_scope() -> list[str]:
    """A prefix for the command that makes the cgroups.

    On v2, systemd gives controllers only to the units that ask, and a login session does not.
    """
    if is_v2() and Path("/run/systemd/system").is_dir():
        return ["systemd-run", "--quiet", "--scope", "--collect", "--property=Delegate=yes", "--"]
    return []


@contextmanager
def cluster_cgroups(name: str, memory: int, threads: int) -> Iterator[list[Path]]:
    """In each hierarchy, a child of this process's cgroup, to be the parent of every node's."""
    with ExitStack() as stack:
        if is_v2():
            parents = [ROOT / _own_cgroups()[""]]
            _require(NEEDED_V2, _words(parents[0] / "cgroup.controllers"), parents[0])
            stack.enter_context(_controllers_below(parents[0]))
        else:
            parents = _parents_v1()
        groups = stack.enter_context(bounded_cgroups(parents, name, memory))
        for group in groups:
            _set_if_there(group / "pids.max", threads)
            # Together the nodes weigh as much as the control plane's and the suite's processes.
            _set_if_there(group / "cpu.shares", 1024 * WEIGHT)
            _set_if_there(group / "cpu.weight", 100 * WEIGHT)
        if is_v2():
            enabled = " ".join(f"+{each}" for each in NEEDED_V2)
            (groups[0] / "cgroup.subtree_control").write_text(enabled)
        yield groups


@contextmanager
def bounded_cgroups(parents: Iterable[Path], name: str, memory: int) -> Iterator[list[Path]]:
    """Make a child of each parent, limited to `memory` bytes. Leaving kills their processes.

    The cgroups may not swap, or a node would page out instead of running short of memory.
    """
    groups = [parent / name for parent in parents]
    try:
        for group in groups:
            _make(group)
            if is_v2():
                _bound_v2(group, memory)
            else:
                _bound_v1(group, memory)
        yield groups
    finally:
        remove(groups)


def _bound_v1(group: Path, memory: int) -> None:
    for setting in ("cpuset.cpus", "cpuset.mems"):
        if (group / setting).exists():
            (group / setting).write_text((group.parent / setting).read_text())
    _set_if_there(group / "memory.limit_in_bytes", memory)
    _set_if_there(group / "memory.swappiness", 0)


def _bound_v2(group: Path, memory: int) -> None:
    (group / "memory.max").write_text(str(memory))
    if (swap := group / "memory.swap.max").exists():
        swap.write_text("0")
    elif "SwapTotal: 0 kB" not in " ".join(Path("/proc/meminfo").read_text().split()):
        raise KubevetError("This kernel cannot keep a cgroup from swapping. Turn swap off.")


def _set_if_there(file: Path, value: int) -> None:
    """On v1, each hierarchy has only the files of its own controllers."""
    if file.exists():
        file.write_text(str(value))


def _own_cgroups() -> dict[str, str]:
    """This process's cgroups, by their hierarchy's controllers. That of v2 names none."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controllers: path.lstrip("/") for _, controllers, path in lines}


def _require(needed: set[str], found: set[str], where: Path) -> None:
    if missing := needed - found:
        raise KubevetError(
            f"Real nodes need the cgroup controllers {', '.join(sorted(missing))}, and this "
            f"process has none of them under {where}."
        )


def _parents_v1() -> list[Path]:
    parents = {}
    for controllers, path in _own_cgroups().items():
        hierarchy = controllers.removeprefix("name=") or "unified"
        if (parent := ROOT / hierarchy / path).is_dir():
            parents[hierarchy] = parent
    _require(NEEDED_V1, {each for hierarchy in parents for each in hierarchy.split(",")}, ROOT)
    return list(parents.values())


@contextmanager
def _controllers_below(parent: Path) -> Iterator[None]:
    """On v2 only the host's root can both hold processes and give controllers to its children.

    In any other cgroup, such as a container's root, the processes wait in a child meanwhile.
    """
    aside, control = parent / ASIDE, parent / "cgroup.subtree_control"
    if parent.name == ASIDE or aside.exists():
        raise KubevetError(
            f"Another lab with real nodes uses {parent}, as its cgroup {ASIDE} shows. "
            "Without systemd, cgroup v2 allows one at a time."
        )
    added = NEEDED_V2 - _words(control)
    with ExitStack() as stack:
        _make(aside)
        stack.callback(aside.rmdir)
        stack.callback(_move, aside, parent)
        if (parent / "cgroup.type").exists():  # the host's root has none
            _move(parent, aside)
        control.write_text(" ".join(f"+{each}" for each in added))
        stack.callback(control.write_text, " ".join(f"-{each}" for each in added))
        yield


def _words(file: Path) -> set[str]:
    return set(file.read_text().split())


def _move(source: Path, target: Path) -> None:
    """Move every process, and repeat until none is left, since a process may fork meanwhile."""
    deadline = time.monotonic() + BUSY_SECONDS
    while processes := _words(source / "cgroup.procs"):
        # A process of another PID namespace is listed as 0.
        if "0" in processes or time.monotonic() > deadline:
            raise KubevetError(f"Cannot move the processes of {source} to {target}.")
        for process in processes:
            with suppress(ProcessLookupError):
                (target / "cgroup.procs").write_text(process)


def _make(group: Path) -> None:
    try:
        group.mkdir()
    except OSError as error:
        raise KubevetError(
            f"Cannot make the cgroup {group}: {error.strerror}. A container must be privileged."
        ) from None


def remove(groups: Sequence[Path]) -> None:
    """Kills their processes, and removes them with all the cgroups below them.

    A cgroup is busy until its killed processes have exited, and v1 has no event for that.
    """
    deadline = time.monotonic() + BUSY_SECONDS
    while left := [Path(each) for top in groups for each, _, _ in os.walk(top, topdown=False)]:
        if time.monotonic() > deadline:
            raise KubevetError(f"The processes in the cgroup {left[0]} do not end.")
        for group in left:
            with suppress(OSError):
                _kill_processes(group)
                group.rmdir()
        time.sleep(0.02)


def _kill_processes(group: Path) -> None:
    # runc freezes a container to signal it, and on v1 a frozen process outlives SIGKILL.
    if (state := group / "freezer.state").exists():
        state.write_text("THAWED")
    for process in _words(group / "cgroup.procs") - {"0"}:
        os.kill(int(process), signal.SIGKILL)
