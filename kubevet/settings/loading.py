"""From a settings file and `-D key=value` pairs to validated settings."""

import codecs
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kubevet.errors import KubevetError, nearest
from kubevet.settings.schema import Section, Settings

DEFAULT_FILE = Path("kubevet.toml")
SECTIONS = {
    name: type(field.default)
    for name, field in Settings.model_fields.items()
    if isinstance(field.default, Section)
}
KEYS = [
    *(name for name in Settings.model_fields if name not in SECTIONS),
    *(f"{name}.{key}" for name, section in SECTIONS.items() for key in section.model_fields),
]


def read_settings(defines: Mapping[str, str]) -> dict[str, Any]:
    """What the user wrote: the file's values, overlaid with behave's `-D` pairs."""
    values: dict[str, Any] = {}
    if "settings" in defines or DEFAULT_FILE.exists():
        values = _read_file(Path(defines.get("settings", DEFAULT_FILE)))
    for key, value in defines.items():
        section, dot, name = key.partition(".")
        if key in KEYS:
            values = _merged(values, {section: {name: value} if dot else value})
        elif key != "settings" and ((section in SECTIONS and dot) or _near_miss(key)):
            raise KubevetError(
                f"-D {key}: no such setting. {nearest(key.lower(), ['settings', *KEYS])}"
            )
    return values


def validate(*layers: Mapping[str, Any]) -> Settings:
    """Settings from layers of values, of which later ones win."""
    values: dict[str, Any] = {}
    for layer in layers:
        values = _merged(values, layer)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problems = [_explain(problem) for problem in error.errors()]
        raise KubevetError("\n".join(dict.fromkeys(problems))) from None


def _near_miss(key: str) -> bool:
    # A typo in `context` must not quietly run the lab, yet other keys belong to the user.
    return bool(get_close_matches(key.lower(), ["settings", *KEYS], cutoff=0.8))


def _read_file(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if wide else "utf-8-sig")
        values = tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
        validate(values)
    except OSError as error:
        raise KubevetError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise KubevetError(f"{path}, line {line}, is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = 'Text and durations go in straight quotes, as in max = "90s".'
        raise KubevetError(f"{path} is not valid TOML: {error}. {hint}") from None
    except KubevetError as error:
        raise KubevetError(f"{path}: {error}") from None
    for section, key in (("amd", "user_data"), ("gaudi", "user_data"), ("lab", "binaries")):
        if key in values.get(section, {}):
            values[section][key] = str(path.parent / Path(values[section][key]).expanduser())
    return values


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = {**merged[key], **value} if both else value
    return merged


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(part for part in problem["loc"][:2] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        last = key.rpartition(".")[2]
        if "." in key and last in KEYS:
            return f"No such setting: {key}. Put {last!r} above the first [section]."
        return f"No such setting: {key}. {nearest(key.lower(), [*KEYS, *SECTIONS])}"
    if problem["type"] == "value_error":
        return f"Setting {key}: {problem['ctx']['error']}."
    if problem["type"] == "model_type":
        return f"{key} is a section: write [{key}], with its keys below."
    return f"Setting {key}: {problem['msg']}, not {problem['input']!r}."
