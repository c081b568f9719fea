"""Settings as text, for the record of a run."""

import json
from operator import attrgetter

from pydantic_core import to_jsonable_python

from kubevet.settings.loading import KEYS
from kubevet.settings.schema import Settings
from kubevet.settings.values import format_duration


def as_text(settings: Settings) -> dict[str, str]:
    """Each setting's text by key, the same in every process. An unset one is empty."""
    return {key: _text(attrgetter(key)(settings)) for key in KEYS}


def _text(value: object) -> str:
    if isinstance(value, float):
        return format_duration(value)
    if isinstance(value, frozenset | tuple):
        return ", ".join(map(_text, sorted(value) if isinstance(value, frozenset) else value))
    plain = to_jsonable_python(value)
    if isinstance(plain, str):
        return plain
    return "" if plain in (None, {}) else json.dumps(plain, ensure_ascii=False)
