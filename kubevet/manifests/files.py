"""The objects in a team's manifest file or folder, as `kubectl --filename` would find them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from yaml.reader import Reader, ReaderError

from kubevet import limits
from kubevet.cluster.manifests import read_documents
from kubevet.cluster.objects import Json, dig
from kubevet.errors import KubevetError, nearest
from kubevet.scenario.shapes import check_shape

_SUFFIXES = (".yaml", ".yml", ".json")
_RENDER_FIRST = "A chart or a kustomization must be rendered first."


class _Text(Reader):
    """PyYAML's decoder takes the same encodings as kubectl. It ends the text with a NUL."""

    def check_printable(self, data: str) -> None:
        """JSON allows some characters that YAML does not, so the parser judges them."""


def objects_in(folder: Path, path: str) -> list[Json]:
    """`path` names a file or a folder, relative to the suite's `folder`."""
    return [each for file in _files(folder, path) for each in _objects(file, folder)]


def _files(folder: Path, path: str) -> list[Path]:
    what = f"The manifest {path!r}"
    try:
        if (place := folder / path).is_dir():
            files = (each for each in place.rglob("*") if each.suffix.lower() in _SUFFIXES)
            shown = (f for f in files if not any(p[0] == "." for p in f.relative_to(place).parts))
            return sorted(filter(Path.is_file, shown))
        if place.exists():
            return [place]
        hint = nearest(place.name, (each.name for each in place.parent.glob("*")))
    except OSError as error:
        raise KubevetError(f"{what} cannot be read: {error.strerror}.") from None
    where = "does not exist" if folder == Path() else f"is not in the suite's folder, {folder}"
    raise KubevetError(f"{what} {where}. {hint}")


def _objects(file: Path, folder: Path) -> Iterator[Json]:
    what = f"The file {file.relative_to(folder) if file.is_relative_to(folder) else file}"
    try:
        data = limits.read_limited(file, limits.YAML_BYTES, what)
        documents = read_documents(_Text(data).prefix(len(data)).strip("\ufeff\0"), what)
    except OSError as error:
        raise KubevetError(f"{what} cannot be read: {error.strerror}.") from None
    except ReaderError:
        raise KubevetError(f"{what} is neither UTF-8 nor UTF-16. Save it as UTF-8.") from None
    except ValueError as error:
        raise KubevetError(f"{what} is not valid YAML or JSON: {error}.\n{_RENDER_FIRST}") from None
    for each in (item for document in documents for item in _items(document)):
        if isinstance(each, dict) and isinstance(each.get("items"), list) and "kind" in each:
            raise KubevetError(
                f"{what} has a List inside a List, which kubectl refuses too. "
                "Move its items to the outer List."
            )
        if not (isinstance(each, dict) and {"apiVersion", "kind", "metadata"} <= each.keys()):
            raise KubevetError(
                f"{what} is not a manifest: it lacks apiVersion, kind or metadata. {_RENDER_FIRST}"
            )
        if isinstance(prefix := dig(each, "metadata", "generateName"), str):
            each["metadata"].setdefault("name", f"{prefix}copy")
        check_shape(each, what)
        yield each


def _items(document: Any) -> list[Any]:
    """The API server writes the items of a typed list, such as a DeploymentList, with no kind."""
    match document:
        case None | {"kind": str(), "items": None}:
            return []
        case {"kind": str(kind), "items": list(items)}:
            implied = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
            return [each | implied if _is_untyped(each) else each for each in items]
    return [document]


def _is_untyped(item: Any) -> bool:
    return isinstance(item, dict) and not item.get("kind") and not item.get("apiVersion")
