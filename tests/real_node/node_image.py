"""Images made on the spot, since the node reaches no registry: static busybox, and given files."""

import hashlib
import io
import json
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path

IMAGE = "localhost/busybox:1"


def sandbox_image(busybox: Path) -> bytes:
    """For sandboxes and workloads alike."""
    return image_archive(IMAGE, busybox, {}, Env=["PATH=/bin"], Cmd=["sleep", "2147483647"])


def image_archive(
    name: str, busybox: Path, files: Mapping[str, bytes], **settings: list[str]
) -> bytes:
    """The image as `docker save` would write it. `settings` are those of an OCI image's config."""
    applets = set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}
    layer = _tar(
        _entry("bin", type=tarfile.DIRTYPE),
        _entry("tmp", type=tarfile.DIRTYPE, mode=0o1777),
        _entry("bin/busybox", busybox.read_bytes()),
        *(_entry(f"bin/{name}", type=tarfile.SYMTYPE, linkname="busybox") for name in applets),
        *(_entry(path.lstrip("/"), content) for path, content in files.items()),
    )
    config = {
        "os": "linux",
        "architecture": subprocess.check_output(
            ["dpkg", "--print-architecture"], text=True
        ).strip(),
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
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
