"""The real sites cannot be reached from a test, so a copy of their layout is served on loopback."""

import hashlib
import io
import platform
import shlex
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from sites import kubevet

from kubevet.errors import KubevetError
from kubevet.lab.binaries import PROGRAMS, binaries
from kubevet.lab.releases import ETCD

ETCD_FOLDER = f"etcd-io/etcd/releases/download/v{ETCD}"
SCHEDULER = "release/v1.37.2/bin/linux/amd64/kube-scheduler"


def publish(site, program):
    def write(path, content):
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_bytes(content)
        return hashlib.sha256(content).hexdigest()

    write("release/stable-1.37.txt", b"v1.37.2")
    sums = ""
    for architecture in ("amd64", "arm64"):
        for name in PROGRAMS[1:]:
            path = f"release/v1.37.2/bin/linux/{architecture}/{name}"
            write(f"{path}.sha256", write(path, program(name, architecture)).encode())
        package, packed = f"etcd-v{ETCD}-linux-{architecture}", io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            entry, content = tarfile.TarInfo(f"{package}/etcd"), program("etcd", architecture)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        sums += f"{write(f'{ETCD_FOLDER}/{package}.tar.gz', packed.getvalue())}  {package}.tar.gz\n"
    write(f"{ETCD_FOLDER}/SHA256SUMS", sums.encode())


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Its programs hand over to those of the usual lab."""
    real = binaries("1.34")

    def program(name, architecture):
        return f'#!/bin/sh\n# {architecture}\nexec {shlex.quote(str(real / name))} "$@"\n'.encode()

    publish(tmp_path / "site", program)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://bob:s3cr3t@127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize(("machine", "build"), [("x86_64", "amd64"), ("aarch64", "arm64")])
@pytest.mark.parametrize("version", ["1.37", "v1.37.2"])
def test_each_is_fetched_once(mirror, monkeypatch, tmp_path, version, machine, build):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    folder = binaries(version, mirror=mirror)
    assert {each.name: each.read_text().split()[2] for each in folder.iterdir()} == dict.fromkeys(
        PROGRAMS, build
    )
    (tmp_path / "site").rename(tmp_path / "gone")
    assert binaries(version, mirror=mirror) == folder


@pytest.mark.parametrize(
    ("path", "content", "words"),
    [
        (SCHEDULER, "other", "kube-scheduler does not match its checksum"),
        (f"{SCHEDULER}.sha256", "", "kube-scheduler does not match its checksum"),
        (f"{SCHEDULER}.sha256", None, "kube-scheduler.sha256: 404"),
        (f"{ETCD_FOLDER}/etcd-v{ETCD}-linux-amd64.tar.gz", "other", "gz does not match"),
        (f"{ETCD_FOLDER}/SHA256SUMS", "", "SHA256SUMS does not list"),
        ("release/stable-1.37.txt", "<html>Log in</html>", "names no release of Kubernetes 1.37"),
    ],
)
def test_what_is_not_as_published_is_not_kept(mirror, tmp_path, path, content, words):
    (file := tmp_path / "site" / path).unlink()
    if content is not None:
        file.write_text(content)
    with pytest.raises(KubevetError, match=f"{words}.*lab.binaries") as refusal:
        binaries("1.37", mirror=mirror)
    assert "s3cr3t" not in str(refusal.value)
    assert [each for each in (tmp_path / "cache/kubevet").iterdir() if each.is_dir()] == []


@pytest.mark.long
def test_a_lab_runs_on_what_was_fetched(mirror):
    words = ["--tags=@smoke and @gpu", "-Dlab.version=1.37", f"-Dlab.mirror={mirror}"]
    done = kubevet("run", *words).passes()
    assert "release/v1.37.2/bin/linux/amd64/kube-apiserver ... done" in done.output
    assert "s3cr3t" not in done.output + (done.reports / "run.json").read_text()
