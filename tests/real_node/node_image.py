"""The node's only image, for sandboxes and workloads alike: static busybox and nothing else."""

import hashlib
import io
import json
import subprocess
import tarfile
from pathlib import Path

IMAGE = "localhost/busybox:1"


def image_archive(busybox: Path) -> bytes:
    """The image as `docker save` would write it."""
    applets = set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}
    layer = _tar(
        _entry("bin", type=tarfile.DIRTYPE),
        _entry("tmp", type=tarfile.DIRTYPE, mode=0o1777),
        _entry("bin/busybox", busybox.read_bytes()),
        *(_entry(f"bin/{name}", type=tarfile.SYMTYPE, linkname="busybox") for name in applets),
    )
    config = {
        "os": "linux",
        "architecture": subprocess.check_output(
            ["dpkg", "--print-architecture"], text=True
        ).strip(),
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    return _tar(
        _entry("layer.tar", layer),
        _entry("config.json", json.dumps(config).encode()),
        _entry("manifest.json", json.dumps(manifest).encode()),
    )


def _entry(name: str, content: bytes = b"", **fields: object) -> tuple[tarfile.TarInfo, bytes]:
    header = tarfile.TarInfo(name)
    for field, value in {"mode": 0o755, "size": len(content), **fields}.items():
        setattr(header, field, value)
    return header, content


def _tar(*entries: tuple[tarfile.TarInfo, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for header, content in entries:
            archive.addfile(header, io.BytesIO(content))
    return packed.getvalue()
