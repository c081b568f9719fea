"""A proposed change to the team's NodePools and node classes, as the API server would store it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError, UnknownKind, webhooks_down
from kubevet.cluster.objects import Json, Obj, dig
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import KubevetError, NotAllowed, nearest
from kubevet.manifests.files import objects_in
from kubevet.settings import Settings
from kubevet.upgrades.blockers import Blocker
from kubevet.upgrades.pool_shape import why_malformed

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass(frozen=True)
class Files:
    wanted: list[Json]
    """These are the NodePools and the node classes."""
    others: list[Json]


@cache
def read_files(paths: tuple[str, ...]) -> Files:
    """Each path is read once, since it may be a pipe. `-` is the standard input."""
    wanted, others = dict[str, Json](), list[Json]()
    sources = ("/dev/stdin" if path == "-" else path for path in paths)
    for each in (obj for source in sources for obj in objects_in(Path(), source)):
        group = each["apiVersion"].rpartition("/")[0]
        is_pool = each["kind"] == kinds.NODE_POOL.name and group == kinds.NODE_POOL.group
        title = _title(each)
        if not (is_pool or each["kind"].endswith("NodeClass")):
            others.append(each)
        elif wanted.setdefault(title, each).get("spec") != each.get("spec"):
            raise KubevetError(
                f"The files have two different versions of the {title}. "
                "Give only the files of one cluster."
            )
    return Files([*wanted.values()], others)


def _title(manifest: Json) -> str:
    return f"{manifest['kind']} {manifest['metadata']['name']}"


def require_a_change(settings: Settings) -> None:
    """Refuse a preview with nothing to preview. This needs no cluster, so a run calls it first."""
    paths = settings.preview.files
    if not (paths or settings.preview.rehearse):
        return
    if not ((files := read_files(paths)).wanted or settings.preview.removed):
        found = ", ".join(sorted({each["kind"] for each in files.others})) or "nothing"
        raise KubevetError(
            f"There is no NodePool or node class in {', '.join(paths) or 'preview.files'}, "
            f"so there is nothing to preview. Found: {found}."
        )


@dataclass(frozen=True)
class Change:
    """One object, before and after. None stands for an object that is not there."""

    before: Obj | None
    after: Obj | None

    @property
    def subject(self) -> Obj:
        subject = self.after or self.before
        assert subject
        return subject

    @property
    def is_real(self) -> bool:
        return not (self.before and self.after) or self.before.spec != self.after.spec


@dataclass
class Proposal:
    changes: list[Change] = field(default_factory=list)
    """Each object that the files or `preview.removed` name, whether or not it differs."""
    refusals: list[Blocker] = field(default_factory=list)


def proposal_for(client: Client, facts: ClusterFacts, settings: Settings) -> Proposal:
    """Send each object through a server-side dry run, which stores nothing."""
    files = read_files(settings.preview.files)
    proposal = Proposal(refusals=[*_misnamed(client, files.others)])
    for manifest in files.wanted:
        try:
            change = _dry_run(client, manifest)
            refusal = why_malformed(change.subject)
        except UnknownKind as error:
            refusal = str(error)
        except ApiError as error:
            if error.for_lack_of_rights:
                why = f"a dry run of the {_title(manifest)} needs a right ({error.message})"
                raise NotAllowed(f"{why}; apply deploy/rbac.yaml again") from None
            if error.retryable and not webhooks_down(error.message):
                raise
            refusal = error.message
        if refusal:
            proposal.refusals.append(_refused(manifest, refusal))
        else:
            proposal.changes.append(change)
    proposal.changes += removals(facts, settings)
    return proposal


def _refused(manifest: Json, why: str) -> Blocker:
    return Blocker(_title(manifest), f"is refused: {why.rstrip('.')}", "Mend it in its file")


def _misnamed(client: Client, others: list[Json]) -> Iterator[Blocker]:
    """Find the NodePools and node classes whose kind or group is misspelt, and so is unknown."""
    defined = {dig(each, "spec", "names", "kind") for each in others}
    for each in others:
        names = f"{each['apiVersion']} {each['kind']}".lower()
        is_meant = any(word in names for word in ("karpenter", "nodepool", "nodeclass"))
        if is_meant and each["kind"] not in defined:
            try:
                client.kind_of(each)
            except UnknownKind as error:
                yield _refused(each, str(error))


def _dry_run(client: Client, manifest: Json) -> Change:
    """As with `kubectl apply`, a field stays if it was set by hand and the file never had it."""
    metadata = {key: manifest["metadata"].get(key) or {} for key in ("labels", "annotations")}
    name, kind = manifest["metadata"]["name"], client.kind_of(manifest)
    body = {key: value for key, value in manifest.items() if key != "status"}
    if not (live := client.find(kind, name)):
        new = body | {"metadata": metadata | {"name": name}}
        return Change(None, client.create(new, dry_run=True))
    earlier = live.spec
    with suppress(KeyError, ValueError):
        earlier = dig(json.loads(live.annotations[_LAST_APPLIED]), "spec", default=earlier)
    patch = body | {"metadata": metadata, "spec": _in_place_of(earlier, manifest.get("spec"))}
    return Change(live, client.patch(live, patch, dry_run=True))


def _in_place_of(old: object, new: object) -> object:
    """Return a merge patch that sets all of `new`, and drops what only `old` has."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {key: _in_place_of(old.get(key), new[key]) for key in new}


def removals(facts: ClusterFacts, settings: Settings) -> list[Change]:
    """A run calls this before it plans, so that a wrong name is a mistake in the settings."""
    if not (settings.preview.removed and facts.has_karpenter):
        return []
    provider = facts.active_provider
    classes = facts.inventory.team_objects(provider.node_class) if provider else []
    known = {pool.name: pool for pool in facts.pools}
    known |= {f"{each.kind.name}/{each.name}": each for each in (*facts.pools, *classes)}
    in_files = set(map(_title, read_files(settings.preview.files).wanted))
    for name in settings.preview.removed:
        if name not in known:
            hint = nearest(name, known)
            raise KubevetError(f"Setting preview.removed: the cluster has no {name!r}. {hint}")
        if str(known[name]) in in_files:
            raise KubevetError(f"Setting preview.removed: the files still have {known[name]}.")
    gone = dict.fromkeys(known[name] for name in settings.preview.removed)
    return [Change(each, None) for each in gone]
