"""What exists in the lab's cloud: a file for each thing, so that any process can add to it."""

import json
import threading
import time
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from pathlib import Path

BRANCH = "aws-k8s-branch-eni"
"""The description of a pod's own interface."""


@dataclass(frozen=True)
class Resource:
    """An instance, a network interface or a disk, as its id says: `i-`, `eni-` or `vol-`."""

    id: str
    tags: dict[str, str] = field(default_factory=dict)
    instance: str = ""
    """The id of the instance that the resource is attached to."""
    groups: list[str] = field(default_factory=list)
    address: str = ""
    description: str = ""
    subnet: str = ""
    zone: str = ""
    created: float = field(default_factory=time.time)
    deleted: float | None = None


def new_id(prefix: str, seed: str) -> str:
    """An id that is the same for the same seed. AWS's controllers insist on the 17 digits."""
    return f"{prefix}-{sha256(seed.encode()).hexdigest()[:17]}"


class Inventory:
    def __init__(self, lab_folder: Path = Path()) -> None:
        self._folder = lab_folder / "cloud"

    def put(self, resource: Resource) -> None:
        self._folder.mkdir(exist_ok=True)
        draft = self._folder / f".{resource.id}.{threading.get_native_id()}"
        draft.write_text(json.dumps(asdict(resource)))
        draft.replace(self._folder / resource.id)

    def get(self, id: str) -> Resource | None:
        path = self._folder / id
        return Resource(**json.loads(path.read_text())) if path.is_file() else None

    def all(self, prefix: str) -> list[Resource]:
        """Every resource with that id prefix, including deleted ones."""
        paths = sorted(self._folder.glob(f"{prefix}-*"))
        return [Resource(**json.loads(path.read_text())) for path in paths]

    def delete(self, id: str) -> None:
        if (resource := self.get(id)) and not resource.deleted:
            self.put(replace(resource, deleted=time.time()))
