"""Which fields of an object a change edits. Values are never shown: user data may hold secrets."""

import json
from collections.abc import Iterator
from contextlib import suppress

from kubevet.settings import parse_duration
from kubevet.upgrades.proposal import Change

_DURATIONS = ("expireAfter", "terminationGracePeriod", "consolidateAfter")


def edited(change: Change) -> dict[str, bool]:
    """For each field that differs, say whether it does in more than its order or its spelling."""
    if not (change.before and change.after):
        return {}
    pairs = _differing(change.before.spec, change.after.spec, "spec")
    return {path: _plain(old, path) != _plain(new, path) for path, old, new in pairs}


def likeliest(fields: dict[str, bool]) -> list[str]:
    """Karpenter's hash may even tell an empty list from none, so a mere spelling can be a cause."""
    return [path for path, matters in fields.items() if matters] or [*fields]


def _differing(old: object, new: object, path: str) -> Iterator[tuple[str, object, object]]:
    if old == new:
        return
    if (old or new) and isinstance(old or {}, dict) and isinstance(new or {}, dict):
        before, after = (each if isinstance(each, dict) else {} for each in (old, new))
        for key in sorted(before.keys() | after.keys()):
            yield from _differing(before.get(key), after.get(key), f"{path}.{key}")
    else:
        yield path, old, new


def _plain(value: object, path: str = "") -> object:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()} or None
    if isinstance(value, list):
        return sorted(json.dumps(_plain(each), sort_keys=True) for each in value) or None
    with suppress(ValueError):
        return parse_duration(value) if path.endswith(_DURATIONS) else value
    return value
