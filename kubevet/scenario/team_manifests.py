"""A team's manifest: reading it, and what it needs of the cluster. Nothing is changed here."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import yaml

from kubevet import limits
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.manifests import pod_template, read_yaml
from kubevet.cluster.objects import Json, dig
from kubevet.cluster.selectors import REQUIRED
from kubevet.discovery.inventory import Inventory
from kubevet.discovery.permissions import rights
from kubevet.errors import KubevetError, NotAllowed, nearest
from kubevet.planning.needs import WHOLE_CLUSTER, Needs
from kubevet.scenario.allowed import (
    HOOKS,
    is_allowed_kind,
    refuse_existing_volumes,
    require_own_storage,
)
from kubevet.scenario.ownership import pod_parts
from kubevet.scenario.shapes import check_shape
from kubevet.scenario.workloads import replicas_of

WORKLOADS = ("Deployment", "StatefulSet", "Job")
_SUFFIXES = (".yaml", ".yml", ".json")
_HOOK = "helm.sh/hook"
_REPLACED = ("Namespace", "PriorityClass")
"""The sandbox has its own of these."""
_ROUTES = ("Ingress", "Gateway", "HTTPRoute", "GRPCRoute", "Route", "VirtualService", "DNSEndpoint")
"""No step's check depends on these, since they bring traffic from outside the cluster."""


class ManifestPath(str):
    """A manifest's path as a step gives it, which is relative to the suite's own folder."""


@dataclass
class Manifest:
    path: str
    objects: list[Json]
    """These objects are made. The workload comes last."""
    left_out: list[Json]
    opt_ins: Sequence[str] = ()
    """With these in `workloads.allow`, all that a check could depend on would be made."""

    @property
    def workload(self) -> Json:
        return self.objects[-1]

    @property
    def lone_pods(self) -> int:
        """Count its pods if they repel each other or may each take all of a node's devices."""
        workload = kinds.DEPLOYMENT(self.workload)  # Only its spec is read.
        pod = pod_template(workload)
        repels = dig(pod.spec, "affinity", "podAntiAffinity", REQUIRED)
        spreads = any(
            each.get("minDomains") for each in pod.spec.get("topologySpreadConstraints") or []
        )
        has_port = any(p.get("hostPort") for c in pod.containers for p in c.get("ports") or [])
        has_device = pod.spec.get("resourceClaims") or any(
            "/" in name for c in pod.containers for name in dig(c, "resources", "limits") or {}
        )
        return replicas_of(workload) if repels or spreads or has_port or has_device else 0


def titled(manifest: Json) -> str:
    return f"{manifest['kind']} {manifest['metadata']['name']}"


def read_manifest(folder: Path, path: str, allowed: Collection[str] = ()) -> Manifest:
    """`allowed` is the setting `workloads.allow`."""
    what = f"The manifest {path!r}"
    every = [each for file in _files(folder, path, what) for each in _objects(file, folder)]
    installed = [each for each in every if _is_installed(each) and each["kind"] not in _REPLACED]
    for each in installed:
        refuse_existing_volumes(each, f"{what}: the {titled(each)}")
    kept = [each for each in installed if not _opt_in_for(each, allowed)]
    missed = [each for each in installed if each not in kept and each["kind"] not in _ROUTES]
    for title, count in Counter(map(titled, kept)).most_common():
        if count > 1:
            raise KubevetError(
                f"{what} has the {title} {count} times, and all goes in one namespace."
            )
    makers = [each for each in kept if any(pod_parts(each)) and not _hooks(each)]
    if len(makers) > 1:
        raise KubevetError(
            f"{what} has several workloads: {', '.join(map(titled, makers))}. "
            "Give each a manifest, and a step, of its own."
        )
    if not makers or makers[0]["kind"] not in WORKLOADS:
        has = ", ".join(map(titled, every[:8])) or "nothing"
        raise KubevetError(
            f"{what} has no workload (a Deployment, StatefulSet or Job). It has {has}."
        )
    others = [each for each in kept if each is not makers[0]]
    others.sort(key=lambda each: any(pod_parts(each)))  # or a pod could come before its policy
    left_out = [each for each in every if each not in kept]
    opt_ins = sorted({_opt_in_for(each, allowed) for each in missed})
    return Manifest(path, [*others, *makers], left_out, opt_ins)


