"""The Kubernetes and etcd projects' own downloads, checked against the sums that they publish."""

import hashlib
import re
import tarfile
from pathlib import Path

import requests

from kubevet.errors import KubevetError

ETCD = "3.6.14"
KUBERNETES_SITE = "https://dl.k8s.io"
ETCD_SITE = "https://github.com"
SILENCE_SECONDS = 60


def fetch(version: str, architecture: str, mirror: str | None, scratch: Path) -> None:
    """Download the programs into `scratch/bin`. A mirror has the paths of both sites."""
    folder = scratch / "bin"
    folder.mkdir()
    kubernetes = f"{(mirror or KUBERNETES_SITE).rstrip('/')}/release"
    etcd = f"{(mirror or ETCD_SITE).rstrip('/')}/etcd-io/etcd/releases/download/v{ETCD}"
    release = f"v{version}" if version.count(".") == 2 else _latest_patch(kubernetes, version)
    for name in ("kube-apiserver", "kube-scheduler", "kube-controller-manager"):
        url = f"{kubernetes}/{release}/bin/linux/{architecture}/{name}"
        _download(url, _get(f"{url}.sha256").text[:64], folder / name)
    package = f"etcd-v{ETCD}-linux-{architecture}"
    sums = _get(f"{etcd}/SHA256SUMS").text
    if not (listed := re.search(rf"(\w{{64}}) +\*?{re.escape(package)}\.tar\.gz", sums)):
        raise KubevetError(f"{_public(etcd)}/SHA256SUMS does not list {package}.tar.gz.")
    _download(f"{etcd}/{package}.tar.gz", listed[1], scratch / "etcd.tar.gz")
    try:
        with tarfile.open(scratch / "etcd.tar.gz") as archive:
            program = archive.extractfile(f"{package}/etcd")
            (folder / "etcd").write_bytes(program.read() if program else b"")
    except (tarfile.TarError, KeyError):
        raise KubevetError(f"{package}.tar.gz does not hold {package}/etcd.") from None
    for each in folder.iterdir():
        each.chmod(0o755)


def _latest_patch(site: str, minor: str) -> str:
    url = f"{site}/stable-{minor}.txt"
    release = _get(url).text.strip()
    if not re.fullmatch(rf"v{re.escape(minor)}\.\d+", release):
        raise KubevetError(f"{_public(url)} names no release of Kubernetes {minor}.")
    return release


def _download(url: str, checksum: str, path: Path) -> None:
    print(f"  {_public(url)} ...", end=" ", flush=True)
    content = _get(url).content
    path.write_bytes(content)
    if hashlib.sha256(content).hexdigest() != checksum:
        raise KubevetError(f"{_public(url)} does not match its checksum, so it was not used.")
    print("done", flush=True)


def _get(url: str) -> requests.Response:
    try:
        response = requests.get(url, timeout=SILENCE_SECONDS)
    except requests.RequestException as error:
        raise KubevetError(f"Cannot fetch {_public(url)}: {type(error).__name__}.") from None
    if not response.ok:
        raise KubevetError(
            f"Cannot fetch {_public(url)}: {response.status_code} {response.reason}."
        )
    return response


def _public(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)
