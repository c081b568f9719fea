"""What a YAML scalar means to Kubernetes, whose go-yaml v2 follows neither YAML 1.1 nor 1.2."""

import base64
import math
import re
from ctypes import c_float
from decimal import Decimal

Scalar = str | bool | int | float | None

TAG = "tag:yaml.org,2002:"
_INT64, _UINT64 = range(-(2**63), 2**63), range(2**64)
_WORDS: dict[str, Scalar] = {
    spelling: value
    for value, words in (
        (True, ("y", "yes", "on", "true")),
        (False, ("n", "no", "off", "false")),
        (None, ("", "~", "null")),
        (math.inf, (".inf", "+.inf")),
        (-math.inf, ("-.inf",)),
    )
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_WORDS.update(dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan))
_INTEGERS = (
    (re.compile(r"[-+]?0[xX][0-9a-fA-F]+"), 16),
    (re.compile(r"[-+]?0[oO]?[0-7]+"), 8),
    (re.compile(r"[-+]?0[bB][01]+"), 2),
    (re.compile(r"[-+]?(0|[1-9][0-9]{0,19})"), 10),
)
_SIGN_AFTER_PREFIX = re.compile(r"0b[-+][01]+")
_FLOAT = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_UNDERSCORE_BETWEEN_DIGITS = re.compile(r"(?<=[0-9])_(?=[0-9])")
_TAGGED_TYPES = {
    f"{TAG}null": (type(None),),
    f"{TAG}bool": (bool,),
    f"{TAG}int": (int,),
    f"{TAG}float": (int, float),
}


def resolve(text: str, tag: str | None, is_plain: bool) -> Scalar:
    """A date, a time of day and a value with an unknown tag all stay text."""
    if tag is None:
        return _plain(text) if is_plain else text
    if tag == f"{TAG}binary":
        return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
    if tag not in _TAGGED_TYPES:
        return text
    if type(value := _plain(text)) not in _TAGGED_TYPES[tag]:
        raise ValueError(f"the value does not fit its tag !!{tag.removeprefix(TAG)}")
    return float(value) if tag == f"{TAG}float" and isinstance(value, int) else value


def _plain(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] == ".":
        digits = _UNDERSCORE_BETWEEN_DIGITS.sub("", text)
    elif text[0] in "+-0123456789":
        digits = text.replace("_", "")
    else:
        return text
    if (integer := _integer(digits)) is not None:
        return integer
    return float(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text


def _integer(digits: str) -> int | None:
    if _SIGN_AFTER_PREFIX.fullmatch(digits):
        digits = f"{digits[2]}0b{digits[3:]}"
    for pattern, base in _INTEGERS:
        if pattern.fullmatch(digits):
            value = int(digits, base)
            return value if value in (_INT64 if digits[0] in "+-" else _UINT64) else None
    return None


def as_sent(number: int | float) -> int | float:
    """Go holds a number as an int64 or a float64, and writes 2.0 and 1e3 as integers."""
    if isinstance(number, int) and number in _INT64:
        return number
    real = float(number)
    if real.is_integer() and (whole := int(Decimal(repr(real)))) in _INT64:
        return whole
    return real


def as_key(value: object) -> str:
    """JSON's keys are text, so the key `on` becomes "true", and `1.10` becomes "1.1"."""
    if isinstance(value, str):
        return value
    if isinstance(value, int) and int(value) in _INT64:
        return str(value).lower()
    if isinstance(value, float):
        return _float_key(c_float(value).value)
    raise ValueError("a key must be text, a boolean or a number that fits in an int64")


def _float_key(single: float) -> str:
    """Write the fewest digits that tell this float32 from the others, as Go's %g does."""
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    spellings = (f"{single:.{decimals}e}" for decimals in range(9))
    shortest = next(each for each in spellings if c_float(float(each)).value == single)
    return f"{Decimal(shortest):f}" if -4 <= Decimal(shortest).adjusted() < 6 else shortest
