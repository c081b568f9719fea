"""A refusal may quote any part of what was sent, so what may be secret there is taken out of it."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

LEFT_OUT = "(left out)"
FREE_TEXT = ("command", "args", "userData", "kubectl.kubernetes.io/last-applied-configuration")
CONFIDENTIAL = (*FREE_TEXT, "data", "stringData", "binaryData")
"""Fields with these names may hold a credential in a form that no pattern knows."""
_SHORTEST = 4


def without_echoes(message: str, sent: object) -> str:
    """Leave out the values of variables, command lines, user data, Secrets and ConfigMaps.

    A value stays if the object also has it elsewhere, such as in a name.
    """
    texts = list(texts_of(sent))
    public = {text for text, is_confidential in texts if not is_confidential}
    values = {form for text, is_confidential in texts if is_confidential for form in _forms(text)}
    for value in sorted(values - public, key=len, reverse=True):
        if len(value) >= _SHORTEST and value in message:
            # A plain word or number may also be part of the refusal's own sentence.
            is_plain = re.fullmatch(r"[a-z]+|\d+", value)
            start = r"""(?<=[="'])""" if is_plain else r"(?<![\w-])"
            message = re.sub(rf"{start}{re.escape(value)}(?![\w-])", LEFT_OUT, message)
    return message


def texts_of(value: object, *, is_confidential: bool = False) -> Iterator[tuple[str, bool]]:
    """Yield each string of an object, and whether its field is confidential."""
    if isinstance(value, str):
        yield value, is_confidential
    elif isinstance(value, list):
        for each in value:
            yield from texts_of(each, is_confidential=is_confidential)
    elif isinstance(value, dict):
        for key, each in value.items():
            # A variable or an HTTP header is a name and a value.
            is_secret = key in CONFIDENTIAL or (key == "value" and "name" in value)
            yield from texts_of(each, is_confidential=is_confidential or is_secret)
            if is_confidential and each is None:
                yield key, True  # Within braces, YAML makes a key of what follows a comma.


def _forms(text: str) -> Iterator[str]:
    for part in (text, *text.splitlines()):
        yield part.strip()
        yield part.partition("=")[2]
    with suppress(ValueError):
        yield base64.b64decode(text, validate=True).decode().strip()
