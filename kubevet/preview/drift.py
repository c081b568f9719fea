"""Whether a change would make one NodeClaim drift, and by which field.

The rules are those of kubernetes-sigs/karpenter v1.14.0, in
pkg/controllers/nodeclaim/disruption/drift.go. Each provider adds its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kubevet.cluster.objects import Json, Node, Obj
from kubevet.cluster.selectors import satisfies, satisfies_all
from kubevet.discovery import groups
from kubevet.discovery.pool_labels import with_normalised_keys
from kubevet.discovery.provider import KarpenterProvider
from kubevet.preview.copies import hash_key, hash_of
from kubevet.preview.fields import likeliest
from kubevet.preview.pools import Edit, PoolEdit

_TEMPLATE, _REQUIREMENTS = "spec.template.", "spec.template.spec.requirements"


@dataclass(frozen=True)
class Cause:
    field: str
    is_certain: bool = True


class Drift:
    """The NodePool must be there both before and after the change."""

    def __init__(self, edit: PoolEdit, provider: KarpenterProvider | None) -> None:
        assert edit.before
        assert edit.after
        self._edit, self._provider = edit, provider
        self._old_rules, self._rules = _requirements(edit.before), _requirements(edit.after)
        is_class_edited = edit.node_class and edit.node_class.change.is_real
        is_same_class = groups.class_name(edit.before) == groups.class_name(edit.after)
        self._class = edit.node_class if is_same_class and is_class_edited else None

    def causes(self, node_claim: Node, subnet: str = "") -> Iterator[Cause]:
        """`subnet` is that of its instance, if the cloud has been asked."""
        if _outdates(self._edit.pool, node_claim):
            yield from map(Cause, self._hashed_in_pool)
        if self._class and _outdates(self._class, node_claim):
            yield from (Cause(self._in_class(path)) for path in self._hashed_in_class)
        if not node_claim.status.get("providerID"):
            return  # It has no instance yet, and so lacks that instance's labels.
        unmet = (r for r in self._rules if not satisfies(node_claim.labels, r))
        for key in dict.fromkeys(each["key"] for each in unmet if each not in self._old_rules):
            yield Cause(f"{_REQUIREMENTS} ({key})")
        if self._class:
            yield from self._by_resolution(self._class, node_claim, subnet)

    def is_undone(self, node_claim: Node) -> bool:
        """Say whether the change takes back what the NodeClaim has drifted from."""
        edits = filter(None, (self._edit.pool, self._class))
        was_met = satisfies_all(node_claim.labels, self._old_rules)
        is_met = satisfies_all(node_claim.labels, self._rules)
        return any(_restores(each, node_claim) for each in edits) or (is_met and not was_met)

    @cached_property
    def _hashed_in_pool(self) -> list[str]:
        fields = self._edit.pool.fields.items()
        return likeliest(
            {k: v for k, v in fields if k.startswith(_TEMPLATE) and k != _REQUIREMENTS}
        )

    @cached_property
    def _hashed_in_class(self) -> list[str]:
        assert self._class
        fields, unhashed = self._class.fields, self._provider.unhashed if self._provider else ()
        hashed = {k: v for k, v in fields.items() if k.split(".")[1] not in unhashed}
        return likeliest(hashed or fields)

    def _in_class(self, path: str) -> str:
        assert self._class
        return f"{self._class.change.subject}: {path}"

    def _by_resolution(self, edit: Edit, node_claim: Node, subnet: str) -> Iterator[Cause]:
        before, after = edit.change.before, edit.resolved
        if not (before and after and after.ready):
            return
        fields = [path for path, matters in edit.fields.items() if matters]
        found = dict.fromkeys(fields, False)
        if self._provider and hash_key(before):
            found = self._provider.outdated_by(node_claim, before, after, fields, subnet)
        yield from (Cause(self._in_class(path), is_certain) for path, is_certain in found.items())


def _requirements(pool: Obj) -> list[Json]:
    return with_normalised_keys(groups.template(pool).get("requirements", []))


class _Hashes(NamedTuple):
    live: str
    proposed: str
    of_node_claim: str


def _hashes(edit: Edit, node_claim: Node) -> _Hashes | None:
    """Return None if Karpenter would not compare the hashes."""
    live = edit.change.before
    if not (live and (key := hash_key(live)) and edit.answer.hash):
        return None
    version, own = f"{key}-version", node_claim.annotations.get(key)
    is_comparable = node_claim.annotations.get(version) == live.annotations.get(version)
    return _Hashes(hash_of(live), edit.answer.hash, own) if own and is_comparable else None


def _outdates(edit: Edit, node_claim: Node) -> bool:
    hashes = _hashes(edit, node_claim)
    return bool(hashes and hashes.proposed not in (hashes.live, hashes.of_node_claim))


def _restores(edit: Edit, node_claim: Node) -> bool:
    hashes = _hashes(edit, node_claim)
    return bool(
        hashes and hashes.proposed != hashes.live and hashes.proposed == hashes.of_node_claim
    )
