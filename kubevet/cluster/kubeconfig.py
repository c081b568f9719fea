"""From a context's name to its cluster and user entries, as kubectl finds them.

Each entry carries `folder`, against which its relative file names are resolved.
"""

import os
from pathlib import Path

import yaml

from kubevet import limits
from kubevet.cluster.manifests import read_yaml
from kubevet.cluster.objects import Json
from kubevet.errors import KubevetError, nearest

IN_CLUSTER = "in-cluster"
ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def kubeconfig_entry(context: str) -> tuple[Json, Json]:
    """The named context's cluster and user, from the files that kubectl would read."""
    if context == IN_CLUSTER:
        return _in_cluster()
    listed, documents = _listed(), _documents()
    if not documents:
        raise KubevetError(f"There is no kubeconfig at {listed}, and so no context {context!r}.")
    return find_context(documents, context, listed)


def has_context(name: str) -> bool:
    try:
        find_context(_documents(), name, "")
    except KubevetError:
        return name == IN_CLUSTER
    return True


def kubeconfig_files() -> list[Path]:
    return [Path(name).expanduser() for name in _listed().split(os.pathsep) if name]


def _listed() -> str:
    return os.environ.get("KUBECONFIG") or "~/.kube/config"


def _documents() -> list[tuple[Json, Path]]:
    documents = []
    for path in kubeconfig_files():
        try:
            data = limits.read_limited(path, limits.YAML_BYTES, f"The kubeconfig {path}")
            documents.append((parse_kubeconfig(data, str(path)), path.parent))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise KubevetError(f"Cannot read the kubeconfig {path}: {error.strerror}.") from None
    return documents


def parse_kubeconfig(data: bytes, origin: str) -> Json:
    what = f"The kubeconfig {origin}"
    documents = _yaml_documents(data, what)
    document, *others = list(filter(None, documents)) or [{}]
    if others or not isinstance(document, dict):
        raise KubevetError(f"{origin} is not a kubeconfig.")
    return document


def _yaml_documents(data: bytes, what: str) -> list[object]:
    try:
        return read_yaml(data, what)
    except (yaml.YAMLError, ValueError, KeyError) as error:
        # PyYAML quotes the offending line, which may hold a credential.
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1})" if mark else ""
        raise KubevetError(f"{what} is not valid YAML{where}.") from None


def find_context(documents: list[tuple[Json, Path]], name: str, origin: str) -> tuple[Json, Json]:
    def entries(kind: str) -> dict[str, Json]:
        try:
            return {  # the first file that has a name wins
                str(entry["name"]): {**(entry.get(kind) or {}), "folder": str(folder.resolve())}
                for document, folder in reversed(documents)
                for entry in document.get(f"{kind}s") or []
            }
        except (KeyError, TypeError, AttributeError):
            raise KubevetError(
                f"The kubeconfig {origin} has a malformed list of {kind}s."
            ) from None

    contexts, users = entries("context"), entries("user")
    if name not in contexts:
        raise KubevetError(f"There is no context {name!r} in {origin}. {nearest(name, contexts)}")
    cluster = entries("cluster").get(str(contexts[name].get("cluster")), {})
    if not cluster.get("server"):
        raise KubevetError(f"Context {name!r} in {origin} names no cluster with a server.")
    user = str(contexts[name].get("user") or "")
    if user and user not in users:
        raise KubevetError(f"Context {name!r} names the user {user!r}, which {origin} lacks.")
    return cluster, users.get(user, {})


def _in_cluster() -> tuple[Json, Json]:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (host and port and (ACCOUNT_FOLDER / "token").exists()):
        raise KubevetError(
            f"Context {IN_CLUSTER!r} works only in a pod that has a service account token."
        )
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    authority = str(ACCOUNT_FOLDER / "ca.crt")
    user = {"tokenFile": str(ACCOUNT_FOLDER / "token")}
    return {"server": server, "certificate-authority": authority}, user
