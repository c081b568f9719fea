"""The custom resources that the lab serves: our own minimal ones, or those in a folder."""

from collections.abc import Iterable
from pathlib import Path

import yaml

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.manifests import read_yaml
from kubevet.cluster.objects import Json, Kind, Obj
from kubevet.errors import KubevetError


def definitions(needed: Iterable[Kind[Obj]], folder: Path | None) -> list[Json]:
    """The CRDs in the folder (not below it), and a minimal one for each needed kind it lacks."""
    found = [*map(minimal, needed), *(_read(folder) if folder else [])]
    return list({each["metadata"]["name"]: each for each in found}.values())


def minimal(kind: Kind[Obj]) -> Json:
    """A CRD that accepts any field, and so proves nothing about a manifest."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {
        "name": kind.api_version.rpartition("/")[2],
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": anything},
        "subresources": {"status": {}},
    }
    return {
        "apiVersion": kinds.CRD.api_version,
        "kind": kinds.CRD.name,
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [version],
        },
    }


def _read(folder: Path) -> list[Json]:
    found = []
    for path in sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")]):
        try:
            for each in read_yaml(path.read_bytes()):
                if isinstance(each, dict) and each.get("kind") == kinds.CRD.name:
                    # Older versions need a conversion webhook, which the lab does not run.
                    spec = each["spec"]
                    spec.pop("conversion", None)
                    spec["versions"] = [v for v in spec["versions"] if v["storage"]]
                    found.append(each)
        except (OSError, yaml.YAMLError, KeyError, TypeError) as error:
            raise KubevetError(f"Cannot read the definitions in {path}: {error}") from None
    if not found:
        raise KubevetError(f"{folder} holds no CustomResourceDefinition in a .yaml file.")
    return found


def established(client: Client, name: str) -> bool:
    definition = client.find(kinds.CRD, name)
    if not (definition and definition.condition("Established").true):
        return False
    # For five seconds after this time, the server delays every create by two.
    aged = [
        c | {"lastTransitionTime": "2020-01-01T00:00:00Z"} for c in definition.status["conditions"]
    ]
    client.patch(definition, {"status": {"conditions": aged}}, part="status")
    return True
