"""Images as an OCI registry serves them. Each is built when a node first asks for it."""

import hashlib
import io
import json
import subprocess
import tarfile
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from kubevet.cluster.objects import Json
from real_cluster.images import Contents

MANIFEST = "application/vnd.oci.image.manifest.v1+json"


class Registry:
    def __init__(self, busybox: Path) -> None:
        self.blobs: dict[str, bytes] = {}
        self._layers: dict[frozenset[tuple[str, Path]], Json] = {}
        self._building = threading.Lock()
        applets = subprocess.check_output([busybox, "--list"], text=True).split()
        links = [f"bin/{name}" for name in applets if name != "busybox"]
        self._base = self._layer({"bin/busybox": busybox.read_bytes()}, links)

    def manifest_of(self, contents: Contents) -> str:
        """Build the image, and return the digest of its manifest."""
        with self._building:
            layers = [self._base, *self._programs(contents.programs)]
        layers.append(self._layer({path: text.encode() for path, text in contents.texts.items()}))
        variables = {"PATH": "/usr/bin:/bin", **contents.variables}
        config = {
            "os": "linux",
            "architecture": "amd64",
            "config": {
                "Env": [f"{name}={value}" for name, value in variables.items()],
                "Entrypoint": contents.entrypoint,
                "Cmd": contents.command,
                "StopSignal": contents.stop_signal,
            },
            "rootfs": {"type": "layers", "diff_ids": [each["digest"] for each in layers]},
        }
        described = self._blob(json.dumps(config).encode(), "config.v1+json")
        body = {"schemaVersion": 2, "mediaType": MANIFEST, "config": described, "layers": layers}
        return str(self._blob(json.dumps(body).encode(), "manifest.v1+json")["digest"])

    def load(self, layout: Path) -> str:
        """Take the one image in a folder of the OCI layout, and return its manifest's digest."""
        for blob in (layout / "blobs/sha256").iterdir():
            self.blobs[f"sha256:{blob.name}"] = blob.read_bytes()
        (manifest,) = json.loads((layout / "index.json").read_text())["manifests"]
        return str(manifest["digest"])

    def _programs(self, programs: Mapping[str, Path]) -> list[Json]:
        """One layer for the libraries, which most images share, and one for the rest."""
        libraries = {path: file for path, file in programs.items() if ".so" in file.name}
        rest = {path: file for path, file in programs.items() if path not in libraries}
        layers = []
        for files in filter(None, (libraries, rest)):
            key = frozenset(files.items())
            if key not in self._layers:
                self._layers[key] = self._layer({p: file.read_bytes() for p, file in files.items()})
            layers.append(self._layers[key])
        return layers

    def _layer(self, files: Mapping[str, bytes], busybox_links: Iterable[str] = ()) -> Json:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            entry = tarfile.TarInfo("tmp")
            entry.type, entry.mode = tarfile.DIRTYPE, 0o1777
            archive.addfile(entry)
            for path, content in files.items():
                entry = tarfile.TarInfo(path.lstrip("/"))
                entry.mode, entry.size = 0o755, len(content)
                archive.addfile(entry, io.BytesIO(content))
            for path in busybox_links:
                entry = tarfile.TarInfo(path)
                entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
                archive.addfile(entry)
        return self._blob(packed.getvalue(), "layer.v1.tar")

    def _blob(self, content: bytes, media: str) -> Json:
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        self.blobs[digest] = content
        media_type = f"application/vnd.oci.image.{media}"
        return {"mediaType": media_type, "digest": digest, "size": len(content)}
