"""A pod may print a credential that it was given, in a form that no pattern knows."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from kubevet.cluster import kinds
from kubevet.cluster.echoes import LEFT_OUT, texts_of
from kubevet.cluster.objects import Json
from kubevet.cluster.pod_templates import pod_parts

_SHORTEST = 6
"""A shorter value is mostly a flag, such as `false`."""
_PLAIN = re.compile(r"[a-z]+|[A-Z]+|[A-Z][a-z]+|\d+")
_ASSIGNMENT = re.compile(r"""(?m)^\s*+(?:export )?([\w.-]++) *+[=:] *+["']?(.*?)["']?$""")


class SentSecrets:
    """The values of the Secrets that were sent, and of variables whose names mark a credential.

    A value is no secret if something that was sent also has it in the open, such as in a name. Nor
    is a plain word or number, unless its key names a credential.
    """

    def __init__(self, names_credential: Callable[[str], bool]) -> None:
        self._names_credential = names_credential
        self._secret: set[str] = set()
        self._public: set[str] = set()
        self._longest_first: list[str] = []

    def learn(self, manifest: Json) -> None:
        self._public.update(text for text, is_secret in texts_of(manifest) if not is_secret)
        for key, value in _entries(manifest):
            if self._names_credential(key) or not _PLAIN.fullmatch(value):
                self._secret |= {value, json.dumps(value)[1:-1]}
            lines = _ASSIGNMENT.findall(value)
            self._secret.update(each for name, each in lines if self._names_credential(name))
        self._secret.update(v for name, v in _variables(manifest) if self._names_credential(name))
        long_enough = (each for each in self._secret - self._public if len(each) >= _SHORTEST)
        self._longest_first = sorted(long_enough, key=len, reverse=True)

    def taken_from(self, text: str) -> str:
        for value in (each for each in self._longest_first if each in text):
            whole = rf"\b{value}\b" if _PLAIN.fullmatch(value) else re.escape(value)
            text = re.sub(whole, LEFT_OUT, text)
        return text


def _entries(manifest: Json) -> Iterator[tuple[str, str]]:
    """The API server has yet to see the object, so it may have any shape."""
    for field in ("data", "stringData") if manifest["kind"] == kinds.SECRET.name else ():
        entries = manifest.get(field)
        for key, value in entries.items() if isinstance(entries, dict) else ():
            with suppress(TypeError, ValueError):
                text = base64.b64decode(value).decode() if field == "data" else str(value)
                yield str(key), text.strip()


def _variables(manifest: Json) -> Iterator[tuple[str, str]]:
    with suppress(AttributeError, KeyError, TypeError):
        containers = (each for pod in pod_parts(manifest) for each in kinds.POD(pod).containers)
        for variable in (each for container in containers for each in container.get("env") or []):
            yield str(variable["name"]), str(variable.get("value") or "")
