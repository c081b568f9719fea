"""Each of the team's NodePools with its class, as they are and as they would be."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from kubevet.cluster import kinds
from kubevet.cluster.objects import Kind, Obj
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts
from kubevet.preview.copies import Answer
from kubevet.preview.fields import edited
from kubevet.upgrades.proposal import Change


@dataclass(frozen=True)
class Edit:
    """A NodePool or a class, whether or not the change touches it."""

    change: Change
    answer: Answer

    @cached_property
    def fields(self) -> dict[str, bool]:
        return edited(self.change)

    @cached_property
    def resolved(self) -> Obj | None:
        """The class as it would be, with the status that Karpenter gave its copy."""
        after, judged = self.change.after, self.answer.judged
        return after.kind(after.raw | {"status": judged.status}) if after and judged else after


@dataclass(frozen=True)
class PoolEdit:
    pool: Edit
    node_class: Edit | None
    """This is the class that the NodePool would name, if that exists before or after."""
    lacks_class: bool
    """The class is known not to exist after the change."""

    @property
    def name(self) -> str:
        return self.pool.change.subject.name

    @property
    def before(self) -> Obj | None:
        return self.pool.change.before

    @property
    def after(self) -> Obj | None:
        return self.pool.change.after

    @property
    def next_class(self) -> Obj | None:
        return self.node_class.resolved if self.node_class else None

    @property
    def is_touched(self) -> bool:
        return any(each.change.is_real for each in (self.pool, self.node_class) if each)

    @property
    def fields(self) -> list[str]:
        """The fields that differ in more than their spelling. Those of the class have its name."""
        own = [path for path, matters in self.pool.fields.items() if matters]
        if not (node_class := self.node_class):
            return own
        of_class = (path for path, matters in node_class.fields.items() if matters)
        return [*own, *(f"{node_class.change.subject}: {path}" for path in of_class)]


def pool_edits(
    facts: ClusterFacts, changes: list[Change], answers: dict[Change, Answer]
) -> Iterator[PoolEdit]:
    edits = {str(each.subject): Edit(each, answers.get(each, Answer())) for each in changes}

    def edit_of(kind: Kind[Obj], name: str) -> Edit | None:
        if (title := f"{kind.name} {name}") not in edits:
            if not (live := facts.inventory.find(kind, name)):
                return None
            edits[title] = Edit(Change(live, live), Answer())
        return edits[title]

    for pool in facts.pools:
        edits.setdefault(str(pool), Edit(Change(pool, pool), Answer()))
    pools = [each for each in edits.values() if each.change.subject.kind is kinds.NODE_POOL]
    for each in sorted(pools, key=lambda edit: edit.change.subject.name):
        pool = each.change.subject
        kind = _class_kind(facts, pool, changes)
        found = edit_of(kind, groups.class_name(pool)) if kind else None
        yield PoolEdit(each, found, bool(kind) and not (found and found.change.after))


def _class_kind(facts: ClusterFacts, pool: Obj, changes: list[Change]) -> Kind[Obj] | None:
    """For a provider that kubevet does not know, only the files can tell the kind's version."""
    if provider := facts.provider_of(pool):
        return provider.node_class
    name = groups.template(pool).get("nodeClassRef", {}).get("kind")
    return next((each.subject.kind for each in changes if each.subject.kind.name == name), None)
