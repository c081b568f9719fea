"""The node's programs, cached per user. Nothing is installed, so no service starts on the host."""

import asyncio
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler
from filelock import FileLock
from platformdirs import user_cache_path
from rattler.package_streaming import download_and_extract

from kubevet.errors import KubevetError

KUBERNETES = "1.34.3"
DEBIAN_PACKAGES = ("containerd", "runc", "containernetworking-plugins", "busybox-static")
PROGRAMS = (
    *("kubelet", "containerd", "containerd-shim-runc-v2", "ctr", "runc", "busybox"),
    *("bridge", "host-local", "loopback"),
)


def node_programs() -> Path:
    """A folder that holds PROGRAMS, filled on first use."""
    cached = user_cache_path("kubevet", ensure_exists=True) / f"real-node-{KUBERNETES}"
    with FileLock(f"{cached}.lock"):
        if not all((cached / name).is_file() for name in PROGRAMS):
            print(f"Fetching the node's programs, once, into {cached}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
                _fill(cached, Path(scratch))
    return cached


def _fill(cached: Path, scratch: Path) -> None:
    _unpack_debian(scratch)
    try:
        asyncio.run(_unpack_kubelet(scratch))
    except Exception as error:  # rattler's exceptions have no common base
        raise KubevetError(f"Cannot fetch kubelet {KUBERNETES} from conda-forge: {error}") from None
    shutil.rmtree(cached, ignore_errors=True)
    cached.mkdir()
    for folder in ("conda/bin", "debian/bin", "debian/usr/*bin", "debian/usr/lib*/cni"):
        for path in scratch.glob(f"{folder}/*"):
            if path.name in PROGRAMS and not path.is_symlink():
                path.rename(cached / path.name)
    if missing := [name for name in PROGRAMS if not (cached / name).is_file()]:
        raise KubevetError(f"The node's packages do not hold {', '.join(missing)}.")


def _unpack_debian(scratch: Path) -> None:
    fetched = subprocess.run(
        ["apt-get", "download", *DEBIAN_PACKAGES], cwd=scratch, capture_output=True, text=True
    )
    if fetched.returncode:
        raise KubevetError(f"apt-get download failed; try `apt-get update`.\n{fetched.stderr}")
    for package in scratch.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, scratch / "debian"], check=True)


async def _unpack_kubelet(scratch: Path) -> None:
    client = rattler.Client.default_client(max_retries=1)
    (builds,) = await rattler.Gateway(scratch / "index", client=client).query(
        ["conda-forge"],
        [rattler.Subdir.current()],
        [f"kubernetes-node =={KUBERNETES}"],
        recursive=False,
    )
    newest = max(builds, key=lambda build: build.build_number)
    await download_and_extract(client, newest.url, scratch / "conda", newest.sha256)
