"""The control plane's programs: from conda-forge, pinned, and cached per user."""

import asyncio
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from kubevet.errors import KubevetError

KUBERNETES = {"1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3"}
ETCD = "3.4.16"
PLATFORM = "Linux on x86_64"
INDEX_SECONDS = 120
DOWNLOAD_SECONDS = 1800
PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager")
WAYS_OUT = (
    "Name a cluster with -D context=NAME, or set lab.binaries to a folder that holds "
    f"{', '.join(PROGRAMS)}."
)


def binaries(version: str, folder: Path | None = None) -> Path:
    """A folder that holds PROGRAMS: the one given, or the cache, which is filled on first use."""
    if folder:
        if missing := _missing(folder):
            raise KubevetError(f"lab.binaries: {folder} has no executable {', '.join(missing)}.")
        return folder.resolve()
    wanted = version.removeprefix("v")
    release = wanted if wanted in KUBERNETES.values() else KUBERNETES.get(wanted)
    if release is None:
        raise KubevetError(f"lab.version: {version!r} is not one of {', '.join(KUBERNETES)}.")
    if (here := f"{platform.system()} on {platform.machine()}") != PLATFORM:
        raise KubevetError(f"The lab has no control-plane build for {here}. {WAYS_OUT}")
    cached = user_cache_path("kubevet") / f"kubernetes-{release}-etcd-{ETCD}"
    if _missing(cached):
        _download(release, cached)
    return cached


def _missing(folder: Path) -> list[str]:
    return [name for name in PROGRAMS if not shutil.which(folder.absolute() / name)]


def _download(release: str, cached: Path) -> None:
    from filelock import FileLock

    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{cached}.lock"), tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
            if not _missing(cached):
                return
            print(f"Fetching Kubernetes {release} and etcd {ETCD}, once, into {cached}", flush=True)
            asyncio.run(_unpack(release, Path(scratch)))
            for program in Path(scratch, "bin").iterdir():
                if program.name not in PROGRAMS:
                    program.unlink()
            shutil.rmtree(cached, ignore_errors=True)
            Path(scratch, "bin").rename(cached)
    except OSError as error:
        raise KubevetError(f"Cannot fill the lab's cache {cached}: {error}. {WAYS_OUT}") from None


async def _unpack(release: str, scratch: Path) -> None:
    import rattler
    from rattler.package_streaming import download_and_extract

    client = rattler.Client.default_client(max_retries=1, timeout=DOWNLOAD_SECONDS)
    # The programs are static, so what their packages depend on is not needed.
    wanted = {"kubernetes-server": release, "etcd": ETCD}
    try:
        query = rattler.Gateway(scratch / "index", client=client).query(
            ["conda-forge"],
            [rattler.Subdir.current()],
            [f"{name} =={version}" for name, version in wanted.items()],
            recursive=False,
        )
        (found,) = await asyncio.wait_for(query, INDEX_SECONDS)
        newest = {r.name.normalized: r for r in sorted(found, key=lambda r: r.build_number)}
        if absent := wanted.keys() - newest.keys():
            raise LookupError(f"it lacks {' and '.join(sorted(absent))}")
        for name, record in newest.items():
            print(f"  {name} {record.version} ({(record.size or 0) / 1e6:.0f} MB) ...", end=" ")
            sys.stdout.flush()
            await download_and_extract(client, record.url, scratch / name, record.sha256)
            shutil.copytree(
                scratch / name / "bin", scratch / "bin", copy_function=os.rename, dirs_exist_ok=True
            )
            print("done", flush=True)
    except Exception as error:  # rattler's exceptions have no common base
        cause = str(error).strip().partition("\n")[0] or "no answer came"
        raise KubevetError(f"Cannot fetch the lab from conda-forge: {cause}. {WAYS_OUT}") from None
