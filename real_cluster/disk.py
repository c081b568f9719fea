"""What a machine has when it boots."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from kubevet.cluster.objects import Json


@dataclass
class BootDisk:
    files: dict[str, str] = field(default_factory=dict)
    """The text of each file, by its path on the machine."""
    binds: dict[str, Path] = field(default_factory=dict)
    """Files and folders of the host's, which the machine can only read."""
    devices: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Character devices, by their name in /dev."""
    links: dict[str, str] = field(default_factory=dict)
    pipes: list[str] = field(default_factory=list)

    def add(self, path: str, document: Json) -> None:
        self.files[path] = json.dumps(document)

    def add_service(self, name: str, command: str) -> None:
        """Add a service. The machine stops if the service exits."""
        self.files[f"/etc/services.d/{name}"] = command

    def write(self, folder: Path) -> None:
        """Write the disk for node/boot.sh. Files in /usr are laid over the host's /usr."""

        def place(path: str) -> Path:
            file = folder / ("." if path.startswith("/usr/") else "root") / path.lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            return file

        for path, text in self.files.items():
            place(path).write_text(text)
            place(path).chmod(0o755)
        for path, target in self.links.items():
            place(path).symlink_to(target)
        for path in self.pipes:
            os.mkfifo(place(path))
        for path, source in self.binds.items():
            if not (source.is_dir() or path.startswith("/sys/")):
                place(path).touch()
        lines = [f"ro\t{source}\t{path}\n" for path, source in self.binds.items()]
        (folder / "binds").write_text("".join([*lines, "rw\t../volumes\t/mnt/volumes\n"]))
