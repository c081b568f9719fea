"""From the settings to a candidate: an image, a node class, one for each class, or files."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Obj
from kubevet.discovery.changed import facts_after
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import Absent, KubevetError, nearest
from kubevet.nodes.node_classes import require_ready
from kubevet.planning import defaults
from kubevet.planning.candidate import Candidate, NextClass
from kubevet.settings import Settings
from kubevet.settings.schema import CANDIDATES
from kubevet.upgrades.proposal import Proposal

FILES = "preview.files"


def setting_of(settings: Settings) -> str:
    """Name the setting that names a candidate, if one does."""
    named = [f"upgrade.{key}" for key in CANDIDATES if getattr(settings.upgrade, key)]
    if named and settings.preview.rehearse:
        raise KubevetError(f"The files of a preview are the candidate, so unset {named[0]}.")
    return FILES if settings.preview.rehearse else next(iter(named), "")


def candidate_for(
    facts: ClusterFacts, settings: Settings, tags: Collection[str], proposal: Callable[[], Proposal]
) -> Candidate | None:
    """`tags` are those that the run's tag expression mentions."""
    if not (setting := setting_of(settings)):
        return None
    if setting == FILES:
        try:
            return _of_files(facts, proposal() if facts.has_karpenter else Proposal())
        except Absent as absent:
            return Candidate(FILES, facts, refusal=str(absent))
    classes, doubts = dict[str, NextClass](), dict[str, str]()
    known = facts.classes_for("linux")
    upgrade = settings.upgrade
    unknown = upgrade.candidates.keys() - known.keys()
    if known and unknown:
        raise _no_such_class(setting, min(unknown), known)
    for name, base in known.items():
        value = upgrade.image or upgrade.node_class or upgrade.candidates.get(name)
        if not value or (upgrade.node_class == name and not _is_usual(facts, settings, base)):
            continue
        try:
            if upgrade.image or not (upgrade.node_class or value in known):
                found = _of_image(facts, setting, base, value)
            else:
                found = _of_class(known, setting, value)
            if not upgrade.candidates:
                _require_meant_for(facts, settings, tags, base, found)
            classes[name] = found
        except Absent as absent:
            doubts[name] = str(absent)
    return Candidate(setting, facts, classes, doubts=doubts)


def _of_image(facts: ClusterFacts, setting: str, base: Obj, image: str) -> NextClass:
    try:
        change = facts.provider.with_image(base, image)
    except KubevetError as error:
        raise KubevetError(f"{setting}: {error}") from None
    return NextClass(image, _unstored(base, change.spec), change.note)


def _no_such_class(setting: str, name: str, known: Collection[str]) -> KubevetError:
    return KubevetError(f"{setting}: there is no class {name!r}. {nearest(name, known)}")


def _of_class(known: Mapping[str, Obj], setting: str, name: str) -> NextClass:
    if name not in known:
        raise _no_such_class(setting, name, known)
    found = NextClass(f"the image of {known[name]}", known[name])
    require_ready(found.node_class, found.words)
    return found


def _unstored(like: Obj, spec: object) -> Obj:
    return like.kind({"metadata": {"name": like.name}, "spec": spec})


def _is_usual(facts: ClusterFacts, settings: Settings, node_class: Obj) -> bool:
    with suppress(Absent):
        return node_class is defaults.node_class(facts, settings)
    return False


def _require_meant_for(
    facts: ClusterFacts, settings: Settings, tags: Collection[str], base: Obj, found: NextClass
) -> None:
    """A single candidate is meant for the usual node class, or for a GPU class that tags select.

    An image alias has several variants, so it also suits each class with the same system.
    """
    provider, usual = facts.provider, defaults.node_class(facts, settings)
    is_alias = "@" in (settings.upgrade.image or "")
    alike = provider.system(base) in map(provider.system, (usual, found.node_class))
    used_for = (g.accelerators for g in facts.groups if g.pool and facts.class_of(g.pool) is base)
    accelerators = {name for each in used_for for name in each}
    is_for_gpus = accelerators or base.name == settings.gpu.node_class
    is_asked = is_for_gpus and {"gpu", *accelerators}.intersection(tags)
    if not (base is usual or (is_alias and alike) or is_asked):
        raise Absent(
            f"{setting_of(settings)} may not be meant for {base}; if it is, name a candidate "
            f"for each class, as in upgrade.candidates={base.name}="
            f"{settings.upgrade.image or settings.upgrade.node_class}"
        )


def _of_files(facts: ClusterFacts, proposal: Proposal) -> Candidate:
    if proposal.refusals:
        return Candidate(FILES, facts, refusal="the cluster refuses the proposed change")
    classes, pools = dict[str, NextClass](), list[Obj]()
    node_claims = facts.inventory.team_objects(kinds.NODE_CLAIM) if proposal.changes else []
    # A budget or a limit may be all that keeps these NodePools' nodes from being replaced.
    drifted = {each.labels.get(POOL) for each in node_claims if each.condition("Drifted").true}
    for change in (each for each in proposal.changes if each.is_real):
        if (after := change.after) and after.kind is not kinds.NODE_POOL:
            classes[after.name] = NextClass(f"the proposed {after}", _unstored(after, after.spec))
        elif after:
            old_template = change.before and change.before.spec["template"]
            if after.name in drifted or old_template != after.spec["template"]:
                pools.append(after)
    gone = [each.subject for each in proposal.changes if not each.after]
    after_all = facts_after(facts, gone, [*pools, *(c.node_class for c in classes.values())])
    return Candidate(FILES, after_all, classes, [pool.name for pool in pools])