def _opt_in_for(manifest: Json, allowed: Collection[str]) -> str:
    """Name the entry that `workloads.allow` lacks for this object to be made, if it lacks one."""
    if not is_allowed_kind(manifest, allowed):
        return str(manifest["kind"])
    # A hook, such as a migration, is meant to change what the real workload uses.
    return HOOKS if _hooks(manifest) and any(pod_parts(manifest)) and HOOKS not in allowed else ""


def _hooks(manifest: Json) -> str:
    return str(dig(manifest, "metadata", "annotations", _HOOK, default=""))


def _is_installed(manifest: Json) -> bool:
    """`helm template` also writes a chart's tests, and its hooks for other occasions."""
    return not (hooks := _hooks(manifest)) or "install" in hooks


def _files(folder: Path, path: str, what: str) -> list[Path]:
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
    raise KubevetError(f"{what} is not in the suite's folder, {folder}. {hint}")


def _objects(file: Path, folder: Path) -> Iterator[Json]:
    what = f"The file {file.relative_to(folder) if file.is_relative_to(folder) else file}"
    hint = "A chart or a kustomization must be rendered first."
    try:
        documents = read_yaml(limits.read_limited(file, limits.YAML_BYTES, what), what)
        # As the server will get them: each alias a copy, and nothing that JSON cannot say.
        documents = json.loads(json.dumps(documents, allow_nan=False))
    except OSError as error:
        raise KubevetError(f"{what} cannot be read: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, TypeError) as error:
        raise KubevetError(f"{what} is not valid YAML: {error}\n{hint}") from None
    for document in (each for each in documents if each is not None):
        is_list = isinstance(document, dict) and isinstance(document.get("items"), list)
        for each in document["items"] if is_list else [document]:
            if not (isinstance(each, dict) and {"apiVersion", "kind", "metadata"} <= each.keys()):
                raise KubevetError(
                    f"{what} is not a manifest: it lacks apiVersion, kind or metadata. {hint}"
                )
            check_shape(each, what)
            yield each


def refuse_existing(client: Client | Inventory, manifest: Manifest) -> None:
    def exists(obj: Json) -> bool:
        kind = client.kind_of(obj)
        return not kind.namespaced and bool(client.find(kind, obj["metadata"]["name"]))

    def exists_if_known(obj: Json) -> bool:
        """An object that is left out needs neither a right nor a kind that is served."""
        with suppress(KubevetError):
            return obj["kind"] != "Namespace" and exists(obj)
        return False

    existing = chain(filter(exists, manifest.objects), filter(exists_if_known, manifest.left_out))
    if each := next(existing, None):
        raise KubevetError(
            f"The manifest {manifest.path!r} has the {titled(each)}, which is in no namespace "
            "and exists already. It is left alone; take it out of the manifest."
        )


def can_be_made(manifest: Manifest, needs: Needs) -> None:
    """This is the guard of a scenario that starts the manifest."""
    cluster, wanted = needs.facts.inventory, []
    its_kinds = dict.fromkeys(map(cluster.kind_of, manifest.objects))
    for kind in its_kinds:
        own = kind.name in WORKLOADS or not kind.namespaced
        verbs = "get list watch create delete" if own else "create"
        wanted += rights(verbs, kind.plural, kind.group)
    if missing := list(cluster.denied(wanted)):
        needs.missing_rights += missing
        listed = ", ".join(map(str, missing))
        raise NotAllowed(f"the manifest {manifest.path!r} needs the right to {listed}")
    refuse_existing(cluster, manifest)
    for each in manifest.objects:
        require_own_storage(each, needs, f"the {titled(each)} in {manifest.path!r}")
    if not all(kind.namespaced for kind in its_kinds):
        needs.locks.add(WHOLE_CLUSTER)  # Another scenario could make the same object.
    if not needs.launches:
        needs.launches.append("whatever the cluster's autoscaler adds for a manifest")
