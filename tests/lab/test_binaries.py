import platform
from pathlib import Path

import pytest

from kubevet.errors import KubevetError
from kubevet.lab.binaries import PROGRAMS, binaries


@pytest.mark.parametrize(
    ("system", "machine"), [("Darwin", "arm64"), ("Windows", "AMD64"), ("Linux", "riscv64")]
)
def test_a_platform_with_no_build(monkeypatch, system, machine):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    with pytest.raises(KubevetError, match=f"(?s)for {system} on {machine}.*docker run.*-D"):
        binaries("1.34")


@pytest.mark.parametrize("version", ["1.3", "1.30", "latest", "1.35/.."])
def test_an_unknown_version(version):
    with pytest.raises(KubevetError, match=rf"'{version}' is not a version .*1\.34"):
        binaries(version)


def test_a_version_as_it_is_typed():
    assert binaries("v1.34.3") == binaries("1.34")
    assert sorted(each.name for each in binaries("1.34").iterdir()) == sorted(PROGRAMS)


def test_a_folder_of_ones_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("etcd").touch(0o700)
    Path("kube-apiserver").touch(0o600)
    Path("kube-scheduler").mkdir()
    missing = "kube-apiserver, kube-scheduler, kube-controller-manager"
    with pytest.raises(KubevetError, match=f"has no executable {missing}"):
        binaries("1.34", Path())
    Path("kube-apiserver").chmod(0o700)
    Path("kube-scheduler").rmdir()
    for name in PROGRAMS:
        Path(name).touch(0o700)
    assert binaries("any", Path()) == tmp_path


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(KubevetError, match=r"Cannot fill the lab's cache .*lab\.binaries"):
        binaries("1.34")
