"""The control plane's programs, fetched once and cached per user."""

import platform
import re
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from platformdirs import user_cache_path

from kubevet.errors import KubevetError
from kubevet.lab import conda_forge
from kubevet.windows import IN_A_CONTAINER

OLDEST = 31
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager")
WAYS_OUT = (
    "Name a cluster with -D context=NAME, or set lab.binaries to a folder that holds "
    f"{', '.join(PROGRAMS)}."
    + ("" if conda_forge.is_usable() else " With kubevet[lab] installed, conda-forge serves them.")
)


def binaries(version: str, folder: Path | None = None, mirror: str | None = None) -> Path:
    """A folder that holds PROGRAMS: the one given, or the cache, which is filled on first use."""
    if folder:
        if missing := _missing(folder):
            raise KubevetError(f"lab.binaries: {folder} has no executable {', '.join(missing)}.")
        return folder.resolve()
    wanted = re.fullmatch(r"v?(1\.(\d\d)(\.\d{1,3})?)", version)
    if not wanted or int(wanted[2]) < OLDEST:
        raise KubevetError(
            f"lab.version: {version!r} is not a version from 1.{OLDEST} on, such as 1.34."
        )
    system, machine = platform.system(), platform.machine()
    if system != "Linux" or machine not in ARCHITECTURES:
        raise KubevetError(
            f"The lab has no control plane for {system} on {machine}. {IN_A_CONTAINER}\n"
            "A cluster that you name with -D context=NAME needs no lab."
        )
    release, architecture = conda_forge.KUBERNETES.get(wanted[1], wanted[1]), ARCHITECTURES[machine]
    packaged = release in conda_forge.KUBERNETES.values() and architecture == "amd64"
    if packaged and conda_forge.is_usable() and not mirror:
        packages = {"kubernetes-server": release, "etcd": conda_forge.ETCD}
        name, fetch = f"{release}-etcd-{conda_forge.ETCD}", partial(conda_forge.fetch, packages)
    else:
        from kubevet.lab import releases  # `requests` is slow to import

        name = f"{wanted[1]}-{architecture}-etcd-{releases.ETCD}"
        fetch = partial(releases.fetch, wanted[1], architecture, mirror)
    cached = user_cache_path("kubevet") / f"kubernetes-{name}"
    if _missing(cached):
        _fill(cached, fetch)
    return cached


def _missing(folder: Path) -> list[str]:
    return [name for name in PROGRAMS if not shutil.which(folder.absolute() / name)]


def _fill(cached: Path, fetch: Callable[[Path], None]) -> None:
    from filelock import FileLock

    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{cached}.lock"), tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
            if not _missing(cached):
                return
            print(f"Fetching Kubernetes and etcd, once, into {cached}", flush=True)
            fetch(Path(scratch))
            for program in Path(scratch, "bin").iterdir():
                if program.name not in PROGRAMS:
                    program.unlink()
            shutil.rmtree(cached, ignore_errors=True)
            Path(scratch, "bin").rename(cached)
    except OSError as error:
        raise KubevetError(f"Cannot fill the lab's cache {cached}: {error}. {WAYS_OUT}") from None
    except KubevetError as error:
        raise KubevetError(f"{error} {WAYS_OUT}") from None
