"""The nodes' programs, cached per user. Nothing is installed, so no service starts on the host."""

import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from kubevet.errors import KubevetError
from kubevet.lab import conda_forge

COREDNS = "1.8.4"
# nft's libraries are among them, as few hosts have those.
PACKAGES = (
    *("runc", "containernetworking-plugins", "nftables", "libnftables1", "libnftnl11"),
    *("libmnl0", "libjansson4", "libxtables12", "libgmp10", "libedit2", "libbsd0", "libmd0"),
)
# Debian 12's containerd 1.6 has no CDI, which resource claims need, and its static busybox dies
# on `wget -T`. Debian 13's builds of both run on Debian 12.
RECENT_PACKAGES = ("containerd", "busybox-static")
TOO_OLD, RECENT = "bookworm", "trixie"
PROGRAMS = (
    *("kubelet", "kube-proxy", "coredns", "containerd", "containerd-shim-runc-v2", "runc"),
    *("busybox", "ptp", "static", "loopback", "nft"),
)
NFT = '#!/bin/sh\nLD_LIBRARY_PATH="${0%/*}/lib" exec "${0%/*}/lib/nft" "$@"\n'


def node_programs(version: str) -> Path:
    """A folder that holds PROGRAMS, filled on first use."""
    known = conda_forge.KUBERNETES
    release = known.get(version.removeprefix("v"), version.removeprefix("v"))
    if release not in known.values():
        raise KubevetError(f"lab.version: real nodes run {', '.join(known)}, and not {version}.")
    cached = user_cache_path("kubevet", ensure_exists=True) / f"nodes-{release}-coredns-{COREDNS}"
    with FileLock(f"{cached}.lock"):
        if not all((cached / name).is_file() for name in PROGRAMS):
            print(f"Fetching the nodes' programs, once, into {cached}", flush=True)
            with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
                _unpack_debian(Path(scratch))
                conda_forge.fetch({"kubernetes-node": release, "coredns": COREDNS}, Path(scratch))
                shutil.rmtree(cached, ignore_errors=True)
                _gathered(Path(scratch)).rename(cached)
    return cached


def _gathered(scratch: Path) -> Path:
    programs = scratch / "programs"
    libraries = programs / "lib"
    libraries.mkdir(parents=True)
    for folder in ("bin", "debian/bin", "debian/usr/*bin", "debian/usr/lib*/cni"):
        for path in scratch.glob(f"{folder}/*"):
            if path.name in PROGRAMS and not path.is_symlink():
                path.rename(programs / path.name)
    if missing := [name for name in PROGRAMS if not (programs / name).is_file()]:
        raise KubevetError(f"The nodes' packages do not hold {', '.join(missing)}.")
    for library in scratch.glob("debian/**/lib*.so.*"):
        library.rename(libraries / library.name)
    (programs / "nft").rename(libraries / "nft")
    (programs / "nft").write_text(NFT)
    (programs / "nft").chmod(0o755)
    return programs


def _unpack_debian(scratch: Path) -> None:
    """Download and unpack the packages with the host's apt sources, but with separate lists."""
    (scratch / "lists/partial").mkdir(parents=True)
    options = [f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}"]
    options += ["-oAPT::Sandbox::User=root", "-qq"]
    recent = list(RECENT_PACKAGES)
    if platform.freedesktop_os_release().get("VERSION_CODENAME") == TOO_OLD:
        mirror = _mirror(scratch, options)
        lines = [f"deb {mirror} {suite} main\n" for suite in (TOO_OLD, RECENT)]
        (scratch / "sources.list").write_text("".join(lines))
        options += [f"-oDir::Etc::SourceList={scratch}/sources.list", "-oDir::Etc::SourceParts=-"]
        options.append(f"-oAPT::Default-Release={TOO_OLD}")
        recent = [f"{name}/{RECENT}" for name in recent]
    print(f"  {', '.join((*RECENT_PACKAGES, *PACKAGES[:3]))} ...", end=" ", flush=True)
    updated = _apt(scratch, *options, "update")
    fetched = _apt(scratch, *options, "download", *PACKAGES, *recent)
    if fetched.returncode:
        raise KubevetError(f"Cannot fetch packages with apt-get:\n{updated.stderr}{fetched.stderr}")
    for package in scratch.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, scratch / "debian"], check=True)
    print("done", flush=True)


def _mirror(scratch: Path, options: list[str]) -> str:
    asked = ("--no-release-info", "--format=$(REPO_URI)", f"Release: {TOO_OLD}", "Component: main")
    mirrors = _apt(scratch, *options, "indextargets", *asked).stdout.split()
    if not (debians := [each for each in mirrors if each.rstrip("/").endswith("/debian")]):
        raise KubevetError("None of apt's sources is a mirror of Debian, with a path in /debian.")
    return debians[0]


def _apt(scratch: Path, *words: str) -> subprocess.CompletedProcess[str]:
    # The host's hooks would act on the host's own lists and cache.
    (scratch / "apt.conf").write_text("#clear APT::Update;\n")
    command = ["apt-get", f"--config-file={scratch}/apt.conf", *words]
    environment = os.environ | {"LC_ALL": "C"}
    return subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
