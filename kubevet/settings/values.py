"""Kinds of value, read in the forms that people type them."""

import json
import re
import shlex
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Any
from urllib.parse import urlsplit

import durationpy
from pydantic import AfterValidator, BeforeValidator

from kubevet import limits

_NUMBER = r"([0-9]{1,9}(\.[0-9]+)?|\.[0-9]+)"
_WORD = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?/)?{_WORD}"
_VALUE = rf"(?:{_WORD})?"
_WORDS = rf"{_WORD}(?:\s*,\s*{_WORD})*"


def parse_duration(value: object) -> float:
    """Seconds, from `90`, `"90"`, `"90s"` or `"1m30s"`."""
    text = " ".join(str(value).lower().split())
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if re.fullmatch(rf"({_NUMBER} ?(ms|s|m|h|d) ?)+", text):
        with suppress(OverflowError):
            duration = durationpy.from_str(text.replace(" ", ""))
            if duration.days <= limits.YEARS * 365:
                return float(duration.total_seconds())
        raise ValueError(f"{value!r} is not a duration within the limit of {limits.YEARS} years")
    raise ValueError(f"{value!r} is not a duration; write it like 90, 90s or 1m30s")


def format_duration(seconds: float) -> str:
    """`1m30s`: for people, and valid as a Kubernetes duration when it is whole."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount)


def parse_selector(text: str) -> list[dict[str, Any]]:
    """A label selector as kubectl takes it, turned into match expressions."""
    if len(text) > limits.SELECTOR_CHARACTERS:
        raise ValueError(f"a selector has at most {limits.SELECTOR_CHARACTERS:,} characters")
    expressions: list[dict[str, Any]] = []
    for term in map(str.strip, re.split(r",(?![^(]*\))", text)):
        if found := re.fullmatch(rf"({_KEY})\s*(!=|==|=)\s*({_VALUE})", term):
            operator = "NotIn" if found[2] == "!=" else "In"
            expressions.append({"key": found[1], "operator": operator, "values": [found[3]]})
        elif found := re.fullmatch(rf"({_KEY})\s+(in|notin)\s*\(\s*({_WORDS})\s*\)", term):
            operator = "In" if found[2] == "in" else "NotIn"
            expressions.append({"key": found[1], "operator": operator, "values": split(found[3])})
        elif found := re.fullmatch(rf"(!?)\s*({_KEY})", term):
            operator = "DoesNotExist" if found[1] else "Exists"
            expressions.append({"key": found[2], "operator": operator})
        else:
            raise ValueError(f"{text!r} is not a label selector; write it like pool=gpu,zone!=a")
    return expressions


def split(value: object) -> object:
    """A list from `a,b`, from `["a", "b"]` typed after -D, or from a list of such texts."""
    if isinstance(value, str):
        words = (word.strip().strip("[]\"' ") for word in re.split("[,\n]", value))
        return [word for word in words if word]
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return split(",".join(value))
    return value


def _pairs(value: object) -> object:
    if not isinstance(value, str | list):
        return value
    listed = value.split(",") if isinstance(value, str) else map(str, value)
    words = [word.partition("=") for word in listed if word.strip()]
    if not all(key.strip() and equals for key, equals, _ in words):
        raise ValueError(f"{value!r} is not a list of pairs; write it like team=ml,env=test")
    return {key.strip(): text.strip() for key, _, text in words}


def _toleration(value: object) -> object:
    """A table as in a pod, or `key[=value][:Effect]` as kubectl writes a taint."""
    if not isinstance(value, str):
        return value
    effects = "NoSchedule|PreferNoSchedule|NoExecute"
    if not (found := re.fullmatch(rf"({_KEY})(?:=({_VALUE}))?(?::({effects}))?", value)):
        raise ValueError(f"{value!r} is not a toleration; write it like key=value:NoSchedule")
    fields = {"key": found[1], "value": found[2], "effect": found[3]}
    operator = "Exists" if found[2] is None else "Equal"
    return {"operator": operator, **{name: text for name, text in fields.items() if text}}


def _day(value: object) -> date:
    """Parse a TOML date or datetime, quoted or not."""
    with suppress(ValueError):
        return datetime.fromisoformat(str(value).strip()).date()
    raise ValueError(f"{value!r} is not a date; write it like 2027-03-31")


def _gateway(value: str | None) -> str | None:
    """Parse a Pushgateway's address. The error omits the value, which may hold a password."""
    if value is None or value == "off":
        return None
    with suppress(ValueError):
        url = urlsplit(value if "://" in value else f"http://{value}")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url.geturl().rstrip("/")
    raise ValueError("it is not an address; write it like http://pushgateway:9091")


def _command(value: object) -> object:
    """A list of words, or one text that is split as a shell would."""
    if not isinstance(value, str):
        return value
    with suppress(ValueError):
        return json.loads(value) if value.lstrip().startswith('["') else shlex.split(value)
    raise ValueError("a quote or bracket in it is not closed")


def _paths(value: object) -> object:
    """A path may hold a comma, so a JSON list is taken as it is."""
    if isinstance(value, str) and value.lstrip().startswith('["'):
        return _command(value)
    return split(value) if isinstance(value, str) else value


def _share(value: object) -> object:
    if not re.fullmatch(r"[0-9]{1,9}|(100|[0-9]{1,2})%", text := str(value).strip()):
        raise ValueError(f"{value!r} is not a number or a percentage; write it like 5 or 25%")
    return text


def _version(value: object) -> object:
    if isinstance(value, float):  # 550.90 would read as 550.9
        raise ValueError('write it in quotes, like "550.90"')
    text = str(value).strip()
    if not re.fullmatch(r"\d+(\.\d+)*", text):
        raise ValueError(f"{value!r} is not a version; write it like 570 or 570.86.15")
    return text


def _filled(value: str) -> str:
    if not value.strip():
        raise ValueError("it is empty; give it a value or leave it out")
    if "\0" in value:
        raise ValueError("it holds a NUL character")
    return value.strip()


def _positive(value: float) -> float:
    if value <= 0:
        raise ValueError("it must be longer than 0s")
    return value


def _selector(value: str) -> str:
    parse_selector(value)
    return value


Listed = BeforeValidator(split)
Name = Annotated[str, AfterValidator(_filled)]
Names = Annotated[tuple[Name, ...], Listed]
Gateway = Annotated[Name | None, AfterValidator(_gateway)]
Day = Annotated[date, BeforeValidator(_day)]
Delay = Annotated[float, BeforeValidator(parse_duration)]
Duration = Annotated[Delay, AfterValidator(_positive)]
Selector = Annotated[Name, AfterValidator(_selector)]
Pairs = Annotated[dict[str, str], BeforeValidator(_pairs)]
Toleration = Annotated[dict[str, str | int], BeforeValidator(_toleration)]
Command = Annotated[tuple[str, ...], BeforeValidator(_command)]
Version = Annotated[str, BeforeValidator(_version)]
Paths = Annotated[tuple[Name, ...], BeforeValidator(_paths)]
Share = Annotated[str, BeforeValidator(_share)]
